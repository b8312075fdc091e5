"""A run's figures, every so many generations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gpulife.backends.engine import Stats
from gpulife.cells.geometry import Box
from gpulife.errors import generation_count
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
    states: tuple[int, ...] = ()  # the cells in each from 1 on, if the rule has more than two

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Row":
        return cls._make((*values[: len(_FIGURES)], tuple(values[len(_FIGURES) :])))

    @property
    def values(self) -> tuple[Any, ...]:
        """One for each of `columns`."""
        return *self[:-1], *self.states


_FIGURES = Row._fields[:-1]


def columns(states: int) -> list[str]:
    return [*_FIGURES, *(f"state_{state}" for state in range(1, states) if states > 2)]


def checked_every(every: object) -> int:
    return generation_count(every, "number of generations between rows", 1)


def row_of(universe: Universe, stats: Stats) -> Row:
    box = stats.box or Box(0, 0, 0, 0)
    whole = universe.topology.bounds or box
    density = stats.population and stats.population / (whole.width * whole.height)
    states = tuple(universe.state_counts()) if universe.rule.states > 2 else ()
    return Row(
        universe.generation, stats.population, float(density), stats.births, stats.deaths, *box, states
    )


def rows_at(universe: Universe, generations: Iterable[int]) -> Iterator[Row]:
    """Step to each of these generations, which must rise from the present one, and yield its row."""
    for generation in generations:
        ahead = generation - universe.generation
        yield row_of(universe, universe.step_with_stats(ahead) if ahead else universe.stats())


class Observer:
    """It steps a universe, and hands over a row for its start and for every so many generations after."""

    def __init__(self, universe: Universe, every: int, take: Callable[[Row], None], start: int) -> None:
        self._universe, self._take, self._start = universe, take, start
        self._every = checked_every(every)

    def prepare(self, generations: int) -> None:
        """Compile what `step` will need."""
        if generations >= self._every:
            self._universe.prepare_stats(self._every)
        self._universe.prepare(generations % self._every)

    def start(self) -> None:
        self._take(row_of(self._universe, self._universe.stats()))

    def step(self, generations: int) -> None:
        universe = self._universe
        last = universe.generation + generations
        while (
            due := self._every - (universe.generation - self._start) % self._every
        ) <= last - universe.generation:
            self._take(row_of(universe, universe.step_with_stats(due)))
        universe.step(last - universe.generation)
