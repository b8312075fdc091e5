"""A World whose grid is shared by the ranks."""

from gpulife.api.world import World
from gpulife.backends.protocol import Engine
from gpulife.cells.topology import Grid
from gpulife.distributed.communicator import current_communicator
from gpulife.distributed.engine import open_spread


class SpreadWorld(World):
    def _open_engine(self, name: str, grid: Grid, threads: int | None, device: int | None) -> Engine:
        return open_spread(current_communicator(), name, grid, self._rule, threads, device)
