"""A grid of packed rows, in two buffers or in one, stepped by generated code on all cores."""

import ctypes
import threading
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpulife.backends.cpu import rows, scratch, tiles
from gpulife.backends.cpu.buffers import aligned_bytes, buffer_pair, rows_to_skew
from gpulife.backends.cpu.cells import CpuCells
from gpulife.backends.cpu.job import Job
from gpulife.backends.cpu.planner import Plan, best_depth, plan_pass, row_words, threads_worth_waking
from gpulife.backends.cpu.stats import RESULT_WORDS, CountingRowTask, total_of
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_together
from gpulife.backends.cpu.worker import generate_worker
from gpulife.backends.engine import Stats, schedule
from gpulife.backends.strips import RowPass, RowRange, StripRequest
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.resources import require_host_memory

_TASKS_PER_CALL = 64  # Python sees Ctrl-C only between calls
_PASSES_PER_JOB = 1 << 24  # keeps ticket numbers far inside 64 bits
_PASSES_WORTH_OF_COUNTING, _MOST_TASKS_IN_CACHE = 2, 8


class _Scratch(threading.local):
    def __init__(self, size: int) -> None:
        self._memory = aligned_bytes(size)
        self.address = self._memory.ctypes.data


_ROW_SCRATCH, _TILE_SCRATCH = _Scratch(rows.SCRATCH_BYTES), _Scratch(scratch.SCRATCH_BYTES)


class _Pass(NamedTuple):
    """All that a pass of one depth needs. On a small grid, looking it up would cost more than the pass."""

    plan: Plan
    worker: Any
    memory: _Scratch
    template: Job

    def work_on(self, job: Job) -> None:
        plan, worker, memory, _ = self

        def work(thread: int) -> None:
            while worker(ctypes.addressof(job), thread, memory.address, _TASKS_PER_CALL):
                pass

        def stop() -> None:
            job.stop = 1

        run_together(work, stop, plan.threads)


class _Passes:
    """The compiled passes of one rule, for a grid or for any number of its rows."""

    def __init__(self, grid: Grid, rule: TwoStateRule, isa: InstructionSet, threads: int) -> None:
        self._grid, self.rules, self._isa, self._threads = grid, rule.by_parity, isa, threads
        self.pitch_words = 1 + row_words(grid)
        self._known: dict[tuple[int, int, ParityRules, int], _Pass] = {}

    def planned(self, depth: int, rules: ParityRules, height: int, passes: int) -> _Pass:
        """Return the pass on as many threads as so many passes are worth."""
        alone = self._on(1, depth, rules, height)
        return self._on(threads_worth_waking(alone.plan, passes, self._threads), depth, rules, height)

    def _on(self, threads: int, depth: int, rules: ParityRules, height: int) -> _Pass:
        if (known := self._known.get((threads, depth, rules, height))) is None:
            plan = plan_pass(grid := replace(self._grid, height=height), depth, threads)
            task, memory = (rows.RowTask, _ROW_SCRATCH) if depth == 1 else (tiles.TileTask, _TILE_SCRATCH)
            worker = compiled(generate_worker, self._isa, rules, grid.boundary, task)
            known = _Pass(plan, worker, memory, Job.template(grid, 8 * self.pitch_words, plan))
            self._known[threads, depth, rules, height] = known
        return known


class _Progress(NamedTuple):
    """The latest job, and where things stood before it.

    The present follows from the job's own count of finished tasks, so there is no bookkeeping for Ctrl-C to
    cut short. A pass left half done has touched only the spare buffer.
    """

    job: Job
    generation_before: int
    buffer_before: int

    def now(self) -> tuple[int, int]:
        """Return the generation, and the buffer that holds it."""
        passes = self.job.passes_done
        return self.generation_before + passes * self.job.depth, (self.buffer_before + passes) % 2


class CpuEngine:
    name = "cpu"
    has_room_for_copies = True

    def __init__(self, grid: Grid, rule: TwoStateRule, threads: int, isa: InstructionSet) -> None:
        self.device, self._grid, self._isa = isa.describe(threads), grid, isa
        self._passes = _Passes(grid, rule, isa, threads)
        words = grid.height * self._passes.pitch_words
        require_host_memory(f"A {grid} grid, in two packed buffers,", 2 * 8 * words)
        # The last row's east ghosts lie in one more word.
        self._buffers = [
            CpuCells(each[1:].reshape(grid.height, -1), grid, isa, threads) for each in buffer_pair(words + 1)
        ]
        self.depth = best_depth(grid, threads)
        self._progress = _Progress(Job(), 0, 0)

    @property
    def generation(self) -> int:
        return self._progress.now()[0]

    @property
    def cells(self) -> CpuCells:
        return self._buffers[self._progress.now()[1]]

    def set_generation(self, generation: int) -> None:
        self._progress = _Progress(Job(), generation, self._progress.now()[1])

    def _schedule(self, generations: int) -> list[tuple[int, int, ParityRules]]:
        rules = self._passes.rules
        first = self.generation if len(rules) > 1 else 0  # a small grid's step would feel the reading
        return schedule(rules, self.depth, first, generations, evens_out=True)

    def prepare(self, generations: int) -> None:
        for depth, _, rules in self._schedule(generations):
            self._passes.planned(depth, rules, self._grid.height, passes=0)

    def step(self, generations: int) -> None:
        for depth, count, rules in self._schedule(generations):
            for done in range(0, count, _PASSES_PER_JOB):
                passes = min(count - done, _PASSES_PER_JOB)
                self._run(self._passes.planned(depth, rules, self._grid.height, passes), passes)

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations - 1)
        self.prepare(1)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        ((_, _, rules),) = self._schedule(1)
        one_pass = self._passes.planned(1, rules, self._grid.height, _PASSES_WORTH_OF_COUNTING)
        # On a small grid, a second reading costs less than compiling.
        if one_pass.plan.columns == 1 and one_pass.plan.tile_tasks > _MOST_TASKS_IN_CACHE:
            results = np.empty((one_pass.plan.tile_tasks, RESULT_WORDS), np.int64)
            worker = compiled(generate_worker, self._isa, rules, self._grid.boundary, CountingRowTask)
            self._run(one_pass._replace(worker=worker), 1, results.ctypes.data)
            return total_of(results)
        before = self.cells
        self.step(1)
        return self.cells.stats(before)

    def _run(self, one_pass: _Pass, passes: int, results: int = 0) -> None:
        generation, buffer = self._progress.now()
        job = one_pass.template.started(
            self._buffers[buffer].address, self._buffers[1 - buffer].address, passes
        )
        job.results, self._progress = results, _Progress(job, generation, buffer)
        one_pass.work_on(job)


class CpuRows:
    """The row buffer of a StripEngine. Its rows are sent and received where they lie."""

    name = "cpu"

    def __init__(self, request: StripRequest, threads: int, isa: InstructionSet) -> None:
        grid, self.request, self._isa, self._threads = request.grid, request, isa, threads
        self.device, self._passes = isa.describe(threads), _Passes(grid, request.rule, isa, threads)
        own_depth = min(best_depth(grid, threads), request.deepest(8 * row_words(grid)))
        self.tuning = self.depth = request.tuning if isinstance(request.tuning, int) else own_depth
        plan, self.row_bytes = request.plan(self.depth), 8 * self._passes.pitch_words
        self.plan = plan = plan._replace(skew=rows_to_skew(plan.places[1] - plan.places[0], self.row_bytes))
        require_host_memory(request.describe(), self.row_bytes * plan.rows)
        self._rows = np.zeros(plan.rows * self._passes.pitch_words + 1, np.uint64)[1:].reshape(plan.rows, -1)
        self._address, self._views = int(self._rows.ctypes.data), dict[RowRange, CpuCells]()

    def passes(self, first: int, generations: int) -> list[tuple[RowPass, int]]:
        found = []
        for depth, count, rules in schedule(self._passes.rules, self.depth, first, generations):
            self._passes.planned(depth, rules, self.plan.height, passes=0)  # compiles it
            found.append((RowPass(depth, partial(self._step_rows, depth, rules)), count))
        return found

    def _step_rows(self, depth: int, rules: ParityRules, source: int, target: int, count: int) -> None:
        one_pass = self._passes.planned(depth, rules, count, passes=1)
        one_pass.work_on(
            one_pass.template.started(self.message_address(source), self.message_address(target), 1)
        )

    def cells(self, place: int, count: int) -> CpuCells:
        if (place, count) not in self._views:
            grid = replace(self.request.grid, height=count)
            self._views[place, count] = CpuCells(
                self._rows[place : place + count], grid, self._isa, self._threads
            )
        return self._views[place, count]

    def copy(self, source: int, target: int, count: int) -> None:
        self._rows[target : target + count] = self._rows[source : source + count]

    def message_address(self, place: int) -> int:
        return self._address + place * self.row_bytes

    def stage_out(self, ranges: list[RowRange]) -> None:
        pass

    def stage_in(self, ranges: list[RowRange]) -> None:
        pass

    def synchronize(self) -> None:
        pass
