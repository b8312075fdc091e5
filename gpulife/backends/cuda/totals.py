"""The record in device memory to which kernels add a generation's figures."""

import numpy as np

from gpulife.backends.cuda.device import Device
from gpulife.backends.engine import Stats
from gpulife.cells.geometry import Box

# These are as in totals.cuh.
_RECORD = np.dtype("u8, u8, u8, u8, i4, i4, i4, i4")
_NOWHERE = 0x7FFFFFFF


class Totals:
    def __init__(self, device: Device) -> None:
        self._device, self.buffer = device, device.allocate(_RECORD.itemsize)

    def clear(self) -> None:
        self._device.zero(self.buffer)

    def read(self) -> Stats:
        """Wait for the kernels, and return what they have added since `clear`."""
        record = np.empty(1, _RECORD)
        self._device.download(self.buffer, record)
        population, births, deaths, fingerprint, left, top, right, bottom = record.item()
        left, top = _NOWHERE - left, _NOWHERE - top
        box = Box(left, top, right - left + 1, bottom - top + 1) if population else None
        return Stats(population, box, births, deaths, fingerprint)
