"""Live cells as a tree of shared squares, in which they can be measured without being expanded."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from gpulife.cells.bitmap import Bitmap, Numbers, Words
from gpulife.cells.forest import (
    LEAF_LEVEL,
    LEAF_SIDE,
    Forest,
    Nodes,
    Values,
    by_layer,
    distinct_live,
    population_of,
    require_nodes,
)
from gpulife.cells.geometry import Box
from gpulife.cells.layers import highest_state, state_counts
from gpulife.cells.tiles import PRIME, ROW_FACTOR, SIDE, Tiles, regridded
from gpulife.system.forks import cached_property

LOWEST_ROOT = LEAF_LEVEL + 1
SMALL_LEAF_LEVEL = 3
HIGHEST_LEVEL_IN_A_FILE = (
    5000  # Python prints no number of over 4,300 digits, such as a larger tree's population
)

_BITMAP_LEVEL = 10
_TILE_LEVEL = 7  # no tile meets more than four such squares, and most are inside one
_NODES_AT_A_TIME, _MOST_TILES_TO_EXPAND = 1 << 13, 1 << 11
_ROW_WEIGHTS = np.array([pow(ROW_FACTOR, row, PRIME) for row in range(LEAF_SIDE)], np.uint64)
LAYER_WEIGHTS = np.array([pow(0x85EBCA6B, layer, PRIME) for layer in range(9)], np.uint64)
_SIDES = ([0, 2], [0, 1], [1, 3], [2, 3])  # the quarters along each, clockwise from the left


class NodeList(NamedTuple):
    """A tree as macrocell files and pickles list it: node 0 is empty, and the last is the root.

    Its leaves are 8x8 cells in a word, with cell (x, y) at bit 8y + x. With many states, each is a row of
    such words, one for each layer.
    """

    levels: Numbers
    children: Numbers
    leaves: Words


def small_leaves_of(bitmap: Bitmap) -> Words:
    """Return a bitmap's leaves of 8x8, indexed [row, column]. Its sides must be multiples of 8."""
    rows = bitmap.words.view(np.uint8)[:, : bitmap.box.width // 8]
    leaves = np.ascontiguousarray(rows.reshape(-1, 8, rows.shape[1]).transpose(0, 2, 1))
    return leaves.view(np.uint64)[..., 0]


class Quadtree:
    """A root whose corner is at (x, y). Its cells never change, though its forest may renumber the root."""

    def __init__(
        self, forest: Forest, root: Any = 0, level: int = LOWEST_ROOT, x: int = 0, y: int = 0
    ) -> None:
        self.forest, self.root, self.level, self.x, self.y = forest, int(root), level, x, y
        forest.keep(self)

    @classmethod
    def of_list(cls, nodes: NodeList, x: int, y: int) -> Self:
        levels, children, leaves = nodes.levels, nodes.children, nodes.leaves.reshape(len(nodes.levels), -1)
        for level in range(max(int(levels[-1]), SMALL_LEAF_LEVEL) + 1, LOWEST_ROOT + 1):
            children = np.append(children, [[len(levels) - 1, 0, 0, 0]], axis=0)
            levels, leaves = np.append(levels, level), np.pad(leaves, ((0, 1), (0, 0)))
        order, top = np.argsort(levels, kind="stable"), int(levels[-1])
        ends = np.searchsorted(levels[order], np.arange(top + 1), side="right")
        forest, numbers = Forest(), np.zeros(len(levels), np.uint32)
        for level in range(LEAF_LEVEL, top + 1):
            some = order[ends[level - 1] : ends[level]]
            if level == LEAF_LEVEL:
                require_nodes(2 * len(some) * (layers := leaves.shape[1]))
                octets = leaves[children[children[some]]].view(np.uint8).reshape(-1, 2, 2, 2, 2, layers, 8)
                rows = np.ascontiguousarray(octets.transpose(0, 5, 1, 3, 6, 2, 4))
                rows = rows.reshape(-1, 4 * LEAF_SIDE * layers)
            numbers[some] = forest.add(
                level, rows.view(np.uint32) if level == LEAF_LEVEL else numbers[children[some]]
            )
        return cls(forest, numbers[-1], top, x, y)

    def node_list(self) -> NodeList:
        count, layers = 0, self.forest.layers
        parts = [
            NodeList(np.zeros(1, np.int64), np.zeros((1, 4), np.int64), np.zeros((1, layers), np.uint64))
        ]

        def numbered(level: int, rows: Values) -> Numbers:
            nonlocal count
            new, which = distinct_live(rows)
            children, leaves = np.zeros((len(new), 4), np.int64), np.zeros((len(new), layers), np.uint64)
            (leaves if level == SMALL_LEAF_LEVEL else children)[:] = new
            parts.append(NodeList(np.full(len(new), level), children, leaves))
            count += len(new)
            return np.where(which, which + (count - len(new)), 0)

        def number_of(level: int, given: Values) -> Numbers:
            if level == LEAF_LEVEL:
                require_nodes(6 * len(given) * layers)
                octets = (
                    given.view(np.uint8).reshape(-1, layers, 2, 2, 8, 2, 2).transpose(0, 2, 5, 3, 6, 1, 4)
                )
                given = np.ascontiguousarray(octets).reshape(-1, 8 * layers).view(np.uint64)
                for lower in range(SMALL_LEAF_LEVEL, LEAF_LEVEL):
                    given = numbered(lower, given).reshape(-1, 4)
            return numbered(level, given)

        self.folded(number_of)
        levels, children, leaves = map(np.concatenate, zip(*parts, strict=True))
        return NodeList(levels, children, leaves if layers > 1 else leaves[:, 0])

    @property
    def square(self) -> Box:
        return Box(self.x, self.y, 1 << self.level, 1 << self.level)

    def folded(self, value_of: Callable[[int, Values], Values]) -> int:
        """Return the root's value, as `Forest.fold` works it out."""
        return int(self.forest.fold({self.level: np.array([self.root])}, value_of)[self.level][0])

    def copied_to(self, forest: Forest) -> "Quadtree":
        if forest is self.forest:
            return self
        return Quadtree(forest, self.folded(forest.add), self.level, self.x, self.y)

    def moved(self, dx: int, dy: int) -> "Quadtree":
        return Quadtree(self.forest, self.root, self.level, self.x + dx, self.y + dy)

    def padded(self) -> "Quadtree":
        """Return the same cells in the middle of a root of twice the side."""
        rows, margin = np.zeros((4, 4), np.uint32), 1 << self.level - 1
        rows.flat[3:13:3] = self.forest.quarters[self.root]
        (root,) = self.forest.add(self.level + 1, self.forest.add(self.level, rows)[None])
        return Quadtree(self.forest, root, self.level + 1, self.x - margin, self.y - margin)

    def trimmed(self) -> "Quadtree":
        """Return the same cells in the smallest root that has the same centre."""
        four, level = self.forest.quarters[self.root], self.level
        while level > LOWEST_ROOT:
            sixteen = self.forest.quarters[four].ravel()
            if np.count_nonzero(sixteen) > np.count_nonzero(sixteen[3:13:3]):
                break
            four, level = sixteen[3:13:3], level - 1
        margin = (1 << self.level - 1) - (1 << level - 1)
        (root,) = (self.root,) if level == self.level else self.forest.add(level, four[None])
        return Quadtree(self.forest, root, level, self.x + margin, self.y + margin)

    def population(self) -> int:
        return self._population

    @cached_property
    def _population(self) -> int:
        return self.folded(population_of)

    def highest_state(self) -> int:
        return self._highest_state

    @cached_property
    def _highest_state(self) -> int:
        def highest_of(level: int, given: Values) -> Values:
            if level == LEAF_LEVEL:
                return np.full(len(given), highest_state(list(by_layer(given))))
            return np.asarray(given.max(axis=1))

        return self.folded(highest_of) if self.forest.layers > 1 else 1

    def state_counts(self) -> list[int]:
        """Count the cells of each state from 1 on. The list may go on past the highest."""

        def counts_of(level: int, given: Values) -> Values:
            if level == LEAF_LEVEL:
                require_nodes(len(given) << self.forest.layers >> 3)
                return state_counts(list(by_layer(given)))
            return np.asarray(given.sum(axis=1, dtype=np.int64 if 2 * level < 63 else object))

        return list(map(int, self.forest.fold({self.level: np.array([self.root])}, counts_of)[self.level][0]))

    @cached_property
    def box(self) -> Box:
        """The bounding box of the live cells, which is all zeros if there are none."""
        if not self.root:
            return Box(0, 0, 0, 0)
        (left, top, right, bottom), side = map(self._margin, range(4)), 1 << self.level
        return Box(self.x + left, self.y + top, side - left - right, side - top - bottom)

    def _margin(self, side: int) -> int:
        """Return the empty space along a side, by following only the nodes that are nearest to it."""
        nodes, margin = {self.root}, 0
        for level in range(self.level - 1, LEAF_LEVEL - 1, -1):
            columns = self.forest.quarters[list(nodes)].T.tolist()
            near, far = ({*columns[a], *columns[b]} - {0} for a, b in (_SIDES[side], _SIDES[side - 2]))
            nodes, margin = (near, margin) if near else (far, margin + (1 << level))
        rows = np.bitwise_or.reduce(self.forest.leaves[list(nodes), :LEAF_SIDE])
        lines = rows if side % 2 else np.bitwise_or.reduce(rows) >> np.arange(LEAF_SIDE) & 1
        return margin + int((lines[:: 1 if side < 2 else -1] != 0).argmax())

    def remainder(self, x: int, y: int) -> int:
        """Hash the cells, counted from (x, y). With two states, `tiles.remainder` gives the same."""
        row_weights = (_ROW_WEIGHTS * LAYER_WEIGHTS[: self.forest.layers, None] % PRIME).ravel()

        def weight(dx: int, dy: int) -> int:
            return pow(2, dx % (PRIME - 1), PRIME) * pow(ROW_FACTOR, dy % (PRIME - 1), PRIME) % PRIME

        def remainder_of(level: int, given: Values) -> Values:
            half = pow(2, level - 1, PRIME - 1)
            weights = [weight(dx, dy) for dy in (0, half) for dx in (0, half)]
            terms = given * (row_weights if level == LEAF_LEVEL else np.array(weights, np.uint64))
            remainders: Values = (terms % PRIME).sum(axis=1) % PRIME
            return remainders

        return self.folded(remainder_of) * weight(self.x - x, self.y - y) % PRIME

    def fewest_tiles(self) -> int:
        return self._sizes[0]

    def is_far_smaller_than_its_tiles(self) -> bool:
        tiles, leaves, _ = self._sizes
        return tiles > max(leaves // 2, _MOST_TILES_TO_EXPAND)

    def size(self) -> int:
        """Return about how many bytes its distinct nodes take."""
        _, leaves, nodes = self._sizes
        return 4 * LEAF_SIDE * self.forest.layers * leaves + 32 * nodes

    @cached_property
    def _sizes(self) -> tuple[int, int, int]:
        """A lower bound on the number of tiles, and the numbers of distinct leaves and of all nodes."""
        nodes = {}

        def squares_of(level: int, given: Values) -> Values:
            nodes[level] = len(given)
            if level > _TILE_LEVEL:
                return population_of(level, given)
            return np.asarray(given.any(axis=1), np.int64)

        tiles = max(self.folded(squares_of) // 4, self.population() // SIDE**2)
        return tiles, nodes[LEAF_LEVEL], sum(nodes.values())

    def bitmaps(self) -> Iterator[Bitmap]:
        waiting = [(self.root, self.level, self.x, self.y)]
        while waiting:
            node, level, x, y = waiting.pop()
            if node and level <= _BITMAP_LEVEL:
                yield from bitmap_of(self.forest.leaves[self._leaves_in(node, level)], x, y).trimmed()
            elif node:
                half = 1 << level - 1
                for quarter, child in enumerate(self.forest.quarters[node].tolist()):
                    waiting.append((child, level - 1, x + half * (quarter % 2), y + half * (quarter // 2)))

    def _leaves_in(self, node: int, level: int) -> Nodes:
        nodes: Nodes = np.array([[node]])
        for _ in range(level - LEAF_LEVEL):
            side = len(nodes)
            quarters = self.forest.quarters[nodes].reshape(side, side, 2, 2)
            nodes = quarters.transpose(0, 2, 1, 3).reshape(2 * side, 2 * side)
        return nodes

    def tiles(self, dx: int, dy: int, layer: int = 0) -> Iterator[Tiles]:
        """Yield a layer, moved. A tile may come twice."""
        for lefts, tops, nodes in self.placed_leaves(dx, dy):
            rows = self.forest.leaves[nodes, layer * LEAF_SIDE : (layer + 1) * LEAF_SIDE]
            yield Tiles(*regridded(lefts, tops, rows, SIDE))

    def leaf_count(self) -> int:
        """Return how many leaves `placed_leaves` would yield."""

        def leaves_of(level: int, given: Values) -> Values:
            return np.asarray(given.any(axis=1)) if level == LEAF_LEVEL else population_of(level, given)

        return self.folded(leaves_of)

    def placed_leaves(self, dx: int, dy: int) -> Iterator[tuple[Numbers, Numbers, Nodes]]:
        """Yield the x, y and number of live leaves, moved. A root may be vast, so places are modulo 2^64."""
        lefts, tops = (np.array([each % 2**64], np.uint64) for each in (self.x + dx, self.y + dy))
        waiting: list[tuple[int, Nodes, Words, Words]] = [(self.level, np.array([self.root]), lefts, tops)]
        while waiting:
            level, nodes, lefts, tops = waiting.pop()
            if level == LEAF_LEVEL:
                yield lefts.view(np.int64), tops.view(np.int64), nodes
                continue
            parent, quarter = np.nonzero(quarters := self.forest.quarters[nodes])
            half = np.uint64((1 << level - 1) % 2**64)
            lefts, tops = lefts[parent] + half * (quarter % 2 == 1), tops[parent] + half * (quarter >= 2)
            nodes = quarters[parent, quarter]
            for first in range(0, len(nodes), _NODES_AT_A_TIME):
                some = slice(first, first + _NODES_AT_A_TIME)
                waiting.append((level - 1, nodes[some], lefts[some], tops[some]))


def bitmap_of(leaves: Values, x: int, y: int) -> Bitmap:
    """Lay out leaves that are indexed [row, column], of which there must be an even number across."""
    rows, columns, _ = leaves.shape
    halves = np.ascontiguousarray(by_layer(leaves).swapaxes(2, 3)).reshape(-1, LEAF_SIDE * rows, columns)
    return Bitmap.of_layers(Box(x, y, LEAF_SIDE * columns, LEAF_SIDE * rows), halves.view(np.uint64))
