"""Find a short tree of three-input gates for a function of a few signals.

Signals are truth tables held in integers. The function is given as the settings in which it must be 1
(`on`) and 0 (`off`); all others cannot occur, and that freedom is what keeps the trees short.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, count
from typing import NamedTuple

from gpulife.rules.circuits.netlist import Netlist, NetlistBuilder, evaluate, fit_gate


class _Node(NamedTuple):
    value: int
    gates: int = 0
    table: int = 0
    operands: tuple["_Node", ...] = ()


def synthesise(signals: Sequence[int], on: int, off: int) -> Netlist:
    """A netlist whose inputs are `signals` and whose one output is the function."""
    leaves = [_Node(signal) for signal in signals]

    @cache
    def search(on: int, off: int, budget: int) -> _Node | None:
        if budget > 1 and (shorter := search(on, off, budget - 1)):
            return shorter
        choices = operand_choices(on, off, budget - 1) if budget > 1 else combinations(leaves, 3)
        return next(filter(None, (_fit_gate(operands, on, off) for operands in choices)), None)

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


def _fit_gate(operands: tuple[_Node, ...], on: int, off: int) -> _Node | None:
    """The one gate on these operands that gives the function, if there is one."""
    values = [operand.value for operand in operands]
    if (table := fit_gate(values, on, off)) is None:
        return None
    return _Node(evaluate(table, *values), 1 + sum(operand.gates for operand in operands), table, operands)
