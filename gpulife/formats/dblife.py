"""David Bell's format: a picture in . and O, in which a count may come before either."""

import re

import numpy as np

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.run_lengths import Runs
from gpulife.formats.boards import COMMENT, Lines, lines_of, read_rows
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import Header
from gpulife.formats.protocol import TextFormat
from gpulife.formats.records import Source
from gpulife.formats.rle_tokens import COUNT_DIGITS, code_table, decode
from gpulife.formats.text import LineForm, Text

NAME = "dblife"

# It moves his editor's cursor. As in Golly, it does not move the pattern, and counts as an empty row.
_COMMAND = re.compile(r" *(?:[0-9]*[hjkl])*@! *$", re.IGNORECASE | re.MULTILINE)
_ROW = rf"(?>[0-9]{{0,{COUNT_DIGITS}}}[.Oo*])++"
_LINE = LineForm(f"#|{_ROW}", "a row such as 3.2O.O")
_BARE_ROW = re.compile(r"[0-9.Oo*]+$")
_CODES = code_table(b".", b"Oo*")


def probe_mark(head: Head) -> Claim | None:
    start = head.first(_COMMAND, head.others)
    is_marked = start < head.end and re.fullmatch(_ROW, head[head.next_other(start)] or ".")
    return Claim(NAME, _read, start) if is_marked and head[start] != "@!" else None


def probe(head: Head, start: int) -> Claim | None:
    if not _BARE_ROW.match(head[start]) or not all(map(_BARE_ROW.match, rows := head.rows(start))):
        return None
    cells = "\n".join(rows)
    is_lower_case = "o" in cells and "." in cells  # with no dot, it would be RLE
    is_encoded = re.search("[1-9][.Oo*]", cells) and (is_lower_case or re.search("[O*]", cells))
    return Claim(NAME, _read, start, doubt=head.doubt_if_picture(NAME)) if is_encoded else None


def _read(text: Text, header: Header) -> Source:
    first_line = text.line

    def decode_block(number: int, block: str) -> tuple[Runs, Lines]:
        if number == first_line and (command := _COMMAND.match(block)):
            block = block[command.end() :]
        block = header.without_comments(number, block, COMMENT, "#")
        _LINE.check(text, number, block)
        rows = [line.strip() for line in lines_of(block)]
        tokens = ("$".join(rows) + "$").encode().translate(_CODES, b"#")
        pieces, _, _ = decode(np.frombuffer(tokens, np.uint8), 0, 0)
        runs = Runs.union([Runs.of(piece) if isinstance(piece, Bitmap) else piece for piece in pieces])
        is_marked, is_empty = (np.array([row == each for row in rows]) for each in ("#", ""))
        return runs, Lines(is_marked, ~is_marked & ~is_empty, int(runs.end.max(initial=0)))

    source = read_rows(text, header, decode_block)
    header.doubt_if_empty(source.pattern)
    return source


FORMAT = TextFormat(probe_mark, probe)
