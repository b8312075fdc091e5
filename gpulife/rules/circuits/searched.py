"""The gates for a rule that does not just count eight neighbours: the best of several greedy searches.

A row's terms are its three cells and the two bits of their sum. Compilers drop those that go unused.
"""

from gpulife.rules.circuits.decomposition import decompose
from gpulife.rules.circuits.netlist import (
    AND2,
    MAJORITY,
    XOR2,
    XOR3,
    Netlist,
    NetlistBuilder,
    evaluate,
    input_tables,
)
from gpulife.rules.neighbourhoods import BLOCKS, NE, SW, upside_down
from gpulife.rules.rule import Rule, TwoStateRule

_TRIES = 6  # with each set of hints
_TERMS = 5
_CARRY_INTO = 0x6A  # a & b ^ c


def _row() -> Netlist:
    row = NetlistBuilder(3)
    return row.build(*row.inputs, row.gate(XOR3, *row.inputs), row.gate(MAJORITY, *row.inputs))


CELLS_AND_SUMS = _row()


def searched_pair(rule: TwoStateRule) -> Netlist:
    signals = _terms(input_tables(9)[::-1])
    is_hexagonal = rule == Rule.of(lambda block: rule.lives(block & ~(NE | SW)))
    choices = [_hexagon_sums()] if is_hexagonal else [_block_sums(rings=False), _block_sums(rings=True)]
    singles = [decompose(signals, hints, rule.table, seed) for hints in choices for seed in range(_TRIES)]
    mirrored = all(rule.lives(block) == rule.lives(upside_down(block)) for block in BLOCKS)
    return min((_twice(single, mirrored) for single in singles), key=lambda pair: len(pair.gates))


def _terms(cells: list[int]) -> list[int]:
    """Of rows of three cells each, as truth tables."""
    every = (1 << (1 << len(cells))) - 1
    rows = (CELLS_AND_SUMS.apply(cells[first : first + 3], evaluate) for first in range(0, len(cells), 3))
    return [term & every for row in rows for term in row]


def _block_sums(rings: bool) -> Netlist:
    """The digits of the nine cells' total and, with `rings`, of the edges' and the corners'."""
    hints = NetlistBuilder(3 * _TERMS)
    gate = hints.gate
    nw, n, ne, top_low, top_high, w, cell, e, low, high, sw, s, se, bottom_low, bottom_high = hints.inputs
    carry, ones = gate(AND2, low, bottom_low), gate(XOR2, low, bottom_low)
    twos, _ = (gate(table, high, bottom_high, carry) for table in (XOR3, MAJORITY))
    carry, _ = gate(AND2, top_low, ones), gate(XOR2, top_low, ones)
    for table in (XOR3, MAJORITY):
        gate(table, top_high, twos, carry)
    gate(XOR3, top_low, ones, cell)
    for a, b, c, d in ((n, s, e, w), (ne, sw, nw, se)) if rings else ():
        odd = gate(XOR3, a, b, c)
        gate(_CARRY_INTO, odd, d, gate(MAJORITY, a, b, c))
        for operands in ((odd, d), (a, b), (c, d)):
            gate(XOR2, *operands)
    return hints.build()


def _hexagon_sums() -> Netlist:
    hints = NetlistBuilder(3 * _TERMS)
    nw, n, _, _, _, w, _, e, _, _, _, s, se, _, _ = hints.inputs
    for operands in ((nw, n, w), (e, s, se)):
        for table in (XOR3, MAJORITY):
            hints.gate(table, *operands)
    return hints.build()


def _twice(single: Netlist, mirrored: bool) -> Netlist:
    """For the middle two of four rows. Where the lower can be turned over, they share more gates."""
    pair, values = NetlistBuilder(4 * _TERMS), _terms(input_tables(12))
    wire_of = {value: wire for wire, value in enumerate(values)}

    def gate(table: int, *operands: int) -> int:
        value = evaluate(table, *(values[wire] for wire in operands)) % (1 << 4096)
        if value not in wire_of:
            wire_of[value] = pair.gate(table, *operands)
            values.append(value)
        return wire_of[value]

    a, b, c, d = (list(pair.inputs[first : first + _TERMS]) for first in range(0, 4 * _TERMS, _TERMS))
    upper, lower = single.apply(a + b + c, gate), single.apply(d + c + b if mirrored else b + c + d, gate)
    return pair.build(*upper, *lower).pruned()
