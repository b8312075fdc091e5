"""A grid on a GPU, in two buffers or in one."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cuda import grid_tiles, tuning
from gpulife.backends.cuda.cells import GpuCells, cells_in, require_room
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.graphs import PassGraphs
from gpulife.backends.cuda.halo import CudaHalo
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.passes import Pass, checked_pass
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import (
    GHOST_CELLS,
    LAUNCH_SECONDS,
    PASSES_IN_A_GRAPH,
    Problem,
    layer_bytes,
    needs_ghosts,
    row_bytes,
)
from gpulife.backends.cuda.planning.sleeping_plan import tile_costs
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.backends.cuda.totals import Totals
from gpulife.backends.engine import GridCells, Stats, schedule
from gpulife.backends.sleeping import GridTiles
from gpulife.backends.strips import RowPass, RowRange, StripRequest
from gpulife.backends.surfaces import HaloPlan
from gpulife.cells.topology import Grid
from gpulife.rules.rule import Rule, TwoStateRule

# It picks the kernel for a problem, and may use the two buffers to time some.
Choose = Callable[[Device, Rule, Problem, tuple[Buffer, Buffer]], Choice]


class _Passes:
    """The compiled passes of one rule and one choice of kernel."""

    def __init__(self, gpu: Device, rule: Rule, problem: Problem, choice: Choice) -> None:
        self._gpu, self._problem, self._choice = gpu, problem, choice
        self._rules: tuple[Rule, ...] = rule.by_parity
        rules = self._rules[: choice.depth]
        self.deepest = checked_pass(gpu, rules, problem, choice)
        self._known: dict[tuple[int, tuple[Rule, ...], bool], list[Pass]] = {
            (choice.depth, rules, False): [self.deepest]
        }
        self._queued_seconds = 0.0

    def scheduled(self, first: int, generations: int) -> Iterable[tuple[Pass, int]]:
        """Compile the passes of a step from generation `first`, and say how many times each is run."""
        if self._choice.depth < len(self._rules):  # so the two rules take turns pass by pass
            turns = [(self._making_up(1, (rule,))[0], 1) for rule in self._rules]
            return (turns[generation % 2] for generation in range(first, first + generations))
        return [
            (one_pass, count)
            for depth, count, rules in schedule(self._rules, self._choice.depth, first, generations)
            for one_pass in self._making_up(depth, rules)
        ]

    def counted(self, first: int, generations: int) -> list[tuple[Pass, int]]:
        """Return the same for a step whose last pass counts its last generation."""
        *_, (depth, _, rules) = schedule(self._rules, self._choice.depth, first, generations)
        ending = [(one_pass, 1) for one_pass in self._making_up(depth, rules, counts=True)]
        return [*self.scheduled(first, generations - depth), *ending]

    def _making_up(self, depth: int, rules: tuple[Rule, ...], counts: bool = False) -> list[Pass]:
        if (depth, rules, counts) not in self._known:
            plan: Callable[[Problem, int], Sequence[Choice]] = self._choice.remainder
            if counts:
                assert isinstance(self._choice, March | Tiling)
                plan = self._choice.counting
            self._known[depth, rules, counts] = [
                checked_pass(self._gpu, rules[: choice.depth], self._problem, choice)
                for choice in plan(self._problem, depth)  # only the last can be of odd depth
            ]
        return self._known[depth, rules, counts]

    def note_queued(self, one_pass: Pass, count: int = 1) -> None:
        """Keep the queue short, since Ctrl-C has to wait for whatever is in it."""
        self._queued_seconds += count * one_pass.seconds
        if self._queued_seconds > LAUNCH_SECONDS:
            self.synchronize()

    def synchronize(self) -> None:
        self._gpu.synchronize()
        self._queued_seconds = 0.0


class _State(NamedTuple):
    """It is replaced whole, so that Ctrl-C cannot come between the cells and their generation."""

    generation: int
    now: GpuCells
    spare: GpuCells


class CudaEngine:
    name = "cuda"
    has_room_for_copies = True

    def __init__(self, grid: Grid, rule: Rule, gpu: Device, choose: Choose = tuning.choose) -> None:
        size, problem = rule.layers * layer_bytes(grid), Problem.of(grid, gpu.properties, rule)
        bits = 2 * rule.layers if rule.layers > 1 else "two"
        require_room(gpu, f"A {grid} grid, at {bits} bits a cell,", 2 * size)
        buffers = gpu.allocate(size), gpu.allocate(size)
        choice = choose(gpu, rule, problem, buffers)
        self.device, self.depth, self._needs_ghosts = gpu.properties.name, choice.depth, needs_ghosts(grid)
        self._passes, layout = _Passes(gpu, rule, problem, choice), Layout(gpu, grid, choice.words)
        now, spare = (cells_in(layout, buffer, rule.layers) for buffer in buffers)
        self._graphs, self._totals = PassGraphs(self._passes.deepest, (now, spare)), Totals(gpu)
        for buffer in buffers:  # tiles that have never been awake are empty in both
            gpu.zero(buffer)
        self._state, self._rule = _State(0, now, spare), rule
        # Only two states are counted inside a pass, and have tiles that sleep.
        self._counts_afterwards = not isinstance(rule, TwoStateRule)
        self.tile_costs = tile_costs(problem, choice) if isinstance(rule, TwoStateRule) else None

    @property
    def generation(self) -> int:
        return self._state.generation

    @property
    def cells(self) -> GpuCells:
        return self._state.now

    @property
    def spare(self) -> GpuCells:
        return self._state.spare

    @property
    def buffers(self) -> tuple[Buffer, Buffer]:
        return self.cells.buffer, self.spare.buffer

    def open_tiles(self) -> GridTiles:
        assert isinstance(self._rule, TwoStateRule)
        return grid_tiles.open_tiles(self, self.cells.layout, self._rule)

    def open_halo(self, plan: HaloPlan) -> CudaHalo:
        return CudaHalo(self, plan)

    def note_tiled_step(self, generations: int) -> None:
        generation, now, spare = self._state
        now.ghosts_good_for = spare.ghosts_good_for = 0
        self._state = _State(generation + generations, *((spare, now) if generations % 2 else (now, spare)))

    def set_generation(self, generation: int) -> None:
        self._state = self._state._replace(generation=generation)

    def prepare(self, generations: int) -> None:
        self._passes.scheduled(self.generation, generations)

    def step(self, generations: int) -> None:
        try:
            self.queue_step(generations)
        finally:
            self.synchronize()

    def queue_step(self, generations: int) -> None:
        self._queue(self._passes.scheduled(self.generation, generations))

    def synchronize(self) -> None:
        self._passes.synchronize()

    def prepare_stats(self, generations: int) -> None:
        if self._counts_afterwards:
            self.prepare(generations - 1)
            self.prepare(1)
        else:
            self._passes.counted(self.generation, generations)

    def step_with_stats(self, generations: int) -> Stats:
        if self._counts_afterwards:
            self.step(generations - 1)
            self.step(1)
            return cast(GridCells, self.cells).stats(self.spare)
        try:
            self._queue(self._passes.counted(self.generation, generations))
            return self._totals.read()
        finally:
            self._passes.synchronize()

    def _queue(self, scheduled: Iterable[tuple[Pass, int]]) -> None:
        for one_pass, count in scheduled:
            self._queue_passes(one_pass, count - self._queue_graphs(one_pass, count))

    def _queue_graphs(self, one_pass: Pass, count: int) -> int:
        """Queue as many of the passes as fill graphs, and return their number."""
        queued = 0
        while count - queued >= PASSES_IN_A_GRAPH:
            generation, now, spare = self._state
            if not (graph := self._graphs.repeating(one_pass, now)):
                break
            graph()
            spare.ghosts_good_for = 0
            self._state = _State(generation + PASSES_IN_A_GRAPH * one_pass.depth, spare, now)
            self._passes.note_queued(one_pass, PASSES_IN_A_GRAPH)
            queued += PASSES_IN_A_GRAPH
        return queued

    def _queue_passes(self, one_pass: Pass, count: int) -> None:
        for _ in range(count):
            generation, now, spare = self._state
            if self._needs_ghosts and now.ghosts_good_for < one_pass.depth:
                now.refresh_ghosts()
            if one_pass.counts:
                self._totals.clear()
                one_pass.run(now.buffer, spare.buffer, self._totals.buffer)
            else:
                one_pass.run(now.buffer, spare.buffer)
            spare.ghosts_good_for = now.ghosts_good_for - one_pass.depth
            self._state = _State(generation + one_pass.depth, spare, now)
            self._passes.note_queued(one_pass)


class CudaRows:
    """The row buffer of a StripEngine. Halos go through pinned memory unless MPI can reach the GPU's.

    Each layer has all the plan's rows, and then comes the next. Pinned memory has a rim for each.
    """

    name = "cuda"

    def __init__(self, request: StripRequest, gpu: Device, choose: Choose = tuning.choose) -> None:
        grid, self.request, self._gpu = request.grid, request, gpu
        self.device, self.row_bytes = gpu.properties.name, row_bytes(grid)
        deepest = min(GHOST_CELLS, request.deepest(self.row_bytes))
        self.plan = plan = request.plan(deepest)
        self._layers, self._pitch = request.rule.layers, plan.rows * self.row_bytes
        require_room(gpu, request.describe(), self._layers * self._pitch, request.memory)
        self._rows = gpu.allocate(self._layers * self._pitch)
        is_staged = request.exchange and not request.exchange.reaches_gpus
        rims = self._layers, plan.rim_rows, self.row_bytes
        self._pinned = gpu.allocate_pinned(math.prod(rims)).reshape(rims) if is_staged else None
        self._problem = Problem.of(grid, gpu.properties, request.rule)
        self.tuning = request.tuning if isinstance(request.tuning, Choice) else self._chosen(choose, deepest)
        self.depth, self._passes = self.tuning.depth, _Passes(gpu, request.rule, self._problem, self.tuning)
        self._layouts: dict[int, Layout] = {}
        self._pieces: dict[tuple[Pass, int], Pass] = {}
        for rows in self._views(plan.places[0], plan.height):
            gpu.zero(rows)

    def _chosen(self, choose: Choose, deepest: int) -> Choice:
        """Choose the kernel for a slab, since that is what it will be handed."""
        first, second = self.plan.places
        slab = self._problem_of(second - first)
        size = self._layers * layer_bytes(slab.grid)
        buffers = self._gpu.view(self._rows, 0, size), self._gpu.view(self._rows, size, size)
        choice = choose(self._gpu, self.request.rule, slab, buffers)
        return choice if choice.depth <= deepest else choice.remainder(slab, deepest)[0]

    def _problem_of(self, rows: int) -> Problem:
        return replace(self._problem, grid=replace(self.request.grid, height=rows))

    def passes(self, first: int, generations: int) -> Iterable[tuple[RowPass, int]]:
        scheduled = self._passes.scheduled(first, generations)
        return ((RowPass(whole.depth, partial(self._step_rows, whole)), count) for whole, count in scheduled)

    def _step_rows(self, whole: Pass, source: int, target: int, count: int) -> None:
        if (whole, count) not in self._pieces:
            self._pieces[whole, count] = whole.on(self._problem_of(count), self._pitch)
        if needs_ghosts(self.request.grid):
            self.cells(source, count).refresh_ghosts()
        piece = self._pieces[whole, count]
        piece.run(self._span(source, count), self._span(target, count))
        if not self.request.exchange:  # ranks wait in `stage_out`, and to wait here would hold up their halos
            self._passes.note_queued(piece)

    def _views(self, place: int, count: int) -> list[Buffer]:
        """Return these rows of each layer."""
        return [self._gpu.view(self._rows, start, count * self.row_bytes) for start in self._offsets(place)]

    def _span(self, place: int, count: int) -> Buffer:
        """Return the memory from these rows of the first layer to the same rows of the last."""
        size = (self._layers - 1) * self._pitch + count * self.row_bytes
        return self._gpu.view(self._rows, place * self.row_bytes, size)

    def _offsets(self, place: int) -> range:
        return range(place * self.row_bytes, self._layers * self._pitch, self._pitch)

    def _layout(self, count: int) -> Layout:
        if count not in self._layouts:
            self._layouts[count] = Layout(
                self._gpu, replace(self.request.grid, height=count), self.tuning.words
            )
        return self._layouts[count]

    def cells(self, place: int, count: int) -> GpuCells:
        return cells_in(self._layout(count), self._span(place, count), self._layers, self._pitch)

    def copy(self, source: int, target: int, count: int) -> None:
        if count:
            for pair in zip(self._views(source, count), self._views(target, count), strict=True):
                self._gpu.copy(*pair)

    def message_addresses(self, place: int) -> list[int]:
        if self._pinned is None:
            return [self._gpu.address(self._rows) + offset for offset in self._offsets(place)]
        return [int(rim.ctypes.data) + place * self.row_bytes for rim in self._pinned]

    def stage_out(self, ranges: list[RowRange]) -> None:
        self.synchronize()
        for rows, staged in self._staged(ranges):
            self._gpu.download(rows, staged)

    def stage_in(self, ranges: list[RowRange]) -> None:
        for rows, staged in self._staged(ranges):
            self._gpu.upload(rows, staged)

    def _staged(self, ranges: list[RowRange]) -> list[tuple[Buffer, NDArray[np.uint8]]]:
        if self._pinned is None:
            return []
        return [
            (rows, rim[place : place + count])
            for place, count in ranges
            for rows, rim in zip(self._views(place, count), self._pinned, strict=True)
        ]

    def synchronize(self) -> None:
        self._passes.synchronize()
