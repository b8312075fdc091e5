"""Show a universe in a notebook, a window, a terminal or a pipe, or record it with no display."""

import contextlib
import io
import math
import sys
from collections.abc import Callable
from pathlib import Path

from gpulife.errors import notices
from gpulife.render.painting import render_frame
from gpulife.render.recording import Recording, describe_files, open_recording
from gpulife.universes.universe import Universe
from gpulife.viewer.scene import DEFAULT_SIZE, FOLLOWABLE_INTERVAL, LONGEST_INTERVAL, Scene, live_box_on_plane
from gpulife.viewer.window.canvas import NoWindowError, open_canvas

_SHORTEST_FRAME = 0.02  # browsers play a GIF with shorter frames slowly


def show(universe: Universe, scene: Scene, terminal: bool) -> None:
    if not terminal and _in_notebook():
        return _show_in_notebook(universe, scene)
    if not terminal:
        try:
            canvas = open_canvas(scene.size or DEFAULT_SIZE)
        except NoWindowError as error:
            notices.warning("%s Using the terminal.", error)
        else:
            from gpulife.viewer.window.window import Window

            with contextlib.closing(canvas):
                return Window(canvas, universe, scene).run()
    from gpulife.viewer.terminal.animation import animate, can_animate, print_frames

    return (animate if can_animate() else print_frames)(universe, scene)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _show_in_notebook(universe: Universe, scene: Scene) -> None:
    from IPython.display import display

    picture = io.BytesIO()
    render_frame(scene.still_camera(universe), scene.theme, universe.render).write_png(picture)
    display({"image/png": picture.getvalue(), "text/plain": repr(universe)}, raw=True)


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
    camera, last = scene.still_camera(universe), universe.generation + generations
    recording = Recording(path, camera.size, seconds, universe.generation, last)
    frames, shown, outgrown = 0, None, None
    with open_recording(recording) as add_frame:
        while universe.generation != shown:
            shown, frames = universe.generation, frames + 1
            camera = camera.following(live_box_on_plane(universe), not scene.fixes_zoom)
            add_frame(render_frame(camera, scene.theme, universe.render), shown)
            try:
                with contextlib.suppress(KeyboardInterrupt), interruptible():
                    universe.step(0 if outgrown else min(every, last - shown))
            except MemoryError as error:
                outgrown = error
    return frames, describe_files(recording, universe.generation), outgrown
