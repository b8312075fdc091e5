"""Step worlds that lie side by side, and tell which have run over budget and which seem to grow steadily.

Both depend only on a world's own cells at fixed generations, so they are the same in any batch.
"""

from collections.abc import Iterator

import numpy as np

from gpulife.analysis.escapes.side_by_side import SideBySide
from gpulife.analysis.objects.cell_list import Flags
from gpulife.cells.bitmap import Numbers
from gpulife.universes.plane import PlaneUniverse

INTERVAL = 120  # generations between samples
MOST_CELLS = 100_000
MOST_TILE_GENERATIONS = 1 << 27  # the occupied tiles of each generation, summed

_LONGEST_LAG, _EQUAL_GAINS, _SAMPLES_PER_TEST = 64, 8, 4


class Monitor:
    def __init__(self, universe: PlaneUniverse, count: int = 1) -> None:
        self._universe, self._start, self._layout = universe, universe.generation, SideBySide(count)
        self.populations: list[Numbers] = []  # of each owner, at each sample
        self.tile_counts = np.zeros(count, np.int64)
        self._tile_generations = np.zeros(count, np.int64)

    def step(self, generations: int) -> Iterator[None]:
        """Step the universe, and yield whenever a sample has been taken."""
        universe, last = self._universe, self._universe.generation + generations
        while (due := self._start + INTERVAL * (len(self.populations) + 1)) <= last:
            universe.step(due - universe.generation)
            tiles = universe.tiles()
            self.populations.append(self._layout.populations(tiles))
            self.tile_counts = np.bincount(self._layout.owners(tiles), minlength=self._layout.count)
            self._tile_generations += INTERVAL * self.tile_counts
            yield
        universe.step(last - universe.generation)

    def run(self, generations: int) -> bool:
        """Step so far and return True, or else stop where a world runs over budget."""
        return not any(self.is_over_budget().any() for _ in self.step(generations))

    def is_over_budget(self) -> Flags:
        """No world is at the first sample, since it takes two to say how it grows."""
        is_over = (self.populations[-1] > MOST_CELLS) | (self._tile_generations > MOST_TILE_GENERATIONS)
        return np.logical_and(is_over, len(self.populations) > 1)

    def seems_linear(self) -> Flags:
        """Tell whose last few populations each exceed by the same amount the one a fixed time before."""
        lags = np.arange(1, min(_LONGEST_LAG, len(self.populations) - _EQUAL_GAINS) + 1)
        if not len(lags) or len(self.populations) % _SAMPLES_PER_TEST:
            return np.zeros(self._layout.count, bool)
        latest_first = np.array(self.populations[: -len(lags) - _EQUAL_GAINS - 1 : -1])
        gains = latest_first[0] - latest_first[lags]
        is_steady = gains > 0
        for back in range(1, _EQUAL_GAINS):
            is_steady &= latest_first[back] - latest_first[back + lags] == gains
        return np.asarray(is_steady.any(axis=0))
