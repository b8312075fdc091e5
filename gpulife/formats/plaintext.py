"""Plaintext (.cells): a picture of the pattern in . and O. It has no rule or position."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from gpulife.formats.header import Header
from gpulife.formats.picture_rows import PictureReader
from gpulife.formats.records import Snapshot, Source
from gpulife.formats.text import LONGEST_LINE, Text
from gpulife.geometry import Box, bands
from gpulife.integers import Numbers
from gpulife.patterns.pattern import Piece, framed
from gpulife.patterns.runs import Runs

_COMMENT = re.compile(r"^ *[!#].*", re.MULTILINE)


def read(text: Text, header: Header) -> Source:
    reader, spacing, first_line = PictureReader(text), _Spacing(), text.line
    is_single_spaced = header.last_comment_line == first_line - 1
    width = height = 0

    def pieces() -> Iterator[Piece]:
        nonlocal width, height
        rows = 0
        for number, block in text.blocks():
            runs, lines = reader.read(number, header.without_comments(number, block, _COMMENT, "#"))
            row_of_line = rows + np.cumsum(~lines.is_marked) - 1
            yield from Runs(row_of_line[runs.y], runs.start, runs.end).compacted()
            drawn = row_of_line[lines.is_drawn]
            spacing.see(drawn)
            rows, width = int(row_of_line[-1]) + 1, max(width, lines.longest)
            height = int(drawn[-1]) + 1 if len(drawn) else height

    pattern, frame = framed(pieces())
    if spacing.is_double and not is_single_spaced:
        doubt = "Every second line is empty. Each is read as an empty row: if it is only spacing, delete it."
        text.notice(first_line + 1, doubt)
    return header.source(pattern, frame, (width, height))


class _Spacing:
    """Whether there are several rows, all of them two apart."""

    def __init__(self) -> None:
        self._seen, self._in_step = 0, True

    def see(self, rows: Numbers) -> None:
        self._in_step &= np.array_equal(rows, 2 * (self._seen + np.arange(len(rows))))
        self._seen += len(rows)

    @property
    def is_double(self) -> bool:
        return self._in_step and self._seen > 1


def write(file: BinaryIO, snapshot: Snapshot) -> None:
    file.write(snapshot.notes.encoded("!Name: ", "!Author: ", "! "))
    for band in bands(snapshot.bounding_box() or Box(0, 0, 1, 1), LONGEST_LINE):
        lines = np.full((band.height, band.width + 1), ord("\n"), np.uint8)
        lines[:, :-1] = snapshot.read(band).unpack() * np.uint8(ord("O") - ord(".")) + np.uint8(ord("."))
        file.write(lines.data)
