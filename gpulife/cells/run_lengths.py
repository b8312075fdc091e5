"""Live cells as horizontal runs: the form in which RLE has them, and the cheap one for a sparse pattern."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpulife.cells.bitmap import Bitmap, Cells, Numbers, Words, low_bits, set_bits, word_count
from gpulife.cells.forest import by_layer
from gpulife.cells.geometry import Box, bands
from gpulife.cells.layers import layer_count, layers_of, states_of
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE, Tiles, in_whole_rows
from gpulife.errors import abridged
from gpulife.system.forks import cached_property
from gpulife.system.resources import require_host_memory

_CELLS_AT_A_TIME, _LEAVES_AT_A_TIME = 1 << 15, 1 << 12
_WORDS_AT_A_TIME = SIDE << 8
_BYTES_PER_PLACED_LEAF = 80  # while they are sorted


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of live cells from `start` up to `end`, in reading order and without overlap."""

    y: Numbers
    start: Numbers
    end: Numbers
    states: Cells | None = None  # of each run, unless all are in state 1

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, some: Any) -> "Runs":
        states = None if self.states is None else self.states[some]
        return Runs(self.y[some], self.start[some], self.end[some], states)

    @classmethod
    def union(cls, parts: "list[Runs]") -> Self:
        """Return the union of two-state runs that may overlap and be in any order."""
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
        """Return the same cells, with runs of one state that touch made into one."""
        is_gap = np.ones(len(self) + 1, bool)
        is_gap[1:-1] = (self.y[1:] != self.y[:-1]) | (self.start[1:] > self.end[:-1])
        if (states := self.states) is not None:
            is_gap[1:-1] |= states[1:] != states[:-1]
            states = states[is_gap[:-1]]
        return type(self)(self.y[is_gap[:-1]], self.start[is_gap[:-1]], self.end[is_gap[1:]], states)

    @classmethod
    def of(cls, bitmap: Bitmap) -> Self:
        # A spare word ends each row with a dead cell, so starts and ends alternate.
        layers = [np.pad(words, ((0, 0), (0, 1))).ravel() for words in bitmap.layers]
        changes, states = _changes(layers[0]), None
        for layer in layers[1:]:
            changes |= _changes(layer)
        places, row_cells = set_bits(changes), 64 * (bitmap.words.shape[1] + 1)
        starts, ends = places[::2], places[1::2]
        if bitmap.higher:  # then one run may start just where another ends
            octets, bits = places >> 3, (places & 7).astype(np.uint8)
            states = states_of([layer.view(np.uint8)[octets] >> bits & 1 for layer in layers])
            live = np.flatnonzero(states)
            starts, ends, states = places[live], places[live + 1], states[live]
        y = starts // row_cells
        row_starts = y * row_cells - bitmap.box.x
        return cls(y + bitmap.box.y, starts - row_starts, ends - row_starts, states)

    @cached_property
    def box(self) -> Box:
        left, top = int(self.start.min()), int(self.y[0])
        return Box(left, top, int(self.end.max()) - left, int(self.y[-1]) - top + 1)

    def population(self) -> int:
        return int((self.end - self.start).sum())

    def highest_state(self) -> int:
        return 1 if self.states is None else int(self.states.max(initial=1))

    def compacted(self) -> "list[Runs | Bitmap]":
        """Return the same cells in whichever form takes less memory."""
        if not len(self):
            return []
        layers = layer_count(self.highest_state() + 1)
        is_sparse = 3 * len(self) < word_count(self.box.width) * self.box.height * layers
        return [self] if is_sparse else list(self.bitmaps())

    def cells(self) -> Iterator[Numbers]:
        """Yield the live cells as rows of x and y, some at a time."""
        for run, x in self._parts(1):
            yield np.stack((x, self.y[run]), axis=1)

    def tiles(self, dx: int, dy: int, layer: int = 0) -> Iterator[Tiles]:
        if layer:
            if self.states is not None and layer < len(layers := layers_of(self.states)):
                yield from self[layers[layer] > 0].tiles(dx, dy)
            return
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
            states[1::2] = 1 if self.states is None else self.states[rows]
            cells = np.repeat(states, np.diff(changes, prepend=0, append=band.width * band.height))
            pack = Bitmap.pack if self.states is None else Bitmap.of_states
            yield pack(cells.reshape(band.height, band.width), band.x, band.y)


def _changes(words: Words) -> Words:
    """Return the bits that differ from the one before."""
    changes = words ^ words << np.uint64(1)
    changes[1:] ^= words[:-1] >> np.uint64(63)
    return changes


def runs_in_words(x: Numbers, y: Numbers, layers: Sequence[Words]) -> Iterator[Runs]:
    """Yield runs in reading order, from words in any order. Each has some cells of row y, from x on."""
    order = np.lexsort((x, y))
    # Some whole rows at a time, or a soup's runs would take far more memory than its words.
    for some in in_whole_rows(order, y[order], _WORDS_AT_A_TIME):
        runs = Runs.of(Bitmap.of_layers(Box(0, 0, 64, len(some)), (words[some, None] for words in layers)))
        word = some[runs.y]
        yield Runs(y[word], x[word] + runs.start, x[word] + runs.end, runs.states).joined()


def runs_in_tree(tree: Quadtree) -> Iterator[Runs]:
    """Yield a tree's runs in reading order. Only the places of its leaves are held all at once."""
    count = tree.leaf_count()
    job = f"Listing {abridged(count, ',')} squares of cells"
    require_host_memory(job, _BYTES_PER_PLACED_LEAF * count, "Save the pattern as .mc.")
    lefts, tops, nodes = map(np.concatenate, zip(*tree.placed_leaves(0, 0), strict=True))
    order = np.argsort(tops)
    for some in in_whole_rows(order, tops[order], _LEAVES_AT_A_TIME):
        layers = by_layer(tree.forest.leaves[nodes[some]])
        leaf, row = np.nonzero(layers[0])
        words = list(layers[:, leaf, row].astype(np.uint64))
        yield from runs_in_words(lefts[some][leaf], tops[some][leaf] + row, words)
