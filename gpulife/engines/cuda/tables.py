"""Arrays on a card that are read and written as numpy's are, by arrays of indices."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.engines.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints
from gpulife.engines.cuda.sources import helper_source
from gpulife.geometry import ceil_div
from gpulife.integers import Numbers

_STAGING_BYTES = 1 << 22


@cache
def _kernel(device: Device) -> Kernel:
    return device.compile(helper_source("table", 2), "copy_entries")


class Staging:
    """Where indices and entries wait on their way. One store's tables share it."""

    def __init__(self, device: Device) -> None:
        self.device, self.kernel = device, _kernel(device)
        self.indices, self.entries = (device.allocate(_STAGING_BYTES) for _ in range(2))


def zeros(device: Device, size: int) -> Buffer:
    device.zero(buffer := device.allocate(size))
    return buffer


class DeviceTable:
    def __init__(self, staging: Staging, shape: tuple[int, ...], dtype: type[np.integer]) -> None:
        self._staging, self._entry, self._dtype = staging, shape[1:], dtype
        self._entry_bytes = math.prod(self._entry) * np.dtype(dtype).itemsize
        self.buffer = zeros(staging.device, shape[0] * self._entry_bytes)

    def __getitem__(self, indices: Numbers) -> NDArray[Any]:
        values = np.empty((len(indices), *self._entry), self._dtype)
        for some in self._batches(len(indices)):
            self._copy(indices[some], into_table=False)
            self._staging.device.download(self._staging.entries, values[some])
        return values

    def __setitem__(self, indices: Numbers, values: NDArray[Any]) -> None:
        for some in self._batches(len(indices)):
            self._staging.device.upload(
                self._staging.entries, np.ascontiguousarray(values[some], self._dtype)
            )
            self._copy(indices[some], into_table=True)

    def _batches(self, count: int) -> Iterator[slice]:
        size = _STAGING_BYTES // max(8, self._entry_bytes)
        return (slice(first, first + size) for first in range(0, count, size))

    def _copy(self, indices: Numbers, into_table: bool) -> None:
        staging, width = self._staging, self._entry_bytes // 4
        staging.device.upload(staging.indices, np.ascontiguousarray(indices, np.int64))
        arguments = self.buffer, staging.indices, staging.entries, *ints(len(indices), width, into_table)
        staging.kernel(ceil_div(len(indices) * width, BLOCK_THREADS), arguments)
