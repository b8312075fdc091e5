"""Dragging, drawing and the wheel. Positions are in the picture's pixels."""

from functools import partial

import numpy as np

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern
from gpulife.render.camera import Pair
from gpulife.universes.universe import Universe
from gpulife.viewer.controls import Controls
from gpulife.viewer.simulation import Simulation


class _Stroke:
    """As in Golly, it turns over the first cell that it touches, and sets the rest to match."""

    def __init__(self, universe: Universe) -> None:
        self._universe = universe
        self._ink: PackedPattern | None = None

    def mark(self, cells: list[Pair]) -> None:
        for x, y in cells:
            if self._ink is None:
                dot = Bitmap.pack(1 - self._universe.read(Box(x, y, 1, 1)))
                self._ink = PackedPattern.of([dot])
            self._universe.place(self._ink, x, y)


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
            self._stroke = _Stroke(self._simulation.universe)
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
