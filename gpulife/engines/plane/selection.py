"""Open an engine for the plane by name. Under `auto`, a pattern moves to the card when it is busy enough."""

from functools import partial

from gpulife.engines.plane.oracle import NumpyPlane
from gpulife.engines.plane.protocol import PlaneEngine
from gpulife.engines.plane.store import Store
from gpulife.engines.plane.tiled import TiledPlane
from gpulife.engines.selection import checked_options, loading_llvmlite, notice_once
from gpulife.errors import EngineError, TooLargeError, UnavailableError
from gpulife.rules.rule import Rule

# A pass over fewer takes one core about as long as launching it takes a card. It is assumed, not measured.
FEWEST_TILES_FOR_A_CARD = 2048


def open_plane(name: str, rule: Rule, threads: int | None, device: int | None) -> PlaneEngine:
    fewest_tiles = FEWEST_TILES_FOR_A_CARD if device is None else 0
    threads, device = checked_options(name, threads, device)
    if name == "numpy":
        return NumpyPlane(rule)
    on_cpu, on_card = partial(_cpu_store, rule, threads), partial(_cuda_store, rule, device)
    if name != "auto":
        return TiledPlane(lambda capacity, awake: (on_cpu if name == "cpu" else on_card)(capacity))

    def on_either(capacity: int, awake: int) -> Store:
        if awake >= fewest_tiles:
            try:
                return on_card(capacity)
            except TooLargeError:
                notice_once("Not using a GPU: The pattern has outgrown its memory.")
            except EngineError as error:
                notice_once(f"Not using a GPU: {error}")
        return on_cpu(capacity)

    try:
        return TiledPlane(on_either)
    except UnavailableError as error:
        notice_once(f"Using the slow numpy engine: {error}")
    return NumpyPlane(rule)


def _cpu_store(rule: Rule, threads: int, capacity: int) -> Store:
    with loading_llvmlite():
        from gpulife.engines.cpu.plane_store import CpuStore
        from gpulife.engines.cpu.target import best_here
    return CpuStore(capacity, rule.phases, best_here(), threads)


def _cuda_store(rule: Rule, device: int, capacity: int) -> Store:
    from gpulife.engines.cuda.cupy_device import open_card

    card = open_card(device)
    from gpulife.engines.cuda.plane_store import CudaStore, checked_kernels

    return CudaStore(capacity, card, checked_kernels(card, rule))
