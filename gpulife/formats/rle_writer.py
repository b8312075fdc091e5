"""Write RLE that Golly opens with the same grid, position and generation."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box
from gpulife.formats.records import Export
from gpulife.rules.parsing import spell

_LINE = 70
_TAGS = np.frombuffer(b"$bo", np.uint8)


def write(file: BinaryIO, export: Export) -> None:
    grid = export.grid
    left, top = export.corner
    box = export.bounding_box() or Box(-left, -top, 0, 0)
    generation = f" Gen={export.generation}" if export.generation else ""
    file.write(f"#CXRLE Pos={left + box.x},{top + box.y}{generation}\n".encode())
    file.write(export.notes.encoded("#N ", "#O ", "#C "))
    file.write(f"x = {box.width}, y = {box.height}, rule = {spell(export.rule, grid)}\n".encode())
    x, y, column = box.x, box.y, 0
    for runs in export.runs(box):
        # Each run is up to three tokens: rows down, dead cells across, live cells.
        down = np.diff(runs.y, prepend=y)
        across = runs.start - np.where(down, box.x, np.concatenate(([x], runs.end[:-1])))
        counts = np.stack((down, across, runs.end - runs.start), axis=1).ravel()
        needed = np.flatnonzero(counts > 0)
        text, column = _encode(counts[needed], np.tile(_TAGS, len(runs))[needed], column)
        file.write(text.data)
        x, y = int(runs.end[-1]), int(runs.y[-1])
    file.write(b"!\n" if column < _LINE else b"\n!\n")


def _encode(counts: Numbers, tags: NDArray[np.uint8], column: int) -> tuple[NDArray[np.uint8], int]:
    """The tokens as text that carries on from `column`, and the column at which it ends."""
    most_digits = len(str(counts.max()))
    lengths = 1 + (counts > 1).astype(np.int64)
    for place in range(1, most_digits):
        lengths += counts >= 10**place
    # A token goes on the line in which it ends, on a ruler shortened by the most that one can stick out.
    ends = np.cumsum(lengths)
    lines = (ends + (column - 1)) // (_LINE - most_digits)
    ends += lines
    text = np.full(ends[-1], ord("\n"), np.uint8)
    text[ends - 1] = tags
    counted = np.flatnonzero(counts > 1)
    places, remaining = ends[counted] - 2, counts[counted]
    while len(places):
        higher = remaining // 10
        text[places] = remaining - 10 * higher + ord("0")
        more = np.flatnonzero(higher > 0)
        places, remaining = places[more] - 1, higher[more]
    last_line = int(lengths[np.searchsorted(lines, lines[-1]) :].sum())
    return text, last_line + (0 if lines[-1] else column)
