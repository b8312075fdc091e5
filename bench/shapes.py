"""Time the CUDA planner's choices beside its predictions. It needs a GPU.

python -m bench.shapes [--states]
"""

import argparse
import sys
from dataclasses import replace

from bench.sass import describe
from bench.timing.case import SOUP
from bench.timing.requirements import first_gpu
from bench.timing.samples import seconds_for
from gpulife.backends.cuda.device import Device
from gpulife.backends.cuda.engine import CudaEngine
from gpulife.backends.cuda.planning.larger_plan import Sums
from gpulife.backends.cuda.planning.march_plan import March, variants
from gpulife.backends.cuda.planning.planner import (
    Choice,
    best_of_each_kernel,
    finalists,
    ranked,
    seconds_per_generation,
)
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.cells.geometry import bands
from gpulife.cells.topology import Grid
from gpulife.errors import EngineError, GpulifeError
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE, Rule

TILE_KERNELS = 6
MANY_STATES = "/2/3", "WireWorld", "LifeHistory"
_CHECKED_GENERATIONS = 96
_BEST_FEW = 3


def _engine_with(choice: Choice, grid: Grid, rule: Rule, device: Device) -> CudaEngine:
    return CudaEngine(grid, rule, device, choose=lambda *_: choice)


def _name(choice: Choice) -> str:
    if isinstance(choice, March | Sums):
        return f"{describe(choice)}, blocks an SM: {choice.blocks_per_sm}"
    lanes = f", {choice.lanes} lanes" if isinstance(choice, Tiling) else ""
    return f"{describe(choice)}{lanes}, depth {choice.depth}"


def sweep(device: Device, side: int, seconds_each: float = 0.02, rule: Rule = LIFE) -> None:
    """Time every march, its variants and the best of the rest. Each must give the first one's cells."""
    grid = Grid(side, side, "torus")
    problem = Problem.of(grid, device.properties, rule)
    job = f"{grid}" if rule == LIFE else f"{grid} of {rule}"
    choices, favourites = [*ranked(problem), *variants(problem)], finalists(problem)
    tiles = best_of_each_kernel([choice for choice in choices if not isinstance(choice, March)])
    del tiles[TILE_KERNELS if rule == LIFE else 1 :]  # there is not the time to compile more for each rule
    print(f"{job} on {device.properties.name}, in 1e12 cell updates/s. * marks what a first use would time.")
    print(f"{'':55}predicted  measured")
    expected, rates = None, {}
    for choice in (each for each in choices if isinstance(each, March) or each in tiles + favourites):
        engine, predicted = _engine_with(choice, grid, rule, device), seconds_per_generation(problem, choice)
        engine.cells.fill(replace(SOUP, states=rule.soup_states))
        engine.step(_CHECKED_GENERATIONS)
        found = engine.cells.population(), engine.cells.read(next(bands(grid.box)))
        expected = expected or found
        if found[0] != expected[0] or found[1].differences(expected[1]).population():
            raise EngineError(f"{choice} and {choices[0]} give different cells on {job}.")
        generations = choice.depth * max(1, round(seconds_each / predicted / choice.depth))
        measured = min(seconds_for(engine.step, generations) for _ in range(3)) / generations
        del engine
        rates[choice] = side**2 / predicted / 1e12, side**2 / measured / 1e12
        mark = "*" if choice in favourites else " "
        print(f"{mark} {_name(choice):53}{rates[choice][0]:9.2f}  {rates[choice][1]:8.2f}", flush=True)
    for rank, choice in enumerate(sorted(rates, key=lambda choice: -rates[choice][1]), 1):
        if rank <= _BEST_FEW or choice == choices[0]:
            role = (
                ", the planner's first"
                if choice == choices[0]
                else ", not tuned" * (choice not in favourites)
            )
            predicted, measured = rates[choice]
            print(
                f"{job}, rank {rank}: {measured:.1f}e12 measured, {predicted:.1f}e12 predicted,",
                f"{_name(choice)}{role}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", action="store_true", help="time rules of many states rather than Life")
    if parser.parse_args().states:
        for spelling in MANY_STATES:
            sweep(first_gpu(), 32768, rule=parse_rule(spelling))
    else:
        for size in (65536, 16384, 8192, 4096):  # the headline's first, in case time runs out
            sweep(first_gpu(), size)


if __name__ == "__main__":
    try:
        main()
    except GpulifeError as error:
        sys.exit(str(error))
