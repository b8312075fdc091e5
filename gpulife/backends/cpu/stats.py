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
        self._stats, self._shape, self._threads = (
            compiled(generate_stats, isa),
            (pitch, grid.width),
            threads,
        )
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
    """A task that also counts its rows, which must be whole, while both generations are in the cache."""

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        super().emit(task, source, target, passes_before)
        code, job, top = self._code, self._job, task * self._job.band_rows
        with code.when(job.counted_pass.equals(passes_before + 1)):
            rows = top, code.min(top + job.band_rows, job.height)
            *counts, _, left, first, right, last = _emit_stats(
                code, target, source, job.pitch, job.width, *rows, hashes=False
            )
            for name, count in zip(COUNTS, counts, strict=True):
                code.add_atomically(job.address_of(name), count)
            for name, extent in zip(
                EXTENTS, (job.width - left, job.height - first, right + 1, last + 1), strict=True
            ):
                code.raise_atomically(job.address_of(name), extent)


def generate_stats(isa: InstructionSet) -> Function:
    code = Function("stats", 7, isa.vector_bytes)
    *arguments, result = code.arguments
    for place, value in enumerate(_emit_stats(code, *arguments, hashes=True)):
        code.store(result + 8 * place, value)
    code.give_back(0)
    return code


def _emit_stats(
    code: Function,
    cells: Value,
    others: Value,
    pitch: Value,
    width: Value,
    top: Value,
    bottom: Value,
    *,
    hashes: bool,
) -> list[Value]:
    lanes, words = code.vector_bytes // 8, (width + 63) // 64
    # A row ends in a vector that overlaps the one before, or runs on into the padding.
    whole, tail_at = (words - 1) & -lanes, code.max(words - lanes, 0)
    tail = code.constant(list(range(lanes)), code.vector) + code.splat(tail_at)
    mask = code.splat(-1) >> code.max(64 * tail + code.splat(64 - width), code.splat(0))
    mask = code.select((tail >= code.splat(whole)) & (tail < code.splat(words)), mask, code.splat(0))
    sums = [code.variable(code.splat(0)) for _ in range(_SUMS)]
    left, first_row = code.variable(width), code.variable(1 << 62)
    right, last_row = code.variable(-1), code.variable(-1)
    lane_keys = code.constant([GAMMA * lane % (1 << 64) for lane in range(lanes)], code.vector)
    key = code.variable(lane_keys + code.splat(top * (whole + lanes) * GAMMA))
    with code.loop(top, bottom) as y:
        row, other_row, seen = cells + y * pitch, others + y * pitch, code.variable(code.splat(0))

        def take(word: Value, wanted: Value | int) -> None:
            now, other = (code.load(at + 8 * word, code.vector) & wanted for at in (row, other_row))
            counts = map(code.count_bits, (now, now & ~other, other & ~now))
            for total, term in zip(
                sums, (*counts, mix(now + key.value) if hashes else code.splat(0)), strict=True
            ):
                total.value += term
            key.value += GAMMA * lanes % (1 << 64)
            seen.value |= now

        with code.loop(0, whole, lanes) as word:
            for start in (row, other_row) if hashes else ():  # otherwise they are in the cache
                code.prefetch(start + 8 * word + _PREFETCH_BYTES)
            take(word, -1)
        take(tail_at, mask)

        def cells_of(word: Value) -> Value:
            return code.load(row + 8 * word) & code.scalar(-1) >> code.max(64 * word + 64 - width, 0)

        # Only words outside the box so far can widen it, and on a busy grid there are none.
        with code.when(code.any_bit(seen.value)):
            first_row.value, last_row.value = code.min(y, first_row.value), y
            with (
                code.loop(0, (left.value + 63) // 64) as word,
                code.when((bits := cells_of(word)).differs(0)),
            ):
                left.value = code.min(64 * word + code.lowest_bit(bits), left.value)
            with (
                code.loop((right.value + 1) // 64, (width + 63) // 64) as word,
                code.when((bits := cells_of(word)).differs(0)),
            ):
                right.value = code.max(64 * word + code.highest_bit(bits), right.value)
    totals = [code.sum_lanes(total.value) for total in sums]
    return [*totals, left.value, first_row.value, right.value, last_row.value]
