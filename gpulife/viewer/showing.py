"""Chooses where a world is shown: a notebook, a window, a terminal, or a pipe."""

import contextlib
import io
import sys
from typing import TYPE_CHECKING

from gpulife.errors import notices
from gpulife.pictures.painting import photograph
from gpulife.viewer.canvas import NoWindowError, open_canvas
from gpulife.viewer.scene import DEFAULT_SIZE, Scene

if TYPE_CHECKING:
    from gpulife.world import World


def show(world: "World", scene: Scene, terminal: bool) -> None:
    if not terminal and _in_notebook():
        return _show_in_notebook(world, scene)
    if not terminal:
        try:
            canvas = open_canvas(scene.size or DEFAULT_SIZE)
        except NoWindowError as error:
            notices.warning("%s Using the terminal.", error)
        else:
            from gpulife.viewer.window import Window

            with contextlib.closing(canvas):
                return Window(canvas, world, scene).run()
    from gpulife.viewer.printing import print_frames
    from gpulife.viewer.terminal import animate, can_animate

    return (animate if can_animate() else print_frames)(world, scene)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _show_in_notebook(world: "World", scene: Scene) -> None:
    from IPython.display import display

    picture = io.BytesIO()
    photograph(scene.still_camera(world), scene.theme, world._space.render).write_png(picture)
    display({"image/png": picture.getvalue(), "text/plain": repr(world)}, raw=True)
