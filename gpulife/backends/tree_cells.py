"""Counting, drawing and expanding a plane that is held as a quadtree."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gpulife.backends.engine import Stats
from gpulife.backends.tiled.host_cells import bands_of, hashed_stats
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Numbers
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box, shape_in_blocks
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE, Tiles, in_whole_rows, tiles_under
from gpulife.cells.topology import Plane
from gpulife.cells.tree_algebra import reframed, within
from gpulife.cells.tree_reading import BlockCounts, bitmap_under
from gpulife.errors import InputError
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing, render_states, shade

_BLOCKS_AT_A_TIME, _TILES_AT_A_TIME = 1 << 19, 1 << 12
_MOST_NODES_TO_DIVIDE = 1 << 16  # for each band of a picture
_MOST_NODES_TO_COUNT, _NODES_PER_BLOCK = 1 << 18, 64  # to divide, before exact counts take another way
_LONGEST_SIDE_IN_BITS = 60  # a block's area must fit a float of single precision


class TreeCells:
    def __init__(self, tree: Quadtree) -> None:
        self._tree = tree

    def population(self) -> int:
        return self._tree.population()

    def bounding_box(self) -> Box | None:
        return self._tree.box if self._tree.root else None

    def stats(self) -> Stats:
        if not (box := self.bounding_box()):
            return Stats(0, None, 0, 0, 0)
        return hashed_stats(self.population(), box, self._tree.remainder(box.x, box.y))

    def tiles(self, box: Box | None = None) -> Iterator[Tiles]:
        """Yield the live tiles that meet the box, in whole rows from the top, if they fit in memory."""
        if box:
            yield Tiles.of_bitmap(bitmap_under(self._tree, Box(*(SIDE * each for each in tiles_under(box)))))
            return
        if Plane().clipped(box := self._tree.box) != box:
            raise InputError(
                "The cells reach more than 2^61 from the origin, too far to be worked on one by one. "
                "They can be saved as .mc or .h5."
            )
        tiles = PlacedPattern.of_tree(self._tree).tiles(box.x, box.y)
        for some in in_whole_rows(np.arange(len(tiles)), tiles.y, _TILES_AT_A_TIME):
            yield tiles[some[0] : some[-1] + 1]

    def block_counts(self, frame: Box, side: int) -> Numbers:
        """Count exactly. Where a count could pass 2^63, they are all Python's integers."""
        (rows, columns), tree = shape_in_blocks(frame, side), self._tree
        if side.bit_count() == 1:  # then the nodes can be made to line up with the blocks
            tree = reframed(tree.copied_to(Forest()), frame.x, frame.y, tree.level)
        counts = np.zeros(rows * columns, np.int64 if min(side**2, tree.population()) < 1 << 63 else object)
        box = Box(frame.x, frame.y, side * columns, side * rows)
        found = BlockCounts(tree, box, side, _MOST_NODES_TO_COUNT + _NODES_PER_BLOCK * len(counts))
        if found.is_exact:
            found.add_exactly(counts)
        else:  # a block at a time, so that equal nodes along its edges are cut once
            for place, (row, column) in enumerate(np.ndindex(rows, columns)):
                block = Box(box.x + side * column, box.y + side * row, side, side)
                counts[place] = within(tree, block).population()
        return counts.reshape(rows, columns)

    def render(self, viewport: Viewport, out: Shades) -> None:
        """Blocks under 64 cells across are exact. So are others, unless many nodes cross their edges."""
        side, blocks, glows = viewport
        if glows and self._tree.forest.layers > 1:
            return render_states(partial(bitmap_under, self._tree), [(blocks, out)])
        if glows:
            return render_glowing(self.render, Plane(), blocks, out)
        for band, shades in bands_of(blocks, out, _BLOCKS_AT_A_TIME):
            if side == 1:
                np.multiply(bitmap_under(self._tree, band).layer(0).unpack(), np.uint8(FULL), out=shades)
            else:
                self._shade(Box(*(side * each for each in band)), side, shades)
        return None

    def _shade(self, box: Box, side: int, shades: Shades) -> None:
        shift = max(0, side.bit_length() - _LONGEST_SIDE_IN_BITS)
        counts = BlockCounts(self._tree, box, side, _MOST_NODES_TO_DIVIDE).in_squares_of(shift)
        seen, area, shades[:] = np.flatnonzero(counts), float(side >> shift) ** 2, 0
        shades.flat[seen] = shade(np.minimum(counts[seen], area), np.array(area))
