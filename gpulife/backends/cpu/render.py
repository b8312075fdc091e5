"""Count blocks of cells, or shade them as `viewport` defines it, with generated code on all cores.

Up to 63 rows are first added column by column, a vector at a time, into planes that each hold one binary
digit of every column's count. A block's share is then a few bit counts in the planes, whatever its height.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from llvmlite import ir

from gpulife.backends.cpu.ir import I8, Function, Operand, Value
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import map_unordered
from gpulife.cells.bitmap import Numbers, Words
from gpulife.cells.geometry import Box, ceil_div, round_up
from gpulife.render.viewport import FULL, Shades

_MOST_PLANES = 6
_STRETCH_WORDS = 512  # of a row, at a time: the planes stay in the first-level cache
_SLACK_BYTES = 64  # before a plane, for a row's last vector, which is loaded early; and after it
_PLANE_BYTES = 8 * _STRETCH_WORDS + 3 * _SLACK_BYTES
_CELLS_PER_LOAD = 56  # of 64 bits, loaded from the byte that holds the first
_PREFETCH_BYTES = 256
_LANES = 8  # the widest vector's
_SMALLEST_TASK, _LARGEST_TASK = 1 << 20, 1 << 28  # in cells


def render_piece(isa: InstructionSet, rows: Words, cells: Box, side: int, out: Shades, threads: int) -> None:
    """Shade a box of cells into `out`. `rows` is the whole grid, and the box starts at a block's corner."""
    shader, width = compiled(generate_shader, isa, _planes_for(side)), out.shape[1]
    padded = round_up(width, _LANES)

    def render(some: slice, arguments: tuple[int, ...]) -> None:
        counts, shades = np.zeros(padded, np.int64), np.empty((len(out[some]), padded), np.uint8)
        shader(*arguments, counts.ctypes.data, shades.ctypes.data, padded)
        out[some] = shades[:, :width]

    _share_out(render, rows, cells, side, threads)


def count_piece(
    isa: InstructionSet, rows: Words, cells: Box, side: int, counts: Numbers, threads: int
) -> None:
    """Add a box's live cells to the counts of its blocks."""
    counter = compiled(generate_counter, isa, _planes_for(side))

    def count(some: slice, arguments: tuple[int, ...]) -> None:
        counter(*arguments, counts[some].ctypes.data, 8 * counts.shape[1])

    _share_out(count, rows, cells, side, threads)


def _planes_for(side: int) -> int:
    return min(side.bit_length(), _MOST_PLANES)


def _share_out(
    task: Callable[[slice, tuple[int, ...]], None], rows: Words, cells: Box, side: int, threads: int
) -> None:
    """Call the task for some rows of blocks at a time, with the arguments that `_each_block_row` takes."""
    task_cells = min(max(cells.width * cells.height // (4 * threads), _SMALLEST_TASK), _LARGEST_TASK)
    band = ceil_div(task_cells, side * cells.width)

    def run_from(first: int) -> None:
        top = cells.y + first * side
        box = cells.x, cells.x + cells.width, top, min(top + band * side, cells.y + cells.height)
        planes = np.empty(_MOST_PLANES * _PLANE_BYTES + _SLACK_BYTES, np.uint8)
        scratch = round_up(planes.ctypes.data, 64)
        task(slice(first, first + band), (rows.ctypes.data, rows.strides[0], *box, side, scratch))

    map_unordered(run_from, range(0, ceil_div(cells.height, side), band), threads)


def generate_shader(isa: InstructionSet, planes: int) -> Function:
    """Generate the shader. Its `counts` must have a zero for each of `padded` blocks, and is left so."""
    code = Function("shade", 11, isa.vector_bytes)
    _, _, left, right, _, _, side, _, counts, shades, padded = code.arguments
    with _each_block_row(code, planes, counts, 0) as (block_row, height):
        _shade(code, counts, padded, right - left, side, height, shades + block_row * padded)
    code.give_back(0)
    return code


def generate_counter(isa: InstructionSet, planes: int) -> Function:
    code = Function("count", 10, isa.vector_bytes)
    with _each_block_row(code, planes, *code.arguments[8:]):
        pass
    code.give_back(0)
    return code


@contextmanager
def _each_block_row(
    code: Function, planes: int, counts: Value, counts_pitch: Operand
) -> Iterator[tuple[Value, Value]]:
    """Loop over the rows of blocks. Each is added to its counts, and then its number and height are given."""
    grid, pitch, left, right, top, bottom, side, scratch = code.arguments[:8]
    addresses = [scratch + plane * _PLANE_BYTES + _SLACK_BYTES for plane in range(planes)]
    most_rows, end_word = (1 << planes) - 1, (right + 63) >> 6
    with code.loop(0, (bottom - top + side - 1) // side) as block_row:
        block_top = top + block_row * side
        block_bottom = code.min(block_top + side, bottom)
        with code.loop(block_top, block_bottom, most_rows) as y:
            rows = code.min(block_bottom - y, most_rows)
            with code.loop(left >> 6, end_word, _STRETCH_WORDS) as word:
                end = code.min(word + _STRETCH_WORDS, end_word)
                at_word_0 = [address - 8 * word for address in addresses]
                _add_rows(code, grid + y * pitch, pitch, rows, word, end, at_word_0)
                stretch = code.max(left, 64 * word), code.min(right, 64 * end)
                _add_columns(code, at_word_0, *stretch, left, side, counts + block_row * counts_pitch)
        yield block_row, block_bottom - block_top


def _add_rows(
    code: Function, row: Value, pitch: Value, rows: Value, first: Value, end: Value, planes: list[Value]
) -> None:
    lanes = code.vector_bytes // 8
    last_vector = pitch - 8 - code.vector_bytes  # a row ends with the next one's spare word
    with code.loop(first, end, lanes) as word:
        offset = code.min(8 * word, last_vector)
        digits = [code.variable(code.splat(0)) for _ in planes]
        with code.loop(0, rows, at_least_once=True) as y:
            code.prefetch(row + y * pitch + offset + _PREFETCH_BYTES)
            carry = code.load(row + y * pitch + offset, code.vector)
            for digit in digits:
                digit.value, carry = digit.value ^ carry, digit.value & carry
        for plane, digit in zip(planes, digits, strict=True):
            code.store(plane + offset, digit.value)


def _add_columns(
    code: Function, planes: list[Value], start: Value, stop: Value, left: Value, side: Value, counts: Value
) -> None:
    """Add the columns from `start` to `stop` to their blocks, the first of which begins at `left`."""
    x = code.variable(start)

    def count_up_to(end: Value) -> Value:
        mask = (1 << end - x.value) - 1 << (x.value & 7)
        total = code.scalar(0)
        for plane in reversed(planes):
            bits = code.load(plane + (x.value >> 3)) & mask
            total = 2 * total + code.wrap(code.builder.ctpop(bits.raw))
        x.value = end
        return total

    with code.loop((start - left) // side, (stop - left + side - 1) // side) as block:
        end = code.min(left + (block + 1) * side, stop)
        total = code.variable(code.load(counts + 8 * block))
        if 1 << len(planes) > _CELLS_PER_LOAD:
            with code.repeat_while(lambda: end - x.value > _CELLS_PER_LOAD):
                total.value += count_up_to(x.value + _CELLS_PER_LOAD)
        code.store(counts + 8 * block, total.value + count_up_to(end))


def _shade(
    code: Function, counts: Value, blocks: Value, width: Value, side: Value, height: Value, shades: Value
) -> None:
    builder, lanes = code.builder, code.vector.count
    singles = ir.VectorType(ir.FloatType(), lanes)
    root = ir.Function(code.module, ir.FunctionType(singles, [singles]), f"llvm.sqrt.v{lanes}f32")
    lane_starts = code.constant(list(range(lanes)), code.vector) * code.splat(side)
    with code.loop(0, blocks, lanes) as block:
        alive = code.load(counts + 8 * block, code.vector)
        code.store(counts + 8 * block, code.splat(0))
        to_edge = code.max(code.splat(width - block * side) - lane_starts, code.splat(1))
        cells = code.min(to_edge, code.splat(side)) * code.splat(height)
        density = builder.fdiv(builder.sitofp(alive.raw, singles), builder.sitofp(cells.raw, singles))
        scaled = builder.fmul(builder.call(root, [density]), ir.Constant(singles, FULL - 1.0))
        shade = code.wrap(builder.fptosi(scaled, code.vector)) + code.min(alive, code.splat(1))
        code.store(shades + block, shade, narrow_to=ir.VectorType(I8, lanes))
