"""Step a small grid of any size in one call of generated code, inside one core's cache.

Such a grid would be mostly halo in the windows of `tiles`. Here it is copied into `columns`, stepped
whole through all its generations, and copied back.
"""

import ctypes
from typing import Any

from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.columns import Columns, Width
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import Job, JobFields
from gpulife.backends.cpu.passes import TwoBuffers
from gpulife.backends.cpu.small_grid import VECTOR, buffer_bytes
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.cells.topology import Boundary, Grid
from gpulife.rules.rule import ParityRules

_BYTES_PER_CALL = 1 << 27  # Python sees Ctrl-C only between calls


class SmallSteps:
    """To the buffers, each generation is a pass of one task. A job serves until something else moves them."""

    def __init__(self, buffers: TwoBuffers, grid: Grid, rules: ParityRules, isa: InstructionSet) -> None:
        self._step: Any = compiled(generate_small_steps, isa, rules, grid.boundary, Width.of(grid))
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
    columns = Columns(code, job.width, job.height, boundary, width)
    done = code.load(job.address_of("finished"))

    def rows_after(passes: Value) -> Value:
        return code.select((passes & 1).differs(0), job.second_buffer, job.first_buffer)

    now, spare = code.variable(job.scratch + VECTOR), code.variable(job.scratch + VECTOR + columns.size)

    def word_at(y: Value, column: Value) -> list[Value]:
        return [code.load(rows_after(done) + y * job.pitch + 8 * column) & columns.last_word_mask(column)]

    columns.read(now.value, word_at)
    with code.loop(done, done + generations) as age:
        for parity, rule in enumerate(rules):
            with code.when((job.parity + age & len(rules) - 1).equals(parity)):
                columns.step(Logic(code, isa, rule), now.value, spare.value)
        now.value, spare.value = spare.value, now.value
    with columns.each_word(now.value) as (y, column, place):
        code.store(rows_after(done + generations) + y * job.pitch + 8 * column, code.load(place))
    code.store(job.address_of("finished"), done + generations)
    code.give_back(0)
    return code
