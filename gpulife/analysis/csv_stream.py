"""A CSV file that can be read while it grows, and that ends in a whole row whatever happens."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable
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
    def __init__(self, path: Path, columns: Iterable[str]) -> None:
        """Any older file is replaced now."""
        with atomic_write(path) as file:
            self._size = file.write(f"{','.join(columns)}\n".encode())
        self._path, self._file = path, path.open("r+b", buffering=0)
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

    def cut_from(self, is_too_late: Callable[[bytes], bool]) -> None:
        """Drop the first such row and all after it."""
        self.flush()
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            lines.seek(0)
            self._size = len(lines.readline())
            for line in lines:
                if is_too_late(line):
                    break
                self._size += len(line)
        self._file.truncate(self._size)

    def close(self) -> None:
        with self._file:
            self.flush()
            os.fsync(self._file.fileno())
