"""Choose a writer by a file's name."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from gpulife.atomic import atomic_write, check_writable
from gpulife.errors import InputError, notices, quote_path
from gpulife.formats import life106, macrocell_writer, npy, plaintext, png_writer, rle_writer
from gpulife.formats.compression import compressing
from gpulife.formats.records import PathLike, Snapshot
from gpulife.geometry import Grid
from gpulife.rules.rule import LIFE

Writer = Callable[[BinaryIO, Snapshot], None]

_TEXT_WRITERS: dict[str, Writer] = {
    ".rle": rle_writer.write,
    ".cells": plaintext.write,
    ".lif": life106.write,
    ".life": life106.write,
    ".mc": macrocell_writer.write,
}
_WRITERS = {**_TEXT_WRITERS, ".npy": npy.write, ".png": png_writer.write}


def check_output(where: PathLike, grid: Grid | None = None) -> None:
    """Refuse a path that cannot be written and, given the grid, a format or disk that cannot hold it."""
    path = Path(where)
    writer = _writer(path)
    if grid and writer is plaintext.write:
        plaintext.check_grid(grid)
    check_writable(path, grid.width * grid.height if grid and writer is npy.write else 0)


def write_file(where: PathLike, snapshot: Snapshot) -> None:
    check_output(where, snapshot.grid)
    path = Path(where)
    with (
        atomic_write(path) as raw,
        compressing(raw) if _is_gzip(path) else contextlib.nullcontext(raw) as file,
    ):
        _writer(path)(file, snapshot)
    if lost := _loss(_writer(path), snapshot):
        notices.warning("%s cannot hold %s. RLE can.", quote_path(path), lost)


def _loss(writer: Writer, snapshot: Snapshot) -> str | None:
    """What a pattern file would need, and lacks, to run on as the world does."""
    if writer is plaintext.write and snapshot.rule != LIFE:
        return "a rule, so it will open under Life unless one is given"
    if writer is life106.write and len(snapshot.rule.phases) == 2 and snapshot.generation % 2:
        return "the generation, and this B0 rule steps odd ones differently"
    return None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _writer(path: Path) -> Writer:
    writers, suffix = (_TEXT_WRITERS, Path(path.stem).suffix) if _is_gzip(path) else (_WRITERS, path.suffix)
    if suffix.lower() not in writers:
        raise InputError(
            f"Cannot tell a format from the name {quote_path(path)}. "
            "End it in .rle, .cells, .lif or .mc, with or without .gz, or in .npy or .png."
        )
    return writers[suffix.lower()]
