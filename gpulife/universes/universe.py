"""Refuse a copy of cells that would not fit."""

from gpulife.cells.geometry import Box
from gpulife.errors import TooLargeError
from gpulife.system.resources import describe_bytes, require_array, require_host_memory

_LARGEST_COPY, _LARGEST_FRUGAL_COPY = 1 << 30, 1 << 25  # bytes


def check_copy(size: int, is_frugal: bool = False) -> None:
    if size > (_LARGEST_FRUGAL_COPY if is_frugal else _LARGEST_COPY):
        raise TooLargeError(f"A copy of the cells would take {describe_bytes(size)}.")
    require_host_memory("A copy of the cells", size, "")


def check_array(box: Box) -> None:
    require_array(box.width, box.height, "Read a smaller rectangle, or save to a file.")
