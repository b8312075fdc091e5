"""Take cells from a user's array, a byte or more each, without ever copying all of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.bitmap import Bitmap
from gpulife.errors import InputError
from gpulife.geometry import Box, bands

_DLPACK_CPU = 1


def host_array(cells: Any) -> NDArray[Any]:
    """`cells` as a numpy array of a shape and type that can hold a grid. An array on a card is copied."""
    try:
        if isinstance(cells, np.ndarray) or not hasattr(cells, "__dlpack__"):
            array = np.asarray(cells)
        elif cells.__dlpack_device__()[0] == _DLPACK_CPU:
            array = np.from_dlpack(cells)
        else:
            array = np.from_dlpack(cells, device="cpu")
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"The cells cannot be read as an array: {error}") from error
    check_form(array.shape, array.dtype)
    return array


def check_form(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"The cells must be a 2-D array of rows and columns, not one of shape {shape}.")
    if dtype.kind not in "biuf":
        raise InputError(f"The cells must be booleans or the numbers 0 and 1, not of type {dtype.name}.")


def pack_checked(cells: NDArray[Any], x: int, y: int) -> Bitmap:
    """Pack the part of an array that starts at (x, y), refusing values other than 0 and 1."""
    alive = cells == 1
    if np.count_nonzero(alive) != np.count_nonzero(cells):
        row, column = np.argwhere(cells != alive)[0]
        raise InputError(
            f"The cell at row {y + row}, column {x + column} is {cells[row, column]}, not 0 or 1. "
            "If every other value means alive, use `cells != 0`."
        )
    return Bitmap.pack(alive, x, y)


def bitmaps_of(cells: NDArray[Any]) -> Iterator[Bitmap]:
    for x, y, width, height in bands(Box(0, 0, cells.shape[1], cells.shape[0])):
        yield pack_checked(cells[y : y + height, x : x + width], x, y)
