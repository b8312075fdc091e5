"""Generate the code that steps a whole grid in the layout that `small_grid` describes, whatever its size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.small_grid import VECTOR
from gpulife.cells.topology import Boundary, Edge, Grid


class Width(Enum):
    """The kinds of row that have their own code. The first two need only constant shifts, and no mask."""

    ONE_WORD = auto()
    WHOLE_WORDS = auto()
    RAGGED = auto()

    @classmethod
    def of(cls, grid: Grid) -> "Width":
        return cls.RAGGED if grid.width % 64 else cls.ONE_WORD if grid.width == 64 else cls.WHOLE_WORDS


class Columns:
    """A generation's address is that of its first column's first vector, after the one for the rows above."""

    BANDS = 8  # of each grid, in the lanes of a vector

    def __init__(self, code: Function, width: Value, height: Value, boundary: Boundary, kind: Width) -> None:
        self._code, self._height, self._boundary, self._kind = code, height, boundary, kind
        self._vectors = (
            (height + (2 * self.BANDS - 1)) // (2 * self.BANDS) * 2
        )  # the circuit takes rows in pairs
        self._length, self.stride = self._vectors * VECTOR, (self._vectors + 2) * VECTOR
        self._count = code.scalar(1) if kind is Width.ONE_WORD else (width + 63) // 64
        self._last_bit = (width - 1) % 64 if kind is Width.RAGGED else code.scalar(63)
        self.size = self._count * self.stride
        # Rows past the height go on round a torus. These are where the rows beyond both ends are found.
        self._wrapped = self._offset(height - 1), self._offset(8 * self._vectors % height)

    @contextmanager
    def _each_column(self) -> Iterator[Value]:
        if self._kind is Width.ONE_WORD:
            yield self._code.scalar(0)
        else:
            with self._code.loop(0, self._count, at_least_once=True) as column:
                yield column

    def last_word_mask(self, column: Value) -> Value:
        code = self._code
        return code.select(column + 1 < self._count, -1, code.scalar(-1) >> 63 - self._last_bit)

    @contextmanager
    def each_word(self, cells: Value) -> Iterator[tuple[Value, Value, Value]]:
        """Loop over the grid's words in reading order, and give the row, column and address of each."""
        code = self._code
        with code.loop(0, 8, at_least_once=True) as lane:
            top = lane * self._vectors
            with (
                code.loop(top, code.min(top + self._vectors, self._height)) as y,
                self._each_column() as column,
            ):
                yield y, column, cells + 8 * lane + (y - top) * VECTOR + column * self.stride

    def read(self, cells: Value, words_at: Callable[[Value, Value], list[Value]]) -> None:
        """Fill a generation from the word of each grid at each row and column. None may pass the width."""
        code = self._code
        with self.each_word(cells) as (y, column, place):
            code.store(place, words_at(y, column)[0])
        with self._each_column() as column:
            first = cells + column * self.stride
            with code.loop(self._height, 8 * self._vectors) as y:
                is_dead = self._boundary.y is Edge.DEAD
                word = code.scalar(0) if is_dead else code.load(first + self._offset(y - self._height))
                code.store(first + self._offset(y), word)
            self._write_ends(first, code.load(first + self._length - VECTOR, code.vector))

    def _offset(self, y: Value) -> Value:
        return y % self._vectors * VECTOR + y // self._vectors * 8

    def _write_ends(self, column: Value, last: Value) -> None:
        code, first = self._code, self._code.load(column, self._code.vector)
        above, below = (
            code.splat(0 if self._boundary.y is Edge.DEAD else code.load(column + at)) for at in self._wrapped
        )
        code.store(column - VECTOR, code.shuffle(last, above, [8, *range(7)]))
        code.store(column + self._length, code.shuffle(first, below, [*range(1, 8), 8]))

    def _clipped(self, cells: Value, row: Value) -> Value:
        """Clear the lanes that are past a dead edge, at that many bytes down a column."""
        code = self._code
        if self._boundary.y is not Edge.DEAD:
            return cells
        lane_rows = code.constant(list(range(8)), code.vector) * code.splat(self._length)
        return code.select(lane_rows < code.splat(self._height * VECTOR - row), cells, code.splat(0))

    def step(self, logic: Logic, source: Value, target: Value) -> None:
        code = self._code
        with self._each_column() as column:
            mask, output = code.splat(self.last_word_mask(column)), target + column * self.stride
            above = self._terms(logic, source, column, code.scalar(-VECTOR))
            held = [
                code.variable(term) for term in above + self._terms(logic, source, column, code.scalar(0))
            ]
            last = code.variable(code.splat(0))
            with code.loop(0, self._length, 2 * VECTOR, at_least_once=True) as row:
                below = [
                    term for k in (1, 2) for term in self._terms(logic, source, column, row + k * VECTOR)
                ]
                for k, cells in enumerate(logic.next_rows([term.value for term in held] + below)):
                    last.value = self._clipped(
                        cells & mask if self._kind is Width.RAGGED else cells, row + k * VECTOR
                    )
                    code.store(output + row + k * VECTOR, last.value)
                for variable, term in zip(held, below, strict=True):
                    variable.value = term
            self._write_ends(output, last.value)

    def _terms(self, logic: Logic, source: Value, column: Value, row: Value) -> list[Value]:
        code, last = self._code, self._count - 1
        is_first, is_last = column.equals(0), column.equals(last)
        columns = code.select(is_first, last, column - 1), column, code.select(is_last, 0, column + 1)
        before, cells, after = (code.load(source + each * self.stride + row, code.vector) for each in columns)
        if self._boundary.x is Edge.DEAD:
            before &= code.splat(code.select(is_first, 0, -1))
            after &= code.splat(code.select(is_last, 0, -1))
        west = cells << 1 | before >> code.splat(code.select(is_first, self._last_bit, 63))
        east = cells >> 1 | after << code.splat(code.select(is_last, self._last_bit, 63))
        return logic.row_terms([logic.newest(west), cells, logic.newest(east)])[0]


class StackedColumns(Columns):
    """Eight grids, one in each lane. That saves a tiny grid its padding, and the shuffles at its ends."""

    BANDS = 1

    @contextmanager
    def each_word(self, cells: Value) -> Iterator[tuple[Value, Value, Value]]:
        """Each address is that of a vector, which has the word of all eight."""
        with self._code.loop(0, self._height, at_least_once=True) as y, self._each_column() as column:
            yield y, column, cells + y * VECTOR + column * self.stride

    def read(self, cells: Value, words_at: Callable[[Value, Value], list[Value]]) -> None:
        with self.each_word(cells) as (y, column, place):
            for lane, word in enumerate(words_at(y, column)):
                self._code.store(place + 8 * lane, word)
        with self._each_column() as column:
            self._write_ends(cells + column * self.stride, cells)

    def _write_ends(self, column: Value, last: Value) -> None:
        code, bottom = self._code, column + self._height * VECTOR
        for end, wrapped in ((column - VECTOR, bottom - VECTOR), (bottom, column)):
            code.store(
                end, code.splat(0) if self._boundary.y is Edge.DEAD else code.load(wrapped, code.vector)
            )

    def _clipped(self, cells: Value, row: Value) -> Value:
        """Leave them, since the only row past the edge is the one that `_write_ends` writes."""
        return cells
