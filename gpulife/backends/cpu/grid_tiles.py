"""Which of a grid's tiles are awake, and the jobs that step them. `awake_tiles` describes the flags."""

import numpy as np

from gpulife.backends.cpu.awake_tiles import SCRATCH_BYTES, TILES_PER_BYTE, TILES_PER_WORD, AwakeTilesTask
from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.job import Job
from gpulife.backends.cpu.passes import Pass, ThreadMemory, TwoBuffers
from gpulife.backends.cpu.square import VECTOR
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.worker import generate_worker
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, ceil_div, round_up
from gpulife.cells.tiles import REACH, SIDE
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules
from gpulife.system.resources import require_host_memory

_SCRATCH = ThreadMemory(SCRATCH_BYTES)
_MOST_PASSES = 64  # of a job, since what is awake may grow
_TILES_PER_JOB, _TILES_PER_CALL = 1 << 17, 1 << 16  # for each thread. A tile takes about 0.2 microseconds
_TILES_PER_THREAD = 128  # in a pass. Fewer take less time than sharing them
_TILES_WORTH_WAKING_A_THREAD = 2048
_TASKS_PER_THREAD, _TILES_PER_TASK = 8, 4096


def _edges(length: int) -> Numbers:
    """Return where each column or row of tiles starts, and then the length."""
    starts = np.arange(0, length, SIDE)
    starts[-1] -= REACH * (0 < starts[-1] > length - REACH)
    return np.append(starts, length)


class CpuGridTiles:
    def __init__(
        self, buffers: TwoBuffers, grid: Grid, rules: ParityRules, isa: InstructionSet, threads: int
    ) -> None:
        self._buffers, self._threads = buffers, threads
        self._columns = ceil_div(grid.width, SIDE)
        self._words = ceil_div(self._columns * ceil_div(grid.height, SIDE), TILES_PER_WORD)
        summary_bytes = round_up(8 * self._words, VECTOR)
        size = summary_bytes + TILES_PER_WORD * self._words
        require_host_memory(f"The list of the {grid} grid's tiles", 2 * size, "Use the dense algorithm.")
        self._worker = compiled(generate_worker, isa, rules, grid.boundary, AwakeTilesTask)
        self._lefts, self._tops = _edges(grid.width), _edges(grid.height)
        sides = [aligned_bytes(size) for _ in range(2)]
        self._addresses = [side.ctypes.data for side in sides]
        self._flags = [(side[:summary_bytes], side[summary_bytes:]) for side in sides]
        self._awake: int | None = 0  # about how many tiles, or None if they must be counted
        self._template, self._job, self._earlier_updates = Job.template(grid, columns=self._columns), Job(), 0

    @property
    def updates(self) -> int:
        return self._earlier_updates + int(self._job.cells_stepped * self._job.depth)

    def _awake_tiles(self) -> int:
        summary, flags = self._flags[self._buffers.progress.now()[1]]
        if 8 * np.count_nonzero(summary) > len(summary):
            return int(np.count_nonzero(flags))
        return int(np.count_nonzero(flags.reshape(-1, TILES_PER_BYTE)[np.flatnonzero(summary.view(bool))]))

    def wake(self, box: Box) -> None:
        summary, flags = self._flags[self._buffers.progress.now()[1]]
        (left, right), (top, bottom) = (
            (edges.searchsorted([start, start + length - 1], "right") - [1, 0]).tolist()
            for edges, start, length in zip((self._lefts, self._tops), box[:2], box[2:], strict=True)
        )
        columns, self._awake = self._columns, None
        flags[: bottom * columns].reshape(-1, columns)[top:, left:right] = 1
        first, last = top * columns + left, (bottom - 1) * columns + right - 1
        summary[first // TILES_PER_BYTE : last // TILES_PER_BYTE + 1] = 1

    def step(self, depth: int, passes: int, keeps_awake: bool) -> None:
        generation, side = self._buffers.progress.now()
        if not (awake := self._awake or self._awake_tiles()):
            return self._buffers.move_to(generation + depth * passes, (side + passes) % 2)
        passes = max(1, min(passes, _MOST_PASSES, _TILES_PER_JOB * self._threads // awake))
        worth = min(awake // _TILES_PER_THREAD, awake * passes // _TILES_WORTH_WAKING_A_THREAD)
        threads, template = max(1, min(self._threads, worth)), self._template
        tasks = max(_TASKS_PER_THREAD * threads if threads > 1 else 1, awake // _TILES_PER_TASK)
        template.band_rows = words = ceil_div(self._words, tasks)
        template.tile_tasks = tasks = ceil_div(self._words, words)
        template.depth, template.threads, template.keeps_awake = depth, threads, keeps_awake
        template.first_flags, template.second_flags = self._addresses[side], self._addresses[1 - side]
        self._earlier_updates, self._job = self.updates, (job := self._buffers.start(template, passes))
        Pass(self._worker, _SCRATCH, template, max(1, _TILES_PER_CALL * tasks // awake)).work_on(job)
        self._awake = job.cells_stepped // (passes * SIDE**2)
        return None
