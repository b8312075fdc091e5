"""The space that cells live in: a bounded grid or the infinite plane, and what lies past each of its edges.

Code that cares about edges asks the topology's two axes, and never its name.
"""

from dataclasses import dataclass
from enum import Enum
from typing import ClassVar, NamedTuple

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, centred, overlap
from gpulife.errors import InputError, quote, whole_number
from gpulife.system.defaults import DEFAULT_SOUP_SIZE

# Coordinates inside the kernels are 32-bit, with room for halos; offsets into memory are 64-bit.
MAX_SIDE = 1 << 30
# On the plane, the difference of any two coordinates fits 64 bits, with room for patterns to travel.
FARTHEST, PLANE_END = 1 << 61, 3 << 60


class Edge(Enum):
    """What lies past both ends of an axis. Kernels are compiled with these names and values."""

    PERIODIC = 0  # the cells at the other end
    DEAD = 1  # cells that are always dead
    UNBOUNDED = 2  # there are no ends


class Boundary(NamedTuple):
    """The edges of a grid without its size, which is all that most kernels are compiled for."""

    x: Edge
    y: Edge


class Axis(NamedTuple):
    """One direction of a topology. An unbounded axis has a length of 0."""

    length: int
    edge: Edge

    @property
    def period(self) -> int:
        """The distance after which the same cells come again, or 0 if they never do."""
        return self.length if self.edge is Edge.PERIODIC else 0

    def source_of(self, positions: Numbers) -> Numbers:
        """Map positions on or past a bounded axis to the cells that are seen there, or to -1 if dead."""
        if self.edge is Edge.PERIODIC:
            return positions % self.length
        return np.where((positions >= 0) & (positions < self.length), positions, -1)

    def clip(self, low: int, high: int) -> tuple[int, int]:
        """Cut a range of positions short at a dead edge."""
        return (max(low, 0), min(high, self.length)) if self.edge is Edge.DEAD else (low, high)


_BOUNDARIES = {"torus": Boundary(Edge.PERIODIC, Edge.PERIODIC), "dead": Boundary(Edge.DEAD, Edge.DEAD)}


@dataclass(frozen=True)
class Grid:
    """A bounded grid whose top-left cell is (0, 0). `edges` is the user's name for its boundary."""

    width: int
    height: int
    edges: str

    def __post_init__(self) -> None:
        for side in ("width", "height"):
            object.__setattr__(self, side, whole_number(side, getattr(self, side), 1, MAX_SIDE))
        if not isinstance(self.edges, str) or self.edges not in _BOUNDARIES:
            raise InputError(f"The edges must be torus, dead or infinite, not {quote(self.edges)}.")

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def boundary(self) -> Boundary:
        return _BOUNDARIES[self.edges]

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return Axis(self.width, self.boundary.x), Axis(self.height, self.boundary.y)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    bounds = soup_box = box

    @property
    def origin(self) -> tuple[int, int]:
        """Cell (0, 0) in Golly's coordinates."""
        return centred(self.width, self.height)

    def holds(self, box: Box, generation: int = 0) -> bool:
        """Tell whether the box lies on the grid without crossing an edge."""
        return 0 <= box.x <= self.width - box.width and 0 <= box.y <= self.height - box.height


@dataclass(frozen=True)
class Plane:
    """The infinite plane, with the size of the soups that are drawn on it."""

    soup_size: tuple[int, int] = DEFAULT_SOUP_SIZE

    edges: ClassVar[str] = "infinite"
    axes: ClassVar[tuple[Axis, Axis]] = Axis(0, Edge.UNBOUNDED), Axis(0, Edge.UNBOUNDED)
    bounds: ClassVar[None] = None
    origin: ClassVar[tuple[int, int]] = 0, 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "soup_size", Grid(*self.soup_size, "dead").box[2:])

    def __str__(self) -> str:
        return "infinite plane"

    @property
    def soup_box(self) -> Box:
        return Box(0, 0, *self.soup_size)

    def holds(self, box: Box, generation: int = 0) -> bool:
        """Tell whether cells can be there.

        They start within FARTHEST of the origin, and fly a cell further each generation at most.
        """
        reach = min(FARTHEST + generation, PLANE_END)
        return max(-box.x, -box.y, box.x + box.width, box.y + box.height) <= reach

    def clipped(self, box: Box) -> Box:
        """Return the part of the box in which there can be cells."""
        return overlap(box, Box(-PLANE_END, -PLANE_END, 2 * PLANE_END, 2 * PLANE_END))


# Each has `edges`, `axes`, `bounds` (a Box, or None if there are none), `soup_box`, `origin` and `holds`.
Topology = Grid | Plane
