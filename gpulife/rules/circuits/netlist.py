"""Straight-line programs of three-input gates, and a search for short ones.

A gate's table is the byte that `lop3` and `vpternlog` take: its output is bit 4a + 2b + c.

A minterm is one combination of the inputs' values. A signal is a truth table in an integer, with a bit for
each minterm. A function is given as the minterms in which it must be 1 (`on`) and 0 (`off`).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, count
from typing import NamedTuple, TypeVar

Signal = TypeVar("Signal")

XOR2, AND2, OR2, AND_NOT = 0x3C, 0xC0, 0xFC, 0x30  # these ignore c
XOR3, OR3, MAJORITY = 0x96, 0xFE, 0xE8
SELECT = 0xCA  # a ? b : c


class Gate(NamedTuple):
    table: int
    a: int
    b: int
    c: int


SUM_OF_INPUTS = (Gate(XOR3, 0, 1, 2), Gate(MAJORITY, 0, 1, 2))  # the low and the high bit


@dataclass(frozen=True)
class Netlist:
    """A list of gates. Its wires are numbered: first the inputs, then one for each gate."""

    inputs: int
    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]

    def apply(
        self, inputs: Sequence[Signal], gate: Callable[[int, Signal, Signal, Signal], Signal]
    ) -> list[Signal]:
        """Run the program on any kind of signal: truth tables, CUDA source or LLVM values."""
        assert len(inputs) == self.inputs
        wires = list(inputs)
        for table, a, b, c in self.gates:
            wires.append(gate(table, wires[a], wires[b], wires[c]))
        return [wires[output] for output in self.outputs]

    def needed_wires(self) -> set[int]:
        needed = set(self.outputs)
        for wire, gate in reversed(list(enumerate(self.gates, self.inputs))):
            if wire in needed:
                needed.update(gate[1:])
        return needed

    def pruned(self) -> "Netlist":
        """Return the netlist without the gates that no output needs."""
        builder, needed = NetlistBuilder(self.inputs), self.needed_wires()
        renamed = dict(enumerate(builder.inputs))
        for wire, (table, *operands) in enumerate(self.gates, self.inputs):
            if wire in needed:
                renamed[wire] = builder.gate(table, *map(renamed.__getitem__, operands))
        return builder.build(*map(renamed.__getitem__, self.outputs))


class NetlistBuilder:
    def __init__(self, inputs: int) -> None:
        self.inputs = range(inputs)
        self._gates: list[Gate] = []

    def gate(self, table: int, a: int, b: int, c: int | None = None) -> int:
        self._gates.append(Gate(table, a, b, b if c is None else c))
        return len(self.inputs) + len(self._gates) - 1

    def build(self, *outputs: int) -> Netlist:
        return Netlist(len(self.inputs), tuple(self._gates), outputs)


def evaluate(table: int, a: int, b: int, c: int) -> int:
    """Apply one gate to every bit of three integers. The result may be negative, so mask it."""
    result = 0
    for row in range(8):
        if table >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def fit_gate(operands: Sequence[int], on: int, off: int) -> int | None:
    """Return the table of a gate that gives the function from three signals, or None if there is none."""
    a, b, c = operands
    table = 0
    for row in range(8):
        minterms = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        if minterms & on:
            if minterms & off:
                return None
            table |= 1 << row
    return table


def truth_table(inputs: int, function: Callable[[int], int]) -> int:
    """Return an integer whose bit n is `function(n)`, for every minterm n."""
    return sum(1 << minterm for minterm in range(1 << inputs) if function(minterm))


def input_tables(inputs: int) -> list[int]:
    """Return the truth table of each input by itself. Input i is bit i of the minterm."""
    ones = (1 << (1 << inputs)) - 1
    return [ones // ((1 << (1 << i)) + 1) << (1 << i) for i in range(inputs)]


class _Node(NamedTuple):
    value: int
    gates: int = 0
    table: int = 0
    operands: tuple["_Node", ...] = ()


def synthesise(signals: Sequence[int], on: int, off: int) -> Netlist:
    """Return a short tree of gates that gives the function from a few signals.

    Minterms that are neither on nor off cannot occur, and that freedom is what keeps the tree short.
    """
    leaves = [_Node(signal) for signal in signals]

    @cache
    def search(on: int, off: int, budget: int) -> _Node | None:
        if budget > 1 and (shorter := search(on, off, budget - 1)):
            return shorter
        choices = operand_choices(on, off, budget - 1) if budget > 1 else combinations(leaves, 3)
        return next(filter(None, (_fitted_node(operands, on, off) for operands in choices)), None)

    def operand_choices(on: int, off: int, budget: int) -> Iterator[tuple[_Node, ...]]:
        # Where two signals settle some of the cases, a subtree need only get the others right.
        for u, v in combinations(leaves, 2):
            quarters = (evaluate(0b11 << 2 * row, u.value, v.value, 0) for row in range(4))
            unsettled = sum(quarter for quarter in quarters if quarter & on and quarter & off)
            if (on | off) & ~unsettled and (rest := search(on & unsettled, off & unsettled, budget)):
                yield u, v, rest
        # Or one signal chooses between two subtrees.
        for u in leaves if budget > 1 else ():
            high = search(on & u.value, off & u.value, budget - 1)
            if high and (low := search(on & ~u.value, off & ~u.value, budget - high.gates)):
                yield u, high, low

    builder = NetlistBuilder(len(signals))

    def emit(node: _Node) -> int:
        return builder.gate(node.table, *map(emit, node.operands)) if node.gates else leaves.index(node)

    return builder.build(emit(next(filter(None, (search(on, off, budget) for budget in count(1))))))


def _fitted_node(operands: tuple[_Node, ...], on: int, off: int) -> _Node | None:
    """Return the one gate on these operands that gives the function, or None if there is none."""
    values = [operand.value for operand in operands]
    if (table := fit_gate(values, on, off)) is None:
        return None
    return _Node(evaluate(table, *values), 1 + sum(operand.gates for operand in operands), table, operands)
