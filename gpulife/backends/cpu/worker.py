"""Generate the loop that every thread runs: draw a ticket, wait for its stage to begin, do one task of it.

Threads meet between stages without going back to Python. A ticket waits only for tickets drawn before it,
so the job finishes with any number of threads, however late they arrive.

A ticket is for any task of its stage. Each thread starts looking at its own part of the grid, so rows
stay in one core's caches from pass to pass, and moves on to the other parts only when its own is done.
"""

from collections.abc import Hashable
from typing import Any, ClassVar, Protocol

from gpulife.backends.cpu.ghosts import Ghosts
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.target import InstructionSet
from gpulife.cells.topology import Boundary, Edge


class Task(Protocol):
    """The generator of one kind of work on a part of the grid. `rules` is what it is compiled for."""

    VECTOR_BYTES: ClassVar[int | None]  # if it does not use the instruction set's own
    HAS_GHOST_STAGE: ClassVar[bool]  # on a torus

    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        rules: Any,
        boundary: Boundary,
        job: JobFields,
        scratch: Value,
    ) -> None: ...

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None: ...


def generate_worker(
    isa: InstructionSet, rules: Hashable, boundary: Boundary, kind: type[Task], layers: int = 1
) -> Function:
    """Generate work(job, thread, scratch, task_limit), which returns 1 at the limit and 0 when done."""
    code = Function("work", 4, kind.VECTOR_BYTES or isa.vector_bytes)
    job_address, thread, scratch, task_limit = code.arguments
    job = JobFields(code, job_address)
    tile_task = kind(code, isa, rules, boundary, job, scratch)
    tasks_per_pass = job.ghost_tasks + job.tile_tasks
    current_stage, task = code.variable(-1), code.variable(0)
    with code.loop(0, task_limit):
        with code.when(code.load_acquire(job.address_of("stop")).differs(0)):
            code.give_back(0)
        ticket = code.add_atomically(job.address_of("drawn"), 1)
        with code.when(ticket >= job.tickets):
            code.give_back(0)
        passes_before = ticket // tasks_per_pass
        is_tile_stage = ticket % tasks_per_pass >= job.ghost_tasks
        tasks_before = code.select(is_tile_stage, job.ghost_tasks, 0)
        tasks = code.select(is_tile_stage, job.tile_tasks, job.ghost_tasks)
        stage = passes_before * tasks_per_pass + tasks_before  # named by its first ticket
        with code.repeat_while(lambda: code.load_acquire(job.address_of("finished")) < stage):
            code.call_address(job.yield_address)

        with code.when(stage.differs(current_stage.value)):
            current_stage.value, task.value = stage, thread * tasks // job.threads
        stamps = job.stamps + 8 * tasks_before
        with code.repeat_while(lambda: ~_stamp(code, stamps + 8 * task.value, passes_before + 1)):
            task.value = code.select(task.value + 1 < tasks, task.value + 1, 0)

        odd_pass = (passes_before & 1).differs(0)
        source = code.select(odd_pass, job.second_buffer, job.first_buffer)
        with code.when(is_tile_stage):
            target = code.select(odd_pass, job.first_buffer, job.second_buffer)
            tile_task.emit(task.value, source, target, passes_before)
        if kind.HAS_GHOST_STAGE and boundary.x is Edge.PERIODIC:
            with code.when(~is_tile_stage):
                ghosts, top = Ghosts(code, job, boundary.x), task.value * job.ghost_rows
                with (
                    code.loop(top, code.min(top + job.ghost_rows, job.height)) as y,
                    code.loop(0, layers) as layer,
                ):
                    ghosts.write(source + layer * job.layer_pitch + y * job.pitch)
        code.add_atomically(job.address_of("finished"), 1)
    code.give_back(1)
    return code


def _stamp(code: Function, address: Value, stamp: Value) -> Value:
    """Take a task by stamping it with the pass. The result is false if it has that stamp already."""
    old = code.variable(code.load_acquire(address))
    with code.when(old.value.differs(stamp)):  # looking first leaves the cache line shared
        old.value = code.exchange_atomically(address, stamp)
    return old.value.differs(stamp)
