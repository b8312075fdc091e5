"""Compiled passes, and the running of them between a grid's two buffers."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from gpulife.backends.cpu import byte_tiles, rows, scratch, tiles
from gpulife.backends.cpu.buffers import aligned_bytes, buffer_pair
from gpulife.backends.cpu.cells import CpuCells
from gpulife.backends.cpu.job import Job
from gpulife.backends.cpu.larger.memory import SCRATCH_BYTES as LARGER_SCRATCH_BYTES
from gpulife.backends.cpu.larger.plan import plan_larger, tasks_per_call
from gpulife.backends.cpu.larger.task import LargerTask
from gpulife.backends.cpu.planner import (
    DEPTH_IN_BYTES,
    Plan,
    best_depth,
    plan_bytes,
    plan_rows,
    plan_tiles,
    row_words,
    threads_worth_waking,
)
from gpulife.backends.cpu.stats import CountingRowTask
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_together
from gpulife.backends.cpu.worker import Task, generate_worker
from gpulife.backends.engine import GridCells
from gpulife.backends.layered import stacked
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LargerRule, Rule, TreeRule, TwoStateRule
from gpulife.system.resources import require_host_memory

_TASKS_PER_CALL = 64  # Python sees Ctrl-C only between calls


class ThreadMemory(threading.local):
    """Zeroed memory of which each thread has its own."""

    def __init__(self, size: int) -> None:
        self._memory = aligned_bytes(size)
        self.address = self._memory.ctypes.data


_ROW_SCRATCH, _TILE_SCRATCH = ThreadMemory(rows.SCRATCH_BYTES), ThreadMemory(scratch.SCRATCH_BYTES)
_BYTE_SCRATCH = ThreadMemory(byte_tiles.SCRATCH_BYTES)


@cache  # it is large, and most programs never need it
def _larger_scratch() -> ThreadMemory:
    return ThreadMemory(LARGER_SCRATCH_BYTES)


class Pass(NamedTuple):
    """All that a pass needs, so that nothing is looked up when it runs."""

    worker: Any
    memory: ThreadMemory
    template: Job
    tasks_per_call: int = _TASKS_PER_CALL

    def work_on(self, job: Job) -> None:
        worker, memory, _, tasks = self

        def work(thread: int) -> None:
            while worker(ctypes.addressof(job), thread, memory.address, tasks):
                pass

        def stop() -> None:
            job.stop = 1

        run_together(work, stop, job.threads)


class DensePasses:
    """The passes of one rule that step every cell, of a grid or of any number of its rows."""

    def __init__(self, grid: Grid, rule: Rule, isa: InstructionSet, threads: int, layer_pitch: int) -> None:
        self._grid, self._rule, self._isa, self._threads = grid, rule, isa, threads
        self.rules: tuple[Rule, ...] = rule.by_parity
        self._fields = {"layer_pitch": layer_pitch}
        self._known: dict[tuple[int, int, tuple[Rule, ...], int, bool], Pass] = {}
        self._tree = rule.tree if isinstance(rule, TreeRule) else None
        if self._tree:
            self._fields["table"] = self._tree.table.ctypes.data

    def planned(
        self, depth: int, rules: tuple[Rule, ...], height: int, passes: int, may_count: bool = False
    ) -> Pass:
        """Return the pass on as many threads as so many passes are worth."""
        grid, (task, plan, memory) = replace(self._grid, height=height), self._kind(depth, may_count)
        threads = threads_worth_waking(plan(grid, depth, 1), passes + may_count, self._threads)
        if (known := self._known.get(key := (threads, depth, rules, height, may_count))) is None:
            logic = self._tree.shape if self._tree else rules
            worker = compiled(generate_worker, self._isa, logic, grid.boundary, task, self._rule.layers)
            chosen = plan(grid, depth, threads)
            template = Job.template(grid, **chosen._asdict(), **self._fields)
            tasks = tasks_per_call(chosen, _TASKS_PER_CALL) if task is LargerTask else _TASKS_PER_CALL
            known = self._known[key] = Pass(worker, memory, template, tasks)
        return known

    def _kind(
        self, depth: int, may_count: bool
    ) -> tuple[type[Task], Callable[[Grid, int, int], Plan], ThreadMemory]:
        if self._tree:
            return byte_tiles.ByteTask, plan_bytes, _BYTE_SCRATCH
        if isinstance(self._rule, LargerRule):
            return LargerTask, partial(plan_larger, self._rule.radius, self._rule.shape), _larger_scratch()
        if depth == 1 and isinstance(self._rule, TwoStateRule):
            return CountingRowTask if may_count else rows.RowTask, plan_rows, _ROW_SCRATCH
        return tiles.TileTask, plan_tiles, _TILE_SCRATCH


def depth_for(grid: Grid, rule: Rule, threads: int) -> int:
    if isinstance(rule, LargerRule):
        return rule.period
    return DEPTH_IN_BYTES if isinstance(rule, TreeRule) else best_depth(grid, threads, rule.layers)


class Progress(NamedTuple):
    """The latest job, and where things stood before it.

    The present follows from the job's own count of finished tasks, so there is no bookkeeping for Ctrl-C to
    cut short. A pass left half done has touched only the spare buffer.
    """

    job: Job
    generation_before: int
    side_before: int

    def now(self) -> tuple[int, int]:
        """Return the generation, and the side whose buffer holds it."""
        job, generation, side = self
        passes = job.passes_done
        return generation + passes * job.depth, (side + passes) % 2


class TwoBuffers:
    """A grid's two buffers, which start empty. Each pass reads one side and writes the other."""

    def __init__(self, grid: Grid, isa: InstructionSet, threads: int, layers: int = 1) -> None:
        words = 1 + grid.height * (1 + row_words(grid))  # the last row's east ghosts lie in one more
        bits = f" of {layers} bits a cell" * (layers > 1)
        require_host_memory(f"A {grid} grid, in two packed buffers{bits},", 2 * 8 * words * layers)
        pair = [each.reshape(layers, words)[:, 1:] for each in buffer_pair(words * layers)]
        self.addresses, self.layer_pitch = [int(each.ctypes.data) for each in pair], 8 * words
        self.sides: list[GridCells] = [
            stacked(grid, [CpuCells(layer.reshape(grid.height, -1), grid, isa, threads) for layer in each])
            for each in pair
        ]
        self.move_to(0, side=0)

    def move_to(self, generation: int, side: int) -> None:
        self.progress = Progress(Job(), generation, side)

    def start(self, template: Job, passes: int) -> Job:
        """Make the job that goes on from the present generation."""
        generation, side = self.progress.now()
        job = template.started(self.addresses[side], self.addresses[1 - side], passes)
        job.parity = generation % 2
        self.progress = Progress(job, generation, side)
        return job
