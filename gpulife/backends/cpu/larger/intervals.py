"""Generate the gates that test whether a count gives birth or survival."""

from functools import cache

from gpulife.backends.cpu.larger.arithmetic import ONE, ZERO, Arithmetic, Bit
from gpulife.rules.circuits.netlist import SELECT
from gpulife.rules.rule import LargerRule


def next_alive(gates: Arithmetic, rule: LargerRule, count: list[Bit], centre: Bit) -> Bit:
    """Return the cells whose count is a survival if they are in state 1, and otherwise a birth.

    It is a decision diagram, in which each end of an interval takes at most a gate for two digits.
    """
    births, survivals = (
        sum((2 << high) - (1 << low) for low, high in intervals)
        for intervals in (rule.births, rule.survivals)
    )
    index = [*count, centre]

    @cache
    def node(table: int, digits: int) -> Bit:
        if table.bit_count() in (0, 1 << digits):
            return ONE if table else ZERO
        half = 1 << digits - 1
        upper, lower = node(table >> half, digits - 1), node(table & (1 << half) - 1, digits - 1)
        return upper if upper == lower else gates.gate(SELECT, index[digits - 1], upper, lower)

    return node(births | survivals << (1 << len(count)), len(index))
