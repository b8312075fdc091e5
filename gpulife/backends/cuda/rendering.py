"""The kernels that draw: each is compiled once, checked against numpy, and launched."""

from functools import cache

import numpy as np

from gpulife.backends.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.problem import groups_per_row, row_bytes
from gpulife.backends.cuda.sources import drawing_source
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.render.viewport import Viewport
from gpulife.rules.rule import LIFE

_WARP = 32
_LARGEST_BLOCK_FOR_A_THREAD = 256
_TRIAL_GRID, _ACROSS_SEAMS = Grid(701, 333, "torus"), Box(690, 330, 40, 9)
TRIALS = {
    "render": (Viewport(1, _ACROSS_SEAMS), Viewport(7, Box(50, 40, 101, 12)), Viewport(300, Box(1, 0, 3, 2))),
    "glow": (Viewport(1, _ACROSS_SEAMS, glows=True),),
}


def render(device: Device, grid: Grid, words: int, cells: Buffer, viewport: Viewport, shades: Buffer) -> None:
    """Queue the kernel that writes the viewport's rows, with no padding, to the start of `shades`."""
    kernel = _checked_kernel(device, "glow" if viewport.glows else "render", words)
    _launch(kernel, grid, words, cells, viewport, shades)


def _launch(
    kernel: Kernel, grid: Grid, words: int, cells: Buffer, viewport: Viewport, shades: Buffer
) -> None:
    side, blocks, glows = viewport
    lanes = 1 if side <= _LARGEST_BLOCK_FOR_A_THREAD else _WARP
    across = min(lanes, 1 << (min(side, grid.width) // (32 * words)).bit_length())
    details = (*(edge.value for edge in grid.boundary), *blocks) if glows else (side, *blocks, lanes, across)
    arguments = ints(groups_per_row(grid, words), grid.width, grid.height, *details)
    kernel(ceil_div(viewport.size * lanes, BLOCK_THREADS), (cells, *arguments, shades))


@cache
def _checked_kernel(device: Device, name: str, words: int) -> Kernel:
    kernel, grid, soup = device.compile(drawing_source(name, words), name), _TRIAL_GRID, Soup.of(0.2, seed=1)
    oracle, cells = NumpyEngine(grid, LIFE), device.allocate(row_bytes(grid) * grid.height)
    oracle.cells.fill(soup)
    Layout(device, grid, words).fill(cells, soup)
    for viewport in TRIALS[name]:
        expected, found = np.empty((2, *viewport.shape), np.uint8)
        oracle.cells.render(viewport, expected)
        shades = device.allocate(found.size)
        _launch(kernel, grid, words, cells, viewport, shades)
        device.download(shades, found)
        if not np.array_equal(found, expected):
            raise self_check_failure(device, f"The {name} kernel gave wrong pixels")
    return kernel
