"""What an engine is asked to draw, and the shades that it answers with.

At a scale of k, a grid is a picture of square blocks of k by k cells, counted from its top-left corner. The
last column and row of blocks may be cut short. A block's shade is one byte: 0 if it is empty, FULL if all its
cells are alive, and in between by the square root of its density, which spreads out the thin ash of Life.

At a scale of 1, a viewport may glow instead. A cell's heat is a sum over the live cells within GLOW_REACH,
weighted 1 2 3 4 5 4 3 2 1 along each axis. Its shade is half its heat, kept below GLOW_LEVELS, plus
GLOW_LEVELS if it is alive itself. In a world of more than two states, such a viewport has each cell's state
instead, up to FULL.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Numbers
from gpulife.cells.geometry import Box, bands_of_blocks, ceil_div, cut_at_seam
from gpulife.cells.topology import MAX_SIDE, Grid, Topology

Shades = NDArray[np.uint8]

FULL = 252  # leaves a palette of 256 room for what is not cells
GLOW_REACH, GLOW_LEVELS = 4, FULL // 2


class Viewport(NamedTuple):
    """A rectangle of blocks. It starts inside the picture and is no larger, but may run round a torus."""

    cells_per_block: int
    blocks: Box
    glows: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.height, self.blocks.width

    @property
    def size(self) -> int:
        return self.blocks.width * self.blocks.height

    def pieces(self, grid: Grid, out: Shades) -> Iterator[tuple[Box, Shades]]:
        """Cut the viewport at the seams, and yield each piece's cells with its part of `out`."""
        side, box, _ = self
        columns, rows = ceil_div(grid.width, side), ceil_div(grid.height, side)
        for (y, height), (x, width) in product(
            cut_at_seam(box.y, box.height, rows), cut_at_seam(box.x, box.width, columns)
        ):
            left, top = x % columns * side, y % rows * side
            cells = Box(
                left, top, min(width * side, grid.width - left), min(height * side, grid.height - top)
            )
            if width and height:
                yield cells, out[y - box.y :, x - box.x :][:height, :width]


Render = Callable[[Viewport, Shades], None]


def moved(shades: Shades, held: Viewport, wanted: Viewport, topology: Topology, missing: int = 0) -> Shades:
    """Return these shades as another viewport of the same scale sees them, filled out with `missing`."""
    if held.blocks == wanted.blocks:
        return shades
    for n, axis in enumerate(topology.axes):
        length, offset = held.blocks[2 + n], wanted.blocks[n] - held.blocks[n]
        ring = ceil_div(axis.period, held.cells_per_block)
        places = np.arange(wanted.blocks[2 + n]) + (offset if ring else min(max(offset, -MAX_SIDE), MAX_SIDE))
        places = places % ring if ring else places
        shades = shades.take(places, axis=1 - n, mode="clip")
        shades.swapaxes(0, 1 - n)[(places < 0) | (places >= length)] = missing
    return shades


def shade(alive: NDArray[Any], cells: NDArray[Any]) -> Shades:
    """Return blocks' shades. It works in correctly rounded single precision, which every engine can match."""
    density = alive.astype(np.float32) / cells.astype(np.float32)
    shades: Shades = (np.sqrt(density) * np.float32(FULL - 1)).astype(np.uint8) + (alive > 0)
    return shades


def shade_by_counting(count: Callable[[Box, int, Numbers], None], cells: Box, side: int, out: Shades) -> None:
    """Shade a box's blocks from a grid's `count_in_blocks`, for the engines that have no shader."""
    for box, index in bands_of_blocks(cells, side):
        heights, widths = (
            np.minimum(side, length - np.arange(0, length, side)) for length in (box.height, box.width)
        )
        count(box, side, alive := np.zeros((len(heights), len(widths)), np.int64))
        out[index] = shade(alive, np.outer(heights, widths))


def render_states(read: Callable[[Box], Bitmap], pieces: Iterable[tuple[Box, Shades]]) -> None:
    for cells, shades in pieces:
        for band, index in bands_of_blocks(cells, 1):
            np.minimum(read(band).unpack(), FULL, out=shades[index])


_ROWS_IN_CACHE = 64


def render_glowing(render: Render, topology: Topology, box: Box, out: Shades) -> None:
    """Make a glowing viewport from a plain one, for the engines that run on the host."""
    cells = _with_surroundings(render, topology, box)
    for top in range(0, box.height, _ROWS_IN_CACHE):
        _glow(cells[top : top + _ROWS_IN_CACHE + 2 * GLOW_REACH], out[top : top + _ROWS_IN_CACHE])


def _glow(cells: Shades, out: Shades) -> None:
    # A pyramid of weights is two square windows, one after the other. Only the last sum outgrows a byte.
    heat = _sums_down(_sums_down(_sums_down(_sums_down(cells).T).T).astype(np.uint16).T).T
    out[:] = (heat >> 1).clip(np.uint16(0), np.uint16(GLOW_LEVELS - 1))
    out += cells[GLOW_REACH:-GLOW_REACH, GLOW_REACH:-GLOW_REACH] * np.uint8(GLOW_LEVELS)


def _with_surroundings(render: Render, topology: Topology, box: Box) -> Shades:
    """Return the box's cells as 0 and 1, with those within reach of it."""
    spans, padding = [], []
    for axis, start, length in zip(topology.axes, box[:2], box[2:], strict=True):
        low, high = start - GLOW_REACH, start + length + GLOW_REACH
        first, end = axis.clip(low, high)
        padding.append((first - low, high - end))
        spans.append(
            (first % axis.period, min(end - first, axis.period)) if axis.period else (first, end - first)
        )
    (x, width), (y, height) = spans
    render(Viewport(1, Box(x, y, width, height)), shades := np.empty((height, width), np.uint8))
    cells = np.pad((shades > 0).view(np.uint8), padding[::-1])
    # What is still missing lies round a ring that is shorter than the box and its surroundings.
    missing = np.array([box.height, box.width]) + 2 * GLOW_REACH - cells.shape
    return np.pad(cells, [(0, count) for count in missing], "wrap") if missing.any() else cells


def _sums_down(values: NDArray[Any]) -> NDArray[Any]:
    """Return the sum of each GLOW_REACH + 1 consecutive rows."""
    rows = len(values) - GLOW_REACH
    sums: NDArray[Any] = values[:rows] + values[1 : rows + 1]
    for offset in range(2, GLOW_REACH + 1):
        sums += values[offset : rows + offset]
    return sums
