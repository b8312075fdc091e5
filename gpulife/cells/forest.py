"""Where quadtrees keep their nodes, and the one way in which all of a tree's nodes are visited.

A node of level n is a square with a side of 2^n. A leaf is 32 rows of 32 cells, with a row's westmost cell
in bit 0, and then 32 more rows for each higher layer. Any other node is the numbers of its four quarters, in
reading order. Leaves and other nodes are numbered apart, and at every level number 0 is the only empty
square.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Numbers
from gpulife.system.resources import require_host_memory

LEAF_LEVEL, LEAF_SIDE = 5, 32

Rows = NDArray[np.uint32]  # a row for each node: a leaf's cells, or another node's quarters
Nodes = NDArray[np.integer[Any]]
Values = NDArray[Any]

_BYTES_PER_NODE = 400  # with the copies that an operation makes


def require_nodes(count: int) -> None:
    require_host_memory(
        f"Working on {count:,} nodes of a quadtree", _BYTES_PER_NODE * count, "It is too large."
    )


def distinct_live(rows: NDArray[Any]) -> tuple[NDArray[Any], Numbers]:
    """Return the different rows that are not all zeros, and each row's number there, from 1, or else 0."""
    rows = np.concatenate((np.zeros((1, rows.shape[1]), rows.dtype), rows))
    whole_rows = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, which = np.unique(whole_rows, return_index=True, return_inverse=True)
    return rows[first[1:]], which[1:]


def by_layer(leaves: Values) -> Values:
    """Return a view of leaves that is indexed [layer, ..., row]."""
    return np.moveaxis(leaves.reshape(*leaves.shape[:-1], leaves.shape[-1] // LEAF_SIDE, LEAF_SIDE), -2, 0)


def with_layers(leaves: Values, count: int) -> Values:
    """Return leaves with so many layers, by adding empty ones or dropping the highest."""
    missing = count * LEAF_SIDE - leaves.shape[1]
    return np.pad(leaves, ((0, 0), (0, missing))) if missing > 0 else leaves[:, : count * LEAF_SIDE]


class Forest:
    """Nodes are only ever added. This class merges the equal ones of a batch, and HashLife's merges all."""

    def __init__(self, layers: int = 1) -> None:
        """It takes on more layers when it is given leaves that have them."""
        self._arrays = [np.zeros((1, width), np.uint32) for width in (4, LEAF_SIDE * layers)]
        self._counts = [1, 1]

    @property
    def quarters(self) -> Rows:
        return self._arrays[0]

    @property
    def leaves(self) -> Rows:
        return self._arrays[1]

    @property
    def layers(self) -> int:
        return int(self.leaves.shape[1]) // LEAF_SIDE

    def add(self, level: int, rows: NDArray[Any]) -> Nodes:
        """Return the numbers of the nodes of that level that have these rows."""
        if level == LEAF_LEVEL and rows.shape[1] != self.leaves.shape[1]:
            count = max(self.layers, rows.shape[1] // LEAF_SIDE)
            self._arrays[1], rows = with_layers(self.leaves, count), with_layers(rows, count)
        kind, (new, which) = level == LEAF_LEVEL, distinct_live(rows.astype(np.uint32, copy=False))
        first, end = self._counts[kind], self._counts[kind] + len(new)
        if end > len(array := self._arrays[kind]):
            self._arrays[kind] = array = np.pad(array, ((0, max(len(new), first // 2)), (0, 0)))
        array[first:end], self._counts[kind] = new, end
        return np.where(which, which + (first - 1), 0)

    def keep(self, tree: Any) -> None:
        """Take note of a new tree. A forest that collects garbage must not free its nodes."""

    def fold(
        self, wanted: Mapping[int, Nodes], value_of: Callable[[int, Values], Values]
    ) -> dict[int, Values]:
        """Work out a value for each of the nodes wanted at each level, visiting every distinct node once.

        `value_of` takes a level, and the cells of some leaves or the values of other nodes' quarters.
        """
        below: Nodes = np.empty(0, np.uint32)
        places = {}
        for level in range(max(wanted), LEAF_LEVEL - 1, -1):
            if level in wanted:
                below = np.concatenate((below, wanted[level]))
            nodes, which = np.unique(below, return_inverse=True)
            places[level] = np.split(which, [len(which) - len(wanted.get(level, ()))])
            below = self.quarters[nodes].ravel() if level > LEAF_LEVEL else nodes
        given, results = self.leaves[below], {}
        for level, (as_quarters, as_wanted) in reversed(places.items()):
            values = value_of(level, given)
            given, results[level] = values[as_quarters.reshape(-1, 4)], values[as_wanted]
        return results


def population_of(level: int, given: Values) -> Values:
    """Count the cells in each node, for `Forest.fold`. The counts of vast nodes are Python's integers."""
    counts = np.bitwise_count(given[:, :LEAF_SIDE]) if level == LEAF_LEVEL else given
    populations: Values = counts.sum(axis=1, dtype=np.int64 if 2 * level < 63 else object)
    return populations
