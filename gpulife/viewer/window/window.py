"""A real window: its events and its loop."""

import contextlib
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import glfw

from gpulife.render.camera import Pair
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import Universe
from gpulife.viewer.controls import Controls
from gpulife.viewer.scene import Scene
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.window.display import STATUS_SECONDS, Display
from gpulife.viewer.window.lettering import above_status
from gpulife.viewer.window.mouse import Mouse

_KEYS = {
    getattr(glfw, f"KEY_{name.upper()}"): name
    for name in ["enter", "escape", "left", "right", "up", "down", "f1", "f2", "f5"]
}
_KEYS[glfw.KEY_KP_ENTER] = "enter"
_BUTTONS = {
    glfw.MOUSE_BUTTON_LEFT: "left",
    glfw.MOUSE_BUTTON_RIGHT: "right",
    glfw.MOUSE_BUTTON_MIDDLE: "middle",
}


class Window:
    def __init__(self, canvas: Any, universe: Universe, scene: Scene) -> None:
        self._canvas, self._handle = canvas, glfw.get_current_context()
        self._simulation = Simulation(universe, scene, glfw.post_empty_event)
        size, scale = self._measure()
        picture = above_status(size, scale)
        camera = scene.camera(universe, picture, scale)
        self._controls = Controls(self._simulation, camera, scene.theme, may_zoom=not scene.fixes_zoom)
        self._display = Display(canvas, self._simulation, self._controls)
        self._mouse = Mouse(self._simulation, self._controls)
        self._events: deque[Callable[[], None]] = deque()
        self._key_is_repeating = False
        self._listen()

    def run(self) -> None:
        with contextlib.closing(self._display), self._simulation, deferred_signals() as deliver_signals:
            self._canvas.show()
            self._controls.greet()
            try:
                while not self._controls.wants_to_quit:
                    self._turn()
                    deliver_signals()
            finally:
                self._canvas.show(False)

    def _turn(self) -> None:
        """Draw, then sleep until there is news."""
        size, scale = self._measure()
        if min(size) > 0:  # a minimised window has no size
            self._display.update(size, scale)
        self._retitle()
        # vispy's own loop polls without rest. The timeout lets Python see Ctrl-C.
        glfw.wait_events_timeout(STATUS_SECONDS)
        while self._events and not self._controls.wants_to_quit:
            self._events.popleft()()

    def _measure(self) -> tuple[Pair, float]:
        """Return the window's size in pixels, and the pixels in a point."""
        return glfw.get_framebuffer_size(self._handle), glfw.get_window_content_scale(self._handle)[0]

    def _retitle(self) -> None:
        universe, figures = self._simulation.universe, self._simulation.figures
        title = f"gpulife: {universe.topology} {universe.rule}"
        if figures.paused:
            title += f", paused at generation {figures.generation:,}, population {figures.population:,}"
        if title != self._canvas.title:
            self._canvas.title = title

    def _listen(self) -> None:
        """Replace vispy's handlers, which lose Ctrl keys, repeats, and the last step of a quick drag."""
        handlers: dict[str, Callable[..., None]] = {
            "key": self._on_key,
            "char": lambda code: self._controls.press(chr(code), self._key_is_repeating),
            "cursor_pos": self._on_pointer,
            "mouse_button": self._on_button,
            "scroll": lambda sideways, notches: self._mouse.turn_wheel(notches),
            "window_refresh": self._display.invalidate,
            "window_close": self._controls.quit,
        }
        for event, handler in handlers.items():
            getattr(glfw, f"set_{event}_callback")(self._handle, partial(self._queue, handler))
        self._on_pointer(*glfw.get_cursor_pos(self._handle))

    def _queue(self, handler: Callable[..., None], handle: Any, *details: Any) -> None:
        """Keep an event for the main loop, since an exception could not get out of a callback from C."""
        self._events.append(partial(handler, *details))

    def _on_key(self, key: int, scancode: int, action: int, modifiers: int) -> None:
        self._key_is_repeating = action == glfw.REPEAT
        if action == glfw.RELEASE:
            return
        if key in _KEYS:
            self._controls.press(_KEYS[key], self._key_is_repeating)
        elif modifiers & glfw.MOD_ALT:  # on Windows, AltGr comes as Ctrl with Alt, and types a character
            return
        elif modifiers & (glfw.MOD_CONTROL | glfw.MOD_SUPER) and 0 < key < 128:
            name = glfw.get_key_name(key, scancode) or ""  # in the user's layout, if that has Latin letters
            name = name if name.isascii() and name.isalpha() else chr(key)
            self._controls.press(f"ctrl-{name.lower()}", self._key_is_repeating)

    def _on_pointer(self, x: float, y: float) -> None:
        pixels, units = glfw.get_framebuffer_size(self._handle), glfw.get_window_size(self._handle)
        ratio = pixels[0] / max(1, units[0])  # macOS and Wayland give positions in points
        self._mouse.move((int(x * ratio), int(y * ratio)))

    def _on_button(self, button: int, action: int, modifiers: int) -> None:
        if button in _BUTTONS and action == glfw.PRESS:
            self._mouse.press(_BUTTONS[button], shifted=bool(modifiers & glfw.MOD_SHIFT))
        elif button in _BUTTONS:
            self._mouse.release(_BUTTONS[button])
