"""`observe`, `until_stable` and `soups`."""

from collections.abc import Iterable, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.identification import Identification as Identification
from gpulife.analysis.objects.census import require_a_census
from gpulife.analysis.objects.tally import Tally, counts_of, merged
from gpulife.analysis.series import Observer, Row, checked_every, columns, rows_at
from gpulife.analysis.soups import COLUMNS, Ensemble, Point, Soups
from gpulife.analysis.stability import Stability, StabilitySearch
from gpulife.analysis.wide_objects import census_of_world
from gpulife.api.state_arrays import checked_states
from gpulife.api.world import World, universe_of
from gpulife.backends.selection import Hardware
from gpulife.cells.bitmap import any_host_array
from gpulife.cells.elements import element_of
from gpulife.cells.layers import layers_of
from gpulife.cells.starts import Boards
from gpulife.errors import InputError, generation_count, quote
from gpulife.formats.records import PathLike
from gpulife.rules.parsing import parse_rule
from gpulife.runs.options import check_log_axes
from gpulife.runs.plots import check_plot
from gpulife.runs.reporting import Reporter
from gpulife.runs.soups import plot_ensemble
from gpulife.system.defaults import DEFAULT_LIMIT, DEFAULT_RULE, ENSEMBLE_DENSITY
from gpulife.system.resources import require_host_memory
from gpulife.universes.universe import Universe


def observe(
    world: World, generations: int, *, every: int = 1, at: Iterable[int] | None = None
) -> NDArray[Any]:
    """Step a world, and return its statistics as a numpy structured array with a row for each generation.

    The fields are the columns of `gpulife run --stats`: `generation`, `population`, `density`, the `births`
    and `deaths` of the last single step, and the bounding box's `x`, `y`, `width` and `height`. On the plane,
    the density is that of the box. With more than two states, `state_1`, `state_2` and so on count the cells
    in each. A count is `int64`, unless its field outgrows that and holds Python's integers.

    Args:
        world: The world to step.
        generations: How many to run.
        every: The generations from one row to the next. The first row is always the start.
        at: The generations to give rows for, in any order, in place of `every`. They are values of
            `world.generation`, from the present one to the last of this run.
    """

    universe, generations, every = universe_of(world), generation_count(generations), checked_every(every)
    start = universe.generation
    last = start + generations
    if at is not None:
        if every != 1:
            raise InputError("Give `every` or `at`, not both.")
        return _observe_at(universe, at, last)
    rows = _empty_series(universe, generations // every + 1)

    def take(row: Row) -> None:
        nonlocal rows
        rows = _with_row(rows, (row.generation - start) // every, row)

    observer = Observer(universe, every, take, start)
    universe.prepare(generations)
    observer.start()
    observer.step(generations)
    return rows


def _observe_at(universe: Universe, at: Iterable[int], last: int) -> NDArray[Any]:
    if isinstance(at, str) or not np.iterable(at):
        raise InputError(f"`at` must list generations, such as [1, 10, 100], not {quote(at)}.")
    rows = _empty_series(universe, len(at := at if isinstance(at, Sized) else list(at)))
    name = f"generations in `at`, for a run from {universe.generation:,} to {last:,},"
    wanted = [generation_count(each, name, universe.generation, last) for each in at]
    generations, places = np.unique(np.array(wanted, object), return_inverse=True)
    universe.prepare(last - universe.generation)
    for place, row in enumerate(rows_at(universe, generations.tolist())):
        rows = _with_row(rows, place, row)
    universe.step(last - universe.generation)
    return rows[places]


def _with_row(rows: NDArray[Any], place: int, row: Row) -> NDArray[Any]:
    """Return the series with that row set. A field that outgrows 64 bits turns into Python's integers."""
    try:
        rows[place] = row.values
    except OverflowError:
        kinds = (object if abs(value) >= 1 << 63 else rows.dtype[k] for k, value in enumerate(row.values))
        rows = rows.astype(list(zip(rows.dtype.names or (), kinds, strict=True)))
        rows[place] = row.values
    return rows


def _empty_series(universe: Universe, count: int) -> NDArray[Any]:
    fields = [(name, "f8" if name == "density" else "i8") for name in columns(universe.rule.states)]
    require_host_memory(f"A series of {count:,} rows", count * 8 * len(fields), "Observe less often.")
    return np.empty(count, fields)


def until_stable(world: World, *, limit: int = DEFAULT_LIMIT, census: bool = False) -> Stability | None:
    """Step a world until it settles, and return a `Stability`, or None if the limit comes first.

    A world that settles is left at the first generation of its cycle, and any other at the limit.

    Args:
        world: The world to step.
        limit: The most generations to run. The cycle's first period must end within them.
        census: Count the objects that are left, by apgcode. That needs a two-state rule on 3x3 cells, and
            "torus", "dead" or "infinite" edges.
    """
    universe, limit = universe_of(world), generation_count(limit, "limit")
    if census:
        require_a_census(universe.rule, universe.topology)
    universe.prepare(limit)
    cycle = StabilitySearch(universe, limit).run(universe.step)
    if cycle is None:
        return None
    objects = census_of_world(universe, cycle.period) if census else None
    return Stability(**cycle._asdict(), census=objects)


def soups(
    count: int | Any,
    *,
    width: int | None = None,
    height: int | None = None,
    density: float | Iterable[float] = ENSEMBLE_DENSITY,
    seed: int | None = None,
    rule: str = DEFAULT_RULE,
    edges: str | None = None,
    limit: int = DEFAULT_LIMIT,
    census: bool = False,
    plot: PathLike | None = None,
    log_axes: str | None = None,
    engine: str = "auto",
    threads: int | None = None,
    device: int | None = None,
) -> Soups:
    """Run many small soups, each as `until_stable` would run it alone, and return a `Soups`.

    The results depend on neither the engine nor the threads.

    Args:
        count: How many soups to run at each density. It may instead be your own boards, as an array of states
            of shape `(count, height, width)`. Those cannot go with `density`, `seed` or `plot`.
        width, height: The size of a soup. The default is 64x64, or 16x16 with infinite edges.
        density: The chance that a cell starts alive, or a list of several to sweep.
        seed: The number from which the soups' own seeds are made. Without one, a seed is drawn.
        rule, edges: These are as in `World`, but the default is a torus. A tube or a strip is refused.
        limit, census: These are as in `until_stable`.
        plot: A `.png`, `.svg` or `.pdf` file for a plot of the mean lifetime and final density, against the
            starting density.
        log_axes: "x", "y" or "xy", to make those axes of the plot logarithmic.
        engine, threads, device: These are as in `World`.
    """
    densities = list(density) if isinstance(density, Iterable) and not isinstance(density, str) else [density]
    check_log_axes(log_axes, plot is not None, Reporter(lambda error: None))
    if plot is not None:
        check_plot(Path(plot))
    boards = _boards_of(any_host_array(count), parse_rule(rule).states) if _is_array(count) else None
    if boards:
        if seed is not None or densities != [ENSEMBLE_DENSITY] or plot is not None:
            raise InputError("`seed`, `density` and `plot` are for random soups, and cannot go with boards.")
        if width not in (None, boards.box.width) or height not in (None, boards.box.height):
            raise InputError(
                f"The boards are {boards.box.width}x{boards.box.height}. Leave out the width and height."
            )
        count, width, height = len(boards), boards.box.width, boards.box.height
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
        boards=boards,
    )
    advice = "`gpulife soups` writes its rows as they come."
    require_host_memory(f"A table of {ensemble.total:,} soups", ensemble.total * 8 * len(COLUMNS), advice)
    rows, tally, done = np.empty(ensemble.total, list(COLUMNS.items())), Tally(), 0
    for batch in ensemble:
        rows[done : done + len(batch.rows)] = batch.rows
        tally, done = merged((tally, batch.tally)), done + len(batch.rows)
    if plot is not None:
        points = [Point(density) for density in ensemble.densities]
        for point, some in zip(points, np.split(rows, len(points)), strict=True):
            point.add(some)
        plot_ensemble(Path(plot), ensemble, points, log_axes)
    counts = counts_of(tally)
    first_found = {code: tally[code].first_owners[0] for code in counts}
    return Soups(
        rows=rows,
        seed=None if boards else ensemble.seed,
        census=counts if census else None,
        first_found=first_found if census else None,
    )


def _boards_of(cells: NDArray[Any], states: int) -> Boards:
    if states == 2 or not cells.size:
        return Boards.of(cells)
    layers = layers_of(checked_states(cells, element_of(cells.dtype), states, 0, cells.shape))
    live, *higher = (Boards.of(layer != 0) for layer in layers)
    return replace(live, higher=tuple(each.words for each in higher))


def _is_array(value: object) -> bool:
    """An array of no dimensions is a number."""
    return bool(getattr(value, "ndim", isinstance(value, list | tuple) or hasattr(value, "__dlpack__")))
