"""Every engine and variant of one, behind one way to make a World."""

import contextlib
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

from gpulife import World
from gpulife.backends.cpu.target import INSTRUCTION_SETS, runnable_here
from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.backends.cuda.planning.march_plan import best_march
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.errors import UnavailableError
from tests.emulator import Emulator, needs_emulator

_KERNELS = {
    "4x8": lambda work: best_march(work, 4, 8),
    "2x16": lambda work: best_march(work, 2, 16),
    "tiles": lambda work: Tiling(rows=6, lanes=4, depth=32),
}

CPUS = [
    pytest.param(
        f"cpu:{isa.name}", marks=pytest.mark.skipif(isa not in runnable_here(), reason=f"no {isa.name} here")
    )
    for isa in INSTRUCTION_SETS
]
EMULATED = [pytest.param(f"emulated:{kernel}", marks=needs_emulator) for kernel in _KERNELS]
GPUS = [
    pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", *(f"cuda:{kernel}" for kernel in _KERNELS))
]
FAST = CPUS + EMULATED + GPUS
# The plane has one kernel for a GPU.
PLANES = [*CPUS, pytest.param("emulated", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)]
ALL = ["numpy", *FAST]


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
    return patch("gpulife.backends.cuda.cupy_device.open_gpu", lambda index: device)


@contextlib.contextmanager
def using(engine):
    """Gives the name to pass to World."""
    name, _, variant = engine.partition(":")
    with contextlib.ExitStack() as stack:
        if name == "emulated":
            name = "cuda"
            stack.enter_context(gpu_is(emulator()))
        if variant and name == "cuda":

            def choose(device, rule, work, buffers):
                return _KERNELS[variant](work)

            stack.enter_context(patch("gpulife.backends.cuda.tuning.choose", choose))
        elif variant:
            only = [isa for isa in INSTRUCTION_SETS if isa.name == variant]
            stack.enter_context(patch("gpulife.backends.cpu.target.runnable_here", lambda: only))
        yield name


def world_on(engine, **arguments):
    with using(engine) as name:
        return World(engine=name, **arguments)


def soup_pair(engine, density=0.4, seed=1, **arguments):
    """The same soup on an engine and on numpy."""
    worlds = world_on(engine, **arguments), world_on("numpy", **arguments)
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
