"""Life 1.06: the x and y of one live cell on each line, in Golly's coordinates."""

import re
from typing import BinaryIO

import numpy as np

from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.run_lengths import Runs
from gpulife.errors import quote
from gpulife.formats.boards import ROW
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import LIFE_106, LIFE_MARK, Header
from gpulife.formats.protocol import TextFormat, Writer
from gpulife.formats.records import Export, Source, table_loss
from gpulife.formats.text import LineForm, Text, parse_numbers, spell_rows
from gpulife.rules.grids import spell

COORDINATES = re.compile(r"([+-]?[0-9]{1,40})[ ,;]+([+-]?[0-9]{1,40})$")

_CELL = LineForm(r"[+-]?[0-9]{1,18}[ ,;]+[+-]?[0-9]{1,18}", "a cell's x and y, of up to 18 digits each")


def probe_mark(head: Head) -> Claim | None:
    """Claim a marked text whose first cells are x and y. Some files give the wrong version."""
    if (mark := head.first(LIFE_MARK)) == head.end:
        return None
    first = head[start := head.next_other(mark)]
    is_list = COORDINATES.match(first) or (head[mark].endswith("1.06") and not ROW.match(first))
    return Claim(LIFE_106, _read, start) if is_list else None


def probe(head: Head, start: int) -> Claim | None:
    if not COORDINATES.match(head[start]):
        return None
    matches = [COORDINATES.match(row) for row in head.rows(start)]
    points = [(int(match[1]), int(match[2])) for match in matches if match]
    doubt, (first, *others) = None, points
    if set().union(*points) <= set(range(head.states)):
        if len(set(points)) < len(points):
            return None  # they are the rows of a matrix
        doubt = "Each line is read as a live cell's x and y. For a row of two cells, write 0.0 and 1.0."
    elif others and any(all(0 <= x <= w and 0 <= y <= h for x, y in others) for w, h in (first, first[::-1])):
        doubt = (
            f"{quote(head[start])} is read as a live cell's x and y. If it is the board's size, delete it."
        )
    return Claim(LIFE_106, _read, start, not all(matches), doubt)


def _read(text: Text, header: Header) -> Source:
    found = []
    for number, block in text.blocks():
        block = header.without_comments(number, block)
        _CELL.check(text, number, block)
        x, y = parse_numbers(block.replace(",", " ").replace(";", " "), columns=2).T
        found.append(Runs.union([Runs(y, x, x + 1)]))
    pattern = PackedPattern.of(Runs.union(found).compacted())
    header.doubt_if_empty(pattern)
    return header.source(pattern)


def write(file: BinaryIO, export: Export) -> None:
    """Write the cells, with notes and a rule as in Life 1.05. Golly accepts those here too."""
    file.write(b"#Life 1.06\n" + export.notes.encoded("#D Name: ", "#D Author: ", "#D "))
    file.write(f"#R {spell(export.rule, export.grid)}\n".encode())
    if box := export.bounding_box():
        for runs in export.runs(box):
            for cells in runs.cells():
                file.write(spell_rows(cells + np.array(export.corner)))


def _limit(box: Box) -> str | None:
    fits = max(-box.x, -box.y, box.x + box.width, box.y + box.height) < 10**18
    return None if fits else "a coordinate in Life 1.06 can have 18 digits"


def _loss(export: Export) -> str | None:
    is_lost = export.rule.period == 2 and export.generation % 2
    return "the generation, and this B0 rule steps odd ones differently" if is_lost else table_loss(export)


FORMAT = TextFormat(
    probe_mark,
    probe,
    Writer((".lif", ".life"), write, holds_notes=True, limit=_limit, spells_grid=True, loss=_loss),
)
