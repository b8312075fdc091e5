"""What the keys do, by task. They are Golly's wherever it has one. Buttons and menus press the same keys."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpulife.viewer.controls import Controls
from gpulife.viewer.saving import save_pattern
from gpulife.viewer.simulation import Command

Actions = dict[str, Callable[[], None]]  # by key

_ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_ZOOM_KEYS = {"1": 1, "2": 2, "4": 4, "8": 8, "6": 16, "3": 32}
_REPEATING_COMMANDS = {" ", "backspace", "ctrl-z", "ctrl-Z", "ctrl-y", "z", "Z"}
_REPEATING = {"[", "]", ",", ".", *_ARROWS}


class Binding(NamedTuple):
    label: str
    meaning: str
    actions: Actions
    needs_mouse: bool = False


class MenuItem(NamedTuple):
    title: str
    label: str
    key: str


# The bar's plain buttons: the key that each presses, and its hint.
BUTTONS = {
    "reset": ("r", "Go back to the start (r)"),
    "back": ("backspace", "Go back one generation (Backspace)"),
    "play": ("enter", "Start or stop (Enter)"),
    "step": (" ", "Stop, or step one generation (Space)"),
    "pan": ("f5", "A drag pans, and a click toggles a cell (F5)"),
    "draw": ("f2", "A drag draws or erases (F2)"),
    "select": ("f4", "A drag selects (F4)"),
    "help": ("?", "List the keys (?)"),
}
EDIT_MENU = (
    (MenuItem("Undo", "Ctrl-Z", "ctrl-z"), MenuItem("Redo", "Ctrl-Shift-Z", "ctrl-Z")),
    (
        MenuItem("Select all", "Ctrl-A", "ctrl-a"),
        MenuItem("Cut", "Ctrl-X", "ctrl-x"),
        MenuItem("Copy", "Ctrl-C", "ctrl-c"),
        MenuItem("Paste", "Ctrl-V", "ctrl-v"),
        MenuItem("Clear the selection", "Delete", "delete"),
        MenuItem("Fill at random", "Ctrl-5", "ctrl-5"),
        MenuItem("Identify", "i", "i"),
    ),
    (MenuItem("New soup", "n", "n"), MenuItem("Clear everything", "Ctrl-N", "ctrl-n")),
    (MenuItem("Save the pattern", "s", "s"), MenuItem("Save a picture", "p", "p")),
)


class Keys:
    def __init__(self, controls: Controls, has_mouse: bool = True, has_window: bool = True) -> None:
        self._controls = controls
        groups = {
            "Run": self._running(),
            "Look": self._looking(),
            "Draw and edit": self._editing(),
            "Select and paste": self._pasting(),
            "Files and window": self._other(has_window),
        }
        usable = {
            task: [each for each in group if has_mouse or not each.needs_mouse]
            for task, group in groups.items()
        }
        self.groups = {task: group for task, group in usable.items() if group}
        self._actions = {
            key: action for group in usable.values() for each in group for key, action in each.actions.items()
        }

    def press(self, key: str, repeated: bool = False) -> None:
        # A held key must not pile up commands faster than they are carried out.
        may_repeat = key in _REPEATING or (
            key in _REPEATING_COMMANDS and not self._controls.simulation.backlog
        )
        action = self._actions.get(key) or self._actions.get(key.lower())  # Caps Lock may be on
        if action and (may_repeat or not repeated):
            action()

    @property
    def names(self) -> list[str]:
        return list(self._actions)

    def _command(self, command: Command, *keys: str) -> Actions:
        return dict.fromkeys(keys, partial(self._controls.command, command))

    def _switch(self, flag: str, *keys: str) -> Actions:
        return dict.fromkeys(keys, lambda: setattr(self._controls, flag, not getattr(self._controls, flag)))

    def _running(self) -> list[Binding]:
        controls, simulation, command = self._controls, self._controls.simulation, self._command
        return [
            Binding("Enter", "Start or stop", command(simulation.start_or_stop, "enter")),
            Binding("Space", "Stop, or step once", command(simulation.stop_or_step, " ")),
            Binding("Backspace", "Step back", command(simulation.step_back, "backspace")),
            Binding("Esc", "Stop or cancel", {"escape": controls.escape}),
            Binding(
                "+  -",
                "Faster, slower",
                command(simulation.faster, "+", "=") | command(simulation.slower, "-", "_"),
            ),
            Binding("r, Ctrl-R", "Reset to the start", dict.fromkeys(("r", "ctrl-r"), controls.reset)),
            Binding("g", "Go to a generation", self._switch("asks_for_generation", "g"), needs_mouse=True),
            Binding("n", "New random soup", {"n": controls.new_soup, "ctrl-5": controls.fill_or_new_soup}),
        ]

    def _looking(self) -> list[Binding]:
        navigator = self._controls.navigator
        return [
            Binding("Drag, wheel", "Pan, zoom", {}, needs_mouse=True),
            Binding("Arrows", "Pan", {key: partial(navigator.scroll, *way) for key, way in _ARROWS.items()}),
            Binding(
                "]  [",
                "Zoom in, out",
                {"]": partial(navigator.zoom_by, 1), "[": partial(navigator.zoom_by, -1)},
            ),
            Binding(
                "1 2 4 8 6 3",
                "1 to 32 pixels a cell",
                {key: partial(navigator.zoom_to, zoom) for key, zoom in _ZOOM_KEYS.items()},
            ),
            Binding(
                "f  F", "Fit the scene, or every cell", {"f": navigator.fit, "F": navigator.fit_live_cells}
            ),
            Binding("t", "Follow a pattern, or stop", {"t": navigator.switch_following}),
            Binding("m", "Go to the middle", {"m": navigator.go_to_middle}),
            Binding("b", "Next theme", {"b": self._controls.next_theme}),
        ]

    def _editing(self) -> list[Binding]:
        controls = self._controls
        tools: Actions = {
            "f2": partial(controls.take_tool, "draw"),
            "f4": partial(controls.take_tool, "select"),
            "f5": partial(controls.take_tool, "pan"),
        }
        pen = {"c": lambda: controls.take_tool("pan" if controls.tool == "draw" else "draw")}
        states: Actions = {
            ",": lambda: controls.take_state(controls.state - 1),
            ".": lambda: controls.take_state(controls.state + 1),
        }
        undo = dict.fromkeys(("z", "ctrl-z"), controls.undo)
        redo = dict.fromkeys(("Z", "ctrl-Z", "ctrl-y"), controls.redo)
        return [
            Binding("Click", "Toggle a cell, if paused", {}, needs_mouse=True),
            Binding("Right, Shift drag", "Draw or erase", {}, needs_mouse=True),
            Binding("F2  F4  F5", "A drag draws, selects, pans", tools, needs_mouse=True),
            Binding("c", "Draw instead, or pan", pen, needs_mouse=True),
            Binding(",  .", "Draw a lower, higher state", states, needs_mouse=True),
            Binding("Ctrl-Z, z", "Undo", undo),
            Binding("Ctrl-Shift-Z, Z", "Redo", redo),
            Binding("Ctrl-N", "Clear everything", self._command(controls.editor.clear_all, "ctrl-n")),
            Binding("i", "Identify the pattern", {"i": controls.identify}),
        ]

    def _pasting(self) -> list[Binding]:
        controls, transform = self._controls, self._controls.transform
        changes: Actions = {
            "<": partial(transform, lambda pattern: pattern.turned(-1)),
            ">": partial(transform, lambda pattern: pattern.turned(1)),
            "x": partial(transform, lambda pattern: pattern.mirrored("x")),
            "y": partial(transform, lambda pattern: pattern.mirrored("y")),
        }
        bindings = [
            Binding(
                "Ctrl-A, Ctrl-K",
                "Select all, or nothing",
                {"ctrl-a": controls.select_all, "ctrl-k": controls.deselect},
            ),
            Binding(
                "Ctrl-C, Ctrl-X",
                "Copy or cut, as RLE",
                {"ctrl-c": controls.copy, "ctrl-x": partial(controls.copy, cuts=True)},
            ),
            Binding("Delete", "Clear the selection", {"delete": controls.clear}),
            Binding("Ctrl-5", "Fill it at random", {}),
            Binding("Ctrl-V", "Paste, and then click", {"ctrl-v": controls.paste}),
            Binding("<  >  x  y", "Turn or flip the paste", changes),
            Binding("Shift click", "Place it, and keep it", {}),
        ]
        return [each._replace(needs_mouse=True) for each in bindings]

    def _other(self, has_window: bool) -> list[Binding]:
        controls, switch = self._controls, self._switch
        return [
            *[Binding("Drop a file", "Open it", {}, needs_mouse=True)] * has_window,
            Binding(
                "s, Ctrl-S",
                "Save the pattern",
                self._command(partial(save_pattern, controls.simulation), "s", "ctrl-s"),
            ),
            Binding("p", "Save a picture", {"p": controls.save_picture}),
            Binding(
                "'  o",
                "Hide the bar, or the map",
                switch("shows_bar", "'") | switch("shows_map", "o"),
                needs_mouse=True,
            ),
            Binding(";", "Hide the status line", switch("shows_status", ";")),
            Binding("?  h  F1", "Show or hide this help", switch("shows_help", "?", "h", "f1")),
            Binding("q, Ctrl-Q", "Quit", dict.fromkeys(("q", "ctrl-q", "ctrl-w"), controls.quit)),
        ]
