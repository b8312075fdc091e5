"""Choose a writer by a file's name."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from gpulife.cells.geometry import Box
from gpulife.cells.topology import MAX_SIDE, Grid, Topology
from gpulife.errors import InputError, notices, quote_path
from gpulife.formats import (
    hdf5_writer,
    life106,
    macrocell_writer,
    matrix,
    npy,
    plaintext,
    png_writer,
    rle_writer,
)
from gpulife.formats.compression import compressing
from gpulife.formats.header import GENERATION_DIGITS, MOST_COMMENT_LINES
from gpulife.formats.records import Export, PathLike
from gpulife.formats.rle_tokens import COUNT_DIGITS
from gpulife.formats.text import LONGEST_LINE
from gpulife.rules.rule import LIFE
from gpulife.system.atomic import atomic_write, check_writable

Writer = Callable[[BinaryIO, Export], None]

_LARGEST_DENSE_BOX = 1 << 32
_FIRST_UNREADABLE_GENERATION = 10**GENERATION_DIGITS
_HEADER_LINES, _HEADER_BYTES = 4, 2 * GENERATION_DIGITS  # a reader counts them among the comments
_TEXT_WRITERS: dict[str, Writer] = {
    ".rle": rle_writer.write,
    ".cells": plaintext.write,
    ".lif": life106.write,
    ".life": life106.write,
    ".mc": macrocell_writer.write,
    ".csv": matrix.write,
}
_WRITERS = {
    **_TEXT_WRITERS,
    ".npy": npy.write,
    ".png": png_writer.write,
    **dict.fromkeys(hdf5_writer.SUFFIXES, hdf5_writer.write),
}
_BYTES_PER_CELL: dict[Writer, int] = {npy.write: 1, matrix.write: 2}
_WIDEST: dict[Writer, int] = {plaintext.write: LONGEST_LINE, matrix.write: matrix.WIDEST}
_WITH_NOTES = (rle_writer.write, plaintext.write, life106.write, macrocell_writer.write, hdf5_writer.write)


def check_name(where: PathLike) -> None:
    _writer(Path(where))


def check_output(where: PathLike, grid: Topology | None = None) -> None:
    """Refuse a path that cannot be written and, given a grid, a format or disk that cannot hold it."""
    _check(Path(where), grid.box if isinstance(grid, Grid) else None)


def _check(path: Path, box: Box | None) -> None:
    writer = _writer(path)
    if box and box.width > _WIDEST.get(writer, box.width):
        raise _unfit(path, box, f"this format can be {_WIDEST[writer]:,} cells wide", ".rle or .mc")
    bytes_per_cell = 0 if _is_gzip(path) else _BYTES_PER_CELL.get(writer, 0)
    check_writable(path, box.width * box.height * bytes_per_cell if box else 0)


def _check_spread(path: Path, box: Box) -> None:
    """A few cells on the plane can span more than a format can hold, or read back."""
    writer, fits_rle = _writer(path), max(box.width, box.height) < 10**COUNT_DIGITS
    if writer in (npy.write, *_WIDEST) and box.width * box.height > _LARGEST_DENSE_BOX:
        limit = f"this format takes a byte or two a cell, and is limited to {_LARGEST_DENSE_BOX:,} cells"
        raise _unfit(path, box, limit, ".rle or .mc" if fits_rle else ".mc")
    if writer is npy.write and max(box.width, box.height) > MAX_SIDE:
        raise _unfit(
            path, box, f"an array is read as a grid, of up to {MAX_SIDE:,} cells a side", ".rle or .mc"
        )
    if writer is rle_writer.write and not fits_rle:
        raise _unfit(path, box, f"a count in RLE can have {COUNT_DIGITS} digits", ".mc")
    if writer is life106.write and max(-box.x, -box.y, box.x + box.width, box.y + box.height) >= 10**18:
        raise _unfit(path, box, "a coordinate in Life 1.06 can have 18 digits", ".mc")
    _check(path, box)


def _check_readable(path: Path, export: Export) -> None:
    """Refuse to write a position or a generation that would not be read back."""
    if _writer(path) in (rle_writer.write, macrocell_writer.write, hdf5_writer.write):
        if export.generation >= _FIRST_UNREADABLE_GENERATION:
            raise InputError(
                f"Cannot write {quote_path(path)}: its generation can have {GENERATION_DIGITS:,} digits."
            )
        if not export.grid.holds(box := export.whole_box(), export.generation):
            raise _unfit(path, box, "that is past the plane's end", ".cells, which has no position")


def _unfit(path: Path, box: Box, limit: str, others: str) -> InputError:
    return InputError(
        f"Cannot write {quote_path(path)}: the cells span {box.width}x{box.height} from ({box.x}, {box.y}), "
        f"but {limit}. Use {others}."
    )


def write_file(where: PathLike, export: Export, is_only_writer: bool = False) -> None:
    path = Path(where)
    (_check if isinstance(export.grid, Grid) else _check_spread)(path, export.whole_box())
    _check_readable(path, export)
    notes = export.notes.within(MOST_COMMENT_LINES - _HEADER_LINES, LONGEST_LINE - _HEADER_BYTES)
    if notes != export.notes and _writer(path) in _WITH_NOTES:
        notices.warning("%s cannot hold all the comments, so the last are left out.", quote_path(path))
        export = replace(export, notes=notes)
    with (
        atomic_write(path, is_only_writer) as raw,
        compressing(raw) if _is_gzip(path) else contextlib.nullcontext(raw) as file,
    ):
        _writer(path)(file, export)
    if lost := _loss(_writer(path), export):
        notices.warning("%s cannot hold %s. RLE can.", quote_path(path), lost)


def _loss(writer: Writer, export: Export) -> str | None:
    """What a pattern file would need, and lacks, to run on as the world does."""
    if writer in (plaintext.write, matrix.write):
        has_rule, has_grid = export.rule != LIFE, isinstance(export.grid, Grid)
        lost = " or ".join(["a rule"] * has_rule + ["a grid"] * has_grid)
        instead = " ".join(["under Life"] * has_rule + ["on the infinite plane"] * has_grid)
        return lost and f"{lost}, so by default it will open {instead}"
    if writer is life106.write and export.rule.period == 2 and export.generation % 2:
        return "the generation, and this B0 rule steps odd ones differently"
    return None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _writer(path: Path) -> Writer:
    writers, suffix = (_TEXT_WRITERS, Path(path.stem).suffix) if _is_gzip(path) else (_WRITERS, path.suffix)
    if suffix.lower() not in writers:
        raise InputError(
            f"Cannot tell a format from the name {quote_path(path)}. "
            "End it in .rle, .cells, .lif, .mc or .csv, with or without .gz, or in .npy, .png or .h5."
        )
    return writers[suffix.lower()]
