"""Where the elements of a stack of boards lie in a GPU's memory, as elements.cuh takes them."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gpulife.backends.cuda.device import Argument, Device
from gpulife.cells.bitmap import Numbers
from gpulife.cells.elements import Element

_WIDEST_ACCESS = 16


class Access(NamedTuple):
    """What a kernel that reads or writes elements is compiled for."""

    element: Element
    vector: int  # the bytes of one load or store
    is_listed: bool  # whether each board's offset is looked up


class Stack(NamedTuple):
    """Strides are in bytes, and may be negative or zero."""

    address: int
    boards: int
    spacing: int | Numbers  # the stride between boards or, if they are not evenly spaced, the offset of each
    row_stride: int
    cell_stride: int
    frame_stride: int = 0

    @classmethod
    def of(
        cls, address: int, shape: tuple[int, ...], strides: tuple[int, ...], frame_stride: int = 0
    ) -> Self:
        """Flatten the leading axes of an array of shape (..., height, width)."""
        *leading, row_stride, cell_stride = (
            stride if length > 1 else 0 for length, stride in zip(shape, strides, strict=True)
        )
        axes = [(length, stride) for length, stride in zip(shape, leading, strict=False) if length > 1]
        spacing: int | Numbers = axes[-1][1] if axes else 0
        if any(outer != length * inner for (_, outer), (length, inner) in pairwise(axes)):
            offsets = np.ix_(*(stride * np.arange(length, dtype=np.int64) for length, stride in axes))
            spacing = np.ravel(sum(offsets))
        return cls(address, math.prod(shape[:-2]), spacing, row_stride, cell_stride, frame_stride)

    @classmethod
    def contiguous(cls, address: int, shape: tuple[int, ...], size: int) -> Self:
        count, height, width = shape
        board = height * width * size
        return cls(address, count, board, width * size, size, count * board)

    def part(self, run: slice) -> Self:
        start, stop, _ = run.indices(self.boards)
        if isinstance(self.spacing, int):
            return self._replace(address=self.address + start * self.spacing, boards=stop - start)
        return self._replace(boards=stop - start, spacing=self.spacing[run])

    def from_frame(self, frame: int) -> Self:
        return self._replace(address=self.address + frame * self.frame_stride)

    def offsets(self) -> Numbers:
        return self.spacing * np.arange(self.boards) if isinstance(self.spacing, int) else self.spacing

    def arguments(self, gpu: Device, access: Access) -> tuple[Argument, ...]:
        offsets = gpu.send(self.offsets()) if access.is_listed else gpu.pointer(0)
        strides = self.spacing if isinstance(self.spacing, int) else 0, self.row_stride, self.cell_stride
        return gpu.pointer(self.address), offsets, *map(as_unsigned, strides)


def as_unsigned(stride: int) -> np.uint64:
    return np.uint64(stride % (1 << 64))


def access_for(element: Element, width: int, *stacks: Stack) -> Access:
    """Return the widest access that all of these stacks allow."""
    vector = math.gcd(_WIDEST_ACCESS, width * element.size)
    for stack in stacks:
        spacing = stack.spacing if isinstance(stack.spacing, int) else int(np.gcd.reduce(stack.spacing))
        vector = math.gcd(vector, stack.address, spacing, stack.row_stride, stack.frame_stride)
        if stack.cell_stride != element.size:
            vector = element.size
    return Access(element, vector, any(not isinstance(stack.spacing, int) for stack in stacks))
