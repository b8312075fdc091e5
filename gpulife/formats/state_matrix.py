"""A matrix of the numbers of states. It is only looked for under a rule that has more than two."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from gpulife.cells.bitmap import describe_states
from gpulife.cells.run_lengths import Runs
from gpulife.errors import quote
from gpulife.formats import life106
from gpulife.formats.boards import COMMENT, Lines, NotACellError, lines_of, read_rows
from gpulife.formats.head import Claim, Head, is_comment
from gpulife.formats.header import Header
from gpulife.formats.matrix import NAME, SEPARATORS, column_names, fields_of
from gpulife.formats.protocol import TextFormat
from gpulife.formats.records import Source
from gpulife.formats.text import Text

Split = Callable[[str], Sequence[str]]


def probe(head: Head, start: int) -> Claim | None:
    if head.states == 2:
        return None
    if all(map(life106.COORDINATES.match, head.rows(start))) and life106.probe(head, start):
        return None
    claims = [claim for separator in SEPARATORS if (claim := _claim(head, start, separator))]
    return min(claims, key=lambda claim: claim.is_damaged, default=None)


def _claim(head: Head, start: int, separator: str) -> Claim | None:
    names = column_names(head.untrimmed(start), separator)
    # Wireworld's 0,1,2,3 may well be cells, so bare numbers are names only if one of them is no state.
    is_headed = bool(names) and not all(name.isdecimal() and int(name) < head.states for name in names)
    has_labels, first = is_headed and not names[0], head.next_other(start) if is_headed else start
    split = partial(fields_of, separator, has_labels)
    rows = [split(head.untrimmed(index)) for index in head.body(first) if not is_comment(head[index])]
    if not any("".join(row).strip() for row in rows):
        return None
    if not _are_numbers(rows[0]):
        numbers = sum(_number(field) is not None for field in rows[0] if field)
        is_row = separator and len(rows[0]) > 2 and 2 * numbers > len(rows[0])
        return Claim(NAME, partial(_read, split), first, is_damaged=True) if is_row else None
    if not separator and any(" " in row for row in rows):
        return None
    is_whole, width = all(map(_are_numbers, rows)), max(map(len, rows))
    is_size = len(rows[0]) <= 2 and len(rows[0]) < width
    if is_size or (width == 1 and head[first].replace(",", "").isdecimal() and separator):
        return None
    doubt = None
    if has_labels:
        doubt = "The first column has no name, so it is taken as the rows' labels, not as cells."
    elif names and not is_headed:
        doubt = "The first line is read as cells. If it numbers the columns, delete it."
    return Claim(NAME, partial(_read, split), first, not is_whole, doubt, symbols="0123456789")


def _are_numbers(fields: Sequence[str]) -> bool:
    return all(_number(field) is not None for field in fields)


def _number(field: str) -> float | None:
    """An empty field is a dead cell."""
    try:
        return float(word) if (word := field.strip(' \t"')) else 0.0
    except ValueError:
        return None


def _read(split: Split, text: Text, header: Header) -> Source:
    width, gap = None, None

    @lru_cache(maxsize=1024)
    def state(field: str) -> int:
        if (number := _number(field)) is None or not (number.is_integer() and 0 <= number < text.states):
            raise NotACellError(field.strip())
        return int(number)

    def row_in(number: int, line: str) -> bytes:
        nonlocal width, gap
        if line.strip(" ") in ("", "#"):
            gap = gap if "#" in line else gap or number
            return b""
        try:
            row = bytes(map(state, fields := split(line)))
        except NotACellError as error:
            raise text.error(number, f"{quote(error)} is not {describe_states(text.states)}.") from None
        if gap:
            text.notice_once(gap, "Empty lines are skipped, so the rows above and below are one board.")
        if width not in (None, len(row)):
            text.notice_once(number, "The rows differ in length. Each is filled up with dead cells.")
        if not isinstance(fields, str) and "" in fields[:-1] and "0" in fields:
            text.notice_once(number, "Some fields are empty. Each is read as a dead cell.")
        width = len(row)
        return row

    def decode(number: int, block: str) -> tuple[Runs, Lines]:
        lines = lines_of(header.without_comments(number, block, COMMENT, "#"))
        rows = [row_in(*each) for each in enumerate(lines, number)]
        lengths = np.array(list(map(len, rows)))
        return _runs_in(rows), Lines(lengths == 0, lengths > 0, int(lengths.max()))

    return read_rows(text, header, decode, keeps_tabs=True)


def _runs_in(rows: list[bytes]) -> Runs:
    cells = np.frombuffer(b"\0".join([*rows, b""]), np.uint8)
    starts = np.cumsum([0, *(len(row) + 1 for row in rows)])
    changes = np.flatnonzero(np.diff(cells, prepend=np.uint8(0)))
    live = np.flatnonzero(cells[changes])
    y = np.searchsorted(starts, changes[live], side="right") - 1
    return Runs(y, changes[live] - starts[y], changes[live + 1] - starts[y], cells[changes[live]])


FORMAT = TextFormat(probe=probe)
