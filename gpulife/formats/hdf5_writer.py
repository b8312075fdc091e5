"""Write a checkpoint, in the layout that docs/huge-grids.md gives."""

import io
import json
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from itertools import product
from typing import Any, BinaryIO

import numpy as np

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import BAND_CELLS, Box, ceil_div, overlap, round_up
from gpulife.cells.tiles import SIDE
from gpulife.cells.topology import Grid
from gpulife.formats.records import Export
from gpulife.system.resources import usable_cores
from gpulife.system.signals import deferred_signals

SUFFIXES = (".h5", ".hdf5")
FORMAT, VERSION = b"gpulife checkpoint", 1

_FILTERS = {"compression": "gzip", "compression_opts": 1, "fletcher32": True}
_WIDEST_CHUNK = 1 << 20  # in cells
_PATCHES_PER_CHUNK = 1024
_MOST_THREADS = 16  # each has a few chunks in hand
_SAMPLE_BYTES, _WORTH_PACKING = 1 << 14, 0.8
_SKIPS_GZIP = 1  # a mask of filters


def write(file: BinaryIO, export: Export) -> None:
    import h5py

    careful, box, grid = _Careful(file), export.bounding_box(), export.grid
    # From 1.10 on, HDF5's own structures have checksums, except for strings of varying length.
    with deferred_signals() as deliver_signals, h5py.File(careful, "w", libver=("v110", "v110")) as root:

        def pause() -> None:
            careful.raise_any_error()
            deliver_signals()

        if isinstance(grid, Grid):
            root.attrs.update(width=grid.width, height=grid.height)
            population = _write_grid(root, export.read, grid, box, pause)
        else:
            population = _write_plane(root, export, pause)
        words = {
            "format": FORMAT,
            "rule": str(export.rule),
            "edges": grid.edges,
            "generation": str(export.generation),
        }
        root.attrs.update({name: np.bytes_(text) for name, text in words.items()})
        root.attrs.update(
            version=VERSION, population=population, bounding_box=np.array(box or (0, 0, 0, 0), "<i8")
        )
        about = json.dumps({**asdict(export.notes), "run": export.run}).encode()
        root.create_dataset("about", data=np.frombuffer(about, np.uint8), **_FILTERS)
    careful.raise_any_error()


def _write_grid(
    root: Any, read: Callable[[Box], Bitmap], grid: Grid, live: Box | None, pause: Callable[[], None]
) -> int:
    """HDF5 would compress on one thread, so it is handed finished chunks. Empty ones are left out."""
    width = min(grid.width, _WIDEST_CHUNK)
    shape = min(grid.height, BAND_CELLS // round_up(width, 64)), ceil_div(width, 8)
    cells = root.create_dataset(
        "cells", (grid.height, ceil_div(grid.width, 8)), "u1", chunks=shape, **_FILTERS
    )
    threads, population = min(usable_cores(), _MOST_THREADS), 0
    waiting: deque[tuple[Box, Future[tuple[int, bytes, int]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for box in (*_chunks_under(live, width, shape[0], grid), None):
            if box:
                waiting.append((box, pool.submit(_chunk, read(box), shape)))
            while len(waiting) > (threads if box else 0):
                (x, y, *_), future = waiting.popleft()
                count, data, skipped = future.result()
                if count:
                    cells.id.write_direct_chunk((y, x // 8), data, skipped)
                population += count
                pause()
    return population


def _chunks_under(live: Box | None, width: int, height: int, grid: Grid) -> Iterator[Box]:
    if live:
        tops = range(live.y // height * height, live.y + live.height, height)
        for y, x in product(tops, range(live.x // width * width, live.x + live.width, width)):
            yield overlap(Box(x, y, width, height), grid.box)


def _chunk(bitmap: Bitmap, shape: tuple[int, int]) -> tuple[int, bytes, int]:
    """The population, the bytes as they are stored, and the filters that were skipped."""
    if not (population := bitmap.population()):
        return 0, b"", 0
    chunk, row_bytes = np.zeros(shape, np.uint8), ceil_div(bitmap.box.width, 8)
    chunk[: bitmap.box.height, :row_bytes] = bitmap.words.view(np.uint8)[:, :row_bytes]
    # A young soup is nearly noise, and packing it would take ten times as long as writing it.
    sample = chunk.ravel()[:: max(1, chunk.size // _SAMPLE_BYTES) | 1].tobytes()
    is_packed = len(_deflated(sample)) < _WORTH_PACKING * len(sample)
    data = _deflated(chunk.data) if is_packed else chunk.tobytes()
    return population, data + fletcher32(data), 0 if is_packed else _SKIPS_GZIP


def _deflated(data: bytes | memoryview) -> bytes:
    """Ash has few repeats but runs of zeros, and looking for others would only take time."""
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(data) + packer.flush()


def fletcher32(data: bytes) -> bytes:
    """HDF5's form: sums of big-endian 16-bit words, in which only nothing at all gives 0."""
    words = np.frombuffer(data.ljust(round_up(len(data), 2048), b"\0"), ">u2").reshape(-1, 1024)
    rows, columns = (words.sum(axis=axis, dtype=np.uint32).astype(np.uint64) for axis in (1, 0))
    first = int(rows.sum())
    places = 1024 * int(rows @ np.arange(len(rows), dtype=np.uint64)) + int(
        columns @ np.arange(1024, dtype=np.uint64)
    )
    low, high = (
        total and (total - 1) % 65535 + 1 for total in (first, ceil_div(len(data), 2) * first - places)
    )
    return (high << 16 | low).to_bytes(4, "little")


def _write_plane(root: Any, export: Export, pause: Callable[[], None]) -> int:
    corners, patches = (
        root.create_dataset(
            name, (0, *shape), kind, maxshape=(None, *shape), chunks=(_PATCHES_PER_CHUNK, *shape), **_FILTERS
        )
        for name, shape, kind in (("corners", (2,), "<i8"), ("patches", (SIDE, SIDE // 8), "u1"))
    )
    assert export.tiles
    population = 0
    for tiles in filter(len, export.tiles()):
        places, rows = SIDE * np.stack((tiles.x, tiles.y), axis=1), tiles.rows[..., None].view(np.uint8)
        for dataset, values in ((corners, places), (patches, rows[..., : SIDE // 8])):
            dataset.resize(len(dataset) + len(values), axis=0)
            dataset[-len(values) :] = values
        population += tiles.population()
        pause()
    return population


class _Careful(io.RawIOBase):
    """HDF5 cannot always close a file after a failed write. So it is never told, and the error is kept."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._place, self._size = file, 0, 0
        self._error: OSError | None = None

    def raise_any_error(self) -> None:
        if self._error:
            raise self._error

    def _do(self, action: Callable[[], int]) -> int:
        try:
            if not self._error:
                self._file.seek(self._place)
                return action()
        except OSError as error:
            self._error = error
        return 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        count = self._do(lambda: self._file.readinto(buffer))  # type: ignore[attr-defined]
        self._place += count
        return count

    def write(self, data: Any) -> int:
        self._do(lambda: self._file.write(data))
        self._place += (size := memoryview(data).nbytes)
        self._size = max(self._size, self._place)
        return size

    def truncate(self, size: int | None = None) -> int:
        self._size = self._place if size is None else size
        return self._do(lambda: self._file.truncate(self._size))
