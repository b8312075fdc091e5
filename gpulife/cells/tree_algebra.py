"""Making, moving, turning and combining quadtrees, at a cost that follows their distinct nodes.

Each operation goes down a level at a time, merging equal problems, and builds its nodes on the way back up.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np

from gpulife.cells.bitmap import Numbers, distinct_rows, low_bits
from gpulife.cells.forest import LEAF_LEVEL, LEAF_SIDE, Forest, Nodes, Values, by_layer, require_nodes
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.layers import layer_count
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE, Tiles, regridded
from gpulife.cells.tree_reading import copy_around

Operation = Literal["or", "and", "xor", "erase", "differ"]

OPERATIONS: dict[Operation, Callable[[Any, Any], Any]] = {
    "or": np.bitwise_or,
    "and": np.bitwise_and,
    "xor": np.bitwise_xor,
    "erase": lambda ours, theirs: ours & ~theirs,
    "differ": np.bitwise_xor,
}
_TILES_AT_A_TIME = 1 << 12
_ALIGNMENT = 1 << 32  # of the roots made from tiles, so that the same cells give the same nodes


def tree_of(pattern: PackedPattern, x: int, y: int, forest: Forest) -> Quadtree:
    """Return a pattern's cells, with its frame's corner at (x, y)."""
    if tree := pattern.quadtree:
        return tree.moved(x - pattern.frame.x, y - pattern.frame.y).copied_to(forest)
    left, top = x % _ALIGNMENT, y % _ALIGNMENT
    layers = (pattern.tiles_at(left, top, layer) for layer in range(layer_count(pattern.highest_state + 1)))
    return tree_of_layers(layers, forest).moved(x - left, y - top)


def tree_of_tiles(batches: Iterable[Tiles], forest: Forest) -> Quadtree:
    """Return the union of tiles that may share places."""
    return tree_of_layers([batches], forest)


def tree_of_layers(layers: Iterable[Iterable[Tiles]], forest: Forest) -> Quadtree:
    """Do as `tree_of_tiles` does, given the tiles of each layer."""
    parts = [np.empty((0, 3), np.int64)]
    for layer, tiles in ((layer, tiles) for layer, batches in enumerate(layers) for tiles in batches):
        for first in range(0, len(tiles), _TILES_AT_A_TIME):
            some = tiles[first : first + _TILES_AT_A_TIME]
            x, y, rows = regridded(SIDE * some.x, SIDE * some.y, some.rows, LEAF_SIDE)
            rows = np.pad(rows, ((0, 0), (layer * LEAF_SIDE, 0))) if layer else rows
            parts.append(np.stack((x, y, forest.add(LEAF_LEVEL, rows)), axis=1))
    found = np.concatenate(parts)
    if not len(found):
        return Quadtree(forest)
    places, nodes = _without_repeats(found[:, :2], found[:, 2], forest)
    level = LEAF_LEVEL
    while (np.ptp(places, axis=0) > 1).any():
        parents, parent = distinct_rows(places >> 1)
        rows = np.zeros((len(parents), 4), np.uint32)
        rows[parent, (places & 1) @ (1, 2)] = nodes
        places, nodes = parents, forest.add(level := level + 1, rows)
    corner, rows = places.min(axis=0), np.zeros((1, 4), np.uint32)
    rows[0, (places - corner) @ (1, 2)] = nodes
    left, top = (each << level for each in corner.tolist())
    return Quadtree(forest, forest.add(level + 1, rows)[0], level + 1, left, top)


def _without_repeats(places: Numbers, leaves: Nodes, forest: Forest) -> tuple[Numbers, Nodes]:
    """Unite the leaves that lie at one place, as those along the edges of two batches do."""
    places, which = distinct_rows(places)
    united = np.zeros(len(places), np.int64)
    united[which] = leaves
    others = np.flatnonzero(united[which] != leaves)
    shared, place = np.unique(which[others], return_inverse=True)
    rows = forest.leaves[united[shared]]
    np.bitwise_or.at(rows, place, forest.leaves[leaves[others]])
    united[shared] = forest.add(LEAF_LEVEL, rows)
    return places, united


def reframed(tree: Quadtree, x: int, y: int, level: int) -> Quadtree:
    """Return the cells in the square of that level whose corner is (x, y), with that as their root."""
    forest, root = tree.forest, tree.root
    for above in range(tree.level + 1, level + 1):
        (root,) = forest.add(above, np.array([[root, 0, 0, 0]]))
    at = max(level, tree.level)
    (column, dx), (row, dy) = divmod(x - tree.x, 1 << at), divmod(y - tree.y, 1 << at)
    # A new node is cut from a block of 2x2 old ones, at an offset that is the same for all of its level.
    blocks = np.array([[root * (column + i == row + j == 0) for j in (0, 1) for i in (0, 1)]], np.uint32)
    ways_up = []
    while at > LEAF_LEVEL and (dx or dy or at > level):
        grid = forest.quarters[blocks].reshape(-1, 2, 2, 2, 2).transpose(0, 1, 3, 2, 4).reshape(-1, 4, 4)
        at -= 1
        (column, dx), (row, dy) = divmod(dx, 1 << at), divmod(dy, 1 << at)
        corners = [(0, 0), (0, 1), (1, 0), (1, 1)][: 4 if at < level else 1]
        parts = np.stack([grid[:, row + j :, column + i :][:, :2, :2] for j, i in corners], axis=1)
        parts *= np.outer((True, dy > 0), (True, dx > 0))  # what is not cut into must not tell blocks apart
        require_nodes(parts.size // 2)
        pairs, which = distinct_rows(np.ascontiguousarray(parts).reshape(-1, 4).view(np.int64))
        blocks = pairs.view(np.uint32)
        if at < level:
            ways_up.append(which.reshape(-1, 4))
    nodes: Nodes = blocks[:, 0]
    if dx or dy:
        halves = forest.leaves[blocks].reshape(len(blocks), 2, 2, -1, LEAF_SIDE).astype(np.uint64)
        rows = np.concatenate((halves[:, :, 0] | halves[:, :, 1] << LEAF_SIDE).swapaxes(0, 1), axis=2)
        cut = (rows[..., dy : dy + LEAF_SIDE] >> dx).astype(np.uint32)
        nodes = forest.add(LEAF_LEVEL, cut.reshape(len(blocks), -1))
    for above, quarters in enumerate(reversed(ways_up), at + 1):
        nodes = forest.add(above, nodes[quarters])
    return Quadtree(forest, nodes[0], level, x, y)


def centred_on(tree: Quadtree, x: int, y: int) -> Quadtree:
    """Return the same cells in the smallest root whose south-east quarter starts at (x, y)."""
    box = tree.box
    reach = max(x - box.x, y - box.y, box.x + box.width - x, box.y + box.height - y, LEAF_SIDE)
    half = 1 << (reach - 1).bit_length()
    return reframed(tree, x - half, y - half, half.bit_length())


def combined(ours: Quadtree, theirs: Quadtree, operation: Operation) -> Quadtree:
    """Combine two trees cell by cell, in the forest of the first. It visits only where they overlap."""
    forest, operate, theirs = ours.forest, OPERATIONS[operation], theirs.copied_to(ours.forest)
    if not (ours.root and theirs.root):
        return (ours if ours.root else theirs) if operate(ours.root, theirs.root) else Quadtree(forest)
    while operation in ("or", "xor", "differ") and enclosing((ours.square, theirs.box)) != ours.square:
        ours = ours.padded()
    pairs = np.array([[ours.root, reframed(theirs, ours.x, ours.y, ours.level).root]], np.uint32)
    ways_up = []
    for level in range(ours.level, LEAF_LEVEL - 1, -1):
        # Where a node is empty or both are the same, the operation on their numbers gives the answer.
        is_hard = pairs.all(axis=1) & (pairs[:, 0] != pairs[:, 1])
        hard, which = np.unique(pairs[is_hard].view(np.uint64).ravel(), return_inverse=True)
        ways_up.append((level, operate(*pairs.T), is_hard, which))
        require_nodes(len(hard))
        pairs = hard.view(np.uint32).reshape(-1, 2)
        if level > LEAF_LEVEL:
            pairs = np.ascontiguousarray(forest.quarters[pairs].transpose(0, 2, 1)).reshape(-1, 2)
    rows = _combined_leaves(forest.leaves[pairs[:, 0]], forest.leaves[pairs[:, 1]], operation)
    for level, nodes, is_hard, which in reversed(ways_up):
        nodes[is_hard] = forest.add(level, rows if level == LEAF_LEVEL else rows.reshape(-1, 4))[which]
        rows = nodes
    return Quadtree(forest, rows[0], ours.level, ours.x, ours.y)


def _combined_leaves(ours: Values, theirs: Values, operation: Operation) -> Values:
    """Combine the live cells as sets. One in both keeps our state under "and", and takes theirs under "or".

    Under "differ", a cell lives if its states are not the same.
    """
    a, b = by_layer(ours), by_layer(theirs)
    if operation == "differ":
        return np.asarray(np.bitwise_or.reduce(a ^ b))
    layers = (a & ~b[0] | b if operation in ("or", "xor") else a) & OPERATIONS[operation](a[0], b[0])
    return np.concatenate(layers, axis=1)


def without(tree: Quadtree, box: Box) -> Quadtree:
    """Return the cells that lie outside a box."""
    return combined(tree, _filled(tree, box), "erase") if tree.root else tree


def within(tree: Quadtree, box: Box) -> Quadtree:
    """Return the cells that lie inside a box, in a forest of their own."""
    tree = copy_around(tree, box)
    return combined(tree, _filled(tree, box), "and").copied_to(Forest())


def _filled(tree: Quadtree, box: Box) -> Quadtree:
    """Return a tree with that one's forest and square, in which just the cells under the box are alive."""
    # Along each axis, the nodes of a level meet the box in at most four ways.
    spans = [
        [(start, start + size)] for start, size in ((box.x - tree.x, box.width), (box.y - tree.y, box.height))
    ]
    ways_up = []
    for level in range(tree.level - 1, LEAF_LEVEL - 1, -1):
        halves = [
            [_within(span, start, 1 << level) for span in axis for start in (0, 1 << level)] for axis in spans
        ]
        spans = [sorted(set(axis)) for axis in halves]
        ways_up.append(
            [
                np.reshape(list(map(kinds.index, axis)), (-1, 2))
                for kinds, axis in zip(spans, halves, strict=True)
            ]
        )
    (left, right), (top, bottom) = (np.array(axis).T for axis in spans)
    has_row = (top[:, None] <= np.arange(LEAF_SIDE)) & (np.arange(LEAF_SIDE) < bottom[:, None])
    rows = has_row[:, None] * (low_bits(right) & ~low_bits(left))[:, None]
    for level in range(LEAF_LEVEL, tree.level + 1):
        nodes = tree.forest.add(level, rows.reshape(-1, rows.shape[2])).reshape(rows.shape[:2])
        if ways_up:
            across, down = ways_up.pop()
            rows = nodes[down[:, None, :, None], across[:, None]].reshape(len(down), len(across), 4)
    return Quadtree(tree.forest, nodes[0, 0], tree.level, tree.x, tree.y)


def _within(span: tuple[int, int], start: int, length: int) -> tuple[int, int]:
    low, high = max(span[0] - start, 0), min(span[1] - start, length)
    return (low, high) if low < high else (0, 0)


def mirrored(tree: Quadtree, axis: Literal["x", "y"]) -> Quadtree:
    """Take each cell's x to -x, or its y to -y."""
    last = (1 << tree.level) - 1
    if axis == "x":
        return _rearranged(tree, lambda square: square[:, :, ::-1], -tree.x - last, tree.y)
    return _rearranged(tree, lambda square: square[:, ::-1], tree.x, -tree.y - last)


def transposed(tree: Quadtree) -> Quadtree:
    return _rearranged(tree, lambda square: square.swapaxes(1, 2), tree.y, tree.x)


def _rearranged(tree: Quadtree, move: Callable[[Values], Values], x: int, y: int) -> Quadtree:
    """Make the same change to every node's cells or quarters, which are indexed [node, row, column]."""
    forest = Forest()

    def number_of(level: int, given: Values) -> Nodes:
        if level > LEAF_LEVEL:
            return forest.add(level, move(given.reshape(-1, 2, 2)).reshape(-1, 4))
        require_nodes(6 * given.size // LEAF_SIDE)
        cells = np.unpackbits(given.reshape(-1, LEAF_SIDE, 1).view(np.uint8), axis=2, bitorder="little")
        octets = np.packbits(move(cells).ravel(), bitorder="little")
        return forest.add(level, octets.view(np.uint32).reshape(given.shape))

    return Quadtree(forest, tree.folded(number_of), tree.level, x, y)
