"""Time the engines beside numpy, and check the speed and memory targets. Exits 1 if one is missed.

python -m bench.speed
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

from gpulife import World

REPEATS = 7
_SECONDS_PER_TIMING = 0.25


def median_rates(worlds: dict[str, World]) -> dict[str, float]:
    """Cell updates a second on a soup. Repeats are interleaved, so that a busy moment is shared out."""
    generations = {name: _warm_up(world) for name, world in worlds.items()}
    rates: dict[str, list[float]] = {name: [] for name in worlds}
    for _ in range(REPEATS):
        for name, world in worlds.items():
            seconds = seconds_for(world.step, generations[name])
            rates[name].append(world.width * world.height * generations[name] / seconds)
    for name, found in rates.items():
        low, middle, high = (pick(found) / 1e9 for pick in (min, statistics.median, max))
        print(f"  {name:34}{middle:12,.2f}e9   ({low:,.2f} to {high:,.2f})   {worlds[name].device}")
    return {name: statistics.median(found) for name, found in rates.items()}


def seconds_for(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def _warm_up(world: World) -> int:
    """Returns a number of generations that is long enough to time."""
    world.randomize(seed=1)
    generations = 1 if world.engine == "numpy" else 48  # whole passes at every depth
    world.step(generations)
    while seconds_for(world.step, generations) < _SECONDS_PER_TIMING:
        generations *= 2
    return generations


def _check(name: str, figure: float, low: float = 0, high: float = float("inf")) -> bool:
    met = low <= figure <= high
    target = f"at least {low}" if low else f"at most {high}"
    print(f"  {name:52}{figure:10,.2f}   {target}: {'met' if met else 'MISSED'}")
    return met


def _against_numpy(engines: list[str]) -> list[bool]:
    print("Life on a 4096x4096 torus, in cell updates/s:")
    worlds = {engine: World(width=4096, height=4096, engine=engine) for engine in ("numpy", *engines)}
    worlds["cpu, one thread"] = World(width=4096, height=4096, engine="cpu", threads=1)
    for world in worlds.values():
        world.randomize(seed=1)
        world.step(17)
        if not np.array_equal(world.to_numpy(), worlds["numpy"].to_numpy()):
            sys.exit(f"{world} differs from numpy, so its time does not count.")
    rates = median_rates(worlds)
    return [
        _check(f"{name} / numpy", rates[name] / rates["numpy"], low=100)
        for name in ("cpu", "cpu, one thread")
    ]


def _large_grids(engine: str, side: int) -> list[bool]:
    print(f"{side}x{side} on the {engine} engine:")
    rates = median_rates(
        {
            "torus": World(width=side, height=side, engine=engine),
            "ragged torus": World(width=side + 1, height=side, engine=engine),
            "dead edges": World(width=side, height=side, edges="dead", engine=engine),
            "torus, B3678/S34678": World(width=side, height=side, rule="B3678/S34678", engine=engine),
        }
    )
    names = ("ragged torus", "dead edges") if engine == "cuda" else ()
    return [_check(f"time with {name} / torus", rates["torus"] / rates[name], high=1.1) for name in names]


def _command(arguments: str) -> tuple[float, int]:
    """The seconds and the peak memory, in bytes, of a whole gpulife process."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "gpulife", *arguments.split()]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"gpulife {arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _whole_commands() -> list[bool]:
    print("Whole commands:")
    results = []
    for arguments, limit in (("--help", 0.3), ("run glider --size 64 -g 100", 1.0)):
        seconds = statistics.median(_command(arguments)[0] for _ in range(REPEATS))
        results.append(_check(f"gpulife {arguments}, seconds", seconds, high=limit))
    peak = _command("run --size 64k -g 32 --engine cpu")[1]
    return [*results, _check("gpulife run --size 64k --engine cpu, peak GiB", peak / 2**30, high=1.5)]


def main() -> None:
    results = _whole_commands()  # first, because a child's peak memory starts from its parent's
    has_card = World(width=64, height=64).engine == "cuda"
    results += _against_numpy(["cpu", "cuda"] if has_card else ["cpu"])
    results += _large_grids("cpu", 16384)
    if has_card:
        results += _large_grids("cuda", 65536)
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
