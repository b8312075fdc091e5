"""Arrays in the emulator's memory that say they are on a GPU. Their DLPack capsules are numpy's own."""

import ctypes
from types import ModuleType

import numpy as np

_TYPE_CODE_AT, _HEADER_BYTES, _BFLOAT = 20, 32, 4  # as dlpack.h lays them out
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class GpuArray:
    """An array of a library that gpulife knows nothing about."""

    def __init__(self, cells, dtype=None, device=0):
        self.cells, self.shape, self.dtype, self.device = (
            cells,
            cells.shape,
            dtype or cells.dtype.name,
            device,
        )
        self.streams = []  # on which it has been asked for, and "host" for each copy to the host

    def __getitem__(self, index):
        return type(self)(self.cells[index], self.dtype, self.device)

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.streams.append("host" if dl_device else stream)
        capsule = self.cells.__dlpack__(max_version=max_version)
        if self.dtype == "bfloat16":
            tensor = _pointer_in(capsule, b"dltensor_versioned") + _HEADER_BYTES
            ctypes.c_uint8.from_address(tensor + _TYPE_CODE_AT).value = _BFLOAT
        return capsule


class OwnArray(GpuArray):
    """It stands for CuPy's."""


class StandardArray(GpuArray):
    """Like JAX's, it has a namespace with a stream of its own, and a capsule from before DLPack 1.0."""

    STREAM = 99

    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)

    def __array_namespace__(self, api_version=None):
        def from_dlpack(array):
            array.__dlpack__(stream=self.STREAM)
            result = StandardArray(array.cells)
            result.streams = array.streams
            return result

        namespace = ModuleType("standard")
        namespace.from_dlpack = from_dlpack
        return namespace


def on_gpu(gpu, cells, kind=OwnArray, dtype=None):
    """Copy an array into guarded memory."""
    cells = np.asarray(cells)
    return kind(gpu.send(cells).bytes.view(cells.dtype).reshape(cells.shape), dtype)
