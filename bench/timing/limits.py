"""Measure the machine's own limits. Each probe returns one timing, as a rate.

The gate limit is in cell updates a second: the bits that three-input gates put out, over 8 gates a cell.
Bandwidth is in bytes a second, those read plus those written.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bench.timing.requirements import source_text
from bench.timing.samples import Probe, seconds_for
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function
from gpulife.backends.cpu.target import compile_here, runnable_here
from gpulife.backends.cpu.threads import map_unordered
from gpulife.backends.cuda.device import BLOCK_THREADS, Device, ints
from gpulife.backends.cuda.sources import gate_source
from gpulife.rules.rule import LIFE

GATES_PER_CELL = 8
CELLS_PER_BYTE_MOVED = 4  # by a stepper that reads and writes each packed cell once a generation
CHAINS, ROUNDS = 12, 40
_AND_THEN_XOR = 0x6A  # two operations, where there is no vpternlog


def generate_gates() -> Function:
    """Generate `gates(vectors, turns)`, which runs CHAINS independent chains of gates in registers."""
    isa = runnable_here()[0]
    code = Function("gates", 2, isa.vector_bytes)
    logic, (vectors, turns) = Logic(code, isa, LIFE), code.arguments
    a, b, *starts = (code.load(vectors + 64 * k, code.vector) for k in range(2 + CHAINS))
    chains = [code.variable(start) for start in starts]
    with code.loop(0, turns):
        for chain in chains:
            chain.value = logic.gate(_AND_THEN_XOR, logic.newest(chain.value), a, b)
    for k, chain in enumerate(chains):
        code.store(vectors + 64 * (2 + k), chain.value)
    code.give_back(0)
    return code


@cache
def _gates() -> Any:
    return compile_here(generate_gates(), runnable_here()[0])


def cpu_gates(threads: int, seconds: float) -> Probe:
    gates, turns = _gates(), max(1, round(seconds * 4e8))
    bits = 8 * runnable_here()[0].vector_bytes * CHAINS * turns

    def one_thread(seed: int) -> float:
        vectors = np.random.default_rng(seed).integers(256, size=64 * (2 + CHAINS), dtype=np.uint8)
        return bits / GATES_PER_CELL / seconds_for(gates, vectors.ctypes.data, turns)

    def all_threads() -> float:
        return (
            threads * bits / GATES_PER_CELL / seconds_for(map_unordered, one_thread, range(threads), threads)
        )

    return all_threads if threads > 1 else lambda: one_thread(0)


def cpu_bandwidth(threads: int, size: int) -> Probe:
    source, target = np.ones((2, threads, size // threads), np.uint8)

    def copy(part: int) -> None:
        np.copyto(target[part], source[part])

    return lambda: 2 * source.nbytes / seconds_for(map_unordered, copy, range(threads), threads)


def gpu_source() -> str:
    return gate_source(CHAINS=CHAINS, ROUNDS=ROUNDS) + source_text("timing/limits.cu")


def gpu_gates(device: Device, seconds: float) -> Probe:
    gpu, kernel = device.properties, device.compile(gpu_source(), "gates")
    blocks_per_sm = 8
    blocks = blocks_per_sm * gpu.multiprocessors
    turns = max(1, round(seconds * gpu.clock_hz / (2 * blocks_per_sm * CHAINS * ROUNDS)))
    arguments = device.allocate(4 * blocks * BLOCK_THREADS), *ints(turns)
    cells = 32 * blocks * BLOCK_THREADS * CHAINS * ROUNDS * turns / GATES_PER_CELL
    return lambda: cells / _seconds_on(device, lambda: kernel(blocks, arguments), launches=1)


def gpu_bandwidth(device: Device, size: int) -> Probe:
    kernel, launches = device.compile(gpu_source(), "copy"), 10
    blocks = size // (16 * BLOCK_THREADS)
    buffers = device.allocate(size), device.allocate(size)
    device.upload(buffers[0], np.random.default_rng(0).integers(1 << 63, size=size // 8))
    return lambda: 2 * size * launches / _seconds_on(device, lambda: kernel(blocks, buffers), launches)


def _seconds_on(device: Device, launch: Callable[[], None], launches: int) -> float:
    def run() -> None:
        for _ in range(launches):
            launch()
        device.synchronize()

    device.synchronize()
    return seconds_for(run)
