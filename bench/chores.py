"""Targets for filling and counting a soup."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bench import checks
from bench.case import DENSITY, SEED, Case, seconds_for
from bench.race import race
from bench.results import Target
from gpulife.api.world import universe_of
from gpulife.cells.geometry import bands

_GENERATIONS = 96


def filling_and_counting(case: Case, engine: str, rounds: int) -> Iterator[Target]:
    world = case.soup_on(engine)
    world.step(_GENERATIONS)
    actions: dict[str, Callable[[], object]] = {
        "step": partial(world.step, _GENERATIONS),
        "filling": partial(world.randomize, DENSITY, SEED),
        "counting": lambda: world.population,
    }
    seconds = race({name: partial(seconds_for, action) for name, action in actions.items()}, rounds)
    world.randomize(DENSITY, SEED)
    checks.against_numpy(case, 0, world)
    counts = (np.count_nonzero(universe_of(world).bitmap(box).unpack()) for box in bands(case.grid.box))
    checks.require(world.population == sum(counts), "numpy's count")
    for name in ("filling", "counting"):
        cost = _GENERATIONS * seconds[name].over(seconds["step"])
        yield Target(f"{engine}, {case.grid}: {name}, in generations", cost, high=50)
