"""The plane's oracle: a list of live cells, each of which adds its bit to the blocks of 3x3 that it is in.

It has no tiles and nothing sleeps.
"""

from collections.abc import Iterator

import numpy as np

from gpulife.engines.lookup import Lookup
from gpulife.geometry import Box, are_inside
from gpulife.integers import distinct_rows
from gpulife.memory import require_host_memory
from gpulife.rules.rule import Rule
from gpulife.tiles import SIDE, Tiles, tiles_under

# A cell is the north-west one, and so the highest bit, of the block to its south-east.
_TO_BLOCKS = np.array([(dx, dy) for dy in (1, 0, -1) for dx in (1, 0, -1)])
_BITS = 1 << np.arange(8, -1, -1)
_BYTES_PER_CELL = 700  # while it is stepped
_ADVICE = "The cpu engine needs far less."


class NumpyPlane:
    name = "numpy"
    device = "CPU, 1 thread"
    depth = 1

    def __init__(self, rule: Rule) -> None:
        self._lookup = Lookup(rule)
        # One attribute, so that Ctrl-C cannot come between the cells and their generation.
        self._state = (0, np.empty((0, 2), np.int64))
        self.updates = self.area = 0

    @property
    def generation(self) -> int:
        return self._state[0]

    def prepare(self, generations: int, odd: bool = False) -> None:
        pass

    def step(self, generations: int, odd: bool = False) -> None:
        for age in range(odd, odd + generations):
            generation, cells = self._state
            job = f"Stepping {len(cells):,} cells on the numpy engine"
            require_host_memory(job, _BYTES_PER_CELL * len(cells), _ADVICE)
            places, place = distinct_rows((cells[:, None] + _TO_BLOCKS).reshape(-1, 2))
            blocks = np.bincount(place, np.tile(_BITS, len(cells))).astype(int)
            self._state = (generation + 1, places[self._lookup.next_cells(blocks, age % 2) == 1])
            self.updates, self.area = self.updates + len(places), len(places)

    def reserve(self, count: int) -> None:
        require_host_memory(
            f"A pattern of {count:,} tiles on the numpy engine", _BYTES_PER_CELL * count, _ADVICE
        )

    def add(self, tiles: Tiles) -> None:
        generation, cells = self._state
        count = len(cells) + tiles.population()
        require_host_memory(f"{count:,} cells on the numpy engine", _BYTES_PER_CELL // 9 * count, _ADVICE)
        added = np.stack(tiles.cells(), axis=1)
        self._state = (generation, distinct_rows(np.concatenate((cells, added)))[0])

    def erase(self, box: Box) -> None:
        generation, cells = self._state
        self._state = (generation, cells[~are_inside(box, *cells.T)])

    def clear(self, room: int = 0) -> None:
        self.reserve(room)
        self._state = (self.generation, self._state[1][:0])

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        cells = self._state[1]
        x, y = (cells[are_inside(tiles_under(box), *cells.T // SIDE)] if box else cells).T
        yield Tiles.of_words(x, y, np.ones(len(x), np.uint64))
