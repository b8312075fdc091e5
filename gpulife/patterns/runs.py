"""Live cells as horizontal runs: the form in which RLE has them, and the cheap one for a sparse pattern."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gpulife.bitmap import Bitmap, word_count
from gpulife.geometry import Box, bands

Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of live cells from `start` up to `end`, in reading order and without overlap."""

    y: Numbers
    start: Numbers
    end: Numbers

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def of(cls, bitmap: Bitmap) -> Self:
        # A spare word ends each row with a dead cell, so starts and ends alternate.
        words = np.pad(bitmap.words, ((0, 0), (0, 1)))
        row_cells, flat = 64 * words.shape[1], words.ravel()
        changes = flat ^ flat << np.uint64(1)
        changes[1:] ^= flat[:-1] >> np.uint64(63)
        change_bytes = changes.view(np.uint8)
        busy = np.flatnonzero(change_bytes != 0)
        bits = np.flatnonzero(np.unpackbits(change_bytes[busy], bitorder="little").view(bool))
        places = busy[bits >> 3] * 8 + (bits & 7)
        y = places[::2] // row_cells
        row_starts = y * row_cells - bitmap.box.x
        return cls(y + bitmap.box.y, places[::2] - row_starts, places[1::2] - row_starts)

    @cached_property
    def box(self) -> Box:
        left, top = int(self.start.min()), int(self.y[0])
        return Box(left, top, int(self.end.max()) - left, int(self.y[-1]) - top + 1)

    def population(self) -> int:
        return int((self.end - self.start).sum())

    def is_smaller_than_packed(self) -> bool:
        return 3 * len(self) < word_count(self.box.width) * self.box.height

    def bitmaps(self) -> Iterator[Bitmap]:
        for band in bands(self.box):
            rows = slice(*np.searchsorted(self.y, (band.y, band.y + band.height)))
            if rows.start == rows.stop:
                continue
            row_starts = (self.y[rows] - band.y) * band.width
            changes = np.empty(2 * len(row_starts), np.int64)
            changes[::2] = row_starts + np.clip(self.start[rows] - band.x, 0, band.width)
            changes[1::2] = row_starts + np.clip(self.end[rows] - band.x, 0, band.width)
            states = np.zeros(len(changes) + 1, np.uint8)
            states[1::2] = 1
            cells = np.repeat(states, np.diff(changes, prepend=0, append=band.width * band.height))
            yield Bitmap.pack(cells.reshape(band.height, band.width), band.x, band.y)
