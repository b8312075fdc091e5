"""The ways to settle some soups: alone, in a batch, side by side on one plane, in arenas, or across ranks.

They all give the same results.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from gpulife.analysis.arenas.counting import LONGEST, ArenaCounter, open_counter
from gpulife.analysis.batching import Batched, Ranks, SoupKind
from gpulife.analysis.escapes.search import EscapeSearch, periods_of
from gpulife.analysis.escapes.side_by_side import tiles_of_grids
from gpulife.analysis.objects.census import census_of_grids, census_of_universe, census_on_plane
from gpulife.analysis.objects.tally import Tally, merged, renumbered
from gpulife.analysis.stability import StabilitySearch
from gpulife.backends.arenas import UNFINISHED, Budget
from gpulife.backends.batches import UNSETTLED, Batches, Outcomes
from gpulife.backends.selection import open_batches
from gpulife.cells.bitmap import Numbers
from gpulife.cells.starts import Seeds, Starts
from gpulife.cells.tiles import SIDE
from gpulife.cells.topology import Grid, Plane
from gpulife.distributed.communicator import joined_communicator
from gpulife.errors import notices
from gpulife.rules.rule import Rule, TwoStateRule
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.recipe import open_for_analysis
from gpulife.universes.universe import Universe

_CELLS_IN_A_BATCH, _PARTS = 1 << 30, 8
_CELLS_IN_A_CENSUS = 1 << 24  # of the grids, for one thread at a time
# Soups that outlast or outgrow these on the plane are run again alone, where more kinds of ending are known.
_OLDEST_SIDE_BY_SIDE, _LARGEST_SIDE_BY_SIDE = 30_000, 256 * SIDE**2
_SHIPS_ARE_CLEAR = 1 << 20  # generations after settling, when none is still brushing past the ash
_TILES_SIDE_BY_SIDE = 1 << 14
_EXPLODED = 100_000  # cells. In Life, a switch engine leaves about a tenth of that by the usual limit


class Results(NamedTuple):
    """The arrays are as in a batch's `Outcomes`, and the tally's owners are places in them."""

    stable_at: Numbers
    period: Numbers
    population: Numbers
    tally: Tally


class Runner(Batched, Protocol):
    def settle(self, starts: Starts) -> Results: ...


def open_runner(kind: SoupKind) -> Runner:
    communicator = joined_communicator()
    return AcrossRanks(communicator, _quickest_here, kind) if communicator else _quickest_here(kind)


def _quickest_here(kind: SoupKind) -> Runner:
    topology, rule, hardware = kind.topology, kind.rule, kind.hardware
    if isinstance(topology, Grid):  # the rate that is reported takes every cell to have been stepped
        hardware = replace(hardware, algorithm="dense")
    budget = Budget(min(kind.limit, LONGEST), _EXPLODED, LONGEST)
    counter = open_counter(kind, budget, traces=True) if isinstance(topology, Plane) else None
    census = kind.census or bool(counter)  # arenas learn their ships from it
    alone = Alone(cache(partial(open_for_analysis, topology, rule, hardware)), kind.limit, census)
    if isinstance(topology, Grid):
        batches = open_batches(hardware, topology, rule, kind.total)
        return InBatches(batches, topology, rule, hardware.cores, alone) if batches else alone
    plane = alone.open_universe()
    exact: Runner = alone
    has_tiles = isinstance(rule, TwoStateRule) and plane.engine.name != "numpy"
    if isinstance(plane, PlaneUniverse) and has_tiles and OnOnePlane.suits(plane.topology):
        exact = OnOnePlane(plane, alone)
    return InArenas(counter, exact, kind.census) if counter else exact


class Alone:
    fewest, most, seconds = 1, 1, 0.0

    def __init__(self, open_universe: Callable[[], Universe], limit: int, census: bool) -> None:
        self.open_universe, self.limit, self.census = open_universe, limit, census
        self._has_warned = False

    @property
    def hardware(self) -> tuple[str, str]:
        return self.open_universe().engine.name, self.open_universe().engine.device

    def settle(self, starts: Starts) -> Results:
        stable_at, period, population = np.empty((3, len(starts)), np.int64)
        return self.finish(Results(stable_at, period, population, {}), np.arange(len(starts)), starts)

    def finish(self, results: Results, missing: Numbers, starts: Starts) -> Results:
        tallies = [results.tally]
        for place in missing.tolist():
            universe = self.open_universe()
            if isinstance(starts, Seeds):
                universe.randomize(starts.density, int(starts.seeds[place]))
            else:
                universe.clear()
                universe.add(starts.bitmaps(place))
            cycle = StabilitySearch(universe, self.limit).run(partial(self._step, universe))
            results.stable_at[place], results.period[place] = cycle[:2] if cycle else (UNSETTLED, 0)
            results.population[place] = universe.population()
            if cycle and self.census:
                tallies.append(renumbered(census_of_universe(universe, cycle.period), [place]))
        return results._replace(tally=merged(tallies))

    def _step(self, universe: Universe, generations: int) -> None:
        universe.step(generations)
        if not universe.topology.bounds and not self._has_warned:
            population, soup = universe.population(), universe.topology.soup_box
            if population > _EXPLODED + soup.width * soup.height:
                self._has_warned = True
                notices.warning(
                    "Soups are exploding under %s: one has %s cells by generation %s. "
                    "Running them to the limit of %s may take hours, or outgrow memory. "
                    "Give a lower limit, such as -g 1000, or a grid, such as --edges torus.",
                    universe.rule,
                    *(f"{number:,}" for number in (population, universe.generation, self.limit)),
                )


class InBatches:
    seconds = 0.4

    def __init__(self, batches: Batches, grid: Grid, rule: Rule, threads: int, alone: Alone) -> None:
        self._batches, self._grid, self._rule = batches, grid, rule
        self._threads, self._alone = threads, alone
        self.hardware, self.fewest = (batches.name, batches.device), batches.wave
        cells = max(grid.width, 64) * grid.height
        self._census_size = max(threads, _CELLS_IN_A_CENSUS // cells)
        self.most = min(1 << 18, max(threads, _CELLS_IN_A_BATCH // cells))

    def settle(self, starts: Starts) -> Results:
        alone, limit = self._alone, min(self._alone.limit, self._batches.longest)
        parts, tallies = [], []
        size = max(self._census_size, len(starts) // _PARTS) if alone.census else len(starts)
        # A census is partly in Python, so it goes on beside the stepping of the next soups.
        with ThreadPoolExecutor(self._threads) as counters:
            for first in range(0, len(starts), size):
                found = self._batches.settle(starts[first : first + size], limit, alone.census)
                shares = range(0, len(found.ash), self._census_size)
                tallies += [counters.submit(self._count, found, start, first) for start in shares]
                parts.append(found[:3])
        stable_at, period, population = map(np.concatenate, zip(*parts, strict=True))
        results = Results(stable_at, period, population, merged(tally.result() for tally in tallies))
        return alone.finish(results, np.flatnonzero((period == 0) & (limit < alone.limit)), starts)

    def _count(self, found: Outcomes, start: int, first: int) -> Tally:
        some = slice(start, start + self._census_size)
        tally = census_of_grids(
            found.ash[some], self._grid, self._rule, found.stable_at[some], found.period[some]
        )
        return renumbered(tally, range(first + start, first + start + self._census_size))


class OnOnePlane:
    fewest = 1
    seconds = 1.5  # much of a batch's cost is the same for any number

    def __init__(self, plane: PlaneUniverse, alone: Alone) -> None:
        self._plane, self._box, self._alone = plane, plane.topology.soup_box, alone
        self.most = max(
            1, _TILES_SIDE_BY_SIDE // ((self._box.width // SIDE + 2) * (self._box.height // SIDE + 2))
        )

    @staticmethod
    def suits(plane: Plane) -> bool:
        return (plane.soup_box.width + SIDE) * (plane.soup_box.height + SIDE) <= _LARGEST_SIDE_BY_SIDE // 4

    @property
    def hardware(self) -> tuple[str, str]:
        return self._alone.hardware

    def settle(self, starts: Starts) -> Results:
        alone, universe, count = self._alone, self._plane, len(starts)
        universe.set_tiles(tiles_of_grids(starts.packed(self._box), self._box.width), 0)
        search = EscapeSearch(universe, count)
        results = Results(
            np.full(count, UNSETTLED), np.zeros(count, np.int64), self._run(universe, search), {}
        )
        # A soup is known if this run gives what it would give alone. The rest are run again that way.
        is_known = ~search.is_open
        if is_known.any():
            ages, forecast = search.trace_back()
            periods = periods_of(forecast, count)
            is_settled = is_known & (ages + periods <= alone.limit)
            # Run alone, a soup stops at the limit, and may not be proved by then.
            is_known &= ~is_settled | (search.proved_at <= alone.limit)
            is_settled &= is_known
            # One whose first period straddles the limit may have been taken off the plane by then.
            is_ending = is_known & ~is_settled & (ages <= alone.limit)
            results.population[is_ending] = forecast.populations_at(np.full(count, alone.limit))[is_ending]
            forecast = forecast.where(is_settled[forecast.owner])
            results.stable_at[is_settled], results.period[is_settled] = ages[is_settled], periods[is_settled]
            results.population[is_settled] = forecast.populations_at(ages)[is_settled]
            if alone.census:
                cells = forecast.cells_at(ages[forecast.owner] + _SHIPS_ARE_CLEAR)
                results = results._replace(tally=census_on_plane(cells, universe.rule, ages, periods))
        return alone.finish(results, np.flatnonzero(~is_known), starts)

    def _run(self, universe: PlaneUniverse, search: EscapeSearch) -> Numbers:
        """Return the populations at the limit, and go on from there to show that a soup settles later."""
        limit, layout = self._alone.limit, search.layout
        at_limit, present = np.zeros(layout.count, np.int64), layout.count
        while (left := int(search.is_open.sum())) and universe.generation < _OLDEST_SIDE_BY_SIDE:
            if left < 0.7 * present:  # the ships of those that are done would fly on
                universe.set_tiles(
                    search.latest[search.is_open[layout.owners(search.latest)]], universe.generation
                )
                present = left
            elif universe.area > present * _LARGEST_SIDE_BY_SIDE:
                break
            if universe.generation <= limit < search.next_look:
                self._step(universe, search, limit - universe.generation)
                at_limit = layout.populations(universe.tiles())
                search.look(insist=True)
            self._step(universe, search, search.next_look - universe.generation)
            search.look()
        return at_limit

    def _step(self, universe: PlaneUniverse, search: EscapeSearch, generations: int) -> None:
        universe.step(generations)


class InArenas:
    fewest, seconds = 1, 1.0

    def __init__(self, counter: ArenaCounter, exact: Runner, census: bool) -> None:
        self._counter, self._exact, self._census = counter, exact, census
        self.hardware, self.most = counter.hardware, counter.most

    def settle(self, starts: Starts) -> Results:
        figures = np.empty((3, len(starts)), np.int64)

        def finish(some: Starts, places: Numbers) -> Tally:
            tallies = []
            for first in range(0, len(some), size := self._exact.most):
                found = self._exact.settle(some[first : first + size])
                figures[:, places[first : first + size]] = found[:3]
                tallies.append(renumbered(found.tally, range(first, len(some))))
            return merged(tallies)

        tally, outcomes = self._counter.count(starts, finish)
        for row, name in zip(figures, ("stable_at", "period", "population"), strict=True):
            np.copyto(row, outcomes[name], where=outcomes["fate"] != UNFINISHED)
        return Results(figures[0], figures[1], figures[2], tally if self._census else {})


class AcrossRanks(Ranks):
    def settle(self, starts: Starts) -> Results:
        found, places = self.deal("settle", starts)
        stable_at, period, population, tallies = zip(*found, strict=True)
        tally = merged(map(renumbered, tallies, places))
        return Results(np.concatenate(stable_at), np.concatenate(period), np.concatenate(population), tally)
