"""A grid in two buffers of packed rows, stepped by generated code on all cores."""

import ctypes
import threading
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpulife.backends.cpu import rows, scratch, tiles
from gpulife.backends.cpu.buffers import aligned_bytes, buffer_pair
from gpulife.backends.cpu.fill import generate_fill
from gpulife.backends.cpu.job import Job
from gpulife.backends.cpu.planner import Plan, best_depth, plan_pass, row_words, threads_worth_waking
from gpulife.backends.cpu.render import render_piece
from gpulife.backends.cpu.stats import RESULT_WORDS, CountingRowTask, StatsCounter, total_of
from gpulife.backends.cpu.target import InstructionSet, best_here, compiled
from gpulife.backends.cpu.threads import map_unordered, run_together
from gpulife.backends.cpu.worker import generate_worker
from gpulife.backends.protocol import Stats, schedule
from gpulife.cells.bitmap import Bitmap, Words, cut_columns, last_word_mask, word_count
from gpulife.cells.geometry import BAND_CELLS, Box, bands, enclosing
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.forks import cached_property
from gpulife.system.resources import require_host_memory

_TASKS_PER_CALL = 64  # Python sees Ctrl-C only between calls
_PASSES_PER_JOB = 1 << 24  # keeps ticket numbers far inside 64 bits
_CELLS_PER_FILL = 1 << 22
_BYTES_PER_COPY = 1 << 22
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


class _Progress(NamedTuple):
    """The latest job, and where things stood before it.

    The present follows from the job's own count of finished tasks, so there is no bookkeeping for Ctrl-C to
    cut short. A pass left half done has touched only the spare buffer.
    """

    job: Job
    generation_before: int
    buffer_before: int

    def now(self) -> tuple[int, int]:
        """The generation, and the buffer that holds it."""
        passes = self.job.passes_done
        return self.generation_before + passes * self.job.depth, (self.buffer_before + passes) % 2


class CpuEngine:
    name = "cpu"
    is_frugal = False

    def __init__(
        self, grid: Grid, rule: TwoStateRule, threads: int, isa: InstructionSet | None = None
    ) -> None:
        self._isa = isa or best_here()
        self.device = self._isa.describe(threads)
        self._grid, self._rules, self._threads = grid, rule.by_parity, threads
        pitch_words = 1 + row_words(grid)
        self._pitch = 8 * pitch_words
        self._rows = self._allocate(pitch_words)
        self.depth = best_depth(grid, threads)
        self._passes: dict[tuple[int, ParityRules, int, int], _Pass] = {}
        self._addresses = [each.ctypes.data for each in self._rows]
        self._progress = _Progress(Job(), 0, 0)

    def _allocate(self, pitch_words: int) -> list[Words]:
        height = self._grid.height
        require_host_memory(f"A {self._grid} grid, in two packed buffers,", 2 * self._pitch * height)
        # The last row's east ghosts lie in one more word.
        return [buffer[1:].reshape(height, pitch_words) for buffer in buffer_pair(height * pitch_words + 1)]

    @property
    def generation(self) -> int:
        return self._progress.now()[0]

    @property
    def _cells(self) -> Words:
        return self._rows[self._progress.now()[1]]

    def prepare(self, generations: int, odd: bool = False) -> None:
        for depth, _, rules in schedule(self._rules, self.depth, generations, odd, evens_out=True):
            self._pass(depth, rules, self._grid.height, threads=1)

    def step(self, generations: int, odd: bool = False) -> None:
        for depth, count, rules in schedule(self._rules, self.depth, generations, odd, evens_out=True):
            for done in range(0, count, _PASSES_PER_JOB):
                passes = min(count - done, _PASSES_PER_JOB)
                self._run(self._pass_for(depth, rules, self._grid.height, passes), passes)

    def _run(self, one_pass: _Pass, passes: int, results: int = 0) -> None:
        generation, buffer = self._progress.now()
        job = one_pass.template.started(self._addresses[buffer], self._addresses[1 - buffer], passes)
        job.results, self._progress = results, _Progress(job, generation, buffer)
        self._work_on(one_pass, job)

    def _pass_for(self, depth: int, rules: ParityRules, height: int, passes: int) -> _Pass:
        threads = threads_worth_waking(self._pass(depth, rules, height, 1).plan, passes, self._threads)
        return self._pass(depth, rules, height, threads)

    def _pass(self, depth: int, rules: ParityRules, height: int, threads: int) -> _Pass:
        if (known := self._passes.get((depth, rules, height, threads))) is None:
            plan = plan_pass(grid := replace(self._grid, height=height), depth, threads)
            known = self._passes[depth, rules, height, threads] = _Pass(
                plan,
                compiled(
                    generate_worker,
                    self._isa,
                    rules,
                    grid.boundary,
                    rows.RowTask if depth == 1 else tiles.TileTask,
                ),
                _ROW_SCRATCH if depth == 1 else _TILE_SCRATCH,
                Job.template(grid, self._pitch, plan),
            )
        return known

    def _work_on(self, one_pass: _Pass, job: Job) -> None:
        plan, worker, memory, _ = one_pass

        def work(thread: int) -> None:
            while worker(ctypes.addressof(job), thread, memory.address, _TASKS_PER_CALL):
                pass

        def stop() -> None:
            job.stop = 1

        run_together(work, stop, plan.threads)

    def fill(self, soup: Soup) -> None:
        fill, cells, words = (
            compiled(generate_fill, self._isa),
            self._cells.ctypes.data,
            row_words(self._grid),
        )
        height, band = self._grid.height, max(1, _CELLS_PER_FILL // (64 * words))

        def fill_from(top: int) -> None:
            fill(cells, self._pitch, words, top, min(top + band, height), soup.key, soup.threshold)

        map_unordered(fill_from, range(0, height, band), self._threads)

    def population(self) -> int:
        return sum(
            map_unordered(lambda box: self._band(box).population(), bands(self._grid.box), self._threads)
        )

    def bounding_box(self) -> Box | None:
        boxes = map_unordered(lambda box: self._band(box).live_box(), bands(self._grid.box), self._threads)
        return enclosing(boxes)

    @cached_property
    def _counter(self) -> StatsCounter:
        return StatsCounter(self._isa, self._grid, self._pitch, self._threads)

    def stats(self, against: Words | None = None) -> Stats:
        cells = self._addresses[self._progress.now()[1]]
        return self._counter(cells, cells if against is None else against.ctypes.data)

    def step_with_stats(self, odd: bool) -> Stats:
        ((_, _, rules),) = schedule(self._rules, self.depth, 1, odd)
        one_pass = self._pass_for(1, rules, self._grid.height, passes=_PASSES_WORTH_OF_COUNTING)
        # On a small grid, a second reading costs less than compiling.
        if one_pass.plan.columns == 1 and one_pass.plan.tile_tasks > _MOST_TASKS_IN_CACHE:
            results = np.empty((one_pass.plan.tile_tasks, RESULT_WORDS), np.int64)
            worker = compiled(generate_worker, self._isa, rules, self._grid.boundary, CountingRowTask)
            self._run(one_pass._replace(worker=worker), 1, results.ctypes.data)
            return total_of(results)
        self.step(1, odd)
        buffer = self._progress.now()[1]
        return self._counter(self._addresses[buffer], self._addresses[1 - buffer])

    def copy(self, into: Words | None = None) -> Words:
        if into is None:
            require_host_memory(f"A copy of the {self._grid} grid", self._cells.nbytes)
            into = np.empty_like(self._cells)
        self._copy_rows(self._cells, into)
        return into

    def restore(self, copy: Words) -> None:
        self._copy_rows(copy, self._cells)

    def _copy_rows(self, source: Words, target: Words) -> None:
        band = max(1, _BYTES_PER_COPY // self._pitch)

        def copy_from(top: int) -> None:
            target[top : top + band] = source[top : top + band]

        map_unordered(copy_from, range(0, len(source), band), self._threads)

    def _band(self, box: Box) -> Bitmap:
        """Like `read` for a box that starts on a word, but without a copy where it also ends on one."""
        assert box.x % BAND_CELLS == 0
        return self.read(box) if box.width % 64 else Bitmap(box, self._words_under(box))

    def _words_under(self, box: Box) -> Words:
        return self._cells[box.y : box.y + box.height, box.x // 64 : word_count(box.x + box.width)]

    def read(self, box: Box) -> Bitmap:
        return Bitmap(box, cut_columns(self._words_under(box), box.x % 64, box.width))

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        words, shift = self._words_under(bitmap.box), bitmap.box.x % 64
        end = shift + bitmap.box.width
        if not merge:
            covered = ~np.zeros_like(words[0])
            covered[0] <<= np.uint64(shift)
            covered[-1] &= last_word_mask(end)
            words &= ~covered
        words |= cut_columns(bitmap.words, -shift, end)

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows:
            return render_glowing(self.render, self._grid, viewport.blocks, out)
        side = viewport.cells_per_block
        for cells, shades in viewport.pieces(self._grid, out):
            if side == 1:
                np.multiply(self.read(cells).unpack(), np.uint8(FULL), out=shades)
            else:
                render_piece(self._isa, self._cells, cells, side, shades, self._threads)
