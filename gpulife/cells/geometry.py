"""Rectangles of cells. x grows east and y south."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# Work on a large rectangle goes in pieces of about this many cells, to bound temporary memory.
BAND_CELLS = 1 << 24
_BLOCKS_AT_A_TIME = 1 << 20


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
    """Test arrays of coordinates. It is not a method, because Box is public and its members are promised."""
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


def shape_in_blocks(box: Box, side: int) -> tuple[int, int]:
    """Return how many rows and columns of squares of that side it takes to cover a box."""
    return ceil_div(box.height, side), ceil_div(box.width, side)


def bands_of_blocks(box: Box, side: int) -> Iterator[tuple[Box, tuple[slice, slice]]]:
    """Cut a box into bands of whole blocks. Each comes with its index in an array of them all."""
    rows, columns = shape_in_blocks(box, side)
    for x, y, width, height in bands(Box(0, 0, columns, rows), _BLOCKS_AT_A_TIME):
        cells = Box(box.x + side * x, box.y + side * y, side * width, side * height)
        yield overlap(box, cells), (slice(y, y + height), slice(x, x + width))


def cut_at_seam(start: int, length: int, period: int) -> list[tuple[int, int]]:
    """Return the start and length of a range's part before a ring's seam, and of its part after it."""
    before_seam = min(length, period - start % period)
    return [(start, before_seam), (start + before_seam, length - before_seam)]


def overlap(a: Box, b: Box) -> Box:
    """Return what two boxes share. If they do not meet, its width or height is not positive."""
    x, y = max(a.x, b.x), max(a.y, b.y)
    return Box(x, y, min(a.x + a.width, b.x + b.width) - x, min(a.y + a.height, b.y + b.height) - y)


def moved(box: Box, dx: int, dy: int) -> Box:
    return Box(box.x + dx, box.y + dy, box.width, box.height)


def grown(box: Box, margin: int) -> Box:
    return Box(box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin)


def enclosing(boxes: Iterable[Box | None]) -> Box | None:
    """Return the smallest box around all the given ones, or None if there are none."""
    present = [box for box in boxes if box is not None]
    if not present:
        return None
    left, top = min(box.x for box in present), min(box.y for box in present)
    right = max(box.x + box.width for box in present)
    bottom = max(box.y + box.height for box in present)
    return Box(left, top, right - left, bottom - top)


def centred(width: int, height: int) -> tuple[int, int]:
    """Return where Golly puts the top-left corner of a grid, or of a pattern with no position."""
    return -(width // 2), -(height // 2)
