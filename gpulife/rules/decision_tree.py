"""Any rule as a decision tree over the states of a cell and its neighbours, laid out for the kernels.

A walk down the tree would wait for one load at each of up to nine levels. So levels are merged for as long as
their table stays small, and a lookup takes several cells at once, as the digits of one number:

    place = 0
    for cells in tree.lookups:
        place = tree.table[place + (the cells' states as a number in base `states`, the first one highest)]

The last place is the next state.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import InputError

Offset = tuple[int, int]  # of a neighbour: east, and south
Level = NDArray[np.int64]  # by node and state: a node of the next level or, in the last level, a state
Summary = TypeVar("Summary", bound=Hashable)

CENTRE = 0, 0
CLOCKWISE = (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)  # from north
MOST_BRANCHES = 1 << 21

_COPIES_PER_BRANCH = 8
_DIGITS_LIMIT = 1 << 16  # a lookup's digits take 16 bits
_MOST_ENTRIES_IN_A_LOOKUP = 1 << 20  # past this, missing the cache costs as much as another lookup


class TreeShape(NamedTuple):
    """All that a kernel is compiled for. The table is data."""

    states: int
    lookups: tuple[tuple[Offset, ...], ...]
    entry_bytes: int


@dataclass(frozen=True, eq=False)
class DecisionTree:
    states: int
    lookups: tuple[tuple[Offset, ...], ...]
    table: NDArray[np.unsignedinteger[Any]]

    @property
    def shape(self) -> TreeShape:
        return TreeShape(self.states, self.lookups, self.table.itemsize)

    @property
    def fills_empty_space(self) -> bool:
        place = 0
        for _ in self.lookups:
            place = int(self.table[place])
        return place != 0

    @classmethod
    def of_levels(cls, cells: Sequence[Offset], levels: Sequence[Level]) -> "DecisionTree":
        """Take a level for each cell. The root is the first level's node 0."""
        levels, states = _without_equal_nodes(levels), levels[0].shape[1]
        lookups, tables = [[cells[0]]], [levels[0]]
        for cell, level in zip(cells[1:], levels[1:], strict=True):
            if (
                tables[-1].size * states <= _MOST_ENTRIES_IN_A_LOOKUP
                and tables[-1].shape[1] * states <= _DIGITS_LIMIT
            ):
                lookups[-1].append(cell)
                tables[-1] = level[tables[-1]].reshape(len(tables[-1]), -1)
            else:
                lookups.append([cell])
                tables.append(level)
        starts = np.cumsum([table.size for table in tables])
        places = [
            start + table * after.shape[1]
            for start, table, after in zip(starts, tables, tables[1:], strict=False)
        ]
        entries = np.concatenate([table.ravel() for table in (*places, tables[-1])])
        return cls(states, tuple(map(tuple, lookups)), entries.astype(np.min_scalar_type(entries.max())))


def _without_equal_nodes(levels: Sequence[Level]) -> list[Level]:
    merged, numbers = list[Level](), None
    for level in reversed(levels):
        nodes = np.ascontiguousarray(level if numbers is None else numbers[level])
        _, first, numbers = np.unique(
            nodes.view(f"V{nodes[0].nbytes}").ravel(), return_index=True, return_inverse=True
        )
        merged.insert(0, nodes[first])
    return merged


def levels_of(
    depth: int,
    states: int,
    start: Summary,
    advance: Callable[[Summary, int, int], Summary],
    finish: Callable[[Summary], int],
    most_branches: int = MOST_BRANCHES,
    kind_of: Callable[[int, int], Hashable] = lambda cell, state: state,
) -> list[Level]:
    """Grow a tree from a function that reads one cell at a time.

    A summary is whatever must be remembered of the cells so far. `advance` takes one, a cell's number and its
    state, and `finish` turns the last into the next state. It is asked about one state of each kind, since
    most of a large table's are alike in most cells.
    """
    levels, summaries, branches = [], [start], 0
    for cell in range(depth):
        kinds: dict[Hashable, int] = {}
        alike, which = np.unique(
            [kinds.setdefault(kind_of(cell, state), state) for state in range(states)], return_inverse=True
        )
        if (
            branches := branches + len(summaries) * max(len(alike), states // _COPIES_PER_BRANCH)
        ) > most_branches:
            raise InputError(f"Its decision tree would pass the limit of {most_branches:,} branches.")
        seen, asked = dict[Summary, int](), alike.tolist()
        rows = [
            [seen.setdefault(advance(summary, cell, state), len(seen)) for state in asked]
            for summary in summaries
        ]
        levels.append(np.array(rows)[:, which])
        summaries = list(seen)
    levels[-1] = np.array(list(map(finish, summaries)))[levels[-1]]
    return levels
