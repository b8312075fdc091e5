"""Stability on the plane for worlds with objects too wide or too slow for `escapes` to cut out.

A Cordership or a loop of gliders is in pieces that lie far apart. So here the cells are split only by
velocity, into convoys, of which the ash is one. A world has settled if each convoy repeats itself alone and
their boxes will never meet again.
"""

import math
from collections import deque
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

from gpulife.analysis.cycles import Cycle, least_period
from gpulife.analysis.motion import (
    Part,
    Shift,
    box_of,
    difference,
    likely_periods,
    parts_by_shift,
    population_period,
    spare_plane,
)
from gpulife.analysis.objects.cell_list import INFLUENCE
from gpulife.cells.algebra import united
from gpulife.cells.geometry import ceil_div
from gpulife.cells.tiles import Tiles
from gpulife.universes.plane import PlaneUniverse

SHORTEST_WATCH, LONGEST_WATCH = 1 << 10, 1 << 16  # generations, in which the population must repeat

_MOST_CELLS = 1 << 18
_RECENT_LOOKS, _REMEMBERED_LOOKS = 8, 64
_WIDEST_SWING = 4  # of a settled population, as a factor
_BOX_STRIDE = 8  # generations between measurements of a convoy's box
_ROUGH_COMPARISONS = 128


class Convoy(NamedTuple):
    """All the cells of one velocity, at some generation."""

    cells: Tiles
    generation: int
    period: int
    displacement: Shift
    bounds: tuple[tuple[Fraction, Fraction], ...]  # on each axis, of a box that moves steadily and holds it

    def alone(self, like: PlaneUniverse, generation: int) -> PlaneUniverse:
        """Return a plane with only this convoy, as it would be at any generation."""
        laps, phase = divmod(generation - self.generation, self.period)
        universe = spare_plane(like, Part(self.cells, self.displacement).after(laps), generation - phase)
        universe.step(phase)
        return universe


class ConvoySearch:
    def __init__(self, universe: PlaneUniverse, beginning: Tiles) -> None:
        self._universe, self._beginning, self._start = universe, beginning, universe.generation
        self._populations = deque[int](maxlen=_REMEMBERED_LOOKS)
        self._recurred = deque[bool](maxlen=_RECENT_LOOKS)
        self._next_try, self._size = 0, sum(box_of(beginning)[2:])

    def look(self, insist: bool) -> Cycle | None:
        """Try a proof now and then, if the population hovers and the box grows. If it holds, go back."""
        universe, population = self._universe, self._universe.population()
        age = universe.generation - self._start
        self._recurred.append(population in self._populations)
        self._populations.append(population)
        is_hovering = 2 * sum(self._recurred) >= (len(self._recurred) - 1 if insist else _RECENT_LOOKS + 1)
        is_due = any(self._recurred) if insist else age >= self._next_try
        if not (is_hovering and is_due) or population > _MOST_CELLS:
            return None
        size = sum(box_of(here := universe.tiles())[2:])
        if size <= self._size:
            return None
        self._next_try, self._size = 2 * age, size
        spare = spare_plane(universe, here, universe.generation)
        if not (convoys := convoys_of(spare, min(max(age, SHORTEST_WATCH), LONGEST_WATCH))):
            return None
        stable_at = self._first_generation(convoys)
        if stable_at > universe.generation:
            return None
        spare.set_tiles(self._beginning, self._start)
        spare.step(stable_at - self._start)
        universe.set_tiles(spare.tiles(), stable_at)
        periods = [each.period for each in convoys if not any(each.displacement)]
        period = math.lcm(*periods or (each.period for each in convoys))
        return Cycle(stable_at, period, convoys[0].displacement if len(convoys) == 1 else None)

    def _first_generation(self, convoys: list[Convoy]) -> int:
        """Return the first generation from which the world is just what its convoys would be alone."""
        stride = ceil_div(convoys[0].generation - self._start, _ROUGH_COMPARISONS)
        rough = self._last_difference(convoys, range(self._start, convoys[0].generation, stride))
        # Once they are equal, they can differ again only while two convoys are near each other.
        last = max(rough + stride, last_meeting(convoys) + 1)
        return self._last_difference(convoys, range(max(rough, self._start), int(last) + 1)) + 1

    def _last_difference(self, convoys: list[Convoy], generations: range) -> int:
        world, last = spare_plane(self._universe, self._beginning, self._start), self._start - 1
        parts = [convoy.alone(world, generations.start) for convoy in convoys]
        for generation in generations:
            for universe in (world, *parts):
                universe.step(generation - universe.generation)
            if world.population() != sum(part.population() for part in parts) or len(
                difference(world.tiles(), united(part.tiles() for part in parts))
            ):
                last = generation
        return last


def convoys_of(universe: PlaneUniverse, watch: int) -> list[Convoy] | None:
    """Step a spare plane on for `watch` generations or more. Return its convoys if it has settled by then."""
    # A replicator's population comes back to the same few values too, but soars in between.
    found = population_period(universe, watch, ceiling=_WIDEST_SWING * universe.population())
    if not found or found[1]:
        return None
    generation = universe.generation
    for period, generations in likely_periods(universe, found[0], 3, longest=2 * watch):
        convoys = []
        for part in (parts := parts_by_shift(generations) or []):
            universe.set_tiles(part.cells, generation)
            if not (convoy := _convoy(universe, period)):
                break
            convoys.append(convoy)
        if parts and len(convoys) == len(parts):
            return convoys if last_meeting(convoys) < generation else None
    return None


def _convoy(universe: PlaneUniverse, multiple: int) -> Convoy | None:
    start = universe.snapshot()
    if not (motion := least_period(universe, start, multiple)) or motion[1] is None:
        return None
    (period, displacement), spans = motion, list[list[tuple[Fraction, Fraction]]]()
    assert displacement
    universe.restore(start)
    for age in range(0, period, _BOX_STRIDE):
        x, y, width, height = box_of(universe.tiles())
        drifts = (Fraction(distance * (start.generation + age), period) for distance in displacement)
        ends = zip((x, y), (width, height), drifts, strict=True)
        spans.append([(low - drift, low + length - drift) for low, length, drift in ends])
        universe.step(_BOX_STRIDE)
    # Between measurements, the cells and the box may each move at the speed of light.
    margin = 2 * _BOX_STRIDE + INFLUENCE
    bounds = tuple(
        (min(low for low, _ in axis) - margin, max(high for _, high in axis) + margin)
        for axis in zip(*spans, strict=True)
    )
    return Convoy(start.cells, start.generation, period, displacement, bounds)


def last_meeting(convoys: list[Convoy]) -> Fraction | float:
    """Return the last time at which the boxes of any two convoys overlap, which may be infinite."""
    return max((_last_overlap(a, b) for a, b in combinations(convoys, 2)), default=-math.inf)


def _last_overlap(a: Convoy, b: Convoy) -> Fraction | float:
    first: Fraction | float = -math.inf
    last: Fraction | float = math.inf
    for axis in (0, 1):
        speed = Fraction(a.displacement[axis], a.period) - Fraction(b.displacement[axis], b.period)
        least, most = b.bounds[axis][0] - a.bounds[axis][1], b.bounds[axis][1] - a.bounds[axis][0]
        if speed:
            begins, ends = sorted((least / speed, most / speed))
            first, last = max(first, begins), min(last, ends)
        elif not least <= 0 <= most:
            return -math.inf
    return last if first <= last else -math.inf
