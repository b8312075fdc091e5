"""Boards with a row of cells on each line: what pictures, matrices and David Bell's format have in common."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.run_lengths import Runs
from gpulife.errors import InputError, either, quote
from gpulife.formats.alphabets import Alphabet, alphabet_of, can_be_cells, may_lack_live_cells
from gpulife.formats.head import Head, is_comment
from gpulife.formats.header import Header
from gpulife.formats.picture_rows import Lines
from gpulife.formats.records import Source
from gpulife.formats.text import Text

COMMENT = re.compile(r"^ *[!#].*", re.MULTILINE)
_LETTER_MARK = re.compile(r"#[A-Za-z]$")

# It turns a line into a character for each cell, or raises NotACellError.
Split = Callable[[str], str]


class NotACellError(Exception):
    """Its argument is the text that should have been a cell."""


class Board(NamedTuple):
    """The rows at the top of a file that can be one board, at a character a cell."""

    start: int
    rows: list[str]
    alphabet: Alphabet
    is_whole: bool  # whether they reach the end of the head


def board_at(head: Head, start: int, split: Split, may_have_gaps: bool = False) -> Board | None:
    """Find the board that has line `start` as its first row, besides any rows that look like comments."""

    def cells(index: int) -> str:
        return _cells_or_nothing(split, head.untrimmed(index))

    symbols, rows, is_whole = set[str](), dict[int, str](), True
    comments = [index for index in head.body(start) if head[index] and is_comment(head[index])]
    for index in (index for index in head.body(start) if not is_comment(head[index])):
        if not (row := cells(index)) or not can_be_cells(more := {*symbols, *row} - {" "}):
            is_whole = False
            break
        symbols, rows[index] = more, row
    if not rows and not is_whole:
        return None
    above = range(start - 1, max((index for index in head.others if index < start), default=-1), -1)
    for index in comments:
        if _is_row(row := cells(index), symbols, rows, is_whole):
            symbols, rows[index] = {*symbols, *row} - {" "}, row
    for index in filter(head.__getitem__, above):
        if not _is_row(row := cells(index), symbols, rows, is_whole):
            if start == head.end and len(rows) < 2 and len(symbols) < 2:  # only the last line of a banner
                return None
            break
        symbols, rows[index] = {*symbols, *row} - {" "}, row
    drawn = [rows[index] for index in sorted(rows)]
    if not symbols:
        return None
    if len(drawn) > 2 and set(drawn[0].strip()) == {"#"} and _is_odd_one_out(drawn):  # a banner
        del rows[min(rows)], drawn[0]
    return Board(min(rows), drawn, alphabet_of(drawn, may_have_gaps and _has_gaps(drawn)), is_whole)


def _cells_or_nothing(split: Split, line: str) -> str:
    try:
        return split(line)
    except NotACellError:
        return ""


def _is_row(comment: str, symbols: set[str], rows: dict[int, str], is_whole: bool = False) -> bool:
    """Return whether a line that starts as a comment does is a row of a board that has these symbols."""
    own, stripped = set(comment) - {" "}, comment.strip()
    if not own or own <= symbols:
        return bool(own)
    if not (may_lack_live_cells(symbols, is_whole) or symbols == {"#"}) or len(own | symbols) > 2:
        return False
    if len(own) == 2:
        return not _LETTER_MARK.match(stripped)
    is_solid = own == {"#"} or (own == {"!"} and bool(symbols - {"."}))  # ! above dots is plaintext's comment
    return is_solid and (not rows or len(stripped) in {len(row.strip()) for row in rows.values()})


def _is_odd_one_out(rows: list[str]) -> bool:
    first, *others = (len(row.rstrip()) for row in rows)
    return len(set(others)) == 1 and first != others[0] and not _has_gaps(rows)


def _has_gaps(rows: list[str]) -> bool:
    indents = {len(row) - len(row.lstrip()) for row in rows}
    return len(indents) > 1 or any(" " in row.strip() for row in rows)


class Translator:
    """Turns the lines of a board into rows in plaintext's characters, with a lone # for each comment."""

    def __init__(self, text: Text, header: Header, board: Board, split: Split) -> None:
        self._text, self._header, self._split = text, header, split
        self.alphabet, self._first_row = board.alphabet, board.rows[0]

    def rows(self, first_line: int, lines: list[str]) -> Iterator[str]:
        for number, line in enumerate(lines, first_line):
            if len(self.alphabet.symbols) == 1:
                self._learn(number, line)
            if (mark := line.lstrip()[:1]) and mark in "#!" and mark not in self.alphabet.symbols:
                self._header.take_comment(number, line.strip())
                yield "#"
                continue
            dead, live, _ = self.alphabet
            try:
                cells = self._split(line)
                if stray := cells.translate(dict.fromkeys(map(ord, f" {dead}{live}"))):
                    raise NotACellError(stray[0])
            except NotACellError as error:
                raise self._not_a_cell(number, str(error)) from None
            yield cells.translate(str.maketrans(dead + live, "." * len(dead) + "O" * len(live)))

    def _not_a_cell(self, number: int, stray: str) -> InputError:
        dead, live = self.alphabet.dead or "a space", either(self.alphabet.live or "O*")
        cause = f"{quote(stray)} is not a cell: expected {dead} for a dead one, or {live} for a live one."
        return self._text.error(number, cause)

    def _learn(self, number: int, line: str) -> None:
        """A large board may begin with a great many rows that are all dead, or all alive."""
        old, row = self.alphabet, _cells_or_nothing(self._split, line)
        own = {*old.symbols, *row} - {" "}
        if len(own) == 1 or not can_be_cells(own):
            return
        if is_comment(line.strip()) and not _is_row(row, set(old.symbols), {0: self._first_row}):
            return
        new = alphabet_of([self._first_row, row], has_gaps=False)
        if old.dead in new.dead and old.live in new.live and not (new.is_guess and old.live):
            self.alphabet = new
            if new.doubt:
                self._text.notice(number, new.doubt)


def read_rows(
    text: Text, header: Header, decode: Callable[[int, str], tuple[Runs, Lines]], keeps_tabs: bool = False
) -> Source:
    """Read to the end of the file. `decode` takes a block's first line number and its text."""
    spacing, first_line = _Spacing(), text.line
    is_single_spaced = header.last_comment_line == first_line - 1
    width = height = 0

    def pieces() -> Iterator[Piece]:
        nonlocal width, height
        rows = 0
        for number, block in text.blocks(keeps_tabs=keeps_tabs):
            runs, lines = decode(number, block)
            row_of_line = rows + np.cumsum(~lines.is_marked) - 1
            yield from Runs(row_of_line[runs.y], runs.start, runs.end).compacted()
            drawn = row_of_line[lines.is_drawn]
            spacing.see(drawn)
            rows, width = int(row_of_line[-1]) + 1, max(width, lines.longest)
            height = int(drawn[-1]) + 1 if len(drawn) else height

    pattern = PackedPattern.of(pieces())
    frame = pattern.frame
    if spacing.is_double and not is_single_spaced:
        doubt = "Every second line is empty. Each is read as an empty row: if it is only spacing, delete it."
        text.notice(first_line + 1, doubt)
    return header.source(pattern, frame, (width, height))


class _Spacing:
    """Finds whether there are several rows, all of them two apart."""

    def __init__(self) -> None:
        self._first = self._seen = 0
        self._in_step = True

    def see(self, rows: Numbers) -> None:
        if len(rows) and not self._seen:
            self._first = int(rows[0])
        self._in_step &= np.array_equal(rows, self._first + 2 * (self._seen + np.arange(len(rows))))
        self._seen += len(rows)

    @property
    def is_double(self) -> bool:
        return self._in_step and self._seen > 1


def lines_of(block: str) -> list[str]:
    return block.removesuffix("\n").split("\n")
