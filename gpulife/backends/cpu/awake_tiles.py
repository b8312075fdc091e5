"""Generate the task that steps the awake tiles in one stretch of a grid, as `backends.sleeping` describes.

Tiles are SIDE cells square, and numbered in reading order. Where the last column or row would be less than
REACH across, it takes REACH cells from the one before. Each buffer has a flag for each tile, a byte that is 1
if the tile is awake. Before those lies a byte for each 64 of them, which is 1 if any is, so that a quiet grid
is searched quickly. A task takes `band_rows` words of these, and clears the flags that it finds.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import ClassVar

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import I8, I16, I32, Function, Operand, Value, Variable
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.square import VECTOR, directions_woken, next_square
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.sleeping import DEEPEST
from gpulife.cells.geometry import ceil_div
from gpulife.cells.tiles import REACH, SIDE
from gpulife.cells.topology import Boundary, Edge
from gpulife.rules.rule import ParityRules

TILES_PER_BYTE = 64
TILES_PER_WORD = 8 * TILES_PER_BYTE

# A thread's scratch memory, by offset: five squares, a byte that is never read, and a list of tiles.
_SQUARE = 8 * VECTOR
_FIRST, _HISTORY, _INSIDE, _STAGING, _DISCARD, _LIST = (k * _SQUARE for k in (0, 1, 3, 4, 5, 6))
SCRATCH_BYTES = _LIST + 8 * 2 * TILES_PER_WORD

_ITSELF, _EVERY_DIRECTION = 1 << 4, (1 << 9) - 1


class AwakeTilesTask:
    VECTOR_BYTES: ClassVar[int | None] = VECTOR
    HAS_GHOST_STAGE: ClassVar[bool] = False

    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        rules: ParityRules,
        boundary: Boundary,
        job: JobFields,
        scratch: Value,
    ) -> None:
        self._code, self._job, self._scratch = code, job, scratch
        self._rules = [Logic(code, isa, rule) for rule in rules]
        self._has_walls = Edge.DEAD in boundary
        self._rows = (job.height + (SIDE - 1)) // SIDE
        self._words = (self._rows * job.columns + (TILES_PER_WORD - 1)) // TILES_PER_WORD

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, job, tiles = self._code, self._job, self._scratch + _LIST
        is_odd = (passes_before & 1).differs(0)
        flags = code.select(is_odd, job.second_flags, job.first_flags)
        next_flags = code.select(is_odd, job.first_flags, job.second_flags)
        word, end = code.variable(task * job.band_rows), code.min((task + 1) * job.band_rows, self._words)
        cells = code.variable(0)
        with code.repeat_while(lambda: word.value < end):
            count = code.variable(0)
            with code.repeat_while(lambda: (word.value < end) & (count.value < TILES_PER_WORD)):
                with self._each_flag_taken(flags, word.value) as number:
                    code.store(tiles + 8 * count.value, number)
                    count.value += 1
                word.value += 1
            with code.loop(0, count.value) as place:
                coming = self._place_of(code.load(tiles + 8 * code.min(place + 1, count.value - 1)))
                tile = self._place_of(code.load(tiles + 8 * place))
                wakes = self._step(tile, coming, source, target, job.parity + passes_before)
                self._wake(next_flags, tile, wakes | job.keeps_awake * _ITSELF)
                cells.value += tile.width * tile.height
        with code.when(cells.value.differs(0)):
            code.add_atomically(job.address_of("cells_stepped"), cells.value)

    @contextmanager
    def _each_flag_taken(self, flags: Value, word: Value) -> Iterator[Value]:
        code = self._code
        with code.when((summary := code.load(flags + 8 * word)).differs(0)):
            code.store(flags + 8 * word, code.scalar(0))
            with code.each_bit(summary) as bit:
                first = word * TILES_PER_WORD + bit * (TILES_PER_BYTE // 8)
                line = flags + self._summary_bytes + first
                awake = code.bytes_with_a_bit(code.load(line, code.vector))
                code.store(line, code.splat(0))
                with code.each_bit(awake) as offset:
                    yield first + offset

    @property
    def _summary_bytes(self) -> Value:
        return 8 * self._words + (VECTOR - 1) & -VECTOR

    def _place_of(self, tile: Value) -> "_Place":
        return _Place(self._code, self._job, self._rows, tile)

    def _wake(self, flags: Value, tile: "_Place", directions: Value) -> None:
        """Set the flags without branches. Waking a tile across a dead edge does no harm."""
        code, columns, discard = self._code, self._job.columns, self._scratch + _DISCARD

        def around(index: Value, count: Value) -> list[Value]:
            return [
                code.select(index > 0, index, count) - 1,
                index,
                code.select(index + 1 < count, index + 1, 0),
            ]

        others = [
            row * columns + column
            for row in around(tile.row, self._rows)
            for column in around(tile.column, columns)
        ]
        with code.when(directions.differs(0)):
            for direction, other in enumerate(others):
                is_woken = (directions & 1 << direction).differs(0)
                for offset in (other // TILES_PER_BYTE, self._summary_bytes + other):
                    code.store(code.select(is_woken, flags + offset, discard), code.scalar(1), I8)

    def _load(self, offset: Operand) -> list[Value]:
        return [self._code.load(self._scratch + offset + k * VECTOR, self._code.vector) for k in range(8)]

    def _save(self, offset: Operand, square: list[Value]) -> None:
        for k, rows in enumerate(square):
            self._code.store(self._scratch + offset + k * VECTOR, rows)

    def _staged_row(self, row: Value) -> Value:
        return self._scratch + _STAGING + row % 8 * VECTOR + row // 8 * 8

    def _step(self, tile: "_Place", coming: "_Place", source: Value, target: Value, parity: Value) -> Value:
        """Step one tile, and return the directions that it wakes."""
        code, depth = self._code, self._job.depth
        square = [code.variable(code.splat(0)) for _ in range(8)]

        def history(age: Operand) -> Value:
            return code.scalar(_HISTORY) + (age & 1) * _SQUARE

        if self._has_walls:
            with code.when(tile.is_on_rim):
                self._save(_INSIDE, self._inside(tile))
        # A pass of one generation first reads what it will overwrite, which is two before its result.
        with code.loop(code.select(depth.equals(1), -1, 0), 1, at_least_once=True) as age:
            self._gather(square, code.select(age < 0, target, source), tile)
            self._save(code.select(age < 0, history(1), _FIRST), _values(square))
        with code.loop(depth, DEEPEST) as share:
            self._prefetch(coming, source, target, share)
        with code.loop(0, depth, at_least_once=True) as age:
            self._prefetch(coming, source, target, age)
            if self._has_walls:
                with code.when(tile.is_on_rim):
                    _assign(
                        square, [a & b for a, b in zip(_values(square), self._load(_INSIDE), strict=True)]
                    )
            self._save(history(age), now := _values(square))
            for phase, logic in enumerate(self._rules):
                with code.when((age + parity & len(self._rules) - 1).equals(phase)):
                    _assign(square, next_square(code, logic, now))
        self._save(_STAGING, _values(square))
        self._scatter(target, tile)
        changes = [a ^ b for a, b in zip(_values(square), self._load(history(depth)), strict=True)]
        stale = [a ^ b for a, b in zip(self._load(_FIRST), self._load(history(0)), strict=True)]
        wakes = code.variable(
            directions_woken(code, reduce(or_, changes))
            | directions_woken(code, reduce(or_, stale)) & _ITSELF
        )
        with code.when(tile.is_on_rim):
            own = self._rectangle(
                code.scalar(REACH), code.scalar(REACH), tile.width + REACH, tile.height + REACH
            )
            has_changed, is_stale = (
                code.any_bit(reduce(or_, (a & b for a, b in zip(each, own, strict=True))))
                for each in (changes, stale)
            )
            wakes.value = code.select(has_changed, _EVERY_DIRECTION, code.select(is_stale, _ITSELF, 0))
        return wakes.value

    def _inside(self, tile: "_Place") -> list[Value]:
        """Return the cells of a tile's square that are on the grid."""
        job, left, top = self._job, REACH - tile.left, REACH - tile.top
        return self._rectangle(
            self._code.max(left, 0), top, self._code.min(left + job.width, 64), top + job.height
        )

    def _rectangle(self, left: Value, top: Value, right: Value, bottom: Value) -> list[Value]:
        code = self._code
        columns = code.splat(code.scalar(-1) >> 64 - (right - left) << left)
        rows = (code.constant([8 * lane + k for lane in range(8)], code.vector) for k in range(8))
        return [
            code.select((y >= code.splat(top)) & (y < code.splat(bottom)), columns, code.splat(0))
            for y in rows
        ]

    def _gather(self, square: list[Variable], cells: Value, tile: "_Place") -> None:
        code, pitch = self._code, self._job.pitch
        with code.when(~tile.is_on_rim):
            corner = cells + tile.corner
            _assign(
                square,
                [
                    code.vector_of([code.load(corner + k * pitch + 8 * lane * pitch) for lane in range(8)])
                    for k in range(8)
                ],
            )
        with code.when(tile.is_on_rim):
            self._stage_round_the_torus(cells, tile)
            _assign(square, self._load(_STAGING))

    def _stage_round_the_torus(self, cells: Value, tile: "_Place") -> None:
        """Read a square in stretches that end at the seam. A narrow grid is gone round many times."""
        code, job, filled = self._code, self._job, self._code.variable(0)
        self._save(_STAGING, [code.splat(0)] * 8)
        with code.repeat_while(lambda: filled.value < 64):
            x = (tile.left + filled.value + REACH * (job.width - 1)) % job.width
            count = code.min(job.width - x, 56)
            y = code.variable((tile.top + REACH * (job.height - 1)) % job.height)
            with code.loop(0, 64) as row:
                bits = code.load(cells + y.value * job.pitch + x // 8) >> x % 8 & (1 << count) - 1
                code.store(self._staged_row(row), code.load(self._staged_row(row)) | bits << filled.value)
                y.value = code.select(y.value + 1 < job.height, y.value + 1, 0)
            filled.value += count

    def _scatter(self, cells: Value, tile: "_Place") -> None:
        """Write the staged tile, and not a byte more, since another thread may have the next one."""
        code, pitch, corner = self._code, self._job.pitch, cells + tile.corner
        with code.when(~tile.is_on_rim), code.loop(1, 7, at_least_once=True) as lane:
            for k in range(8):
                staged = self._scratch + _STAGING + k * VECTOR + 8 * lane
                for at, kind in ((1, I32), (5, I16)):
                    code.store(corner + (8 * lane + k) * pitch + at, code.load(staged + at, kind), kind)
        with (
            code.when(tile.is_on_rim),
            code.loop(REACH, tile.height + REACH) as row,
            code.loop(1, (tile.width + 15) // 8) as byte,
        ):
            code.store(corner + row * pitch + byte, code.load(self._staged_row(row) + byte, I8), I8)

    def _prefetch(self, tile: "_Place", source: Value, target: Value, share: Value) -> None:
        """Ask for one of DEEPEST shares of a tile's rows. Between generations, that holds up no gates."""
        pitch = self._job.pitch
        for cells, first, rows in ((source, 0, 64 // DEEPEST), (target, REACH, ceil_div(SIDE, DEEPEST))):
            line = cells + tile.corner + 6 + (first + share * rows) * pitch
            for _ in range(rows):
                self._code.prefetch(line)
                line += pitch


class _Place:
    """Where a tile lies. On the rim, its square crosses an edge of the grid, or it is not whole."""

    def __init__(self, code: Function, job: JobFields, rows: Value, tile: Value) -> None:
        def span(index: Value, count: Value, length: Value) -> tuple[Value, Value]:
            def start(index: Value) -> Value:
                return index * SIDE - code.select((index > 0) & (index * SIDE + REACH > length), REACH, 0)

            return start(index), code.select(index + 1 < count, start(index + 1), length) - start(index)

        self.row, self.column = tile // job.columns, tile % job.columns
        self.left, self.width = span(self.column, job.columns, job.width)
        self.top, self.height = span(self.row, rows, job.height)
        self.corner = (self.top - REACH) * job.pitch + self.left // 8 - 1  # of the square, in bytes
        is_first = self.row.equals(0) | self.column.equals(0)
        self.is_on_rim = (
            is_first | (self.left + (SIDE + REACH) > job.width) | (self.top + (SIDE + REACH) > job.height)
        )


def _values(variables: list[Variable]) -> list[Value]:
    return [variable.value for variable in variables]


def _assign(variables: list[Variable], values: list[Value]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.value = value
