"""Dragging, drawing and the wheel. Positions are in the picture's pixels."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gpulife.render.camera import Pair
from gpulife.viewer.controls import Controls
from gpulife.viewer.simulation import Simulation

if TYPE_CHECKING:
    from gpulife.api.world import World


class _Stroke:
    """As in Golly, it turns over the first cell that it touches, and sets the rest to match."""

    def __init__(self, world: "World") -> None:
        self._world = world
        self._ink: np.typing.NDArray[np.uint8] | None = None

    def mark(self, cells: list[Pair]) -> None:
        for x, y in cells:
            if self._ink is None:
                self._ink = 1 - self._world.read(x=x, y=y, width=1, height=1)
            self._world.place(self._ink, x=x, y=y)


class Mouse:
    def __init__(self, simulation: Simulation, controls: Controls) -> None:
        self._simulation, self._controls = simulation, controls
        self._position: Pair = (0, 0)
        self._held: str | None = None
        self._stroke: _Stroke | None = None
        self._turned = 0.0  # a touchpad scrolls in fractions of a notch

    def press(self, button: str, shifted: bool) -> None:
        if self._held:
            return
        if button == "right" or (button == "left" and (shifted or self._controls.pen_in_hand)):
            if self._controls.camera.zoom < 1:
                self._simulation.say("Zoom in to draw: a pixel holds several cells")
                return
            self._stroke = _Stroke(self._simulation.world)
        self._held = button
        self.move(self._position)

    def release(self, button: str) -> None:
        if button == self._held:
            self._held = self._stroke = None

    def move(self, position: Pair) -> None:
        before, self._position, camera = self._position, position, self._controls.camera
        if not self._stroke:
            if self._held:
                self._controls.pan(before[0] - position[0], before[1] - position[1])
        elif camera.zoom >= 1:
            pixels = max(abs(position[0] - before[0]), abs(position[1] - before[1]))
            line = np.linspace(before, position, pixels + 1).round().astype(int).tolist()
            if cells := [cell for cell in dict.fromkeys(map(camera.cell_at, line)) if cell]:
                self._simulation.command(partial(self._stroke.mark, cells))

    def turn_wheel(self, notches: float) -> None:
        self._turned += notches
        if steps := int(self._turned):
            self._turned -= steps
            self._controls.zoom_by(steps, self._position)
