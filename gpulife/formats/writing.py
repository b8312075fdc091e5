"""Choose a format by a file's name, refuse what would not read back, and write the file."""

import contextlib
import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from gpulife.cells.geometry import Box
from gpulife.cells.quadtree import HIGHEST_LEVEL_IN_A_FILE
from gpulife.cells.topology import Grid, Topology
from gpulife.errors import InputError, abridged, either, notices, quote, quote_path
from gpulife.formats import rle
from gpulife.formats.compression import compressing
from gpulife.formats.header import GENERATION_DIGITS, MOST_COMMENT_LINES
from gpulife.formats.protocol import BinaryFormat, TextFormat, Writer
from gpulife.formats.records import Export, PathLike
from gpulife.formats.registry import BINARY_FORMATS, FORMATS, TEXT_FORMATS
from gpulife.formats.text import LONGEST_LINE
from gpulife.rules.grids import is_too_small_to_spell
from gpulife.rules.rule import LIFE, Rule
from gpulife.system.atomic import atomic_write, check_writable
from gpulife.system.defaults import STANDARD_OUTPUT

_LARGEST_DENSE_BOX = 1 << 32
_FIRST_UNREADABLE_GENERATION = 10**GENERATION_DIGITS
_HEADER_LINES, _HEADER_BYTES = 4, 2 * GENERATION_DIGITS  # a reader counts them among the comments


def write_file(where: PathLike, export: Export, is_only_writer: bool = False) -> None:
    path, box = Path(where), export.whole_box()
    writer = _writer(path)
    _check_states(path, export.rule)
    # A few cells on the plane can span more than any disk holds.
    if writer.is_dense and not isinstance(export.grid, Grid) and box.width * box.height > _LARGEST_DENSE_BOX:
        limit = f"this format takes a byte or two a cell, and is limited to {_LARGEST_DENSE_BOX:,} cells"
        raise _unfit(path, box, limit)
    _check_box(path, box)
    if writer.holds_generation and export.generation >= _FIRST_UNREADABLE_GENERATION:
        raise InputError(
            f"Cannot write {quote_path(path)}: its generation can have {GENERATION_DIGITS:,} digits."
        )
    if export.tree and writer.holds_trees:
        if max(-box.x, -box.y, box.x + box.width, box.y + box.height) >> HIGHEST_LEVEL_IN_A_FILE - 2:
            raise InputError(
                f"Cannot write {quote_path(path)}: the cells must lie within 2^{HIGHEST_LEVEL_IN_A_FILE - 2}."
            )
    elif writer.holds_generation and not export.grid.holds(box, export.generation):
        others = ".mc or .h5" if export.tree else ".cells, which has no position"
        raise _unfit(path, box, "that is past the plane's end for this format", others)
    notes = export.notes.within(MOST_COMMENT_LINES - _HEADER_LINES, LONGEST_LINE - _HEADER_BYTES)
    if writer.holds_notes and notes != export.notes:
        notices.warning("%s cannot hold all the comments, so the last are left out.", quote_path(path))
        export = replace(export, notes=notes)
    with _opened(path, is_only_writer) as file:
        writer.write(file, export)
    if lost := writer.loss(export):
        notices.warning("%s cannot hold %s. RLE can.", quote_path(path), lost)
    if writer.spells_grid and is_too_small_to_spell(export.rule, export.grid):
        message = "%s will open with sides of at least twice the rule's range. A .h5 file keeps the %s grid."
        notices.warning(message, quote_path(path), export.grid)


class _Printer(io.BytesIO):
    """Standard output as a binary file. In a notebook it has no buffer to write bytes to."""

    def write(self, data: Any) -> int:
        sys.stdout.write(str(data, "utf-8"))
        return len(data)


@contextlib.contextmanager
def _opened(path: Path, is_only_writer: bool) -> Iterator[BinaryIO]:
    if str(path) == STANDARD_OUTPUT:
        yield _Printer()
        sys.stdout.flush()
        return
    with (
        atomic_write(path, is_only_writer) as raw,
        compressing(raw) if _is_gzip(path) else contextlib.nullcontext(raw) as file,
    ):
        yield file


def check_name(where: PathLike) -> None:
    """Refuse a name that gives no format."""
    _writer(Path(where))


def check_output(where: PathLike, grid: Topology | None = None, rule: Rule = LIFE) -> None:
    """Refuse a path that cannot be written, and a format or disk that cannot hold that grid or rule."""
    _check_states(Path(where), rule)
    _check_box(Path(where), grid.box if isinstance(grid, Grid) else Box(0, 0, 0, 0))


def _check_states(path: Path, rule: Rule) -> None:
    if rule.states > 2 and not _writer(path).holds_states:
        others = either(
            [each.writer.suffixes[0] for each in FORMATS if each.writer and each.writer.holds_states]
        )
        raise InputError(
            f"Cannot write {quote_path(path)}: its format has two states, and {quote(rule)} has "
            f"{rule.states}. Use {others}."
        )


def _check_box(path: Path, box: Box) -> None:
    writer = _writer(path)
    if limit := writer.limit(box):
        raise _unfit(path, box, limit)
    if str(path) != STANDARD_OUTPUT:
        check_writable(path, 0 if _is_gzip(path) else box.width * box.height * writer.bytes_per_cell)


def _unfit(path: Path, box: Box, limit: str, others: str = "") -> InputError:
    others = others or (".mc" if rle.WRITER.limit(box) else ".rle or .mc")
    x, y, width, height = map(abridged, box)
    return InputError(
        f"Cannot write {quote_path(path)}: the cells span {width}x{height} from ({x}, {y}), "
        f"but {limit}. Use {others}."
    )


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _writer(path: Path) -> Writer:
    if str(path) == STANDARD_OUTPUT:
        return rle.WRITER
    suffix = Path(path.stem).suffix if _is_gzip(path) else path.suffix
    for each in TEXT_FORMATS if _is_gzip(path) else FORMATS:
        if each.writer and suffix.lower() in each.writer.suffixes:
            return each.writer
    raise InputError(
        f"Cannot tell a format from the name {quote_path(path)}. End it in {_suffixes(TEXT_FORMATS)}, "
        f"with or without .gz, or in {_suffixes(BINARY_FORMATS)}."
    )


def _suffixes(formats: Sequence[TextFormat | BinaryFormat]) -> str:
    return either([each.writer.suffixes[0] for each in formats if each.writer])
