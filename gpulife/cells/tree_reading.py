"""Reading and counting the part of a quadtree that is under a box. Nothing outside the box is visited."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Numbers
from gpulife.cells.forest import LEAF_LEVEL, LEAF_SIDE, Forest, Nodes, Values, population_of, require_nodes
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.quadtree import Quadtree, bitmap_of

_SUMS_AT_A_TIME, _LEAVES_AT_A_TIME = 1 << 18, 1 << 13
_LARGEST_IN_64_BITS = 1 << 61
_PARTS = 1 << 10  # of a node's side
_LEAST = 1e-100  # a number of cells that is not 0 never rounds to less


class _Descent:
    """The live nodes of one level that meet a box.

    Their coordinates may be of any size, so each node has only an index into each axis's distinct `starts`,
    which are counted from the box's corner.
    """

    def __init__(self, tree: Quadtree, box: Box) -> None:
        self._forest, self._sizes, self.level = tree.forest, box[2:], tree.level
        self.nodes: Nodes = np.array([tree.root])
        self.starts: list[Values] = [np.array([start], object) for start in (tree.x - box.x, tree.y - box.y)]
        self.indices = [np.zeros(1, np.int64)] * 2

    def keep(self, which: NDArray[np.bool_]) -> None:
        self.nodes, self.indices = self.nodes[which], [index[which] for index in self.indices]

    def go_down(self) -> None:
        require_nodes(len(self.nodes))
        self.level -= 1
        side, quarters = 1 << self.level, self._forest.quarters[self.nodes].ravel()
        live = np.flatnonzero(quarters)
        self.nodes = quarters[live]
        self.indices = [2 * index[live >> 2] + (live >> axis & 1) for axis, index in enumerate(self.indices)]
        halves = [np.stack((starts, starts + side), axis=1).ravel() for starts in self.starts]
        across, down = (
            (-side < starts) & (starts < size) for starts, size in zip(halves, self._sizes, strict=True)
        )
        self.keep(across[self.indices[0]] & down[self.indices[1]])
        kind = np.int64 if max(side, *self._sizes) < _LARGEST_IN_64_BITS else object
        for axis, starts in enumerate(halves):
            is_used = np.bincount(self.indices[axis], minlength=len(starts)) > 0
            self.starts[axis] = starts[is_used].astype(kind, copy=False)
            self.indices[axis] = (np.cumsum(is_used) - 1)[self.indices[axis]]

    def in_blocks(self, side: int) -> tuple[list[Numbers], list[Numbers]]:
        """Return, by axis and node, the block where the node starts, and how many of its _PARTS are in it."""
        blocks, parts, size = [], [], 1 << self.level
        for starts, index in zip(self.starts, self.indices, strict=True):
            inside = np.minimum(side - starts % side, size)
            blocks.append((starts // side).astype(np.int64)[index])
            parts.append((inside // max(1, size // _PARTS) * max(1, _PARTS // size)).astype(np.int64)[index])
        return blocks, parts


def bitmap_under(tree: Quadtree, box: Box) -> Bitmap:
    descent = _Descent(tree, box)
    while descent.level > LEAF_LEVEL:
        descent.go_down()
    left, top = (box.x - tree.x) % LEAF_SIDE, (box.y - tree.y) % LEAF_SIDE
    shape = ceil_div(top + box.height, LEAF_SIDE), 2 * ceil_div(left + box.width, 2 * LEAF_SIDE)
    if not (len(descent.nodes) and box.width and box.height):
        return Bitmap.empty(box)
    x, y = (starts[index] for starts, index in zip(descent.starts, descent.indices, strict=True))
    leaves = np.zeros(shape, np.uint32)
    leaves[(y + top) // LEAF_SIDE, (x + left) // LEAF_SIDE] = descent.nodes
    return bitmap_of(tree.forest.leaves[leaves], box.x - left, box.y - top).crop(box)


def copy_around(tree: Quadtree, box: Box) -> Quadtree:
    """Copy the smallest block of 2x2 nodes that covers a box into a forest of its own."""
    descent, forest = _Descent(tree, box), Forest()
    while descent.level > LEAF_LEVEL and 1 << descent.level - 1 >= max(box.width, box.height):
        descent.go_down()
    if not len(descent.nodes):
        return Quadtree(forest)
    level, rows = descent.level, np.zeros((1, 4), np.uint32)
    copies = tree.forest.fold({level: descent.nodes}, forest.add)[level]
    rows[0, descent.indices[0] + 2 * descent.indices[1]] = copies
    left, top = (int(starts[0]) for starts in descent.starts)
    return Quadtree(forest, forest.add(level + 1, rows)[0], level + 1, box.x + left, box.y + top)


class BlockCounts:
    """The live cells in each block of a box that is whole blocks.

    A node that lies across the edge of a block is divided, until `most_nodes` have been. After that, if it is
    no larger than a block, its cells can only be shared out by area, and `is_exact` is false.
    """

    def __init__(self, tree: Quadtree, box: Box, side: int, most_nodes: int) -> None:
        self._forest, self._side, self._shape = tree.forest, side, (box.width // side, box.height // side)
        self._descent = descent = _Descent(tree, box)
        # By level, the nodes that are inside one block, and its index in reading order.
        self._whole: dict[int, Nodes] = {}
        self._places: dict[int, Numbers] = {}
        self.is_exact = True
        while descent.level > LEAF_LEVEL and len(descent.nodes) and self.is_exact:
            descent.go_down()
            if 1 << (level := descent.level) <= side:
                (column, row), (across, down) = descent.in_blocks(side)
                is_whole = (across == _PARTS) & (down == _PARTS)
                self._whole[level] = descent.nodes[is_whole]
                self._places[level] = (row * self._shape[0] + column)[is_whole]
                descent.keep(~is_whole)
                most_nodes -= len(descent.nodes)
                self.is_exact = most_nodes >= 0 or level == LEAF_LEVEL

    def add_exactly(self, counts: Values) -> None:
        """Add to an array of integers, of a kind that holds them. The counts must be exact."""
        populations = self._forest.fold(self._whole, population_of) if self._whole else {}
        for level, places in self._places.items():
            np.add.at(counts, places, populations[level].astype(counts.dtype))
        for places, alive in _counts_in_leaves(self._forest.leaves, self._descent, self._side, self._shape):
            np.add.at(counts, places, alive.astype(counts.dtype))

    def in_squares_of(self, unit: int) -> Values:
        """Return the counts as floats, in units of a full node of that level, lest they overflow."""
        descent, wanted, counts = self._descent, dict(self._whole), np.zeros(math.prod(self._shape))

        def in_units(density: Values, level: int) -> Values:
            return np.asarray(np.maximum(np.ldexp(density, 2 * (level - unit)), _LEAST))

        if not self.is_exact:
            wanted[descent.level] = np.append(wanted[descent.level], descent.nodes)
        densities = self._forest.fold(wanted, _density_of) if wanted else {}
        for level, places in self._places.items():
            np.add.at(counts, places, in_units(densities[level][: len(places)], level))
        if self.is_exact:
            for places, alive in _counts_in_leaves(self._forest.leaves, descent, self._side, self._shape):
                np.add.at(counts, places, in_units(alive.astype(float), 0))
            return counts
        amounts = in_units(densities[descent.level][-len(descent.nodes) :], descent.level) / _PARTS**2
        (column, row), (across, down), (columns, rows) = *descent.in_blocks(self._side), self._shape
        for x, width in ((column, across), (column + 1, _PARTS - across)):
            for y, height in ((row, down), (row + 1, _PARTS - down)):
                is_seen = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
                np.add.at(counts, (y * columns + x)[is_seen], (amounts * width * height)[is_seen])
        return counts


def _density_of(level: int, given: Values) -> Values:
    totals = population_of(level, given) / LEAF_SIDE**2 if level == LEAF_LEVEL else given.sum(axis=1) / 4
    return np.where(totals > 0, np.maximum(totals, _LEAST), 0)


def _counts_in_leaves(
    leaves: Values, descent: _Descent, side: int, shape: tuple[int, int]
) -> Iterator[tuple[Numbers, Numbers]]:
    """Cut leaves along the edges of blocks, and count each part from the leaf's summed-area table."""
    if not len(descent.nodes):
        return
    blocks, parts = descent.in_blocks(side)
    rests, stride = [each * LEAF_SIDE // _PARTS for each in parts], min(side, LEAF_SIDE)
    steps = np.arange(ceil_div(LEAF_SIDE - 1, stride) + 2)[:, None]
    order, count = np.argsort(descent.nodes), min(_LEAVES_AT_A_TIME, _SUMS_AT_A_TIME // len(steps) ** 2)
    for first in range(0, len(order), count):
        some = order[first : first + count]
        distinct, which = np.unique(descent.nodes[some], return_inverse=True)
        rows = np.ascontiguousarray(leaves[distinct, :LEAF_SIDE].T)
        sums = np.zeros((LEAF_SIDE + 1, LEAF_SIDE + 1, len(distinct)), np.int16)
        for width in range(1, LEAF_SIDE + 1):
            sums[1:, width] = np.bitwise_count(rows << LEAF_SIDE - width)
        for height in range(LEAF_SIDE):
            sums[height + 1] += sums[height]
        x, y = ((rest[some] + stride * (steps - 1)).clip(0, LEAF_SIDE) for rest in rests)
        corners = sums.take(((y * (LEAF_SIDE + 1))[:, None] + x) * len(distinct) + which)
        counts = np.diff(np.diff(corners, axis=0), axis=1)
        x, y = (block[some] + steps[:-1] for block in blocks)
        is_seen = (counts > 0) & ((y >= 0) & (y < shape[1]))[:, None] & (x >= 0) & (x < shape[0])
        yield ((y * shape[0])[:, None] + x)[is_seen], counts[is_seen].astype(np.int64)
