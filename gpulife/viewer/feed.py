"""Keeps one request for a frame standing with the simulation, for whatever is now in view."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol

import numpy as np

from gpulife.render.camera import Camera
from gpulife.render.themes import Palette, Theme
from gpulife.render.viewport import Shades
from gpulife.universes.universe import Universe
from gpulife.viewer.rendering import Renderer, View
from gpulife.viewer.simulation import Simulation

# Cells are rendered this far past the edges, in windows, where the camera may get ahead of the engine.
_BORDER_WHILE_MOVING, _BORDER_WHILE_SLOW, _BORDER_OF_A_SLOW_CLOSE_UP = 0.125, 0.5, 1
_MOVING_SECONDS = 0.5
_CLOSE_UP_ZOOM = 3


class Transfer(Protocol):
    """The way from an engine to wherever shades are shown."""

    def begin(self, view: View) -> Callable[[], None]:
        """Make room. What this returns renders into it, on the simulation's thread, or is never called."""

    def finish(self, view: View) -> Palette:
        """Take delivery, and return the frame's colours."""


class HostTransfer:
    def __init__(
        self,
        renderer: Renderer,
        deliver: Callable[[Shades], None],
        allocate: Callable[[int], Shades] = lambda size: np.empty(size, np.uint8),
    ) -> None:
        """`deliver` must be done with the shades when it returns."""
        self._renderer, self._deliver, self._allocate = renderer, deliver, allocate
        self._memory = np.empty(0, np.uint8)

    def begin(self, view: View) -> Callable[[], None]:
        def render() -> None:
            self._palette = self._renderer.render(view, self._shades(view))

        if self._memory.size < view.viewport.size:
            self._memory = self._allocate(with_room_to_grow(view.viewport.size))
        return render

    def finish(self, view: View) -> Palette:
        self._deliver(self._shades(view))
        return self._palette

    def _shades(self, view: View) -> Shades:
        return self._memory[: view.viewport.size].reshape(view.viewport.shape)


def with_room_to_grow(size: int) -> int:
    """Add a margin to a buffer's size, or a window that is being stretched would allocate for every frame."""
    return size + size // 4


class Feed:
    def __init__(self, simulation: Simulation, transfer: Transfer, longest_side: float = np.inf) -> None:
        """A frame gets a border only if its sides would then have at most `longest_side` blocks."""
        self._simulation, self._transfer, self._longest_side = simulation, transfer, longest_side
        self.view: View | None = None  # of the frame last delivered
        self.palette: Palette
        self._version, self._moved_at = 0, -_MOVING_SECONDS
        self._camera: Camera | None = None
        self._asked: tuple[View, Future[int]] | None = None

    def update(self, universe: Universe, camera: Camera, theme: Theme) -> bool:
        """Ask for that view without waiting, and tell whether a frame was delivered."""
        self._simulation.raise_any_failure()
        wanted = View.of(universe, camera, theme, self._border(camera), self._simulation.is_paused)
        delivered = False
        if self._asked:
            view, outcome = self._asked
            if delivered := outcome.done():
                self.view, self.palette, self._version = view, self._transfer.finish(view), outcome.result()
            elif view == wanted or not outcome.cancel():
                return False
        in_hand = self._version if self.view == wanted else None
        self._asked = wanted, self._simulation.request_frame(self._transfer.begin(wanted), in_hand)
        return delivered

    def _border(self, camera: Camera) -> float:
        now = time.perf_counter()
        self._moved_at = now if self._camera not in (None, camera) else self._moved_at
        self._camera, border = camera, _BORDER_WHILE_MOVING * (now - self._moved_at < _MOVING_SECONDS)
        if self._simulation.is_slow:
            border = _BORDER_OF_A_SLOW_CLOSE_UP if camera.zoom >= _CLOSE_UP_ZOOM else _BORDER_WHILE_SLOW
        return (
            border
            if (1 + 2 * border) * max(camera.size) / camera.zoom.numerator + 2 <= self._longest_side
            else 0
        )
