"""A CSV file that can be read while it grows, and that ends in a whole row whatever happens."""

import contextlib
import os
import time
import weakref
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from gpulife.atomic import atomic_write, check_writable
from gpulife.errors import InputError, quote_path
from gpulife.signals import deferred_signals

_SECONDS_BETWEEN_WRITES = 0.2


def check_csv(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so {quote_path(path)} must end in .csv.")
    check_writable(path)


class CsvStream:
    def __init__(self, path: Path, columns: Iterable[str] | None) -> None:
        """Any older file is replaced now or, with no columns, carried on."""
        if columns is not None:
            with atomic_write(path) as file:
                file.write(f"{','.join(columns)}\n".encode())
        self._path, self._file = path, path.open("r+b", buffering=0)
        weakref.finalize(self, self._file.close)  # after a failed write it is dropped, not closed
        self._size = self._file.seek(0, os.SEEK_END)
        self._waiting: list[str] = []
        self._written_at = -_SECONDS_BETWEEN_WRITES

    def add(self, lines: str) -> None:
        self._waiting.append(lines)
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        with deferred_signals():
            data, self._waiting = memoryview("".join(self._waiting).encode()), []
            try:
                self._file.seek(self._size)
                while data:
                    data = data[self._file.write(data) :]
            except OSError as error:
                with contextlib.suppress(OSError):
                    self._file.truncate(self._size)
                raise OSError(error.errno, error.strerror, str(self._path)) from None
            self._size, self._written_at = self._file.tell(), time.monotonic()

    def keep(self, rows: int) -> None:
        """Drop all after the first so many."""
        self.flush()
        with self._path.open("rb") as lines:
            self._size = sum(map(len, islice(lines, 1 + rows)))
        self._file.truncate(self._size)

    def sync(self) -> None:
        self.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self.sync()


def checksum(path: Path, rows: int) -> int | None:
    """Of the heading and the first so many rows, if it has them."""
    count = total = 0
    with contextlib.suppress(OSError), path.open("rb") as lines:
        for line in islice(lines, 1 + rows):
            count, total = count + 1, zlib.crc32(line, total)
    return total if count == 1 + rows else None
