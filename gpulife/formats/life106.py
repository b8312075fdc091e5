"""Life 1.06: the x and y of one live cell on each line, in Golly's coordinates."""

from typing import BinaryIO

import numpy as np

from gpulife.formats.header import Header
from gpulife.formats.numbers import LineForm, parse_numbers, spell_rows
from gpulife.formats.records import Snapshot, Source
from gpulife.formats.text import Text
from gpulife.patterns.pattern import framed
from gpulife.patterns.runs import Runs
from gpulife.rules.suffix import spell

_CELL = LineForm(r"[+-]?[0-9]{1,18}[ ,]+[+-]?[0-9]{1,18}", "a cell's x and y, of up to 18 digits each")


def read(text: Text, header: Header) -> Source:
    found = []
    for number, block in text.blocks():
        block = header.without_comments(number, block)
        _CELL.check(text, number, block)
        x, y = parse_numbers(block.replace(",", " "), columns=2).T
        found.append(Runs.union([Runs(y, x, x + 1)]))
    pattern, frame = framed(Runs.union(found).compacted())
    header.doubt_if_empty(pattern)
    return header.source(pattern, frame)


def write(file: BinaryIO, snapshot: Snapshot) -> None:
    """The format has no place for words or a rule. They are written as in Life 1.05, which Golly accepts."""
    file.write(b"#Life 1.06\n" + snapshot.notes.encoded("#D Name: ", "#D Author: ", "#D "))
    file.write(f"#R {spell(snapshot.rule, snapshot.grid)}\n".encode())
    if box := snapshot.bounding_box():
        for runs in snapshot.runs(box):
            for cells in runs.cells():
                file.write(spell_rows(cells + np.array(snapshot.corner)))
