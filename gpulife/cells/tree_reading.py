"""Reading and counting the part of a quadtree that is under a box. Nothing outside the box is visited."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Numbers
from gpulife.cells.forest import LEAF_LEVEL, LEAF_SIDE, Forest, Nodes, Values, population_of, require_nodes
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.quadtree import Quadtree, bitmap_of

_SUMS_AT_A_TIME, _LEAVES_AT_A_TIME = 1 << 18, 1 << 13
_LARGEST_IN_64_BITS = 1 << 61
_SHARE_UNIT = 1 << 20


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

    def in_blocks(self, side: int) -> tuple[list[Numbers], list[Values]]:
        """Return, for each axis and node, the block in which the node starts, and the cells left in that."""
        pairs = list(zip(self.starts, self.indices, strict=True))
        blocks = [(starts // side).astype(np.int64)[index] for starts, index in pairs]
        return blocks, [(side - starts % side)[index] for starts, index in pairs]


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
    rows[0, descent.indices[0] + 2 * descent.indices[1]] = tree.forest.fold(
        {level: descent.nodes}, forest.add
    )[level]
    left, top = (int(starts[0]) for starts in descent.starts)
    return Quadtree(forest, forest.add(level + 1, rows)[0], level + 1, box.x + left, box.y + top)


def counts_under(
    tree: Quadtree, box: Box, side: int, most_nodes: float = np.inf
) -> Iterator[tuple[Numbers, Values]]:
    """Yield indices of a box's blocks in reading order, and numbers of live cells that are to be added there.

    The box is whole blocks. A node that lies across the edge of a block is divided until `most_nodes` have
    been. After that its cells are shared out by area, rounding up, if it is no larger than a block.
    """
    descent, shape = _Descent(tree, box), (box.width // side, box.height // side)
    wanted: dict[int, Nodes] = {}
    places: dict[int, Numbers] = {}
    shared_level, shares = 0, []
    while descent.level > LEAF_LEVEL and len(descent.nodes):
        descent.go_down()
        if (size := 1 << (level := descent.level)) > side:
            continue
        blocks, rests = descent.in_blocks(side)
        is_whole = (rests[0] >= size) & (rests[1] >= size)
        most_nodes -= len(is_whole) - np.count_nonzero(is_whole)
        if most_nodes < 0 and level > LEAF_LEVEL:
            wanted[level], shared_level, shares = (
                descent.nodes,
                level,
                list(_shares(blocks, rests, size, shape)),
            )
            break
        wanted[level], places[level] = descent.nodes[is_whole], (blocks[1] * shape[0] + blocks[0])[is_whole]
        descent.keep(~is_whole)
    populations = tree.forest.fold(wanted, population_of) if wanted else {}
    for level, place in places.items():
        yield place, populations[level]
    for which, place, share in shares:
        counts = populations[shared_level][which]
        yield place, -(-(counts if shared_level < 20 else counts.astype(object)) * share // _SHARE_UNIT)
    if len(descent.nodes) and not shared_level:
        yield from _counts_in_leaves(tree.forest.leaves, descent, side, shape)


def _shares(
    blocks: list[Numbers], rests: list[Values], size: int, shape: tuple[int, int]
) -> Iterator[tuple[Numbers, Numbers, Numbers]]:
    """For each of a node's four blocks, yield which nodes reach it, its index, and their shares in it."""
    unit = int(_SHARE_UNIT**0.5)
    firsts = [
        (np.minimum(rest, size) // max(1, size // unit) * max(1, unit // size)).astype(np.int64)
        for rest in rests
    ]
    for down in (0, 1):
        for across in (0, 1):
            x, y = blocks[0] + across, blocks[1] + down
            share = abs(across * unit - firsts[0]) * abs(down * unit - firsts[1])
            which = np.flatnonzero((share > 0) & (x >= 0) & (x < shape[0]) & (y >= 0) & (y < shape[1]))
            yield which, (y * shape[0] + x)[which], share[which]


def _counts_in_leaves(
    leaves: Values, descent: _Descent, side: int, shape: tuple[int, int]
) -> Iterator[tuple[Numbers, Numbers]]:
    """Cut leaves along the edges of blocks, and count each part from the leaf's summed-area table."""
    blocks, rests = descent.in_blocks(side)
    rests, stride = [np.minimum(rest, LEAF_SIDE).astype(np.int64) for rest in rests], min(side, LEAF_SIDE)
    steps = np.arange(ceil_div(LEAF_SIDE - 1, stride) + 2)[:, None]
    order, count = np.argsort(descent.nodes), min(_LEAVES_AT_A_TIME, _SUMS_AT_A_TIME // len(steps) ** 2)
    for first in range(0, len(order), count):
        some = order[first : first + count]
        distinct, which = np.unique(descent.nodes[some], return_inverse=True)
        rows = np.ascontiguousarray(leaves[distinct].T)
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
