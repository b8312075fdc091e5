"""Packing a GPU's arrays into bits, unpacking them, and checking their values, by packing.cu."""

from functools import cache

import numpy as np

from gpulife.backends.cuda.device import BLOCK_THREADS, Argument, Buffer, Device, ints, self_check_failure
from gpulife.backends.cuda.sources import packing_source
from gpulife.backends.cuda.stacks import Access, Stack
from gpulife.cells.bitmap import Bitmap, word_count
from gpulife.cells.geometry import ceil_div

_TRIAL_HEIGHT, _TRIAL_WIDTH = 5, 80


def packed_bytes(width: int, height: int) -> int:
    """Return the size of a packed board, whose rows are those of a Bitmap."""
    return 8 * word_count(width) * height


class Packing:
    def __init__(self, gpu: Device, access: Access) -> None:
        self._gpu, self._access, source = gpu, access, packing_source(access)
        self._kernels = {name: gpu.compile(source, name) for name in ("pack", "unpack", "find_others")}
        self._vector_cells = access.vector // access.element.size

    def pack(self, source: Stack, width: int, height: int, packed: Buffer) -> None:
        pitch = 2 * word_count(width)
        across = 32 * pitch // max(8, self._vector_cells)
        self._launch("pack", across, source, width, height, packed, *ints(pitch))

    def unpack(self, packed: Buffer, width: int, height: int, target: Stack) -> None:
        across, pitch = width // self._vector_cells, 2 * word_count(width)
        self._launch("unpack", across, target, width, height, packed, *ints(pitch))

    def are_cells(self, source: Stack, width: int, height: int) -> bool:
        """Wait, and tell whether every value is 0 or 1."""
        flag = self._gpu.send(found := np.zeros(1, np.int32))
        self._launch("find_others", width // self._vector_cells, source, width, height, flag)
        self._gpu.download(flag, found)
        return not found[0]

    def _launch(self, name: str, across: int, stack: Stack, width: int, height: int, *rest: Argument) -> None:
        where = *stack.arguments(self._gpu, self._access), np.uint64(stack.boards), *ints(width, height)
        self._kernels[name](ceil_div(stack.boards * height * across, BLOCK_THREADS), (*where, *rest))


@cache
def checked_packing(gpu: Device, access: Access) -> Packing:
    """Compile, then pack and unpack a few cells beside numpy."""
    packing, size, shape = Packing(gpu, access), access.element.size, (_TRIAL_WIDTH, _TRIAL_HEIGHT)
    alive = np.random.default_rng(1).random(shape[::-1]) < 0.5
    cells = alive * np.array(access.element.one, f"u{size}")
    buffers = [gpu.send(array) for array in (cells, ~cells)]
    source, target = (Stack.contiguous(gpu.address(each), (1, *cells.shape), size) for each in buffers)
    packed, expected = gpu.scratch(packed_bytes(*shape)), Bitmap.pack(alive).words
    is_right = packing.are_cells(source, *shape) and not packing.are_cells(target, *shape)
    packing.pack(source, *shape, packed)
    packing.unpack(packed, *shape, target)
    for buffer, array in ((packed, expected), (buffers[1], cells)):
        gpu.download(buffer, found := np.empty_like(array))
        is_right &= np.array_equal(found, array)
    if not is_right:
        raise self_check_failure(gpu, f"The kernels that pack {size}-byte elements gave wrong cells")
    return packing
