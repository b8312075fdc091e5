"""Frames from a GPU: written straight into an OpenGL buffer or, failing that, copied through the host."""

import contextlib
from collections.abc import Callable
from functools import partial

from vispy.gloo import gl

from gpulife.backends.cuda.device import Buffer, Device, SharedBuffer
from gpulife.backends.cuda.engine import CudaCells
from gpulife.errors import EngineError, notices
from gpulife.render.viewport import Viewport
from gpulife.universes.dense import DenseUniverse
from gpulife.universes.universe import Universe
from gpulife.viewer.feed import HostTransfer, with_room_to_grow
from gpulife.viewer.window.screen import PIXEL_UNPACK_BUFFER, Screen


def _cells_on_gpu(universe: Universe) -> CudaCells | None:
    cells = universe.engine.cells if isinstance(universe, DenseUniverse) else None
    return cells if isinstance(cells, CudaCells) else None


class GpuTransfer:
    """It is for the thread whose OpenGL context is current."""

    def __init__(self, universe: Universe, gpu: Device, screen: Screen) -> None:
        self._universe, self._gpu, self._screen = universe, gpu, screen
        self._name, self._size = gl.glCreateBuffer(), 0
        self._shared: SharedBuffer | None = None
        self._mapped: Buffer | None = None
        self._through_host: HostTransfer | None = None

    @classmethod
    def if_on_gpu(cls, universe: Universe, screen: Screen) -> "GpuTransfer | None":
        cells = _cells_on_gpu(universe)
        return cls(universe, cells.gpu, screen) if cells else None

    def _render(self, viewport: Viewport, shades: Buffer) -> None:
        cells = _cells_on_gpu(self._universe)  # each step may leave them in the other buffer
        assert cells
        cells.render_on_gpu(viewport, shades)

    @property
    def route(self) -> str:
        return "pinned copy" if self._through_host else "OpenGL interop"

    def begin(self, viewport: Viewport) -> Callable[[], None]:
        if not self._through_host:
            try:
                return partial(self._render, viewport, self._map(viewport.size))
            except EngineError as error:
                cause = error.__cause__ or error
                notices.warning(
                    "Frames go through the host, since CUDA cannot reach OpenGL here (%s).", cause
                )
                with contextlib.suppress(EngineError):
                    self.close()
                allocate = self._gpu.allocate_pinned
                self._through_host = HostTransfer(self._universe.render, self._screen.upload, allocate)
        return self._through_host.begin(viewport)

    def finish(self, viewport: Viewport) -> None:
        if self._through_host:
            self._through_host.finish(viewport)
        else:
            self._unmap()
            self._screen.upload_from_buffer(self._name, viewport.shape)

    def close(self) -> None:
        """Unregister the OpenGL buffer. No frame may be under way."""
        self._unmap()
        shared, self._shared = self._shared, None
        if shared:
            shared.close()

    def _map(self, size: int) -> Buffer:
        if self._shared is None or self._size < size:
            self.close()  # OpenGL may not reallocate a buffer that is registered
            self._size = with_room_to_grow(size)
            gl.glBindBuffer(PIXEL_UNPACK_BUFFER, self._name)
            gl.glBufferData(PIXEL_UNPACK_BUFFER, self._size, gl.GL_STREAM_DRAW)
            gl.glBindBuffer(PIXEL_UNPACK_BUFFER, 0)
            self._shared = self._gpu.share(self._name)
        if self._mapped is None:
            self._mapped = self._shared.map()
        return self._mapped

    def _unmap(self) -> None:
        if self._shared and self._mapped is not None:
            self._mapped = None
            self._shared.unmap()
