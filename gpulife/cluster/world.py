"""A World whose grid is shared by the ranks."""

from gpulife.cluster.engine import open_spread
from gpulife.cluster.team import current_team
from gpulife.engines.protocol import Engine
from gpulife.geometry import Grid
from gpulife.world import World


class SpreadWorld(World):
    def _open_engine(self, name: str, grid: Grid, threads: int | None, device: int | None) -> Engine:
        return open_spread(current_team(), name, grid, self._rule, threads, device)
