"""Rows of cells drawn with a character each, as plaintext and Life 1.05 have them."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.run_lengths import Runs
from gpulife.errors import quote
from gpulife.formats.alphabets import PLAINTEXT
from gpulife.formats.text import Text

_LIVE = PLAINTEXT.live
ROW = re.compile(f"[.{_LIVE} ]+$")
_IS_LIVE = np.isin(np.arange(256), list(_LIVE.encode()))


class Lines(NamedTuple):
    is_marked: NDArray[np.bool_]  # with the # that stands for a comment
    is_drawn: NDArray[np.bool_]
    longest: int


class PictureReader:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._has_dots: bool | None = None
        self._indent = 0

    def read(self, first_line: int, block: str) -> tuple[Runs, Lines]:
        """The y of a run is the index of its line in the block."""
        if self._has_dots is None and block.strip("# \n"):
            self._has_dots = "." in block
            if not self._has_dots:
                self._find_indent(first_line, block)
        # A picture without dots may draw dead cells as spaces. In any other, they can only be indentation.
        if self._has_dots and " " in block:
            block = "\n".join(line.strip(" ") for line in block.split("\n"))
        elif self._indent:
            block = re.sub(f"(?m)^ {{1,{self._indent}}}", "", block)
        allowed = _LIVE + ".\n" + " " * (not self._has_dots)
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
            self._text.notice(
                first_line, "Rows are indented unevenly. The extra spaces are read as dead cells."
            )

    def _check(self, first_line: int, block: str, allowed: str) -> None:
        if found := re.search(f"(?!^#$)[^{re.escape(allowed)}]", block, re.MULTILINE):
            cause = (
                "The space in this row could be a dead cell or only spacing. Write a dot, or delete it."
                if found[0] == " "
                else f"{quote(found[0])} is not a cell: expected . for a dead one, or O or * for a live one."
            )
            raise self._text.error(first_line + block.count("\n", 0, found.start()), cause)
