"""The one seam between the CUDA engine and a GPU: allocate, copy, compile, launch, capture."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import EngineError

BLOCK_THREADS = 128


@dataclass(frozen=True)
class GpuProperties:
    name: str
    multiprocessors: int
    clock_hz: float
    memory_bytes_per_second: float
    cache_bytes: int
    architecture: int = 75  # as in sm_75, the oldest that is supported


class Buffer(Protocol):
    """Device memory, freed with its last reference."""


# Scalars are numpy's, so that their width is never guessed.
Argument = Buffer | np.int32 | np.uint64


class Kernel(Protocol):
    def __call__(self, blocks: int, arguments: Sequence[Argument], /) -> None:
        """Queue a launch of `blocks` blocks of BLOCK_THREADS threads."""


class Graph(Protocol):
    def __call__(self) -> None:
        """Queue the captured launches again. Whoever holds the graph must keep their buffers alive."""


class SharedBuffer(Protocol):
    """An OpenGL buffer. Every call is for the thread whose OpenGL context is current."""

    def map(self) -> Buffer:
        """Take it from OpenGL. Until `unmap`, any thread may launch kernels that write it."""

    def unmap(self) -> None:
        """Hand it back. Those kernels must have finished."""

    def close(self) -> None: ...


class Device(Protocol):
    """A GPU, which does its work in the order in which it is asked for."""

    properties: GpuProperties
    identity: str  # the same in every process of a machine, however each numbers its GPUs

    def __hash__(self) -> int:
        """Compiled kernels are kept for each device."""

    def stay_current(self) -> None:
        """Make it this thread's GPU between calls too, for the sake of other libraries."""

    def free_bytes(self) -> int: ...

    def allocate(self, size: int) -> Buffer:
        """Return uninitialised memory."""

    def scratch(self, size: int) -> Buffer:
        """Return uninitialised memory from a pool. It may be dropped while queued work still needs it."""

    def send(self, array: NDArray[Any]) -> Buffer:
        """Return scratch memory that will hold a copy of the array, without waiting for queued work."""

    def new_array(self, shape: tuple[int, ...], dtype: str) -> Any:
        """Return an uninitialised CuPy array, in scratch memory."""

    def is_own_array(self, array: object) -> bool:
        """Tell whether an array is of the kind that `new_array` makes."""

    def pointer(self, address: int) -> Buffer:
        """Return a kernel's argument for an address, or for 0. It keeps nothing alive."""

    def keep(self, owner: object) -> None:
        """Hold a reference until the work queued so far is done, without waiting for that."""

    def on_stream(self, handle: int | None) -> AbstractContextManager[int]:
        """Make this GPU current, and put this thread's work on the caller's stream, or CuPy's current one.

        The block is given that stream's number, as `__dlpack__` takes it.
        """

    def view(self, buffer: Buffer, offset: int, size: int) -> Buffer:
        """Return part of a buffer, which keeps the whole alive."""

    def address(self, buffer: Buffer) -> int: ...

    def allocate_pinned(self, size: int) -> NDArray[np.uint8]:
        """Return host memory that the GPU can copy to directly."""

    def share(self, gl_buffer: int) -> SharedBuffer:
        """Register an OpenGL buffer, or raise EngineError where CUDA cannot reach OpenGL's memory."""

    def zero(self, buffer: Buffer) -> None: ...

    def copy(self, source: Buffer, target: Buffer) -> None:
        """Copy between buffers of one size that do not overlap."""

    def upload(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """Copy a contiguous array to the start of the buffer."""

    def download(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """Wait for queued work, then fill a contiguous array from the start of the buffer."""

    def compile(self, source: str, name: str) -> Kernel: ...

    def capture(self, queue: Callable[[], None]) -> Graph:
        """Record the kernels that `queue` launches, without running them. Other threads' work goes on.

        It may launch only kernels that are already compiled. It must not wait, allocate or copy.
        """

    def synchronize(self) -> None:
        """Wait for the work that was asked of this object, and for no one else's."""


def self_check_failure(device: Device, complaint: str) -> EngineError:
    return EngineError(
        f"{complaint} in its self-check on {device.properties.name}. "
        "Use the cpu engine, and please report this with the output of `gpulife doctor`."
    )


def ints(*values: int) -> tuple[np.int32, ...]:
    return tuple(map(np.int32, values))
