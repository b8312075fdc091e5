"""Small grids, each run from its soup until it settles, by the thousand and without Python.

A core, or a warp, holds one soup at a time and draws the next when it is done. It compares each generation,
cell for cell, with two others:

- The one two before. That finds the periods 1 and 2, which nearly all soups end in, at the moment they begin.
- One that is saved at ever longer intervals, and last at the limit. That finds any other period, but not
  where it began: for that the soup is run again, beside a copy of itself that is one period ahead.

A soup's rows are dealt out in equal stretches to a vector's lanes, or a warp's, so that the rows above and
below lie in the same lane. Where the height does not come out even, the last lanes go round the torus again.
"""

import contextlib
from typing import NamedTuple, Protocol

from gpulife.bitmap import Words
from gpulife.engines.selection import checked_options, loading_llvmlite, notice_once
from gpulife.errors import EngineError, UnavailableError
from gpulife.geometry import Grid
from gpulife.rules.rule import Rule
from gpulife.tiles import Numbers

UNSETTLED = -1  # in place of a generation
SHORTEST_INTERVAL = 256  # between saves: a glider's period on a torus of 64x64

_FEWEST_CELLS_FOR_A_CARD = (
    1 << 26
)  # in all the soups. The CPU does fewer in the time that a card takes to start


class Outcomes(NamedTuple):
    """A soup is settled if `stable_at + period` is within the limit. Otherwise its period is 0."""

    stable_at: Numbers
    period: Numbers
    population: Numbers  # at `stable_at`, or else at the limit
    ash: Words  # [soup, generation, row, word]: `stable_at` and the next. It is empty unless it was asked for


class Batches(Protocol):
    name: str
    device: str
    longest: int  # the highest limit that it takes

    def settle(self, keys: Words, threshold: int, limit: int, keeps_ash: bool) -> Outcomes:
        """The keys and the threshold are those of `Soup`."""


def open_batches(
    name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None, soups: int
) -> Batches | None:
    """None if the engine runs soups of that size one at a time."""
    prefers_cpu = device is None and soups * grid.width * grid.height < _FEWEST_CELLS_FOR_A_CARD
    threads, device = checked_options(name, threads, device)
    if name != "auto":
        return (
            _on_card(grid, rule, device)
            if name == "cuda"
            else _on_cpu(grid, rule, threads)
            if name == "cpu"
            else None
        )
    if not prefers_cpu:
        try:
            if batches := _on_card(grid, rule, device):
                return batches
        except EngineError as error:
            notice_once(f"Not using a GPU: {error}")
    with contextlib.suppress(UnavailableError):
        return _on_cpu(grid, rule, threads)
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
