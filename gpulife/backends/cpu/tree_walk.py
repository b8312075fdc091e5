"""Generate the code that steps rows of bytes by a decision tree, and that packs them into layers and back.

A row takes two loops. The first works out each lookup's digits in vectors. The second follows them through
the table a cell at a time, since AVX2's gathers were no faster on a Zen 3.
"""

from functools import reduce

from llvmlite import ir

from gpulife.backends.cpu.ir import I8, I16, Function, Value, vector_type
from gpulife.cells.layers import layer_count
from gpulife.rules.decision_tree import TreeShape

RUN = 32  # cells in a vector
STATES, _DIGITS = vector_type(1, RUN), vector_type(2, RUN)
_CELLS_IN_A_TURN = 8


class TreeWalk:
    def __init__(self, code: Function, shape: TreeShape, table: Value, longest_row: int) -> None:
        self._code, self._shape, self._table, self.layers = code, shape, table, layer_count(shape.states)
        self._digits = [code.stack_memory(2 * longest_row) for _ in shape.lookups]

    def unpacked(self, layers: list[Value]) -> Value:
        """Return the states of RUN cells. Junk becomes a state too, or it would lead out of the table."""
        code, none = self._code, self._code.splat(0, STATES)
        worths = 1, *(1 << digit for digit in range(self.layers - 1))
        parts = [
            code.select(code.conditions_of(bits, RUN), code.splat(worth, STATES), none)
            for bits, worth in zip(layers, worths, strict=True)
        ]
        states, last = sum(parts[1:], parts[0]), code.splat(self._shape.states - 1, STATES)
        return code.intrinsic(f"llvm.umin.v{RUN}i8", states, last, returns=STATES)

    def packed(self, states: Value) -> list[Value]:
        code = self._code
        digits = code.intrinsic(f"llvm.usub.sat.v{RUN}i8", states, code.splat(1, STATES), returns=STATES)
        higher = (code.bits_of(digits << 7 - digit < 0) for digit in range(self.layers - 1))
        return [code.lanes_with_a_bit(states), *higher]

    def step_row(self, row: Value, pitch: int, output: Value, length: Value) -> Value:
        """Step a whole number of runs, and tell whether any cell has changed."""
        code, (states, lookups, entry_bytes) = self._code, self._shape
        seen, changes = (code.variable(code.splat(0, kind)) for kind in (_DIGITS, STATES))
        with code.loop(0, length, RUN, at_least_once=True) as x:
            for cells, digits in zip(lookups, self._digits, strict=True):
                loaded = (code.load(row + x + (dy * pitch + dx), STATES) for dx, dy in cells)
                number = reduce(
                    lambda high, low: high * states + low, (code.widened(each, _DIGITS) for each in loaded)
                )
                code.store(digits + 2 * x, number)
                seen.value |= number
        with code.either(code.any_bit(seen.value)) as (then, otherwise):
            with then, code.loop(0, length, _CELLS_IN_A_TURN, at_least_once=True) as x:
                for cell in range(_CELLS_IN_A_TURN):
                    place = code.scalar(0)
                    for digits in self._digits:
                        index = place + code.load(digits + 2 * x + 2 * cell, I16)
                        place = code.load(self._table + index * entry_bytes, ir.IntType(8 * entry_bytes))
                    code.store(output + x + cell, place, I8)
            with otherwise, code.loop(0, length, RUN) as x:  # empty space stays empty
                code.store(output + x, code.splat(0, STATES))
        with code.loop(0, length, RUN) as x:
            changes.value |= code.load(output + x, STATES) ^ code.load(row + x, STATES)
        return code.any_bit(changes.value)
