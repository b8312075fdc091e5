"""A grid of packed rows, in two buffers or in one, stepped by generated code on all cores."""

from dataclasses import replace
from functools import partial

import numpy as np

from gpulife.backends.cpu.buffers import rows_to_skew
from gpulife.backends.cpu.cells import CpuCells
from gpulife.backends.cpu.passes import DensePasses, TwoBuffers
from gpulife.backends.cpu.planner import best_depth, row_words
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.engine import Stats, schedule
from gpulife.backends.sleeping import GridTiles, TileCosts
from gpulife.backends.strips import RowPass, RowRange, StripRequest
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.resources import require_host_memory

_PASSES_PER_JOB = 1 << 24  # keeps ticket numbers far inside 64 bits
_UPDATES_PER_VECTOR_BYTE = 7e9  # a second, on the fastest core so far
_BREAK_EVEN, _SECONDS_TO_COMPILE_TILES = 0.25, 0.12


class CpuEngine:
    name = "cpu"
    has_room_for_copies = True

    def __init__(self, grid: Grid, rule: TwoStateRule, threads: int, isa: InstructionSet) -> None:
        self.device, self._grid, self._isa, self._threads = isa.describe(threads), grid, isa, threads
        self._passes, self._buffers = DensePasses(grid, rule, isa, threads), TwoBuffers(grid, isa, threads)
        self.depth = best_depth(grid, threads)
        rate = _UPDATES_PER_VECTOR_BYTE * isa.vector_bytes * threads
        self.tile_costs = TileCosts(rate, _BREAK_EVEN, _SECONDS_TO_COMPILE_TILES)

    @property
    def generation(self) -> int:
        return self._buffers.progress.now()[0]

    @property
    def cells(self) -> CpuCells:
        return self._buffers.sides[self._buffers.progress.now()[1]]

    @property
    def spare(self) -> CpuCells:
        return self._buffers.sides[1 - self._buffers.progress.now()[1]]

    def set_generation(self, generation: int) -> None:
        self._buffers.move_to(generation, self._buffers.progress.now()[1])

    def open_tiles(self) -> GridTiles:
        from gpulife.backends.cpu.grid_tiles import CpuGridTiles

        return CpuGridTiles(self._buffers, self._grid, self._passes.rules, self._isa, self._threads)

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
                one_pass = self._passes.planned(depth, rules, self._grid.height, passes)
                one_pass.work_on(self._buffers.start(one_pass.template, passes))

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations - 1)
        self.prepare(1)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        self.step(1)
        return self.cells.stats(self.spare)


class CpuRows:
    """The row buffer of a StripEngine. Its rows are sent and received where they lie."""

    name = "cpu"

    def __init__(self, request: StripRequest, threads: int, isa: InstructionSet) -> None:
        grid, self.request, self._isa, self._threads = request.grid, request, isa, threads
        self.device, self._passes = isa.describe(threads), DensePasses(grid, request.rule, isa, threads)
        pitch_words = 1 + row_words(grid)
        own_depth = min(best_depth(grid, threads), request.deepest(8 * row_words(grid)))
        self.tuning = self.depth = request.tuning if isinstance(request.tuning, int) else own_depth
        plan, self.row_bytes = request.plan(self.depth), 8 * pitch_words
        self.plan = plan = plan._replace(skew=rows_to_skew(plan.places[1] - plan.places[0], self.row_bytes))
        require_host_memory(request.describe(), self.row_bytes * plan.rows)
        self._rows = np.zeros(plan.rows * pitch_words + 1, np.uint64)[1:].reshape(plan.rows, -1)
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
