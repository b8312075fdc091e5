"""Copying tiles out of a store, wherever it is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpulife.backends.tiled.index import Index
from gpulife.backends.tiled.store import BUFFERS, OCCUPIED, SECOND_SIDE, Store
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, are_inside
from gpulife.cells.tiles import Tiles, in_whole_rows, tiles_under

_TILES_AT_A_TIME = 1 << 12


class StoredTiles(NamedTuple):
    """A store's tiles at the latest generation of one parity."""

    store: Store
    places: Index
    parity: int

    def live(self, box: Box | None, in_rows: bool = False) -> Iterator[Tiles]:
        """Yield the live tiles that meet the box. With `in_rows`, batches are whole rows, from the top."""
        numbers, index = self.occupied(box), self.places
        if in_rows:
            numbers = numbers[np.lexsort((index.x[numbers], index.y[numbers]))]
        parts = in_whole_rows(numbers, index.y[numbers], _TILES_AT_A_TIME) if in_rows else batches(numbers)
        for some in parts:
            yield without_empty(self.read(some))

    def occupied(self, box: Box | None) -> Numbers:
        """Return the tiles that meet the box, and may have live cells in either generation."""
        index = self.places
        if box is None:
            tiles = np.arange(index.end)
        elif (under := tiles_under(box)).width * under.height < index.end // 16:
            y, x = np.divmod(np.arange(under.width * under.height), under.width)
            tiles = index.find(x + under.x, y + under.y)
        else:
            tiles = np.flatnonzero(are_inside(under, index.x[: index.end], index.y[: index.end]))
        occupied: Numbers = tiles[self.store.status[tiles] & OCCUPIED != 0]
        return occupied

    def read(self, tiles: Numbers) -> Tiles:
        return Tiles(self.places.x[tiles], self.places.y[tiles], self.store.buffers[self.buffers(tiles)])

    def buffers(self, tiles: Numbers) -> Numbers:
        buffers: Numbers = BUFFERS * tiles + 2 * (self.store.status[tiles] & SECOND_SIDE) + self.parity
        return buffers


def batches(tiles: Numbers) -> Iterator[Numbers]:
    return (tiles[first : first + _TILES_AT_A_TIME] for first in range(0, len(tiles), _TILES_AT_A_TIME))


def without_empty(tiles: Tiles) -> Tiles:
    is_live = tiles.rows.any(axis=1)
    return tiles if is_live.all() else tiles[is_live]
