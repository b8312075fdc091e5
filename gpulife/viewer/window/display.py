"""Composes frames on a vispy canvas: the cells, the status line, messages and the list of keys."""

import time
from typing import Any

from gpulife.render.camera import Camera, Pair
from gpulife.viewer.clock import Meter
from gpulife.viewer.controls import Controls
from gpulife.viewer.feed import Feed, HostTransfer
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.status import Rows, status_rows
from gpulife.viewer.window import lettering
from gpulife.viewer.window.gpu_transfer import GpuTransfer
from gpulife.viewer.window.screen import Screen

STATUS_SECONDS = 0.1

# Cells are rendered this far past the edges, in windows, where the camera may get ahead of the engine.
_BORDER_WHILE_MOVING, _BORDER_WHILE_SLOW = 0.125, 0.5
_MOVING_SECONDS = 0.5
_FEW_FRAMES_A_SECOND = 25  # below this, the status line keeps up with every frame


class Display:
    def __init__(self, canvas: Any, simulation: Simulation, controls: Controls) -> None:
        self._canvas, self._simulation, self._controls = canvas, simulation, controls
        self.screen = screen = Screen(canvas)
        self._gpu = GpuTransfer.if_on_gpu(simulation.universe, screen)
        self._feed = Feed(simulation, self._gpu or HostTransfer(simulation.universe.render, screen.upload))
        self._frames = Meter()
        self._camera, self._moved_at = controls.camera, -_MOVING_SECONDS
        self._status: Rows = ()
        self._status_at = -STATUS_SECONDS
        self._drawn: object = None

    @property
    def engine_in_words(self) -> str:
        return f"cuda, {self._gpu.route}" if self._gpu else self._simulation.universe.engine.name

    def close(self) -> None:
        """Release the GPU's buffer. The simulation must have stopped."""
        if self._gpu:
            self._gpu.close()

    def invalidate(self) -> None:
        self._drawn = None

    def update(self, size: Pair, scale: float) -> bool:
        """Draw, if anything has changed. Never waits for the engine. Returns whether there were new cells."""
        now, controls = time.perf_counter(), self._controls
        self._size, self._scale = size, scale
        controls.update(lettering.above_status(size, scale) if controls.shows_status else size)
        camera, theme, message = controls.camera, controls.theme, self._simulation.message
        moved = camera != self._camera
        if moved:
            self._camera, self._moved_at = camera, now
        delivered = self._feed.update(camera.viewport(self._border(camera, now), glow=bool(theme.glow)))
        if delivered or moved:
            self._frames.add(now)
        self._refresh_status(now, overdue=delivered and self._frames.rate < _FEW_FRAMES_A_SECOND)
        wanted = size, scale, camera, theme, self._status, message, controls.shows_status, controls.shows_help
        if delivered or wanted != self._drawn:
            self._drawn = wanted
            self.draw()
            self._canvas.swap_buffers()
        return delivered

    def draw(self) -> None:
        """Into the back buffer."""
        screen, controls, message = self.screen, self._controls, self._simulation.message
        size, scale = self._size, self._scale
        camera, theme = controls.camera, controls.theme
        screen.clear(size[1], theme)
        if self._feed.viewport:
            screen.draw_cells(camera, theme, self._feed.viewport)
        if controls.shows_status:
            picture = lettering.status_bar(self._status, size[0], scale, theme)
            screen.draw_picture("status", picture, 0, camera.size[1])
        if message:
            picture, inset = lettering.panel(((message,),), scale, theme), round(8 * scale)
            screen.draw_picture("message", picture, inset, camera.size[1] - len(picture) - inset)
        if controls.shows_help:
            listing = tuple((each.label, each.meaning) for each in controls.bindings)
            picture = lettering.panel_within(listing, camera.size, scale, theme)
            x, y = (max(0, (camera.size[n] - picture.shape[1 - n]) // 2) for n in (0, 1))
            screen.draw_picture("help", picture, x, y)

    def _border(self, camera: Camera, now: float) -> float:
        if 2 * max(camera.size) + 2 > self.screen.largest_texture:
            return 0
        if self._simulation.is_slow:
            return _BORDER_WHILE_SLOW
        return _BORDER_WHILE_MOVING if now - self._moved_at < _MOVING_SECONDS else 0

    def _refresh_status(self, now: float, overdue: bool) -> None:
        """Update the status line now and then, since lettering takes the interpreter from the engine."""
        if overdue or now - self._status_at >= STATUS_SECONDS:
            universe, figures = self._simulation.universe, self._simulation.figures
            at_rest = figures.paused and now - self._moved_at > _MOVING_SECONDS
            self._status = status_rows(
                universe, figures, self.engine_in_words, 0 if at_rest else self._frames.rate
            )
            self._status_at = now
