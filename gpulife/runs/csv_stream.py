"""A CSV file that can be read while it grows, and that ends in a whole row whatever happens."""

import contextlib
import io
import os
import sys
import time
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from gpulife.errors import InputError, notices, quote_path
from gpulife.system.atomic import atomic_write, check_writable, try_lock
from gpulife.system.signals import deferred_signals

_SECONDS_BETWEEN_WRITES = 0.2


def check_csv(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so {quote_path(path)} must end in .csv.")
    check_writable(path)
    if path.exists():
        _locked(path).close()


def _locked(path: Path) -> io.FileIO:
    """Open a table for this run alone. It is made if it is missing, so that two new runs meet here too."""
    file = open(path, "r+b", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o666))  # noqa: SIM115
    if try_lock(file) is False or not _is_at(path, file):
        file.close()
        raise InputError(f"Another run is writing {quote_path(path)}. Let it end, or name another file.")
    return file


def _is_at(path: Path, file: io.FileIO) -> bool:
    return path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))


def _replaced(path: Path, heading: str) -> io.FileIO:
    with _locked(path) as old:
        if os.fstat(old.fileno()).st_size > len(heading):
            notices.warning("Replacing the rows that %s already has.", quote_path(path))
        if sys.platform == "win32":  # it cannot replace an open file
            old.close()
        with atomic_write(path) as new:
            new.write(heading.encode())
    return _locked(path)


class CsvStream:
    def __init__(self, path: Path, columns: Iterable[str] | None) -> None:
        """Replace any older file or, with no columns, carry it on. No other run can then write it."""
        self._path = path
        self._file = _locked(path) if columns is None else _replaced(path, f"{','.join(columns)}\n")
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
        """Drop all but the first so many rows."""
        self.flush()
        with self._path.open("rb") as lines:
            self._size = sum(map(len, islice(lines, 1 + rows)))
        self._file.truncate(self._size)

    def sync(self) -> None:
        self.flush()
        os.fsync(self._file.fileno())

    def release(self) -> None:
        """Let other runs have the file, without trying to write what is still waiting."""
        self._file.close()

    def close(self) -> None:
        with self._file:
            self.sync()
            if not _is_at(self._path, self._file):
                notices.warning("%s was moved or replaced during the run.", quote_path(self._path))


def checksum(path: Path, rows: int) -> int | None:
    """Return a checksum of the heading and the first so many rows, or None if there are fewer."""
    count = total = 0
    with contextlib.suppress(OSError), path.open("rb") as lines:
        for line in islice(lines, 1 + rows):
            count, total = count + 1, zlib.crc32(line, total)
    return total if count == 1 + rows else None
