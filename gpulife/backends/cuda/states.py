"""The kernels that need all of a grid's layers at once: to make a soup, and to count or read the states."""

from functools import cache

import numpy as np

from gpulife.backends.cuda.device import BLOCK_THREADS, Argument, Buffer, Device, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.problem import layer_bytes
from gpulife.backends.cuda.sources import states_source
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid

KERNELS = "fill_states", "count_states", "read_states"

_WORDS_PER_COUNTING_THREAD = 64
_TRIAL_GRID = Grid(333, 21, "torus")


class StateKernels:
    """Each call takes the buffer that starts with layer 0, and the bytes from one layer to the next."""

    def __init__(self, gpu: Device, words: int, layers: int) -> None:
        self._kernels = {name: gpu.compile(states_source(words, layers), name) for name in KERNELS}

    def fill(self, layout: Layout, cells: Buffer, pitch: int, soup: Soup) -> None:
        layout.fill(cells, soup)
        groups = layout.groups
        for top, rows in layout.slabs():
            details = *ints(top, rows), np.uint64(soup.key), *ints(soup.states)
            self._launch("fill_states", rows * groups, layout, cells, pitch, *details)
            layout.device.synchronize()  # a long queue would hold up Ctrl-C

    def count(self, layout: Layout, cells: Buffer, pitch: int) -> Numbers:
        """Count the cells of each state from 1 on."""
        counts = np.zeros(MOST_STATES, np.int64)
        words = layout.groups * layout.words
        layout.device.upload(staged := layout.staging(counts.nbytes), counts)
        for top, rows in layout.slabs():
            threads = ceil_div(rows * words, _WORDS_PER_COUNTING_THREAD)
            self._launch(
                "count_states", threads, layout, cells, pitch, *ints(top, rows, layout.grid.width), staged
            )
        layout.device.download(staged, counts)
        return counts

    def read(self, layout: Layout, cells: Buffer, pitch: int, box: Box, highest: int, out: Buffer) -> None:
        """Queue the kernel that writes a byte for each cell of a box, which may run round a torus."""
        details = ints(layout.grid.width, layout.grid.height, *box, highest)
        self._launch("read_states", box.width * box.height, layout, cells, pitch, *details, out)

    def _launch(
        self, name: str, threads: int, layout: Layout, cells: Buffer, pitch: int, *rest: Argument
    ) -> None:
        where = cells, np.uint64(pitch // (4 * layout.words)), *ints(layout.groups)
        self._kernels[name](ceil_div(threads, BLOCK_THREADS), (*where, *rest))


@cache
def checked_state_kernels(gpu: Device, words: int, layers: int) -> StateKernels:
    """Compile, then make, read and count a small soup beside numpy."""
    kernels, grid, pitch = StateKernels(gpu, words, layers), _TRIAL_GRID, layer_bytes(_TRIAL_GRID)
    soup = Soup.of(density=0.6, seed=1, states=min(MOST_STATES, 1 + 2 ** (layers - 1)))
    expected = soup.bitmap(grid.box).unpack()
    place = Layout(gpu, grid, words), gpu.allocate(layers * pitch), pitch
    kernels.fill(*place, soup)
    kernels.read(*place, grid.box, MOST_STATES - 1, states := gpu.allocate(expected.size))
    gpu.download(states, found := np.empty(expected.shape, np.uint8))
    counts = np.bincount(expected.ravel(), minlength=MOST_STATES + 1)[1:]
    if not (np.array_equal(found, expected) and np.array_equal(kernels.count(*place), counts)):
        raise self_check_failure(
            gpu, f"The kernels that fill, read and count {layers} layers gave wrong cells"
        )
    return kernels
