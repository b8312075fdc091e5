"""An engine for batches of small soups."""

import contextlib

from gpulife.backends.batches import Batches
from gpulife.backends.selection import checked_options, loading_llvmlite, unless_the_gpu_fails
from gpulife.cells.topology import Grid
from gpulife.errors import UnavailableError
from gpulife.rules.rule import Rule

# In all the soups. The CPU does fewer in the time that a GPU takes to start.
_FEWEST_CELLS_FOR_A_GPU = 1 << 26


def open_batches(
    name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None, soups: int
) -> Batches | None:
    """None if the engine runs soups of that size one at a time."""
    cores, gpu = checked_options(name, threads, device)
    if name == "cuda":
        return _on_gpu(grid, rule, gpu)
    if name != "auto":
        return _on_cpu(grid, rule, cores) if name == "cpu" else None
    prefers_cpu = device is None and soups * grid.width * grid.height < _FEWEST_CELLS_FOR_A_GPU
    if not prefers_cpu and (batches := unless_the_gpu_fails(lambda: _on_gpu(grid, rule, gpu))):
        return batches
    with contextlib.suppress(UnavailableError):
        return _on_cpu(grid, rule, cores)
    return None


def _on_gpu(grid: Grid, rule: Rule, device: int) -> Batches | None:
    from gpulife.backends.cuda.cupy_device import open_gpu

    gpu = open_gpu(device)
    from gpulife.backends.cuda.batches import checked_batches, fits_a_warp

    return checked_batches(gpu, grid, rule) if fits_a_warp(grid) else None


def _on_cpu(grid: Grid, rule: Rule, threads: int) -> Batches | None:
    with loading_llvmlite():
        from gpulife.backends.cpu.batches import CpuBatches, fits_the_cache
        from gpulife.backends.cpu.target import best_here
    return CpuBatches(grid, rule, best_here(), threads) if fits_the_cache(grid) else None
