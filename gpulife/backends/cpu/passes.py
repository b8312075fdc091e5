"""Compiled passes, and the running of them between a grid's two buffers."""

import ctypes
import threading
from dataclasses import replace
from typing import Any, NamedTuple

from gpulife.backends.cpu import rows, scratch, tiles
from gpulife.backends.cpu.buffers import aligned_bytes, buffer_pair
from gpulife.backends.cpu.cells import CpuCells
from gpulife.backends.cpu.job import Job
from gpulife.backends.cpu.planner import plan_pass, row_words, threads_worth_waking
from gpulife.backends.cpu.stats import CountingRowTask
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_together
from gpulife.backends.cpu.worker import generate_worker
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.resources import require_host_memory

_TASKS_PER_CALL = 64  # Python sees Ctrl-C only between calls


class ThreadMemory(threading.local):
    """Zeroed memory of which each thread has its own."""

    def __init__(self, size: int) -> None:
        self._memory = aligned_bytes(size)
        self.address = self._memory.ctypes.data


_ROW_SCRATCH, _TILE_SCRATCH = ThreadMemory(rows.SCRATCH_BYTES), ThreadMemory(scratch.SCRATCH_BYTES)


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

    def __init__(self, grid: Grid, rule: TwoStateRule, isa: InstructionSet, threads: int) -> None:
        self._grid, self.rules, self._isa, self._threads = grid, rule.by_parity, isa, threads
        self._known: dict[tuple[int, int, ParityRules, int, bool], Pass] = {}

    def planned(
        self, depth: int, rules: ParityRules, height: int, passes: int, may_count: bool = False
    ) -> Pass:
        """Return the pass on as many threads as so many passes are worth."""
        grid = replace(self._grid, height=height)
        threads = threads_worth_waking(plan_pass(grid, depth, 1), passes + may_count, self._threads)
        if (known := self._known.get(key := (threads, depth, rules, height, may_count))) is None:
            task = tiles.TileTask if depth > 1 else CountingRowTask if may_count else rows.RowTask
            worker = compiled(generate_worker, self._isa, rules, grid.boundary, task)
            template = Job.template(grid, **plan_pass(grid, depth, threads)._asdict())
            known = self._known[key] = Pass(worker, _TILE_SCRATCH if depth > 1 else _ROW_SCRATCH, template)
        return known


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

    def __init__(self, grid: Grid, isa: InstructionSet, threads: int) -> None:
        words = grid.height * (1 + row_words(grid))
        require_host_memory(f"A {grid} grid, in two packed buffers,", 2 * 8 * words)
        # The last row's east ghosts lie in one more word.
        self.sides = [
            CpuCells(each[1:].reshape(grid.height, -1), grid, isa, threads) for each in buffer_pair(words + 1)
        ]
        self.move_to(0, side=0)

    def move_to(self, generation: int, side: int) -> None:
        self.progress = Progress(Job(), generation, side)

    def start(self, template: Job, passes: int) -> Job:
        """Make the job that goes on from the present generation."""
        generation, side = self.progress.now()
        job = template.started(self.sides[side].address, self.sides[1 - side].address, passes)
        job.parity = generation % 2
        self.progress = Progress(job, generation, side)
        return job
