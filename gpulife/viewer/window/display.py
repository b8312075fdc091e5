"""Composes frames on a vispy canvas: the cells, and the controls over and below them."""

import time
from typing import Any

from gpulife.render.camera import Pair
from gpulife.viewer.controls import Controls
from gpulife.viewer.feed import Feed
from gpulife.viewer.keys import Keys
from gpulife.viewer.status import Rows, status_rows
from gpulife.viewer.window.gui import Gui
from gpulife.viewer.window.screen import Screen
from gpulife.viewer.window.transfer import WindowTransfer

STATUS_SECONDS = 0.05

_LAYOUTS_TO_SETTLE = 3  # Dear ImGui takes one event in a layout, and sizes a new window in the next


class Display:
    def __init__(self, canvas: Any, controls: Controls) -> None:
        self._canvas, self._controls, self.keys = canvas, controls, Keys(controls)
        self.screen, self.gui = Screen(canvas), Gui(controls, self.keys)
        self._transfer = WindowTransfer(controls.renderer, self.screen)
        self.feed = Feed(controls.simulation, self._transfer, self.screen.largest_texture)
        self._status: Rows = ((), ())
        self._status_at = -STATUS_SECONDS
        self._size, self._scale = canvas.physical_size, 1.0
        self._laid_out: object = None
        self._drawn: object = None

    @property
    def engine_in_words(self) -> str:
        name, route = self._controls.universe.engine.name, self._transfer.route
        return f"{name}, {route}" if route else name

    def close(self) -> None:
        """Release the GPU's buffer. The simulation must have stopped."""
        self._transfer.close()
        self.gui.close()

    def invalidate(self) -> None:
        self._laid_out = None

    def settle(self) -> None:
        """Let the controls take all the events that they have been given."""
        self._controls.update(self.gui.picture_size(self._size, self._scale))
        for _ in range(_LAYOUTS_TO_SETTLE):
            self.gui.lay_out(self._size, self._scale, self._controls.overlays(), self._status)
        self.invalidate()

    def update(self, size: Pair, scale: float) -> bool:
        """Draw, if anything has changed. Never waits for the engine. Returns whether there were new cells."""
        controls, self._size, self._scale = self._controls, size, scale
        controls.update(self.gui.picture_size(size, scale))
        delivered = self.feed.update(controls.universe, controls.camera, controls.theme)
        if (now := time.perf_counter()) - self._status_at >= STATUS_SECONDS:  # it takes time from the engine
            self._status, self._status_at = status_rows(controls, self.engine_in_words), now
        overlays = controls.overlays()
        state = (
            size,
            scale,
            self._status,
            controls.appearance,
            [(box, id(pixels)) for box, pixels, _ in overlays],
        )
        if is_new := state != self._laid_out:
            for _ in range(1 if self._laid_out else _LAYOUTS_TO_SETTLE):
                self.gui.lay_out(size, scale, overlays, self._status)
            self._laid_out = state
        if delivered or is_new or controls.camera != self._drawn:
            self._drawn = controls.camera
            self.draw()
            self._canvas.swap_buffers()
        return delivered

    def draw(self) -> None:
        """Draw into the back buffer."""
        camera, view = self._controls.camera, self.feed.view
        self.screen.clear(self._size[1], self._controls.theme)
        if view and view.universe.topology == camera.topology:
            self.screen.draw_cells(camera, self.feed.palette, view.viewport)
        self.gui.draw()
