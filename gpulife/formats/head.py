"""The first lines of a text file, which each format is shown, and the claim that a format makes on them."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpulife.formats.header import Header, check_comments
from gpulife.formats.records import Source
from gpulife.formats.text import FORUM_END, Text, tidied

_MOST_LINES = 100  # besides comments
_LONGEST_BANNER = 200  # a longer line with no letters is a row of cells, even if it starts with #
_BEFORE_FORUM_TAG = re.compile(r"^(?!\s*[#!]).+?(?=\[code\])", re.IGNORECASE)
_TITLE = re.compile(r"(?![.*])(?!.*[=$])(?=.*[^\W\d_oO])|sep=.$")  # the second is for Excel


class Claim(NamedTuple):
    """A format's statement that the text is its own, and that `read` should begin at line `start`."""

    format: str
    read: Callable[[Text, Header], Source]
    start: int
    is_damaged: bool = False  # it only begins like the format, whose reader can name the fault
    doubt: str | None = None  # a notice, if the text could be read another way
    width: int | None = None  # of rows of digits, which only a line that gives this width may precede
    symbols: str = ""  # those of a picture, so that a comment that looks like a row is noticed


def is_comment(line: str) -> bool:
    """Return whether a stripped line is empty or starts as a comment does."""
    return not line or line.startswith(("#", "!"))


class Head:
    """All the comments at the top of a file, and enough other lines to see past a title.

    Lines are given by their indices, from 0.
    """

    def __init__(self, text: Text) -> None:
        self.raw = [_BEFORE_FORUM_TAG.sub("", line) if "[" in line else line for line in _first_lines(text)]
        if self.raw and len(last := self.raw[-1]) > _LONGEST_BANNER and not last.endswith("\n"):
            self.raw[-1] += text.rest_of_word()  # a number must not be cut in two
        self.lines = [tidied(line).strip() for line in self.raw]
        self.end, self.states = len(self.lines), text.states
        self.others = [index for index, line in enumerate(self.lines) if not is_comment(line)]

    def __getitem__(self, index: int) -> str:
        return self.lines[index] if index < self.end else ""

    def untrimmed(self, index: int) -> str:
        """Return a line with its indentation and its tabs."""
        return tidied(self.raw[index], keeps_tabs=True).removesuffix("\n") if index < self.end else ""

    def first(self, form: re.Pattern[str], indices: Iterable[int] | None = None) -> int:
        """Return the first line that matches, or `end` if none does."""
        among = range(self.end) if indices is None else indices
        return next((index for index in among if form.match(self[index])), self.end)

    def next_other(self, index: int) -> int:
        """Return the first line after this one that is not a comment, or `end`."""
        return next((other for other in self.others if other > index), self.end)

    def body(self, start: int) -> range:
        """Return the lines from `start` to the end of the head, or of a forum post's code."""
        ends = (i for i in range(start, self.end) if "[" in self.raw[i] and FORUM_END.search(self.raw[i]))
        return range(start, next(ends, self.end - 1) + 1)

    def rows(self, start: int) -> list[str]:
        """Return the lines of the body that are not comments."""
        return [self.lines[index] for index in self.body(start) if not is_comment(self.lines[index])]

    def doubt_if_picture(self, form: str) -> str | None:
        """Return a notice for a format with counts, if the text is several rows in only two characters."""
        may_be_picture = len(set().union(*self.lines)) == 2 and sum(map(bool, self.lines)) > 2
        return f"This is read as {form}. If it is a picture, use O and a dot." if may_be_picture else None

    def is_words(self, index: int) -> bool:
        """Return whether a line could be a title."""
        return bool(_TITLE.match(self[index]))


def _first_lines(text: Text) -> list[str]:
    lines: list[str] = []
    others = characters = 0
    while others < _MOST_LINES and (raw := text.readline()):
        line = tidied(raw).strip()
        if is_comment(line):
            raw = text.finish_line(raw) if line else raw
            characters += len(raw)
            check_comments(text, len(lines) + 1, len(lines) - others, characters)
            others += len(line) > _LONGEST_BANNER and len(set(line)) <= 3 and not re.search("[A-Z]", line)
        else:
            others += 1 if raw.endswith("\n") else _MOST_LINES  # too long for a title, perhaps endless
        if lines and not lines[-1].endswith("\n"):
            lines[-1] += raw
        else:
            lines.append(raw)
    return lines
