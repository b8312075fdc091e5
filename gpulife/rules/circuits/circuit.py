"""A rule as a circuit of three-input gates, which the CUDA and CPU back ends both compile.

The circuit steps two rows at once, so that they share the work on the rows that both of them see:

    row a   terms -+
    row b   terms -+-> next b
    row c   terms -+-> next c
    row d   terms -+

A row's terms are computed once from each cell and its two side neighbours. For a rule that counts eight
neighbours they are the cell itself, and the low and high bits of the number of live cells among the three.

With more states, those rows hold the cells that are in state 1, and `decay` goes on from what they give.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

from gpulife.rules.canonical import counts_eight_neighbours
from gpulife.rules.circuits.decay import NO_DECAY, Decay, decay_of
from gpulife.rules.circuits.netlist import (
    AND2,
    AND_NOT,
    MAJORITY,
    OR2,
    OR3,
    SELECT,
    SUM_OF_INPUTS,
    XOR2,
    XOR3,
    Netlist,
    NetlistBuilder,
    evaluate,
    input_tables,
    synthesise,
    truth_table,
)
from gpulife.rules.neighbourhoods import CELL, with_count
from gpulife.rules.rule import LIFE, CircuitRule, TwoStateRule
from gpulife.rules.totalistic import BITS
from gpulife.system.forks import cached_property

_CELL, _LOW, _HIGH = range(3)
_A_XOR_B_OR_C = 0xBE
ROW_SUMS = Netlist(3, SUM_OF_INPUTS, (1, 3, 4))


@dataclass(frozen=True)
class Circuit:
    row: Netlist  # west, cell, east -> the row's terms
    pair: Netlist  # the terms of rows a, b, c and d -> next b, next c
    decay: Decay = NO_DECAY

    @property
    def layers(self) -> int:
        return len(self.decay.step.outputs)

    @property
    def terms(self) -> int:
        return len(self.row.outputs)

    @property
    def cell_term(self) -> int:
        """The term that is the cell itself."""
        return self.row.outputs.index(1)

    @cached_property
    def used_terms(self) -> set[int]:
        return {wire % self.terms for wire in self.pair.needed_wires() if wire < self.pair.inputs}

    @cached_property
    def gates_per_word(self) -> float:
        row = replace(self.row, outputs=tuple(self.row.outputs[term] for term in self.used_terms))
        return len(row.pruned().gates) + len(self.pair.gates) / 2 + len(self.decay.step.gates)


def circuit_for(rule: CircuitRule, *, two_inputs: bool = False) -> Circuit:
    """Return a checked circuit. `two_inputs` is for a machine that has no three-input instruction."""
    circuit = _checked_circuit(rule.base, two_inputs and rule.base == LIFE)
    return circuit if isinstance(rule, TwoStateRule) else replace(circuit, decay=decay_of(rule))


@lru_cache(maxsize=1024)
def _checked_circuit(rule: TwoStateRule, two_inputs: bool) -> Circuit:
    if rule == LIFE:
        circuit = Circuit(ROW_SUMS, _life_pair_of_two_inputs() if two_inputs else _life_pair())
    elif counts_eight_neighbours(rule.table):
        circuit = Circuit(ROW_SUMS, _totalistic_pair(rule))
    else:
        from gpulife.rules.circuits.decomposition import CELLS_AND_SUMS, searched_pair

        circuit = Circuit(CELLS_AND_SUMS, searched_pair(rule))
    if not implements(circuit, rule):
        raise AssertionError(f"The circuit made for {rule} is wrong. Please report this.")
    return circuit


def implements(circuit: Circuit, rule: TwoStateRule) -> bool:
    """Try the circuit on all 4,096 blocks of three columns by four rows."""
    cells = input_tables(12)[::-1]
    terms = [term for top in range(0, 12, 3) for term in circuit.row.apply(cells[top : top + 3], evaluate)]
    upper, lower = (output % (1 << 4096) for output in circuit.pair.apply(terms, evaluate))
    return (upper, lower) == (
        truth_table(12, lambda block: rule.lives(block >> 3)),
        truth_table(12, lambda block: rule.lives(block % 512)),
    )


def _rows_of(pair: NetlistBuilder) -> list[range]:
    return [pair.inputs[first : first + 3] for first in range(0, 12, 3)]


def _life_pair() -> Netlist:
    """Return twelve gates for two rows. The tables come from a SAT search and have no tidy meaning."""
    pair = NetlistBuilder(12)
    (a, b, c, d), gate = _rows_of(pair), pair.gate
    carry, ones = gate(AND2, b[_LOW], c[_LOW]), gate(XOR2, b[_LOW], c[_LOW])
    fours, mixed = gate(MAJORITY, b[_HIGH], c[_HIGH], carry), gate(0x7E, b[_HIGH], c[_HIGH], carry)

    def finish(outer: range, cell: int) -> int:
        low, high = gate(0xDA, outer[_LOW], cell, ones), gate(0xD6, outer[_HIGH], fours, mixed)
        return gate(0x98, cell, high, gate(0x4C, fours, low, high))

    return pair.build(finish(a, b[_CELL]), finish(d, c[_CELL]))


def _life_pair_of_two_inputs() -> Netlist:
    """Return twenty-four operations for two rows, which were found by simulated annealing."""
    pair = NetlistBuilder(12)
    (a, b, c, d), gate = _rows_of(pair), pair.gate
    both_high, one_high = gate(AND2, b[_HIGH], c[_HIGH]), gate(XOR2, b[_HIGH], c[_HIGH])
    one_low, crossed = gate(XOR2, b[_LOW], c[_LOW]), gate(XOR2, one_high, c[_LOW])

    def finish(outer: range, cell: int) -> int:
        other_low, odd_highs = gate(XOR2, outer[_LOW], c[_LOW]), gate(XOR2, outer[_HIGH], one_high)
        odd_or_alive = gate(OR2, gate(XOR2, other_low, b[_LOW]), cell)
        mismatch = gate(XOR2, gate(OR2, other_low, one_low), odd_highs)
        in_range = gate(XOR2, gate(OR2, crossed, odd_highs), both_high)
        return gate(AND2, gate(AND_NOT, in_range, mismatch), odd_or_alive)

    return pair.build(finish(a, b[_CELL]), finish(d, c[_CELL]))


def _totalistic_pair(rule: TwoStateRule) -> Netlist:
    if not any(_lives(rule, cell, total) for cell in (0, 1) for total in range(3, 9 + cell)):
        return _pair_that_counts_to_three(rule)
    pair, decision = NetlistBuilder(12), _decision(rule, (1, 2, 4, 4))
    return _add_up(pair, lambda *inputs: decision.apply(inputs, pair.gate)[0])


def _pair_that_counts_to_three(rule: TwoStateRule) -> Netlist:
    """Where three live cells in a block are already too many, the shared rows' sum can stop at three."""
    pair, decision = NetlistBuilder(12), _decision(rule, (1, 2, 1, 2))
    (a, b, c, d), gate = _rows_of(pair), pair.gate
    carry = gate(AND2, b[_LOW], c[_LOW])
    twos, fours = (gate(table, b[_HIGH], c[_HIGH], carry) for table in (OR3, MAJORITY))
    ones = gate(_A_XOR_B_OR_C, b[_LOW], c[_LOW], fours)

    def finish(outer: range, cell: int) -> int:
        return decision.apply([cell, ones, twos, outer[_LOW], outer[_HIGH]], gate)[0]

    return pair.build(finish(a, b[_CELL]), finish(d, c[_CELL]))


@cache
def pair_with_the_rule_as_input() -> Netlist:
    """Return gates for two rows under any totalistic rule without B0. Its bits follow the rows' terms."""
    pair = NetlistBuilder(12 + BITS)
    births, survivals, choose = pair.inputs[12:21], pair.inputs[21:], partial(pair.gate, SELECT)

    def decide(cell: int, ones: int, twos: int, more_fours: int, fours: int) -> int:
        by_total = [
            births[0],
            *(choose(cell, survivals[n - 1], births[n]) for n in range(1, 9)),
            survivals[8],
        ]
        pairs = [choose(ones, by_total[total + 1], by_total[total]) for total in range(0, 10, 2)]
        low, middle = choose(twos, pairs[1], pairs[0]), choose(twos, pairs[3], pairs[2])
        return choose(pair.gate(XOR2, more_fours, fours), middle, choose(fours, pairs[4], low))

    return _add_up(pair, decide)


def _add_up(pair: NetlistBuilder, decide: Callable[..., int]) -> Netlist:
    """Add up the nine cells, then decide from the cell and the total's digits, worth 1, 2, 4 and 4."""
    (a, b, c, d), gate = _rows_of(pair), pair.gate
    carry, ones = gate(AND2, b[_LOW], c[_LOW]), gate(XOR2, b[_LOW], c[_LOW])
    twos, fours = gate(XOR3, b[_HIGH], c[_HIGH], carry), gate(MAJORITY, b[_HIGH], c[_HIGH], carry)

    def finish(outer: range, cell: int) -> int:
        carry, total_ones = gate(AND2, outer[_LOW], ones), gate(XOR2, outer[_LOW], ones)
        total_twos, more_fours = (gate(table, outer[_HIGH], twos, carry) for table in (XOR3, MAJORITY))
        return decide(cell, total_ones, total_twos, more_fours, fours)

    return pair.build(finish(a, b[_CELL]), finish(d, c[_CELL]))


def _lives(rule: TwoStateRule, cell: int, total: int) -> bool:
    """The total is of the whole block, with the cell."""
    return bool(rule.table >> cell * CELL & with_count(total - cell))


def _decision(rule: TwoStateRule, worths: tuple[int, ...]) -> Netlist:
    """Return gates that give the next cell from the cell and four bits, whose worths add up to the total."""
    on = off = 0
    for minterm in range(32):
        cell, *digits = (minterm >> bit & 1 for bit in range(5))
        total = sum(digit * worth for digit, worth in zip(digits, worths, strict=True))
        if 0 <= total - cell <= 8:
            if _lives(rule, cell, total):
                on |= 1 << minterm
            else:
                off |= 1 << minterm
    return synthesise(input_tables(5), on, off)
