"""Whether a rule acts alike on cells that have been mirrored or turned."""

from functools import lru_cache

from gpulife.cells.gluing import Isometry
from gpulife.rules.neighbourhoods import BLOCKS
from gpulife.rules.rule import LargerRule, Rule, TableRule

_OFFSETS = [(dx, dy) for dy in (1, 0, -1) for dx in (1, 0, -1)]  # of a block's bits, from the lowest


@lru_cache(maxsize=64)
def is_symmetric(rule: Rule, turn: Isometry) -> bool:
    """Tell whether the rule is known to be unchanged by the turn. One from a rule file never is."""
    if isinstance(rule, TableRule):
        return turn == Isometry()
    if isinstance(rule, LargerRule):
        return True
    moves = [_OFFSETS.index(turn.of(*offset)) for offset in _OFFSETS]
    return all(
        rule.base.lives(block)
        == rule.base.lives(sum((block >> old & 1) << new for old, new in enumerate(moves)))
        for block in BLOCKS
    )
