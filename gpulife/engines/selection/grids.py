"""An engine for a bounded grid, or for one rank's strip of it."""

import contextlib
from typing import Any

from gpulife.engines.protocol import Engine
from gpulife.engines.selection.common import (
    checked_options,
    loading_llvmlite,
    notice_once,
    unless_the_card_fails,
)
from gpulife.engines.strips import Share
from gpulife.errors import TooLargeError, UnavailableError
from gpulife.geometry import Grid
from gpulife.rules.rule import Rule

# Up to here the CPU steps a generation in about the time of one round trip to a card, and a hundred
# thousand in the time that a card takes to start.
LARGEST_SMALL_GRID = 1024 * 1024


def prefers_cpu(grid: Grid, device: int | None) -> bool:
    return device is None and grid.width * grid.height <= LARGEST_SMALL_GRID


def open_engine(name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None) -> Engine:
    cores, card = checked_options(name, threads, device)

    def named(name: str) -> Engine:
        if name == "numpy":
            from gpulife.engines.numpy import NumpyEngine

            return NumpyEngine(grid, rule)
        engine: Engine = open_packed(name, grid, rule, cores, card)
        return engine

    if name != "auto":
        return named(name)
    if prefers_cpu(grid, device):
        with contextlib.suppress(UnavailableError):
            return named("cpu")
    if on_card := unless_the_card_fails(lambda: named("cuda")):
        return on_card
    try:
        return named("cpu")
    except UnavailableError as error:
        notice_once(f"Using the slow numpy engine: {error}")
    return named("numpy")


def open_packed(
    name: str,
    grid: Grid,
    rule: Rule,
    threads: int,
    device: int,
    share: Share | None = None,
    shape: Any = None,
) -> Any:
    """The cuda or cpu engine: in two buffers if they fit, and else in place. With a `share`, for a strip."""
    whole: Any
    strip: Any
    if name == "cuda":
        from gpulife.engines.cuda.cupy_device import open_card

        hardware: Any = open_card(device)
        from gpulife.engines.cuda.engine import CudaEngine
        from gpulife.engines.cuda.strip import CudaStrip

        whole, strip = CudaEngine, CudaStrip
    else:
        with loading_llvmlite():
            from gpulife.engines.cpu.engine import CpuEngine
            from gpulife.engines.cpu.strip import CpuStrip
        whole, strip, hardware = CpuEngine, CpuStrip, threads
    with contextlib.suppress(TooLargeError):
        if share:
            return strip(grid, rule, hardware, share, in_place=False, shape=shape)
        return whole(grid, rule, hardware)
    return strip(grid, rule, hardware, share or Share((0, grid.height)), in_place=True, shape=shape)
