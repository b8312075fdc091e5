"""Reading where another library's array lies from its DLPack capsule.

numpy refuses a GPU's memory, and CuPy reads neither the read-only flag nor, without ml_dtypes, bfloat16.
The capsule is never marked as used, so its own destructor tells the library when it is dropped.
"""

import ctypes
import math
from itertools import accumulate
from operator import mul
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.elements import BFLOAT16, Element, element_of
from gpulife.errors import InputError

_CUDA, _MANAGED = 2, 13
_READ_ONLY = 1 | 2  # the second flag marks a copy, and what is written to that is lost
_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_MOST_WORK = 1 << 16  # of numpy's search for a shared byte, which can take exponential time


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# These have prototypes of their own, since other packages set those of `pythonapi`.
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exported(NamedTuple):
    capsule: object  # it keeps the memory alive
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: str
    element: Element
    is_read_only: bool

    def is_same_as(self, other: "Exported") -> bool:
        """Tell whether both have the same elements in the same order."""
        mine, theirs = (
            [axis for axis in zip(each.shape, each.strides, strict=True) if axis[0] > 1]
            for each in (self, other)
        )
        return (self.address, mine) == (other.address, theirs)

    def may_overlap(self, other: "Exported") -> bool:
        try:
            return np.shares_memory(_outline(self), _outline(other), max_work=_MOST_WORK)  # type: ignore[arg-type]
        except np.exceptions.TooHardError:
            return True


def _outline(array: Exported) -> NDArray[Any]:
    """Return a numpy array at the same addresses, which must never be read."""
    layout = {"shape": array.shape, "strides": array.strides, "typestr": f"|V{array.element.size}"}
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"data": (array.address, True)}))


def gpu_holding(array: Any) -> int | None:
    """Return the number of the NVIDIA GPU that an array is on, or None if it is anything else."""
    if not hasattr(array, "__dlpack_device__"):
        return None
    try:
        kind, number = array.__dlpack_device__()
    except (BufferError, ValueError, RuntimeError) as error:  # such as JAX's, when it is on several
        raise InputError(f"The cells cannot be read as an array: {error}") from error
    return int(number) if kind in (_CUDA, _MANAGED) else None


def export(array: Any, stream: int | None) -> Exported:
    """Describe an array. Its library makes that stream wait for whatever is still writing it."""
    try:
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # from before DLPack 1.0
            capsule = array.__dlpack__(stream=stream)
        name = _name_of(capsule)
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"The cells cannot be read as an array: {error}") from error
    if name == b"dltensor_versioned":
        versioned = _Versioned.from_address(_pointer_in(capsule, name))
        if versioned.version[0] != 1:
            raise InputError(f"The array uses DLPack {versioned.version[0]}, and only 1 can be read.")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _Tensor.from_address(_pointer_in(capsule, b"dltensor")), 0
    dtype = "bool" if tensor.code == _BOOL else f"{_TYPE_NAMES.get(tensor.code, '')}{tensor.bits}"
    if tensor.lanes != 1 or (dtype != "bfloat16" and dtype not in np.sctypeDict):
        shown = getattr(array, "dtype", dtype)
        raise InputError(f"The cells must be booleans or the numbers 0 and 1, not of type {shown}.")
    element = BFLOAT16 if dtype == "bfloat16" else element_of(np.dtype(dtype))
    shape, address = tuple(tensor.shape[: tensor.ndim]), tensor.data + tensor.byte_offset
    if address % element.size and math.prod(shape):
        raise InputError(f"The array's elements are not aligned to their {element.size} bytes. Copy it.")
    steps = tensor.strides[: tensor.ndim] if tensor.strides else _compact_strides(shape)
    strides = tuple(step * element.size for step in steps)
    return Exported(capsule, address, shape, strides, dtype, element, bool(flags & _READ_ONLY))


def _compact_strides(shape: tuple[int, ...]) -> list[int]:
    return [*accumulate(reversed(shape), mul, initial=1)][-2::-1]
