"""The oracle: a byte a cell, and each block of 3x3 looked up in a table.

It applies a rule to the true cells. It shares no circuit with the fast back ends, no stand-in rules for B0,
no tiles, and nothing sleeps.
"""

import hashlib
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.boards import BoardStep
from gpulife.backends.engine import Pause, Stats, carry_on
from gpulife.backends.numpy.boards import step_boards
from gpulife.backends.numpy.border import with_border
from gpulife.backends.numpy.families import step_for
from gpulife.backends.numpy.lookup import Lookup
from gpulife.backends.numpy.tree_plane import NumpyTreePlane
from gpulife.backends.strips import StripRequest
from gpulife.backends.tiled.host_cells import HostCells
from gpulife.backends.tiled.store import OpenStore
from gpulife.cells.bitmap import Bitmap, Cells, Mode, Numbers, distinct_rows
from gpulife.cells.geometry import BAND_CELLS, Box, are_inside, bands, enclosing
from gpulife.cells.soup import Soup
from gpulife.cells.tiles import SIDE, Tiles, changes, tiles_under
from gpulife.cells.topology import Grid
from gpulife.errors import UnsupportedError
from gpulife.render.viewport import Shades, Viewport, render_glowing, render_states, shade_by_counting
from gpulife.rules.rule import Rule, TwoStateRule
from gpulife.system.resources import require_host_memory

# A cell is the north-west one, and so the highest bit, of the block to its south-east.
_TO_BLOCKS = np.array([(dx, dy) for dy in (1, 0, -1) for dx in (1, 0, -1)])
_BITS = 1 << np.arange(8, -1, -1)
_CELLS_AT_A_TIME = 1 << 20
_BYTES_PER_CELL = 700  # of the plane, while it is stepped
_BLENDS: dict[Mode, np.ufunc] = {"or": np.logical_or, "xor": np.not_equal, "erase": np.greater}
_ADVICE = "The cpu engine needs far less."


class NumpyBackend:
    name = "numpy"

    def device_memory(self) -> None:
        return None

    def grid(self, grid: Grid, rule: Rule) -> "NumpyEngine":
        return NumpyEngine(grid, rule)

    def plane(self, rule: TwoStateRule, open_store: OpenStore) -> "NumpyPlane":
        return NumpyPlane(rule)

    def row_buffer(self, request: StripRequest) -> NoReturn:
        raise UnsupportedError("The numpy engine steps only whole grids.")

    def tile_store(self, rule: Rule, capacity: int) -> NoReturn:
        raise UnsupportedError("The numpy engine has no tiles.")

    def hashlife(self, rule: Rule, memory: int | None) -> NumpyTreePlane:
        if isinstance(rule, TwoStateRule):
            raise UnsupportedError(
                "The numpy engine has no HashLife. Use the cpu engine, or another algorithm."
            )
        return NumpyTreePlane(rule)

    def batches(self, grid: Grid, rule: Rule) -> NoReturn:
        raise UnsupportedError("The numpy engine runs one soup at a time.")

    def arenas(self, box: Box, rule: Rule, traces: bool) -> NoReturn:
        raise UnsupportedError("The numpy engine runs one soup at a time.")

    def step_boards(self, step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
        return step_boards(step, source, target)


class NumpyCells:
    def __init__(self, grid: Grid, array: Cells, states: int = 2) -> None:
        self._grid, self.array, self._states = grid, array, states

    def fill(self, soup: Soup) -> None:
        for box in bands(self._grid.box):
            self.write(soup.bitmap(box), mode="replace")

    def population(self) -> int:
        return int(np.count_nonzero(self.array))

    def bounding_box(self) -> Box | None:
        return enclosing(self.read(box).live_box() for box in bands(self._grid.box))

    def stats(self, against: "NumpyCells | None" = None) -> Stats:
        births, deaths, differ = 0, 0, False
        if against:
            for box in bands(self._grid.box):
                now, before = self.view(box), against.view(box)
                births += int(np.count_nonzero((now != 0) & (before == 0)))
                deaths += int(np.count_nonzero((now == 0) & (before != 0)))
                differ |= bool((np.maximum(now, 1) != np.maximum(before, 1)).any())
        fingerprint = int.from_bytes(hashlib.blake2b(self.array.data, digest_size=8).digest())
        return Stats(self.population(), self.bounding_box(), births, deaths, fingerprint, differ)

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        cells, lefts = self.view(box), np.arange(0, box.width, side)
        for row, top in enumerate(range(0, box.height, side)):
            counts[row] = np.add.reduceat(np.count_nonzero(cells[top : top + side], axis=0), lefts)

    def is_laid_out_like(self, other: object) -> bool:
        return isinstance(other, NumpyCells)

    def copy(self) -> "NumpyCells":
        require_host_memory(f"A copy of the {self._grid} grid", self.array.nbytes)
        return NumpyCells(self._grid, self.array.copy(), self._states)

    def copy_from(self, other: "NumpyCells") -> None:
        np.copyto(self.array, other.array)

    def read(self, box: Box) -> Bitmap:
        return Bitmap.of_states(self.view(box), box.x, box.y)

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        view, new = self.view(bitmap.box), bitmap.unpack()
        lives = _BLENDS[mode](view != 0, new != 0) if mode != "replace" else new != 0
        view[:] = np.where(new, new, view) * lives

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows and self._states > 2:
            return render_states(self.read, viewport.pieces(self._grid, out))
        if viewport.glows:
            return render_glowing(self.render, self._grid, viewport.blocks, out)
        side = viewport.cells_per_block
        for box, shades in viewport.pieces(self._grid, out):
            shade_by_counting(self.count_in_blocks, box, side, shades)

    def view(self, box: Box) -> Cells:
        return self.array[box.y : box.y + box.height, box.x : box.x + box.width]


class NumpyEngine:
    name, device, depth = "numpy", "CPU, 1 thread", 1
    has_room_for_copies = True

    def __init__(self, grid: Grid, rule: Rule) -> None:
        cells, border = grid.width * grid.height, 2 * rule.radius
        # Bands keep memory low and Ctrl-C prompt. On a thin grid, most of a band may be its border.
        self._rows = min(grid.height, max(1, _CELLS_AT_A_TIME // (grid.width + border)))
        working = 16 * max(min(cells, BAND_CELLS), (self._rows + border) * (grid.width + border))
        require_host_memory(
            f"A {grid} grid on the numpy engine, at two bytes a cell,",
            2 * cells + working,
            "Use a smaller grid, or the cpu engine, which needs an eighth of that.",
        )
        self._grid, self._step, self._states = grid, step_for(rule), rule.states
        self._radius = rule.radius
        empty = np.zeros((grid.height, grid.width), np.uint8)
        self.generation, self.cells = 0, NumpyCells(grid, empty, rule.states)

    def set_generation(self, generation: int) -> None:
        self.generation = generation

    def prepare(self, generations: int) -> None:
        pass

    def step(self, generations: int) -> None:
        rows = self._rows
        for generation in range(self.generation, self.generation + generations):
            cells, after = self.cells.array, np.empty_like(self.cells.array)
            for top in range(0, len(cells), rows):
                band = with_border(cells, self._grid, top, min(top + rows, len(cells)), self._radius)
                after[top : top + rows] = self._step(band, generation % 2)
            # One call, so that Ctrl-C cannot come between the cells and their generation.
            vars(self).update(generation=generation + 1, cells=NumpyCells(self._grid, after, self._states))

    def prepare_stats(self, generations: int) -> None:
        pass

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        before = self.cells
        self.step(1)
        return self.cells.stats(before)


class NumpyPlane:
    """The plane as a list of live cells. Each adds its bit to the blocks of 3x3 that it is in."""

    name, device, algorithm, depth = "numpy", "CPU, 1 thread", "tiled", 1

    def __init__(self, rule: TwoStateRule) -> None:
        self.pause: Pause = carry_on
        self._lookup = Lookup(rule)
        # One attribute, so that Ctrl-C cannot come between the cells and their generation.
        self._state = (0, np.empty((0, 2), np.int64))
        self.updates = self.area = 0

    @property
    def generation(self) -> int:
        return self._state[0]

    @property
    def tile_count(self) -> int:
        return len(self._state[1])

    @property
    def cells(self) -> HostCells:
        return HostCells(self.tiles)

    def prepare(self, generations: int) -> None:
        pass

    def step(self, generations: int) -> None:
        for _ in range(generations):
            self.pause()
            generation, cells = self._state
            job = f"Stepping {len(cells):,} cells on the numpy engine"
            require_host_memory(job, _BYTES_PER_CELL * len(cells), _ADVICE)
            places, place = distinct_rows((cells[:, None] + _TO_BLOCKS).reshape(-1, 2))
            blocks = np.bincount(place, np.tile(_BITS, len(cells))).astype(int)
            self._state = (generation + 1, places[self._lookup.next_cells(blocks, generation % 2) == 1])
            self.updates, self.area = self.updates + len(places), len(places)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        (before,) = self.tiles()
        self.step(1)
        (now,) = self.tiles()
        return Stats(now.population(), now.live_box(), *changes(now, before), fingerprint=0)

    def reserve(self, count: int) -> None:
        require_host_memory(
            f"A pattern of {count:,} tiles on the numpy engine", _BYTES_PER_CELL * count, _ADVICE
        )

    def add(self, tiles: Tiles, mode: Mode = "or") -> None:
        generation, cells = self._state
        count = len(cells) + tiles.population()
        require_host_memory(f"{count:,} cells on the numpy engine", _BYTES_PER_CELL // 9 * count, _ADVICE)
        added = np.stack(tiles.cells(), axis=1)
        places, which = distinct_rows(np.concatenate((cells, added)))
        old, new = (np.bincount(each, minlength=len(places)) for each in np.split(which, [len(cells)]))
        self._state = (generation, places[_BLENDS[mode](old, new)])

    def erase(self, box: Box) -> None:
        generation, cells = self._state
        self._state = (generation, cells[~are_inside(box, *cells.T)])

    def clear(self, generation: int, room: int = 0) -> None:
        self.reserve(room)
        self._state = (generation, self._state[1][:0])

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        cells = self._state[1]
        x, y = (cells[are_inside(tiles_under(box), *cells.T // SIDE)] if box else cells).T
        yield Tiles.of_words(x, y, np.ones(len(x), np.uint64))
