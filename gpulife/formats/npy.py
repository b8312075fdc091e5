"""numpy's .npy: a whole grid, indexed [row, column]. It is never unpickled."""

import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from gpulife.cells.bitmap import Bitmap, check_form, pack_checked
from gpulife.cells.geometry import BAND_CELLS, Box, bands
from gpulife.cells.topology import MAX_SIDE, Grid
from gpulife.errors import InputError, notices
from gpulife.formats.header import ADVICE_ON_STATES
from gpulife.formats.protocol import BinaryFormat, Writer
from gpulife.formats.records import Export, Source, states_loss, surface_loss, whole_grid
from gpulife.system.resources import require_host_memory


def read(file: BinaryIO, name: str, path: str | None, states: int) -> Source:
    try:
        (height, width), by_columns, dtype = _read_header(file)
        grid = Grid(width, height, "torus")
        require_host_memory(f"The {grid} grid in {name}", width * height // 8)
        source = whole_grid(name, "npy", grid, _bitmaps(file, grid, by_columns, dtype, states))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if file.read(1):
        notices.warning("%s goes on past its %s array. The rest is ignored.", name, grid)
    return source


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        major, _ = np.lib.format.read_magic(file)
        reader = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):
            shape, by_columns, dtype = reader(file)
    except OSError:
        raise
    except Exception:  # the header is a Python literal, and a damaged one fails in many ways
        raise InputError("Its .npy header is damaged.") from None
    check_form(shape, dtype)
    return shape, by_columns, dtype


def _bitmaps(
    file: BinaryIO, grid: Grid, by_columns: bool, dtype: np.dtype[Any], states: int
) -> Iterator[Bitmap]:
    stored = Box(0, 0, grid.height, grid.width) if by_columns else grid.box
    for box in bands(stored, BAND_CELLS // dtype.itemsize):
        size = box.width * box.height * dtype.itemsize
        data = file.read(size)
        if len(data) < size:
            raise InputError(f"It is cut short: its header promises {grid} cells.")
        cells = np.frombuffer(data, dtype).reshape(box.height, box.width)
        cells, x, y = (cells.T, box.y, box.x) if by_columns else (cells, box.x, box.y)
        try:
            yield pack_checked(cells, x, y, states)
        except InputError as error:
            raise InputError(f"{error} {ADVICE_ON_STATES}") from None


def write(file: BinaryIO, export: Export) -> None:
    box = export.whole_box()
    header = {"descr": "|u1", "fortran_order": False, "shape": (box.height, box.width)}
    np.lib.format.write_array_header_1_0(file, header)
    for band in bands(box):
        file.write(export.read(band).unpack().data)


def _limit(box: Box) -> str | None:
    fits = max(box.width, box.height) <= MAX_SIDE
    return None if fits else f"an array is read as a grid, of up to {MAX_SIDE:,} cells a side"


def _loss(export: Export) -> str | None:
    return surface_loss(export) or states_loss(export)


_WRITER = Writer(
    (".npy",), write, holds_states=True, is_dense=True, bytes_per_cell=1, limit=_limit, loss=_loss
)
FORMAT = BinaryFormat(np.lib.format.MAGIC_PREFIX, read, _WRITER)
