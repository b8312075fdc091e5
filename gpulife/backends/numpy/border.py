"""The border that the oracle reads round a grid.

The glued surfaces are written out as Golly defines them, and share nothing with the edge maps from which
the fast back ends fill their halos.
"""

import numpy as np

from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.topology import Grid


def with_border(cells: Cells, grid: Grid, top: int, bottom: int, reach: int = 1) -> Cells:
    """Return these rows with the cells all round them. The last two axes of the cells are the grid's."""
    if grid.is_glued:
        assert reach == 1
        return _with_glued_border(cells, grid, top, bottom)
    across, down = grid.axes
    y = down.source_of(np.arange(top - reach, bottom + reach))
    beside = across.source_of(np.r_[-reach:0, across.length : across.length + reach])
    band = cells[..., y, :] * (y >= 0)[:, None]
    ends = band[..., beside] * (beside >= 0)
    return np.concatenate((ends[..., :reach], band, ends[..., reach:]), axis=-1)


def _with_glued_border(cells: Cells, grid: Grid, top: int, bottom: int) -> Cells:
    band = np.empty((*cells.shape[:-2], bottom - top + 2, grid.width + 2), cells.dtype)
    band[..., 1:-1, 1:-1] = cells[..., top:bottom, :]
    x, y = np.broadcast_arrays(np.arange(-1, grid.width + 1), np.arange(top - 1, bottom + 1)[:, None])
    for rim in np.s_[[0, -1], :], np.s_[:, [0, -1]]:
        from_x, from_y = _source_of(grid, x[rim], y[rim])
        band[..., *rim] = cells[..., from_y, from_x]
    return band


def _source_of(grid: Grid, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
    """Return the cells that are seen at these places, on the grid or in its border."""
    width, height, shift = grid.width, grid.height, grid.shift
    is_beside, is_above_or_below = x // width != 0, y // height != 0
    if grid.edges == "shifted-torus":
        x, y = (x + shift * (y // height), y) if grid.side == 0 else (x, y + shift * (x // width))
    elif grid.edges == "klein" and grid.side == 0:
        x = np.where(is_above_or_below, width - 1 - shift - x, x)
    elif grid.edges == "klein":
        y = np.where(is_beside, height - 1 - shift - y, y)
    else:
        x_near, y_near = x.clip(0, width - 1), y.clip(0, height - 1)
        if grid.edges == "sphere":
            x, y = y_near, x_near
        else:
            x, y = width - 1 - x_near, height - 1 - y_near
        is_on_an_edge = is_beside != is_above_or_below
        x, y = np.where(is_on_an_edge, x, x_near), np.where(is_on_an_edge, y, y_near)
    return x % width, y % height
