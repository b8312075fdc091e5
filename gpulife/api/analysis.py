"""`observe`, `until_stable` and `soups`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.objects.census import census_of_universe
from gpulife.analysis.objects.tally import Tally, counts_of, merged
from gpulife.analysis.series import Observer, Row
from gpulife.analysis.soups import COLUMNS, Ensemble, Soups
from gpulife.analysis.stability import Stability, StabilitySearch
from gpulife.api.world import World, universe_of
from gpulife.backends.selection import Hardware
from gpulife.errors import whole_number
from gpulife.system.defaults import DEFAULT_LIMIT, DEFAULT_RULE, ENSEMBLE_DENSITY
from gpulife.system.resources import require_host_memory

# Not a dtype, whose fields a caller could rename for good.
_ROW_TYPE = [(name, "f8" if name == "density" else "i8") for name in Row._fields]


def observe(world: World, generations: int, *, every: int = 1) -> NDArray[Any]:
    """Step a world, and return a structured array with a row for the start and one each `every` generations.

    Its fields are `generation`, `population`, `density`, the `births` and `deaths` of the last single step,
    and the bounding box's `x`, `y`, `width` and `height`. On the plane, the density is that of the box.
    """

    def take(row: Row) -> None:
        rows[(row.generation - start) // every] = row

    start, observer = world.generation, Observer(universe_of(world), every, take, world.generation)
    count = whole_number("number of generations", generations, 0) // every + 1
    whole_number("last generation of a series", start + generations, high=np.iinfo(np.int64).max)
    require_host_memory(f"A series of {count:,} rows", count * 8 * len(_ROW_TYPE), "Observe less often.")
    rows = np.empty(count, _ROW_TYPE)
    universe_of(world).prepare(generations)
    observer.start()
    observer.step(generations)
    return rows


def until_stable(world: World, *, limit: int = DEFAULT_LIMIT, census: bool = False) -> Stability | None:
    """Step a world until it settles, and leave it at the first generation of its cycle.

    If its first period has not ended within `limit` generations, it is left there, and the result is None.
    """
    universe, limit = universe_of(world), whole_number("limit", limit, 0)
    universe.prepare(limit)
    cycle = StabilitySearch(universe, limit).run(universe.step)
    if cycle is None:
        return None
    objects = counts_of(census_of_universe(universe, cycle.period)) if census else None
    return Stability(**cycle._asdict(), census=objects)


def soups(
    count: int,
    *,
    width: int | None = None,
    height: int | None = None,
    density: float | Iterable[float] = ENSEMBLE_DENSITY,
    seed: int | None = None,
    rule: str = DEFAULT_RULE,
    edges: str | None = None,
    limit: int = DEFAULT_LIMIT,
    census: bool = False,
    engine: str = "auto",
    threads: int | None = None,
    device: int | None = None,
) -> Soups:
    """Run `count` soups at each density, each as `until_stable` would run it alone.

    They are on a 64x64 torus unless the arguments, which are those of `World`, say otherwise. With infinite
    edges the default is 16x16. The results depend on neither the engine nor the threads.
    """
    densities = list(density) if isinstance(density, Iterable) and not isinstance(density, str) else [density]
    ensemble = Ensemble(
        count,
        width=width,
        height=height,
        densities=densities,
        seed=seed,
        rule=rule,
        edges=edges,
        limit=limit,
        census=census,
        hardware=Hardware(engine, threads, device),
    )
    advice = "`gpulife soups` writes its rows as they come."
    require_host_memory(f"A table of {ensemble.total:,} soups", ensemble.total * 8 * len(COLUMNS), advice)
    rows, tally, done = np.empty(ensemble.total, list(COLUMNS.items())), Tally(), 0
    for batch in ensemble:
        rows[done : done + len(batch.rows)] = batch.rows
        tally, done = merged((tally, batch.tally)), done + len(batch.rows)
    counts = counts_of(tally)
    first_found = {code: tally[code].first_owner for code in counts}
    return Soups(
        rows=rows,
        seed=ensemble.seed,
        census=counts if census else None,
        first_found=first_found if census else None,
    )
