"""Generates the loop that every thread runs: claim a task, wait for the ones it depends on, do it.

Threads meet between passes without going back to Python. A task waits only for tasks claimed before it,
so the job finishes with any number of threads, however late they arrive.
"""

from gpulife.engines.cpu.ir import I16, I32, Function, Value
from gpulife.engines.cpu.job import JobFields
from gpulife.engines.cpu.planner import HALO_BYTES, MAX_DEPTH
from gpulife.engines.cpu.target import InstructionSet
from gpulife.engines.cpu.tiles import TileTask
from gpulife.rules.circuit import Circuit


def generate_worker(isa: InstructionSet, circuit: Circuit, wraps: bool) -> Function:
    """work(job, scratch, task_limit) returns 1 if it stopped at the limit, and 0 if no task is left."""
    code = Function("work", 3, isa.vector_bytes)
    job_address, scratch, task_limit = code.arguments
    job = JobFields(code, job_address)
    tile_task = TileTask(code, isa, circuit, wraps, job, scratch)
    tasks_per_pass = job.ghost_tasks + job.tile_tasks
    with code.loop(0, task_limit):
        with code.when(code.load_acquire(job.address_of("stop")).differs(0)):
            code.give_back(0)
        number = code.increment_atomically(job.address_of("claimed"))
        with code.when(number >= job.tasks):
            code.give_back(0)
        task, odd_pass = number % tasks_per_pass, (number // tasks_per_pass & 1).differs(0)
        is_tile_task = task >= job.ghost_tasks
        place_in_phase = code.select(is_tile_task, task - job.ghost_tasks, task)
        with code.repeat_while(
            lambda: code.load_acquire(job.address_of("finished")) < number - place_in_phase
        ):
            code.call_address(job.yield_address)
        source = code.select(odd_pass, job.second_buffer, job.first_buffer)
        with code.when(is_tile_task):
            tile_task.emit(place_in_phase, source, code.select(odd_pass, job.first_buffer, job.second_buffer))
        if wraps:
            with code.when(~is_tile_task):
                _refresh_ghosts(code, job, place_in_phase, source)
        code.increment_atomically(job.address_of("finished"))
    code.give_back(1)
    return code


def _refresh_ghosts(code: Function, job: JobFields, task: Value, cells: Value) -> None:
    # A row narrower than its ghosts goes round more than once: multiplying by `copies` repeats it.
    head_mask = (1 << code.min(job.width, MAX_DEPTH)) - 1
    copies = code.variable(0)
    with code.loop(0, MAX_DEPTH) as bit:
        copies.value |= code.select((bit % job.width).equals(0), 1 << bit, 0)
    tail = (job.width - 1) * MAX_DEPTH % job.width  # -MAX_DEPTH, round the torus
    end_byte, end_bit = job.width // 8, job.width % 8
    top = task * job.ghost_rows
    with code.loop(top, code.min(top + job.ghost_rows, job.height)) as y:
        row = cells + y * job.pitch
        head = (code.load(row, I16) & head_mask) * copies.value
        last_cells = code.load(row + end_byte, I32) & (1 << end_bit) - 1
        code.store(row + end_byte, last_cells | head << end_bit, I32)
        code.store(row - HALO_BYTES, code.load(row + tail // 8, I32) >> tail % 8, I16)
