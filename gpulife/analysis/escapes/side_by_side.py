"""Many worlds on one plane, too far apart ever to meet."""

from collections.abc import Sequence

import numpy as np

from gpulife.analysis.objects.cell_list import CellList
from gpulife.cells.bitmap import Bitmap, Numbers, Words
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.tiles import SIDE, Tiles

_SPACING = 1 << 24  # in tiles


class SideBySide:
    def __init__(self, count: int) -> None:
        """Lay out so many worlds. If there is only one, it may reach anywhere."""
        self.count = count

    @staticmethod
    def laid_out(worlds: Sequence[Tiles]) -> Tiles:
        return Tiles.joined(tiles.moved(owner * SIDE * _SPACING, 0) for owner, tiles in enumerate(worlds))

    def at_home(self, tiles: Tiles) -> Tiles:
        """Move each tile to where it lies in its own world. Several may then be at one position."""
        return Tiles(tiles.x - self.owners(tiles) * _SPACING, tiles.y, tiles.rows)

    def owners(self, tiles: Tiles) -> Numbers:
        return (tiles.x + _SPACING // 2) // _SPACING * (self.count > 1)

    def populations(self, tiles: Tiles) -> Numbers:
        populations = np.zeros(self.count, np.int64)
        np.add.at(populations, self.owners(tiles), np.bitwise_count(tiles.rows).sum(axis=1, dtype=np.int64))
        return populations

    def cells(self, tiles: Tiles) -> CellList:
        x, y = tiles.cells()
        owner = (x + SIDE * _SPACING // 2) // (SIDE * _SPACING) * (self.count > 1)
        return CellList(owner, x - owner * (SIDE * _SPACING), y)


def tiles_of_cells(cells: CellList) -> Tiles:
    x = cells.x + cells.owner * (SIDE * _SPACING)
    return Tiles.of_words(x, cells.y, np.ones(len(x), np.uint64))


def tiles_of_grids(words: Words, width: int) -> Tiles:
    """Lay out packed rows, indexed [world, row, word]. Each world's first cell is its (0, 0)."""
    count, height, pitch = words.shape
    tiles_high = ceil_div(height, SIDE)
    stacked = np.zeros((count, SIDE * tiles_high, pitch), np.uint64)
    stacked[:, :height] = words
    tiles = Tiles.of_bitmap(Bitmap(Box(0, 0, width, count * SIDE * tiles_high), stacked.reshape(-1, pitch)))
    owner, y = np.divmod(tiles.y, tiles_high)
    return Tiles(tiles.x + owner * _SPACING, y, tiles.rows)
