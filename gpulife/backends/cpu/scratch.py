"""Where a thread keeps the rows of the eight tiles that it is stepping, and what it knows of each tile.

A row is eight planes of 64 bytes. Even generations lie in one buffer of rows and odd ones in the other. A
task works its way down both, and at the end of a lap moves the rows that it still needs back to the top.
So the hot loop's addresses never wrap. Each higher layer has one more buffer, in which it changes in place.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gpulife.backends.cpu.gates import Change
from gpulife.backends.cpu.ir import Function, Operand, Value
from gpulife.backends.cpu.planner import MAX_DEPTH, WINDOW_BYTES
from gpulife.cells.layers import MOST_STATES, layer_count

PLANE = WINDOW_BYTES
ROW = 8 * PLANE
_CHUNK_ROWS = {1: 24, 2: 20, 3: 12}  # by layers: as many as the first-level cache holds
_FEWEST_CHUNK_ROWS = 8
_LAP_ROWS = 120  # whole chunks of any size
_KEPT_ROWS = MAX_DEPTH + 8

# Half a row more, so that stores to one buffer never look, in their low 12 bits, like the loads beside them.
_BUFFER_SPACING = (_KEPT_ROWS + _LAP_ROWS) * ROW + ROW // 2
_WALL_MASKS = (1 + layer_count(MOST_STATES)) * _BUFFER_SPACING
_OWN_CELLS = _WALL_MASKS + 2 * PLANE
_TABLE = _OWN_CELLS + ROW
# The OWN ones are where a tile was before it moved back. A tile too many has a top below the grid.
LEFT, TOP, OWN_LEFT, OWN_TOP, CORNER, NEXT_ROW, NEXT_OFFSET, WALL_ROW, WALL_ROW_MASK = _COLUMNS = range(9)
_COLUMN_BYTES = 16 * 8
SCRATCH_BYTES = _TABLE + len(_COLUMNS) * _COLUMN_BYTES


class Scratch:
    def __init__(self, code: Function, address: Value, layers: int) -> None:
        self._code, self._address, self.layers = code, address, layers
        self.chunk_rows = _CHUNK_ROWS.get(layers, _FEWEST_CHUNK_ROWS)
        self._lap_top = code.scalar(0)
        self.wall_masks = address + _WALL_MASKS  # a plane for the west wall, then one for the east
        self.own_cells = address + _OWN_CELLS

    def get(self, column: int, index: Operand) -> Value:
        return self._code.load(self._entry(column, index))

    def set(self, column: int, index: Operand, value: Value) -> None:
        self._code.store(self._entry(column, index), value)

    def _entry(self, column: int, index: Operand) -> Value:
        return self._address + (_TABLE + _COLUMN_BYTES * column) + 8 * index

    def row(self, age: Operand, row: Value) -> Value:
        """Return the address of a row of the present chunk, or of one that was kept from before it."""
        return self._row_in(age & 1, row)

    def higher_row(self, layer: Operand, row: Value) -> Value:
        return self._row_in(1 + layer, row)

    def to_higher(self, age: Operand) -> list[Value]:
        """Return the distance from a row of that age to the same row of each higher layer."""
        return [
            self._code.scalar((1 + layer - (age & 1)) * _BUFFER_SPACING) for layer in range(1, self.layers)
        ]

    def change_layers(self, cells: Value, higher: list[Value], change: Change) -> Value:
        """Return a changed vector of layer 0. The other layers, at these addresses, change in place."""
        before = [self._code.load(address, self._code.vector) for address in higher]
        cells, *after = change([cells, *before])
        for address, old, new in zip(higher, before, after, strict=True):
            if new is not old:
                self._code.store(address, new)
        return cells

    def _row_in(self, buffer: Operand, row: Value) -> Value:
        return self._address + buffer * _BUFFER_SPACING + (row - self._lap_top + _KEPT_ROWS) * ROW

    def start_chunk(self, chunk: Value, depth: Value) -> None:
        code = self._code
        self._lap_top = chunk - chunk % _LAP_ROWS
        with (
            code.when((chunk > 0) & chunk.equals(self._lap_top)),
            code.loop(0, 1 + self.layers) as buffer,
            code.loop(
                self._row_in(buffer, chunk - depth - 2), self._row_in(buffer, chunk), code.vector_bytes
            ) as kept,
        ):
            code.store(kept, code.load(kept + _LAP_ROWS * ROW, code.vector))

    @contextmanager
    def across_plane(self) -> Iterator[Value]:
        if self._code.vector_bytes == PLANE:
            yield self._code.scalar(0)
        else:
            with self._code.loop(0, PLANE, self._code.vector_bytes) as offset:
                yield offset
