"""What is measured over one period of a still life, an oscillator or a spaceship alone on a plane."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from gpulife.analysis.motion import Shift
from gpulife.analysis.objects.bodies import Body, Conditions, trimmed
from gpulife.analysis.objects.identifying import apgcode_of
from gpulife.cells import tree_algebra
from gpulife.cells.algebra import combined
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import Tiles
from gpulife.cells.tree_algebra import Operation
from gpulife.formats.apgcode import LONGEST
from gpulife.rules.rule import TwoStateRule
from gpulife.universes.plane import PlaneUniverse

Held = TypeVar("Held", Tiles, Quadtree)

_MOST_CELLS_TO_SPELL = 1 << 22  # in the boxes of all the phases


class Figures(NamedTuple):
    heat: float
    volatility: float | None
    min_population: int
    max_population: int


def figures_of(universe: PlaneUniverse, period: int, displacement: Shift) -> Figures:
    """Step through a period. Heat is the mean number of changes, and volatility the share of the rotor."""
    if universe.tree:
        return _figures(
            universe, lambda: universe.to_pattern().tree(), tree_algebra.combined, period, displacement
        )
    return _figures(universe, universe.tiles, combined, period, displacement)


def _figures(
    universe: PlaneUniverse,
    read: Callable[[], Held],
    combined: Callable[[Held, Held, Operation], Held],
    period: int,
    displacement: Shift,
) -> Figures:
    first = now = read()
    rotor, changes, populations = combined(first, first, "xor"), 0, []
    for _ in range(period):
        universe.step()
        changed = combined(now, now := read(), "differ")
        changes += changed.population()
        populations.append(now.population())
        if not any(displacement):
            rotor = combined(rotor, changed, "or")
    volatility = None if any(displacement) else rotor.population() / combined(rotor, first, "or").population()
    return Figures(changes / period, volatility, min(populations), max(populations))


def apgcode_on(universe: PlaneUniverse, period: int, displacement: Shift) -> str | None:
    """Step through up to a period, and return the apgcode of all the cells, unless they are too wide."""
    if not isinstance(universe.rule, TwoStateRule):
        return None
    phases, area, conditions = [], 0, Conditions.at(universe.rule, universe.generation, period)
    for age in range(period):
        box = universe.frame()
        area += box.width * box.height
        if area + (period - age - 1) * box.width * box.height // 2 > _MOST_CELLS_TO_SPELL:
            return None
        phases.append(trimmed(universe.read(box)))
        universe.step()
    code = apgcode_of(Body(tuple(phases), displacement), conditions)
    return code if len(code) <= LONGEST else None
