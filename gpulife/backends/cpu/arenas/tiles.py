"""An arena's cells in memory, and sets of its tiles.

A column of tiles is four planes of 32-bit words. Plane k has rows k, 4 + k, 8 + k and so on, each with its 24
cells in the middle of the word. So a window is four vectors, and needs no transposing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import add, or_

from gpulife.backends.arenas import HALO, TILE
from gpulife.backends.cpu.ir import I32, Function, Operand, Value, vector_type

ACROSS = 64  # tiles: a word has a bit for each. Those round the edge stay empty
PLANES, VECTOR = 4, 32
ROW = (1 << TILE) - 1
OWN_LANES = 0b01111110
_PLANE_BYTES = ACROSS * TILE + 64  # an odd number of cache lines, as a column has, spreads them over the sets
_COLUMN_BYTES = PLANES * _PLANE_BYTES + 64
ARENA_BYTES = (ACROSS + 2) * _COLUMN_BYTES

Sides = tuple[Value, Value, Value, Value]  # left, top, right and bottom, all included


def any_of(values: list[Value]) -> Value:
    return reduce(or_, values)


def place_of(column: Value, row: Value) -> Value:
    """Return where a tile's window begins in any arena."""
    return column * _COLUMN_BYTES + row * TILE - HALO


def window_of(columns: list[list[Value]]) -> list[Value]:
    return [west >> TILE | own | east << TILE for west, own, east in zip(*columns, strict=True)]


def is_inside(sides: Sides) -> Value:
    """Tell whether a box of cells keeps a halo away from the edge's tiles."""
    left, top, right, bottom = sides
    low, high = TILE + HALO, (ACROSS - 1) * TILE - HALO
    return (left >= low) & (top >= low) & (right < high) & (bottom < high)


def columns_between(first: Value, last: Value) -> Value:
    return (2 << last) - (1 << first)


class Arena:
    def __init__(self, code: Function, address: Value) -> None:
        self._code, self.address = code, address
        self.own_cells = code.constant([0, *[ROW << HALO] * 6, 0], code.vector)

    def planes(self, place: Value) -> list[Value]:
        """Return a tile, with rows of its neighbours in the first and last lanes."""
        return [
            self._code.load(self.address + place + k * _PLANE_BYTES, self._code.vector) for k in range(PLANES)
        ]

    def columns(self, place: Value) -> list[list[Value]]:
        """Return a tile between its neighbours to the west and east."""
        return [self.planes(place + step * _COLUMN_BYTES) for step in (-1, 0, 1)]

    def window_at(self, x: Value, y: Value) -> list[Value]:
        """Return the window with any corner whose y is a multiple of 4."""
        place, shift = x // TILE * _COLUMN_BYTES + y, self._code.splat(x % TILE)
        columns = (
            [plane >> HALO for plane in self.planes(place + step * _COLUMN_BYTES)] for step in range(3)
        )
        return [a >> shift | (b | c << TILE) << TILE - shift for a, b, c in zip(*columns, strict=True)]

    def write(self, place: Value, planes: list[Value]) -> None:
        """Store a tile's own lanes, as two halves that overlap."""
        for k, plane in enumerate(planes):
            for lane in (1, 3):
                half = self._code.shuffle(plane, plane, list(range(lane, lane + 4)))
                self._code.store(self.address + place + k * _PLANE_BYTES + 4 * lane, half)

    def copy_from(self, place: Value, planes: Value) -> None:
        """Do as `write` does, from four vectors in memory, which takes no shuffles."""
        for k in range(PLANES):
            for lane in (1, 3):
                half = self._code.load(planes + k * VECTOR + 4 * lane, vector_type(4, 4))
                self._code.store(self.address + place + k * _PLANE_BYTES + 4 * lane, half)

    def erase(self, place: Value) -> None:
        self.write(place, [self._code.splat(0)] * PLANES)

    def differs(self, place: Value, planes: list[Value]) -> Value:
        changes = any_of([a ^ b for a, b in zip(self.planes(place), planes, strict=True)])
        return self._code.any_bit(changes & self.own_cells)

    def population(self, place: Value) -> Value:
        words = (k * _PLANE_BYTES + HALO + offset for k in range(PLANES) for offset in range(0, TILE, 8))
        return reduce(
            add, (self._code.count_bits(self._code.load(self.address + place + at)) for at in words)
        )

    def _word(self, column: Value, y: Value) -> Value:
        return self.address + column * _COLUMN_BYTES + (y & 3) * _PLANE_BYTES + (y & ~3)

    def row(self, column: Value, y: Value) -> Value:
        return self._code.load(self._word(column, y), I32) >> HALO

    def toggle(self, x: Value, y: Value, height: Value, row: Callable[[Value], Value]) -> Value:
        """Flip some rows of up to 28 cells, and tell whether any of those cells was alive."""
        code, column, shift, overlap = self._code, x // TILE, x % TILE, self._code.variable(0)
        with code.loop(0, height, at_least_once=True) as index:
            cells = row(index) << shift
            for step in range(3):
                word, flips = self._word(column + step, y + index), (cells >> step * TILE & ROW) << HALO
                overlap.value |= (before := code.load(word, I32)) & flips
                code.store(word, before ^ flips, I32)
        return overlap.value.differs(0)


class TileSet:
    """A word for each row of tiles, and one more that says which of those may have a bit."""

    def __init__(self, code: Function) -> None:
        self._code, self._words, self.rows = code, code.stack_memory(8 * ACROSS), code.variable(-1)
        self.clear()

    def __getitem__(self, row: Value) -> Value:
        return self._code.load(self._words + 8 * row)

    def __setitem__(self, row: Value, columns: Operand) -> None:
        self._code.store(self._words + 8 * row, self._code.scalar(columns))

    def add(self, row: Value, columns: Value) -> None:
        self[row] |= columns
        self.rows.value |= 1 << row

    def add_around(self, sides: Sides) -> None:
        """Add each tile whose window meets a box of cells."""
        left, top, right, bottom = sides
        columns = columns_between((left - HALO) // TILE, (right + HALO) // TILE)
        with self._code.loop((top - HALO) // TILE, (bottom + HALO) // TILE + 1) as row:
            self.add(row, columns)

    def clear(self) -> None:
        with self._code.each_bit(self.rows.value) as row:
            self[row] = 0
        self.rows.value = self._code.scalar(0)

    @contextmanager
    def each(self) -> Iterator[tuple[Value, Value]]:
        """Loop over the columns and rows."""
        with self._code.each_bit(self.rows.value) as row, self._code.each_bit(self[row]) as column:
            yield column, row
