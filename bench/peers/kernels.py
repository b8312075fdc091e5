"""These plain CUDA kernels step one generation a pass. They use `Device`, so the emulator can run them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.peers.packed import packed_soup
from bench.timing import checks
from bench.timing.case import Case
from bench.timing.contenders import Stepper
from bench.timing.requirements import source_text
from gpulife.backends.cuda.device import BLOCK_THREADS, Device, ints
from gpulife.cells.geometry import ceil_div

_PACKED_ROWS = 16


def kernel_source(name: str) -> str:
    return f"#define ROWS {_PACKED_ROWS}\n" + source_text(f"peers/{name}.cu")


class _Kernel(Stepper):
    hardware = "gpu"

    def __init__(self, case: Case, device: Device, kernel: str, soup: NDArray[Any], rows_each: int) -> None:
        super().__init__(case)
        self._device, self._soup = device, soup
        self._kernel = device.compile(kernel_source(kernel), kernel)
        self._buffers = device.allocate(soup.nbytes), device.allocate(soup.nbytes)
        height, columns = soup.shape
        self._blocks = ceil_div(ceil_div(height, rows_each) * columns, BLOCK_THREADS)
        self._size = ints(columns, height)

    def reset(self) -> None:
        self._device.upload(self._buffers[0], self._soup)
        self._device.synchronize()

    def step(self, generations: int) -> None:
        for _ in range(generations):
            self._kernel(self._blocks, (*self._buffers, *self._size))
            self._buffers = self._buffers[::-1]
        self._device.synchronize()

    def check(self, generations: int) -> str:
        cells = np.empty_like(self._soup)
        self._device.download(self._buffers[0], cells)
        return checks.array_against_cpu_engine(self.case, generations, cells)


class ByteKernel(_Kernel):
    name = "byte kernel"

    def __init__(self, case: Case, device: Device) -> None:
        assert case.cells < 1 << 31  # its indices are 32-bit
        super().__init__(case, device, "bytes", case.soup_on("cpu").to_numpy(), rows_each=1)


class PackedKernel(_Kernel):
    name = "packed kernel"

    def __init__(self, case: Case, device: Device) -> None:
        super().__init__(case, device, "packed", packed_soup(case), _PACKED_ROWS)
