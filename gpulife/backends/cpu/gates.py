"""A rule's circuit as vector instructions: a gate is one `vpternlog`, or the fewest two-input operations."""

import operator
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.target import InstructionSet
from gpulife.rules.circuits.circuit import ROW_SUMS, circuit_for, pair_with_the_rule_as_input
from gpulife.rules.circuits.netlist import SELECT, XOR2, evaluate
from gpulife.rules.rule import LIFE, CircuitRule
from gpulife.rules.totalistic import BITS

Change = Callable[[list[Value]], list[Value]]  # of a vector of each layer

_INPUT_TABLES = (0xF0, 0xCC, 0xAA)
_Operation = Callable[[Any, Any], Any]
_OPERATIONS: tuple[_Operation, ...] = (operator.xor, operator.and_, operator.or_, lambda a, b: a & ~b)


class Logic:
    def __init__(self, code: Function, isa: InstructionSet, rule: CircuitRule) -> None:
        self._code, self._isa = code, isa
        self._circuit = circuit_for(rule, two_inputs=not isa.has_ternary_logic)
        self.cell_term = self._circuit.cell_term
        self._born: dict[Value, int] = {}
        self.planes_per_sweep = isa.planes_per_sweep if self._circuit.row == ROW_SUMS else 1

    def row_terms(self, columns: list[Value]) -> list[list[Value]]:
        """Return the terms of all but the outer two of some vectors that lie side by side."""
        if len(columns) == 4 and self._isa.prefers_two_inputs and self._circuit.row == ROW_SUMS:
            a, b, c, d = columns
            differ = self.gate(XOR2, b, c, c)
            terms = []
            for cell, outer in ((b, a), (c, d)):
                high = self.gate(SELECT, differ, outer, b)
                terms.append([cell, self.gate(XOR2, outer, differ, differ), high])
            return terms
        return [self._circuit.row.apply(columns[k : k + 3], self.gate) for k in range(len(columns) - 2)]

    def next_rows(self, terms: list[Value]) -> list[Value]:
        return self._circuit.pair.apply(terms, self.gate)

    def decay(self, lives: Value, layers: list[Value]) -> list[Value]:
        """Given one of `next_rows`, and that row's layers as `circuits.decay` has them, return their next."""
        return self._circuit.decay.step.apply([lives, *layers], self.gate)

    def enter_pass(self, layers: list[Value]) -> list[Value]:
        return self._circuit.decay.enter.apply(layers, self.gate)

    def leave_pass(self, layers: list[Value]) -> list[Value]:
        return self._circuit.decay.leave.apply(layers, self.gate)

    def gate(self, table: int, a: Value, b: Value, c: Value) -> Value:
        if b is c:
            table = evaluate(table, 0xF0, 0xCC, 0xCC) & 0xFF
        elif self._isa.has_ternary_logic:
            return self.newest(self._ternary(table, a, b, c))
        return self.newest(from_two_input_operations(table, a, b, c))

    def newest(self, value: Value) -> Value:
        """Note that a value has just been computed."""
        self._born[value] = len(self._born)
        return value

    def _ternary(self, table: int, *inputs: Value) -> Value:
        """Emit a `vpternlog` that overwrites its newest operand.

        Zen 4 starts one a cycle, and a second only if its destination has just been computed. LLVM would
        choose the destination that saves a copy, which is a tenth slower there, so this is inline assembly.
        """
        operands = sorted(inputs, key=lambda operand: -self._born.get(operand, -1))
        table = evaluate(table, *(_INPUT_TABLES[operands.index(old)] for old in inputs)) & 0xFF
        return self._code.assembly(f"vpternlogq $${table}, $3, $2, $0", "=v,0,v,v", *operands)


class DataLogic(Logic):
    """Any totalistic rule without B0. Each lane of `bits` has the rule for that lane."""

    def __init__(self, code: Function, isa: InstructionSet, bits: Value) -> None:
        super().__init__(code, isa, LIFE)
        self._bits = [0 - (bits >> bit & 1) for bit in range(BITS)]

    def next_rows(self, terms: list[Value]) -> list[Value]:
        return pair_with_the_rule_as_input().apply(terms + self._bits, self.gate)


def from_two_input_operations(table: int, a: Any, b: Any, c: Any) -> Any:
    if table in _INPUT_TABLES:
        return (a, b, c)[_INPUT_TABLES.index(table)]
    if table == 0xFF:
        return ~(a ^ a)
    operation, left, right = _recipes()[table]
    return operation(from_two_input_operations(left, a, b, c), from_two_input_operations(right, a, b, c))


@cache
def _recipes() -> dict[int, tuple[_Operation, int, int]]:
    """Return, for each table, the last operation of a shortest formula and the tables of its operands.

    Formulas with a ^ b are found first and so win ties, which lets a sum and its carry share it.
    """
    by_cost = [[*_INPUT_TABLES, 0xFF]]
    known = set(by_cost[0])
    recipes = {}
    while len(known) < 256:
        cost = len(by_cost)
        by_cost.append([])
        for left_cost in reversed(range(cost)):
            lefts, rights = by_cost[left_cost], by_cost[cost - 1 - left_cost]
            for left, right, operation in product(lefts, rights, _OPERATIONS):
                table = operation(left, right)
                if table not in known:
                    known.add(table)
                    by_cost[cost].append(table)
                    recipes[table] = (operation, left, right)
    return recipes
