"""A run's figures, every so many generations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.api.world import World
from gpulife.backends.protocol import Stats
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.errors import whole_number
from gpulife.system.resources import require_host_memory


class Row(NamedTuple):
    generation: int
    population: int
    density: float
    births: int
    deaths: int
    x: int
    y: int
    width: int
    height: int


# Not a dtype, whose fields a caller could rename for good.
_ROW_TYPE = [(name, "f8" if name == "density" else "i8") for name in Row._fields]


class Observer:
    """Steps a world, and hands over a row for its start and for every so many generations from there."""

    def __init__(self, world: World, every: int, take: Callable[[Row], None], start: int) -> None:
        self._world, self._take, self._start = world, take, start
        self._every = whole_number("number of generations between rows", every, 1)

    def prepare(self, generations: int) -> None:
        """Compile what `step` will need."""
        for length in (min(generations, self._every - 1), min(generations, 1), generations % self._every):
            self._world._prepare(length)

    def start(self) -> None:
        self._report(self._world._space.stats())

    def step(self, generations: int) -> None:
        world = self._world
        last = world.generation + generations
        while (
            due := self._every - (world.generation - self._start) % self._every
        ) <= last - world.generation:
            world.step(due - 1)
            self._report(world._space.step_with_stats(world.generation % 2 == 1))
        world.step(last - world.generation)

    def _report(self, stats: Stats) -> None:
        world, box = self._world, stats.box or Box(0, 0, 0, 0)
        whole = world._grid if isinstance(world._grid, Grid) else box
        density = stats.population and stats.population / (whole.width * whole.height)
        self._take(Row(world.generation, stats.population, float(density), stats.births, stats.deaths, *box))


def observe(world: World, generations: int, *, every: int = 1) -> NDArray[Any]:
    """Step a world, and return a structured array with a row for the start and one each `every` generations.

    Its fields are `generation`, `population`, `density`, the `births` and `deaths` of the last single step,
    and the bounding box's `x`, `y`, `width` and `height`. On the plane, the density is that of the box.
    """

    def take(row: Row) -> None:
        rows[(row.generation - start) // every] = row

    start, observer = world.generation, Observer(world, every, take, world.generation)
    count = whole_number("number of generations", generations, 0) // every + 1
    whole_number("last generation of a series", start + generations, high=np.iinfo(np.int64).max)
    require_host_memory(f"A series of {count:,} rows", count * 8 * len(_ROW_TYPE), "Observe less often.")
    rows = np.empty(count, _ROW_TYPE)
    observer.start()
    observer.step(generations)
    return rows
