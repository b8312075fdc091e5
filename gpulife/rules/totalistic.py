"""Rules that count eight neighbours as 18 bits of data, so that one kernel runs them all."""

import numpy as np
from numpy.typing import NDArray

from gpulife.rules.canonical import counts_eight_neighbours
from gpulife.rules.neighbourhoods import CELL, with_count
from gpulife.rules.rule import Rule, TwoStateRule

BITS = 18  # bit n is for a birth with n neighbours, and bit 9 + n for survival

_BLOCKS = [with_count(bit % 9) << CELL * (bit // 9) for bit in range(BITS)]
_ALL = (1 << BITS) - 1


def bits_of(rule: Rule) -> int | None:
    """Return a rule's bits, or None if it depends on more than the number of neighbours."""
    if not isinstance(rule, TwoStateRule) or not counts_eight_neighbours(rule.table):
        return None
    return sum(1 << bit for bit, blocks in enumerate(_BLOCKS) if rule.table & blocks)


def rule_of(bits: int) -> TwoStateRule:
    return TwoStateRule(sum(blocks for bit, blocks in enumerate(_BLOCKS) if bits >> bit & 1))


def by_parity(bits: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Do what `TwoStateRule.by_parity` does to many rules, and give each a column for either parity."""
    inverted = sum((bits >> bit & 1) << BITS - 1 - bit for bit in range(BITS))  # acts on the inverse cells
    has_b0, has_s8 = bits & 1 != 0, bits >> BITS - 1 != 0
    even = np.where(has_b0, np.where(has_s8, inverted, bits) ^ _ALL, bits)
    return np.stack((even, np.where(has_b0 & ~has_s8, inverted, even)), axis=-1).astype(np.uint32)
