"""Time stats, stability, soups, the census, filling and counting, each in turn with bare stepping."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpulife
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, ENGINES, SEED, Case
from bench.timing.contenders import step_singly
from bench.timing.samples import Probe, interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.analysis.objects.bodies import body_of
from gpulife.analysis.objects.identifying import codes_in
from gpulife.api.world import universe_of
from gpulife.cells.geometry import bands
from gpulife.runs.options import RunOptions
from gpulife.runs.outputs import Observations
from gpulife.runs.reporting import Reporter
from gpulife.runs.stepping import Stepping
from gpulife.system.signals import Interruptions

_EVERY = 100
_SOUP_SIDE = 64
REPLAYED_SOUPS = 5  # numpy runs these again, as a check
_GENERATIONS_BESIDE_A_FILL = 96


def analysis_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    engine = ENGINES[hardware]
    large = Case.square(scope.variant_side[hardware]).soup_on(engine)
    yield from _stats_and_stability(large, scope)
    yield _settling(Case.square(scope.settling_side[hardware]).soup_on(engine), scope)
    yield from _soups(large, scope.soups[hardware], scope)


def _raise(error: Exception) -> None:
    raise error


def _rate(
    world: gpulife.World,
    generations: int,
    until_stable: bool = False,
    stats: Path | None = None,
    every: int = _EVERY,
) -> float:
    """Return the generations a second of the loop of `gpulife run`, with its writing and its allocations."""
    universe, reporter = universe_of(world), Reporter(on_failure=_raise)
    options = RunOptions(
        generations=generations, until_stable=until_stable, stats=str(stats) if stats else None, every=every
    )
    universe.randomize(DENSITY, SEED)
    universe.prepare(generations)
    universe.prepare_stats(every)
    observations = Observations(options, reporter) if stats else None
    start = time.perf_counter()
    Stepping(universe, options, reporter, Interruptions(), observations, checkpoint=None).go()
    if observations:
        observations.finish(stable_at=None, may_cut=False)
    return universe.generation / (time.perf_counter() - start)


def _rate_of_single_steps(world: gpulife.World, generations: int) -> float:
    world.randomize(DENSITY, SEED)
    return generations / seconds_for(step_singly, world, generations)


def _stats_and_stability(world: gpulife.World, scope: Scope) -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        bare, few = partial(_rate, world, scope.watched_generations), scope.watched_generations // 10
        probes = {
            "bare": bare,
            "stats": partial(bare, stats=Path(folder, "s.csv")),
            "stable": partial(bare, True),
            "singly": partial(_rate_of_single_steps, world, few),
            "each": partial(_rate, world, few, stats=Path(folder, "each.csv"), every=1),
        }
        for probe in probes.values():
            probe()
        rates = interleave(probes, scope.analysis_rounds, thin_slow=False)
        last_row = np.loadtxt(Path(folder, "s.csv"), delimiter=",", skiprows=1, ndmin=2)[-1]
    bare()
    checks.require(
        last_row[:2].tolist() == [world.generation, world.population], "the count after a bare run"
    )
    title = f"{world.engine}, {world.width}x{world.height}"
    yield Target(
        f"{title}: --stats --every {_EVERY}, over bare stepping", rates["stats"].over(rates["bare"]), low=0.97
    )
    yield Target(f"{title}: --stats, over bare single steps", rates["each"].over(rates["singly"]), low=0.7)
    name = f"{title}: --until-stable to a limit of {scope.watched_generations:,}, over bare stepping"
    yield Target(name, rates["stable"].over(rates["bare"]), low=0.7)


def _settling(world: gpulife.World, scope: Scope) -> Target:
    """Time a soup that settles. The generations of going past `stable_at` and back count as overhead."""
    settle = partial(_rate, world, 10**6, True)
    settle()
    stable_at, population = world.generation, world.population
    rates = interleave(
        {"stable": settle, "bare": partial(_rate, world, stable_at)},
        scope.analysis_rounds,
        thin_slow=False,
    )
    _rate(world, stable_at)
    checks.require(world.population == population, "the count after a bare run")
    name = f"{world.engine}, {world.width}x{world.height}: --until-stable, settling at {stable_at:,}"
    return Target(f"{name}, over bare stepping", rates["stable"].over(rates["bare"]), low=0.7)


def _soups(large: gpulife.World, count: int, scope: Scope) -> Iterator[Target]:
    engine, soups = large.engine, partial(gpulife.soups, seed=SEED, engine=large.engine)
    soups(1, census=True)  # compiles
    rows = soups(count).rows
    for seed, density, *outcome in rows[:REPLAYED_SOUPS].tolist():
        world = gpulife.World(width=_SOUP_SIDE, height=_SOUP_SIDE, engine="numpy")
        world.randomize(density, seed)
        found = gpulife.until_stable(world)
        checks.require(bool(found and outcome == [found.stable_at, found.period, world.population]), "numpy")
    useful = _SOUP_SIDE**2 * int(rows["stable_at"].sum())

    def rate(census: bool) -> float:
        for cached in (codes_in, body_of):  # each run studies its shapes afresh
            cached.cache_clear()
        start = time.perf_counter()
        soups(count, census=census)
        return useful / (time.perf_counter() - start)

    probes: dict[str, Probe] = {
        "large": lambda: universe_of(large).area * _rate(large, scope.watched_generations // 2),
        "soups": partial(rate, False),
        **({"census": partial(rate, True)} if engine == "cpu" else {}),
    }
    rates = interleave(probes, scope.analysis_rounds, thin_slow=False)
    pace = rates["soups"].median * count / useful
    name = f"{engine}: {pace:,.0f} soups of 64x64 a second: useful updates, over a large grid's"
    yield Target(name, rates["soups"].over(rates["large"]), low=0.334)
    if "census" in rates:
        yield Target(
            "cpu: the census's time, over the stepping's", rates["soups"].over(rates["census"]) - 1, high=1
        )


def filling_and_counting(hardware: str, scope: Scope) -> Iterator[Target]:
    """Give the cost of filling a grid with a soup, and of counting its cells, in generations."""
    case, engine = Case.square(scope.variant_side[hardware]), ENGINES[hardware]
    world = case.soup_on(engine)
    world.step(_GENERATIONS_BESIDE_A_FILL)
    actions: dict[str, Callable[[], object]] = {
        "step": partial(world.step, _GENERATIONS_BESIDE_A_FILL),
        "filling": partial(world.randomize, DENSITY, SEED),
        "counting": lambda: world.population,
    }
    seconds = interleave(
        {name: partial(seconds_for, action) for name, action in actions.items()}, scope.rounds
    )
    world.randomize(DENSITY, SEED)
    checks.against_numpy(case, 0, world)
    counts = (np.count_nonzero(universe_of(world).bitmap(box).unpack()) for box in bands(case.grid.box))
    checks.require(world.population == sum(counts), "numpy's count")
    for name in ("filling", "counting"):
        cost = _GENERATIONS_BESIDE_A_FILL * seconds[name].over(seconds["step"])
        yield Target(f"{engine}, {case.grid}: the time for {name}, in generations", cost, high=50)
