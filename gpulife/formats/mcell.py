"""MCell's files (.mcl), read as Golly reads them. Every line starts with a keyword, and #L has the cells."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpulife.cells.bitmap import Cells
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.errors import quote
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import Header
from gpulife.formats.protocol import TextFormat
from gpulife.formats.records import Source
from gpulife.formats.rle_tokens import (
    ALIVE,
    COUNT_DIGITS,
    DEAD,
    code_table,
    decode,
    split_states,
)
from gpulife.formats.text import Text, numbered_matches
from gpulife.rules.annotations import WALL
from gpulife.rules.parsing import built_in_rule
from gpulife.system.defaults import DEFAULT_RULE

NAME = "MCell"

_MARK = re.compile(r"#MCell", re.IGNORECASE)
_CELLS_MARK = re.compile(r"#L[\s0-9.$]")
_LINE = re.compile(
    r"^ *+(?=\S)(#(?:GOLLY|RULE|BOARD|WRAP|D|L(?![a-z]{2}))|#?)(.*)", re.IGNORECASE | re.MULTILINE
)
# Before Python 3.11.5, a possessive repeat keeps part of a failed try unless its group is atomic.
_TOKENS = re.compile(rf"(?>[0-9]{{0,{COUNT_DIGITS}}}+(?:[.$]|[a-i]?[A-X]|j[A-O]))*+")
_CODES = code_table(b".", b"", prefixes=b"abcdefghij")
_CHARACTERS_AT_A_TIME = 1 << 17
_FARTHEST = 1 << 60

# MCell's tables give each state's next one for each count of neighbours. These two are known by name.
_LIFE = re.compile("1,0,0,0,0,0,1,0,0,0,0,0,0,0,0,1,1[,0]*")
_HISTORY = "1,0,1,0,0,0,1,0,0,0,0,0,0,2,2,1,1,2,2,2,2,2,0,2,2,2,1,2,2,2,2,2"
_RENUMBERED = {3: 5, 5: 3, 8: 4}  # if that table goes on to more states, the LifeHistory state of each


def probe_mark(head: Head) -> Claim | None:
    """Under a title it takes some cells too, since another format's comment may mention MCell."""
    if (mark := head.first(_MARK)) == head.end:
        return None
    is_marked = not any(head.lines[:mark]) or head.first(_CELLS_MARK) < head.end
    return Claim(NAME, _read, mark) if is_marked else None


def _read(text: Text, header: Header) -> Source:
    reader = _Reader(text, header)
    for first_line, block in text.blocks():
        for number, line in numbered_matches(_LINE, first_line, block):
            reader.take(number, line[1].upper(), line[2].rstrip())
    return reader.source()


class _Reader:
    """The cells are kept as text until the rule is known. `Head` has already limited their length."""

    def __init__(self, text: Text, header: Header) -> None:
        self._text, self._header = text, header
        self._board: tuple[int, int] | None = None
        self._wraps = False
        self._cells: list[tuple[int, str]] = []

    def take(self, number: int, keyword: str, rest: str) -> None:
        header, word = self._header, next(iter(rest.split(None, 1)), "")
        if keyword == "#L":
            self._cells.append((number, self._checked(number, "".join(rest.split()))))
        elif keyword == "#D":
            header.take_words(number, "#D " + rest.removeprefix(" "))
        elif keyword in ("#RULE", "#GOLLY") and word and not header.rule:
            header.rule, header.rule_line = word, number
        elif keyword == "#RULE" and header.rule and header.rule.endswith(","):
            header.rule += word  # a long table takes several lines
        elif keyword == "#BOARD":
            if not (size := re.fullmatch(r" *([1-9][0-9]{0,9}) *[xX] *([1-9][0-9]{0,9})", rest)):
                raise self._text.error(number, f"Expected a size such as 200x100, not {quote(rest.strip())}.")
            self._board = int(size[1]), int(size[2])
        elif keyword == "#WRAP":
            if word not in ("0", "1"):
                raise self._text.error(number, f"#WRAP must be 0 or 1, not {quote(word)}.")
            self._wraps = word == "1"
        elif not keyword:
            raise self._text.error(
                number, f"Expected a line that starts with #L or another keyword, not {quote(rest)}."
            )

    def _checked(self, number: int, cells: str) -> str:
        tokens = _TOKENS.match(cells)
        assert tokens
        if (rest := cells[tokens.end() :]).isdecimal() and len(rest) <= COUNT_DIGITS:
            self._text.notice_once(number, "As in Golly, a count at the end of a line is ignored.")
        elif rest:
            expected = f"a count of up to {COUNT_DIGITS} digits, and then a dot, $ or a state from A to jO"
            raise self._text.error(number, f"Expected {expected}, not {quote(rest)}.")
        return tokens[0]

    def source(self) -> Source:
        header, meaning = self._header, np.arange(MOST_STATES, dtype=np.uint8)
        if (table := header.rule or "").startswith(_HISTORY):
            header.rule = "LifeHistory"
            if table != _HISTORY:
                meaning[list(_RENUMBERED)] = list(_RENUMBERED.values())
        elif _LIFE.fullmatch(table):
            header.rule = DEFAULT_RULE
        pattern = PackedPattern.of(self._pieces(meaning))
        header.doubt_if_empty(pattern)
        if not self._board:
            return header.source(pattern)
        (width, height), (x, y, across, down) = self._board, pattern.frame
        header.rule = f"{header.rule or DEFAULT_RULE}:{'T' if self._wraps else 'P'}{width},{height}"
        corner = x + (width + 1 - across) // 2, y + (height + 1 - down) // 2
        return replace(header.source(pattern, self._board), corner_on_plane=corner)

    def _pieces(self, meaning: Cells) -> Iterator[Piece]:
        header, x, y = self._header, 0, 0
        rule = built_in_rule(header.rule or DEFAULT_RULE)
        count = max(rule.states, self._text.states) if rule else MOST_STATES
        for number, cells in self._batches():
            codes, states = split_states(np.frombuffer(cells.encode().translate(_CODES), np.uint8))
            if (is_lacking := (states := meaning[states]) > count - 1).any():
                states[is_lacking] = 1
                self._text.notice_once(number, "As in Golly, states that the rule lacks are read as 1.")
            if header.drops_annotations:
                header.has_walls |= WALL in states
                states %= 2
                codes[(codes == ALIVE) & (states == 0)] = DEAD
            pieces, x, y = decode(codes, x, y, states)
            if max(x, y) > _FARTHEST:
                raise self._text.error(number, "The pattern is more than 2^60 cells across.")
            yield from pieces

    def _batches(self) -> Iterator[tuple[int, str]]:
        """Join the lines of cells into longer texts, each with the number of its first line."""
        first, batch = 0, ""
        for number, cells in self._cells:
            first, batch = first if batch else number, batch + cells
            if len(batch) >= _CHARACTERS_AT_A_TIME:
                yield first, batch
                batch = ""
        if batch:
            yield first, batch


FORMAT = TextFormat(probe_mark)
