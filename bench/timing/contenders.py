"""Define what a contender must do to be timed, and warm one up and check it."""

import time
from abc import ABC, abstractmethod

from bench.timing import checks
from bench.timing.case import DENSITY, SEED, Case
from bench.timing.samples import seconds_for
from gpulife import World
from gpulife.api.world import universe_of
from gpulife.backends.cpu.planner import best_depth
from gpulife.system.resources import usable_cores

_SHORT_RUN = 97  # generations
_LARGEST_COPY = 1 << 32  # in cells: past this there may be no room for a second grid to compare with


class Contender(ABC):
    """A contender is one way of stepping a case. Making one compiles and loads all that it needs."""

    name: str
    hardware = "cpu"
    threads = 1
    # A timing is a multiple of `unit` generations, and no more than `most`.
    unit, most = 1, 1 << 20

    def __init__(self, case: Case) -> None:
        self.case = case

    @abstractmethod
    def run(self, generations: int) -> float:
        """Start again from the soup, and return the seconds that the stepping alone took."""

    @abstractmethod
    def check(self, generations: int) -> str:
        """Name what the last run's cells were compared with, or raise WrongCellsError if they differ."""


class Stepper(Contender):
    """A stepper is a contender that runs inside this process."""

    def run(self, generations: int) -> float:
        self.reset()
        if not self.case.singly:
            return seconds_for(self.step, generations)
        step, start = self.step, time.perf_counter()
        for _ in range(generations):
            step(1)
        return time.perf_counter() - start

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def step(self, generations: int) -> None:
        """Return only when the hardware has finished."""


class Gpulife(Stepper):
    """This contender is gpulife itself, stepped through the calls that a user makes."""

    def __init__(self, case: Case, engine: str, threads: int | None = None) -> None:
        super().__init__(case)
        self.world = case.soup_on(engine, threads)
        chosen = self.world.engine
        self.name = f"gpulife auto={chosen}" if engine == "auto" else f"gpulife {engine}"
        self.hardware = "gpu" if chosen == "cuda" else "cpu"
        self.threads = (threads or usable_cores()) if chosen == "cpu" else 1
        # A timing is of whole passes. On a GPU the tuner picks their depth, which nearly always divides 96.
        self.unit = 1 if case.singly else best_depth(case.grid, self.threads) if chosen == "cpu" else 96
        if case.cells > _LARGEST_COPY:
            self.most = checks.UNSETTLED_GENERATIONS
        universe_of(self.world).prepare(self.unit)

    def reset(self) -> None:
        self.world.randomize(DENSITY, SEED)

    def step(self, generations: int) -> None:
        self.world.step(generations)

    def check(self, generations: int) -> str:
        case, world, references = self.case, self.world, []
        checks.require(world.generation == generations, f"generation {generations}")
        if case.cells <= _LARGEST_COPY:
            singly = world.engine == "cpu" and not case.singly
            references.append(
                checks.against_cpu_engine(case, generations, universe_of(world).bitmap, singly=singly)
            )
        if generations <= checks.UNSETTLED_GENERATIONS and world.engine != "numpy":
            references.append(checks.against_numpy(case, generations, world))
        return "; ".join(references)


def step_singly(world: World, generations: int) -> None:
    for _ in range(generations):
        world.step()


def warm_up(contender: Contender, seconds: float) -> int:
    """Lengthen the runs until one takes about that many seconds, and return its generations."""
    generations, most = contender.unit, max(contender.unit, contender.most - contender.most % contender.unit)
    if generations < most:
        contender.run(generations)  # a cold first run says nothing of the pace
    while (taken := contender.run(generations)) < 0.6 * seconds and generations < most:
        generations = min(most, generations * min(16, round(seconds / taken)))
    return generations


def check_cells(contender: Contender, generations: int) -> str:
    """Check the last run, and also a short one if the soup may have settled. Name the references."""
    references = contender.check(generations)
    if generations > checks.UNSETTLED_GENERATIONS:
        contender.run(_SHORT_RUN)
        references += f"; and after {_SHORT_RUN} generations: {contender.check(_SHORT_RUN)}"
    return references


def rate_of(contender: Contender, generations: int) -> float:
    """Time one run, and return its cell updates a second."""
    return contender.case.cells * generations / contender.run(generations)
