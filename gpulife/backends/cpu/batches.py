"""Batches of small soups on all cores, and the generated loop that runs them as `backends.batches` says."""

import ctypes

import numpy as np

from gpulife.backends.batches import FROM_BOARDS, SHORTEST_INTERVAL, UNSETTLED, Outcomes, kernel_input
from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import shared_words
from gpulife.backends.cpu.small_grid import VECTOR, SmallGrid, buffer_bytes
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_aside
from gpulife.cells.bitmap import word_count
from gpulife.cells.starts import Starts
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules, TwoStateRule

BUFFERS = 4  # even and odd generations, then the saved one or else the copy's two


class CpuBatches:
    name = "cpu"
    longest = 1 << 61

    def __init__(self, grid: Grid, rule: TwoStateRule, isa: InstructionSet, threads: int) -> None:
        self.device, self._grid, self._threads = isa.describe(threads), grid, threads
        self.wave = threads
        self._work = compiled(generate_batch_worker, isa, rule.by_parity, grid)

    def settle(self, starts: Starts, limit: int, keeps_ash: bool) -> Outcomes:
        words, threshold = kernel_input(starts)
        grid, results = self._grid, np.empty((len(starts), 3), np.int64)
        ash = np.empty((len(starts) * keeps_ash, 2, grid.height, word_count(grid.width)), np.uint64)
        job = BatchJob(
            words.ctypes.data, len(starts), threshold, limit, results.ctypes.data, ash.ctypes.data * keeps_ash
        )

        def work() -> None:
            scratch = aligned_bytes(BUFFERS * buffer_bytes(grid))
            self._work(ctypes.addressof(job), scratch.ctypes.data)

        def stop() -> None:
            job.stop = 1

        run_aside(work, stop, min(self._threads, len(starts)))
        return Outcomes(results[:, 0], results[:, 1], results[:, 2], ash)


class BatchJob(ctypes.Structure):
    """A soup's results are three words: `stable_at`, the period and the population. `ash` may be null."""

    _fields_ = shared_words("starts count threshold limit results ash stop", counters="drawn")


def generate_batch_worker(isa: InstructionSet, rules: ParityRules, grid: Grid) -> Function:
    """Generate `work(job, scratch)`, which settles soups until the job has none left."""
    code = Function("work", 2, VECTOR)
    worker = _Worker(code, grid, [Logic(code, isa, rule) for rule in rules])
    with code.repeat_while(lambda: code.truth(True)):
        worker.settle_next()
    code.give_back(0)
    return code


class _Worker:
    def __init__(self, code: Function, grid: Grid, rules: list[Logic]) -> None:
        self._code, self._grid, self._rules = code, grid, len(rules)
        self._job, self._scratch = code.arguments
        self._packed_bytes = 8 * grid.height * word_count(grid.width)
        self._cells, self._limit = SmallGrid(code, grid, rules), self._get("limit")
        self._stable_at, self._period, self._population_at_limit = (code.variable(0) for _ in range(3))

    def _field(self, name: str) -> Value:
        return self._job + int(getattr(BatchJob, name).offset)

    def _get(self, name: str) -> Value:
        return self._code.load(self._field(name))

    def _buffer(self, pair: Value | int, age: Value) -> Value:
        return self._scratch + (2 * pair + (age & 1)) * buffer_bytes(self._grid)

    def _leave_if_stopped(self) -> None:
        with self._code.when(self._code.load_acquire(self._field("stop")).differs(0)):
            self._code.give_back(0)

    def settle_next(self) -> None:
        code, stable_at, period = self._code, self._stable_at, self._period
        soup = code.add_atomically(self._field("drawn"), 1)
        with code.when(soup >= self._get("count")):
            code.give_back(0)
        self._find_period(soup)
        with code.when(period.value.differs(0) & stable_at.value.equals(UNSETTLED)):
            self._find_beginning(soup)
        is_settled = period.value.differs(0) & (stable_at.value + period.value <= self._limit)
        ash = self._buffer(0, stable_at.value)
        found = stable_at.value, period.value, self._cells.population(ash)
        unsettled = code.scalar(UNSETTLED), code.scalar(0), self._population_at_limit.value
        for place, (value, otherwise) in enumerate(zip(found, unsettled, strict=True)):
            code.store(
                self._get("results") + 8 * (3 * soup + place), code.select(is_settled, value, otherwise)
            )
        with code.when(self._get("ash").differs(0)):
            after = self._buffer(0, stable_at.value + 1)
            self._cells.step(ash, after, ash, stable_at.value)
            for generation, buffer in enumerate((ash, after)):
                self._cells.read(buffer, self._get("ash") + (2 * soup + generation) * self._packed_bytes)

    def _start(self, soup: Value) -> None:
        code, starts, threshold = self._code, self._get("starts"), self._get("threshold")
        buffer = self._buffer(0, code.scalar(0))
        with code.when(threshold.equals(FROM_BOARDS)):
            self._cells.write(buffer, starts + soup * self._packed_bytes)
        with code.when(threshold.differs(FROM_BOARDS)):
            self._cells.fill(buffer, code.load(starts + 8 * soup), threshold)

    def _find_period(self, soup: Value) -> None:
        code, cells, limit, period = self._code, self._cells, self._limit, self._period
        age, saved_at, next_save = (code.variable(0) for _ in range(3))
        saved = self._buffer(1, code.scalar(0))
        period.value, self._stable_at.value = code.scalar(0), code.scalar(UNSETTLED)
        self._start(soup)
        with code.repeat_while(lambda: period.value.equals(0) & (age.value <= limit)):
            cells.copy(self._buffer(0, age.value), saved)
            saved_at.value = age.value
            next_save.value = code.min(age.value + (age.value >> 2) + SHORTEST_INTERVAL, limit)
            with code.when(age.value.equals(limit)):
                self._population_at_limit.value, next_save.value = cells.population(saved), 2 * limit + 2
            with code.repeat_while(lambda: age.value < next_save.value):
                self._leave_if_stopped()
                before, now = self._buffer(0, age.value), self._buffer(0, age.value + 1)
                has_changed, is_new = cells.step(before, now, saved, age.value)
                age.value += 1
                with code.when(~is_new & (age.value - saved_at.value & self._rules - 1).equals(0)):
                    period.value, next_save.value = age.value - saved_at.value, code.scalar(0)
                with code.when(~has_changed & (age.value >= 2)):
                    # Under a rule whose background flashes, only empty space has a period of 1.
                    is_still = (
                        ~cells.differ(now, before) if self._rules == 1 else cells.population(now).equals(0)
                    )
                    period.value, next_save.value = code.select(is_still, 1, 2), code.scalar(0)
                    self._stable_at.value = age.value - 2

    def _find_beginning(self, soup: Value) -> None:
        """Run the soup again beside a copy, in the second pair of buffers, that is one period ahead."""
        code, cells, period = self._code, self._cells, self._period.value
        ahead, differs = code.variable(0), code.variable(code.truth(True))
        self._start(soup)
        cells.copy(self._buffer(0, ahead.value), self._buffer(1, ahead.value))
        with code.repeat_while(lambda: differs.value):
            self._leave_if_stopped()
            with code.loop(code.select(ahead.value < period, 1, 0), 2) as pair:
                age = ahead.value - (1 - pair) * period
                behind = self._buffer(0, ahead.value + 1 - period)
                _, is_new = cells.step(self._buffer(pair, age), self._buffer(pair, age + 1), behind, age)
                differs.value = is_new | (ahead.value + 1 < period)
            ahead.value += 1
        self._stable_at.value = ahead.value - period
