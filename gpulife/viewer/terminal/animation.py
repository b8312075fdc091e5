"""The viewer in a terminal: an animation with the window's keys, or plain frames for a pipe or a file."""

import itertools
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from rich.color import ColorSystem
from rich.console import Console

from gpulife.render.camera import Camera, Pair
from gpulife.render.painting import paint, rendered
from gpulife.render.viewport import Shades
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import Universe
from gpulife.viewer.clock import FRAME_SECONDS, Meter
from gpulife.viewer.controls import Controls
from gpulife.viewer.feed import Feed, HostTransfer
from gpulife.viewer.scene import FOLLOWABLE_INTERVAL, Scene, live_box_on_plane
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.status import HINT, heading, status_rows
from gpulife.viewer.terminal.characters import coloured_lines, has_blocks, plain_lines
from gpulife.viewer.terminal.tty import Terminal

_STATUS_ROWS = 2
_LONGEST_BACKLOG = 3  # a terminal does not say that a key is held: commands that pile up do
_SHORTEST_FRAME = 1 / 30  # a terminal is slow to paint, and may be far away
_COLOUR_SYSTEMS = {"truecolor": ColorSystem.TRUECOLOR, "256": ColorSystem.EIGHT_BIT}


def can_animate() -> bool:
    console = Console()
    return sys.stdout.isatty() and not console.is_dumb_terminal and not console.legacy_windows


def animate(universe: Universe, scene: Scene) -> None:
    with Simulation(universe, scene) as simulation:
        sys.stdout.flush()
        with deferred_signals(even_fatal=True) as deliver_signals, Terminal() as terminal:
            animation = _Animation(simulation, scene, terminal)
            finished = animation.run(deliver_signals)
    if finished:  # the other screen has gone, and the last frame with it
        camera = animation.camera.cropped().following(live_box_on_plane(universe), not scene.close_up)
        lines = animation.lines_of(camera, rendered(camera.viewport(), universe.render))
        print(*lines, heading(universe), sep="\n")


class _Animation:
    def __init__(self, simulation: Simulation, scene: Scene, terminal: Terminal) -> None:
        self._simulation, self._terminal, universe = simulation, terminal, simulation.universe
        camera = scene.terminal_camera(universe, self._picture_size(_STATUS_ROWS))
        self._controls = Controls(simulation, camera, scene.theme, may_zoom=not scene.close_up)
        self._feed = Feed(simulation, HostTransfer(universe.render, self._keep))
        self._frames, self._blocks, console = Meter(), has_blocks(sys.stdout.encoding), Console()
        coloured = self._blocks and not console.no_color
        self._colours = _COLOUR_SYSTEMS.get(console.color_system or "") if coloured else None
        self._picture: list[str] = []
        self._painted: object = None

    @property
    def camera(self) -> Camera:
        return self._controls.camera

    def run(self, deliver_signals: Callable[[], None]) -> bool:
        """Animate until the end or a key, and tell whether the last generation was reached."""
        controls, simulation, last_key = self._controls, self._simulation, None
        controls.greet()
        while not controls.wants_to_quit:
            if (
                simulation.figures.paused
                and simulation.figures.generation == simulation.start.last_generation
            ):
                return True
            start = time.perf_counter()
            rest = _SHORTEST_FRAME if self._draw(start) else FRAME_SECONDS
            keys = self._terminal.keys(max(0, start + rest - time.perf_counter()))
            for key in keys:
                controls.press(key, repeated=key == last_key and simulation.backlog >= _LONGEST_BACKLOG)
            last_key = keys[-1] if keys else last_key
            deliver_signals()
        return False

    def lines_of(self, camera: Camera, shades: Shades) -> list[str]:
        viewport = camera.viewport()
        entries = paint(camera, viewport, shades, gaps=False)
        if self._colours:
            return coloured_lines(entries, self._controls.theme.palette(viewport), self._colours)
        return plain_lines(entries, camera.zoom < 1, self._blocks)

    def _picture_size(self, status_rows: int) -> Pair:
        columns, rows = self._terminal.size()
        return columns, 2 * max(1, rows - status_rows)

    def _keep(self, shades: Shades) -> None:
        self._shades, self._painted = shades.copy(), None

    def _draw(self, now: float) -> bool:
        controls = self._controls
        controls.update(self._picture_size(_STATUS_ROWS * controls.shows_status))
        camera, (columns, rows) = self.camera, self._terminal.size()
        if delivered := self._feed.update(viewport := camera.viewport()):
            self._frames.add(now)
        if self._feed.viewport != viewport:
            return False
        if self._painted != (camera, controls.theme):
            self._painted = camera, controls.theme
            self._picture = self.lines_of(camera, self._shades)
        listing = self._listing() if controls.shows_help else []
        status = self._status() if controls.shows_status else []
        above, below = ([text[:columns].ljust(columns) for text in texts] for texts in (listing, status))
        picture = [*above, *self._picture[len(above) :]][: len(self._picture)]
        self._terminal.show([*picture, *below][:rows])
        return delivered

    def _listing(self) -> list[str]:
        return [f"{each.label:13}{each.meaning}" for each in self._controls.bindings if not each.needs_mouse]

    def _status(self) -> list[str]:
        figures, universe = self._simulation.figures, self._simulation.universe
        state, speeds = status_rows(
            universe, figures, universe.engine.name, 0 if figures.paused else self._frames.rate
        )
        return ["  ".join((*state, HINT)), self._simulation.message or "  ".join(speeds)]


_PLANE_ROWS = 40  # of cells, at two to a line


def print_frames(universe: Universe, scene: Scene) -> None:
    columns = shutil.get_terminal_size().columns
    camera = scene.terminal_camera(universe, (columns, columns if universe.topology.bounds else _PLANE_ROWS))
    camera = replace(camera, zoom=min(camera.zoom, Fraction(1))).cropped()
    generations, interval = 0 if scene.paused else scene.generations, scene.interval
    if interval is None:
        interval = FOLLOWABLE_INTERVAL if generations is None else 0  # an endless run would flood a disk
    due = time.perf_counter()
    for done in itertools.count():
        camera = camera.following(live_box_on_plane(universe), not scene.close_up)
        viewport = camera.viewport()
        entries = paint(camera, viewport, rendered(viewport, universe.render))
        lines = plain_lines(entries, camera.zoom < 1, has_blocks(sys.stdout.encoding))
        print("\n".join([heading(universe), *lines, ""]), flush=True)
        if done == generations:
            return
        universe.step()
        due = max(due + interval, time.perf_counter())
        time.sleep(max(0, due - time.perf_counter()))
