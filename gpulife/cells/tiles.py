"""Separate squares of cells: the one form in which cells pass to and from the infinite plane.

Tile (x, y) has the SIDE by SIDE cells from (SIDE * x, SIDE * y) on. Each of its rows is a word, with the
westmost cell in bit 0. With REACH cells all round, a tile is 64 words of 64 bits, and that is all that it
needs to be stepped REACH generations.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import (
    Bitmap,
    Numbers,
    Words,
    cut_columns,
    distinct_rows,
    low_bits,
    set_bits,
    word_count,
)
from gpulife.cells.geometry import Box, ceil_div

SIDE, REACH = 48, 8
ROW_MASK = (1 << SIDE) - 1
_ROW_BYTES = SIDE // 8
_TILES_AT_A_TIME = 1 << 12

# The largest prime below 2^32, so that products fit a word. The powers of 2 run through all its remainders.
PRIME = (1 << 32) - 5
ROW_FACTOR = 0x9E3779B9
_ROW_WEIGHTS = np.array([pow(ROW_FACTOR, row, PRIME) for row in range(SIDE)], np.uint64)


def in_whole_rows(items: Numbers, y: Numbers, size: int) -> list[Numbers]:
    """Cut items that are sorted by `y` into batches of about that size, and never inside a row."""
    return np.split(items, np.unique(np.searchsorted(y, y[::size]))[1:]) if len(items) else []


def tiles_under(box: Box) -> Box:
    x, y = box.x // SIDE, box.y // SIDE
    return Box(x, y, ceil_div(box.x + box.width, SIDE) - x, ceil_div(box.y + box.height, SIDE) - y)


@dataclass(frozen=True, eq=False)
class Tiles:
    """A batch of tiles, no two of which are at one position."""

    x: Numbers
    y: Numbers
    rows: Words

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: Any) -> "Tiles":
        return Tiles(self.x[which], self.y[which], self.rows[which])

    @classmethod
    def joined(cls, batches: Iterable["Tiles"]) -> Self:
        nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, SIDE), np.uint64)
        parts = zip(nothing, *((tiles.x, tiles.y, tiles.rows) for tiles in batches), strict=True)
        return cls(*map(np.concatenate, parts))

    @classmethod
    def of_bitmap(cls, bitmap: Bitmap) -> "Tiles":
        box, under = bitmap.box, tiles_under(bitmap.box)
        shifted = cut_columns(bitmap.words, -(box.x % SIDE), SIDE * under.width).view(np.uint8)
        rows = np.zeros((under.height * SIDE, under.width, 8), np.uint8)
        by_tile = shifted[:, : _ROW_BYTES * under.width].reshape(box.height, under.width, _ROW_BYTES)
        rows[box.y % SIDE :][: box.height, :, :_ROW_BYTES] = by_tile
        tiles = rows.view(np.uint64).reshape(under.height, SIDE, under.width).transpose(0, 2, 1)
        y, x = np.nonzero(tiles.any(axis=2))
        return cls(x + under.x, y + under.y, tiles[y, x])

    @classmethod
    def of_words(cls, x: Numbers, y: Numbers, words: Words) -> Self:
        """Gather words into tiles. Each word has up to SIDE cells of row y, from x on."""
        column, shift = x // SIDE, (x % SIDE).astype(np.uint64)
        parts = np.concatenate((words << shift & np.uint64(ROW_MASK), words >> np.uint64(SIDE) - shift))
        live = np.flatnonzero(parts)
        column, y = np.concatenate((column, column + 1))[live], np.concatenate((y, y))[live]
        places, tile = distinct_rows(np.stack((column, y // SIDE), axis=1))
        rows = np.zeros(len(places) * SIDE, np.uint64)
        np.bitwise_or.at(rows, tile * SIDE + y % SIDE, parts[live])
        return cls(places[:, 0], places[:, 1], rows.reshape(-1, SIDE))

    def words(self) -> tuple[Numbers, Numbers, Words]:
        """Return the x, y and word of each row that has live cells, as `of_words` takes them."""
        tile, row = np.divmod(np.flatnonzero(self.rows), SIDE)
        return SIDE * self.x[tile], SIDE * self.y[tile] + row, self.rows[tile, row]

    def row_bytes(self) -> NDArray[np.uint8]:
        """Return the bytes that hold cells, indexed [tile, row, byte]."""
        return self.rows[..., None].view(np.uint8)[..., :_ROW_BYTES]

    def cells(self) -> tuple[Numbers, Numbers]:
        """Return the x and y of each live cell."""
        x, y, words = self.words()
        places = set_bits(words)
        word, bit = places >> 6, places & 63
        return x[word] + bit, y[word]

    def listed(self) -> Numbers:
        """Return a row of x and y for each live cell, in reading order."""
        x, y = self.cells()
        return np.stack((x, y), axis=1)[np.lexsort((x, y))]

    def at_origin(self) -> "Tiles":
        """Return the cells moved so that their bounding box starts at (0, 0)."""
        box = self.live_box() or Box(0, 0, 0, 0)
        return self.moved(-box.x, -box.y)

    def moved(self, dx: int, dy: int) -> "Tiles":
        if dx % SIDE == dy % SIDE == 0:
            return Tiles(self.x + dx // SIDE, self.y + dy // SIDE, self.rows)
        x, y, words = self.words()
        return Tiles.of_words(x + dx, y + dy, words)

    def bitmaps(self) -> Iterator[Bitmap]:
        """Yield a bitmap for each tile, cut to its live cells."""
        for x, y, rows in zip(self.x.tolist(), self.y.tolist(), self.rows, strict=True):
            yield from Bitmap(Box(SIDE * x, SIDE * y, SIDE, SIDE), rows[:, None]).trimmed()

    def mask(self, box: Box) -> Words:
        """Return rows of the same shape as the tiles', in which the cells under the box are set."""
        left, y = box.x - SIDE * self.x, SIDE * self.y[:, None] + np.arange(SIDE)
        columns = low_bits(np.minimum(left + box.width, SIDE)) & ~low_bits(left)
        return np.where((y >= box.y) & (y < box.y + box.height), columns[:, None], np.uint64(0))

    def population(self) -> int:
        return int(np.bitwise_count(self.rows).sum(dtype=np.int64))

    def live_box(self) -> Box | None:
        """Return the bounding box of the live cells. No tile may be empty."""
        if not len(self):
            return None
        left, right, top, bottom = (int(end(each)) for each in (self.x, self.y) for end in (np.min, np.max))
        west, east = (int(np.bitwise_or.reduce(self.rows[self.x == x], axis=None)) for x in (left, right))
        north, south = (np.flatnonzero(self.rows[self.y == y].any(axis=0)) for y in (top, bottom))
        x, y = SIDE * left + (west & -west).bit_length() - 1, SIDE * top + int(north[0])
        return Box(x, y, SIDE * right + east.bit_length() - x, SIDE * bottom + int(south[-1]) + 1 - y)


class TileSet:
    """Tiles as a piece of a pattern. There must be some, and none may be empty."""

    def __init__(self, cells: Tiles) -> None:
        box = cells.live_box()
        assert box
        self.cells, self.box, self._population = cells, box, cells.population()

    def population(self) -> int:
        return self._population

    def fewest_tiles(self) -> int:
        return len(self.cells) // 4  # once moved, a tile's cells lie in four at most

    def bitmaps(self) -> Iterator[Bitmap]:
        return self.cells.bitmaps()

    def tiles(self, dx: int, dy: int) -> Iterator[Tiles]:
        for first in range(0, len(self.cells), _TILES_AT_A_TIME):
            yield self.cells[first : first + _TILES_AT_A_TIME].moved(dx, dy)


def united_squares(places: Numbers, rows: Words) -> tuple[Numbers, Numbers, Words]:
    """Return the x, y and rows of the union of squares that may share places, in reading order."""
    distinct, which = distinct_rows(places)
    united = np.empty((len(distinct), rows.shape[1]), rows.dtype)
    waiting, chosen = np.arange(len(which)), np.empty(len(distinct), np.int64)
    while len(waiting):  # one square for each place at a time, which is far faster than `reduceat`
        chosen[which[waiting]] = waiting
        if len(waiting) == len(which):
            united[:] = rows[chosen]
        else:
            united[which[waiting]] |= rows[chosen[which[waiting]]]
        waiting = waiting[chosen[which[waiting]] != waiting]
    return distinct[:, 0], distinct[:, 1], united


def regridded(x: Numbers, y: Numbers, rows: NDArray[Any], side: int) -> tuple[Numbers, Numbers, Words]:
    """Cut squares whose corners are those cells into the live squares of a grid of another side."""
    count, height = rows.shape
    across = ceil_div(height + side - 1, side)
    (column, dx), (row, dy) = np.divmod(x, side), np.divmod(y, side)
    lowered = np.zeros((count, across, side), np.uint64)
    lowered.reshape(count, across * side)[np.arange(count)[:, None], dy[:, None] + np.arange(height)] = rows
    square, down = np.nonzero(lowered.any(axis=2))
    bands, shift = lowered[square, down], dx[square, None].astype(np.uint64)
    parts = np.stack([bands << shift, *(bands >> side * k - shift for k in range(1, across))])
    parts &= (1 << side) - 1
    right, band = np.nonzero(parts.any(axis=2))
    places = np.stack((column[square[band]] + right, row[square[band]] + down[band]), axis=1)
    return united_squares(places, parts[right, band])


def assembled(box: Box, batches: Iterator[Tiles]) -> Bitmap:
    """Return the cells under a box, from tiles that all meet it."""
    under = tiles_under(box)
    rows = np.zeros((under.height * SIDE, 8 * word_count(SIDE * under.width)), np.uint8)
    by_tile = rows[:, : _ROW_BYTES * under.width].reshape(under.height, SIDE, under.width, _ROW_BYTES)
    for tiles in batches:
        by_tile[tiles.y - under.y, :, tiles.x - under.x] = tiles.row_bytes()
    whole = Box(SIDE * under.x, SIDE * under.y, SIDE * under.width, SIDE * under.height)
    return Bitmap(whole, rows.view(np.uint64)).crop(box)


def count_in_blocks(
    batches: Iterable[Tiles], side: int, blocks: Box, corner: tuple[int, int] = (0, 0)
) -> Numbers:
    """Count the cells in each of those blocks, in reading order. Block (0, 0) starts at the corner."""
    counts = np.zeros(blocks.width * blocks.height, np.int64)
    for tiles in batches:
        x, y, words = tiles.words()
        x, y = x - corner[0], y - corner[1]
        column, row = x // side - blocks.x, y // side - blocks.y
        words[(row < 0) | (row >= blocks.height)] = 0
        cells = side - x % side  # of each word, in the block that it starts in
        while len(live := np.flatnonzero(words)):
            words, column, row, cells = words[live], column[live], row[live], cells[live]
            alive = np.bitwise_count(words & low_bits(cells)) * ((column >= 0) & (column < blocks.width))
            np.add.at(counts, row * blocks.width + column.clip(0, blocks.width - 1), alive.astype(np.int64))
            words, column = words >> np.minimum(cells, SIDE).astype(np.uint64), column + 1
            cells = np.full_like(cells, side)
    return counts


def changes(now: Tiles, before: Tiles) -> tuple[int, int]:
    """Return the numbers of births and of deaths between two generations."""
    if np.array_equal(now.x, before.x) and np.array_equal(now.y, before.y):
        kept = now.rows & before.rows
    else:
        both = [np.stack((tiles.x, tiles.y), axis=1) for tiles in (now, before)]
        now_at, before_at = np.split(distinct_rows(np.concatenate(both))[1], [len(now)])
        _, ours, theirs = np.intersect1d(now_at, before_at, assume_unique=True, return_indices=True)
        kept = now.rows[ours] & before.rows[theirs]
    survivors = int(np.bitwise_count(kept).sum(dtype=np.int64))
    return now.population() - survivors, before.population() - survivors


def remainder(tiles: Tiles, box: Box) -> int:
    """Hash the cells: sum 2^x times a factor^y, counted from the box's corner, modulo a prime.

    Checkpoints store it, so it can never change.
    """
    halves = tiles.rows.view(np.uint32).reshape(-1, SIDE, 2)
    # Each term is under 2^49, once the weights are split in two.
    rows = halves[..., 0] + halves[..., 1] * np.uint64((1 << 32) % PRIME)
    low, high = (rows @ weights % PRIME for weights in (_ROW_WEIGHTS & 0xFFFF, _ROW_WEIGHTS >> 16))
    sums = (low + (high << 16)) % PRIME
    for base, exponents in ((2, SIDE * tiles.x - box.x), (ROW_FACTOR, SIDE * tiles.y - box.y)):
        sums = sums * _powers(base, exponents) % PRIME
    return int(sums.sum() % PRIME)


def _powers(base: int, exponents: Numbers) -> Words:
    distinct, which = np.unique(exponents, return_inverse=True)
    powers = np.array([pow(base, exponent, PRIME) for exponent in distinct.tolist()], np.uint64)
    return powers[which]
