"""Find a short circuit for any function of a few inputs, by a greedy search that reuses its own gates.

Signals are truth tables held in integers. A function is the settings in which it must be 1 (`on`) and 0
(`off`). If no one gate on three known signals gives it, its last gate takes two signals that sort the
settings into quarters. A quarter that is all on or all off is then settled, and in the others the third
operand may be the function or its complement: a smaller problem of the same kind. Choices are made by
how many bits of information they leave.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.rules.circuits.netlist import Netlist, NetlistBuilder, evaluate, fit_gate

_SETTINGS = 512
_ALL = (1 << _SETTINGS) - 1
_SAMPLED_PAIRS = 512
_MOST_TRIPLES = 3000

# In bits, and found by trial.
_PRICE_OF_A_HINT = 3.5
_GAIN_WORTH_A_GATE = 3
_PRICE_OF_IMBALANCE = 10
_JITTER = 3

_N_LOG_N = np.arange(_SETTINGS + 1) * np.log2(np.maximum(np.arange(_SETTINGS + 1), 1))


def decompose(signals: Sequence[int], hints: Netlist, function: int, seed: int) -> Netlist:
    """A netlist from `signals` to the function. It keeps those gates of `hints` that turn out to help."""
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
        """A wire that is the function."""
        if not on or not off:
            return self._add(0xFF if on else 0, 0, 0, 0)
        wire = self._tell_apart(on, off)
        return wire if self._values[wire] & on else self._add(0x0F, wire, wire, wire)

    def _tell_apart(self, on: int, off: int) -> int:
        """A wire that is the function or its complement."""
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
        """A row for each wire, then `on` and `off`."""
        data = b"".join(value.to_bytes(_SETTINGS // 8, "little") for value in (*self._values, on, off))
        return np.frombuffer(data, np.uint8).reshape(-1, _SETTINGS // 8)

    def _likely_triples(self, on: int, off: int) -> list[list[int]]:
        """Three wires serve if they are never all the same in an on setting as in an off one."""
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
        """The best two known wires or, if they gain too little, one and the answer for one side of it."""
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
    """The bits that it takes to say which of so many settings are the on ones."""
    return _N_LOG_N[ons + offs] - _N_LOG_N[ons] - _N_LOG_N[offs]
