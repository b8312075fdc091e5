"""A real window: its events and its loop."""

import contextlib
import math
import os
import time
import warnings
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import glfw
from slimgui import imgui

from gpulife.cells.geometry import are_inside
from gpulife.render.camera import Pair
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import Universe
from gpulife.viewer.controls import Controls
from gpulife.viewer.mouse import Mouse
from gpulife.viewer.scene import Scene
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.status import describe_number
from gpulife.viewer.window.display import STATUS_SECONDS, Display
from gpulife.viewer.window.layout import height_below

_NAMED_KEYS = "enter escape left right up down backspace delete f1 f2 f4 f5"
_KEYS = {getattr(glfw, f"KEY_{name.upper()}"): name for name in _NAMED_KEYS.split()} | {
    glfw.KEY_KP_ENTER: "enter"
}
_TYPING_KEYS = {
    getattr(glfw, f"KEY_{name}"): imgui.Key[f"KEY_{name}{'_ARROW' * (name in ('LEFT', 'RIGHT'))}"]
    for name in ("ENTER", "ESCAPE", "LEFT", "RIGHT", "HOME", "END", "BACKSPACE", "DELETE", "TAB", *"ACVXZ")
} | {glfw.KEY_KP_ENTER: imgui.Key.KEY_ENTER}
_MODIFIERS = {
    glfw.MOD_CONTROL: imgui.Key.MOD_CTRL,
    glfw.MOD_SHIFT: imgui.Key.MOD_SHIFT,
    glfw.MOD_SUPER: imgui.Key.MOD_SUPER,
}
_BUTTONS = {
    glfw.MOUSE_BUTTON_LEFT: "left",
    glfw.MOUSE_BUTTON_RIGHT: "right",
    glfw.MOUSE_BUTTON_MIDDLE: "middle",
}
_NOWHERE = -1e9
_FOCUS_CLICK_SECONDS = 0.15


def _in_layout(key: int, scancode: int) -> int:
    """Return the code of the Latin letter that a key types in the user's layout, or else the key's own code.

    GLFW names a key by its place on a US keyboard, but a shortcut such as Ctrl-V goes by its letter.
    """
    name = (glfw.get_key_name(key, scancode) or "") if 0 < key < 128 else ""
    return ord(name.upper()) if len(name) == 1 and name.isascii() and name.isalpha() else key


class _SystemClipboard:
    _ANY_WINDOW: Any = None

    def read(self) -> str:
        with warnings.catch_warnings(action="ignore"):  # glfw warns if it holds a picture, or nothing
            text = cast(bytes | None, glfw.get_clipboard_string(self._ANY_WINDOW))
        return (text or b"").decode(errors="replace")

    def write(self, text: str) -> None:
        glfw.set_clipboard_string(self._ANY_WINDOW, text)


class Window:
    def __init__(
        self, canvas: Any, universe: Universe, scene: Scene, adopt: Callable[[Universe], None]
    ) -> None:
        self._canvas, self._handle, self._clipboard = canvas, glfw.get_current_context(), _SystemClipboard()
        self._simulation = Simulation(universe, scene, glfw.post_empty_event, adopt)
        (width, height), scale = self._measure()
        picture = width, max(1, height - round(height_below(width / scale) * scale))
        self._controls = Controls(self._simulation, scene.opening(universe), picture, scale, self._clipboard)
        self._display, self._mouse = Display(canvas, self._controls), Mouse(self._controls)
        self._gui, self._keys = self._display.gui, self._display.keys
        self._events: deque[Callable[[], None]] = deque()
        self._key_is_repeating, self._pointer = False, (0, 0)
        self._has_lost_focus, self._refocused_at = False, -math.inf
        self._listen()

    def run(self) -> None:
        with contextlib.closing(self._display), self._simulation, deferred_signals() as deliver_signals:
            self._canvas.show()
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
        try:
            glfw.wait_events_timeout(STATUS_SECONDS)
        except UnicodeDecodeError:  # glfw's own, from a dropped file
            self._simulation.say("Not opened. The file's name is not UTF-8: rename it")
        while self._events and not self._controls.wants_to_quit:
            self._events.popleft()()

    def _measure(self) -> tuple[Pair, float]:
        """Return the window's size in pixels, and the pixels in a point."""
        return glfw.get_framebuffer_size(self._handle), glfw.get_window_content_scale(self._handle)[0]

    def _retitle(self) -> None:
        universe, figures = self._controls.universe, self._simulation.figures
        title = f"gpulife: {universe.topology} {universe.rule}"
        if figures.paused:
            title += ", paused at generation {}, population {}".format(*map(describe_number, figures[:2]))
        if title != self._canvas.title:
            self._canvas.title = title

    def _listen(self) -> None:
        """Replace vispy's handlers, which lose Ctrl keys, repeats, and the last step of a quick drag."""
        handlers: dict[str, Callable[..., None]] = {
            "key": self._on_key,
            "char": self._on_character,
            "cursor_pos": self._on_pointer,
            "cursor_enter": self._on_crossing,
            "mouse_button": self._on_button,
            "scroll": self._on_wheel,
            "drop": self._on_drop,
            "window_focus": self._on_focus,
            "window_refresh": self._display.invalidate,
            "window_close": self._controls.quit,
        }
        for event, handler in handlers.items():
            getattr(glfw, f"set_{event}_callback")(self._handle, partial(self._queue, handler))
        self._on_pointer(*glfw.get_cursor_pos(self._handle))

    def _queue(self, handler: Callable[..., None], handle: Any, *details: Any) -> None:
        """Keep an event for the main loop, since pyGLFW drops later events once a callback has raised."""
        self._events.append(partial(handler, *details))

    def _press(self, key: str) -> None:
        if key == "escape" and self._gui.bar.has_popup:
            self._gui.bar.closes_popup = True
        else:
            self._keys.press(key, self._key_is_repeating)
        if self._gui.bar.has_popup or self._controls.asks_for_generation or self._controls.shows_help:
            self._display.settle()

    def _on_key(self, key: int, scancode: int, action: int, modifiers: int) -> None:
        self._key_is_repeating = action == glfw.REPEAT
        if action == glfw.RELEASE:
            return
        if self._gui.bar.is_typing:
            self._type(_in_layout(key, scancode), modifiers)
        elif modifiers & glfw.MOD_ALT:  # on Windows, AltGr comes as Ctrl with Alt, and types a character
            return
        elif key in _KEYS:
            self._press(_KEYS[key])
        elif modifiers & (glfw.MOD_CONTROL | glfw.MOD_SUPER) and 0 < key < 128:
            name = chr(_in_layout(key, scancode))
            self._press(f"ctrl-{name.upper() if modifiers & glfw.MOD_SHIFT else name.lower()}")

    def _type(self, key: int, modifiers: int) -> None:
        """Give a whole key stroke to the text field. Dear ImGui's clipboard is not the system's."""
        if key not in _TYPING_KEYS:
            return
        is_shortcut = modifiers & (glfw.MOD_CONTROL | glfw.MOD_SUPER)
        if is_shortcut and key == glfw.KEY_V:
            imgui.set_clipboard_text(self._clipboard.read())
        stroke = [*(each for bit, each in _MODIFIERS.items() if modifiers & bit), _TYPING_KEYS[key]]
        for is_down in (True, False):
            for each in stroke:
                self._gui.io.add_key_event(each, is_down)
        self._display.settle()
        if is_shortcut and key in (glfw.KEY_C, glfw.KEY_X):
            self._clipboard.write(imgui.get_clipboard_text())

    def _on_character(self, code: int) -> None:
        if self._gui.bar.is_typing:
            self._gui.io.add_input_character(code)
            self._display.settle()
        else:
            self._press(chr(code))

    @property
    def _pointer_is_on_gui(self) -> bool:
        bar, is_below = self._gui.bar, self._pointer[1] >= self._controls.camera.size[1]
        is_on_states = are_inside(self._gui.list_of_states, *self._pointer)
        return is_below or is_on_states or bar.has_popup or bar.is_typing or self._controls.shows_help

    def _on_pointer(self, x: float, y: float) -> None:
        pixels, units = glfw.get_framebuffer_size(self._handle), glfw.get_window_size(self._handle)
        ratio = pixels[0] / max(1, units[0])  # macOS and Wayland give positions in points
        was_on_gui, self._pointer = self._pointer_is_on_gui, (int(x * ratio), int(y * ratio))
        self._mouse.move(self._pointer)
        if was_on_gui or self._pointer_is_on_gui or self._gui.io.want_capture_mouse:
            self._gui.io.add_mouse_pos_event(*self._pointer)
            self._display.invalidate()

    def _on_focus(self, has_it: bool) -> None:
        self._refocused_at = time.perf_counter() if has_it and self._has_lost_focus else -math.inf
        self._has_lost_focus = not has_it

    def _on_crossing(self, has_entered: bool) -> None:
        if not has_entered and not self._gui.io.mouse_down[0]:
            self._mouse.leave()
            self._gui.io.add_mouse_pos_event(_NOWHERE, _NOWHERE)
            self._display.settle()

    def _on_button(self, button: int, action: int, modifiers: int) -> None:
        if button not in _BUTTONS:
            return
        is_down = action == glfw.PRESS
        if not is_down:
            self._mouse.release(_BUTTONS[button])
        elif not self._pointer_is_on_gui:
            takes_focus = time.perf_counter() - self._refocused_at < _FOCUS_CLICK_SECONDS
            return self._mouse.press(_BUTTONS[button], bool(modifiers & glfw.MOD_SHIFT), takes_focus)
        self._gui.io.add_mouse_pos_event(*self._pointer)
        self._gui.io.add_mouse_button_event(button, is_down)
        self._display.settle()
        if is_down and self._controls.shows_help and not self._gui.io.want_capture_mouse:
            self._controls.shows_help = False

    def _on_wheel(self, sideways: float, notches: float) -> None:
        if self._pointer_is_on_gui:
            self._gui.io.add_mouse_pos_event(*self._pointer)
            self._gui.io.add_mouse_wheel_event(sideways, notches)
            self._display.settle()
        else:
            self._mouse.turn_wheel(notches)

    def _on_drop(self, paths: list[str]) -> None:
        if len(paths) == 1:
            self._controls.open(os.path.abspath(paths[0]))  # noqa: PTH100
        else:
            self._simulation.say("Drop one file at a time")
