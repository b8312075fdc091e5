"""Count the objects in settled worlds."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from gpulife.analysis.objects.bodies import LONG_HORIZON, Setting
from gpulife.analysis.objects.identifying import identify
from gpulife.analysis.objects.scatter import Scatter
from gpulife.analysis.objects.sieve import sieve
from gpulife.analysis.objects.tally import Tally, merged, renumbered
from gpulife.bitmap import Words, word_count
from gpulife.geometry import Grid, bands
from gpulife.integers import Numbers
from gpulife.memory import require_host_memory
from gpulife.rules.rule import Rule
from gpulife.world import World

_BYTES_PER_LIVE_CELL = 200
_LONGEST_LIKELY_SHIP = 128  # the plane's period leaves out those of the ships that escape
_HORIZONS = np.array([2, _LONGEST_LIKELY_SHIP, LONG_HORIZON])


def census_of_world(world: World, period: int) -> Tally:
    """The world must stand at its `stable_at`."""
    space, grid, generation, population = world._space, world._grid, world.generation, world.population
    facts = world._rule, np.array([generation % 2]), np.array([period])
    packed_bytes = 4 * 8 * word_count(grid.width) * grid.height if isinstance(grid, Grid) else 0
    require_host_memory(f"A census of {population:,} cells", _BYTES_PER_LIVE_CELL * population + packed_bytes)
    if not isinstance(grid, Grid):
        return census_on_plane(Scatter(np.zeros(population, np.int64), *space.copy().cells()), *facts)
    ash, start = np.empty((1, 2, grid.height, word_count(grid.width)), np.uint64), space.copy()
    try:
        for rows in ash[0]:
            for box in bands(grid.box):
                rows[box.y :, box.x // 64 :][: box.height, : word_count(box.width)] = space.bitmap(box).words
            world.step()
    finally:
        world._rewind(start, generation)
    return census_of_grids(ash, grid, *facts)


def census_of_grids(ash: Words, grid: Grid, rule: Rule, generations: Numbers, periods: Numbers) -> Tally:
    """The ash is two generations of each world. Those whose period is 0 are left out."""
    tallies = []
    for chosen, setting in _by_setting(rule, generations, periods):
        tally, rest = (
            sieve(ash[chosen], grid, setting)
            if setting.horizon == 2
            else ({}, Scatter.of_grids(ash[chosen, 0]))
        )
        tallies.append(renumbered(merged((tally, identify(rest, grid, setting))), chosen))
    return merged(tallies)


def census_on_plane(cells: Scatter, rule: Rule, generations: Numbers, periods: Numbers) -> Tally:
    groups = _by_setting(rule, generations, np.maximum(periods, _LONGEST_LIKELY_SHIP))
    return merged(
        identify(cells.where(np.isin(cells.owner, chosen)), None, setting) for chosen, setting in groups
    )


def _by_setting(rule: Rule, generations: Numbers, periods: Numbers) -> Iterator[tuple[Numbers, Setting]]:
    """An object's period divides its world's. Few horizons are used, so that each shape is studied seldom."""
    horizons = _HORIZONS[np.searchsorted(_HORIZONS[:-1], periods)] * (periods > 0)
    for horizon, parity in product(_HORIZONS.tolist(), range(len(rule.phases))):
        if len(chosen := np.flatnonzero((horizons == horizon) & (generations % len(rule.phases) == parity))):
            yield chosen, Setting(rule, parity, horizon)
