"""Flood-fill the islands of many grids, in generated code: cells that touch in either of two generations."""

from itertools import product
from typing import NamedTuple

import numpy as np

from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.target import InstructionSet, best_here, compiled
from gpulife.cells.bitmap import Numbers, Words, word_count
from gpulife.cells.topology import Grid

_FIELDS = 9  # of an island


class Islands(NamedTuple):
    """The islands that were found. Their coordinates run on past a torus's seams."""

    owner: Numbers
    corner: Numbers  # rows of x and y
    size: Numbers
    squares: Numbers  # if it fits 8x8 cells: a word of those in the first generation, and one of them all
    first_cell: Numbers
    cell_count: Numbers
    cells: Numbers  # rows of x and y


def find_islands(grids: Words, grid: Grid) -> Islands:
    """Return the islands of grids that are contiguous, and indexed [grid, generation, row, word]."""
    unvisited = grids[:, 0] | grids[:, 1]
    most = int(np.bitwise_count(unvisited).sum()) + 1
    cells, islands = np.empty((most, 2), np.int64), np.empty((most, _FIELDS), np.int64)
    addresses = (array.ctypes.data for array in (grids, unvisited, cells, islands))
    shape = len(grids), grid.width, grid.height, word_count(grid.width), *(axis.period for axis in grid.axes)
    found = islands[: compiled(generate_islands, best_here())(*addresses, *shape)]
    return Islands(found[:, 0], found[:, 1:3], found[:, 3:5], found[:, 5:7], found[:, 7], found[:, 8], cells)


def generate_islands(isa: InstructionSet) -> Function:
    """Generate the flood fill, which returns the number of islands."""
    code = Function("islands", 10, isa.vector_bytes)
    grids, unvisited, cells, islands, count, width, height, pitch, period_x, period_y = code.arguments
    found, end, words = code.variable(0), code.variable(0), height * pitch

    def on_grid(cell: Value) -> tuple[Value, Value, Value, Value]:
        """Return a listed cell's x and y, and the same brought onto the grid."""
        x, y = code.load(cells + 16 * cell), code.load(cells + 16 * cell + 8)
        return x, y, (x + (width << 32)) % width, (y + (height << 32)) % height

    def visit(rows: Value, x: Value, y: Value, column: Value, row: Value, is_wanted: Value) -> None:
        """List a cell in any case, and keep it if it is new, since a branch would be mispredicted."""
        address = rows + 8 * (row * pitch + (column >> 6))
        word = code.load(address)
        is_new = word >> (column & 63) & code.select(is_wanted, 1, 0)
        code.store(address, word ^ is_new << (column & 63))
        code.store(cells + 16 * end.value, x)
        code.store(cells + 16 * end.value + 8, y)
        end.value += is_new

    def beside(place: Value, step: int, ring: Value, period: Value) -> tuple[Value, Value]:
        is_inside = (place + step >= 0) & (place + step < ring)
        return code.select(is_inside, place + step, ring - 1 - place), is_inside | period.differs(0)

    with code.loop(0, count) as owner, code.loop(0, words) as word:
        rows, first_rows = unvisited + 8 * owner * words, grids + 16 * owner * words
        with code.repeat_while(lambda: code.load(rows + 8 * word).differs(0)):
            x, y = word % pitch * 64 + code.lowest_bit(code.load(rows + 8 * word)), word // pitch
            first, cell = end.value, code.variable(end.value)
            left, top, right, bottom = (code.variable(each) for each in (x, y, x, y))
            visit(rows, x, y, x, y, x >= 0)
            with code.repeat_while(lambda: cell.value < end.value):
                x, y, column, row = on_grid(cell.value)
                left.value, right.value = code.min(x, left.value), code.max(x, right.value)
                top.value, bottom.value = code.min(y, top.value), code.max(y, bottom.value)
                for dx, dy in product((-1, 0, 1), repeat=2):
                    to_column, is_across = beside(column, dx, width, period_x)
                    to_row, is_down = beside(row, dy, height, period_y)
                    if dx or dy:
                        visit(rows, x + dx, y + dy, to_column, to_row, is_across & is_down)
                cell.value += 1
            now, either = code.variable(0), code.variable(0)
            with code.loop(first, end.value) as member:
                x, y, column, row = on_grid(member)
                bit = 8 * (y - top.value) + x - left.value & 63
                now.value |= (
                    code.load(first_rows + 8 * (row * pitch + (column >> 6))) >> (column & 63) & 1
                ) << bit
                either.value |= 1 << bit
            box = left.value, top.value, right.value - left.value + 1, bottom.value - top.value + 1
            for field, value in enumerate((owner, *box, now.value, either.value, first, end.value - first)):
                code.store(islands + 8 * (_FIELDS * found.value + field), value)
            found.value += 1
    code.give_back(found.value)
    return code
