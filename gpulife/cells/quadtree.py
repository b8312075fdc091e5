"""Live cells as a tree of shared squares: the form in which a macrocell file has them.

It is measured without being expanded. A node of level n has a side of 2^n. A leaf is 8x8 cells in a word,
with cell (x, y) at bit 8y + x.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Numbers, Words, word_count
from gpulife.cells.geometry import Box
from gpulife.cells.tiles import SIDE, Tiles

LEAF_LEVEL = 3
_BITMAP_LEVEL = 10
_TILE_LEVEL = 7  # no tile meets more than four such squares, and most are inside one
_NODES_AT_A_TIME = 1 << 13
_HIGHEST_LEVEL_IN_64_BITS = 31  # for populations


def leaves_of(bitmap: Bitmap) -> Words:
    """Return a bitmap's leaves, indexed [row, column]. Its sides must be multiples of 8."""
    rows = bitmap.words.view(np.uint8)[:, : bitmap.box.width // 8]
    leaves = np.ascontiguousarray(rows.reshape(-1, 8, rows.shape[1]).transpose(0, 2, 1))
    return leaves.view(np.uint64)[..., 0]


def _bitmap_of(leaves: Words, x: int, y: int) -> Bitmap:
    side = 8 * len(leaves)
    rows = np.zeros((side, 8 * word_count(side)), np.uint8)
    rows[:, : len(leaves)] = leaves[..., None].view(np.uint8).transpose(0, 2, 1).reshape(side, -1)
    return Bitmap(Box(x, y, side, side), rows.view(np.uint64))


class Quadtree:
    def __init__(self, levels: Numbers, children: Numbers, leaves: Words, x: int, y: int) -> None:
        """Take arrays indexed by node. Node 0 is empty, and the last is the root, which starts at (x, y)."""
        self.arguments = levels, children, leaves, x, y
        self._children, self._leaves = children, leaves
        self._root = len(levels) - 1, max(int(levels[-1]), LEAF_LEVEL), x, y
        self._is_live = leaves != 0
        self._population, self._squares, left, top, right, bottom = self._measure(levels)
        side = 1 << self._root[1]
        self.box = Box(x + left, y + top, side - left - right, side - top - bottom)

    def population(self) -> int:
        return self._population

    def _measure(self, levels: Numbers) -> list[int]:
        """Return the root's population, live squares of _TILE_LEVEL, and margins, clockwise from the left."""
        order = np.argsort(levels, kind="stable")
        ends = np.searchsorted(levels[order], np.arange(self._root[1] + 1), side="right")
        nodes = order[: ends[LEAF_LEVEL]]
        figures = _measure_leaves(self._leaves[nodes])
        place = np.zeros(len(levels), np.int64)  # of each node among those of its level, after an empty one
        place[nodes] = np.arange(len(nodes))
        for level in range(LEAF_LEVEL + 1, self._root[1] + 1):
            if level == _HIGHEST_LEVEL_IN_64_BITS + 1:
                figures = figures.astype(object)
            nodes = np.concatenate(([0], order[ends[level - 1] : ends[level]]))
            figures = _measure_parents(figures[:, place[self._children[nodes].T]], 1 << level - 1)
            if level == _TILE_LEVEL:
                figures[1] = figures[0] > 0
            place[nodes] = np.arange(len(nodes))
            self._is_live[nodes] = figures[0] > 0
        return [int(figure) for figure in figures[:, place[-1]]]

    def bitmaps(self) -> Iterator[Bitmap]:
        waiting = [self._root]
        while waiting:
            node, level, x, y = waiting.pop()
            if not self._is_live[node]:
                continue
            if level <= _BITMAP_LEVEL:
                yield from _bitmap_of(self._leaves[self._expand(node, level)], x, y).trimmed()
                continue
            half = 1 << level - 1
            for quarter, child in enumerate(self._children[node]):
                waiting.append((child, level - 1, x + half * (quarter % 2), y + half * (quarter // 2)))

    def fewest_tiles(self) -> int:
        return max(self._squares // 4, self._population // SIDE**2)

    def tiles(self, dx: int, dy: int) -> Iterator[Tiles]:
        """Yield the live nodes' cells. Positions are kept modulo 2^64, since a root may be larger."""
        root, level, x, y = self._root
        lefts, tops = (np.array([each % 2**64], np.uint64) for each in (x + dx, y + dy))
        waiting = [(level, np.array([root]), lefts, tops)]
        while waiting:
            level, nodes, lefts, tops = waiting.pop()
            if level == LEAF_LEVEL:
                rows = self._leaves[nodes, None].view(np.uint8).ravel().astype(np.uint64)
                ys = tops.view(np.int64)[:, None] + np.arange(8)
                yield Tiles.of_words(lefts.view(np.int64).repeat(8), ys.ravel(), rows)
                continue
            parent, quarter = np.nonzero(self._is_live[self._children[nodes]])
            half = np.uint64((1 << level - 1) % 2**64)
            lefts, tops = lefts[parent] + half * (quarter % 2 == 1), tops[parent] + half * (quarter >= 2)
            nodes = self._children[nodes[parent], quarter]
            for first in range(0, len(nodes), _NODES_AT_A_TIME):
                some = slice(first, first + _NODES_AT_A_TIME)
                waiting.append((level - 1, nodes[some], lefts[some], tops[some]))

    def _expand(self, node: int, level: int) -> Numbers:
        nodes = np.array([[node]])
        for _ in range(level - LEAF_LEVEL):
            side = len(nodes)
            quarters = self._children[nodes].reshape(side, side, 2, 2)
            nodes = quarters.transpose(0, 2, 1, 3).reshape(2 * side, 2 * side)
        return nodes


def _measure_leaves(leaves: Words) -> Numbers:
    rows = leaves[:, None].view(np.uint8)
    has_row = rows != 0
    has_column = np.unpackbits(np.bitwise_or.reduce(rows, axis=1)[:, None], axis=1, bitorder="little")
    lines = (has_column, has_row, has_column[:, ::-1], has_row[:, ::-1])
    margins = (np.where(leaves, line.argmax(axis=1), 8) for line in lines)
    return np.stack((np.bitwise_count(leaves), np.zeros(len(leaves), int), *margins), dtype=np.int64)


def _measure_parents(quarters: NDArray[Any], half: int) -> NDArray[Any]:
    """Combine figures indexed [figure, quarter, node]. An empty square's margins are as wide as it is."""
    figures = list(quarters[:2].sum(axis=1))
    sides = ((0, 2), (0, 1), (1, 3), (2, 3))  # the quarters along each
    for margins, along in zip(quarters[2:], sides, strict=True):
        near, far = margins[list(along)].min(axis=0), np.delete(margins, along, axis=0).min(axis=0)
        figures.append(np.where(near < half, near, far + half))
    return np.stack(figures)
