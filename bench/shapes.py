"""Time every choice of the CUDA planner beside its prediction. Needs a card.

python -m bench.shapes
"""

import sys

from bench.speed import seconds_for
from gpulife.engines.cuda.cupy_device import open_card
from gpulife.engines.cuda.device import Device
from gpulife.engines.cuda.engine import CudaEngine
from gpulife.engines.cuda.planner import Planner
from gpulife.engines.soup import Soup
from gpulife.errors import GpulifeError
from gpulife.geometry import Grid
from gpulife.rules.circuit import circuit_for
from gpulife.rules.rule import LIFE


def sweep(device: Device, side: int, seconds_each: float = 0.05) -> None:
    grid = Grid(side, side, "torus")
    planner = Planner(grid, device.card, circuit_for(LIFE).gates_per_word)
    print(f"{grid} on {device.card.name}, in 1e12 cell updates/s")
    print("words  depth  blocks/SM  band rows  predicted  measured")
    for choice in planner.ranked():
        (words, depth), predicted = choice.shape, planner.seconds_per_generation(choice)
        engine = CudaEngine(grid, LIFE, device, choice)
        engine.fill(Soup.of(0.3, seed=1))
        generations = depth * max(1, round(seconds_each / predicted / depth))
        measured = min(seconds_for(engine.step, generations) for _ in range(3)) / generations
        print(
            f"{words:5}  {depth:5}  {choice.blocks_per_sm:9}  {planner.plan(choice).band_rows:9}  "
            f"{side**2 / predicted / 1e12:9.2f}  {side**2 / measured / 1e12:8.2f}"
        )


if __name__ == "__main__":
    try:
        for size in (4096, 16384, 65536):
            sweep(open_card(0), size)
    except GpulifeError as error:
        sys.exit(str(error))
