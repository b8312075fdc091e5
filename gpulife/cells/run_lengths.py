"""Live cells as horizontal runs: the form in which RLE has them, and the cheap one for a sparse pattern."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpulife.cells.bitmap import Bitmap, Numbers, low_bits, set_bits, word_count
from gpulife.cells.geometry import Box, bands
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.system.forks import cached_property
from gpulife.system.resources import require_host_memory

_CELLS_AT_A_TIME = 1 << 15


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of live cells from `start` up to `end`, in reading order and without overlap."""

    y: Numbers
    start: Numbers
    end: Numbers

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, some: slice) -> "Runs":
        return Runs(self.y[some], self.start[some], self.end[some])

    @classmethod
    def union(cls, parts: "list[Runs]") -> Self:
        """Return the union of runs that may overlap and be in any order."""
        count = sum(map(len, parts))
        require_host_memory(f"Sorting {count:,} runs of cells", 72 * count, "The pattern is too large.")
        y, start, end = (
            np.concatenate([np.empty(0, np.int64), *(getattr(part, name) for part in parts)])
            for name in ("y", "start", "end")
        )
        if not ((y[1:] > y[:-1]) | (y[1:] == y[:-1]) & (start[1:] >= end[:-1])).all():
            # Sorted apart, starts and ends cover the same cells as they did in their pairs.
            order = np.lexsort((start, y))
            y, start, end = y[order], start[order], end[np.lexsort((end, y))]
        return cls(y, start, end).joined()

    def joined(self) -> Self:
        """Return the same cells, with runs that touch made into one."""
        is_gap = np.ones(len(self) + 1, bool)
        is_gap[1:-1] = (self.y[1:] != self.y[:-1]) | (self.start[1:] > self.end[:-1])
        return type(self)(self.y[is_gap[:-1]], self.start[is_gap[:-1]], self.end[is_gap[1:]])

    @classmethod
    def of(cls, bitmap: Bitmap) -> Self:
        # A spare word ends each row with a dead cell, so starts and ends alternate.
        words = np.pad(bitmap.words, ((0, 0), (0, 1)))
        row_cells, flat = 64 * words.shape[1], words.ravel()
        changes = flat ^ flat << np.uint64(1)
        changes[1:] ^= flat[:-1] >> np.uint64(63)
        places = set_bits(changes)
        y = places[::2] // row_cells
        row_starts = y * row_cells - bitmap.box.x
        return cls(y + bitmap.box.y, places[::2] - row_starts, places[1::2] - row_starts)

    @cached_property
    def box(self) -> Box:
        left, top = int(self.start.min()), int(self.y[0])
        return Box(left, top, int(self.end.max()) - left, int(self.y[-1]) - top + 1)

    def population(self) -> int:
        return int((self.end - self.start).sum())

    def compacted(self) -> "list[Runs | Bitmap]":
        """Return the same cells in whichever form takes less memory."""
        if not len(self):
            return []
        is_sparse = 3 * len(self) < word_count(self.box.width) * self.box.height
        return [self] if is_sparse else list(self.bitmaps())

    def cells(self) -> Iterator[Numbers]:
        """Yield the live cells as rows of x and y, some at a time."""
        for run, x in self._parts(1):
            yield np.stack((x, self.y[run]), axis=1)

    def tiles(self, dx: int, dy: int) -> Iterator[Tiles]:
        for run, x in self._parts(SIDE):
            yield Tiles.of_words(x + dx, self.y[run] + dy, low_bits(np.minimum(self.end[run] - x, SIDE)))

    def fewest_tiles(self) -> int:
        return max(self.population() // SIDE**2, int((self.end - self.start).max()) // SIDE)

    def _parts(self, length: int) -> Iterator[tuple[Numbers, Numbers]]:
        """Cut the runs into parts of up to that length, and yield each part's run and start in batches."""
        counts = -((self.start - self.end) // length)
        totals = np.cumsum(counts)
        for first in range(0, int(counts.sum()), _CELLS_AT_A_TIME):
            numbers = np.arange(first, min(first + _CELLS_AT_A_TIME, totals[-1]))
            run = np.searchsorted(totals, numbers, side="right")
            yield run, self.start[run] + length * (numbers - totals[run] + counts[run])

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
