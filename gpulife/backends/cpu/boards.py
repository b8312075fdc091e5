"""Step boards from array to array, as `backends.boards` describes, in calls that share the work out."""

import ctypes
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.boards import BoardStep, RuleBits
from gpulife.backends.cpu.board_kernel import STACK, BoardsJob, Form, generate_boards
from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.columns import Width
from gpulife.backends.cpu.passes import ThreadMemory
from gpulife.backends.cpu.small_grid import VECTOR, buffer_bytes
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_together
from gpulife.cells.bitmap import word_count
from gpulife.cells.elements import Element
from gpulife.cells.geometry import ceil_div, round_up
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE, TwoStateRule
from gpulife.rules.totalistic import bits_of, by_parity
from gpulife.system.resources import require_host_memory

# Work is in bytes of packed cells that are stepped once. A core does about 5e10 a second.
_WORK_PER_CALL = 1 << 26  # Python sees Ctrl-C only between calls
_WORK_WORTH_A_THREAD, _WORK_WORTH_COMPILING = 1 << 23, 1 << 31
_WORK_OF_AN_ARRAY_BYTE = 2
_LARGEST_STACK_BYTES = 12 << 10  # of a generation
_USUAL_SCRATCH_BYTES = 1 << 16
_SCRATCH = ThreadMemory(_USUAL_SCRATCH_BYTES)


class _Plan(NamedTuple):
    kernel: Any
    bits: RuleBits | None  # if one rule for all the boards goes in as data
    threads: int
    scratch_bytes: int
    boards_per_call: int
    ages: range  # the first of each call


@lru_cache(maxsize=64)
def _plan(
    rule: TwoStateRule | None,
    grid: Grid,
    generations: int,
    history: bool,
    element: Element,
    count: int,
    isa: InstructionSet,
    threads: int,
) -> _Plan:
    """The rule is None if each board has its own bits. A short step would feel its planning."""
    stack_bytes = word_count(grid.width) * (round_up(grid.height, 2) + 2) * VECTOR
    is_stacked = 2 * count >= STACK and stack_bytes <= _LARGEST_STACK_BYTES
    size, at_once = (stack_bytes, STACK) if is_stacked else (buffer_bytes(grid), 1)
    frame_work = _WORK_OF_AN_ARRAY_BYTE * at_once * grid.width * grid.height * element.size
    turns, generation_work = ceil_div(count, at_once), size + frame_work * history
    turn_work = generation_work * generations + 2 * frame_work
    rules, bits = rule.by_parity if rule else None, None
    # Life is always compiled, since its own code is as quick to make as that for data.
    is_brief = turns * turn_work < _WORK_WORTH_COMPILING
    if rule and rule != LIFE and is_brief and (own := bits_of(rule)) is not None:
        rules, bits = None, by_parity(np.array([own], np.uint32))
    chunk = min(64, 1 << grid.width.bit_length() - 1)
    form = Form(Width.of(grid), element.size, chunk, chunk < grid.width < 64, is_stacked)
    threads = max(1, min(threads, turns, turns * turn_work // _WORK_WORTH_A_THREAD))
    return _Plan(
        compiled(generate_boards, isa, rules, grid.boundary, form),
        bits,
        threads,
        scratch_bytes=2 * size,
        boards_per_call=at_once * max(1, min(_WORK_PER_CALL // turn_work, ceil_div(turns, threads))),
        ages=range(-1, generations + 1, _WORK_PER_CALL // generation_work + 2),
    )


def step_boards(
    step: BoardStep, source: NDArray[Any], target: NDArray[Any], isa: InstructionSet, threads: int
) -> bool:
    grid, rule, generations, history, element = step
    if isinstance(rule, np.ndarray):
        plan = _plan(None, grid, *step[2:], len(source), isa, threads)
        rules = rule.ctypes.data, rule.strides[0]
    else:
        plan = _plan(rule, grid, *step[2:], len(source), isa, threads)
        rules = 0 if plan.bits is None else plan.bits.ctypes.data, 0
    arrays = source.ctypes.data, *source.strides[:2], target.ctypes.data, *target.strides[:3]
    job = BoardsJob(*arrays, *rules, grid.width, grid.height, generations, history, *element[1:])
    if job.source == job.target and not _run(
        plan, job, len(source), range(-1, 0)
    ):  # only looks at the values
        return False
    return _run(plan, job, len(source), plan.ages)


def _run(plan: _Plan, job: BoardsJob, count: int, ages: range) -> bool:
    """Return whether all the cells were 0 or 1."""
    firsts, failures = iter(range(0, count, plan.boards_per_call)), list[int]()
    if needs_more := plan.scratch_bytes > _USUAL_SCRATCH_BYTES:
        require_host_memory("Packing the boards", plan.scratch_bytes * plan.threads, "Use fewer threads.")

    def work(thread: int) -> None:
        own = aligned_bytes(plan.scratch_bytes) if needs_more else None
        scratch = _SCRATCH.address if own is None else own.ctypes.data
        for first in firsts:
            boards = first, min(first + plan.boards_per_call, count)
            for age in ages:
                if failures:
                    return
                if not plan.kernel(
                    ctypes.addressof(job), scratch, *boards, age, min(age + ages.step, ages.stop)
                ):
                    failures.append(first)

    run_together(work, lambda: failures.append(-1), plan.threads)
    return not failures
