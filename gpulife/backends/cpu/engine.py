"""A grid of packed rows, in two buffers or in one, stepped by generated code on all cores."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gpulife.backends.cpu.buffers import rows_to_skew
from gpulife.backends.cpu.cells import CpuCells
from gpulife.backends.cpu.halo import CpuHalo
from gpulife.backends.cpu.passes import DensePasses, Pass, TwoBuffers, depth_for
from gpulife.backends.cpu.planner import plan_pass, row_words, shortest_small_step
from gpulife.backends.cpu.small_grid import VECTOR, buffer_bytes, fits_the_cache
from gpulife.backends.cpu.small_steps import SmallSteps
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.engine import GridCells, Stats, schedule
from gpulife.backends.layered import stacked
from gpulife.backends.sleeping import GridTiles, TileCosts
from gpulife.backends.strips import RowPass, RowRange, StripRequest
from gpulife.backends.surfaces import Halo, HaloPlan
from gpulife.cells.topology import Grid
from gpulife.rules.rule import Rule, TwoStateRule
from gpulife.system.forks import cached_property
from gpulife.system.resources import require_host_memory

_PASSES_PER_JOB = 1 << 24  # keeps ticket numbers far inside 64 bits
_MOST_KNOWN_STEPS, _MOST_TASKS_IN_CACHE = 64, 8
_UPDATES_PER_VECTOR_BYTE = 7e9  # a second, on the fastest core so far
_BREAK_EVEN, _SECONDS_TO_COMPILE_TILES = 1 / 6, 0.15


class CpuEngine:
    name = "cpu"
    has_room_for_copies = True

    def __init__(self, grid: Grid, rule: Rule, threads: int, isa: InstructionSet) -> None:
        self.device, self._grid, self._isa, self._threads = isa.describe(threads), grid, isa, threads
        self._buffers = TwoBuffers(grid, isa, threads, rule.layers)
        self._passes = DensePasses(grid, rule, isa, threads, self._buffers.layer_pitch)
        self.depth = depth_for(grid, rule, threads)
        self._known_jobs: dict[tuple[int, int, bool], list[tuple[Pass, int]]] = {}

    @property
    def generation(self) -> int:
        return self._buffers.progress.now()[0]

    @property
    def cells(self) -> GridCells:
        return self._buffers.sides[self._buffers.progress.now()[1]]

    @property
    def spare(self) -> GridCells:
        return self._buffers.sides[1 - self._buffers.progress.now()[1]]

    def set_generation(self, generation: int) -> None:
        self._buffers.move_to(generation, self._buffers.progress.now()[1])

    def open_halo(self, plan: HaloPlan) -> Halo:
        return CpuHalo(self, plan, self._isa, self._threads)

    def _jobs(self, generations: int, with_stats: bool = False) -> list[tuple[Pass, int]]:
        """Return the passes of a step, and the number of each. A short step would feel their planning."""
        rules = self._passes.rules
        key = self.generation % 2 if len(rules) > 1 else 0, generations, with_stats
        if (jobs := self._known_jobs.get(key)) is None:
            scheduled = schedule(rules, self.depth, *key[:2], evens_out=True)
            jobs = [
                (self._passes.planned(depth, rules, self._grid.height, count, with_stats), count)
                for depth, count, rules in scheduled
            ]
            if len(self._known_jobs) == _MOST_KNOWN_STEPS:
                self._known_jobs.clear()
            self._known_jobs[key] = jobs
        return jobs

    def prepare(self, generations: int) -> None:
        self._jobs(generations)

    def step(self, generations: int) -> None:
        for one_pass, count in self._jobs(generations):
            self._run(one_pass, count)

    def _run(self, one_pass: Pass, count: int) -> None:
        while count:
            passes = min(count, _PASSES_PER_JOB)
            one_pass.work_on(self._buffers.start(one_pass.template, passes))
            count -= passes

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations - 1)
        self.prepare(1)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        self.step(1)
        return self.cells.stats(self.spare)


class TwoStateEngine(CpuEngine):
    """It can also step a small grid whole, count inside a pass, and let tiles sleep."""

    def __init__(self, grid: Grid, rule: TwoStateRule, threads: int, isa: InstructionSet) -> None:
        super().__init__(grid, rule, threads, isa)
        self._rules = rule.by_parity
        self._shortest_small_step = (
            shortest_small_step(grid, threads, buffer_bytes(grid) // VECTOR)
            if fits_the_cache(grid)
            else math.inf
        )
        single = plan_pass(grid, 1, 1)
        self._counts_in_rows = single.columns == 1 and single.tile_tasks > _MOST_TASKS_IN_CACHE
        rate = _UPDATES_PER_VECTOR_BYTE * isa.vector_bytes * threads
        self.tile_costs = TileCosts(rate, _BREAK_EVEN, _SECONDS_TO_COMPILE_TILES)

    def open_tiles(self) -> GridTiles:
        from gpulife.backends.cpu.grid_tiles import CpuGridTiles

        return CpuGridTiles(self._buffers, self._grid, self._rules, self._isa, self._threads)

    @cached_property
    def _small(self) -> SmallSteps:
        return SmallSteps(self._buffers, self._grid, self._rules, self._isa)

    def prepare(self, generations: int) -> None:
        _ = self._small if generations >= self._shortest_small_step else self._jobs(generations)

    def step(self, generations: int) -> None:
        if generations >= self._shortest_small_step:
            self._small.step(generations)
        else:
            super().step(generations)

    def _counts_afterwards(self, generations: int) -> bool:
        """Tell whether to count in a second reading. In the cache, that costs less than compiling."""
        if generations >= self._shortest_small_step:
            return True
        return not self._counts_in_rows and (
            generations == 1 or self._jobs(generations)[-1][0].template.depth == 1
        )

    def prepare_stats(self, generations: int) -> None:
        if self._counts_afterwards(generations):
            super().prepare_stats(generations)
        else:
            self._jobs(generations, with_stats=True)

    def step_with_stats(self, generations: int) -> Stats:
        if self._counts_afterwards(generations):
            return super().step_with_stats(generations)
        *jobs, (last, count) = self._jobs(generations, with_stats=True)
        passes = min(count, _PASSES_PER_JOB)
        for each in (*jobs, (last, count - passes)):
            self._run(*each)
        job = self._buffers.start(last.template, passes)
        job.counted_pass = passes
        last.work_on(job)
        box = (job.live_box or self.cells.bounding_box()) if job.population else None
        return Stats(job.population, box, job.births, job.deaths, fingerprint=0)


class CpuRows:
    """The row buffer of a StripEngine. Its rows are sent and received where they lie."""

    name = "cpu"

    def __init__(self, request: StripRequest, threads: int, isa: InstructionSet) -> None:
        grid, self.request, self._isa, self._threads = request.grid, request, isa, threads
        self.device, layers, pitch_words = isa.describe(threads), request.rule.layers, 1 + row_words(grid)
        own_depth = min(depth_for(grid, request.rule, threads), request.deepest(8 * row_words(grid)))
        self.tuning = self.depth = request.tuning if isinstance(request.tuning, int) else own_depth
        plan, self.row_bytes = request.plan(self.depth), 8 * pitch_words
        self.plan = plan = plan._replace(skew=rows_to_skew(plan.places[1] - plan.places[0], self.row_bytes))
        require_host_memory(request.describe(), self.row_bytes * plan.rows * layers)
        words = np.zeros((layers, plan.rows * pitch_words + 1), np.uint64)
        self._layers = [layer[1:].reshape(plan.rows, -1) for layer in words]
        self._passes = DensePasses(grid, request.rule, isa, threads, words[0].nbytes)
        self._addresses = [int(rows.ctypes.data) for rows in self._layers]
        self._views: dict[RowRange, GridCells] = {}

    def passes(self, first: int, generations: int) -> list[tuple[RowPass, int]]:
        found = []
        for depth, count, rules in schedule(self._passes.rules, self.depth, first, generations):
            self._passes.planned(depth, rules, self.plan.height, passes=0)  # compiles it
            found.append((RowPass(depth, partial(self._step_rows, depth, rules)), count))
        return found

    def _step_rows(self, depth: int, rules: tuple[Rule, ...], source: int, target: int, count: int) -> None:
        one_pass = self._passes.planned(depth, rules, count, passes=1)
        one_pass.work_on(
            one_pass.template.started(self.message_addresses(source)[0], self.message_addresses(target)[0], 1)
        )

    def cells(self, place: int, count: int) -> GridCells:
        if (place, count) not in self._views:
            grid = replace(self.request.grid, height=count)
            layers = [
                CpuCells(rows[place : place + count], grid, self._isa, self._threads) for rows in self._layers
            ]
            self._views[place, count] = stacked(grid, layers)
        return self._views[place, count]

    def copy(self, source: int, target: int, count: int) -> None:
        for rows in self._layers:
            rows[target : target + count] = rows[source : source + count]

    def message_addresses(self, place: int) -> list[int]:
        return [address + place * self.row_bytes for address in self._addresses]

    def stage_out(self, ranges: list[RowRange]) -> None:
        pass

    def stage_in(self, ranges: list[RowRange]) -> None:
        pass

    def synchronize(self) -> None:
        pass
