"""A run's figures, every so many generations."""

from collections.abc import Callable
from typing import NamedTuple

from gpulife.backends.engine import Stats
from gpulife.cells.geometry import Box
from gpulife.errors import whole_number
from gpulife.universes.universe import Universe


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


class Observer:
    """It steps a universe, and hands over a row for its start and for every so many generations after."""

    def __init__(self, universe: Universe, every: int, take: Callable[[Row], None], start: int) -> None:
        self._universe, self._take, self._start = universe, take, start
        self._every = whole_number("number of generations between rows", every, 1)

    def prepare(self, generations: int) -> None:
        """Compile what `step` will need."""
        if generations >= self._every:
            self._universe.prepare_stats(self._every)
        self._universe.prepare(generations % self._every)

    def start(self) -> None:
        self._report(self._universe.stats())

    def step(self, generations: int) -> None:
        universe = self._universe
        last = universe.generation + generations
        while (
            due := self._every - (universe.generation - self._start) % self._every
        ) <= last - universe.generation:
            self._report(universe.step_with_stats(due))
        universe.step(last - universe.generation)

    def _report(self, stats: Stats) -> None:
        universe, box = self._universe, stats.box or Box(0, 0, 0, 0)
        whole = universe.topology.bounds or box
        density = stats.population and stats.population / (whole.width * whole.height)
        self._take(
            Row(universe.generation, stats.population, float(density), stats.births, stats.deaths, *box)
        )
