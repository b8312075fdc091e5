"""Targets for statistics, stability, soups and the census, each beside bare stepping in the same rounds."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpulife
from bench import checks
from bench.case import DENSITY, SEED, Case
from bench.limits import Probe
from bench.race import race
from bench.results import Target
from bench.scope import Scope
from gpulife.analysis.objects.bodies import body_of
from gpulife.analysis.objects.identifying import codes_in
from gpulife.api.world import universe_of
from gpulife.runs.options import RunOptions
from gpulife.runs.outputs import Observations
from gpulife.runs.reporting import Reporter
from gpulife.runs.stepping import Stepping
from gpulife.system.signals import Interruptions

_EVERY = 100
_SOUP_SIDE = 64
_REPLAYED = 5


def analysis_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    engine = "cuda" if hardware == "gpu" else "cpu"
    large = Case.square(scope.variant_side[hardware]).soup_on(engine)
    yield from _watching(large, scope)
    yield _settling(Case.square(scope.settling_side[hardware]).soup_on(engine), scope)
    yield from _soups(large, scope.soups[hardware], scope)


def _raise(error: Exception) -> None:
    raise error


def _rate(
    world: gpulife.World, generations: int, until_stable: bool = False, stats: Path | None = None
) -> float:
    """Return the generations a second of the loop of `gpulife run`, with its writing and its allocations."""
    universe, reporter = universe_of(world), Reporter(on_failure=_raise)
    options = RunOptions(
        generations=generations, until_stable=until_stable, stats=str(stats) if stats else None, every=_EVERY
    )
    universe.randomize(DENSITY, SEED)
    universe.prepare(generations)
    observations = Observations(options, reporter) if stats else None
    start = time.perf_counter()
    Stepping(universe, options, reporter, Interruptions(), observations, checkpoint=None).go()
    if observations:
        observations.finish(stable_at=None, may_cut=False)
    return universe.generation / (time.perf_counter() - start)


def _watching(world: gpulife.World, scope: Scope) -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        bare = partial(_rate, world, scope.watched_generations)
        probes = {
            "bare": bare,
            "stats": partial(bare, stats=Path(folder, "s.csv")),
            "stable": partial(bare, True),
        }
        for probe in probes.values():
            probe()
        rates = race(probes, scope.analysis_rounds, thins_slow_ones=False)
        last_row = np.loadtxt(Path(folder, "s.csv"), delimiter=",", skiprows=1, ndmin=2)[-1]
    bare()
    checks.require(
        last_row[:2].tolist() == [world.generation, world.population], "the count after a bare run"
    )
    title = f"{world.engine}, {world.width}x{world.height}"
    yield Target(f"{title}: --stats --every {_EVERY} / bare", rates["stats"].over(rates["bare"]), low=0.9)
    name = f"{title}: --until-stable to a limit of {scope.watched_generations:,} / bare"
    yield Target(name, rates["stable"].over(rates["bare"]), low=0.7)


def _settling(world: gpulife.World, scope: Scope) -> Target:
    """Only the generations up to `stable_at` count, and not those of going past it and back."""
    settle = partial(_rate, world, 10**6, True)
    settle()
    stable_at, population = world.generation, world.population
    rates = race(
        {"stable": settle, "bare": partial(_rate, world, stable_at)},
        scope.analysis_rounds,
        thins_slow_ones=False,
    )
    _rate(world, stable_at)
    checks.require(world.population == population, "the count after a bare run")
    name = f"{world.engine}, {world.width}x{world.height}: --until-stable, settling at {stable_at:,} / bare"
    return Target(name, rates["stable"].over(rates["bare"]), low=0.7)


def _soups(large: gpulife.World, count: int, scope: Scope) -> Iterator[Target]:
    engine, soups = large.engine, partial(gpulife.soups, seed=SEED, engine=large.engine)
    soups(1, census=True)  # compiles
    rows = soups(count).rows
    for seed, density, *outcome in rows[:_REPLAYED].tolist():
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
    rates = race(probes, scope.analysis_rounds, thins_slow_ones=False)
    pace = rates["soups"].median * count / useful
    name = f"{engine}: {pace:,.0f} soups of 64x64 a second, useful updates / a large grid's"
    yield Target(name, rates["soups"].over(rates["large"]), low=0.334)
    if "census" in rates:
        yield Target(
            "cpu: the census's time / the stepping's", rates["soups"].over(rates["census"]) - 1, high=1
        )
