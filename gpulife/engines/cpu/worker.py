"""Generates the loop that every thread runs: draw a ticket, wait for its phase to begin, do one task of it.

Threads meet between phases without going back to Python. A ticket waits only for tickets drawn before it,
so the job finishes with any number of threads, however late they arrive.

A ticket is for any task of its phase. Each thread starts looking at its own part of the grid, so rows
stay in one core's caches from pass to pass, and moves on to the other parts only when its own is done.
"""

from gpulife.engines.cpu.gates import Logic
from gpulife.engines.cpu.ghosts import refresh_ghosts
from gpulife.engines.cpu.ir import Function, Value
from gpulife.engines.cpu.job import JobFields
from gpulife.engines.cpu.rows import RowTask
from gpulife.engines.cpu.target import InstructionSet
from gpulife.engines.cpu.tiles import TileTask
from gpulife.rules.rule import Phases

TaskKind = type[TileTask] | type[RowTask]


def generate_worker(isa: InstructionSet, phases: Phases, wraps: bool, kind: TaskKind) -> Function:
    """work(job, thread, scratch, task_limit) returns 1 if it stopped at the limit, 0 if nothing is left."""
    code = Function("work", 4, isa.vector_bytes)
    job_address, thread, scratch, task_limit = code.arguments
    job = JobFields(code, job_address)
    tile_task = kind(code, [Logic(code, isa, rule) for rule in phases], wraps, job, scratch)
    tasks_per_pass = job.ghost_tasks + job.tile_tasks
    current_phase, task = code.variable(-1), code.variable(0)
    with code.loop(0, task_limit):
        with code.when(code.load_acquire(job.address_of("stop")).differs(0)):
            code.give_back(0)
        ticket = code.increment_atomically(job.address_of("drawn"))
        with code.when(ticket >= job.tickets):
            code.give_back(0)
        passes_before = ticket // tasks_per_pass
        is_tile_phase = ticket % tasks_per_pass >= job.ghost_tasks
        tasks_before = code.select(is_tile_phase, job.ghost_tasks, 0)
        tasks = code.select(is_tile_phase, job.tile_tasks, job.ghost_tasks)
        phase = passes_before * tasks_per_pass + tasks_before  # named by its first ticket
        with code.repeat_while(lambda: code.load_acquire(job.address_of("finished")) < phase):
            code.call_address(job.yield_address)

        with code.when(phase.differs(current_phase.value)):
            current_phase.value, task.value = phase, thread * tasks // job.threads
        stamps = job.stamps + 8 * tasks_before
        with code.repeat_while(lambda: ~_stamp(code, stamps + 8 * task.value, passes_before + 1)):
            task.value = code.select(task.value + 1 < tasks, task.value + 1, 0)

        odd_pass = (passes_before & 1).differs(0)
        source = code.select(odd_pass, job.second_buffer, job.first_buffer)
        with code.when(is_tile_phase):
            tile_task.emit(task.value, source, code.select(odd_pass, job.first_buffer, job.second_buffer))
        if wraps or issubclass(kind, RowTask):
            with code.when(~is_tile_phase):
                refresh_ghosts(code, job, wraps, task.value, source)
        code.increment_atomically(job.address_of("finished"))
    code.give_back(1)
    return code


def _stamp(code: Function, address: Value, stamp: Value) -> Value:
    """Take a task by stamping it with the pass. False if it has that stamp already."""
    old = code.variable(code.load_acquire(address))
    with code.when(old.value.differs(stamp)):  # looking first leaves the cache line shared
        old.value = code.exchange_atomically(address, stamp)
    return old.value.differs(stamp)
