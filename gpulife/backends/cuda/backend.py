"""The CUDA back end, on a real GPU or on anything else that is a Device."""

from typing import Any

from numpy.typing import NDArray

from gpulife.backends.arenas import Arenas
from gpulife.backends.batches import Batches
from gpulife.backends.boards import BoardStep
from gpulife.backends.cuda import tuning
from gpulife.backends.cuda.arenas import CudaArenas
from gpulife.backends.cuda.batches import checked_batches, fits_a_warp
from gpulife.backends.cuda.device import Device
from gpulife.backends.cuda.engine import Choose, CudaEngine, CudaRows
from gpulife.backends.cuda.host_boards import step_host_boards
from gpulife.backends.cuda.tile_store import CudaStore, checked_kernels
from gpulife.backends.engine import GridEngine, PlaneEngine, TreeEngine
from gpulife.backends.strips import DeviceMemory, RowBuffer, StripRequest
from gpulife.backends.tiled.engine import TiledPlane
from gpulife.backends.tiled.store import OpenStore, Store
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.errors import UnsupportedError
from gpulife.rules.rule import Rule, TwoStateRule


class CudaBackend:
    name = "cuda"

    def __init__(self, gpu: Device, choose: Choose = tuning.choose) -> None:
        self.gpu, self._choose = gpu, choose

    def device_memory(self) -> DeviceMemory:
        return DeviceMemory(self.gpu.identity, self.gpu.free_bytes())

    def grid(self, grid: Grid, rule: Rule) -> GridEngine:
        return CudaEngine(grid, rule, self.gpu, self._choose)

    def row_buffer(self, request: StripRequest) -> RowBuffer:
        return CudaRows(request, self.gpu, self._choose)

    def plane(self, rule: TwoStateRule, open_store: OpenStore) -> PlaneEngine:
        return TiledPlane(open_store)

    def tile_store(self, rule: TwoStateRule, capacity: int) -> Store:
        return CudaStore(capacity, self.gpu, checked_kernels(self.gpu, rule))

    def hashlife(self, rule: Rule, memory: int | None) -> TreeEngine:
        raise UnsupportedError("HashLife does not run on a GPU. Use the cpu engine, or another algorithm.")

    def batches(self, grid: Grid, rule: TwoStateRule) -> Batches:
        if not fits_a_warp(grid):
            raise UnsupportedError(f"A {grid} soup does not fit a warp's registers.")
        return checked_batches(self.gpu, grid, rule)

    def arenas(self, box: Box, rule: TwoStateRule, traces: bool) -> Arenas:
        if traces:
            raise UnsupportedError("A GPU's arenas do not find where a soup settled.")
        return CudaArenas(self.gpu, rule)

    def step_boards(self, step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
        return step_host_boards(self.gpu, step, source, target)
