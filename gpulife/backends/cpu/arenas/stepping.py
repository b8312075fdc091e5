"""Step an arena's awake tiles, and keep track of which tiles hold anything."""

from collections.abc import Callable, Sequence

from gpulife.backends.arenas import HALO, MOST_CELLS_BESIDE_A_SHIP, TILE, WINDOW
from gpulife.backends.cpu.arenas.tiles import (
    ACROSS,
    PLANES,
    VECTOR,
    Arena,
    Sides,
    TileSet,
    any_of,
    place_of,
    window_of,
)
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import I16, Function, Value
from gpulife.backends.cpu.square import next_square

_ENTRY_BYTES = PLANES * VECTOR + 32  # a changed tile's cells, then its column, its row and where it changed
CHANGES_BYTES = ACROSS * ACROSS * _ENTRY_BYTES
_NO_TILE = 1 << 8 | ACROSS - 1  # it makes up a pair, and is at the edge, where no tile is ever stepped
_SOUND = (1 << WINDOW - 2) - 4  # the rows or columns of a window that junk does not reach in two generations
_EDGE = 1 << ACROSS - 1 | 1

# It is shown a tile's place and its window at each generation of a pass, and says whether to keep it awake.
Watcher = Callable[[Value, list[list[Value]]], Value]


def _joined(code: Function, vectors: Sequence[Value]) -> Value:
    return code.shuffle(vectors[0], vectors[-1], list(range(8 * len(vectors))))


class Stepper:
    """It steps one tile at a time, or two where vectors are wide enough."""

    def __init__(
        self, code: Function, rules: list[Logic], arena: Arena, changes: Value, at_once: int
    ) -> None:
        self._code, self._rules, self.arena, self._changes = code, rules, arena, changes
        self._at_once, self._list = at_once, code.stack_memory(2 * ACROSS * ACROSS)
        self.awake, self._changed, self.occupied, self.sparse = (TileSet(code) for _ in range(4))
        # Between them, these span every tile that has been awake.
        self._columns, self._rows = code.variable(0), code.variable(0)

    @property
    def is_asleep(self) -> Value:
        return self.awake.rows.value.equals(0)

    @property
    def has_overflowed(self) -> Value:
        return ((self._columns.value | self._rows.value) & _EDGE).differs(0)

    @property
    def extent(self) -> Sides:
        """The box of all the tiles that have been awake, in cells."""
        code, spans = self._code, (self._columns.value, self._rows.value)
        left, top = (code.lowest_bit(span) * TILE for span in spans)
        right, bottom = (code.highest_bit(span) * TILE + TILE - 1 for span in spans)
        return left, top, right, bottom

    def wake(self, sides: Sides) -> None:
        """Note an edit, which must be inside the arena."""
        for tiles in (self.awake, self._changed):
            tiles.add_around(sides)
        self._rows.value |= self.awake.rows.value
        self._columns.value |= self.awake[sides[1] // TILE]

    def overflow(self) -> None:
        self._columns.value |= _EDGE

    def clear(self) -> None:
        for tiles in (self._changed, self.occupied):
            with tiles.each() as (column, row):
                self.arena.erase(place_of(column, row))
            tiles.clear()
        self.awake.clear()
        self._columns.value = self._rows.value = self._code.scalar(0)

    def step(self, watcher: Watcher | None = None) -> None:
        """Make one pass. The arena must not have overflowed."""
        code, listed, end = self._code, self._code.variable(self._list), self._code.variable(self._changes)
        with code.each_bit(self.awake.rows.value) as row:
            columns, self.awake[row] = self.awake[row], 0
            with code.each_bit(columns) as column:
                code.store(listed.value, row << 8 | column, I16)
                listed.value += 2
        self.awake.rows.value = code.scalar(0)
        code.store(listed.value, code.scalar(_NO_TILE), I16)
        with code.loop(self._list, listed.value, 2 * self._at_once) as address:
            tiles = [code.load(address + 2 * n, I16) for n in range(self._at_once)]
            places = [place_of(tile & 0xFF, tile >> 8) for tile in tiles]
            planes = zip(*map(self.arena.columns, places), strict=True)
            windows = [
                window_of([[_joined(code, each) for each in zip(*some, strict=True)] for some in planes])
            ]
            for generation in range(HALO):
                windows.append(next_square(code, self._rules[generation % len(self._rules)], windows[-1]))
            own = _joined(code, [self.arena.own_cells] * self._at_once)
            changes = any_of([a ^ b for a, b in zip(windows[0], windows[-1], strict=True)]) & own
            sides = [code.lanes_with_a_bit(changes & cells) for cells in (0xF << HALO, -1, 0xF << TILE)]
            result = [plane & own for plane in windows[-1]]
            for n, (tile, place) in enumerate(zip(tiles, places, strict=True)):
                own_lanes = list(range(8 * n, 8 * n + 8))
                *seen, last = (
                    [code.shuffle(each, each, own_lanes) for each in some] for some in (*windows[:-1], result)
                )
                west, anywhere, east = (lanes >> 8 * n & 0xFF for lanes in sides)
                if watcher:
                    anywhere |= code.select(watcher(place, seen), 0b100, 0)
                for k, plane in enumerate(last):
                    code.store(end.value + k * VECTOR, plane)
                for word, value in enumerate((tile & 0xFF, tile >> 8, west | anywhere << 8 | east << 16)):
                    code.store(end.value + PLANES * VECTOR + 8 * word, value)
                end.value += code.select(anywhere.differs(0) & tile.differs(_NO_TILE), _ENTRY_BYTES, 0)
        with code.loop(self._changes, end.value, _ENTRY_BYTES) as entry:
            self._commit(entry)
        self._rows.value |= self.awake.rows.value

    def _commit(self, entry: Value) -> None:
        code = self._code
        column, row, lanes = (code.load(entry + PLANES * VECTOR + 8 * word) for word in range(3))
        self.arena.copy_from(place_of(column, row), entry)
        self._changed.add(row, 1 << column)
        # The bytes are for west, anywhere and east. Lane 1 has the top four rows, and lane 6 the bottom four.
        for step, bits in ((-1, lanes >> 1), (0, lanes + 0x7F7F7F >> 7), (1, lanes >> 6)):
            three = (bits & 0x010101) * (1 << 16 | 1 << 9 | 1 << 2) >> 16 & 7
            self.awake[row + step] |= (columns := three << column - 1)
            self.awake.rows.value |= (three >> 1 & 1) << row + step
            if not step:
                self._columns.value |= columns

    def repeats_in_two(self) -> Value:
        """Tell whether the cells come back in two generations, in which none can leave its tile's window."""
        code, changes = self._code, self._code.variable(self._code.splat(0))
        with self.occupied.each() as (column, row):
            window = window_of(self.arena.columns(place_of(column, row)))
            later = next_square(code, self._rules[-1], next_square(code, self._rules[0], window))
            for k, (before, after) in enumerate(zip(window, later, strict=True)):
                sound = [_SOUND * (_SOUND >> y & 1) for y in range(k, WINDOW, PLANES)]
                changes.value |= (before ^ after) & code.constant(sound, code.vector)
        return ~code.any_bit(changes.value)

    def survey(self) -> None:
        """Bring `occupied` up to date. `sparse` gets the changed tiles that have only a few cells."""
        code = self._code
        self.sparse.clear()
        with code.each_bit(self._changed.rows.value) as row:
            occupied, sparse = code.variable(self.occupied[row] & ~self._changed[row]), code.variable(0)
            with code.each_bit(self._changed[row]) as column:
                population = self.arena.population(place_of(column, row))
                occupied.value |= code.select(population > 0, 1, 0) << column
                sparse.value |= code.select(population <= MOST_CELLS_BESIDE_A_SHIP, 1, 0) << column
            self.occupied[row], self.sparse[row], self._changed[row] = (
                occupied.value,
                sparse.value & occupied.value,
                0,
            )
        for tiles in (self.occupied, self.sparse):
            tiles.rows.value |= self._changed.rows.value
        self._changed.rows.value = code.scalar(0)
