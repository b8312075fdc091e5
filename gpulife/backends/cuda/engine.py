"""A grid on a GPU, in two buffers or in one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cuda import grid_tiles, rendering, tuning
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.graphs import PassGraphs
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.passes import Pass, checked_pass
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import (
    GHOST_CELLS,
    LAUNCH_SECONDS,
    PASSES_IN_A_GRAPH,
    Problem,
    needs_ghosts,
    row_bytes,
)
from gpulife.backends.cuda.planning.sleeping_plan import tile_costs
from gpulife.backends.cuda.totals import Totals
from gpulife.backends.engine import Stats, schedule
from gpulife.backends.sleeping import GridTiles
from gpulife.backends.strips import DeviceMemory, RowPass, RowRange, StripRequest
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.geometry import Box
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.resources import WORKING_ROOM, refuse_if_over

# It picks the kernel for a problem, and may use the two buffers to time some.
Choose = Callable[[Device, TwoStateRule, Problem, tuple[Buffer, Buffer]], Choice]


def _require_room(gpu: Device, job: str, size: int, share: DeviceMemory | None = None) -> None:
    free, place = gpu.free_bytes(), gpu.properties.name
    if share and share.sharers > 1:
        free, place = min(free, share.free_bytes), f"each of the {share.sharers} ranks on {place}"
    refuse_if_over(job, size + WORKING_ROOM, free, place, "Use a smaller grid or the cpu engine.")


class CudaCells:
    def __init__(self, layout: Layout, buffer: Buffer) -> None:
        self.layout, self.buffer, self.gpu = layout, buffer, layout.device
        self.ghosts_good_for = 0  # generations

    def fill(self, soup: Soup) -> None:
        self.ghosts_good_for = 0
        self.layout.fill(self.buffer, soup)

    def population(self) -> int:
        return self.stats().population

    def bounding_box(self) -> Box | None:
        return self.stats().box

    def stats(self, against: "CudaCells | None" = None) -> Stats:
        return self.layout.stats(self.buffer, (against or self).buffer)

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        rendering.count_in_blocks(self.layout, self.buffer, box, side, counts)

    def is_laid_out_like(self, other: object) -> bool:
        return isinstance(other, CudaCells) and self.form == other.form

    @property
    def form(self) -> tuple[Device, int, int]:
        return self.gpu, self.layout.words, row_bytes(self.layout.grid)

    def copy(self) -> "CudaCells":
        grid = self.layout.grid
        _require_room(self.gpu, f"A copy of the {grid} grid", size := row_bytes(grid) * grid.height)
        twin = CudaCells(self.layout, self.gpu.allocate(size))
        twin.copy_from(self)
        return twin

    def copy_from(self, other: "CudaCells") -> None:
        self.ghosts_good_for = 0
        self.gpu.copy(other.buffer, self.buffer)

    def read(self, box: Box) -> Bitmap:
        return self.layout.read(self.buffer, box)

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        self.ghosts_good_for = 0
        self.layout.write(self.buffer, bitmap, mode)

    def write_on_gpu(self, box: Box, fill: Callable[[Buffer], None], mode: Mode) -> None:
        self.ghosts_good_for = 0
        self.layout.write_on_gpu(self.buffer, box, fill, mode)

    def render(self, viewport: Viewport, out: Shades) -> None:
        self.render_on_gpu(viewport, shades := self.layout.staging(out.size))
        self.gpu.download(shades, out)

    def render_on_gpu(self, viewport: Viewport, shades: Buffer) -> None:
        """Render into the GPU's own memory, and return when that is done."""
        rendering.render(self.gpu, self.layout.grid, self.layout.words, self.buffer, viewport, shades)
        self.gpu.synchronize()


class _Passes:
    """The compiled passes of one rule and one choice of kernel."""

    def __init__(self, gpu: Device, rule: TwoStateRule, problem: Problem, choice: Choice) -> None:
        self._gpu, self._rules, self._problem, self._choice = gpu, rule.by_parity, problem, choice
        self.deepest = checked_pass(gpu, self._rules, problem, choice)
        self._known = {(choice.depth, self._rules, False): [self.deepest]}
        self._queued_seconds = 0.0

    def scheduled(self, first: int, generations: int) -> list[tuple[Pass, int]]:
        """Return the passes of a step from generation `first`, and how many times each is run."""
        return [
            (one_pass, count)
            for depth, count, rules in schedule(self._rules, self._choice.depth, first, generations)
            for one_pass in self._making_up(depth, rules)
        ]

    def counted(self, first: int, generations: int) -> list[tuple[Pass, int]]:
        """Return the same for a step whose last pass counts its last generation."""
        *_, (depth, _, rules) = schedule(self._rules, self._choice.depth, first, generations)
        ending = [(one_pass, 1) for one_pass in self._making_up(depth, rules, counts=True)]
        return self.scheduled(first, generations - depth) + ending

    def _making_up(self, depth: int, rules: ParityRules, counts: bool = False) -> list[Pass]:
        if (depth, rules, counts) not in self._known:
            plan = self._choice.counting if counts else self._choice.remainder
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
    now: CudaCells
    spare: CudaCells


class CudaEngine:
    name = "cuda"
    has_room_for_copies = True

    def __init__(self, grid: Grid, rule: TwoStateRule, gpu: Device, choose: Choose = tuning.choose) -> None:
        size, problem = row_bytes(grid) * grid.height, Problem.of(grid, gpu.properties, rule)
        _require_room(gpu, f"A {grid} grid, at two bits a cell,", 2 * size)
        buffers = gpu.allocate(size), gpu.allocate(size)
        choice = choose(gpu, rule, problem, buffers)
        self.device, self.depth, self._needs_ghosts = gpu.properties.name, choice.depth, needs_ghosts(grid)
        self._passes, layout = _Passes(gpu, rule, problem, choice), Layout(gpu, grid, choice.words)
        self._graphs, self._totals = PassGraphs(self._passes.deepest, layout, buffers), Totals(gpu)
        gpu.zero(buffers[0])
        self._state = _State(0, CudaCells(layout, buffers[0]), CudaCells(layout, buffers[1]))
        gpu.zero(buffers[1])  # tiles that have never been awake are empty in both
        self._rule, self.tile_costs = rule, tile_costs(problem, choice)

    @property
    def generation(self) -> int:
        return self._state.generation

    @property
    def cells(self) -> CudaCells:
        return self._state.now

    @property
    def spare(self) -> CudaCells:
        return self._state.spare

    @property
    def buffers(self) -> tuple[Buffer, Buffer]:
        return self.cells.buffer, self.spare.buffer

    def open_tiles(self) -> GridTiles:
        return grid_tiles.open_tiles(self, self.cells.layout, self._rule)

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
            self._queue(self._passes.scheduled(self.generation, generations))
        finally:
            self._passes.synchronize()

    def prepare_stats(self, generations: int) -> None:
        self._passes.counted(self.generation, generations)

    def step_with_stats(self, generations: int) -> Stats:
        try:
            self._queue(self._passes.counted(self.generation, generations))
            return self._totals.read()
        finally:
            self._passes.synchronize()

    def _queue(self, scheduled: list[tuple[Pass, int]]) -> None:
        for one_pass, count in scheduled:
            self._queue_passes(one_pass, count - self._queue_graphs(one_pass, count))

    def _queue_graphs(self, one_pass: Pass, count: int) -> int:
        """Queue as many of the passes as fill graphs, and return their number."""
        queued = 0
        while count - queued >= PASSES_IN_A_GRAPH:
            generation, now, spare = self._state
            if not (graph := self._graphs.repeating(one_pass, now.buffer)):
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
                now.layout.refresh_ghosts(now.buffer)
                now.ghosts_good_for = GHOST_CELLS
            if one_pass.counts:
                self._totals.clear()
                one_pass.run(now.buffer, spare.buffer, self._totals.buffer)
            else:
                one_pass.run(now.buffer, spare.buffer)
            spare.ghosts_good_for = now.ghosts_good_for - one_pass.depth
            self._state = _State(generation + one_pass.depth, spare, now)
            self._passes.note_queued(one_pass)


class CudaRows:
    """The row buffer of a StripEngine. Halos go through pinned memory unless MPI can reach the GPU's."""

    name = "cuda"

    def __init__(self, request: StripRequest, gpu: Device, choose: Choose = tuning.choose) -> None:
        grid, self.request, self._gpu = request.grid, request, gpu
        self.device, self.row_bytes = gpu.properties.name, row_bytes(grid)
        deepest = min(GHOST_CELLS, request.deepest(self.row_bytes))
        self.plan = plan = request.plan(deepest)
        _require_room(gpu, request.describe(), plan.rows * self.row_bytes, request.memory)
        self._rows = gpu.allocate(plan.rows * self.row_bytes)
        is_staged = request.exchange and not request.exchange.reaches_gpus
        self._pinned = gpu.allocate_pinned(plan.rim_rows * self.row_bytes) if is_staged else None
        self._problem = Problem.of(grid, gpu.properties, request.rule)
        self.tuning = request.tuning if isinstance(request.tuning, Choice) else self._chosen(choose, deepest)
        self.depth, self._passes = self.tuning.depth, _Passes(gpu, request.rule, self._problem, self.tuning)
        self._layouts: dict[int, Layout] = {}
        self._pieces: dict[tuple[Pass, int], Pass] = {}
        gpu.zero(self._view(plan.places[0], plan.height))

    def _chosen(self, choose: Choose, deepest: int) -> Choice:
        """Choose the kernel for a slab, since that is what it will be handed."""
        first, second = self.plan.places
        slab = self._problem_of(rows := second - first)
        choice = choose(
            self._gpu, self.request.rule, slab, (self._view(first, rows), self._view(second, rows))
        )
        return choice if choice.depth <= deepest else choice.remainder(slab, deepest)[0]

    def _problem_of(self, rows: int) -> Problem:
        return replace(self._problem, grid=replace(self.request.grid, height=rows))

    def passes(self, first: int, generations: int) -> list[tuple[RowPass, int]]:
        scheduled = self._passes.scheduled(first, generations)
        return [(RowPass(whole.depth, partial(self._step_rows, whole)), count) for whole, count in scheduled]

    def _step_rows(self, whole: Pass, source: int, target: int, count: int) -> None:
        if (whole, count) not in self._pieces:
            self._pieces[whole, count] = whole.on(self._problem_of(count))
        now, piece = self._view(source, count), self._pieces[whole, count]
        if needs_ghosts(self.request.grid):
            self._layout(count).refresh_ghosts(now)
        piece.run(now, self._view(target, count))
        if not self.request.exchange:  # ranks wait in `stage_out`, and to wait here would hold up their halos
            self._passes.note_queued(piece)

    def _view(self, place: int, count: int) -> Buffer:
        return self._gpu.view(self._rows, place * self.row_bytes, count * self.row_bytes)

    def _layout(self, count: int) -> Layout:
        if count not in self._layouts:
            self._layouts[count] = Layout(
                self._gpu, replace(self.request.grid, height=count), self.tuning.words
            )
        return self._layouts[count]

    def cells(self, place: int, count: int) -> CudaCells:
        return CudaCells(self._layout(count), self._view(place, count))

    def copy(self, source: int, target: int, count: int) -> None:
        if count:
            self._gpu.copy(self._view(source, count), self._view(target, count))

    def message_addresses(self, place: int) -> list[int]:
        start = self._gpu.address(self._rows) if self._pinned is None else int(self._pinned.ctypes.data)
        return [start + place * self.row_bytes]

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
        pinned = self._pinned.reshape(-1, self.row_bytes)
        return [(self._view(place, count), pinned[place : place + count]) for place, count in ranges]

    def synchronize(self) -> None:
        self._passes.synchronize()
