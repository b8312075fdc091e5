"""What this machine has, and whether each engine gives the right cells on it."""

import importlib.metadata
import platform
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpulife.api.world import World, load, universe_of
from gpulife.backends.cuda.cupy_device import installation
from gpulife.backends.selection import BACKENDS
from gpulife.errors import EngineError, TooLargeError, UnavailableError
from gpulife.system.packages import __version__, install_command, pip_command
from gpulife.system.resources import free_host_memory, usable_cores

_TRIALS = (
    ("B3/S23", 1024, "torus", "dense"),
    ("B3/S23", 6001, "torus", "dense"),  # too wide for the CPU's kernel for small grids
    ("B36/S23", 1001, "dead", "dense"),
    ("B3/S23", 301, "torus", "tiled"),
    ("B3/S23", 50, "infinite", "tiled"),
)
_EXTRAS = {"mpi": "mpi4py", "notebook": "anywidget", "video": "av"}
_TIMED_SIDES, _USUAL_TIMED_SIDE = {"cuda": 32768, "numpy": 1024}, 4096
_TIMED_SECONDS = 0.2


def diagnose(threads: int | None, device: int | None) -> dict[str, Any]:
    cuda = installation()
    engines = {
        name: _examine(name, partial(World, engine=name, threads=threads, device=device)) for name in BACKENDS
    }
    return {
        "gpulife": __version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "cores": usable_cores(),
        "free_memory_bytes": free_host_memory()[0],
        "cuda": cuda,
        "extras": {extra: _version_of(package) for extra, package in _EXTRAS.items()},
        "engines": engines,
        "warnings": version_warnings(cuda, has_failed=engines["cuda"]["status"] == "failed"),
    }


def _version_of(package: str) -> str | None:
    """Find a package's version without importing it, which for mpi4py would start MPI."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def version_warnings(cuda: dict[str, Any], has_failed: bool) -> list[str]:
    nvrtc, driver = ([*map(int, cuda[key].split("."))] if cuda[key] else [] for key in ("nvrtc", "driver"))
    if cuda["cupy"] and not nvrtc:
        extra = "cuda12" if driver[:1] == [12] else "cuda13"
        return [f"CuPy cannot find NVRTC, which compiles the kernels. Run {install_command(extra)}"]
    # CuPy compiles to machine code, which an older driver of the same major version should load.
    if has_failed and nvrtc[:1] == driver[:1] and nvrtc > driver:
        command = pip_command(f"cuda-toolkit[cudart,nvrtc]=={cuda['driver']}.*")
        return [
            f"NVRTC {cuda['nvrtc']} is newer than the driver's CUDA {cuda['driver']}, perhaps too new. "
            f"Update the driver, or run {command}"
        ]
    return []


def _examine(name: str, new_world: Callable[..., World]) -> dict[str, Any]:
    findings = dict.fromkeys(("status", "reason", "device", "timed_size", "cell_updates_per_second"))
    try:
        if name == "numpy":
            _check_published_value()
        else:
            _check_against_numpy(new_world)
        world = _largest_world(new_world, _TIMED_SIDES.get(name, _USUAL_TIMED_SIDE))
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
    for rule, width, edges, algorithm in _TRIALS:
        worlds = [
            make(width=width, height=201, rule=rule, edges=edges)
            for make in (partial(new_world, algorithm=algorithm), partial(World, engine="numpy"))
        ]
        for world in worlds:
            world.randomize(0.35, seed=1)
            world.step(49)
        if not np.array_equal(worlds[0].to_numpy(), worlds[1].to_numpy()):
            raise EngineError(
                f"Its cells differ from numpy's for {rule} on {width}x201, {edges}, {algorithm}. "
                "Please report this."
            )


def _largest_world(new_world: Callable[..., World], side: int) -> World:
    try:
        return new_world(width=side, height=side, algorithm="dense")
    except TooLargeError:
        return new_world(width=side // 4, height=side // 4, algorithm="dense")


def _rate(world: World) -> float:
    world.randomize(seed=1)
    generations = 48
    while True:
        universe_of(world).prepare(generations)
        start = time.perf_counter()
        world.step(generations)
        seconds = time.perf_counter() - start
        if seconds > _TIMED_SECONDS:
            return universe_of(world).area * generations / seconds
        generations *= 2
