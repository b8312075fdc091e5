"""Step a small grid of any size in one call of generated code, inside one core's cache.

Such a grid would be mostly halo in the windows of `tiles`. Here it is copied into the layout that
`small_grid` describes, stepped whole through all its generations, and copied back.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any

from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import Job, JobFields
from gpulife.backends.cpu.passes import TwoBuffers
from gpulife.backends.cpu.small_grid import VECTOR, buffer_bytes
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.cells.topology import Boundary, Edge, Grid
from gpulife.rules.rule import ParityRules

_BYTES_PER_CALL = 1 << 27  # Python sees Ctrl-C only between calls


class Width(Enum):
    """The kinds of row that have their own code. The first two need only constant shifts, and no mask."""

    ONE_WORD = auto()
    WHOLE_WORDS = auto()
    RAGGED = auto()


class SmallSteps:
    """To the buffers, each generation is a pass of one task. A job serves until something else moves them."""

    def __init__(self, buffers: TwoBuffers, grid: Grid, rules: ParityRules, isa: InstructionSet) -> None:
        width = Width.RAGGED if grid.width % 64 else Width.ONE_WORD if grid.width == 64 else Width.WHOLE_WORDS
        self._step: Any = compiled(generate_small_steps, isa, rules, grid.boundary, width)
        self._buffers, self._columns = buffers, aligned_bytes(2 * buffer_bytes(grid))
        self._job = self._template = Job.template(grid, depth=1, tile_tasks=1)
        self._template.scratch, self._address = self._columns.ctypes.data, 0
        self._most = _BYTES_PER_CALL // buffer_bytes(grid)

    def step(self, generations: int) -> None:
        if self._buffers.progress.job is not self._job:
            job = self._buffers.start(self._template, passes=0)
            self._address, self._job = ctypes.addressof(job), job
        while generations > self._most:
            self._step(self._address, self._most)
            generations -= self._most
        self._step(self._address, generations)


def generate_small_steps(
    isa: InstructionSet, rules: ParityRules, boundary: Boundary, width: Width
) -> Function:
    """Generate `step(job, generations)`."""
    code = Function("step", 2, VECTOR)
    address, generations = code.arguments
    job = JobFields(code, address)
    columns, done = _Columns(code, job, boundary, width), code.load(job.address_of("finished"))

    def rows_after(passes: Value) -> Value:
        return code.select((passes & 1).differs(0), job.second_buffer, job.first_buffer)

    now, spare = code.variable(job.scratch + VECTOR), code.variable(job.scratch + VECTOR + columns.size)
    columns.read(rows_after(done), now.value)
    with code.loop(done, done + generations) as age:
        for parity, rule in enumerate(rules):
            with code.when((job.parity + age & len(rules) - 1).equals(parity)):
                columns.step(Logic(code, isa, rule), now.value, spare.value)
        now.value, spare.value = spare.value, now.value
    columns.write(now.value, rows_after(done + generations))
    code.store(job.address_of("finished"), done + generations)
    code.give_back(0)
    return code


class _Columns:
    """A generation's address is that of its first column's first vector, after the one for the rows above."""

    def __init__(self, code: Function, job: JobFields, boundary: Boundary, width: Width) -> None:
        self._code, self._job, self._boundary, self._width = code, job, boundary, width
        self._vectors = (job.height + 15) // 16 * 2
        self._length, self._stride = self._vectors * VECTOR, (self._vectors + 2) * VECTOR
        self._count = code.scalar(1) if width is Width.ONE_WORD else (job.width + 63) // 64
        self._last_bit = (job.width - 1) % 64 if width is Width.RAGGED else code.scalar(63)
        self.size = self._count * self._stride
        # Rows past the height go on round a torus. These are where the rows beyond both ends are found.
        self._wrapped = [
            y % self._vectors * VECTOR + y // self._vectors * 8
            for y in (job.height - 1, 8 * self._vectors % job.height)
        ]

    @contextmanager
    def _each_column(self) -> Iterator[Value]:
        if self._width is Width.ONE_WORD:
            yield self._code.scalar(0)
        else:
            with self._code.loop(0, self._count, at_least_once=True) as column:
                yield column

    def _last_word_mask(self, column: Value) -> Value:
        code = self._code
        return code.select(column + 1 < self._count, -1, code.scalar(-1) >> 63 - self._last_bit)

    def read(self, rows: Value, cells: Value) -> None:
        code, job = self._code, self._job
        with self._each_column() as column:
            first, y, mask = cells + column * self._stride, code.variable(0), self._last_word_mask(column)
            with (
                code.loop(0, VECTOR, 8, at_least_once=True) as lane,
                code.loop(first + lane, first + self._length, VECTOR, at_least_once=True) as place,
            ):
                if self._boundary.y is Edge.DEAD:
                    word = code.load(rows + code.min(y.value, job.height - 1) * job.pitch + 8 * column)
                    code.store(place, code.select(y.value < job.height, word & mask, 0))
                    y.value += 1
                else:
                    code.store(place, code.load(rows + y.value * job.pitch + 8 * column) & mask)
                    y.value = code.select(y.value + 1 < job.height, y.value + 1, 0)
            self._write_ends(first, code.load(first + self._length - VECTOR, code.vector))

    def write(self, cells: Value, rows: Value) -> None:
        code, job = self._code, self._job
        with self._each_column() as column, code.loop(0, 8, at_least_once=True) as lane:
            top, place = lane * self._vectors, code.variable(cells + column * self._stride + 8 * lane)
            with code.loop(top, code.min(top + self._vectors, job.height)) as y:
                code.store(rows + y * job.pitch + 8 * column, code.load(place.value))
                place.value += VECTOR

    def _write_ends(self, column: Value, last: Value) -> None:
        code, first = self._code, self._code.load(column, self._code.vector)
        above, below = (
            code.splat(0 if self._boundary.y is Edge.DEAD else code.load(column + at)) for at in self._wrapped
        )
        code.store(column - VECTOR, code.shuffle(last, above, [8, *range(7)]))
        code.store(column + self._length, code.shuffle(first, below, [*range(1, 8), 8]))

    def step(self, logic: Logic, source: Value, target: Value) -> None:
        code, job = self._code, self._job
        lane_rows = code.constant(list(range(8)), code.vector) * code.splat(self._vectors * VECTOR)
        with self._each_column() as column:
            mask, output = code.splat(self._last_word_mask(column)), target + column * self._stride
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
                    last.value = cells & mask if self._width is Width.RAGGED else cells
                    if self._boundary.y is Edge.DEAD:
                        is_on_grid = lane_rows < code.splat((job.height - k) * VECTOR - row)
                        last.value = code.select(is_on_grid, last.value, code.splat(0))
                    code.store(output + row + k * VECTOR, last.value)
                for variable, term in zip(held, below, strict=True):
                    variable.value = term
            self._write_ends(output, last.value)

    def _terms(self, logic: Logic, source: Value, column: Value, row: Value) -> list[Value]:
        code, last = self._code, self._count - 1
        is_first, is_last = column.equals(0), column.equals(last)
        columns = code.select(is_first, last, column - 1), column, code.select(is_last, 0, column + 1)
        before, cells, after = (
            code.load(source + each * self._stride + row, code.vector) for each in columns
        )
        if self._boundary.x is Edge.DEAD:
            before &= code.splat(code.select(is_first, 0, -1))
            after &= code.splat(code.select(is_last, 0, -1))
        west = cells << 1 | before >> code.splat(code.select(is_first, self._last_bit, 63))
        east = cells >> 1 | after << code.splat(code.select(is_last, self._last_bit, 63))
        return logic.row_terms([logic.newest(west), cells, logic.newest(east)])[0]
