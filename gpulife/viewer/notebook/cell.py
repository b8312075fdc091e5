"""What goes into a notebook's cell: a live view, a still picture or a recording."""

import base64
import io
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from gpulife.errors import notices, quote_path
from gpulife.system.packages import install_command
from gpulife.system.resources import describe_bytes
from gpulife.universes.universe import Universe
from gpulife.viewer.rendering import Renderer
from gpulife.viewer.scene import Scene

_LARGEST_RECORDING = 20 << 20  # it is stored in the notebook's file


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def show(universe: Universe, scene: Scene, adopt: Callable[[Universe], None]) -> None:
    from IPython.display import display

    Renderer().frame(universe, scene.still_camera(universe), scene.theme).write_png(picture := io.BytesIO())
    still = {"image/png": picture.getvalue(), "text/plain": repr(universe)}
    if find_spec("anywidget"):
        from gpulife.viewer.notebook.widget import show_live

        return show_live(universe, scene, adopt, still)
    display(still, raw=True)
    command = install_command("notebook")
    notices.warning("That is a still picture. For a live view, run %s and restart Jupyter.", command)


def show_recording(path: Path) -> None:
    from IPython.display import Video, display

    if (suffix := path.suffix.lower()) not in (".gif", ".mp4"):
        return
    if (size := path.stat().st_size) > _LARGEST_RECORDING:
        notices.warning("%s has %s, which is too much to show here.", quote_path(path), describe_bytes(size))
    elif suffix == ".gif":
        display({"image/gif": base64.b64encode(path.read_bytes()).decode(), "text/plain": "A GIF"}, raw=True)
    else:
        attributes = 'controls loop autoplay muted style="max-width: 100%"'
        display(Video(path.read_bytes(), embed=True, mimetype="video/mp4", html_attributes=attributes))
