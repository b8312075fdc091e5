"""Keeps one request for a frame standing with the simulation, for whatever is now in view."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Protocol

import numpy as np

from gpulife.render.viewport import Render, Shades, Viewport
from gpulife.viewer.simulation import Simulation


class Transfer(Protocol):
    """The way from an engine to wherever shades are shown."""

    def begin(self, viewport: Viewport) -> Callable[[], None]:
        """Make room. What this returns renders into it, on the simulation's thread, or is never called."""

    def finish(self, viewport: Viewport) -> None:
        """Take delivery."""


class HostTransfer:
    def __init__(
        self,
        render: Render,
        deliver: Callable[[Shades], None],
        allocate: Callable[[int], Shades] = lambda size: np.empty(size, np.uint8),
    ) -> None:
        """`deliver` must be done with the shades when it returns."""
        self._render, self._deliver, self._allocate = render, deliver, allocate
        self._memory = np.empty(0, np.uint8)

    def begin(self, viewport: Viewport) -> Callable[[], None]:
        if self._memory.size < viewport.size:
            self._memory = self._allocate(with_room_to_grow(viewport.size))
        return partial(self._render, viewport, self._shades(viewport))

    def finish(self, viewport: Viewport) -> None:
        self._deliver(self._shades(viewport))

    def _shades(self, viewport: Viewport) -> Shades:
        return self._memory[: viewport.size].reshape(viewport.shape)


def with_room_to_grow(size: int) -> int:
    """Add a margin to a buffer's size, or a window that is being stretched would allocate for every frame."""
    return size + size // 4


class Feed:
    def __init__(self, simulation: Simulation, transfer: Transfer) -> None:
        self._simulation, self._transfer = simulation, transfer
        self.viewport: Viewport | None = None  # of the frame last delivered
        self._version = 0
        self._asked: tuple[Viewport, Future[int]] | None = None

    def update(self, wanted: Viewport) -> bool:
        """Ask for that view without waiting, and tell whether a frame was delivered."""
        self._simulation.raise_any_failure()
        delivered = False
        if self._asked:
            viewport, outcome = self._asked
            if delivered := outcome.done():
                self._transfer.finish(viewport)
                self.viewport, self._version = viewport, outcome.result()
            elif viewport == wanted or not outcome.cancel():
                return False
        in_hand = self._version if self.viewport == wanted else None
        self._asked = wanted, self._simulation.request_frame(self._transfer.begin(wanted), in_hand)
        return delivered
