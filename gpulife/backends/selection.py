"""What choosing an engine is like for grids, the plane and batches of soups alike.

An engine for a bounded grid, or for one rank's strip of it.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar

from gpulife.backends.protocol import Engine
from gpulife.backends.strips import Share
from gpulife.cells.topology import Grid
from gpulife.errors import (
    EngineError,
    InputError,
    TooLargeError,
    UnavailableError,
    notices,
    quote,
    whole_number,
)
from gpulife.rules.rule import Rule
from gpulife.system.resources import MAX_THREADS, usable_cores

Opened = TypeVar("Opened")

ENGINES = ("cuda", "cpu", "numpy")


def checked_options(name: str, threads: int | None, device: int | None) -> tuple[int, int]:
    if name != "auto" and name not in ENGINES:
        raise InputError(f"The engine must be auto, cuda, cpu or numpy, not {quote(name)}.")
    return (
        usable_cores() if threads is None else whole_number("number of threads", threads, 1, MAX_THREADS),
        0 if device is None else whole_number("device", device, 0),
    )


@contextlib.contextmanager
def loading_llvmlite() -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError) as error:
        raise UnavailableError(f"llvmlite fails to load ({error}). Install it with pip.") from error


@cache
def notice_once(message: str) -> None:
    notices.warning("%s", message)


def unless_the_gpu_fails(open_it: Callable[[], Opened], if_too_large: str | None = None) -> Opened | None:
    """`if_too_large` is for a caller that tries again and again, and would give new figures each time."""
    try:
        return open_it()
    except (EngineError, TooLargeError) as error:
        notice_once(f"Not using a GPU: {(isinstance(error, TooLargeError) and if_too_large) or error}")
    return None


# Up to here the CPU steps a generation in about the time of one round trip to a GPU, and a hundred
# thousand in the time that a GPU takes to start.
LARGEST_SMALL_GRID = 1024 * 1024


def prefers_cpu(grid: Grid, device: int | None) -> bool:
    return device is None and grid.width * grid.height <= LARGEST_SMALL_GRID


def open_engine(name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None) -> Engine:
    cores, gpu = checked_options(name, threads, device)

    def named(name: str) -> Engine:
        if name == "numpy":
            from gpulife.backends.numpy.engines import NumpyEngine

            return NumpyEngine(grid, rule)
        engine: Engine = open_packed(name, grid, rule, cores, gpu)
        return engine

    if name != "auto":
        return named(name)
    if prefers_cpu(grid, device):
        with contextlib.suppress(UnavailableError):
            return named("cpu")
    if on_gpu := unless_the_gpu_fails(lambda: named("cuda")):
        return on_gpu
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
        from gpulife.backends.cuda.cupy_device import open_gpu

        hardware: Any = open_gpu(device)
        from gpulife.backends.cuda.engine import CudaEngine
        from gpulife.backends.cuda.strip import CudaStrip

        whole, strip = CudaEngine, CudaStrip
    else:
        with loading_llvmlite():
            from gpulife.backends.cpu.engine import CpuEngine
            from gpulife.backends.cpu.strip import CpuStrip
        whole, strip, hardware = CpuEngine, CpuStrip, threads
    with contextlib.suppress(TooLargeError):
        if share:
            return strip(grid, rule, hardware, share, in_place=False, shape=shape)
        return whole(grid, rule, hardware)
    return strip(grid, rule, hardware, share or Share((0, grid.height)), in_place=True, shape=shape)
