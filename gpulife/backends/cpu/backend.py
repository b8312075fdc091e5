"""The CPU back end. What only the plane or batches need is imported when they are first asked for."""

from typing import Any

from numpy.typing import NDArray

from gpulife.backends.arenas import Arenas
from gpulife.backends.batches import Batches
from gpulife.backends.boards import BoardStep
from gpulife.backends.cpu.boards import step_boards
from gpulife.backends.cpu.engine import CpuEngine, CpuRows, TwoStateEngine
from gpulife.backends.cpu.small_grid import fits_the_cache
from gpulife.backends.cpu.target import InstructionSet, best_here
from gpulife.backends.engine import GridEngine, PlaneEngine, TreeEngine
from gpulife.backends.strips import RowBuffer, StripRequest
from gpulife.backends.tiled.store import OpenStore, Store
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.errors import UnsupportedError
from gpulife.rules.rule import Rule, TwoStateRule


class CpuBackend:
    name = "cpu"

    def __init__(self, threads: int, isa: InstructionSet | None = None) -> None:
        self._threads, self._isa = threads, isa or best_here()

    def device_memory(self) -> None:
        return None

    def grid(self, grid: Grid, rule: Rule) -> GridEngine:
        if isinstance(rule, TwoStateRule):
            return TwoStateEngine(grid, rule, self._threads, self._isa)
        return CpuEngine(grid, rule, self._threads, self._isa)

    def row_buffer(self, request: StripRequest) -> RowBuffer:
        return CpuRows(request, self._threads, self._isa)

    def plane(self, rule: TwoStateRule, open_store: OpenStore) -> PlaneEngine:
        from gpulife.backends.tiled.engine import TiledPlane

        return TiledPlane(open_store)

    def tile_store(self, rule: TwoStateRule, capacity: int) -> Store:
        from gpulife.backends.cpu.tile_store import CpuStore

        return CpuStore(capacity, rule.by_parity, self._isa, self._threads)

    def hashlife(self, rule: Rule, memory: int | None) -> TreeEngine:
        from gpulife.backends.cpu.hashlife.engine import HashLife

        return HashLife(rule, self._isa, memory)

    def batches(self, grid: Grid, rule: TwoStateRule) -> Batches:
        from gpulife.backends.cpu.batches import CpuBatches

        if not fits_the_cache(grid):
            raise UnsupportedError(f"A {grid} soup does not fit a core's cache.")
        return CpuBatches(grid, rule, self._isa, self._threads)

    def arenas(self, box: Box, rule: TwoStateRule, traces: bool) -> Arenas:
        from gpulife.backends.cpu.arenas.runner import CpuArenas

        return CpuArenas(box, rule, traces, self._isa, self._threads)

    def step_boards(self, step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
        return step_boards(step, source, target, self._isa, self._threads)
