"""Generate the code that steps a node of four leaves: as bits by a circuit, or as bytes by a tree."""

from collections.abc import Callable
from functools import partial

from gpulife.backends.cpu.gates import Change, Logic
from gpulife.backends.cpu.ir import I32, Function, Value, vector_type
from gpulife.backends.cpu.square import next_square
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.cpu.tree_walk import RUN, STATES, TreeWalk
from gpulife.cells.forest import LEAF_SIDE
from gpulife.rules.decision_tree import TreeShape
from gpulife.rules.rule import CircuitRule

# It takes the leaves' addresses, the first generation's parity, the generations, and the result's address.
StepSquare = Callable[[list[Value], Value, Value, Value], None]

_ROWS, _LAYER_BYTES = vector_type(4, LEAF_SIDE), 4 * LEAF_SIDE
_SIDE = 2 * LEAF_SIDE


def square_stepper(
    code: Function, isa: InstructionSet, rule: CircuitRule | TreeShape, table: Value
) -> StepSquare:
    if isinstance(rule, TreeShape):
        return partial(_step_bytes, code, TreeWalk(code, rule, table, _SIDE))
    return partial(_step_bits, code, [Logic(code, isa, each) for each in rule.by_parity], rule.layers)


def _step_bits(
    code: Function,
    logics: list[Logic],
    layers: int,
    leaves: list[Value],
    first: Value,
    generations: Value,
    result: Value,
) -> None:
    def converted(change: Change, by_layer: list[list[Value]]) -> list[list[Value]]:
        stacks = [change(list(stack)) for stack in zip(*by_layer, strict=True)]
        return [list(square) for square in zip(*stacks, strict=True)]

    offsets = range(0, layers * _LAYER_BYTES, _LAYER_BYTES)
    loaded = [_square_of(code, [code.load(leaf + offset, _ROWS) for leaf in leaves]) for offset in offsets]
    squares = [list(map(code.variable, square)) for square in converted(logics[0].enter_pass, loaded)]
    with code.loop(first, first + generations) as generation:
        for parity, logic in enumerate(logics):
            with code.when((generation % len(logics)).equals(parity)):
                lives = next_square(code, logic, [rows.value for rows in squares[0]])
                for rows, *stack in zip(lives, *squares, strict=True):
                    for layer, new in zip(
                        stack, logic.decay(rows, [each.value for each in stack]), strict=True
                    ):
                        layer.value = new
    stepped = converted(logics[0].leave_pass, [[rows.value for rows in square] for square in squares])
    for offset, square in zip(offsets, stepped, strict=True):
        code.store(result + offset, _middle_of(code, square))


def _square_of(code: Function, leaves: list[Value]) -> list[Value]:
    """Lay four leaves out as square.py does."""
    square = []
    for k in range(8):
        lanes = [side + row for row in range(k, LEAF_SIDE, 8) for side in (0, LEAF_SIDE)]
        north, south = (code.shuffle(leaves[west], leaves[west + 1], lanes) for west in (0, 2))
        square.append(code.cast(code.shuffle(north, south, list(range(16))), code.vector))
    return square


def _middle_of(code: Function, square: list[Value]) -> Value:
    """Return the leaf that is in bits 16 to 47 of lanes 2 to 5."""
    parts = [code.cast(rows >> LEAF_SIDE // 2, vector_type(4, 16)) for rows in square]
    parts = [code.shuffle(parts[k], parts[k + 1], [4, 20, 6, 22, 8, 24, 10, 26]) for k in range(0, 8, 2)]
    for run in (2, 4):
        lanes = [half + run * lane + k for lane in range(4) for half in (0, 4 * run) for k in range(run)]
        parts = [code.shuffle(parts[k], parts[k + 1], lanes) for k in range(0, len(parts), 2)]
    return parts[0]


def _step_bytes(
    code: Function, walk: TreeWalk, leaves: list[Value], first: Value, generations: Value, result: Value
) -> None:
    """Step only the rows that are next to a change. Any other is already the same in both buffers.

    Past a row's ends lie the rows above and below. That is junk, which never reaches the middle.
    """
    size, offsets = _SIDE * (_SIDE + 1), range(0, walk.layers * _LAYER_BYTES, _LAYER_BYTES)
    memory = code.stack_memory(2 * size + _SIDE)
    buffers = memory + _SIDE
    with code.loop(memory, buffers + 2 * size, RUN) as address:  # so that every byte is a state
        code.store(address, code.splat(0, STATES))
    with code.loop(0, LEAF_SIDE) as y:
        for place, leaf in enumerate(leaves):
            cells = walk.unpacked([code.load(leaf + offset + 4 * y, I32) for offset in offsets])
            code.store(buffers + (y + place // 2 * LEAF_SIDE) * _SIDE + place % 2 * LEAF_SIDE, cells)
    changed = code.variable(-1)
    with code.loop(0, generations) as age:
        now, after = (buffers + (age + k & 1) * size for k in (0, 1))
        is_inside = code.scalar(-1) << 2 * age + 2 >> age + 1
        due = (changed.value | changed.value << 1 | changed.value >> 1) & is_inside
        changed.value = code.scalar(0)
        with code.each_bit(due) as y:
            differs = walk.step_row(now + y * _SIDE, _SIDE, after + y * _SIDE, code.scalar(_SIDE))
            changed.value |= code.select(differs, 1, 0) << y
    middle = buffers + (generations & 1) * size + LEAF_SIDE // 2 * (_SIDE + 1)
    with code.loop(0, LEAF_SIDE) as y:
        for offset, bits in zip(offsets, walk.packed(code.load(middle + y * _SIDE, STATES)), strict=True):
            code.store(result + offset + 4 * y, bits, I32)
