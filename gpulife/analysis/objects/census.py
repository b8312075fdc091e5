"""Count the objects in settled worlds."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from gpulife.analysis.objects.bodies import CACHED_SHAPES, LONG_HORIZON, Conditions, body_of, trimmed
from gpulife.analysis.objects.cell_list import INFLUENCE, CellList, pairs_of_one_owner, ranges
from gpulife.analysis.objects.clusters import SQUARE, as_torus, square_cells, within
from gpulife.analysis.objects.identifying import UNIDENTIFIED, codes_in, identify
from gpulife.analysis.objects.tally import Tally, merged, renumbered, tally_of
from gpulife.backends.cpu import loading_llvmlite
from gpulife.cells.bitmap import Numbers, Words, distinct_rows, word_count
from gpulife.cells.geometry import bands
from gpulife.cells.topology import Grid, Plane, Topology, has_plain_edges
from gpulife.errors import InputError, UnavailableError
from gpulife.rules.rule import Rule, require_two_states
from gpulife.system.resources import require_host_memory
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Universe

_BYTES_PER_LIVE_CELL = 200
LONGEST_LIKELY_SHIP = 128  # the plane's period leaves out those of the ships that escape
_HORIZONS = np.array([2, LONGEST_LIKELY_SHIP, LONG_HORIZON])


def require_a_census(rule: Rule, topology: Topology) -> None:
    """Refuse a world whose objects cannot be counted, before it is stepped."""
    require_two_states(rule)
    if not has_plain_edges(topology):
        raise InputError(
            f"A census cannot be taken on a {topology.surface}, since it tells objects apart only on a "
            "plain torus, within dead edges or on the infinite plane. Leave it out, or use one of those."
        )


def census_of_universe(universe: Universe, period: int) -> Tally:
    """Count the objects of a universe that stands at its `stable_at`."""
    grid, population = universe.topology, universe.population()
    facts = universe.rule, np.array([universe.generation % 2]), np.array([period])
    packed_bytes = 4 * 8 * word_count(grid.axes[0].length) * grid.axes[1].length
    require_host_memory(f"A census of {population:,} cells", _BYTES_PER_LIVE_CELL * population + packed_bytes)
    if isinstance(universe, PlaneUniverse):
        return _census_of_plane(universe, period)
    assert isinstance(grid, Grid)
    ash, start = np.empty((1, 2, grid.height, word_count(grid.width)), np.uint64), universe.snapshot()
    try:
        for rows in ash[0]:
            for box in bands(grid.box):
                words = universe.bitmap(box).words
                rows[box.y :, box.x // 64 :][: box.height, : word_count(box.width)] = words
            universe.step()
    finally:
        universe.restore(start)
    return census_of_grids(ash, grid, *facts)


def _census_of_plane(universe: PlaneUniverse, period: int) -> Tally:
    def census() -> Tally:
        x, y = universe.tiles().cells()
        parity = np.array([universe.generation % 2])
        return census_on_plane(CellList(0 * x, x, y), universe.rule, parity, np.array([period]))

    if UNIDENTIFIED not in (tally := census()):
        return tally
    start = universe.snapshot()
    try:  # a ship may be brushing past something just now
        universe.step(LONGEST_LIKELY_SHIP)
        return tally if UNIDENTIFIED in (later := census()) else later
    finally:
        universe.restore(start)


def census_of_grids(ash: Words, grid: Grid, rule: Rule, generations: Numbers, periods: Numbers) -> Tally:
    """Count the objects in two generations of each world. Those whose period is 0 are left out."""
    tallies = []
    for chosen, conditions in _by_conditions(rule, generations, periods):
        tally, rest = (
            sieve(ash[chosen], grid, conditions)
            if conditions.horizon == 2
            else ({}, CellList.of_grids(ash[chosen, 0]))
        )
        tallies.append(renumbered(merged((tally, identify(rest, grid, conditions, periods[chosen]))), chosen))
    return merged(tallies)


def census_on_plane(cells: CellList, rule: Rule, generations: Numbers, periods: Numbers) -> Tally:
    groups = _by_conditions(rule, generations, np.maximum(periods, LONGEST_LIKELY_SHIP))
    return merged(
        identify(cells.where(np.isin(cells.owner, chosen)), Plane(), conditions, periods)
        for chosen, conditions in groups
    )


def _by_conditions(
    rule: Rule, generations: Numbers, periods: Numbers
) -> Iterator[tuple[Numbers, Conditions]]:
    """Group the worlds by parity and horizon. There are few horizons, so that a shape is studied seldom."""
    horizons = _HORIZONS[np.searchsorted(_HORIZONS[:-1], periods)] * (periods > 0)
    for horizon, parity in product(_HORIZONS.tolist(), range(rule.period)):
        if len(chosen := np.flatnonzero((horizons == horizon) & (generations % rule.period == parity))):
            yield chosen, Conditions(require_two_states(rule), parity, horizon)


def sieve(ash: Words, grid: Grid, conditions: Conditions) -> tuple[Tally, CellList]:
    """Count the small islands that stand alone, and return the other cells.

    This is the quick way with ash of period 1 or 2, which is laid out as in a batch's `Outcomes`.
    """
    try:
        with loading_llvmlite():
            from gpulife.backends.cpu.islands import find_islands
        islands = find_islands(ash, grid)
    except UnavailableError:
        return {}, CellList.of_grids(ash[:, 0])
    width, height = islands.size.T
    widest, tallest = (min(SQUARE, axis.length - bool(axis.period)) for axis in grid.axes)
    is_small = (width <= widest) & (height <= tallest)
    squares, kind = distinct_rows(islands.squares * is_small[:, None])
    codes = [_codes_if_alone(now, either, conditions) for now, either in squares.tolist()]
    is_left = ~np.array(list(map(bool, codes)), bool)[kind]
    # An island that cannot stand alone may lean on one that can, as a table does on a block.
    for pair in pairs_of_one_owner(islands.owner, np.flatnonzero(is_left), np.arange(len(kind))):
        is_left[within(INFLUENCE, pair, islands.corner, islands.size, as_torus(grid))[1]] = True

    island, cell = ranges(islands.first_cell[is_left], islands.cell_count[is_left])
    owner, (x, y) = islands.owner[is_left][island], (islands.cells[cell] % (grid.width, grid.height)).T
    is_alive = ash[owner, 0, y, x // 64] >> (x % 64).astype(np.uint64) & 1 != 0
    return tally_of(kind[~is_left], islands.owner[~is_left], codes), CellList(owner, x, y).where(is_alive)


@lru_cache(maxsize=CACHED_SHAPES)
def _codes_if_alone(now: int, either: int, conditions: Conditions) -> tuple[str, ...]:
    shape, x, y = trimmed(square_cells(now))
    if not (body := body_of(shape, conditions)) or body.displacement != (0, 0):
        return ()
    own = {(x + dx, y + dy) for places in body.places for dx, dy in places.tolist()}
    return (
        codes_in(shape, conditions)
        if own == set(map(tuple, np.argwhere(square_cells(either).T).tolist()))
        else ()
    )
