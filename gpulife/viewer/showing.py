"""Show a universe in a notebook, a window, a terminal or a pipe, or record it with no display."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from gpulife.errors import UnavailableError, notices
from gpulife.render.camera import GAPS_FROM_ZOOM, Camera
from gpulife.render.painting import rendered
from gpulife.render.recording import Recording, describe_files, open_recording
from gpulife.render.themes import Theme
from gpulife.universes.universe import Universe
from gpulife.viewer.framing import DEFAULT_SIZE, Follower
from gpulife.viewer.notebook import cell
from gpulife.viewer.rendering import Renderer
from gpulife.viewer.scene import FOLLOWABLE_INTERVAL, LONGEST_INTERVAL, Scene
from gpulife.viewer.window.canvas import NoWindowError, open_canvas

_SHORTEST_FRAME = 0.02  # browsers play a GIF with shorter frames slowly
_SMALL_GIF = (640, 360)


def show(
    universe: Universe,
    scene: Scene,
    terminal: bool,
    adopt: Callable[[Universe], None] = lambda universe: None,
) -> None:
    """`adopt` is told of each universe that takes this one's place, for another rule or a file."""
    if not terminal and cell.is_in_notebook():
        return cell.show(universe, scene.worth_seeing(universe), adopt)
    if not terminal:
        try:
            canvas = open_canvas(scene.size or DEFAULT_SIZE)
        except NoWindowError as error:
            if scene.is_for_editing:
                raise UnavailableError(f"{error} Editing needs a window, or a notebook.") from None
            notices.warning("%s Using the terminal.", error)
        else:
            from gpulife.viewer.window.window import Window

            with contextlib.closing(canvas):
                return Window(canvas, universe, scene.worth_seeing(universe), adopt).run()
    from gpulife.viewer.terminal.animation import animate, can_animate, print_frames

    return (animate if can_animate() else print_frames)(universe, scene)


def show_recording(path: Path) -> None:
    if cell.is_in_notebook():
        cell.show_recording(path)


def record(
    universe: Universe,
    scene: Scene,
    path: Path,
    generations: int,
    every: int | None,
    interruptible: Callable[[], contextlib.AbstractContextManager[None]],
) -> tuple[int, str, MemoryError | None]:
    """Write the scene to a file. Return how many frames, where, and any lack of memory that ended it.

    That keeps the frames so far, and so does Ctrl-C inside `interruptible`.
    """
    if every is None:  # a quick pace skips generations rather than slow down
        every = math.ceil(round(_SHORTEST_FRAME / scene.interval, 6)) if scene.interval else 1
    seconds = FOLLOWABLE_INTERVAL if scene.interval is None else every * scene.interval
    seconds = min(max(seconds, _SHORTEST_FRAME), LONGEST_INTERVAL)
    is_a_gif, last = path.suffix.lower() == ".gif", universe.generation + generations
    camera, theme = scene.still_camera(universe), scene.theme
    if is_a_gif and not (scene.zoom or scene.size):
        camera, theme = _for_a_small_gif(universe, scene, camera)
    recording = Recording(path, camera.size, seconds, universe.generation, last)
    follower, renderer, first_picture = Follower(), Renderer(), _picture(universe, camera)
    frames, shown, outgrown = 0, None, None
    with open_recording(recording) as add_frame:
        while universe.generation != shown:
            shown = universe.generation
            camera = follower.followed(universe, camera, may_zoom=not (scene.zoom or scene.close_up))
            # A GIF loops, so its first frame comes next anyway.
            if not (is_a_gif and frames and shown == last and _picture(universe, camera) == first_picture):
                add_frame(renderer.frame(universe, camera, theme), shown)
                frames += 1
            try:
                with contextlib.suppress(KeyboardInterrupt), interruptible():
                    universe.step(0 if outgrown else min(every, last - shown))
            except MemoryError as error:
                outgrown = error
    return frames, describe_files(recording, universe.generation), outgrown


def _for_a_small_gif(universe: Universe, scene: Scene, camera: Camera) -> tuple[Camera, Theme]:
    """A GIF pays for every pixel that changes, and a glow changes dozens of cells for each that does."""
    if not universe.topology.bounds:
        camera = scene.opening(universe).camera(_SMALL_GIF, 1 if scene.close_up else 1 / 2)
    elif camera.zoom > GAPS_FROM_ZOOM:
        camera = replace(camera, zoom=Fraction(GAPS_FROM_ZOOM)).cropped()
    return camera, scene.theme if scene.theme.shows_activity else scene.theme.without_glow()


def _picture(universe: Universe, camera: Camera) -> tuple[Camera, bytes]:
    return camera, rendered(camera.viewport(glow=True), universe.render).tobytes()
