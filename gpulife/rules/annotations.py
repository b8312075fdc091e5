"""The decision trees of History and Super rules, whose odd states are alive and whose others carry notes.

A summary holds the centre's state, what is left of the base rule's truth table, and what has been seen of the
neighbours that can still matter.
"""

from collections.abc import Callable
from functools import partial

from gpulife.rules.decision_tree import CENTRE, DecisionTree, levels_of
from gpulife.rules.neighbourhoods import CELL

WALL = 6
HISTORY_STATES, SUPER_STATES = 7, 26

_NEIGHBOURS = [
    (dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dx or dy
]  # a block's bits, from the highest
_PLAIN, _LABELLED = 1, 13  # the states of births that no one parent decides
_ALIVE, _SIGNALLED = -1, -2  # in place of states: any live one, and any that sets a signal off
# In Super, a dead state that changes next to certain others.
_SIGNALS = {
    16: ({_ALIVE, 14}, 14),
    24: ({_ALIVE, 14, 18}, 18),
    18: ({22}, 22),
    22: ({20}, 20),
    20: ({18}, 18),
}
_KEPT_AT_BIRTH = {4: 3, WALL: WALL, 8: 7}

Seen = frozenset[int]
Summary = tuple[int, int, Seen]


def history_tree(table: int) -> DecisionTree:
    def note(centre: int, seen: Seen, state: int, may_live: bool) -> Seen:
        return seen | {WALL} if state == WALL and centre % 2 else seen

    def decide(centre: int, lives: bool, seen: Seen) -> int:
        if centre % 2:
            return centre if lives and not seen else min(centre + 1, 4)
        return _KEPT_AT_BIRTH.get(centre, _PLAIN) if lives else centre

    return _tree(table, HISTORY_STATES, note, decide)


def super_tree(table: int) -> DecisionTree:
    return _tree(table, SUPER_STATES, _note_in_super, _decide_in_super)


def _note_in_super(centre: int, seen: Seen, state: int, may_live: bool) -> Seen:
    """Keep whether a wall or a signal acts on this centre and, while it may be born, its parents' states."""
    if WALL in (*seen, state) and (centre % 2 or centre == 8 or centre > 13):
        return frozenset({WALL})
    causes, _ = _SIGNALS.get(centre, ((), 0))
    notes = {_SIGNALLED} if _SIGNALLED in seen or (_ALIVE if state % 2 else state) in causes else set()
    if may_live and not centre % 2 and centre not in _KEPT_AT_BIRTH:
        notes |= _condensed({each for each in (*seen, state) if each % 2})
    return frozenset(notes)


def _condensed(parents: set[int]) -> set[int]:
    """Return a small set of parents that gives the same child, whichever others join it."""
    if (
        len(parents - {3, 7}) > 1
        or parents & {1, 5}
        or {3, 7} <= parents
        or (7 in parents and max(parents) > 12)
    ):
        return {7, _LABELLED} if all(each == 7 or each > 12 for each in parents) else {_PLAIN}
    return parents


def _decide_in_super(centre: int, lives: bool, seen: Seen) -> int:
    if WALL in seen:
        return {1: 2, 3: 4, 5: 4, 9: 10, 11: 12}.get(centre, 0)
    if centre % 2:
        return centre if lives else 4 if centre == 5 else centre + 1 if centre < 12 else 0
    if not lives:
        return _SIGNALS[centre][1] if _SIGNALLED in seen else centre * (centre != 14)
    parents = {each for each in seen if each % 2}
    highest = max(parents, default=0)
    if highest > 8 and parents - {highest} <= {3 if highest > 12 else 7}:
        return highest
    is_labelled = parents and all(each == 7 or each > 12 for each in parents)
    return _KEPT_AT_BIRTH.get(centre, _LABELLED if is_labelled else _PLAIN)


def _tree(
    table: int,
    states: int,
    note: Callable[[int, Seen, int, bool], Seen],
    decide: Callable[[int, bool, Seen], int],
) -> DecisionTree:
    start: Summary = 0, table, frozenset()
    levels = levels_of(
        9, states, start, partial(_advance, note), lambda last: decide(last[0], bool(last[1]), last[2])
    )
    return DecisionTree.of_levels([CENTRE, *_NEIGHBOURS], levels)


def _advance(
    note: Callable[[int, Seen, int, bool], Seen], summary: Summary, cell: int, state: int
) -> Summary:
    centre, table, seen = summary
    if not cell:
        blocks = [block for block in range(512) if bool(block & CELL) == state % 2]
        return state, sum((table >> block & 1) << place for place, block in enumerate(blocks)), seen
    half = 1 << 8 - cell
    table = table >> half if state % 2 else table % (1 << half)
    return centre, table, note(centre, seen, state, bool(table))
