"""Find a short circuit for a rule that does not just count eight neighbours, by the best of several searches.

Each search is greedy, and reuses its own gates. If no one gate on three known signals gives the function, its
last gate takes two signals that sort the minterms into quarters. A quarter that is all on or all off is then
settled, and in the others the third operand may be the function or its complement: a smaller problem of the
same kind. Choices are made by how many bits of information they leave.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.rules.circuits.netlist import (
    AND2,
    MAJORITY,
    SUM_OF_INPUTS,
    XOR2,
    XOR3,
    Netlist,
    NetlistBuilder,
    evaluate,
    fit_gate,
    input_tables,
)
from gpulife.rules.neighbourhoods import BLOCKS, NE, SW, upside_down
from gpulife.rules.rule import TwoStateRule

_TRIES = 6  # with each set of hints
_TERMS = 5  # a row's three cells and the two bits of their sum. Compilers drop those that go unused
_CARRY_INTO = 0x6A  # a & b ^ c
CELLS_AND_SUMS = Netlist(3, SUM_OF_INPUTS, (0, 1, 2, 3, 4))

_MINTERMS = 512
_ALL = (1 << _MINTERMS) - 1
_SAMPLED_PAIRS = 512
_MOST_TRIPLES = 3000

# In bits, and found by trial.
_PRICE_OF_A_HINT = 3.5
_GAIN_WORTH_A_GATE = 3
_PRICE_OF_IMBALANCE = 10
_JITTER = 3

_N_LOG_N = np.arange(_MINTERMS + 1) * np.log2(np.maximum(np.arange(_MINTERMS + 1), 1))


def searched_pair(rule: TwoStateRule) -> Netlist:
    """Return the gates that step two rows, given the terms of CELLS_AND_SUMS."""
    signals = _terms(input_tables(9)[::-1])
    is_hexagonal = rule == TwoStateRule.of(lambda block: rule.lives(block & ~(NE | SW)))
    choices = [_hexagon_sums()] if is_hexagonal else [_block_sums(rings=False), _block_sums(rings=True)]
    singles = [decompose(signals, hints, rule.table, seed) for hints in choices for seed in range(_TRIES)]
    mirrored = all(rule.lives(block) == rule.lives(upside_down(block)) for block in BLOCKS)
    return min((_twice(single, mirrored) for single in singles), key=lambda pair: len(pair.gates))


def _terms(cells: list[int]) -> list[int]:
    """Return the terms of rows of three cells each, as truth tables."""
    every = (1 << (1 << len(cells))) - 1
    rows = (CELLS_AND_SUMS.apply(cells[first : first + 3], evaluate) for first in range(0, len(cells), 3))
    return [term & every for row in rows for term in row]


def _block_sums(rings: bool) -> Netlist:
    """Return gates for the digits of the nine cells' total and, with `rings`, the edges' and corners'."""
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
    """Apply a netlist to the middle two of four rows. If the lower is mirrored, they share more gates."""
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


def decompose(signals: Sequence[int], hints: Netlist, function: int, seed: int) -> Netlist:
    """Return a netlist from `signals` to the function, keeping those gates of `hints` that help."""
    search = _Search(signals, hints, np.random.default_rng(seed))
    return search.builder.build(search.solve(function, _ALL ^ function)).pruned()


class _Search:
    def __init__(self, signals: Sequence[int], hints: Netlist, random: np.random.Generator) -> None:
        self.builder, self._random = NetlistBuilder(len(signals)), random
        self._values = list(signals)
        self._cones = [0] * len(signals)  # for each wire, the gates that it needs, as a set of bits
        self._paid = 0
        for gate in hints.gates:
            self._add(*gate)

    def _add(self, table: int, *operands: int) -> int:
        wire = self.builder.gate(table, *operands)
        self._values.append(evaluate(table, *(self._values[each] for each in operands)) & _ALL)
        self._cones.append(self._cone(*operands) | 1 << wire)
        return wire

    def _cone(self, *wires: int) -> int:
        cone = 0
        for wire in wires:
            cone |= self._cones[wire]
        return cone

    def _unpaid(self, *wires: int) -> int:
        return (self._cone(*wires) & ~self._paid).bit_count()

    def solve(self, on: int, off: int) -> int:
        """Return a wire that is the function."""
        if not on or not off:
            return self._add(0xFF if on else 0, 0, 0, 0)
        wire = self._tell_apart(on, off)
        return wire if self._values[wire] & on else self._add(0x0F, wire, wire, wire)

    def _tell_apart(self, on: int, off: int) -> int:
        """Return a wire that is the function or its complement."""
        for wire, value in enumerate(self._values):
            if value & (on | off) in (on, off):
                self._paid |= self._cones[wire]
                return wire
        for operands in sorted(self._likely_triples(on, off), key=lambda wires: self._unpaid(*wires)):
            if (found := self._gate_on(operands, on, off)) is not None:
                return found
        u, v = self._choose_two(on, off)
        self._paid |= self._cone(u, v)
        fewer = more = 0
        for row in range(4):
            quarter = evaluate(0b11 << 2 * row, self._values[u], self._values[v], 0)
            if quarter & on and quarter & off:
                minority, majority = sorted((quarter & on, quarter & off), key=int.bit_count)
                fewer, more = fewer | minority, more | majority
        found = self._gate_on((u, v, self._tell_apart(fewer, more) if fewer else v), on, off)
        assert found is not None
        return found

    def _gate_on(self, operands: Sequence[int], on: int, off: int) -> int | None:
        table = fit_gate([self._values[wire] for wire in operands], on, off)
        if table is None:
            return None
        wire = self._add(table, *operands)
        self._paid |= self._cones[wire]
        return wire

    def _bytes(self, on: int, off: int) -> NDArray[np.uint8]:
        """Return the truth tables as bytes, with a row for each wire and then for `on` and `off`."""
        data = b"".join(value.to_bytes(_MINTERMS // 8, "little") for value in (*self._values, on, off))
        return np.frombuffer(data, np.uint8).reshape(-1, _MINTERMS // 8)

    def _likely_triples(self, on: int, off: int) -> list[list[int]]:
        """Return triples of wires that no sampled pair of an on and an off minterm finds all alike."""
        bits = np.unpackbits(self._bytes(on, off), axis=1, bitorder="little")
        ons, offs = (self._random.choice(np.flatnonzero(row), _SAMPLED_PAIRS) for row in bits[-2:])
        same = bits[:-2, ons] == bits[:-2, offs]
        same = same[:, np.argsort(-same.sum(axis=0), kind="stable")]  # the most telling pairs first
        blind = np.ascontiguousarray(np.packbits(same, axis=1)).view(np.uint64)
        firsts, (seconds, thirds) = np.flatnonzero(~same[:, 0]), _pairs(len(same))
        word = blind[:, 0]
        passed = np.flatnonzero(word[firsts, None] & (word[seconds] & word[thirds]) == 0)
        first, pair = np.divmod(passed[:: 1 + len(passed) // _MOST_TRIPLES], len(seconds))
        triples = np.stack((firsts[first], seconds[pair], thirds[pair]))
        wires: list[list[int]] = triples.T[~np.bitwise_and.reduce(blind[triples]).any(axis=1)][:200].tolist()
        return wires

    def _choose_two(self, on: int, off: int) -> tuple[int, int]:
        """Return the best two known wires or, if they gain too little, one and the answer on one side."""
        words = self._bytes(on, off).view(np.uint64)
        wires, us, vs = words[:-2], *_pairs(len(words) - 2)
        totals = _count(words[-2:])[:, None]
        singles = _count(wires & words[-2:, None])
        both = _count(wires[us] & wires[vs] & words[-2:, None])
        only_u, only_v = singles[:, us] - both, singles[:, vs] - both
        quarters = np.stack((both, only_u, only_v, totals - both - only_u - only_v), axis=1)
        prices = _PRICE_OF_A_HINT * np.array([self._unpaid(wire) for wire in range(len(wires))])

        minorities, majorities = quarters.min(axis=0), quarters.max(axis=0)
        unsettled = minorities.sum(axis=0), (majorities * (minorities > 0)).sum(axis=0)
        after_two = _information(*unsettled) + prices[us] + prices[vs] + self._jitter(len(us))
        after_two[sum(unsettled) == totals.sum()] = np.inf

        shares = singles.sum(axis=0) / totals.sum()
        after_split = _information(*singles) + _information(*totals - singles) + prices
        after_split += _PRICE_OF_IMBALANCE * abs(shares - 0.5) + self._jitter(len(wires))
        after_split[shares % 1 == 0] = np.inf

        best, u = after_two.argmin(), int(after_split.argmin())
        if after_two[best] + _GAIN_WORTH_A_GATE <= after_split[u]:
            return int(us[best]), int(vs[best])
        self._paid |= self._cones[u]
        side = self._values[u] if shares[u] <= 0.5 else ~self._values[u]
        return u, self._tell_apart(on & side, off & side) if on & side and off & side else u

    def _jitter(self, count: int) -> NDArray[np.float64]:
        return _JITTER * self._random.random(count)


@cache
def _pairs(count: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(count, 1)


def _count(words: NDArray[np.uint64]) -> Any:
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int16)


def _information(ons: Any, offs: Any) -> Any:
    """Return the bits that it takes to say which of so many minterms are the on ones."""
    return _N_LOG_N[ons + offs] - _N_LOG_N[ons] - _N_LOG_N[offs]
