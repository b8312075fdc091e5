"""Find what a name stands for, and choose its reader by its content."""

import os
import sys
from pathlib import Path
from typing import BinaryIO

from gpulife.errors import InputError, either, quote_path
from gpulife.formats import apgcode, compression, hdf5_reader, npy, png_reader
from gpulife.formats.catalogue import CATALOGUE, look_up, nearest_names
from gpulife.formats.notes import Notes
from gpulife.formats.records import PathLike, Source
from gpulife.formats.sniffing import read_text
from gpulife.formats.streams import peek
from gpulife.formats.text import Text

_UNREADABLE = {
    (b"PK\x03\x04",): "a zip or .npz archive. Unpack it first",
    (compression.MAGIC,): "compressed with gzip twice. Unpack it first",
    (
        b"BZh",
        b"\xfd7zXZ",
        b"\x28\xb5\x2f\xfd",
        b"7z\xbc\xaf",
    ): "compressed, but not with gzip. Unpack it first",
    (b"GIF87a", b"GIF89a", b"\xff\xd8\xff"): "a GIF or JPEG picture. Save it as a black and white PNG",
}


class MissingSourceError(InputError, FileNotFoundError):
    pass


def open_source(where: PathLike) -> Source:
    """Read a file, standard input for "-", or else the built-in pattern or apgcode of that name."""
    name = "standard input" if where == "-" else quote_path(os.fspath(where))
    if where == "-" and sys.stdin is None:
        raise InputError("Cannot read standard input: it is closed.")
    if isinstance(where, str) and not os.path.isfile(where) and (source := _named(where, name)):  # noqa: PTH113
        return source
    try:
        # A Path would read "" as ".".
        with open(sys.stdin.fileno() if where == "-" else where, "rb", closefd=where != "-") as file:
            return _read(file, name, os.fspath(where) if where != "-" and Path(where).is_file() else None)
    except FileNotFoundError:
        nearest = either(nearest_names(Path(where).stem))
        advice = f"Did you mean {nearest}?" if nearest else "`gpulife patterns` lists the built-in ones."
        raise MissingSourceError(f"There is no file or built-in pattern named {name}. {advice}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None


def _named(word: str, name: str) -> Source | None:
    if known := look_up(word):
        entry = CATALOGUE[known]
        form, pattern, rule = "built-in", entry.pattern(), entry.rule
        notes = Notes(known, entry.discoverer, (entry.description,))
    elif apgcode.FORM.match(word):
        form, pattern, rule, notes = apgcode.NAME, apgcode.decode(word), None, Notes(word.lower())
    else:
        return None
    return Source(name, form, pattern, extent=(pattern.width, pattern.height), rule=rule, notes=notes)


def _read(file: BinaryIO, name: str, path: str | None) -> Source:
    start, file = peek(file)
    if start.startswith(compression.MAGIC):
        (start, file), path = peek(compression.expanded(file, name)), None
    if start.startswith(hdf5_reader.MAGIC):
        return hdf5_reader.read(file, name, path)
    if start.startswith(npy.MAGIC):
        return npy.read(file, name)
    if start.startswith(png_reader.MAGIC):
        return png_reader.read(file, name)
    for magics, kind in _UNREADABLE.items():
        if start.startswith(magics):
            raise InputError(f"{name} is {kind}.")
    return read_text(Text(file, start, name))
