"""What this machine has, and whether each engine gives the right cells on it."""

import platform
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpulife import __version__
from gpulife.cores import usable_cores
from gpulife.engines.cuda.cupy_device import installation
from gpulife.engines.selection import ENGINES
from gpulife.errors import EngineError, TooLargeError, UnavailableError
from gpulife.loading import load
from gpulife.memory import free_host_memory
from gpulife.world import World

_TRIALS = (
    ("B3/S23", 1024, "torus"),
    ("B3/S23", 1001, "torus"),
    ("B36/S23", 1001, "dead"),
    ("B3/S23", 50, "infinite"),
)
_TIMED_SIDES = {"cuda": 32768, "cpu": 4096, "numpy": 1024}
_TIMED_SECONDS = 0.2


def diagnose(threads: int | None, device: int | None) -> dict[str, Any]:
    cuda = installation()
    return {
        "gpulife": __version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cores": usable_cores(),
        "free_memory_bytes": free_host_memory()[0],
        "cuda": cuda,
        "engines": {
            name: _examine(name, partial(World, engine=name, threads=threads, device=device))
            for name in ENGINES
        },
        "warnings": version_warnings(cuda),
    }


def version_warnings(cuda: dict[str, Any]) -> list[str]:
    nvrtc, driver = cuda["nvrtc"], cuda["driver"]
    if cuda["cupy"] and not nvrtc:
        return [
            "CuPy cannot find NVRTC, which compiles the kernels. gpulife's cuda12 and cuda13 extras bring it."
        ]
    if nvrtc and driver and [*map(int, nvrtc.split("."))] > [*map(int, driver.split("."))]:
        return [
            f"NVRTC {nvrtc} is newer than the driver's CUDA {driver}. If kernels fail to load, update the "
            f"driver, or run: pip install 'cuda-toolkit[cudart,nvrtc]=={driver}.*'"
        ]
    return []


def _examine(name: str, new_world: Callable[..., World]) -> dict[str, Any]:
    findings = dict.fromkeys(("status", "reason", "device", "timed_size", "cell_updates_per_second"))
    try:
        if name == "numpy":
            _check_published_value()
        else:
            _check_against_numpy(new_world)
        world = _largest_world(new_world, _TIMED_SIDES[name])
        timing = {"device": world.device, "timed_size": world.width, "cell_updates_per_second": _rate(world)}
    except UnavailableError as error:
        return findings | {"status": "unavailable", "reason": str(error)}
    except (EngineError, TooLargeError) as error:
        return findings | {"status": "failed", "reason": str(error)}
    return findings | {"status": "ok"} | timing


def _check_published_value() -> None:
    world = load("diehard", width=64, height=64, engine="numpy")
    world.step(129)
    alive_at_129 = world.population
    world.step()
    if not alive_at_129 or world.population:
        raise EngineError("Diehard does not vanish at generation 130.")


def _check_against_numpy(new_world: Callable[..., World]) -> None:
    for rule, width, edges in _TRIALS:
        worlds = [
            make(width=width, height=201, rule=rule, edges=edges)
            for make in (new_world, partial(World, engine="numpy"))
        ]
        for world in worlds:
            world.randomize(0.35, seed=1)
            world.step(49)
        if not np.array_equal(worlds[0].to_numpy(), worlds[1].to_numpy()):
            raise EngineError(
                f"Its cells differ from numpy's for {rule} on {width}x201, {edges}. Please report this."
            )


def _largest_world(new_world: Callable[..., World], side: int) -> World:
    try:
        return new_world(width=side, height=side)
    except TooLargeError:
        return new_world(width=side // 4, height=side // 4)


def _rate(world: World) -> float:
    world.randomize(seed=1)
    generations = 48
    while True:
        world._prepare(generations)
        start = time.perf_counter()
        world.step(generations)
        seconds = time.perf_counter() - start
        if seconds > _TIMED_SECONDS:
            return world._space.area * generations / seconds
        generations *= 2
