"""Every engine and variant of one, behind one way to make a World."""

import contextlib
import math
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

from gpulife import World
from gpulife.backends.cpu.backend import CpuBackend
from gpulife.backends.cpu.target import INSTRUCTION_SETS, runnable_here
from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.backends.cuda.planning.larger_plan import Sums
from gpulife.backends.cuda.planning.march_plan import best_march
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.backends.cuda.planning.walk_plan import Walk
from gpulife.backends.selection import BACKENDS
from gpulife.errors import TooLargeError, UnavailableError
from tests.emulator import Emulator, needs_emulator

_KERNELS = {
    "4x8": lambda work: best_march(work, 4, 8),
    "2x16": lambda work: best_march(work, 2, 16),
    "tiles": lambda work: Tiling(rows=6, lanes=4, depth=32),
}
_WALKS = dict(zip(_KERNELS, (Walk(6, 8), Walk(24, 8), Walk(6, 4)), strict=True))  # for rules with no circuit
_SUMS = dict(zip(_KERNELS, (Sums(4, 1), Sums(2, 4), Sums(2, 1)), strict=True))  # for Larger than Life


def slow(parameter):
    return pytest.param(*parameter.values, marks=[*parameter.marks, pytest.mark.slow])


# These run the kernels for large grids at any size.
CPUS = [
    pytest.param(
        f"cpu:{isa.name}", marks=pytest.mark.skipif(isa not in runnable_here(), reason=f"no {isa.name} here")
    )
    for isa in INSTRUCTION_SETS
]
BEST_CPU = f"cpu:{runnable_here()[0].name}"
SMALL_CPUS = [pytest.param(f"{each.values[0]}:small", marks=each.marks) for each in CPUS]
EMULATED = [pytest.param(f"emulated:{kernel}", marks=needs_emulator) for kernel in _KERNELS]
GPUS = [
    pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", *(f"cuda:{kernel}" for kernel in _KERNELS))
]
FAST = ["cpu", *CPUS, *EMULATED, *GPUS]
# The plane has one kernel for a GPU.
PLANES = [*CPUS, pytest.param("emulated", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)]
ALL = ["numpy", *FAST]


def mostly_slow(engines):
    """Leave to the slow tests the variants that run the same generator or kernel as another."""
    rest = [each for each in (*CPUS, EMULATED[1]) if each.values != (BEST_CPU,)]
    return [slow(each) if each in rest else each for each in engines]


MOSTLY_SLOW_CPUS = mostly_slow(CPUS)


@cache
def why_no_gpu():
    try:
        open_gpu(0)
    except UnavailableError as error:
        return str(error)
    return None


@cache
def emulator(multiprocessors=2):
    return Emulator(multiprocessors)


def gpu_is(device):
    """Inject a cuda back end on that device."""
    return patch.dict(BACKENDS, cuda=lambda hardware: CudaBackend(device))


def wrapping(name, wrap):
    """Inject a back end that is made from the present one of that name."""
    present = BACKENDS[name]
    return patch.dict(BACKENDS, {name: lambda hardware: wrap(present(hardware))})


class WithoutRoomForTwoBuffers:
    def __init__(self, backend):
        self.name, self.row_buffer, self.device_memory = (
            backend.name,
            backend.row_buffer,
            backend.device_memory,
        )

    def grid(self, grid, rule):
        raise TooLargeError


@contextlib.contextmanager
def using(engine, in_place=False):
    """Inject that engine's back end, and give the name to pass to World."""
    name, _, variant = engine.partition(":")
    with contextlib.ExitStack() as stack:
        if name == "emulated":
            name = "cuda"
            stack.enter_context(gpu_is(emulator()))
        if variant and name == "cuda":

            def choose(device, rule, problem, buffers):
                if problem.radius:
                    return _SUMS[variant]
                return _WALKS[variant] if problem.tree else _KERNELS[variant](problem)

            stack.enter_context(wrapping(name, lambda backend: CudaBackend(backend.gpu, choose)))
        elif variant:
            isa_name, _, kernel = variant.partition(":")
            (isa,) = (isa for isa in INSTRUCTION_SETS if isa.name == isa_name)
            stack.enter_context(patch.dict(BACKENDS, cpu=lambda hardware: CpuBackend(hardware.cores, isa)))
            shortest = 1 if kernel == "small" else math.inf
            stack.enter_context(patch("gpulife.backends.cpu.engine.shortest_small_step", lambda *_: shortest))
        if in_place:
            stack.enter_context(wrapping(name, WithoutRoomForTwoBuffers))
        yield name


def world_on(engine, in_place=False, **arguments):
    if "width" in arguments and arguments.get("edges") != "infinite":
        arguments.setdefault("algorithm", "dense")  # or a test of a dense kernel might leave it for tiles
    elif ":" not in arguments.get("rule", ""):
        arguments.setdefault("algorithm", "tiled")  # and one of the tiles might leave them for HashLife
    with using(engine, in_place) as name:
        return World(engine=name, **arguments)


def soup_pair(engine, density=0.4, seed=1, in_place=False, **arguments):
    """Return the same soup on an engine and on numpy."""
    worlds = world_on(engine, in_place, **arguments), world_on("numpy", **arguments)
    for world in worlds:
        world.randomize(density, seed)
    return worlds


def assert_same(world, oracle):
    np.testing.assert_array_equal(world.to_numpy(), oracle.to_numpy())
    assert world.generation == oracle.generation
    assert world.population == oracle.population
    assert world.bounding_box == oracle.bounding_box


def picture(text):
    return np.array([[cell == "O" for cell in row] for row in text.split()], np.uint8)


def trimmed(cells):
    rows, columns = np.nonzero(cells)
    return (
        cells[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] if len(rows) else cells[:0, :0]
    )
