"""One generation of a grid on a GPU: a layer of cells, or a stack of them for many states."""

from collections.abc import Callable

from gpulife.backends.cuda import rendering
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.problem import GHOST_CELLS
from gpulife.backends.cuda.states import StateKernels, checked_state_kernels
from gpulife.backends.engine import Stats
from gpulife.backends.layered import LayeredCells
from gpulife.backends.strips import DeviceMemory
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.geometry import Box
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.soup import Soup
from gpulife.render.viewport import FULL, Shades, Viewport
from gpulife.system.resources import WORKING_ROOM, refuse_if_over
from gpulife.system.signals import deferred_signals


def require_room(gpu: Device, job: str, size: int, share: DeviceMemory | None = None) -> None:
    free, place = gpu.free_bytes(), gpu.properties.name
    if share and share.sharers > 1:
        free, place = min(free, share.free_bytes), f"each of the {share.sharers} ranks on {place}"
    refuse_if_over(job, size + WORKING_ROOM, free, place, "Use a smaller grid or the cpu engine.")


class CudaCells:
    def __init__(self, layout: Layout, buffer: Buffer) -> None:
        self.layout, self.buffer, self.gpu = layout, buffer, layout.device
        self.ghosts_good_for = 0  # generations

    @property
    def layers(self) -> list["CudaCells"]:
        return [self]

    def refresh_ghosts(self) -> None:
        self.layout.refresh_ghosts(self.buffer)
        self.ghosts_good_for = GHOST_CELLS

    def fill(self, soup: Soup) -> None:
        self.ghosts_good_for = 0
        self.layout.fill(self.buffer, soup)

    def population(self) -> int:
        return self.stats().population

    def bounding_box(self) -> Box | None:
        return self.stats().box

    def stats(self, against: "CudaCells | None" = None) -> Stats:
        return self.layout.stats(self.buffer, (against or self).buffer)

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        rendering.count_in_blocks(self.layout, self.buffer, box, side, counts)

    def is_laid_out_like(self, other: object) -> bool:
        return isinstance(other, CudaCells) and self.form == other.form

    @property
    def form(self) -> tuple[Device, int, int]:
        return self.gpu, self.layout.words, self.layout.row_bytes

    def copy(self) -> "CudaCells":
        grid = self.layout.grid
        require_room(self.gpu, f"A copy of the {grid} grid", size := self.layout.layer_bytes)
        twin = CudaCells(self.layout, self.gpu.allocate(size))
        twin.copy_from(self)
        return twin

    def copy_from(self, other: "CudaCells") -> None:
        self.ghosts_good_for = 0
        self.gpu.copy(other.buffer, self.buffer)

    def read(self, box: Box) -> Bitmap:
        return self.layout.read(self.buffer, box)

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        self.ghosts_good_for = 0
        self.layout.write(self.buffer, bitmap, mode)

    def write_on_gpu(self, box: Box, fill: Callable[[Buffer], None], mode: Mode) -> None:
        self.ghosts_good_for = 0
        self.layout.write_on_gpu(self.buffer, box, fill, mode)

    def render(self, viewport: Viewport, out: Shades) -> None:
        self.render_on_gpu(viewport, shades := self.layout.staging(out.size))
        self.gpu.download(shades, out)

    def render_on_gpu(self, viewport: Viewport, shades: Buffer) -> None:
        """Render into the GPU's own memory, and return when that is done."""
        layout = self.layout
        rendering.render(self.gpu, layout.grid, layout.words, self.buffer, viewport, shades, layout.groups)
        self.gpu.synchronize()


class CudaLayers(LayeredCells[CudaCells]):
    """The layers lie in one buffer, `pitch` bytes apart, so that a kernel can take them all."""

    def __init__(self, layout: Layout, buffer: Buffer, count: int, pitch: int) -> None:
        self.layout, self.buffer, self.gpu, self._pitch = layout, buffer, layout.device, pitch
        views = (self.gpu.view(buffer, layer * pitch, layout.layer_bytes) for layer in range(count))
        super().__init__(layout.grid, [CudaCells(layout, view) for view in views])

    @property
    def _kernels(self) -> StateKernels:
        return checked_state_kernels(self.gpu, self.layout.words, len(self.layers))

    @property
    def ghosts_good_for(self) -> int:
        return min(layer.ghosts_good_for for layer in self.layers)

    @ghosts_good_for.setter
    def ghosts_good_for(self, generations: int) -> None:
        for layer in self.layers:
            layer.ghosts_good_for = generations

    def refresh_ghosts(self) -> None:
        for layer in self.layers:
            layer.refresh_ghosts()

    def fill(self, soup: Soup) -> None:
        if soup.states == 2:
            super().fill(soup)
            return
        kernels, self.ghosts_good_for = self._kernels, 0
        with deferred_signals():  # until the higher layers are made, a cell may be in no state at all
            kernels.fill(self.layout, self.buffer, self._pitch, soup)

    def state_counts(self) -> Numbers:
        return self._kernels.count(self.layout, self.buffer, self._pitch)

    def copy(self) -> "CudaLayers":
        grid, count = self.layout.grid, len(self.layers)
        require_room(self.gpu, f"A copy of the {grid} grid", size := count * self.layout.layer_bytes)
        twin = CudaLayers(self.layout, self.gpu.allocate(size), count, self.layout.layer_bytes)
        twin.copy_from(self)
        return twin

    def read_on_gpu(self, box: Box, states: Buffer, highest: int = MOST_STATES - 1) -> None:
        """Queue the kernel that writes a byte for each cell."""
        self._kernels.read(self.layout, self.buffer, self._pitch, box, highest, states)

    def render(self, viewport: Viewport, out: Shades) -> None:
        self.render_on_gpu(viewport, shades := self.layout.staging(out.size))
        self.gpu.download(shades, out)

    def render_on_gpu(self, viewport: Viewport, shades: Buffer) -> None:
        """Render into the GPU's own memory, and return when that is done."""
        if viewport.glows:
            self.read_on_gpu(viewport.blocks, shades, FULL)
            self.gpu.synchronize()
        else:
            self.layers[0].render_on_gpu(viewport, shades)


GpuCells = CudaCells | CudaLayers


def cells_in(layout: Layout, buffer: Buffer, layers: int, pitch: int | None = None) -> GpuCells:
    """Return a buffer as cells. With no pitch, each layer starts where the one before ends."""
    if layers == 1:
        return CudaCells(layout, buffer)
    return CudaLayers(layout, buffer, layers, pitch or layout.layer_bytes)
