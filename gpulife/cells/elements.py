"""How a cell is held in an element of someone's array. Kernels see only its bits, whatever its type."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpulife.errors import InputError


class Element(NamedTuple):
    size: int  # in bytes
    one: int  # the bits of a live cell
    sign: int  # the bit that is set in a float's -0.0, which is dead. It is 0 for other types


BFLOAT16 = Element(2, one=0x3F80, sign=0x8000)


@cache
def element_of(dtype: np.dtype[Any]) -> Element:
    if dtype.name == "bfloat16":  # JAX's
        return BFLOAT16
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise InputError(f"The cells must be booleans or the numbers 0 and 1, not of type {dtype.name}.")
    one, sign = np.array([1, -0.0]).astype(dtype).view(f"u{dtype.itemsize}").tolist()
    return Element(dtype.itemsize, one, sign)
