"""Write RLE that Golly opens with the same grid, position and generation."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gpulife.formats.records import Snapshot, centred
from gpulife.geometry import Box, bands
from gpulife.patterns.runs import Numbers, Runs
from gpulife.rules.suffix import spell

_LINE = 70
_RUNS_AT_A_TIME = 1 << 14  # few enough that their arrays stay in cache
_CELLS_AT_A_TIME = 1 << 21  # a soup's runs take some 20 bytes a cell
_TAGS = np.tile(np.frombuffer(b"$bo", np.uint8), _RUNS_AT_A_TIME)


def write(file: BinaryIO, snapshot: Snapshot) -> None:
    grid = snapshot.grid
    left, top = centred(grid.width, grid.height)
    box = snapshot.bounding_box() or Box(-left, -top, 0, 0)
    generation = f" Gen={snapshot.generation}" if snapshot.generation else ""
    file.write(f"#CXRLE Pos={left + box.x},{top + box.y}{generation}\n".encode())
    file.write(f"x = {box.width}, y = {box.height}, rule = {spell(snapshot.rule, grid)}\n".encode())
    x, y, column = box.x, box.y, 0
    for runs in _batches(snapshot, box):
        # Each run is up to three tokens: rows down, dead cells across, live cells.
        down = np.diff(runs.y, prepend=y)
        across = runs.start - np.where(down, box.x, np.concatenate(([x], runs.end[:-1])))
        counts = np.stack((down, across, runs.end - runs.start), axis=1).ravel()
        needed = np.flatnonzero(counts > 0)
        text, column = _encode(counts[needed], _TAGS[needed], column)
        file.write(text.data)
        x, y = int(runs.end[-1]), int(runs.y[-1])
    file.write(b"!\n" if column < _LINE else b"\n!\n")


def _batches(snapshot: Snapshot, box: Box) -> Iterator[Runs]:
    for band in bands(box, _CELLS_AT_A_TIME):
        runs = Runs.of(snapshot.read(band))
        for first in range(0, len(runs), _RUNS_AT_A_TIME):
            batch = slice(first, first + _RUNS_AT_A_TIME)
            yield Runs(runs.y[batch], runs.start[batch], runs.end[batch])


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
