"""A glowing viewport, as `viewport` defines it, from a plain one. For the engines that run on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.geometry import Box, Plane, Surface
from gpulife.viewport import GLOW_LEVELS, GLOW_REACH, Render, Shades, Viewport

_ROWS_IN_CACHE = 64


def render_glowing(render: Render, grid: Surface, box: Box, out: Shades) -> None:
    cells = _with_surroundings(render, grid, box)
    for top in range(0, box.height, _ROWS_IN_CACHE):
        _glow(cells[top : top + _ROWS_IN_CACHE + 2 * GLOW_REACH], out[top : top + _ROWS_IN_CACHE])


def _glow(cells: Shades, out: Shades) -> None:
    # A pyramid of weights is two square windows, one after the other. Only the last sum outgrows a byte.
    heat = _sums_down(_sums_down(_sums_down(_sums_down(cells).T).T).astype(np.uint16).T).T
    out[:] = (heat >> 1).clip(np.uint16(0), np.uint16(GLOW_LEVELS - 1))
    out += cells[GLOW_REACH:-GLOW_REACH, GLOW_REACH:-GLOW_REACH] * np.uint8(GLOW_LEVELS)


def _with_surroundings(render: Render, grid: Surface, box: Box) -> Shades:
    """The box's cells as 0 and 1, with those within reach of it."""
    if isinstance(grid, Plane):
        more = 2 * GLOW_REACH
        wider = Viewport(1, Box(box.x - GLOW_REACH, box.y - GLOW_REACH, box.width + more, box.height + more))
        render(wider, shades := np.empty(wider.shape, np.uint8))
        return (shades > 0).view(np.uint8)
    spans, padding = [], []
    for start, length, side in ((box.y, box.height, grid.height), (box.x, box.width, grid.width)):
        low, high = start - GLOW_REACH, start + length + GLOW_REACH
        first, end = (low, min(high, low + side)) if grid.wraps else (max(low, 0), min(high, side))
        spans.append((first % side, end - first))
        padding.append((first - low, high - end))
    (y, height), (x, width) = spans
    shades = np.empty((height, width), np.uint8)
    render(Viewport(1, Box(x, y, width, height)), shades)
    return np.pad((shades > 0).view(np.uint8), padding, "wrap" if grid.wraps else "constant")


def _sums_down(values: NDArray[Any]) -> NDArray[Any]:
    """Of each GLOW_REACH + 1 consecutive rows."""
    rows = len(values) - GLOW_REACH
    sums: NDArray[Any] = values[:rows] + values[1 : rows + 1]
    for offset in range(2, GLOW_REACH + 1):
        sums += values[offset : rows + offset]
    return sums
