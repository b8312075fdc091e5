"""Cells that stay on a disk until they are wanted, so that a huge grid is never in memory twice."""

import errno
import os
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.run_lengths import Runs
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.errors import TooLargeError, quote_path

_ROOM_LEFT_ON_THE_DISK = 256 << 20


@dataclass(frozen=True, eq=False)
class Spilled:
    box: Box
    cell_count: int
    fetch: Callable[[], Iterator[Bitmap | Runs | Tiles]]
    top_state: int = 1

    def __reduce__(self) -> Any:
        """Pickle the cells, since the file cannot go to another process. They are spilled again there."""
        return _spilled, (list(self.fetch()),)

    def population(self) -> int:
        return self.cell_count

    def highest_state(self) -> int:
        return self.top_state

    def fewest_tiles(self) -> int:
        return self.cell_count // SIDE**2

    def bitmaps(self) -> Iterator[Bitmap]:
        for piece in self.fetch():
            yield from (piece,) if isinstance(piece, Bitmap) else piece.bitmaps()

    def tiles(self, dx: int, dy: int, layer: int = 0) -> Iterator[Tiles]:
        for piece in self.fetch():
            if isinstance(piece, Bitmap):
                yield Tiles.of_bitmap(piece.layer(layer).moved(dx, dy))
            elif isinstance(piece, Runs):
                yield from piece.tiles(dx, dy, layer)
            elif not layer:
                yield piece.moved(dx, dy)


class SpillFile:
    """A temporary file with no name, to which pieces of a pattern are added."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._box: Box | None = None
        self._top_state = 1
        self._population, self._extents, self._lock = 0, list[tuple[int, int]](), threading.Lock()

    def add(self, piece: Bitmap | Runs) -> None:
        folder, data = tempfile.gettempdir(), pickle.dumps(piece, pickle.HIGHEST_PROTOCOL)
        self._extents.append((len(data), self._file.tell()))
        try:
            if shutil.disk_usage(folder).free < _ROOM_LEFT_ON_THE_DISK or self._file.write(data) < len(data):
                raise OSError(errno.ENOSPC, "The disk is full")
        except OSError as error:
            raise TooLargeError(
                f"So large a pattern is read through a temporary file in {quote_path(folder)}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        self._box, self._population = enclosing([self._box, piece.box]), self._population + piece.population()
        self._top_state = max(self._top_state, piece.highest_state())

    def contents(self) -> Spilled:
        assert self._box
        return Spilled(self._box, self._population, self._fetch, self._top_state)

    def _fetch(self) -> Iterator[Bitmap | Runs]:
        for size, start in self._extents:
            yield pickle.loads(self._read(size, start))

    def _read(self, size: int, start: int) -> bytes:
        if hasattr(os, "pread"):  # forked processes share the file's position, so it must not be used
            return os.pread(self._file.fileno(), size, start)
        with self._lock:  # on Windows, which has no fork
            self._file.seek(start)
            return self._file.read(size)


def _spilled(pieces: list[Bitmap | Runs]) -> Spilled:
    spill_file = SpillFile()
    for piece in pieces:
        spill_file.add(piece)
    return spill_file.contents()
