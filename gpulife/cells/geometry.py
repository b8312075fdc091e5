"""Rectangles and grids. x grows east and y south."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from gpulife.errors import InputError, quote, whole_number
from gpulife.system.defaults import DEFAULT_SOUP_SIZE

# Coordinates inside the kernels are 32-bit, with room for halos; offsets into memory are 64-bit.
MAX_SIDE = 1 << 30
EDGES = ("torus", "dead")
# On the plane, the difference of any two coordinates fits 64 bits, with room for patterns to travel.
FARTHEST, PLANE_END = 1 << 61, 3 << 60

# Work on a large rectangle goes in pieces of about this many cells, to bound temporary memory.
BAND_CELLS = 1 << 24


def ceil_div(amount: int, unit: int) -> int:
    return -(-amount // unit)


def round_up(amount: int, unit: int) -> int:
    return ceil_div(amount, unit) * unit


class Box(NamedTuple):
    """A rectangle of cells, from its top-left corner."""

    x: int
    y: int
    width: int
    height: int


def are_inside(box: Box, x: Any, y: Any) -> Any:
    """For arrays of coordinates. It is not a method, since users get a Box from `bounding_box`."""
    return (x >= box.x) & (x < box.x + box.width) & (y >= box.y) & (y < box.y + box.height)


def bands(box: Box, cells: int = BAND_CELLS) -> Iterator[Box]:
    """Cut a box into pieces of about `cells` cells, in reading order.

    A piece is a band of whole rows or, where one row alone is too long, a stretch of a row.
    """
    if box.width == 0:
        return
    rows = max(1, cells // round_up(box.width, 64))
    for top in range(0, box.height, rows):
        for left in range(0, box.width, cells):
            yield Box(box.x + left, box.y + top, min(cells, box.width - left), min(rows, box.height - top))


def cut_at_seam(start: int, length: int, period: int) -> list[tuple[int, int]]:
    """The start and length of the part of a stretch before a ring's seam, and of the part after it."""
    before_seam = min(length, period - start % period)
    return [(start, before_seam), (start + before_seam, length - before_seam)]


def overlap(a: Box, b: Box) -> Box:
    """The boxes must meet."""
    x, y = max(a.x, b.x), max(a.y, b.y)
    return Box(x, y, min(a.x + a.width, b.x + b.width) - x, min(a.y + a.height, b.y + b.height) - y)


def enclosing(boxes: Iterable[Box | None]) -> Box | None:
    """The smallest box around all the given ones, or None if there are none."""
    present = [box for box in boxes if box is not None]
    if not present:
        return None
    left, top = min(box.x for box in present), min(box.y for box in present)
    right = max(box.x + box.width for box in present)
    bottom = max(box.y + box.height for box in present)
    return Box(left, top, right - left, bottom - top)


@dataclass(frozen=True)
class Grid:
    """A bounded grid: its size, and what lies past its edges."""

    width: int
    height: int
    edges: str
    is_infinite: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for side in ("width", "height"):
            object.__setattr__(self, side, whole_number(side, getattr(self, side), 1, MAX_SIDE))
        if self.edges not in EDGES:
            raise InputError(f"The edges must be torus, dead or infinite, not {quote(self.edges)}.")

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def wraps(self) -> bool:
        return self.edges == "torus"

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def holds(self, box: Box, generation: int = 0) -> bool:
        return 0 <= box.x <= self.width - box.width and 0 <= box.y <= self.height - box.height


@dataclass(frozen=True)
class Plane:
    """The infinite plane, with the size of the soups that are drawn on it."""

    soup_size: tuple[int, int] = DEFAULT_SOUP_SIZE

    edges: ClassVar[str] = "infinite"
    wraps: ClassVar[bool] = False
    is_infinite: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "soup_size", Grid(*self.soup_size, "dead").box[2:])

    def __str__(self) -> str:
        return "infinite plane"

    @property
    def soup_box(self) -> Box:
        return Box(0, 0, *self.soup_size)

    def holds(self, box: Box, generation: int = 0) -> bool:
        """Cells are placed within FARTHEST of the origin, and may then fly a cell further each generation."""
        reach = min(FARTHEST + generation, PLANE_END)
        return max(-box.x, -box.y, box.x + box.width, box.y + box.height) <= reach

    def clipped(self, box: Box) -> Box:
        """To where there can be cells."""
        return overlap(box, Box(-PLANE_END, -PLANE_END, 2 * PLANE_END, 2 * PLANE_END))


Topology = Grid | Plane
