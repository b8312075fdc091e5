"""Life 1.05: pictures in . and *, each after a line `#P x y` that places its top-left corner."""

import re

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.run_lengths import Runs
from gpulife.errors import quote
from gpulife.formats.boards import DOTS, ROW, PictureReader
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import LIFE_105, LIFE_MARK, Header
from gpulife.formats.protocol import TextFormat
from gpulife.formats.records import Source
from gpulife.formats.text import Text

_MOST_PICTURES = 1_000_000
_BLOCK_MARK = re.compile(r" *#P(?![a-z]).*", re.IGNORECASE)
_FIRST_MARK = re.compile(r"#P(\s|$)", re.IGNORECASE)
_CELLS_ON_THE_MARK = re.compile(r"\s-?[0-9]+\s+-?[0-9]+$|[.*]{2}$")
_CORNER = re.compile(r" *#P(?: *([+-]?[0-9]{1,18})[ ,]+([+-]?[0-9]{1,18}))? *", re.IGNORECASE)
_COMMENT = re.compile(r"^ *(?!#P(?![a-z]))[!#].*", re.MULTILINE | re.IGNORECASE)


def probe_mark(head: Head) -> Claim | None:
    """Claim a text that has the format's first line, or a #P line above a picture."""
    if (mark := head.first(LIFE_MARK)) < head.end:
        if _CELLS_ON_THE_MARK.search(head[mark][-50:]):
            return Claim(LIFE_105, _refuse_one_line, mark)
        start = min(head.next_other(mark), head.first(_FIRST_MARK, range(mark, head.end)))
    else:
        start, row = head.first(_FIRST_MARK), head.first(ROW, head.others)
        if not start < row < head.end or row != head.next_other(start):
            return None
    return Claim(LIFE_105, _read, start, symbols=DOTS.symbols)


def _refuse_one_line(text: Text, header: Header) -> Source:
    raise text.error(text.line, "Cells follow on the first line: the file has lost its line breaks.")


def _read(text: Text, header: Header) -> Source:
    reader, found = PictureReader(text), []
    x = y = pictures = 0  # x and y are those of the next row
    ends_in_mark = False
    for number, block in text.blocks():
        rows = header.without_comments(number, block, _COMMENT).split("\n")
        firsts, corners = [0], [(x, y)]
        for index, row in enumerate(rows):
            if "#" in row and _BLOCK_MARK.match(row):
                if not (corner := _CORNER.fullmatch(row)):
                    raise text.error(number + index, f"Expected a line such as '#P -3 7', not {quote(row)}.")
                firsts.append(index)
                corners.append((int(corner[1] or 0), int(corner[2] or 0)))
                rows[index] = ""
        if (pictures := pictures + len(firsts) - 1) > _MOST_PICTURES:
            raise text.error(number, f"There are more than {_MOST_PICTURES:,} #P lines.")
        runs, lines = reader.read(number, "\n".join(rows) + "\n")
        # As in Golly, an empty line is not a row.
        rows_above: Numbers = np.cumsum(lines.is_drawn) - lines.is_drawn
        lefts, tops = np.array(corners).T
        tops = tops - rows_above[firsts]
        picture = np.searchsorted(firsts, runs.y, side="right") - 1
        left = lefts[picture]
        found.append(Runs(tops[picture] + rows_above[runs.y], runs.start + left, runs.end + left))
        ends_in_mark = not lines.is_drawn[firsts[-1] :].any() and (ends_in_mark or len(firsts) > 1)
        x, y = int(lefts[-1]), int(tops[-1] + lines.is_drawn.sum())
    pattern = PackedPattern.of(Runs.union(found).compacted())
    header.doubt_if_empty(pattern)
    if ends_in_mark and pattern.width:
        text.notice(text.line - 1, "The last #P has no rows, so the file may be cut short.")
    return header.source(pattern)


FORMAT = TextFormat(probe_mark)
