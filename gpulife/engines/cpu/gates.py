"""Three-input gates as vector instructions: one `vpternlog`, or the fewest two-input operations."""

import operator
from collections.abc import Callable
from functools import cache
from itertools import count, product
from typing import Any

from gpulife.engines.cpu.ir import I32, Function, Value
from gpulife.engines.cpu.target import InstructionSet

GateEmitter = Callable[[int, Value, Value, Value], Value]

_INPUT_TABLES = (0xF0, 0xCC, 0xAA)
_OPERATIONS: tuple[Callable[[Any, Any], Any], ...] = (
    operator.xor,
    operator.and_,
    operator.or_,
    lambda a, b: a & ~b,
)


def gate_emitter(code: Function, isa: InstructionSet) -> GateEmitter:
    def ternary(table: int, a: Value, b: Value, c: Value) -> Value:
        name = "llvm.x86.avx512.pternlog.q.512"
        return code.intrinsic(name, a, b, c, code.constant(table, I32), returns=code.vector)

    return ternary if isa.has_ternary_logic else from_two_input_operations


def from_two_input_operations(table: int, a: Any, b: Any, c: Any) -> Any:
    if table in _INPUT_TABLES:
        return (a, b, c)[_INPUT_TABLES.index(table)]
    if table == 0xFF:
        return ~(a ^ a)
    operation, left, right = _recipes()[table]
    return operation(from_two_input_operations(left, a, b, c), from_two_input_operations(right, a, b, c))


@cache
def _recipes() -> dict[int, tuple[Callable[[Any, Any], Any], int, int]]:
    """For each table, the last operation of a shortest formula and the tables of its operands.

    Formulas with a ^ b are found first and so win ties, which lets a sum and its carry share it.
    """
    by_cost = [[*_INPUT_TABLES, 0xFF]]
    known = set(by_cost[0])
    recipes = {}
    for cost in count(1):
        if len(known) == 256:
            break
        by_cost.append([])
        for left_cost in reversed(range(cost)):
            for left, right, operation in product(
                by_cost[left_cost], by_cost[cost - 1 - left_cost], _OPERATIONS
            ):
                table = operation(left, right)
                if table not in known:
                    known.add(table)
                    by_cost[cost].append(table)
                    recipes[table] = (operation, left, right)
    return recipes
