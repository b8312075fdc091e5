"""Time `--algorithm auto` beside `dense`, with and without settled areas, and beside the plane."""

from collections.abc import Callable, Iterator
from functools import partial

import gpulife
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import ENGINES, Case
from bench.timing.contenders import step_singly
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.api.world import universe_of
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.topology import Grid

_SEEDS = "B2/S"  # a rule under which a soup never settles
_SHORTER_BY = 10  # for the runs in which `auto` has little or nothing to gain


def sleeping_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    engine, generations = ENGINES[hardware], scope.ash_generations
    large, small = Case.square(scope.ash_side), Case.square(scope.peer_side)
    short = generations // _SHORTER_BY

    def stepping(count: int) -> Callable[[gpulife.World], None]:
        return lambda world: world.step(count)

    long_rounds = min(scope.process_rounds, 3)
    for case, what, run, rounds, lead in (
        (large, f"{generations:,} generations", stepping(generations), long_rounds, 5),
        (large, "--until-stable", gpulife.until_stable, long_rounds, 2),
        (large, f"{short // 2:,} generations", stepping(short // 2), scope.analysis_rounds, 0.95),
        (small, f"{short:,} generations", stepping(short), scope.rounds, 0.95),
        (small, f"{short:,} single steps", partial(step_singly, generations=short), scope.rounds, 0.95),
        (Case(small.grid, _SEEDS), f"{short:,} generations", stepping(short), scope.rounds, 0.95),
    ):
        seconds, figure = _beside_dense(case, engine, run, rounds)
        yield Target(
            f"{engine}, {case}, {what} in {seconds:.2f} s: auto's rate over dense's", figure, low=lead
        )
    yield _gun(engine, scope, scope.analysis_rounds)


def _beside_dense(
    case: Case, engine: str, run: Callable[[gpulife.World], object], rounds: int
) -> tuple[float, float]:
    """Return the seconds of `auto`, and how many times as fast it is. Each timing has a new world."""
    worlds: dict[object, gpulife.World] = {}

    def timing(algorithm: str) -> float:
        worlds[algorithm] = world = case.soup_on(engine, algorithm=algorithm)
        for generations in (1, 2 * universe_of(world).engine.depth - 1):
            universe_of(world).engine.prepare(generations)
        return seconds_for(run, world)

    times = interleave({name: partial(timing, name) for name in ("auto", "dense")}, rounds, thin_slow=False)
    auto, dense = (universe_of(worlds[name]) for name in times)
    is_same = auto.generation == dense.generation and checks.are_same(case.grid, auto.bitmap, dense.bitmap)
    checks.require(is_same, "the dense algorithm")
    return times["auto"].median, times["dense"].over(times["auto"])


def _gun(engine: str, scope: Scope, rounds: int) -> Target:
    grid, generations = Grid(scope.gun_side, scope.gun_side, "torus"), scope.plane_generations["gosper-gun"]
    worlds: dict[object, gpulife.World] = {}

    def timing(side: int | None) -> float:
        worlds.pop(side, None)
        worlds[side] = world = gpulife.load(
            "gosper-gun", width=side, height=side, engine=engine, algorithm="auto" if side else "tiled"
        )
        universe_of(world).prepare(generations)
        return seconds_for(world.step, generations)

    times = interleave({side: partial(timing, side) for side in (grid.width, None)}, rounds, thin_slow=False)
    checks.require(_live_cells(worlds[grid.width]) == _live_cells(worlds[None]), "the plane")
    name = f"{engine}, a gun for {generations:,} generations in {times[grid.width].median:.2f} s"
    return Target(
        f"{name}: its time on {grid}, over that in the plane's tiles",
        times[grid.width].over(times[None]),
        high=2,
    )


def _live_cells(world: gpulife.World) -> set[tuple[int, int]]:
    """Return their places, counted from the corner of their bounding box."""
    batches = PackedPattern.of(universe_of(world).pieces()).tiles_at(0, 0)
    return {cell for tiles in batches for cell in zip(*tiles.cells(), strict=True)}
