"""Boards with a row of cells on each line: what pictures, matrices and David Bell's format have in common.

A probe finds the board in a file's head, and the two characters that it is drawn in. A `Translator` turns its
rows into dots and O, a `PictureReader` turns those into runs, and `read_rows` gathers the runs.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.run_lengths import Runs
from gpulife.cells.topology import Plane
from gpulife.errors import InputError, either, quote
from gpulife.formats.head import Head, is_comment
from gpulife.formats.header import ADVICE_ON_STATES, Header
from gpulife.formats.records import Export, Source
from gpulife.formats.text import Text
from gpulife.rules.rule import LIFE

# Each is in order from the emptiest to the fullest, which settles a pair that comes from one of them.
_LOOK_DEAD = "._-\u00b7,~0\u25a1\u25fb\u2b1c\u25cb\u2591bB"
_LOOK_ALIVE = "oO+1xX*@#\u2022\u25cf\u25fc\u2b1b\u25a0\u2593\u2588"
_INITIALS = ("FT", "DA", "DL", "NY")  # of words for a dead cell and a live one

COMMENT = re.compile(r"^ *[!#].*", re.MULTILINE)
_LETTER_MARK = re.compile(r"#[A-Za-z]$")

# It turns a line into a character for each cell, or raises NotACellError.
Split = Callable[[str], str]


class Alphabet(NamedTuple):
    """The characters of dead and of live cells. Either is empty until such a cell has been seen."""

    dead: str
    live: str
    is_guess: bool = False

    @property
    def symbols(self) -> str:
        return self.dead + self.live

    @property
    def doubt(self) -> str | None:
        if not self.is_guess:
            return None
        dead = repr(self.dead) if self.dead else "a space"
        return f"{self.live!r} is read as a live cell, and {dead} as a dead one. To be sure, use O and a dot."


DOTS = Alphabet(".", "Oo*X")  # as in plaintext and Life 1.05
BINARY = Alphabet("0", "1")
ROW = re.compile(f"[.{DOTS.live} ]+$")
_IS_LIVE = np.isin(np.arange(256), list(DOTS.live.encode()))


def _can_be_cells(symbols: Set[str]) -> bool:
    """Return whether one board could be drawn with all of these characters, spaces aside."""
    if all(map(str.isdecimal, symbols)):
        return symbols <= set(BINARY.symbols)
    return symbols <= set(DOTS.symbols) or (len(symbols) <= 2 and all(map(str.isprintable, symbols)))


def _may_lack_live_cells(symbols: Set[str], is_whole: bool) -> bool:
    """Return whether rows in these characters may be all dead. Unless `is_whole`, they may be a title."""
    return len(symbols) <= 1 and (symbols.isdisjoint(_LOOK_ALIVE) if is_whole else symbols <= set(_LOOK_DEAD))


def _alphabet_of(rows: list[str], has_gaps: bool) -> Alphabet:
    """Choose the dead and the live character. `has_gaps` says that spaces lie among the cells."""
    symbols = set().union(*rows) - {" "}
    if symbols <= set(BINARY.symbols) and not (has_gaps and symbols == {"0"}):
        return BINARY
    is_full = len(symbols) == 2 and not has_gaps and len({len(row.strip()) for row in rows}) == 1
    if symbols <= set(DOTS.symbols) and symbols != {"."} and ("." in symbols or not is_full):
        return DOTS
    if len(symbols) == 1:
        (symbol,) = symbols
        is_dead = symbol in _LOOK_DEAD and not has_gaps
        return Alphabet(symbol, "") if is_dead else Alphabet("", symbol, symbol not in _LOOK_ALIVE)
    # Between two characters that say nothing, the rarer is alive.
    counts = Counter("".join(rows)) if symbols.isdisjoint(_LOOK_DEAD + _LOOK_ALIVE) else Counter[str]()
    dead, live = sorted(symbols, key=lambda symbol: (_fullness(symbol), -counts[symbol], symbol))
    if (live + dead).upper() in _INITIALS:
        dead, live = live, dead
    return Alphabet(dead, live, dead not in _LOOK_DEAD or live not in _LOOK_ALIVE)


def _fullness(symbol: str) -> int:
    if symbol in _LOOK_DEAD:
        return _LOOK_DEAD.index(symbol) - len(_LOOK_DEAD)
    return 1 + _LOOK_ALIVE.find(symbol)


class Lines(NamedTuple):
    """What each line of a block is, and the length of the longest row."""

    is_marked: NDArray[np.bool_]  # with the # that stands for a comment
    is_drawn: NDArray[np.bool_]
    longest: int


class PictureReader:
    """A reader of rows in dots and O, which keeps their indentation from block to block."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._has_dots: bool | None = None
        self._indent = 0

    def read(self, first_line: int, block: str) -> tuple[Runs, Lines]:
        """Return a block's runs and lines. The y of a run is the index of its line in the block."""
        if self._has_dots is None and block.strip("# \n"):
            self._has_dots = "." in block
            if not self._has_dots:
                self._find_indent(first_line, block)
        # A picture without dots may draw dead cells as spaces. In any other, they can only be indentation.
        if self._has_dots and " " in block:
            block = "\n".join(line.strip(" ") for line in block.split("\n"))
        elif self._indent:
            block = re.sub(f"(?m)^ {{1,{self._indent}}}", "", block)
        allowed = DOTS.live + ".\n" + " " * (not self._has_dots)
        data = block.encode("ascii", "replace") + b"\n" * (not block.endswith("\n"))
        if data.translate(None, allowed.encode()):
            self._check(first_line, block, allowed)

        characters = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(characters == ord("\n"))
        starts = np.concatenate(([0], ends[:-1] + 1))
        changes = np.flatnonzero(np.diff(_IS_LIVE.take(characters), prepend=False))
        line = np.repeat(np.arange(len(ends)), np.diff(np.searchsorted(changes[::2], ends), prepend=0))
        is_marked = characters[starts] == ord("#")
        is_drawn = (np.maximum.reduceat(characters, starts) > ord(" ")) & ~is_marked
        runs = Runs(line, changes[::2] - starts[line], changes[1::2] - starts[line])
        return runs, Lines(is_marked, is_drawn, int((ends - starts)[is_drawn].max(initial=0)))

    def _find_indent(self, first_line: int, block: str) -> None:
        indents = {len(spaces) for spaces in re.findall(r"(?m)^ *+(?=[^#\n])", block)}
        self._indent = min(indents, default=0)
        if len(indents) > 1:
            doubt = "Rows are indented unevenly. The extra spaces are read as dead cells."
            self._text.notice(first_line, doubt)

    def _check(self, first_line: int, block: str, allowed: str) -> None:
        if found := re.search(f"(?!^#$)[^{re.escape(allowed)}]", block, re.MULTILINE):
            cause = (
                "The space in this row could be a dead cell or only spacing. Write a dot, or delete it."
                if found[0] == " "
                else f"{quote(found[0])} is not a cell: expected . for a dead one, or O or * for a live one."
            )
            raise self._text.error(first_line + block.count("\n", 0, found.start()), cause)


class NotACellError(Exception):
    """A failure to split a line. Its argument is the text that should have been a cell."""


class Board(NamedTuple):
    """The rows at the top of a file that can be one board, with a character for each cell."""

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
        if not (row := cells(index)) or not _can_be_cells(more := {*symbols, *row} - {" "}):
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
    return Board(min(rows), drawn, _alphabet_of(drawn, may_have_gaps and _has_gaps(drawn)), is_whole)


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
    if not (_may_lack_live_cells(symbols, is_whole) or symbols == {"#"}) or len(own | symbols) > 2:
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
    """A converter of a board's lines into rows of dots and O, with a lone # for each comment."""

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
        return self._text.error(number, cause + f" {ADVICE_ON_STATES}" * stray.isdecimal())

    def _learn(self, number: int, line: str) -> None:
        """Look for the second character, since a large board may begin with many rows that lack it."""
        old, row = self.alphabet, _cells_or_nothing(self._split, line)
        own = {*old.symbols, *row} - {" "}
        if len(own) == 1 or not _can_be_cells(own):
            return
        if is_comment(line.strip()) and not _is_row(row, set(old.symbols), {0: self._first_row}):
            return
        new = _alphabet_of([self._first_row, row], has_gaps=False)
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
            yield from replace(runs, y=row_of_line[runs.y]).compacted()
            drawn = row_of_line[lines.is_drawn]
            spacing.see(drawn)
            rows, width = int(row_of_line[-1]) + 1, max(width, lines.longest)
            height = int(drawn[-1]) + 1 if len(drawn) else height

    pattern = PackedPattern.of(pieces())
    if spacing.is_double and not is_single_spaced:
        doubt = "Every second line is empty. Each is read as an empty row: if it is only spacing, delete it."
        text.notice(first_line + 1, doubt)
    return header.source(pattern, (width, height))


class _Spacing:
    """A running test of whether there are several rows, all of them two apart."""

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


def width_limit(widest: int, box: Box) -> str | None:
    return f"this format can be {widest:,} cells wide" if box.width > widest else None


def rule_and_grid_loss(export: Export) -> str | None:
    has_rule, has_grid = export.rule != LIFE, not isinstance(export.grid, Plane)
    lost = " or ".join(["a rule"] * has_rule + ["a grid"] * has_grid)
    instead = " ".join(["under Life"] * has_rule + ["on the infinite plane"] * has_grid)
    return lost and f"{lost}, so by default it will open {instead}"
