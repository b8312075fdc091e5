"""Count the objects in settled worlds."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gpulife.analysis.objects.bodies import (
    CACHED_SHAPES,
    LONG_HORIZON,
    NO_SHAPE,
    SHORT_HORIZON,
    Setting,
    Shape,
    body_of,
)
from gpulife.analysis.objects.clusters import Clusters, cut_out, mended
from gpulife.analysis.objects.naming import apgcode_of
from gpulife.analysis.objects.scatter import Flags, Scatter, influence_groups
from gpulife.analysis.objects.separation import pieces_of
from gpulife.geometry import Grid, bands
from gpulife.memory import require_host_memory
from gpulife.rules.rule import Rule
from gpulife.spaces.plane import PlaneSpace
from gpulife.tiles import Numbers
from gpulife.world import World

UNIDENTIFIED = "unidentified"
BYTES_PER_CELL = 200  # of the live ones, while they are sorted into clusters


class Find(NamedTuple):
    number: int
    first_owner: int


Tally = dict[str, Find]


def merged(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for code, find in tally.items():
            _add(total, code, *find)
    return total


def _add(tally: Tally, code: str, number: int, owner: int) -> None:
    before = tally.get(code) or Find(0, owner)
    tally[code] = Find(before.number + number, min(before.first_owner, owner))


def counts_of(tally: Tally) -> dict[str, int]:
    """The commonest first."""
    return {code: tally[code].number for code in sorted(tally, key=lambda code: (-tally[code].number, code))}


def census_of_world(world: World, period: int) -> Tally:
    population, space, grid = world.population, world._space, world._grid
    require_host_memory(f"A census of {population:,} cells", BYTES_PER_CELL * population)
    if isinstance(space, PlaneSpace):
        cells = Scatter(np.zeros(population, np.int64), *space.copy().cells())
    else:
        assert isinstance(grid, Grid)
        parts = ((box, Scatter.of_grids(space.bitmap(box).words[None])) for box in bands(grid.box))
        cells = Scatter.joined(Scatter(owner, x + box.x, y + box.y) for box, (owner, x, y) in parts)
    facts = np.array([world.generation % 2]), np.array([period])
    return census_of(cells, grid if isinstance(grid, Grid) else None, world._rule, *facts)


def census_of(cells: Scatter, grid: Grid | None, rule: Rule, generations: Numbers, periods: Numbers) -> Tally:
    """The generations and periods are those of the owners. With no grid, they are on the plane."""
    # On a grid, an object's period divides the whole's. On the plane, there may be ships.
    horizons = np.where((periods <= 2) & bool(grid), 2, LONG_HORIZON)
    parities, tallies = generations % len(rule.phases), []
    for horizon in np.unique(horizons).tolist():
        for parity in np.unique(parities).tolist():
            is_chosen = (horizons == horizon) & (parities == parity)
            chosen = cells.where(np.flatnonzero(is_chosen[cells.owner]))
            tallies.append(_census_in(chosen, grid, Setting(rule, parity, horizon)))
    return merged(tallies)


def _census_in(cells: Scatter, grid: Grid | None, setting: Setting) -> Tally:
    torus, is_known = grid if grid and grid.wraps else None, partial(codes_in, setting=setting)
    clusters = cut_out(cells, influence_groups(cells, torus), torus)
    troubled = np.unique(clusters.owner[~clusters.whose_shape(is_known)])
    tally = _count(clusters, ~np.isin(clusters.owner, troubled), setting)
    if not len(troubled):
        return tally
    cells = cells.where(np.isin(cells.owner, troubled))
    clusters = mended(cells, cut_out(cells, influence_groups(cells, torus), torus), grid, is_known)
    return merged((tally, _count(clusters, np.ones(len(clusters.kind), bool), setting)))


def _count(clusters: Clusters, wanted: Flags, setting: Setting) -> Tally:
    kind, tally = clusters.kind[wanted], Tally()
    numbers = np.bincount(kind, minlength=len(clusters.shapes))
    first_owners = np.full(len(numbers), np.iinfo(np.int64).max)
    np.minimum.at(first_owners, kind, clusters.owner[wanted])
    for shape, number, owner in zip(clusters.shapes, numbers.tolist(), first_owners.tolist(), strict=True):
        for code in codes_in(shape, setting) or (UNIDENTIFIED,) if number else ():
            _add(tally, code, number, owner)
    return tally


@lru_cache(maxsize=CACHED_SHAPES)
def codes_in(shape: Shape, setting: Setting) -> tuple[str, ...]:
    """Of the objects in a cluster. There are none if any of it would not repeat itself alone on the plane."""
    if shape == NO_SHAPE:
        return ()
    briefly = setting._replace(horizon=min(setting.horizon, SHORT_HORIZON))
    body = body_of(shape, briefly)
    # With no period as a whole, it may be a ship that is passing something.
    pieces = [
        codes_in(piece, setting)
        for piece in pieces_of(shape, setting, body.period if body else briefly.horizon)
    ]
    if pieces and all(pieces):
        return tuple(code for codes in pieces for code in codes)
    body = body or body_of(shape, setting)
    return (apgcode_of(body, setting),) if body else ()
