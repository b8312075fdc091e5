"""Choose a reader by a file's content, and a writer by its name."""

import codecs
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from gpulife.atomic import atomic_write, check_writable
from gpulife.errors import InputError, quote_path
from gpulife.formats import npy, png, rle_reader, rle_writer
from gpulife.formats.records import Snapshot, Source, centred
from gpulife.geometry import Grid
from gpulife.patterns.catalogue import look_up

PathLike = str | os.PathLike[str]

_WRITERS: dict[str, Callable[[BinaryIO, Snapshot], None]] = {
    ".rle": rle_writer.write,
    ".npy": npy.write,
    ".png": png.write,
}
_UNREADABLE = {
    b"\x1f\x8b": "compressed with gzip",
    b"PK\x03\x04": "a zip or .npz archive",
    b"\x89PNG": "a picture",
}


class MissingSourceError(InputError, FileNotFoundError):
    pass


def open_source(where: PathLike) -> Source:
    """Read a file, standard input for "-", or else the built-in pattern of that name."""
    name = quote_path(os.fspath(where))
    if where == "-":
        if sys.stdin is None:
            raise InputError("Cannot read standard input: it is closed.")
        return _read(open(sys.stdin.fileno(), "rb", closefd=False), "standard input")
    if isinstance(where, str) and (entry := look_up(where)) and not Path(where).is_file():
        pattern = entry.pattern()
        return Source(name, pattern, centred(pattern.width, pattern.height))
    try:
        return _read(open(os.fspath(where), "rb"), name)  # noqa: PTH123 (a Path would read "" as ".")
    except FileNotFoundError:
        raise MissingSourceError(
            f"There is no file or built-in pattern named {name}. `gpulife patterns` lists the built-in ones."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back. A pipe cannot seek, and a peek at one may come up short."""

    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or self._rest.readinto1(buffer)


def _read(stream: io.BufferedReader, name: str) -> Source:
    """Read the file, and close it."""
    with stream:
        start = stream.read(8)
        file = io.BufferedReader(_Rewound(start, stream))
        if start.startswith(npy.MAGIC):
            return npy.read(file, name)
        for magic, kind in _UNREADABLE.items():
            if start.startswith(magic):
                raise InputError(f"{name} is {kind}, and only RLE and .npy can be read.")
        # Only comments can hold other than ASCII, so Latin-1 and its kin need no guessing.
        with io.TextIOWrapper(file, _encoding(start), errors="replace") as text:
            return rle_reader.read(text, name)


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:4:2] == b"\0\0":
        return "utf-16-le"
    return "utf-16-be" if start[0:3:2] == b"\0\0" else "utf-8-sig"


def check_output(where: PathLike, grid: Grid | None = None) -> None:
    """Refuse a path that cannot be written and, given the grid, a disk that cannot hold it."""
    path = Path(where)
    is_npy = _writer(path) is npy.write
    check_writable(path, grid.width * grid.height if grid and is_npy else 0)


def write_file(where: PathLike, snapshot: Snapshot) -> None:
    check_output(where, snapshot.grid)
    with atomic_write(Path(where)) as file:
        _writer(Path(where))(file, snapshot)


def _writer(path: Path) -> Callable[[BinaryIO, Snapshot], None]:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(
            f"Cannot tell a format from the name {quote_path(path)}. End it in .rle, .npy or .png."
        )
    return _WRITERS[path.suffix.lower()]
