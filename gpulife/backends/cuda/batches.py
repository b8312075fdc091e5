"""Batches of small soups on a GPU, run by batch.cu."""

from functools import cache

import numpy as np

from gpulife.backends.batches import Outcomes, kernel_input
from gpulife.backends.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.sources import batch_source
from gpulife.backends.cuda.tile_store import zeros
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import Bitmap, word_count
from gpulife.cells.geometry import ceil_div
from gpulife.cells.starts import Boards, Seeds, Starts
from gpulife.cells.topology import Grid
from gpulife.rules.circuits.circuit import circuit_for
from gpulife.rules.rule import TwoStateRule

# At 256x256 cells, three generations and the terms of four rows fill a lane's 255 registers.
_WIDEST, _MOST_WORDS_A_LANE = 256, 64
_BLOCKS_PER_SM = 8
_TRIAL_LIMIT = 24
# A launch cannot be interrupted, and a soup that never settles runs for twice its limit. These keep that
# to a predicted third of a second, well inside the two after which a desktop resets its GPU.
_MOST_GENERATIONS, _MOST_GATES_A_LANE = 1 << 18, 1 << 26


def fits_a_warp(grid: Grid) -> bool:
    return grid.width <= _WIDEST and _words_a_lane(grid) <= _MOST_WORDS_A_LANE


def _words_a_lane(grid: Grid) -> int:
    return 2 * ceil_div(grid.height, 64) * ceil_div(grid.width, 32)


class CudaBatches:
    name = "cuda"

    def __init__(self, device: Device, grid: Grid, rule: TwoStateRule) -> None:
        self.device, self._gpu, self._grid, self._rule = device.properties.name, device, grid, rule
        self.wave = BLOCK_THREADS // 32 * device.properties.multiprocessors
        gates = _words_a_lane(grid) * max(circuit_for(phase).gates_per_word for phase in rule.by_parity)
        self.longest = min(_MOST_GENERATIONS, int(_MOST_GATES_A_LANE / max(gates, 1)))

    def settle(self, starts: Starts, limit: int, keeps_ash: bool) -> Outcomes:
        kernel = _checked_kernel(
            self._gpu, self._grid, self._rule, takes_boards=not isinstance(starts, Seeds)
        )
        return _settle(self._gpu, kernel, self._grid, starts, limit, keeps_ash)


def checked_batches(device: Device, grid: Grid, rule: TwoStateRule) -> CudaBatches:
    """Check the kernel for seeds now, while `auto` can still take the CPU. That for boards waits for them."""
    _checked_kernel(device, grid, rule, takes_boards=False)
    return CudaBatches(device, grid, rule)


def _settle(gpu: Device, kernel: Kernel, grid: Grid, starts: Starts, limit: int, keeps_ash: bool) -> Outcomes:
    words, threshold = kernel_input(starts)
    results = np.empty((len(starts), 3), np.int32)
    ash = np.empty((len(starts) * keeps_ash, 2, grid.height, word_count(grid.width)), np.uint64)
    buffers: list[Buffer] = [gpu.allocate(max(8, array.nbytes)) for array in (words, results, ash)]
    gpu.upload(buffers[0], words)
    blocks = min(ceil_div(32 * len(starts), BLOCK_THREADS), _BLOCKS_PER_SM * gpu.properties.multiprocessors)
    work = buffers[0], *ints(len(starts)), np.uint64(threshold), *ints(limit)
    drawn = zeros(gpu, 4)
    kernel(blocks, (*work, drawn, *buffers[1:], *ints(keeps_ash)))
    gpu.download(buffers[1], results)
    if keeps_ash:
        gpu.download(buffers[2], ash)
    stable_at, period, population = results.T.astype(np.int64)
    return Outcomes(stable_at, period, population, ash)


@cache
def _checked_kernel(device: Device, grid: Grid, rule: TwoStateRule, *, takes_boards: bool) -> Kernel:
    """Compile, then run a few soups beside numpy, so that a faulty compiler or GPU is never silent."""
    kernel = device.compile(batch_source(rule.by_parity, grid, takes_boards), "batch")
    for density in (0.03, 0.4):  # under most rules, one that settles at once and one that does not
        seeds, oracle = Seeds(np.ones(1, np.uint64), density), NumpyEngine(grid, rule)
        start = Boards(seeds.packed(grid.box), grid.box) if takes_boards else seeds
        found = _settle(device, kernel, grid, start, _TRIAL_LIMIT, keeps_ash=True)
        stable_at, period = int(found.stable_at[0]), int(found.period[0])
        oracle.cells.write(Bitmap(grid.box, start.packed(grid.box)[0]), mode="replace")
        oracle.step(stable_at if period else _TRIAL_LIMIT)
        is_right = found.population[0] == oracle.cells.population()
        for generations in (0, period) if period else ():
            oracle.step(generations)
            is_right &= np.array_equal(oracle.cells.read(grid.box).words, found.ash[0, 0])
        if not is_right:
            raise self_check_failure(device, f"The kernel for {grid} soups under {rule} gave wrong cells")
    return kernel
