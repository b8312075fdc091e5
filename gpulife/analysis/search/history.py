"""Every generation of a pattern, for far fewer calls than it has generations.

The pattern is copied at intervals, and the copies are stepped side by side through one interval.
"""

from collections.abc import Iterator

import numpy as np

from gpulife.analysis.escapes.side_by_side import SideBySide
from gpulife.cells.algebra import united
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import ceil_div
from gpulife.cells.tiles import Tiles
from gpulife.universes.plane import PlaneUniverse

# The intervals are even, so that all the copies have one parity.
_ENVELOPE_INTERVAL, _POPULATION_INTERVAL = 16, 120
_MOST_TILES = 1 << 14  # in all the copies


def _copies(plane: PlaneUniverse, count: int, interval: int) -> list[Tiles]:
    """Return so many copies, or fewer if the pattern is large."""
    copies, room = [plane.tiles()], _MOST_TILES
    while len(copies) < count and (room := room - len(copies[-1])) > 0:
        plane.step(interval)
        copies.append(plane.tiles())
    return copies


def _stepped_together(plane: PlaneUniverse, copies: list[Tiles], interval: int) -> Iterator[Tiles]:
    plane.set_tiles(tiles := SideBySide.laid_out(copies), plane.generation)
    yield tiles
    for _ in range(interval - 1):
        plane.step(1)
        yield plane.tiles()


def populations(plane: PlaneUniverse, generations: int) -> Numbers | None:
    """Return the populations of at least so many generations, or None if there are too many cells.

    The plane's cells are lost.
    """
    count = ceil_div(generations, _POPULATION_INTERVAL)
    copies = _copies(plane, count, _POPULATION_INTERVAL)
    if len(copies) < count:
        return None
    steps = _stepped_together(plane, copies, _POPULATION_INTERVAL)
    return np.stack(list(map(SideBySide(count).populations, steps)), axis=1).ravel()


def envelope(plane: PlaneUniverse, generations: int) -> Tiles:
    """Step the plane so far, or less if the pattern is large, and return the cells that lived on the way."""
    copies = _copies(plane, generations // _ENVELOPE_INTERVAL, _ENVELOPE_INTERVAL)
    plane.step(_ENVELOPE_INTERVAL)
    end, layout = plane.snapshot(), SideBySide(len(copies))
    union: Tiles = end.cells
    for tiles in _stepped_together(plane, copies, _ENVELOPE_INTERVAL):
        union = united((union, layout.at_home(tiles)))
    plane.restore(end)
    return union
