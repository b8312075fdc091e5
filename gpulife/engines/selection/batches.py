"""An engine for batches of small soups."""

import contextlib

from gpulife.engines.batches import Batches
from gpulife.engines.selection.common import checked_options, loading_llvmlite, unless_the_card_fails
from gpulife.errors import UnavailableError
from gpulife.geometry import Grid
from gpulife.rules.rule import Rule

# In all the soups. The CPU does fewer in the time that a card takes to start.
_FEWEST_CELLS_FOR_A_CARD = 1 << 26


def open_batches(
    name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None, soups: int
) -> Batches | None:
    """None if the engine runs soups of that size one at a time."""
    cores, card = checked_options(name, threads, device)
    if name == "cuda":
        return _on_card(grid, rule, card)
    if name != "auto":
        return _on_cpu(grid, rule, cores) if name == "cpu" else None
    prefers_cpu = device is None and soups * grid.width * grid.height < _FEWEST_CELLS_FOR_A_CARD
    if not prefers_cpu and (batches := unless_the_card_fails(lambda: _on_card(grid, rule, card))):
        return batches
    with contextlib.suppress(UnavailableError):
        return _on_cpu(grid, rule, cores)
    return None


def _on_card(grid: Grid, rule: Rule, device: int) -> Batches | None:
    from gpulife.engines.cuda.cupy_device import open_card

    card = open_card(device)
    from gpulife.engines.cuda.batches import checked_batches, fits_a_warp

    return checked_batches(card, grid, rule) if fits_a_warp(grid) else None


def _on_cpu(grid: Grid, rule: Rule, threads: int) -> Batches | None:
    with loading_llvmlite():
        from gpulife.engines.cpu.batches import CpuBatches, fits_the_cache
        from gpulife.engines.cpu.target import best_here
    return CpuBatches(grid, rule, best_here(), threads) if fits_the_cache(grid) else None
