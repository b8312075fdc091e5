"""Generate the code that copies a tile's rows, with their halos, into a ring. Only this knows of edges.

A row of the ring has the tile's cells in state 1, at the start of a cache line, and `radius` more on either
side. The tile's own words are copied in vectors. The halos, which may go round a narrow torus many times, are
put together from pieces of words. Every row has the same pieces, so they are listed once for the tile.
"""

import operator
from contextlib import AbstractContextManager
from functools import reduce
from typing import Any, NamedTuple

from gpulife.backends.cpu.ir import I64, Function, Value
from gpulife.backends.cpu.larger.arithmetic import Arithmetic, Sums
from gpulife.backends.cpu.larger.memory import LINE_BYTES, Scratch, pitch_for
from gpulife.backends.cpu.larger.plan import WIDEST_TILE_BYTES
from gpulife.cells.bitmap import word_count
from gpulife.cells.geometry import ceil_div, round_up
from gpulife.cells.topology import Boundary, Edge
from gpulife.rules.rule import LargerRule

_PIECE_BYTES = 5 * 8
ROWS_PREFETCHED = 5
_FAR = 2048  # more cells than a window ever reaches past an edge, in whole words


class Buffer(NamedTuple):
    """A grid of packed rows, as `planner` lays them out. The pitches are in bytes."""

    address: Value
    pitch: Value
    layer_pitch: Value
    width: Value
    height: Value


class Tile(NamedTuple):
    """A box of cells, which on a torus may reach past the edges. It starts on a word, at byte `left`."""

    left: Value
    top: Value
    width: Value
    height: Value

    def row_bytes(self, code: Function) -> Value:
        """Return the bytes of a row that are stepped: whole words, and at least one vector."""
        return code.max((self.width + 63) // 64 * 8, code.vector_bytes)


def halo_bytes(radius: int) -> int:
    return 8 * word_count(radius)


def widest_row(radius: int) -> int:
    """Return the most bytes in a tile's row. In the first of two generations, it has the second's halos."""
    return round_up(WIDEST_TILE_BYTES + 2 * halo_bytes(radius), LINE_BYTES)


class Window:
    """The ring starts as zeros, and keeps at least the latest `rows` rows. Past their halos it stays so."""

    def __init__(
        self,
        gates: Arithmetic,
        scratch: Scratch,
        rule: LargerRule,
        boundary: Boundary,
        source: Buffer,
        tile: Tile,
        rows: int,
    ) -> None:
        self.gates, self.scratch, self._code = gates, scratch, gates.code
        self._rule, self._boundary, self._source, self._tile = rule, boundary, source, tile
        code, halo, own = gates.code, halo_bytes(rule.radius), tile.row_bytes(gates.code)
        self.size = own + code.vector_bytes - 1 & -code.vector_bytes  # of a row, in bytes
        # Sums reach two halos outside the tile. They look a halo and a word further, short of the next row's.
        self._margin = round_up(2 * halo, LINE_BYTES) + round_up(2 * halo + 8, LINE_BYTES)
        self._pitch = pitch_for(widest_row(rule.radius) + self._margin)
        self._slots = 1 << (rows - 1).bit_length()
        self._ring = self._new_rows(self._slots)
        self._start = code.max(tile.left, 0)
        self._end = code.min(code.max(tile.left + own, self._start + code.vector_bytes), source.pitch - 8)
        # A piece may be one cell. There are two halos, and in the first of two generations two more.
        self._pieces = scratch.take(_PIECE_BYTES * 4 * 8 * halo)
        self._pieces_end = code.variable(self._pieces)
        self._list_pieces(8 * tile.left - rule.radius, 8 * self._start)
        self._list_pieces(code.min(8 * self._end, source.width), 8 * tile.left + tile.width + rule.radius)
        first = tile.top - rule.radius
        self.first_row = first if boundary.y is Edge.PERIODIC else code.max(first, 0)
        self._next_row = code.variable(_wrapped(self.first_row, source.height))

    def row(self, y: Value) -> Value:
        return self._ring + (y & self._slots - 1) * self._pitch

    def new_sums(self, digits: int) -> Sums:
        """Return zeros for each cell of a row and its margins."""
        return Sums(self.gates, self._new_rows(digits), self._pitch, digits)

    def _new_rows(self, count: int) -> Value:
        return self.scratch.zeroed(count * self._pitch + self._margin) + self._margin

    def each_vector(self, further: int = 0) -> AbstractContextManager[Value]:
        """Loop over the bytes at which a row's vectors start, and on for so many cells past them."""
        return self._code.loop(
            0, self.size + ceil_div(further, 8), self._code.vector_bytes, at_least_once=True
        )

    def _list_pieces(self, start: Value, end: Value) -> None:
        """Cut a range of columns wherever a word of the ring or of the grid ends, and at the grid's edges."""
        code, width, cursor = self._code, self._source.width, self._code.variable(start)
        with code.repeat_while(lambda: cursor.value < end):
            x = cursor.value
            column = _wrapped(x, width)
            count = code.min(code.min(64 - (x & 63), 64 - (column & 63)), code.min(width - column, end - x))
            mask = code.scalar(-1) >> 64 - count << (x & 63)
            taken = mask if self._boundary.x is Edge.PERIODIC else code.select(column.equals(x), mask, 0)
            to = (x + _FAR) // 64 * 8 - _FAR // 8 - self._tile.left
            piece = to, column // 64 * 8, x - column, ~mask, taken
            for place, word in enumerate(piece):
                code.store(self._pieces_end.value + 8 * place, word)
            self._pieces_end.value += _PIECE_BYTES
            cursor.value += count

    def read_row(self, y: Value) -> None:
        """Bring a row into the ring. The rows must come in order, from `first_row`."""
        code, source, row = self._code, self._source, self.row(y)
        line = source.address + self._next_row.value * source.pitch
        self._next_row.value = code.select(
            self._next_row.value + 1 < source.height, self._next_row.value + 1, 0
        )
        with code.loop(self._start, self._end, code.vector_bytes, at_least_once=True) as x:
            at = code.min(x, self._end - code.vector_bytes)
            code.store(row + at - self._tile.left, self._state_1(line + at, code.vector))
            for layer in range(self._rule.layers):
                code.prefetch(line + at + layer * source.layer_pitch + ROWS_PREFETCHED * source.pitch)
        with code.loop(self._pieces, self._pieces_end.value, _PIECE_BYTES) as piece:
            to, offset, turn, kept, taken = (code.load(piece + at) for at in range(0, _PIECE_BYTES, 8))
            word = self._state_1(line + offset, I64)
            turned = code.intrinsic("llvm.fshl.i64", word, word, turn, returns=I64)
            code.store(row + to, code.load(row + to) & kept | turned & taken)
        if self._boundary.y is Edge.DEAD:
            halo = halo_bytes(self._rule.radius)
            with code.when(y >= source.height), code.loop(-halo, self._tile.row_bytes(code) + halo, 8) as x:
                code.store(row + x, code.scalar(0))

    def _state_1(self, address: Value, kind: Any) -> Value:
        offsets = (layer * self._source.layer_pitch for layer in range(self._rule.layers))
        live, *higher = (self._code.load(address + offset, kind) for offset in offsets)
        return live & ~reduce(operator.or_, higher) if higher else live


def _wrapped(position: Value, length: Value) -> Value:
    return (position + _FAR * length) % length
