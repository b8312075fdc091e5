"""The cuda engine on a grid that it steps in pieces, as `engines.strips` describes."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cuda import tuning
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.engine import CudaEngine
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.passes import Pass
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import GHOST_CELLS, LAUNCH_SECONDS, Problem, row_bytes
from gpulife.backends.protocol import Stats
from gpulife.backends.strips import Share, Stretch, Strip, StripPlan
from gpulife.cells.topology import Grid
from gpulife.rules.rule import TwoStateRule
from gpulife.system.signals import deferred_signals


class CudaStrip(CudaEngine):
    is_frugal = True

    def __init__(
        self,
        grid: Grid,
        rule: TwoStateRule,
        device: Device,
        share: Share,
        in_place: bool,
        shape: Choice | None = None,
    ) -> None:
        """All the strips of a grid must have one `shape`, since they swap rows as they lie."""
        self._share = share
        self._plan = StripPlan.of(grid.height, min(GHOST_CELLS, share.deepest(row_bytes(grid))), in_place)
        super().__init__(grid, rule, device, shape)
        self.shape, self._sides = self._choice, (self._state.now, self._state.spare)
        self._memory.words = self.shape.words
        self._strip = Strip(self._plan, self._memory, share, grid.boundary.y)
        self._pieces: dict[tuple[Pass, int], Pass] = {}
        self._queued_seconds = 0.0

    def _allocate(self, grid: Grid) -> tuple[Buffer, Buffer]:
        plan, post = self._plan, self._share.post
        self._require_room(
            plan.describe(grid, self._share), plan.rows * row_bytes(grid), self._share.allowance
        )
        self._memory = _Memory(self.gpu, grid, plan, is_staged=bool(post and not post.reaches_gpus))
        first, second = (self._memory.view(place, plan.height) for place in plan.places)
        return first, second

    def _choose(self, rule: TwoStateRule, buffers: tuple[Buffer, Buffer]) -> Choice:
        """The kernel is chosen for a slab, since that is what it will be handed."""
        plan, rows = self._plan, self._plan.places[1] - self._plan.places[0]
        first, second = (self._memory.view(place, rows) for place in plan.places)
        choice = tuning.choose(self.gpu, rule, work := self._work_of(rows), (first, second))
        return choice if choice.depth <= plan.depth else choice.remainder(work, plan.depth)[0]

    def _work_of(self, rows: int) -> Problem:
        return replace(self._work, grid=replace(self._work.grid, height=rows))

    def step(self, generations: int, odd: bool = False) -> None:
        with deferred_signals() as deliver_signals:
            for one_pass, count in self._schedule(generations, odd):
                for _ in range(count):
                    self._sweep(one_pass)
                    deliver_signals()
            self.gpu.synchronize()

    def step_with_stats(self, odd: bool) -> Stats:
        ((one_pass, _),) = self._schedule(1, odd)
        with deferred_signals():
            stats = self._sweep(one_pass, surveys=True)
        assert stats
        return stats

    def _sweep(self, whole: Pass, surveys: bool = False) -> Stats | None:
        generation, now, spare, _ = self._state
        stats = self._strip.step(
            int(now is self._sides[1]), whole.depth, partial(self._step_rows, whole), surveys
        )
        self._state = self._state._replace(generation=generation + whole.depth, now=spare, spare=now)
        self._queued_seconds += whole.seconds
        if self._queued_seconds > LAUNCH_SECONDS:  # Ctrl-C has to wait for whatever is queued
            self.gpu.synchronize()
            self._queued_seconds = 0.0
        return stats

    def _step_rows(self, whole: Pass, source: int, target: int, count: int) -> None:
        if (whole, count) not in self._pieces:
            self._pieces[whole, count] = whole.on(self._work_of(count))
        now, after = (self._memory.view(place, count) for place in (source, target))
        if self._needs_ghosts:
            self._memory.layout(count).refresh_ghosts(now)
        self._pieces[whole, count].run(now, after)


class _Memory:
    words: int  # of the layout, which is chosen once there is memory to time it on

    def __init__(self, device: Device, grid: Grid, plan: StripPlan, is_staged: bool) -> None:
        self._device, self._grid, self.row_bytes = device, grid, row_bytes(grid)
        self._rows = device.allocate(plan.rows * self.row_bytes)
        self._pinned = device.allocate_pinned(plan.rim_rows * self.row_bytes) if is_staged else None
        self._layouts: dict[int, Layout] = {}

    def view(self, place: int, count: int) -> Buffer:
        return self._device.view(self._rows, place * self.row_bytes, count * self.row_bytes)

    def layout(self, count: int) -> Layout:
        if count not in self._layouts:
            self._layouts[count] = Layout(self._device, replace(self._grid, height=count), self.words)
        return self._layouts[count]

    def copy(self, source: int, target: int, count: int) -> None:
        if count:
            self._device.copy(self.view(source, count), self.view(target, count))

    def stats(self, now: int, before: int, count: int) -> Stats:
        return self.layout(count).stats(self.view(now, count), self.view(before, count))

    def mailbox(self, place: int) -> int:
        start = self._device.address(self._rows) if self._pinned is None else int(self._pinned.ctypes.data)
        return start + place * self.row_bytes

    def send_out(self, stretches: list[Stretch]) -> None:
        self._device.synchronize()
        for rows, staged in self._staged(stretches):
            self._device.download(rows, staged)

    def take_in(self, stretches: list[Stretch]) -> None:
        for rows, staged in self._staged(stretches):
            self._device.upload(rows, staged)

    def _staged(self, stretches: list[Stretch]) -> list[tuple[Buffer, NDArray[np.uint8]]]:
        if self._pinned is None:
            return []
        pinned = self._pinned.reshape(-1, self.row_bytes)
        return [(self.view(place, count), pinned[place : place + count]) for place, count in stretches]
