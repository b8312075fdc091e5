"""The kernels that draw and count blocks: each is compiled once, checked against numpy, and launched."""

from functools import cache

import numpy as np

from gpulife.backends.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.problem import groups_per_row, row_bytes
from gpulife.backends.cuda.sources import drawing_source
from gpulife.backends.numpy.backend import NumpyCells, NumpyEngine
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, bands_of_blocks, ceil_div, shape_in_blocks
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


def render(
    device: Device, grid: Grid, words: int, cells: Buffer, viewport: Viewport, shades: Buffer, groups: int = 0
) -> None:
    """Queue the kernel that writes the viewport's rows, with no padding, to the start of `shades`.

    `groups` is the length of a row in memory, if that is not the usual one for the grid.
    """
    kernel = _checked_kernel(device, "glow" if viewport.glows else "render", words)
    _launch(kernel, grid, words, cells, viewport, shades, groups)


def _team(side: int, width: int, words: int) -> tuple[int, int]:
    """Return how many threads share a block, and how many of them lie side by side."""
    lanes = 1 if side <= _LARGEST_BLOCK_FOR_A_THREAD else _WARP
    return lanes, min(lanes, 1 << (min(side, width) // (32 * words)).bit_length())


def _launch(
    kernel: Kernel, grid: Grid, words: int, cells: Buffer, viewport: Viewport, shades: Buffer, groups: int = 0
) -> None:
    side, blocks, glows = viewport
    lanes, across = _team(side, grid.width, words)
    details = (*(axis.edge.value for axis in grid.axes), *blocks) if glows else (side, *blocks, lanes, across)
    arguments = ints(groups or groups_per_row(grid, words), grid.width, grid.height, *details)
    kernel(ceil_div(viewport.size * lanes, BLOCK_THREADS), (cells, *arguments, shades))


@cache
def _checked_kernel(device: Device, name: str, words: int) -> Kernel:
    kernel, grid = device.compile(drawing_source(name, words), name), _TRIAL_GRID
    oracle, _, cells = _trial_soup(device, words)
    for viewport in TRIALS[name]:
        expected, found = np.empty((2, *viewport.shape), np.uint8)
        oracle.render(viewport, expected)
        shades = device.allocate(found.size)
        _launch(kernel, grid, words, cells, viewport, shades)
        device.download(shades, found)
        if not np.array_equal(found, expected):
            raise self_check_failure(device, f"The {name} kernel gave wrong pixels")
    return kernel


def count_in_blocks(layout: Layout, cells: Buffer, box: Box, side: int, counts: Numbers) -> None:
    _count(_checked_counter(layout.device, layout.words), layout, cells, box, side, counts)


def _count(kernel: Kernel, layout: Layout, cells: Buffer, box: Box, side: int, counts: Numbers) -> None:
    lanes, across = _team(side, box.width, layout.words)
    for band, index in bands_of_blocks(box, side):
        arguments = ints(layout.groups, *band, side, lanes, across)
        staged = layout.staging(counts[index].nbytes)
        kernel(ceil_div(counts[index].size * lanes, BLOCK_THREADS), (cells, *arguments, staged))
        layout.device.download(staged, counts[index])


@cache
def _checked_counter(device: Device, words: int) -> Kernel:
    kernel = device.compile(drawing_source("count_blocks", words), "count_blocks")
    oracle, layout, cells = _trial_soup(device, words)
    for box, side in ((Box(3, 5, 698, 20), 7), (_TRIAL_GRID.box, 300)):
        expected, found = np.zeros((2, *shape_in_blocks(box, side)), np.int64)
        oracle.count_in_blocks(box, side, expected)
        _count(kernel, layout, cells, box, side, found)
        if not np.array_equal(found, expected):
            raise self_check_failure(device, "The kernel that counts blocks gave wrong counts")
    return kernel


def _trial_soup(device: Device, words: int) -> tuple[NumpyCells, Layout, Buffer]:
    grid, soup = _TRIAL_GRID, Soup.of(0.2, seed=1)
    oracle, cells = NumpyEngine(grid, LIFE).cells, device.allocate(row_bytes(grid) * grid.height)
    oracle.fill(soup)
    (layout := Layout(device, grid, words)).fill(cells, soup)
    return oracle, layout, cells
