"""Open an engine by name. `auto` takes the fastest that works, and says why it passed over the others."""

import contextlib
from collections.abc import Iterator
from functools import cache

from gpulife.cores import MAX_THREADS, usable_cores
from gpulife.engines.protocol import Engine
from gpulife.engines.strips import Share
from gpulife.errors import EngineError, InputError, TooLargeError, UnavailableError, notices, quote
from gpulife.geometry import Grid, whole_number
from gpulife.rules.rule import Rule

ENGINES = ("cuda", "cpu", "numpy")
# Up to here the CPU steps a generation in about the time of one round trip to a card, and a hundred
# thousand in the time that a card takes to start.
LARGEST_SMALL_GRID = 1024 * 1024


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


def open_engine(name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None) -> Engine:
    prefers_cpu = device is None and grid.width * grid.height <= LARGEST_SMALL_GRID
    threads, device = checked_options(name, threads, device)
    if name != "auto":
        return _open(name, grid, rule, threads, device)
    if prefers_cpu:
        with contextlib.suppress(UnavailableError):
            engine = _open("cpu", grid, rule, threads, device)
            notice_once("Not using a GPU: On a grid this small, the CPU starts sooner.")
            return engine
    try:
        return _open("cuda", grid, rule, threads, device)
    except (EngineError, TooLargeError) as error:
        notice_once(f"Not using a GPU: {error}")
    try:
        return _open("cpu", grid, rule, threads, device)
    except UnavailableError as error:
        notice_once(f"Using the slow numpy engine: {error}")
    return _open("numpy", grid, rule, threads, device)


@cache
def notice_once(message: str) -> None:
    notices.warning("%s", message)


def _open(name: str, grid: Grid, rule: Rule, threads: int, device: int) -> Engine:
    if name == "cuda":
        from gpulife.engines.cuda.cupy_device import open_card

        card = open_card(device)
        from gpulife.engines.cuda.engine import CudaEngine

        with contextlib.suppress(TooLargeError):
            return CudaEngine(grid, rule, card)
        from gpulife.engines.cuda.strip import CudaStrip

        return CudaStrip(grid, rule, card, Share((0, grid.height)), in_place=True)
    if name == "cpu":
        with loading_llvmlite():
            from gpulife.engines.cpu.engine import CpuEngine
        with contextlib.suppress(TooLargeError):
            return CpuEngine(grid, rule, threads)
        from gpulife.engines.cpu.strip import CpuStrip

        return CpuStrip(grid, rule, threads, Share((0, grid.height)), in_place=True)
    from gpulife.engines.numpy import NumpyEngine

    return NumpyEngine(grid, rule)
