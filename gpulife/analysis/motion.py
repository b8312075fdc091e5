"""Guess how the parts of a world on the plane move. Whoever uses a guess checks it against the cells."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpulife.cells.algebra import combined
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.tiles import Tiles
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.recipe import empty_plane, open_for_analysis
from gpulife.universes.universe import Universe

Shift = tuple[int, int]

_STRIDE = 4  # between counts of the population. Nearly every period that is sought is a multiple of it
_MOST_MULTIPLES = 24  # of the population's period, in the cells'
_MOST_PARTS = 24
_WIDEST = 1 << 28  # so that a cell's x and y fit one number


class Part(NamedTuple):
    """Cells that come again in each period, moved by so much."""

    cells: Tiles
    shift: Shift

    def after(self, periods: int) -> Tiles:
        return self.cells.moved(periods * self.shift[0], periods * self.shift[1])


def spare_plane(like: Universe, cells: Tiles, generation: int) -> PlaneUniverse:
    """Return a plane with the same rule and hardware, on which to try things out."""
    universe = empty_plane(like.rule, like.hardware, 0, open_for_analysis)
    universe.set_tiles(cells, generation)
    return universe


def box_of(*cells: Tiles) -> Box:
    return enclosing(each.live_box() for each in cells) or Box(0, 0, 0, 0)


def difference(a: Tiles, b: Tiles) -> Tiles:
    return combined(a, b, "xor")


def population_period(
    universe: PlaneUniverse, generations: int, ceiling: float = math.inf
) -> tuple[int, int] | None:
    """Step on so far. Return the least period in which each phase's population gained steadily, if any did.

    The largest gain comes with it. Gains differ if what piles up has a varying population, as beacons do.
    It gives up if the population passes the ceiling.
    """
    counts = [universe.population()]
    for _ in range(generations // _STRIDE):
        universe.step(_STRIDE)
        counts.append(universe.population())
        if counts[-1] > ceiling:
            return None
    populations, lags = np.array(counts), np.arange(1, len(counts) // 3 + 1)
    for lag in lags[populations[2 * lags] - populations[lags] == populations[lags] - populations[0]].tolist():
        gains = populations[lag:] - populations[:-lag]
        if np.array_equal(gains[lag:], gains[:-lag]):
            return _STRIDE * lag, int(gains.max())
    return None


def likely_periods(
    universe: PlaneUniverse, unit: int, count: int, longest: int
) -> Iterator[tuple[int, list[Tiles]]]:
    """Yield multiples of the population's period, each with so many generations that far apart from now."""
    first, seen = universe.generation, [universe.tiles()]
    for multiple in range(1, min(_MOST_MULTIPLES, longest // unit) + 1):
        universe.set_tiles(seen[-1], first + unit * (len(seen) - 1))  # the caller may have used it
        while len(seen) <= multiple * (count - 1):
            universe.step(unit)
            seen.append(universe.tiles())
        yield unit * multiple, seen[::multiple][:count]


def parts_by_shift(generations: list[Tiles]) -> list[Part] | None:
    """Split the first of some evenly spaced generations into parts that each move steadily through the rest.

    The westmost cell that is left is taken to stay the westmost, as it does once the parts are far apart.
    """
    left, top, width, height = box_of(*generations)
    if len({each.population() for each in generations}) > 1 or max(width, height) > _WIDEST:
        return None
    pitch = 2 * len(generations) * height + 1  # no shift carries a cell into another column
    keys = [np.sort((x - left) * pitch + y - top) for x, y in (each.cells() for each in generations)]
    parts: list[Part] = []
    while len(keys[0]):
        step, moving = int(keys[1][0] - keys[0][0]), keys[0]
        for laps, later in enumerate(keys[1:], 1):
            moving = moving[np.isin(moving + laps * step, later, assume_unique=True)]
        if not len(moving) or len(parts) == _MOST_PARTS:
            return None
        (x, y), dx = np.divmod(moving, pitch), (step + pitch // 2) // pitch
        parts.append(Part(tiles_of(x + left, y + top), (dx, step - dx * pitch)))
        keys = [
            np.setdiff1d(each, moving + laps * step, assume_unique=True) for laps, each in enumerate(keys)
        ]
    return parts


def tiles_of(x: Numbers, y: Numbers) -> Tiles:
    return Tiles.of_words(x, y, np.ones(len(x), np.uint64))
