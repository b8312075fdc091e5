"""The cpu engine on a grid that it steps in pieces, as `engines.strips` describes."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from gpulife.backends.cpu.buffers import rows_to_skew
from gpulife.backends.cpu.engine import CpuEngine
from gpulife.backends.cpu.job import Job
from gpulife.backends.cpu.planner import best_depth, row_words
from gpulife.backends.cpu.stats import StatsCounter
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.protocol import Stats, schedule
from gpulife.backends.strips import Share, Stretch, Strip, StripPlan
from gpulife.cells.bitmap import Words
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.resources import require_host_memory
from gpulife.system.signals import deferred_signals


class CpuStrip(CpuEngine):
    is_frugal = True

    def __init__(
        self,
        grid: Grid,
        rule: TwoStateRule,
        threads: int,
        share: Share,
        in_place: bool,
        shape: int | None = None,
    ) -> None:
        """All the strips of a grid must have one `shape`."""
        self.shape = shape or min(best_depth(grid, threads), share.deepest(8 * row_words(grid)))
        self._share, self._plan = share, StripPlan.of(grid.height, self.shape, in_place)
        super().__init__(grid, rule, threads)
        self.depth, self._strip = self.shape, Strip(self._plan, self._memory, share, grid.boundary.y)

    def _allocate(self, pitch_words: int) -> list[Words]:
        first, second = self._plan.places
        self._plan = plan = self._plan._replace(skew=rows_to_skew(second - first, 8 * pitch_words))
        require_host_memory(plan.describe(self._grid, self._share), 8 * pitch_words * plan.rows)
        rows = np.zeros(plan.rows * pitch_words + 1, np.uint64)[1:].reshape(plan.rows, pitch_words)
        self._memory = _Memory(rows, self._grid, self._isa, self._threads)
        return [rows[place : place + plan.height] for place in plan.places]

    def step(self, generations: int, odd: bool = False) -> None:
        with deferred_signals() as deliver_signals:
            for depth, count, rules in schedule(self._rules, self.depth, generations, odd):
                for _ in range(count):
                    self._sweep(depth, rules)
                    deliver_signals()

    def step_with_stats(self, odd: bool) -> Stats:
        ((_, _, rules),) = schedule(self._rules, self.depth, 1, odd)
        with deferred_signals():
            stats = self._sweep(1, rules, surveys=True)
        assert stats
        return stats

    def _sweep(self, depth: int, rules: ParityRules, surveys: bool = False) -> Stats | None:
        generation, side = self._progress.now()
        stats = self._strip.step(side, depth, partial(self._step_rows, depth, rules), surveys)
        self._progress = self._progress._replace(
            job=Job(), generation_before=generation + depth, buffer_before=1 - side
        )
        return stats

    def _step_rows(self, depth: int, rules: ParityRules, source: int, target: int, count: int) -> None:
        one_pass = self._pass_for(depth, rules, count, passes=1)
        self._work_on(
            one_pass, one_pass.template.started(self._memory.mailbox(source), self._memory.mailbox(target), 1)
        )


class _Memory:
    def __init__(self, rows: Words, grid: Grid, isa: InstructionSet, threads: int) -> None:
        self._rows, self._address, self.row_bytes = rows, int(rows.ctypes.data), int(rows.strides[0])
        self._counter = cache(
            lambda count: StatsCounter(isa, replace(grid, height=count), 8 * rows.shape[1], threads)
        )

    def copy(self, source: int, target: int, count: int) -> None:
        self._rows[target : target + count] = self._rows[source : source + count]

    def stats(self, now: int, before: int, count: int) -> Stats:
        return self._counter(count)(self.mailbox(now), self.mailbox(before))

    def mailbox(self, place: int) -> int:
        return self._address + place * self.row_bytes

    def send_out(self, stretches: list[Stretch]) -> None:
        """The rows are their own mailboxes."""

    def take_in(self, stretches: list[Stretch]) -> None:
        pass
