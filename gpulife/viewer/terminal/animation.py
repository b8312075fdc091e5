"""The viewer in a terminal: an animation with the window's keys, or plain frames for a pipe or a file."""

import itertools
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
from rich.color import ColorSystem
from rich.console import Console

from gpulife.render.camera import Camera, Pair
from gpulife.render.painting import paint, rendered
from gpulife.render.themes import Palette, Theme
from gpulife.render.viewport import Shades
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import Universe
from gpulife.viewer.clock import FRAME_SECONDS
from gpulife.viewer.controls import Controls
from gpulife.viewer.feed import Feed, HostTransfer
from gpulife.viewer.framing import Follower, Opening
from gpulife.viewer.keys import Keys
from gpulife.viewer.rendering import View
from gpulife.viewer.scene import FOLLOWABLE_INTERVAL, Scene
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.status import HINT, heading, status_rows
from gpulife.viewer.terminal.characters import Marks, coloured_lines, edge_arrows, has_blocks, plain_lines
from gpulife.viewer.terminal.tty import Terminal

_STATUS_ROWS, _HELP_COLUMN = 2, 39
_SCALE = 1 / 16  # pixels in a point: a close-up has one for each cell
_LONGEST_BACKLOG = 3  # a terminal does not say that a key is held: commands that pile up do
_SHORTEST_FRAME = 1 / 30  # a terminal is slow to paint, and may be far away
_COLOUR_SYSTEMS = {"truecolor": ColorSystem.TRUECOLOR, "256": ColorSystem.EIGHT_BIT}


def can_animate() -> bool:
    console = Console()
    return sys.stdout.isatty() and not console.is_dumb_terminal and not console.legacy_windows


def animate(universe: Universe, scene: Scene) -> None:
    scene = scene.worth_seeing(universe)
    opening = scene.terminal_opening(universe)
    with Simulation(universe, scene) as simulation:
        sys.stdout.flush()
        with deferred_signals(even_fatal=True) as deliver_signals, Terminal() as terminal:
            animation = _Animation(simulation, opening, terminal)
            finished = animation.run(deliver_signals)
    if finished:  # the other screen has gone, and the last frame with it
        camera, theme = animation.controls.camera.cropped(), animation.controls.theme
        camera = Follower().followed(universe, camera, may_zoom=not scene.close_up)
        view = View.of(universe, camera, _without_glow(theme), 0, is_paused=True)
        palette = animation.controls.renderer.render(view, shades := np.empty(view.viewport.shape, np.uint8))
        print(*animation.lines_of(camera, view, shades, palette), heading(universe), sep="\n")


_without_glow = cache(Theme.without_glow)


class _Animation:
    def __init__(self, simulation: Simulation, opening: Opening, terminal: Terminal) -> None:
        self._simulation, self._terminal = simulation, terminal
        self.controls = Controls(simulation, opening, self._picture_size(_STATUS_ROWS), _SCALE)
        self.controls.shows_map = self.controls.shows_bar = False
        self._keys = Keys(self.controls, has_mouse=False)
        self._feed = Feed(simulation, HostTransfer(self.controls.renderer, self._keep), longest_side=0)
        self._blocks, console = has_blocks(sys.stdout.encoding), Console()
        coloured = self._blocks and not console.no_color
        self._colours = _COLOUR_SYSTEMS.get(console.color_system or "") if coloured else None
        self._picture: list[str] = []
        self._painted: Camera | None = None

    def run(self, deliver_signals: Callable[[], None]) -> bool:
        """Animate until the end or a key, and tell whether the last generation was reached."""
        simulation, last_key = self._simulation, None
        while not self.controls.wants_to_quit:
            if simulation.figures.paused and simulation.figures.generation == simulation.last_generation:
                return True
            start = time.perf_counter()
            rest = _SHORTEST_FRAME if self._draw() else FRAME_SECONDS
            keys = self._terminal.keys(max(0, start + rest - time.perf_counter()))
            for key in keys:
                self._keys.press(key, repeated=key == last_key and simulation.backlog >= _LONGEST_BACKLOG)
            last_key = keys[-1] if keys else last_key
            deliver_signals()
        return False

    def lines_of(
        self, camera: Camera, view: View, shades: Shades, palette: Palette, marks: Marks | None = None
    ) -> list[str]:
        entries = paint(camera, view.viewport, shades, gaps=False)
        if self._colours:
            return coloured_lines(entries, palette, self._colours, marks)
        return plain_lines(entries, camera.zoom < 1, self._blocks, marks)

    def _picture_size(self, status_rows: int) -> Pair:
        columns, rows = self._terminal.size()
        return columns, 2 * max(1, rows - status_rows)

    def _keep(self, shades: Shades) -> None:
        self._shades, self._painted = shades.copy(), None

    def _draw(self) -> bool:
        controls, feed = self.controls, self._feed
        controls.update(self._picture_size(_STATUS_ROWS * controls.shows_status))
        camera, (columns, rows) = controls.camera, self._terminal.size()
        delivered = feed.update(controls.universe, camera, _without_glow(controls.theme))
        if not feed.view or feed.view.viewport != camera.viewport(glow=feed.view.viewport.glows):
            return False
        if self._painted != camera:
            marks = edge_arrows(camera) if controls.shows_status else None
            self._picture = self.lines_of(camera, feed.view, self._shades, feed.palette, marks)
            self._painted = camera
        listing = self._listing(columns) if controls.shows_help else []
        status = self._status() if controls.shows_status else []
        above, below = ([text[:columns].ljust(columns) for text in texts] for texts in (listing, status))
        picture = [*above, *self._picture[len(above) :]][: len(self._picture)]
        self._terminal.show([*picture, *below][:rows])
        return delivered

    def _listing(self, columns: int) -> list[str]:
        """Return the help. Its groups go in two columns if there is room."""
        groups = [
            [task, *(f" {each.label:16}{each.meaning}" for each in bindings)]
            for task, bindings in self._keys.groups.items()
        ]
        if columns < 2 * _HELP_COLUMN:
            return list(itertools.chain(*groups))
        sides = (itertools.chain(*groups[first::2]) for first in (0, 1))
        return [
            left.ljust(_HELP_COLUMN) + right for left, right in itertools.zip_longest(*sides, fillvalue="")
        ]

    def _status(self) -> list[str]:
        world, view = status_rows(self.controls, self.controls.universe.engine.name)
        return ["  ".join(world), self.controls.message or "  ".join((*view, HINT))]


_PLANE_ROWS = 40  # of cells, at two to a line


def print_frames(universe: Universe, scene: Scene) -> None:
    columns = shutil.get_terminal_size().columns
    size, follower = (columns, columns if universe.topology.bounds else _PLANE_ROWS), Follower()
    camera = scene.terminal_opening(universe).camera(size, _SCALE)
    camera = replace(camera, zoom=min(camera.zoom, Fraction(1))).cropped()
    generations, interval = 0 if scene.paused else scene.generations, scene.interval
    if interval is None:
        interval = FOLLOWABLE_INTERVAL if generations is None else 0  # an endless run would flood a disk
    due = time.perf_counter()
    for done in itertools.count():
        camera = follower.followed(universe, camera, may_zoom=not scene.close_up)
        viewport = camera.viewport()
        entries = paint(camera, viewport, rendered(viewport, universe.render))
        lines = plain_lines(entries, camera.zoom < 1, has_blocks(sys.stdout.encoding))
        print("\n".join([heading(universe), *lines, ""]), flush=True)
        if done == generations:
            return
        universe.step()
        due = max(due + interval, time.perf_counter())
        time.sleep(max(0, due - time.perf_counter()))
