"""Count, bound and hash a grid's cells, and compare them with others, in one reading of memory."""

import numpy as np

from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import COUNTS, EXTENTS
from gpulife.backends.cpu.rows import RowTask
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import map_unordered
from gpulife.backends.engine import Stats
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box
from gpulife.cells.soup import GAMMA, mix
from gpulife.cells.topology import Grid

_CELLS_PER_TASK = 1 << 23
_SUMS = 4  # population, births, deaths, fingerprint. Left, top, right and bottom follow them
_RESULT_WORDS = _SUMS + 4
_PREFETCH_BYTES = 2048


class StatsCounter:
    def __init__(self, isa: InstructionSet, grid: Grid, pitch: int, threads: int) -> None:
        self._stats = compiled(generate_stats, isa)
        self._shape = pitch, grid.width
        self._threads = threads
        rows = max(1, _CELLS_PER_TASK // (8 * pitch))
        self._bands = [(top, min(top + rows, grid.height)) for top in range(0, grid.height, rows)]
        self._results = np.zeros((len(self._bands), _RESULT_WORDS), np.int64)
        self._results_at = self._results.ctypes.data

    def __call__(self, cells: int, others: int) -> Stats:
        """Count the cells and compare them with the others.

        Each is given by the address of its cell (0, 0).
        """

        def stats(band: int) -> None:
            result = self._results_at + 8 * _RESULT_WORDS * band
            self._stats(cells, others, *self._shape, *self._bands[band], result)

        map_unordered(stats, range(len(self._bands)), self._threads)
        return _total_of(self._results)


def _total_of(results: Numbers) -> Stats:
    *sums, lefts, tops, rights, bottoms = results.T.tolist()
    population, births, deaths, fingerprint = map(sum, sums)
    left, top = min(lefts), min(tops)
    box = Box(left, top, max(rights) - left + 1, max(bottoms) - top + 1) if population else None
    return Stats(population, box, births, deaths, fingerprint)


class CountingRowTask(RowTask):
    """A task that also counts its rows, which must be whole."""

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, job = self._code, self._job
        self._counter = _RowCounter(code, job.width, first_row=None)
        self._is_counted = job.counted_pass.equals(passes_before + 1)
        super().emit(task, source, target, passes_before)
        with code.when(self._is_counted):
            *counts, _, left, top, right, bottom = self._counter.results()
            for name, count in zip(COUNTS, counts, strict=True):
                code.add_atomically(job.address_of(name), count)
            extents = job.width - left, job.height - top, right + 1, bottom + 1
            for name, extent in zip(EXTENTS, extents, strict=True):
                code.raise_atomically(job.address_of(name), extent)

    def _note_row(self, y: Value, cells: Value, before: Value) -> None:
        with self._code.when(self._is_counted):
            self._counter.add(y, cells, before)


def generate_stats(isa: InstructionSet) -> Function:
    code = Function("stats", 7, isa.vector_bytes)
    cells, others, pitch, width, top, bottom, result = code.arguments
    counter = _RowCounter(code, width, first_row=top)
    with code.loop(top, bottom) as y:
        counter.add(y, cells + y * pitch, others + y * pitch)
    for place, value in enumerate(counter.results()):
        code.store(result + 8 * place, value)
    code.give_back(0)
    return code


class _RowCounter:
    """With a `first_row`, the rows come from memory, in order from that one, and are hashed too."""

    def __init__(self, code: Function, width: Value, first_row: Value | None) -> None:
        self._code, self._width, self._lanes = code, width, code.vector_bytes // 8
        lanes, words = self._lanes, (width + 63) // 64
        # A row ends in a vector that overlaps the one before, or runs on into the padding.
        self._whole, self._tail_at = (words - 1) & -lanes, code.max(words - lanes, 0)
        tail = code.constant(list(range(lanes)), code.vector) + code.splat(self._tail_at)
        mask = code.splat(-1) >> code.max(64 * tail + code.splat(64 - width), code.splat(0))
        is_new = (tail >= code.splat(self._whole)) & (tail < code.splat(words))
        self._tail_mask = code.select(is_new, mask, code.splat(0))
        self._sums = [code.variable(code.splat(0)) for _ in range(_SUMS)]
        self._bounds = [code.variable(start) for start in (width, 1 << 62, -1, -1)]
        self._key = None
        if first_row is not None:
            lane_keys = code.constant([GAMMA * lane % (1 << 64) for lane in range(lanes)], code.vector)
            self._key = code.variable(lane_keys + code.splat(first_row * (self._whole + lanes) * GAMMA))

    def results(self) -> list[Value]:
        return [self._code.sum_lanes(total.value) for total in self._sums] + [
            each.value for each in self._bounds
        ]

    def add(self, y: Value, row: Value, other_row: Value) -> None:
        code, key, seen = self._code, self._key, self._code.variable(self._code.splat(0))

        def take(word: Value, wanted: Value | int) -> None:
            now, other = (code.load(at + 8 * word, code.vector) & wanted for at in (row, other_row))
            for total, cells in zip(self._sums, (now, now & ~other, other & ~now), strict=False):
                total.value += code.count_bits(cells)
            if key:
                self._sums[-1].value += mix(now + key.value)
                key.value += GAMMA * self._lanes % (1 << 64)
            seen.value |= now

        with code.loop(0, self._whole, self._lanes) as word:
            for start in (row, other_row) if key else ():
                code.prefetch(start + 8 * word + _PREFETCH_BYTES)
            take(word, -1)
        take(self._tail_at, self._tail_mask)
        with code.when(code.any_bit(seen.value)):
            self._widen_the_box(y, row)

    def _widen_the_box(self, y: Value, row: Value) -> None:
        """Only words outside the box so far can widen it, and on a busy grid there are none."""
        code, width, (left, top, right, bottom) = self._code, self._width, self._bounds

        def cells_of(word: Value) -> Value:
            return code.load(row + 8 * word) & code.scalar(-1) >> code.max(64 * word + 64 - width, 0)

        top.value, bottom.value = code.min(y, top.value), y
        with code.loop(0, (left.value + 63) // 64) as word, code.when((bits := cells_of(word)).differs(0)):
            left.value = code.min(64 * word + code.lowest_bit(bits), left.value)
        with (
            code.loop((right.value + 1) // 64, (width + 63) // 64) as word,
            code.when((bits := cells_of(word)).differs(0)),
        ):
            right.value = code.max(64 * word + code.highest_bit(bits), right.value)
