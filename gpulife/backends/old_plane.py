"""An engine for the plane. Under `auto`, a pattern moves to the GPU when it is busy enough."""

import contextlib
from collections.abc import Callable
from functools import partial

from gpulife.backends.numpy.engines import NumpyPlane
from gpulife.backends.protocol import PlaneEngine
from gpulife.backends.selection import (
    checked_options,
    loading_llvmlite,
    notice_once,
    unless_the_gpu_fails,
)
from gpulife.backends.tiled.engine import TiledPlane
from gpulife.backends.tiled.store import Store
from gpulife.errors import EngineError, TooLargeError, UnavailableError
from gpulife.rules.rule import Rule

# A pass over fewer takes one core about as long as launching it takes a GPU. It is assumed, not measured.
FEWEST_TILES_FOR_A_GPU = 2048


def open_plane(name: str, rule: Rule, threads: int | None, device: int | None) -> PlaneEngine:
    fewest_tiles = FEWEST_TILES_FOR_A_GPU if device is None else 0
    threads, device = checked_options(name, threads, device)
    if name == "numpy":
        return NumpyPlane(rule)
    if name != "auto":
        on_one = _cpu_stores(rule, threads) if name == "cpu" else _cuda_stores(rule, device)
        return TiledPlane(lambda capacity, awake: on_one(capacity))
    try:
        on_cpu = _cpu_stores(rule, threads)
    except UnavailableError as error:
        with contextlib.suppress(EngineError, TooLargeError):
            return open_plane("cuda", rule, threads, device)
        notice_once(f"Using the slow numpy engine: {error}")
        return NumpyPlane(rule)

    def on_either(capacity: int, awake: int) -> Store:
        if awake < fewest_tiles:
            return on_cpu(capacity)
        on_gpu = unless_the_gpu_fails(
            lambda: _cuda_stores(rule, device)(capacity), if_too_large="The pattern is too large for it."
        )
        return on_gpu or on_cpu(capacity)

    return TiledPlane(on_either)


def _cpu_stores(rule: Rule, threads: int) -> Callable[[int], Store]:
    with loading_llvmlite():
        from gpulife.backends.cpu.target import best_here
        from gpulife.backends.cpu.tile_store import CpuStore
    return partial(CpuStore, rules=rule.by_parity, isa=best_here(), threads=threads)


def _cuda_stores(rule: Rule, device: int) -> Callable[[int], Store]:
    from gpulife.backends.cuda.cupy_device import open_gpu

    gpu = open_gpu(device)
    from gpulife.backends.cuda.tile_store import CudaStore, checked_kernels

    return partial(CudaStore, device=gpu, kernels=checked_kernels(gpu, rule))
