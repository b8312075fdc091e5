"""The oracle's step for each family of rules, written as its definition reads, with no circuit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.numpy.lookup import Lookup, blocks_in
from gpulife.cells.bitmap import Cells
from gpulife.rules.rule import (
    GenerationsRule,
    HistoryRule,
    LargerRule,
    Rule,
    TableRule,
    TwoStateRule,
    Wireworld,
)
from gpulife.rules.rule_files import Nodes
from gpulife.rules.transitions import Transitions

# It takes cells with a border of the rule's radius on their last two axes, and their generation's parity.
Step = Callable[[Cells, int], Cells]

_NEIGHBOURS = [(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dx or dy]
_TESTS_AT_A_TIME = 1 << 22


def step_for(rule: Rule) -> Step:
    step: Callable[[Cells], NDArray[Any]]
    match rule:
        case TwoStateRule():
            lookup = Lookup(rule)
            return lambda cells, parity: lookup.next_cells(blocks_in(cells), parity)
        case LargerRule():
            return partial(_larger, rule)
        case GenerationsRule():
            step = partial(_generations, Lookup(rule.base), rule.states)
        case Wireworld():
            step = _wireworld
        case HistoryRule():
            step = partial(_super if rule.is_super else _history, Lookup(rule.base))
        case TableRule(body=Nodes() as nodes):
            step = partial(_follow_nodes, nodes)
        case TableRule(body=Transitions() as table):
            step = _FirstMatch(table)
    return lambda cells, parity: step(cells).astype(np.uint8)


def _at(cells: NDArray[Any], dx: int = 0, dy: int = 0) -> NDArray[Any]:
    """Return what each cell inside the border sees in that direction."""
    return cells[..., 1 + dy : cells.shape[-2] - 1 + dy, 1 + dx : cells.shape[-1] - 1 + dx]


def _own(cells: Cells) -> NDArray[np.int64]:
    return _at(cells).astype(np.int64)


def _count(flags: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(sum(_at(flags, *offset).view(np.uint8) for offset in _NEIGHBOURS))


def _lives(base: Lookup, is_alive: NDArray[Any]) -> NDArray[np.bool_]:
    return base.next_cells(blocks_in(is_alive.view(np.uint8)), 0).view(bool)


def _generations(base: Lookup, states: int, cells: Cells) -> NDArray[Any]:
    return _decayed(_own(cells), _lives(base, cells == 1), states)


def _decayed(own: NDArray[np.int64], lives: NDArray[Any], states: int) -> NDArray[Any]:
    return np.select([(own < 2) & lives, (own == 0) | (own == states - 1)], [1, 0], own + 1)


def _larger(rule: LargerRule, cells: Cells, parity: int) -> Cells:
    """It adds up the neighbourhood row by row. A row's part is the difference of two counts from the west."""
    reach, cells = rule.radius, cells ^ np.uint8(rule.backgrounds[parity])
    own = cells[..., reach:-reach, reach:-reach].astype(np.int64)
    height, width = own.shape[-2:]
    from_west = np.cumulative_sum(cells == 1, axis=-1, dtype=np.int32, include_initial=True)
    counts = np.zeros(own.shape, np.int32)
    for top, half in enumerate(rule.half_widths):
        rows, west, east = from_west[..., top : top + height, :], reach - half, reach + half + 1
        counts += rows[..., east : east + width] - rows[..., west : west + width]
    lives = np.zeros((2, rule.size + 1), bool)
    for state, intervals in enumerate((rule.births, rule.survivals)):
        for low, high in intervals:
            lives[state, low : high + 1] = True
    after = _decayed(own, lives[(own == 1).view(np.uint8), counts], rule.states).astype(np.uint8)
    return after ^ np.uint8(rule.backgrounds[1 - parity])


def _wireworld(cells: Cells) -> NDArray[Any]:
    own, heads = _own(cells), _count(cells == 1)
    return np.select([own == 1, own == 2, (own == 3) & (heads >= 1) & (heads <= 2)], [2, 3, 1], own)


def _history(base: Lookup, cells: Cells) -> NDArray[Any]:
    own, lives = _own(cells), _lives(base, cells % 2 == 1)
    dies = (own % 2 == 1) & (~lives | (_count(cells == 6) > 0))
    cases = [dies & (own == 1), dies, lives & ((own == 0) | (own == 2)), lives & (own == 4)]
    return np.select(cases, [2, 4, 1, 3], own)


def _super(base: Lookup, cells: Cells) -> NDArray[Any]:
    own, lives = _own(cells), _lives(base, cells % 2 == 1)
    seen = np.bitwise_or.reduce([1 << _at(cells, *offset).astype(np.int64) for offset in _NEIGHBOURS])

    def set_of(*states: int) -> int:
        return sum(1 << state for state in states)

    def sees(*states: int) -> NDArray[Any]:
        return np.asarray(seen & set_of(*states) != 0)

    odd, is_alive = range(1, 26, 2), own % 2 == 1
    parents = seen & set_of(*odd)
    child = np.where((parents != 0) & (parents & ~set_of(7, *odd[6:]) == 0), 13, 1)
    for state in odd[4:]:
        child[(parents == set_of(state)) | (parents == set_of(3 if state >= 13 else 7, state))] = state
    cases: list[tuple[Any, Any]] = [
        (sees(6) & np.isin(own, (1, 3, 9, 11)), own + 1),
        (sees(6) & (own == 5), 4),
        (sees(6) & ((own == 7) | (own == 8) | (own >= 13)), 0),
        (is_alive & lives, own),
        (own == 5, 4),
        (is_alive, np.where(own <= 11, own + 1, 0)),
        (lives & ((own == 4) | (own == 8)), own - 1),
        (lives & (own != 6), child),
        (own == 14, 0),
        ((own == 16) & sees(*odd, 14), 14),
        ((own == 24) & sees(*odd, 14, 18), 18),
        ((own == 18) & sees(22), 22),
        ((own == 22) & sees(20), 20),
        ((own == 20) & sees(18), 18),
    ]
    return np.asarray(np.select([case for case, _ in cases], [state for _, state in cases], own))


def _follow_nodes(nodes: Nodes, cells: Cells) -> NDArray[Any]:
    at = np.array(len(nodes.entries) - 1)
    for offset in nodes.cells:
        at = nodes.entries[at, _at(cells, *offset)]
    return np.asarray(at)


class _FirstMatch:
    """It tries every transition on each distinct neighbourhood."""

    def __init__(self, table: Transitions) -> None:
        self._table, sets = table, sorted({each for row in table.allowed for each in row})
        number = {each: place for place, each in enumerate(sets)}
        self._has = np.array([[each >> state & 1 for state in range(table.states)] for each in sets], bool)
        self._sets = np.array([[number[each] for each in row] for row in table.allowed])
        self._results = np.array(table.results)

    def __call__(self, cells: Cells) -> NDArray[Any]:
        around = np.stack([_at(cells, *offset) for offset in self._table.cells], axis=-1)
        whole, which = np.unique(around.view(f"V{around.shape[-1]}").ravel(), return_inverse=True)
        distinct = whole.view(np.uint8).reshape(-1, around.shape[-1])
        after = distinct[:, 0].copy()
        size = _TESTS_AT_A_TIME // max(1, len(self._results))
        for first in range(0, len(distinct) if len(self._results) else 0, size):
            some, matches = slice(first, first + size), np.array(True)
            for sets, states in zip(self._sets.T, distinct[some].T, strict=True):
                matches = matches & self._has[:, states][sets]
            after[some] = np.where(matches.any(axis=0), self._results[matches.argmax(axis=0)], after[some])
        return np.asarray(after[which].reshape(around.shape[:-1]))
