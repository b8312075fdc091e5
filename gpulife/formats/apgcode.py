"""Catagolue's names for still lifes, oscillators and spaceships, such as xq4_153, spell out their cells."""

import re
import string
from dataclasses import replace

import numpy as np

from gpulife.cells.bitmap import Bitmap, Cells
from gpulife.cells.pattern import PackedPattern
from gpulife.errors import InputError, quote
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import Header
from gpulife.formats.protocol import TextFormat
from gpulife.formats.records import Source
from gpulife.formats.text import Text, numbered_matches

NAME = "apgcode"
FORM = re.compile(r"(x[spq][0-9]+|yl[0-9]+|zz|ov)_\w*$", re.IGNORECASE)

LONGEST = 1 << 16
_STRIP_ROWS = 5
_DIGITS = string.digits + string.ascii_lowercase


def decode(code: str) -> PackedPattern:
    if len(code) > LONGEST:
        raise InputError(f"The apgcode {quote(code)} has more than {LONGEST:,} characters.")
    match = re.fullmatch("x([spq])([0-9]{1,9})_(.*)", code.lower())
    if match is None:
        raise InputError(f"The apgcode {quote(code)} does not spell out its cells: only xs, xp and xq do.")
    if not re.fullmatch("(y[0-9a-z]|[0-9a-xz])+", match[3]):
        raise InputError(
            f"The apgcode {quote(code)} is damaged or cut short: after the _ come letters and digits, "
            "and every y needs one more."
        )
    strips = re.sub("y.|[wx]", lambda gap: "0" * _gap_width(gap[0]), match[3]).split("z")
    bitmaps = []
    for index, strip in enumerate(strips):
        columns = np.array([int(column, 32) for column in strip], np.uint8)
        bitmap = Bitmap.pack(columns >> np.arange(_STRIP_ROWS)[:, None] & 1, 0, _STRIP_ROWS * index)
        bitmaps += bitmap.trimmed()
    pattern = PackedPattern.of(bitmaps)
    if match[1] == "s" and pattern.population != int(match[2]):
        raise InputError(
            f"The apgcode {quote(code)} is damaged or cut short: it spells {pattern.population} cells, "
            f"not {match[2]}."
        )
    return pattern


def encode(cells: Cells) -> str:
    """Return what follows the underscore, for cells that are cut to their bounding box."""
    tops = range(_STRIP_ROWS, len(cells), _STRIP_ROWS)
    strips = ((1 << np.arange(len(rows))) @ rows for rows in np.split(cells, tops))
    code = "z".join("".join(_DIGITS[column] for column in strip.tolist()).rstrip("0") for strip in strips)
    return re.sub("0{2,39}", lambda gap: _gap_code(len(gap[0])), code)


def _gap_code(width: int) -> str:
    return {2: "w", 3: "x"}.get(width) or "y" + _DIGITS[width - 4]


def _gap_width(gap: str) -> int:
    return {"w": 2, "x": 3}.get(gap) or 4 + int(gap[1], 36)


def probe(head: Head, start: int) -> Claim | None:
    return Claim(NAME, _read, start) if FORM.match(head[start]) else None


def _read(text: Text, header: Header) -> Source:
    """Read a file that holds one code and nothing else."""
    pattern = None
    for first_line, block in text.blocks():
        block = header.without_comments(first_line, block)
        for number, word in numbered_matches(re.compile(r"\S+"), first_line, block):
            if pattern:
                raise text.error(number, f"Expected nothing after the apgcode, not {quote(word[0])}.")
            try:
                pattern = decode(word[0])
            except InputError as error:
                raise text.error(number, str(error)) from None
    assert pattern
    return replace(header.source(pattern, (pattern.width, pattern.height)), corner_on_plane=(0, 0))


FORMAT = TextFormat(probe=probe)
