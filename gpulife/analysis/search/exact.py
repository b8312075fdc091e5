"""The census of any soups under any rule. Those that settle go the way that they do in `soups`.

A soup that a `Monitor` picks out leaves its batch and is run again alone, where the same monitor picks it out
at the same generation. So its objects do not depend on the batch.
"""

from functools import cache, partial

import numpy as np

from gpulife.analysis.batching import SoupKind
from gpulife.analysis.escapes.search import EscapeSearch
from gpulife.analysis.objects.tally import Tally, merged, renumbered
from gpulife.analysis.runners import Alone, OnOnePlane, Results
from gpulife.analysis.search.growth import UnsettledSoup
from gpulife.analysis.search.monitor import Monitor
from gpulife.analysis.search.names import notes_on_life
from gpulife.backends.batches import UNSETTLED
from gpulife.cells.bitmap import Numbers
from gpulife.cells.starts import Starts
from gpulife.rules.rule import LIFE
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.recipe import open_for_analysis
from gpulife.universes.universe import Universe

_MOST_TILES_IN_A_BATCH = 1 << 16


class ExactCensus:
    """The kind's topology is a plane whose soup box is that of the starts."""

    def __init__(self, kind: SoupKind) -> None:
        self._is_life, alone = kind.rule == LIFE, _AloneWithGrowth(kind)
        self._runner = _BatchWithoutGrowth(alone.plane, alone)
        self.fewest, self.most, self.seconds = self._runner.fewest, self._runner.most, self._runner.seconds

    @property
    def hardware(self) -> tuple[str, str]:
        return self._runner.hardware

    def count(self, starts: Starts) -> Tally:
        """Count the objects of any number of soups. The tally's owners are places in `starts`."""
        tallies = []
        for first in range(0, len(starts), self.most):
            stable_at, period, population, tally = self._runner.settle(starts[first : first + self.most])
            if self._is_life:
                settled = np.flatnonzero(period)
                tally |= notes_on_life(stable_at[settled], population[settled], settled)
            tallies.append(renumbered(tally, range(first, len(starts))))
        return merged(tallies)


def _open_plane(kind: SoupKind) -> PlaneUniverse:
    plane = open_for_analysis(kind.topology, kind.rule, kind.hardware)
    assert isinstance(plane, PlaneUniverse)
    return plane


class _NeverSettles(Exception):
    """It ends the search for stability, and carries the soup's census."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally


class _AloneWithGrowth(Alone):
    def __init__(self, kind: SoupKind) -> None:
        self.plane, self._spare = _open_plane(kind), cache(partial(_open_plane, kind))
        super().__init__(lambda: self.plane, kind.limit, census=True)

    def finish(self, results: Results, missing: Numbers, starts: Starts) -> Results:
        """Run all the soups that have no period: the missing, and those known to settle past the limit."""
        tallies = [results.tally]
        for place in np.flatnonzero(results.period == 0).tolist():
            self.plane.clear()
            self._monitor, self._next_try = Monitor(self.plane), 0
            try:
                tallies.append(super().finish(results._replace(tally={}), np.array([place]), starts).tally)
                if not results.period[place]:
                    tallies.append(renumbered(self._census_as_it_stands(), [place]))
            except _NeverSettles as ending:
                results.stable_at[place], results.period[place] = UNSETTLED, 0
                tallies.append(renumbered(ending.tally, [place]))
        return results._replace(tally=merged(tallies))

    def _step(self, universe: Universe, generations: int) -> None:
        for _ in self._monitor.step(generations):
            if self._monitor.is_over_budget()[0]:
                raise _NeverSettles(self._census_as_it_stands())
            if universe.generation >= self._next_try and self._monitor.seems_linear()[0]:
                if tally := UnsettledSoup(self.plane, self._spare()).census_if_linear():
                    raise _NeverSettles(tally)
                self._next_try = 2 * universe.generation

    def _census_as_it_stands(self) -> Tally:
        populations = [int(each[0]) for each in self._monitor.populations]
        return UnsettledSoup(self.plane, self._spare()).census(populations)


class _BatchWithoutGrowth(OnOnePlane):
    def _run(self, universe: PlaneUniverse, search: EscapeSearch) -> Numbers:
        count = search.layout.count
        self._monitor, self._has_left = Monitor(universe, count), np.zeros(count, bool)
        populations = super()._run(universe, search)
        search.is_open |= self._has_left  # the soups that are still open are run alone
        return populations

    def _step(self, universe: PlaneUniverse, search: EscapeSearch, generations: int) -> None:
        monitor = self._monitor
        for _ in monitor.step(generations):
            leaves = monitor.is_over_budget() | monitor.seems_linear()
            if monitor.tile_counts.sum() > _MOST_TILES_IN_A_BATCH:
                leaves |= monitor.tile_counts >= monitor.tile_counts[monitor.tile_counts > 0].mean()
            if leaves.any():
                self._has_left |= leaves & search.is_open
                search.is_open &= ~leaves
                tiles = universe.tiles()
                universe.set_tiles(tiles[search.is_open[search.layout.owners(tiles)]], universe.generation)
