"""Generate the code that fills, steps, compares and reads one small grid whose size is known.

A buffer is one generation. It has a column of vectors for each 64 cells of width. With R vectors in a column,
lane n of vector k has row n * R + k. A column has one more vector at each end, for the rows above and below.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gpulife.backends.cpu.fill import draw_words
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Operand, Value
from gpulife.cells.bitmap import last_word_mask, word_count
from gpulife.cells.geometry import round_up
from gpulife.cells.soup import DIGITS, GAMMA, mix
from gpulife.cells.topology import Edge, Grid

VECTOR, _LANES = 64, 8  # bytes, and words
_LARGEST_BUFFER = 160 << 10  # a little over 1024x1024 cells
_MOST_UNROLLED = 8  # vectors of a column


def _vectors_per_column(grid: Grid) -> int:
    return round_up(grid.height, 2 * _LANES) // _LANES  # the circuit takes rows in pairs


def buffer_bytes(grid: Grid) -> int:
    return word_count(grid.width) * (_vectors_per_column(grid) + 2) * VECTOR


def fits_the_cache(grid: Grid) -> bool:
    return buffer_bytes(grid) <= _LARGEST_BUFFER


class SmallGrid:
    def __init__(self, code: Function, grid: Grid, rules: list[Logic]) -> None:
        self._code, self._grid, self._rules = code, grid, rules
        self._columns, self._rows = word_count(grid.width), _vectors_per_column(grid)
        self._lane_rows = code.constant([lane * self._rows for lane in range(_LANES)], code.vector)

    def _at(self, buffer: Value, column: Operand, row: Operand) -> Value:
        return buffer + (column * (self._rows + 2) + row + 1) * VECTOR

    def _load(self, buffer: Value, column: Operand, row: Operand) -> Value:
        return self._code.load(self._at(buffer, column, row), self._code.vector)

    @contextmanager
    def _each_column(self) -> Iterator[Value]:
        """Loop over the columns. A lone one is a constant, so that LLVM turns the shifts into rotations."""
        if self._columns == 1:
            yield self._code.scalar(0)
        else:
            with self._code.loop(0, self._columns, at_least_once=True) as column:
                yield column

    def _is_on_grid(self, row: Operand) -> Value:
        return self._lane_rows + self._code.splat(row) < self._grid.height

    def _clipped(self, cells: Value, column: Value, row: Operand) -> Value:
        code, grid = self._code, self._grid
        if grid.width % 64:
            cells &= code.splat(code.select(column < self._columns - 1, -1, int(last_word_mask(grid.width))))
        if grid.boundary.y is Edge.DEAD and grid.height < _LANES * self._rows:
            cells = code.select(self._is_on_grid(row), cells, code.splat(0))
        return cells

    def _write_ends(self, buffer: Value, column: Value) -> None:
        code, height, rows = self._code, self._grid.height, self._rows
        is_dead = self._grid.boundary.y is Edge.DEAD
        for end, beside, wrapped in ((-1, rows - 1, height - 1), (rows, 0, _LANES * rows % height)):
            lane, vector = divmod(wrapped, rows)
            outer = code.splat(0) if is_dead else self._load(buffer, column, vector)
            lanes = [_LANES + lane, *range(_LANES - 1)] if end < 0 else [*range(1, _LANES), _LANES + lane]
            address = self._at(buffer, column, end)
            code.store(address, code.shuffle(self._load(buffer, column, beside), outer, lanes))

    def fill(self, buffer: Value, key: Value, threshold: Value) -> None:
        code = self._code
        with self._each_column() as column:
            with code.loop(0, self._rows) as row:
                y = (self._lane_rows + code.splat(row)) % self._grid.height
                start = mix(code.splat(key) + (y + 1) * GAMMA) + code.splat(column * DIGITS * GAMMA)
                cells = self._clipped(draw_words(code, start, threshold), column, row)
                code.store(self._at(buffer, column, row), cells)
            self._write_ends(buffer, column)

    def write(self, buffer: Value, rows: Value) -> None:
        """Fill a buffer from plain packed rows."""
        code, height = self._code, self._grid.height
        with self._each_column() as column:
            with code.loop(0, self._rows) as row:
                ys = [(row + lane * self._rows) % height for lane in range(_LANES)]
                cells = code.vector_of([code.load(rows + 8 * (y * self._columns + column)) for y in ys])
                code.store(self._at(buffer, column, row), self._clipped(cells, column, row))
            self._write_ends(buffer, column)

    def step(self, source: Value, target: Value, other: Value, age: Value) -> tuple[Value, Value]:
        """Step once. Return whether the new generation differs from what it replaces, and from `other`."""
        code, count = self._code, len(self._rules)
        differences = [code.variable(code.splat(0)) for _ in range(2)]
        for parity, logic in enumerate(self._rules):
            with code.when((age & count - 1).equals(parity)), self._each_column() as column:
                above = self._terms(logic, source, column, -1) + self._terms(logic, source, column, 0)
                held = [code.variable(term) for term in above]
                for row in self._pairs():
                    below = self._terms(logic, source, column, row + 1)
                    below += self._terms(logic, source, column, row + 2)
                    for k, result in enumerate(logic.next_rows([term.value for term in held] + below)):
                        cells = self._clipped(result, column, row + k)
                        for difference, buffer in zip(differences, (target, other), strict=True):
                            difference.value |= cells ^ self._load(buffer, column, row + k)
                        code.store(self._at(target, column, row + k), cells)
                    for variable, term in zip(held, below, strict=True):
                        variable.value = term
                self._write_ends(target, column)
        return code.any_bit(differences[0].value), code.any_bit(differences[1].value)

    def _pairs(self) -> Iterator[Operand]:
        """Yield the upper row of each pair: in turn if there are few, and otherwise as a loop's counter."""
        if self._rows <= _MOST_UNROLLED:
            yield from range(0, self._rows, 2)
        else:
            with self._code.loop(0, self._rows, 2, at_least_once=True) as row:
                yield row

    def _terms(self, logic: Logic, buffer: Value, column: Value, row: Operand) -> list[Value]:
        code, last, last_bit = self._code, self._columns - 1, (self._grid.width - 1) % 64
        is_first, is_last, cells = column.equals(0), column.equals(last), self._load(buffer, column, row)
        before = self._load(buffer, code.select(is_first, last, column - 1), row)
        after = self._load(buffer, code.select(is_last, 0, column + 1), row)
        if self._grid.boundary.x is Edge.DEAD:
            before &= code.splat(code.select(is_first, 0, -1))
            after &= code.splat(code.select(is_last, 0, -1))
        west = cells << 1 | before >> code.splat(code.select(is_first, last_bit, 63))
        east = cells >> 1 | after << code.splat(code.select(is_last, last_bit, 63))
        return logic.row_terms([logic.newest(west), cells, logic.newest(east)])[0]

    def copy(self, source: Value, target: Value) -> None:
        with self._code.loop(0, buffer_bytes(self._grid), VECTOR) as offset:
            self._code.store(target + offset, self._code.load(source + offset, self._code.vector))

    def differ(self, a: Value, b: Value) -> Value:
        code = self._code
        difference = code.variable(code.splat(0))
        with code.loop(0, buffer_bytes(self._grid), VECTOR) as offset:
            difference.value |= code.load(a + offset, code.vector) ^ code.load(b + offset, code.vector)
        return code.any_bit(difference.value)

    def population(self, buffer: Value) -> Value:
        code = self._code
        counts = code.variable(code.splat(0))
        with self._each_column() as column, code.loop(0, self._rows) as row:
            counts.value += code.select(
                self._is_on_grid(row), code.count_bits(self._load(buffer, column, row)), code.splat(0)
            )
        return code.sum_lanes(counts.value)

    def read(self, buffer: Value, rows: Value) -> None:
        """Copy a buffer into plain packed rows."""
        code = self._code
        with self._each_column() as column, code.loop(0, self._grid.height) as y:
            word = code.load(self._at(buffer, column, y % self._rows) + 8 * (y // self._rows))
            code.store(rows + 8 * (y * self._columns + column), word)
