"""What is stepped, and what a contender must do to be timed on it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from typing import Any

from gpulife import World
from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.device import Device
from gpulife.backends.selection import Hardware
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.errors import shorten

DENSITY, SEED = 0.3, 1
SOUP = Soup.of(DENSITY, SEED)


class MissingError(Exception):
    """Something that is not installed, so that whatever needs it is skipped."""


def broken(what: str, complaint: str) -> MissingError:
    """For something that is installed but does not work."""
    return MissingError(f"{what}: {' '.join(complaint.split())[:200]}")


def optional_module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingError(f"{error}. pip install '.[bench]' brings it") from None


def first_gpu() -> Device:
    """Return the GPU that the cuda back end runs on, or raise UnavailableError."""
    backend = Hardware("cuda").backend("cuda")
    assert isinstance(backend, CudaBackend)
    return backend.gpu


def source_text(name: str) -> str:
    return (files("bench") / name).read_text()


def seconds_for(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Case:
    grid: Grid
    rule: str = "B3/S23"
    singly: bool = False  # one generation a call

    @classmethod
    def square(cls, side: int, *, singly: bool = False) -> "Case":
        return cls(Grid(side, side, "torus"), singly=singly)

    @property
    def cells(self) -> int:
        return self.grid.width * self.grid.height

    def __str__(self) -> str:
        return f"{self.grid} {self.grid.edges}" + f" {shorten(self.rule, 13)}" * (self.rule != Case.rule)

    def soup_on(self, engine: str, threads: int | None = None) -> World:
        grid = self.grid
        world = World(
            width=grid.width,
            height=grid.height,
            edges=grid.edges,
            rule=self.rule,
            engine=engine,
            threads=threads,
        )
        world.randomize(DENSITY, SEED)
        return world


class Contender(ABC):
    """Making one compiles and loads all that it needs."""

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
        """Raise WrongCellsError unless the last run ended with the right cells. Says what it compared."""


class Stepper(Contender):
    """One that runs inside this process."""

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
