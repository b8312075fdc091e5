"""What keys and the mouse do, in a window or a terminal. The keys are Golly's wherever it has one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpulife.cells.geometry import Box
from gpulife.cells.run_lengths import Runs
from gpulife.errors import InputError, TooLargeError, quote_path
from gpulife.formats.writing import write_file
from gpulife.render.camera import Camera, Pair
from gpulife.render.painting import render_frame
from gpulife.render.themes import THEMES, Theme
from gpulife.system.atomic import atomic_write, unused_name
from gpulife.viewer.simulation import Command, Simulation

_ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_ZOOM_KEYS = {"1": 1, "2": 2, "4": 4, "8": 8, "6": 16, "3": 32}
_ARROW_PRESSES_PER_WINDOW = 10
_REPEATING = {" ", "[", "]", *_ARROWS}


class Binding(NamedTuple):
    label: str
    meaning: str
    actions: dict[str, Callable[[], None]]  # by key
    needs_mouse: bool = False


class Controls:
    def __init__(self, simulation: Simulation, camera: Camera, theme: Theme, may_zoom: bool = True) -> None:
        self._simulation, self.camera, self.theme = simulation, camera, theme
        self.shows_help, self.shows_status, self.pen_in_hand, self.wants_to_quit = False, True, False, False
        self._box_to_frame: Box | None = None
        # On the plane the camera keeps the live cells in view, until the user pans. Their zoom is kept too.
        self._follows, self._may_zoom = (not camera.topology.bounds), may_zoom
        self._followed = simulation.figures.generation
        self.bindings = self._bindings()
        self._actions = {key: action for each in self.bindings for key, action in each.actions.items()}

    def greet(self) -> None:
        """Say how far out the view is, since from afar a soup is a plain square."""
        if (cells := self.camera.zoom.denominator) > 1:
            self._simulation.say(f"A pixel is {cells:,} cells wide. Zoom in to see them")

    def _bindings(self) -> list[Binding]:
        simulation = self._simulation

        def commands(command: Command, *keys: str) -> dict[str, Callable[[], None]]:
            return dict.fromkeys(keys, partial(simulation.command, command))

        def flips(flag: str, *keys: str) -> dict[str, Callable[[], None]]:
            return dict.fromkeys(keys, lambda: setattr(self, flag, not getattr(self, flag)))

        pens = {"f2": partial(self._take_pen, True), "f5": partial(self._take_pen, False)}
        return [
            Binding(
                "Enter",
                "Start or stop",
                commands(simulation.start_or_stop, "enter") | {"escape": self._escape},
            ),
            Binding("Space", "Stop, or step one generation", commands(simulation.stop_or_step, " ")),
            Binding(
                "+  -",
                "Faster, slower",
                commands(simulation.faster, "+", "=") | commands(simulation.slower, "-", "_"),
            ),
            Binding("r, Ctrl-R", "Reset to the start", commands(simulation.reset, "r", "ctrl-r")),
            Binding("n, Ctrl-5", "New random soup", commands(simulation.reseed, "n", "ctrl-5")),
            Binding("Ctrl-N", "Clear the grid", commands(simulation.clear, "ctrl-n")),
            Binding("Drag", "Pan", {}, needs_mouse=True),
            Binding("Wheel", "Zoom about the pointer", {}, needs_mouse=True),
            Binding("Right or Shift drag", "Draw; from a live cell, erase", {}, needs_mouse=True),
            Binding(
                "c, F2, F5", "Make a plain drag draw, or pan", {"c": self._take_pen, **pens}, needs_mouse=True
            ),
            Binding("Arrows", "Pan", {key: partial(self._scroll, *way) for key, way in _ARROWS.items()}),
            Binding("]  [", "Zoom in, out", {"]": partial(self.zoom_by, 1), "[": partial(self.zoom_by, -1)}),
            Binding(
                "1 2 4 8 6 3",
                "1, 2, 4, 8, 16 or 32 pixels a cell",
                {key: partial(self._zoom_to, zoom) for key, zoom in _ZOOM_KEYS.items()},
            ),
            Binding(
                "f  F", "Fit the grid, or the live cells", {"f": self._fit, **commands(self._find_cells, "F")}
            ),
            *[Binding("t", "Follow the live cells, or stop", {"t": self._switch_following})]
            * (not self.camera.topology.bounds),
            Binding("m", "Go to the middle", {"m": self._to_middle}),
            Binding("b", "Next theme", {"b": self._next_theme}),
            Binding(";", "Show or hide the status line", flips("shows_status", ";")),
            Binding(
                "s, Ctrl-S", "Save the pattern", commands(partial(save_pattern, simulation), "s", "ctrl-s")
            ),
            Binding("p", "Save a picture of the view", {"p": self._save_picture}),
            Binding("?  h  F1", "Show or hide this list", flips("shows_help", "?", "h", "f1")),
            Binding("q, Ctrl-Q", "Quit", dict.fromkeys(("q", "ctrl-q", "ctrl-w"), self.quit)),
        ]

    def press(self, key: str, repeated: bool = False) -> None:
        if repeated and (key not in _REPEATING or (key == " " and self._simulation.backlog)):
            return  # a held key must not pile up commands faster than they are carried out
        if action := self._actions.get(key) or self._actions.get(key.lower()):  # Caps Lock may be on
            action()

    def update(self, size: Pair) -> None:
        """Call it before each frame. A fitted grid stays fitted when the window changes."""
        camera = self.camera
        if size != camera.size:
            was_fitted = camera.topology.bounds and camera == Camera.fitting(camera.topology, camera.size)
            self.camera = Camera.fitting(camera.topology, size) if was_fitted else camera.resized(size)
        if box := self._box_to_frame:
            self._box_to_frame = None
            if not camera.topology.bounds:
                self.camera = Camera.fitting(camera.topology, size, box)
                self._follows = self._may_zoom = True
            else:
                self.camera = self.camera.framing(box)
        if self._follows and (figures := self._simulation.figures).generation != self._followed:
            self.camera = self.camera.following(figures.live_box, self._may_zoom)
            self._followed = figures.generation

    def pan(self, right: int, down: int) -> None:
        if right or down:
            self.camera, self._follows = self.camera.panned(right, down), False

    def quit(self) -> None:
        self.wants_to_quit = True

    def zoom_by(self, steps: int, about: Pair | None = None) -> None:
        self.camera, self._may_zoom = self.camera.zoomed_by(steps, about), False

    def _escape(self) -> None:
        if self.shows_help:
            self.shows_help = False
        else:
            self._simulation.stop_everything()

    def _take_pen(self, wanted: bool | None = None) -> None:
        self.pen_in_hand = not self.pen_in_hand if wanted is None else wanted
        self._simulation.say("A drag draws" if self.pen_in_hand else "A drag pans")

    def _scroll(self, right: int, down: int) -> None:
        cell = self.camera.zoom.numerator
        distance = max(1, min(self.camera.size) // _ARROW_PRESSES_PER_WINDOW // cell) * cell
        self.pan(right * distance, down * distance)

    def _zoom_to(self, zoom: int) -> None:
        self.camera, self._may_zoom = self.camera.zoomed_to(Fraction(zoom)), False

    def _fit(self) -> None:
        if not self.camera.topology.bounds:
            self._simulation.command(self._find_cells)
        else:
            self.camera = Camera.fitting(self.camera.topology, self.camera.size)

    def _switch_following(self) -> None:
        self._follows, self._followed = not self._follows, -1
        self._simulation.say("Following the live cells" if self._follows else "Not following")

    def _find_cells(self) -> str | None:
        """Note the box to frame. This runs on the simulation's thread, which leaves the camera alone."""
        self._box_to_frame = box = self._simulation.universe.bounding_box()
        return None if box else "There are no live cells"

    def _to_middle(self) -> None:
        self.camera, self._follows = self.camera.centred(), False

    def _next_theme(self) -> None:
        self.theme = THEMES[(THEMES.index(self.theme) + 1) % len(THEMES)]

    def _save_picture(self) -> None:
        self._simulation.command(partial(save_picture, self._simulation, self.camera, self.theme))


def save_pattern(simulation: Simulation) -> str:
    export = simulation.universe.export()

    def write(path: Path) -> None:
        def all_runs(box: Box) -> Iterator[Runs]:  # a huge soup takes minutes
            for runs in export.all_runs(box):
                if simulation.gives_up_saving:
                    raise InterruptedError(0, "It was given up")
                if len(runs):
                    share = (int(runs.y[0]) - box.y) / box.height
                    simulation.say(f"Saving {quote_path(path)}: {share:.0%}. Esc gives up", lasting=True)
                simulation.keep_up()
                yield runs

        write_file(path, replace(export, all_runs=all_runs))

    return _save(simulation, ".rle", write)


def save_picture(simulation: Simulation, camera: Camera, theme: Theme) -> str:
    def write(path: Path) -> None:
        with atomic_write(path) as file:
            render_frame(camera, theme, simulation.universe.render).write_png(file)

    return _save(simulation, ".png", write)


def _save(simulation: Simulation, suffix: str, write: Callable[[Path], None]) -> str:
    """Write a file under a new name in the current folder, so that nothing is replaced."""
    try:
        with unused_name(Path(f"gpulife-{simulation.universe.generation}{suffix}")) as path:
            write(path)
        outcome = f"Saved {quote_path(path)}"
    except OSError as error:
        outcome = f"Not saved: {error.strerror}."
    except (InputError, TooLargeError) as error:
        outcome = f"Not saved: {error}"
    simulation.outcomes.append(outcome)
    return outcome
