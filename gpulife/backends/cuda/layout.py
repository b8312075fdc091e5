"""Everything done to cells on the device but stepping: fill, count, read, write, and wrap."""

from collections.abc import Callable
from functools import cache

import numpy as np

from gpulife.backends.cuda.device import BLOCK_THREADS, Argument, Buffer, Device, Kernel, ints
from gpulife.backends.cuda.planning.problem import groups_per_row, row_bytes
from gpulife.backends.cuda.sources import helper_source
from gpulife.backends.cuda.totals import Totals
from gpulife.backends.engine import Stats
from gpulife.cells.bitmap import MODES, Bitmap, Mode, word_count
from gpulife.cells.geometry import BAND_CELLS, Box, ceil_div
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid

CELLS_PER_LAUNCH = 1 << 31  # keeps a launch short, and its thread indices 32-bit
KERNEL_FILES = {
    "fill": "fill",
    "ghosts": "ghosts",
    "stats": "stats",
    "read_rectangle": "rectangle",
    "write_rectangle": "rectangle",
}

_GROUPS_PER_STATS_THREAD = 32


@cache
def _kernel(device: Device, name: str, words: int) -> Kernel:
    return device.compile(helper_source(KERNEL_FILES[name], words), name)


class Layout:
    """A grid's cells as layout.cuh arranges them, in any buffer that it is handed.

    A grid may be the top-left corner of a larger one, `within`, and then has that one's longer rows.
    """

    def __init__(self, device: Device, grid: Grid, words: int, within: Grid | None = None) -> None:
        self.device, self.grid, self.words = device, grid, words
        self.groups, self.row_bytes = groups_per_row(within or grid, words), row_bytes(within or grid)
        self.layer_bytes = self.row_bytes * grid.height
        self._staging_bytes = min(BAND_CELLS // 8, 8 * word_count(grid.width) * grid.height)
        self._staging, self._totals = device.allocate(self._staging_bytes), Totals(device)

    def staging(self, size: int) -> Buffer:
        """Return a scratch buffer of at least that size. Any other call may overwrite it."""
        if size > self._staging_bytes:
            self._staging, self._staging_bytes = self.device.allocate(size), size
        return self._staging

    def fill(self, cells: Buffer, soup: Soup) -> None:
        for top, rows in self.slabs():
            arguments = (*ints(self.groups, top, rows), np.uint64(soup.key), np.uint64(soup.threshold))
            self._launch("fill", rows * self.groups, cells, *arguments)
            self.device.synchronize()  # a long queue would hold up Ctrl-C

    def refresh_ghosts(self, cells: Buffer) -> None:
        for top, rows in self.slabs():
            self._launch("ghosts", rows, cells, *ints(self.groups, self.grid.width, top, rows))

    def stats(self, cells: Buffer, others: Buffer) -> Stats:
        self._totals.clear()
        for top, rows in self.slabs():
            threads = ceil_div(rows * self.groups, _GROUPS_PER_STATS_THREAD)
            shape = ints(self.groups, self.grid.width, top, rows)
            self._launch("stats", threads, cells, *shape, others, self._totals.buffer)
        return self._totals.read()

    def read(self, cells: Buffer, box: Box) -> Bitmap:
        bitmap = Bitmap.empty(box)
        self.device.download(self.read_on_gpu(cells, box), bitmap.words)
        return bitmap

    def read_on_gpu(self, cells: Buffer, box: Box) -> Buffer:
        """Return a bitmap's words in the staging buffer."""
        pitch = 2 * word_count(box.width)
        arguments = (*ints(self.groups, *box), self._staging, *ints(pitch))
        self._launch("read_rectangle", box.height * pitch, cells, *arguments)
        return self._staging

    def write(self, cells: Buffer, bitmap: Bitmap, mode: Mode) -> None:
        words = np.ascontiguousarray(bitmap.words)
        self.write_on_gpu(cells, bitmap.box, lambda staging: self.device.upload(staging, words), mode)

    def write_on_gpu(self, cells: Buffer, box: Box, fill: Callable[[Buffer], None], mode: Mode) -> None:
        """Write the bitmap whose words `fill` puts into the staging buffer."""
        pitch = 2 * word_count(box.width)
        fill(self._staging)
        arguments = (*ints(self.groups, *box), self._staging, *ints(pitch, MODES.index(mode)))
        self._launch("write_rectangle", box.height * (pitch + 1), cells, *arguments)

    def slabs(self) -> list[tuple[int, int]]:
        """Return the first row and the number of rows of each launch."""
        height, rows = self.grid.height, max(1, CELLS_PER_LAUNCH // (8 * self.row_bytes))
        return [(top, min(rows, height - top)) for top in range(0, height, rows)]

    def _launch(self, name: str, threads: int, *arguments: Argument) -> None:
        _kernel(self.device, name, self.words)(ceil_div(threads, BLOCK_THREADS), arguments)
