"""The render kernel: compiled once, checked against numpy, and launched."""

from functools import cache

import numpy as np

from gpulife.engines.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints
from gpulife.engines.cuda.layout import Layout
from gpulife.engines.cuda.sources import render_source
from gpulife.engines.cuda.workload import groups_per_row, row_bytes
from gpulife.engines.numpy import NumpyEngine
from gpulife.engines.soup import Soup
from gpulife.errors import EngineError
from gpulife.geometry import Box, Grid, ceil_div
from gpulife.rules.rule import LIFE
from gpulife.viewport import Viewport

_WARP = 32
_LARGEST_BLOCK_FOR_A_THREAD = 256
_TRIAL_GRID = Grid(701, 333, "torus")
_TRIALS = (
    Viewport(1, Box(690, 330, 40, 9)),
    Viewport(7, Box(50, 40, 101, 12)),
    Viewport(300, Box(1, 0, 3, 2)),
)


def render(device: Device, grid: Grid, words: int, cells: Buffer, viewport: Viewport, shades: Buffer) -> None:
    """Queue the kernel that writes the viewport's rows, with no padding, to the start of `shades`."""
    _launch(_checked_kernel(device, words), grid, words, cells, viewport, shades)


def _launch(
    kernel: Kernel, grid: Grid, words: int, cells: Buffer, viewport: Viewport, shades: Buffer
) -> None:
    side, blocks = viewport
    team = 1 if side <= _LARGEST_BLOCK_FOR_A_THREAD else _WARP
    across = min(team, 1 << (min(side, grid.width) // (32 * words)).bit_length())
    arguments = ints(groups_per_row(grid, words), grid.width, grid.height, side, *blocks, team, across)
    kernel(ceil_div(blocks.width * blocks.height * team, BLOCK_THREADS), (cells, *arguments, shades))


@cache
def _checked_kernel(device: Device, words: int) -> Kernel:
    kernel, grid, soup = device.compile(render_source(words), "render"), _TRIAL_GRID, Soup.of(0.2, seed=1)
    oracle, cells = NumpyEngine(grid, LIFE), device.allocate(row_bytes(grid) * grid.height)
    oracle.fill(soup)
    Layout(device, grid, words).fill(cells, soup)
    for viewport in _TRIALS:
        expected, found = np.empty((2, *viewport.shape), np.uint8)
        oracle.render(viewport, expected)
        shades = device.allocate(found.size)
        _launch(kernel, grid, words, cells, viewport, shades)
        device.download(shades, found)
        if not np.array_equal(found, expected):
            raise EngineError(
                f"The render kernel gave wrong pixels in its self-check on {device.card.name}. "
                "Use the cpu engine, and please report this with the output of `gpulife doctor`."
            )
    return kernel
