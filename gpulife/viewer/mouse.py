"""Clicking, dragging and the wheel. Positions are in the picture's pixels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpulife.cells.geometry import Box, are_inside
from gpulife.render.camera import Pair
from gpulife.viewer.controls import Controls
from gpulife.viewer.editing import Stroke
from gpulife.viewer.navigation import Map
from gpulife.viewer.overlays import place_of_map

_WOBBLE_POINTS = 3  # a hand moves this far during a click


class Mouse:
    def __init__(self, controls: Controls) -> None:
        self._controls, self._navigator = controls, controls.navigator
        self._position = self._pressed_at = self._dragged_to = (0, 0)
        self._held: str | None = None
        self._drag: Callable[[Pair, Pair], None] | None = None  # given where from and where to
        self._click: Callable[[], None] | None = None  # for a release before any drag
        self._turned = 0.0  # a touchpad scrolls in fractions of a notch

    def press(self, button: str, shifted: bool, takes_focus: bool = False) -> None:
        """A click that only `takes_focus` from elsewhere toggles no cell."""
        if self._held:
            return
        controls, self._held, self._click = self._controls, button, None
        self._pressed_at = self._dragged_to = self._position
        shown = self._navigator.shown_map
        if shown and are_inside(self._place_of(shown), *self._position):
            self._drag = partial(self._steer_by, shown)
        elif button == "middle":
            self._drag = self._pan
        elif controls.pasting:
            self._drag, self._click = self._pan, partial(controls.put_down, keeps=shifted)
        elif button == "right" or shifted or controls.tool == "draw":
            self._drag = partial(self._draw, Stroke(self._controls.state))
        elif controls.tool == "select":
            self._drag, self._click = self._select, controls.deselect
        else:
            self._drag, self._click = self._pan, None if takes_focus else self._toggle
        if not self._click:
            self._drag(self._position, self._position)

    def release(self, button: str) -> None:
        if button == self._held:
            if self._click:
                self._click()
            self._held = self._drag = self._click = None

    def move(self, position: Pair) -> None:
        self._position = position
        self._controls.pointer = (
            position if are_inside(Box(0, 0, *self._controls.camera.size), *position) else None
        )
        distance = max(abs(now - then) for now, then in zip(position, self._pressed_at, strict=True))
        if self._drag and (not self._click or distance > _WOBBLE_POINTS * self._navigator.scale):
            self._drag(self._dragged_to, position)
            self._dragged_to, self._click = position, None

    def leave(self) -> None:
        self._controls.pointer = None

    def turn_wheel(self, notches: float) -> None:
        self._turned += notches
        if steps := int(self._turned):
            self._turned -= steps
            self._navigator.zoom_by(steps, self._position)

    def _pan(self, start: Pair, end: Pair) -> None:
        self._navigator.pan(start[0] - end[0], start[1] - end[1])

    def _select(self, start: Pair, end: Pair) -> None:
        camera = self._controls.camera
        box, (across, down) = camera.cells_under(self._pressed_at, end), camera.topology.axes
        # A torus that is rolled by part of a cell shows that cell at both ends.
        self._controls.selection = box._replace(
            width=min(box.width, across.length or box.width),
            height=min(box.height, down.length or box.height),
        )

    def _toggle(self) -> None:
        if self._controls.simulation.is_paused:
            self._draw(Stroke(self._controls.state), self._pressed_at, self._pressed_at)
        else:
            self._controls.simulation.say("Pause first, and then a click toggles a cell")

    def _draw(self, stroke: Stroke, start: Pair, end: Pair) -> None:
        controls = self._controls
        if controls.camera.zoom < 1:
            return controls.simulation.say("Zoom in to draw: a pixel holds several cells")
        pixels = max(abs(end[0] - start[0]), abs(end[1] - start[1]))
        line = np.linspace(start, end, pixels + 1).round().astype(int).tolist()
        if cells := [cell for cell in dict.fromkeys(map(controls.camera.cell_at, line)) if cell]:
            controls.command(partial(controls.editor.draw, stroke, cells))

    def _place_of(self, shown: Map) -> Box:
        return place_of_map(self._controls.camera, shown, self._navigator.scale)

    def _steer_by(self, shown: Map, start: Pair, end: Pair) -> None:
        place = self._place_of(shown)
        pixel = end[0] - place.x, end[1] - place.y
        self._navigator.centre_on(shown.camera.cells_under(pixel, pixel))
