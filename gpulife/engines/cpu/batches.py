"""Batches of small soups on all cores."""

import ctypes

import numpy as np

from gpulife.bitmap import Words, word_count
from gpulife.engines.batches import Outcomes
from gpulife.engines.cpu.batch_worker import SHEETS, BatchJob, generate_batch_worker
from gpulife.engines.cpu.buffers import aligned_bytes
from gpulife.engines.cpu.small_grid import sheet_bytes
from gpulife.engines.cpu.target import InstructionSet, compiled
from gpulife.engines.cpu.threads import run_aside
from gpulife.geometry import Grid
from gpulife.rules.rule import Rule

_LARGEST_SHEET = 160 << 10  # a little over 1024x1024 cells


def fits_the_cache(grid: Grid) -> bool:
    return sheet_bytes(grid) <= _LARGEST_SHEET


class CpuBatches:
    name = "cpu"
    longest = 1 << 61

    def __init__(self, grid: Grid, rule: Rule, isa: InstructionSet, threads: int) -> None:
        self.device, self._grid, self._threads = isa.describe(threads), grid, threads
        self.wave = threads
        self._work = compiled(generate_batch_worker, isa, rule.phases, grid)

    def settle(self, keys: Words, threshold: int, limit: int, keeps_ash: bool) -> Outcomes:
        grid, results = self._grid, np.empty((len(keys), 3), np.int64)
        ash = np.empty((len(keys) * keeps_ash, 2, grid.height, word_count(grid.width)), np.uint64)
        job = BatchJob(
            keys.ctypes.data, len(keys), threshold, limit, results.ctypes.data, ash.ctypes.data * keeps_ash
        )

        def work() -> None:
            scratch = aligned_bytes(SHEETS * sheet_bytes(grid))
            self._work(ctypes.addressof(job), scratch.ctypes.data)

        def stop() -> None:
            job.stop = 1

        run_aside(work, stop, min(self._threads, len(keys)))
        return Outcomes(results[:, 0], results[:, 1], results[:, 2], ash)
