"""Fill the halo round a glued surface, as `backends.surfaces` lays it out, with halo.cu."""

from collections.abc import Iterator
from functools import cache
from typing import Protocol

import numpy as np

from gpulife.backends.cuda.cells import GpuCells, cells_in
from gpulife.backends.cuda.device import (
    BLOCK_THREADS,
    Argument,
    Buffer,
    Device,
    Kernel,
    ints,
    self_check_failure,
)
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.problem import layer_bytes
from gpulife.backends.cuda.sources import helper_source
from gpulife.backends.surfaces import HaloPlan, halo_copies
from gpulife.cells.geometry import ceil_div
from gpulife.cells.gluing import Isometry
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid

# Between them, they copy rows forwards and backwards, and columns upwards and downwards.
_TRIALS = Grid(83, 41, "klein", side=0), Grid(45, 45, "sphere")
_TRIAL_DEPTH = 37


class _Torus(Protocol):
    @property
    def cells(self) -> GpuCells: ...

    def queue_step(self, generations: int) -> None: ...

    def synchronize(self) -> None: ...


class CudaHalo:
    def __init__(self, torus: _Torus, plan: HaloPlan) -> None:
        self._torus, self._plan, layout = torus, plan, torus.cells.layout
        kernel = _checked_kernel(layout.device, layout.words)
        self._fill = _Filler(kernel, layout, plan, len(torus.cells.layers))
        self._inside = Layout(layout.device, plan.grid, layout.words, within=plan.torus)

    def inside(self, cells: GpuCells) -> GpuCells:
        layers, pitch = len(cells.layers), layer_bytes(self._plan.torus)
        buffer = cells.gpu.view(cells.buffer, 0, (layers - 1) * pitch + self._inside.layer_bytes)
        return cells_in(self._inside, buffer, layers, pitch)

    def step(self, stretches: Iterator[int]) -> None:
        try:
            for generations in stretches:
                self._fill(self._torus.cells.buffer, self._plan.reach(generations))
                self._torus.queue_step(generations)
        finally:
            self._torus.synchronize()


class _Filler:
    """It queues the kernel on any buffer of the torus. A launch is worked out once for each reach."""

    def __init__(self, kernel: Kernel, torus: Layout, plan: HaloPlan, layers: int) -> None:
        self._kernel, self._torus, self._plan, self._layers = kernel, torus, plan, layers
        self._launches: dict[int, tuple[int, tuple[Argument, ...]]] = {}

    def __call__(self, cells: Buffer, reach: int) -> None:
        if reach not in self._launches:
            self._launches[reach] = self._launch(reach)
        blocks, arguments = self._launches[reach]
        self._kernel(blocks, (cells, *arguments))

    def _launch(self, reach: int) -> tuple[int, tuple[Argument, ...]]:
        (grid, _, torus), layout, copies = self._plan, self._torus, halo_copies(self._plan, reach)
        layout.device.upload(table := layout.device.allocate(copies.nbytes), copies)
        row_words = torus.width // 32
        blocks = ceil_div(2 * reach * row_words + grid.height * (row_words - grid.width // 32), BLOCK_THREADS)
        shape = ints(blocks, layout.groups, grid.width, grid.height, torus.height, reach)
        pitch = np.uint64(layout.layer_bytes // (4 * layout.words))
        return self._layers * blocks, (pitch, *shape, table, *ints(len(copies)))


@cache
def _checked_kernel(gpu: Device, words: int) -> Kernel:
    """Compile, then fill the halos of some small soups beside numpy."""
    kernel, soup = gpu.compile(helper_source("halo", words), "fill_halo"), Soup.of(density=0.5, seed=1)
    for grid in _TRIALS:
        plan = HaloPlan.of(grid, _TRIAL_DEPTH)
        layout, cells = Layout(gpu, plan.torus, words), gpu.allocate(layer_bytes(plan.torus))
        layout.fill(cells, soup)
        (fill := _Filler(kernel, layout, plan, layers=1))(cells, plan.depth)
        found, expected = layout.read(cells, plan.torus.box).unpack(), soup.bitmap(plan.torus.box).unpack()
        del fill  # only now, since it holds the table that the kernel reads
        for left, top, width, height, *isometry in halo_copies(plan, plan.depth).tolist():
            y, x = np.mgrid[top : top + height, left : left + width]
            expected[y, x] = expected[Isometry(*isometry).of(x, y)[::-1]]
        if not np.array_equal(found, expected):
            raise self_check_failure(gpu, f"The kernel that fills a {grid.surface}'s halo gave wrong cells")
    return kernel
