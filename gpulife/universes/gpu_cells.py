"""Reach the cells of a grid that lies on a GPU, for work that stays there."""

from gpulife.backends.cuda.cells import GpuCells
from gpulife.universes.dense import DenseUniverse
from gpulife.universes.universe import Universe


def cells_on_a_gpu(universe: Universe) -> GpuCells | None:
    cells = universe.engine.cells if isinstance(universe, DenseUniverse) else None
    return cells if isinstance(cells, GpuCells) else None
