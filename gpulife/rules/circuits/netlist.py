"""Straight-line programs of three-input gates.

A gate's table is the byte that `lop3` and `vpternlog` take: its output is bit 4a + 2b + c.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

Signal = TypeVar("Signal")

XOR2, AND2, OR2, AND_NOT = 0x3C, 0xC0, 0xFC, 0x30  # these ignore c
XOR3, MAJORITY = 0x96, 0xE8


class Gate(NamedTuple):
    table: int
    a: int
    b: int
    c: int


@dataclass(frozen=True)
class Netlist:
    """Wires are numbered: first the inputs, then one for each gate."""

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
        """Without the gates that no output needs."""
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
    """One gate on every bit of three integers. The result may be negative: mask it."""
    result = 0
    for row in range(8):
        if table >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def fit_gate(operands: Sequence[int], on: int, off: int) -> int | None:
    """The table that makes three truth tables give 1 in the settings `on` and 0 in `off`, if any does."""
    a, b, c = operands
    table = 0
    for row in range(8):
        settings = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        if settings & on:
            if settings & off:
                return None
            table |= 1 << row
    return table


def truth_table(inputs: int, function: Callable[[int], int]) -> int:
    """An integer whose bit n is `function(n)`, for every setting n of the inputs."""
    return sum(1 << setting for setting in range(1 << inputs) if function(setting))


def input_tables(inputs: int) -> list[int]:
    """The truth table of each input by itself: input i is bit i of the setting."""
    ones = (1 << (1 << inputs)) - 1
    return [ones // ((1 << (1 << i)) + 1) << (1 << i) for i in range(inputs)]
