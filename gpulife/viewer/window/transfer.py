"""Frames on their way to OpenGL. A GPU writes them straight into its buffer, if it can."""

import contextlib
import time
from collections.abc import Callable
from functools import partial

from vispy.gloo import gl

from gpulife.backends.cuda.device import Buffer, Device, SharedBuffer
from gpulife.errors import EngineError, notices
from gpulife.render.painting import rendered
from gpulife.render.themes import Palette
from gpulife.universes.gpu_cells import cells_on_a_gpu
from gpulife.viewer.feed import HostTransfer, Transfer, with_room_to_grow
from gpulife.viewer.rendering import Renderer, View
from gpulife.viewer.window.screen import PIXEL_UNPACK_BUFFER, Screen

_SECONDS_BETWEEN_LEVELS = 0.25


class WindowTransfer:
    """It is for the thread whose OpenGL context is current, and chooses a route for each frame."""

    def __init__(self, renderer: Renderer, screen: Screen) -> None:
        self._renderer, self._screen, self.route = renderer, screen, ""
        self._plain = HostTransfer(renderer, screen.upload)
        self._pinned: HostTransfer | None = None
        self._interop: _Interop | None = None
        self._chosen: Transfer = self._plain

    def begin(self, view: View) -> Callable[[], None]:
        self._chosen, self.route = self._plain, ""
        if cells := cells_on_a_gpu(view.universe):
            if not self._pinned:
                self._pinned = HostTransfer(self._renderer, self._screen.upload, cells.gpu.allocate_pinned)
                self._interop = _Interop(cells.gpu, self._screen)
            if self._interop and not view.theme.shows_activity:  # which compares frames on the host
                try:
                    self._chosen, self.route = self._interop, "OpenGL interop"
                    return self._interop.begin(view)
                except EngineError as error:
                    cause = error.__cause__ or error
                    notices.warning(
                        "Frames go through the host, since CUDA cannot reach OpenGL here (%s).", cause
                    )
                    with contextlib.suppress(EngineError):
                        self.close()
            self._chosen, self.route = self._pinned, "pinned copy"
        return self._chosen.begin(view)

    def finish(self, view: View) -> Palette:
        return self._chosen.finish(view)

    def close(self) -> None:
        """Unregister the OpenGL buffer. No frame may be under way."""
        interop, self._interop = self._interop, None
        if interop:
            interop.close()


class _Interop:
    def __init__(self, gpu: Device, screen: Screen) -> None:
        self._gpu, self._screen = gpu, screen
        self._name, self._size = gl.glCreateBuffer(), 0
        self._shared: SharedBuffer | None = None
        self._mapped: Buffer | None = None
        self._coloured: tuple[View | None, float] = None, 0.0  # and until when its palette will do

    def begin(self, view: View) -> Callable[[], None]:
        return partial(self._render, view, self._map(view.viewport.size))

    def _render(self, view: View, shades: Buffer) -> None:
        cells = cells_on_a_gpu(view.universe)  # each step may leave them in the other buffer
        assert cells
        cells.render_on_gpu(view.viewport, shades)
        # Only the host knows the densities in view. While the world runs, it looks a few times a second.
        if view != self._coloured[0] or view.is_paused or time.perf_counter() > self._coloured[1]:
            inside = view._replace(viewport=view.seen)
            self._palette = inside.palette(
                rendered(view.seen, view.universe.render) if view.stretches else None
            )
            self._coloured = view, time.perf_counter() + _SECONDS_BETWEEN_LEVELS

    def finish(self, view: View) -> Palette:
        self._unmap()
        self._screen.upload_from_buffer(self._name, view.viewport.shape)
        return self._palette

    def close(self) -> None:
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
