"""Soups on the infinite plane, each run in an arena of its own and counted there, without Python.

An arena is a square of tiles of 24x24 cells. A pass steps a tile's window of 32x32 by four generations. Only
tiles with a change in their window are stepped again, so ash whose period divides 4 costs nothing.

Every 16 generations comes a look:

- A known ship that flies alone is lifted out of the arena, and is kept as a position and a time. It is only
  lifted if it can never come near another lifted ship.
- A lifted ship is dropped back if anything in the arena could reach it before the next look. So the arena and
  the lifted ships together are always the true world.
- The soup has settled if the arena sleeps, or equals a copy that was saved since the last lift or drop, and
  every ship is beyond all that the arena has held and is not coming back.

If the period is 1 or 2, each cluster of cells is then looked up by its hash. Failing that its islands are, if
they leave one another alone. If all are known, they are counted. Any other world is handed back as pieces,
for the host to name. So is one that reaches the arena's edge, as two gliders that nearly touch do. A soup
past its budget is left unfinished.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.soup import mix
from gpulife.cells.starts import Starts

TILE, HALO, WINDOW = 24, 4, 32  # a pass has as many generations as the halo has cells
LOOK = 16  # generations
APART = 3  # cells that are this far apart share no neighbour
WIDEST_START = 256
LARGEST_CLUSTER = WINDOW - 2 * (APART - 1)
MOST_SHIPS = 256
MOST_CELLS_BESIDE_A_SHIP = 32  # a tile with more is not searched for one
FIRST_SAVE = 512  # each later one comes a quarter later
SLOT_BITS = 18
MOST_SHAPES = 1 << SLOT_BITS - 2

UNFINISHED, COUNTED, HANDED_BACK = range(3)

# One generation of a ship. A ship's phases are together, in order. Its sides are left, top, right and bottom.
PHASE = np.dtype(
    [
        ("period", "i8"),
        ("number", "i8"),  # among the ship's phases
        ("shape", "i8"),  # the number under which it is counted
        ("population", "i8"),
        ("height", "i8"),
        ("displacement", "i8", 2),
        ("corner", "i8", 2),  # from that of phase 0
        ("speed", "i8", 2),  # numbers that are in the order of the true speeds
        ("envelope", "i8", 4),  # from the corner: a box that holds the ship for ever if it moves at its speed
        ("reach", "i8", 4),  # from the corner: no cell outside can affect the ship before the next look
        ("rows", "i8", TILE),
    ]
)
SLOT = np.dtype([("key", "u8"), ("shape", "i4"), ("phase", "i4")])  # a key of 0 is free; a phase may be -1
PIECE = np.dtype([("soup", "i4"), ("x", "i4"), ("y", "i4"), ("rows", "u4", TILE)])
OUTCOME = np.dtype([("fate", "i4"), ("period", "i4"), ("stable_at", "i4"), ("population", "i4")])


def key_of(cells: Cells) -> int:
    """Return the hash of a cluster that is cut to its bounding box. Its first slot is in the top bits."""
    rows = cells @ (1 << np.arange(cells.shape[1])) + (np.arange(len(cells)) << 32)
    return int(mix(rows.astype(np.uint64)).sum()) | 1


class Shapes(NamedTuple):
    """The clusters that can be counted, and the ships that can be lifted."""

    size: int  # shapes are numbered below this
    slots: NDArray[Any]  # a hash table with linear probing
    phases: NDArray[Any]


class Budget(NamedTuple):
    """A soup that goes past any of these is left unfinished."""

    generations: int
    cells: int  # in the end
    dying: int  # generations, for a soup that leaves nothing


class Findings(NamedTuple):
    """Untraced, an outcome has only its fate and a multiple of its period, which is 0 at the edge."""

    outcomes: NDArray[Any]
    counts: Numbers  # of each shape
    pieces: NDArray[Any]  # at an even generation


class Arenas(Protocol):
    name: str
    device: str
    wave: int  # so many soups keep the hardware busy for about half a second

    def run(self, starts: Starts, shapes: Shapes, budget: Budget, meanwhile: Callable[[], None]) -> Findings:
        """Run each soup until it settles, and call `meanwhile` on this thread while that goes on."""
