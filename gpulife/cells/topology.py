"""The space that cells live in: a bounded grid, a tube or the infinite plane, and what lies past its edges.

Code that cares about edges asks the topology's two axes, and never its name.
"""

from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, centred, overlap
from gpulife.cells.gluing import EdgeMaps, Isometry
from gpulife.errors import InputError, either, quote, whole_number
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
    GLUED = 3  # the cells of some edge, but shifted, mirrored or turned, as the grid's `edge_maps` say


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
        """Cut a range of positions short at an edge past which the axis does not go straight on."""
        return (max(low, 0), min(high, self.length)) if self.edge in (Edge.DEAD, Edge.GLUED) else (low, high)


class _Surface(NamedTuple):
    words: str
    boundary: Boundary  # when it is the left and right edges that have any twist or shift


_SURFACES = {
    "torus": _Surface("torus", Boundary(Edge.PERIODIC, Edge.PERIODIC)),
    "dead": _Surface("grid with dead edges", Boundary(Edge.DEAD, Edge.DEAD)),
    "klein": _Surface("Klein bottle", Boundary(Edge.GLUED, Edge.PERIODIC)),
    "cross-surface": _Surface("cross-surface", Boundary(Edge.GLUED, Edge.GLUED)),
    "sphere": _Surface("sphere", Boundary(Edge.GLUED, Edge.GLUED)),
    "shifted-torus": _Surface("shifted torus", Boundary(Edge.GLUED, Edge.PERIODIC)),
}
# These need more than a name and a size, so they come only from a rule's suffix.
_SUFFIXES = {"shifted-torus": ":T30+7,20", "tube": ":T0,20", "strip": ":P0,20"}


@dataclass(frozen=True)
class Grid:
    """A bounded grid whose top-left cell is (0, 0). `edges` is the user's name for its boundary.

    A Klein bottle's twist, and its or a shifted torus's `shift`, run along one `side`. That is 0 for the
    width, which is the top and bottom edges, and 1 for the height.
    """

    width: int
    height: int
    edges: str
    side: int = 1
    shift: int = 0

    def __post_init__(self) -> None:
        for side in ("width", "height"):
            object.__setattr__(self, side, whole_number(side, getattr(self, side), 1, MAX_SIDE))
        if isinstance(self.edges, str) and self.edges in _SUFFIXES and not self.shift:
            example = f"B3/S23{_SUFFIXES[self.edges]}"
            raise InputError(f"For {self.edges} edges, put the grid after the rule, as in {example}.")
        if not isinstance(self.edges, str) or self.edges not in _SURFACES:
            names = [*(name for name in _SURFACES if name not in _SUFFIXES), Plane.edges]
            raise InputError(f"The edges must be {either(names)}, not {quote(self.edges)}.")
        if self.edges == "sphere" and self.width != self.height:
            raise InputError(f"A sphere joins its top edge to its left, so it must be square, not {self}.")

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def surface(self) -> str:
        """Its kind in words, for messages."""
        return _SURFACES[self.edges].words

    @property
    def is_glued(self) -> bool:
        return Edge.GLUED in _SURFACES[self.edges].boundary

    @property
    def boundary(self) -> Boundary:
        assert not self.is_glued, "a kernel would take these edges for those of a torus"
        return _SURFACES[self.edges].boundary

    @property
    def axes(self) -> tuple[Axis, Axis]:
        across, down = _SURFACES[self.edges].boundary[:: 1 if self.side else -1]
        return Axis(self.width, across), Axis(self.height, down)

    @property
    def edge_maps(self) -> EdgeMaps:
        """Where the cells past each edge come from. Dead edges have none."""
        assert self.edges != "dead"
        if self.edges == "sphere":
            return EdgeMaps.of_sphere(self.width)
        bottom, right = Isometry(dy=-self.height), Isometry(dx=-self.width)
        is_twisted = self.edges in ("klein", "cross-surface")
        if self.side == 0 or self.edges == "cross-surface":
            mirrored = bottom._replace(xx=-1, dx=self.width - 1 - self.shift)
            bottom = mirrored if is_twisted else bottom._replace(dx=self.shift)
        if self.side == 1:
            mirrored = right._replace(yy=-1, dy=self.height - 1 - self.shift)
            right = mirrored if is_twisted else right._replace(dy=self.shift)
        return EdgeMaps.of_opposite_edges(bottom, right)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    bounds = soup_box = box

    @property
    def origin(self) -> tuple[int, int]:
        """Cell (0, 0) in Golly's coordinates."""
        return centred(self.width, self.height)

    def resized(self, width: int, height: int) -> "Grid":
        """Return the same kind of surface at that size, with its shift reduced as Golly would."""
        length = whole_number("side", (width, height)[self.side], 1) if self.shift else 1
        shift = abs(self.shift) % length * (-1 if self.shift < 0 else 1)
        if self.edges == "klein":  # any other shift gives one of these surfaces, numbered from another cell
            shift = int(shift != 0 and length % 2 == 0)
        elif self.shift and not shift:
            return Grid(width, height, "torus")
        return Grid(width, height, self.edges, self.side, shift)

    def frame_round(self, live: Box) -> Box:
        return self.box

    def holds(self, box: Box, generation: int = 0) -> bool:
        """Tell whether the box lies on the grid without crossing an edge."""
        return 0 <= box.x <= self.width - box.width and 0 <= box.y <= self.height - box.height


@dataclass(frozen=True)
class Plane:
    """The infinite plane, with the size of the soups that are drawn on it."""

    soup_size: tuple[int, int] = DEFAULT_SOUP_SIZE

    edges: ClassVar[str] = "infinite"
    axes: ClassVar[tuple[Axis, Axis]] = Axis(0, Edge.UNBOUNDED), Axis(0, Edge.UNBOUNDED)
    surface: ClassVar[str] = "infinite plane"
    bounds: ClassVar[None] = None
    origin: ClassVar[tuple[int, int]] = 0, 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "soup_size", Grid(*self.soup_size, "dead").box[2:])

    def __str__(self) -> str:
        return self.surface

    @property
    def soup_box(self) -> Box:
        return Box(0, 0, *self.soup_size)

    def resized(self, width: int, height: int) -> "Plane":
        return Plane((width, height))

    def frame_round(self, live: Box) -> Box:
        return live

    def holds(self, box: Box, generation: int = 0) -> bool:
        """Tell whether cells can be there.

        They start within FARTHEST of the origin, and fly a cell further each generation at most.
        """
        reach = min(FARTHEST + generation, PLANE_END)
        return max(-box.x, -box.y, box.x + box.width, box.y + box.height) <= reach

    def clipped(self, box: Box) -> Box:
        """Return the part of the box in which there can be cells."""
        return overlap(box, Box(-PLANE_END, -PLANE_END, 2 * PLANE_END, 2 * PLANE_END))


@dataclass(frozen=True)
class Tube:
    """Space that is endless along one axis, and `girth` cells across. With dead edges, it is a strip.

    Positions across it start at 0, as on a grid. Those along it are Golly's, as on the plane.
    """

    girth: int
    edges: str  # tube or strip
    endless: int = 0  # the axis, which is 0 for x
    soup_length: int = DEFAULT_SOUP_SIZE[0]

    bounds: ClassVar[None] = None

    def __post_init__(self) -> None:
        self.section(self.soup_box)  # which checks both numbers

    def __str__(self) -> str:
        return f"{self.surface} of {('height', 'width')[self.endless]} {self.girth}"

    @property
    def surface(self) -> str:
        return self.edges

    def ordered(self, along: Any, across: Any) -> tuple[Any, Any]:
        """Put what is along the endless axis, and what is across it, in the order of x and y."""
        return (across, along) if self.endless else (along, across)

    def section(self, box: Box) -> Grid:
        """Return a grid of that size that steps a piece of it, for as long as no cell comes near the ends."""
        return Grid(box.width, box.height, "torus" if self.edges == "tube" else "dead")

    def along(self, box: Box) -> tuple[int, int]:
        """Return a box's start and length on the endless axis."""
        return box[self.endless], box[2 + self.endless]

    def across(self, box: Box) -> tuple[int, int]:
        """Return a box's start and length on the bounded axis."""
        return box[1 - self.endless], box[3 - self.endless]

    def box_of(self, along: tuple[int, int], across: tuple[int, int]) -> Box:
        """Return the box with those starts and lengths."""
        (x, width), (y, height) = self.ordered(along, across)
        return Box(x, y, width, height)

    def between(self, start: int, length: int) -> Box:
        """Return the box of its full girth over that range of the endless axis."""
        return self.box_of((start, length), (0, self.girth))

    def frame_round(self, live: Box) -> Box:
        return self.between(*self.along(live))

    def resized(self, width: int, height: int) -> "Tube":
        """Return the same kind, with soups of that size."""
        length, girth = self.ordered(width, height)
        return Tube(girth, self.edges, self.endless, length)

    @property
    def axes(self) -> tuple[Axis, Axis]:
        edge = Edge.PERIODIC if self.edges == "tube" else Edge.DEAD
        return self.ordered(Axis(0, Edge.UNBOUNDED), Axis(self.girth, edge))

    @property
    def soup_box(self) -> Box:
        return self.between(0, self.soup_length)

    @property
    def origin(self) -> tuple[int, int]:
        return centred(*self.ordered(0, self.girth))

    def holds(self, box: Box, generation: int = 0) -> bool:
        """Tell whether the box crosses no edge, and is no further out than the plane would allow."""
        (start, length), (first, breadth) = self.along(box), self.across(box)
        return 0 <= first <= self.girth - breadth and Plane().holds(Box(start, 0, length, 0), generation)


def in_words(topology: "Topology") -> str:
    """Return what follows "the" in a message, such as "30x20 grid" or "tube of height 20"."""
    return f"{topology} grid" if topology.bounds else str(topology)


def require_fit(topology: "Topology", width: int, height: int, what: str, advice: str = "") -> None:
    """Refuse a size that is longer than a bounded axis."""
    if any(0 < axis.length < side for axis, side in zip(topology.axes, (width, height), strict=True)):
        complaint = f"{what} is {width}x{height}, which does not fit the {in_words(topology)}."
        raise InputError(f"{complaint} {advice}".rstrip())


def require_straight(topology: "Grid | Tube", box: Box, what: str) -> None:
    """Refuse a box that would overlap itself, or cross an edge past which cells do not go straight on."""
    require_fit(topology, box.width, box.height, f"The {what}")
    for axis, start, length in zip(topology.axes, box[:2], box[2:], strict=True):
        if axis.clip(start, start + length) != (start, start + length):
            crossing = f"A {box.width}x{box.height} {what} at ({box.x}, {box.y}) crosses"
            if axis.edge is Edge.DEAD:
                raise InputError(f"{crossing} a dead edge of the {in_words(topology)}.")
            surface = f"{topology} {topology.surface}"
            raise InputError(
                f"{crossing} an edge of the {surface}, past which its cells do not go straight on."
            )


def has_plain_edges(topology: "Topology") -> bool:
    """Tell whether it is a torus, a grid with dead edges or the plane, which `edges` and a size describe."""
    return topology.edges in ("torus", "dead", Plane.edges)


# Each has `edges`, `surface`, `axes`, `bounds` (a Box, or None if there are none), `soup_box`, `origin`,
# `holds`, `resized`, and `frame_round`, which widens a box to the whole of each bounded axis.
Topology = Grid | Plane | Tube
