"""Gets an OpenGL context in a hidden window, or says in a sentence why there is none."""

import contextlib
import logging
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from gpulife.errors import UnavailableError
from gpulife.render.camera import Pair
from gpulife.viewer.window.layout import window_for

_NO_EXTRA_BUFFERS = {"depth_size": 0, "alpha_size": 0}  # an alpha channel can make a window see-through


class NoWindowError(UnavailableError):
    pass


def open_canvas(picture: Pair, vsync: bool = True) -> Any:
    """Open a vispy canvas with room for the controls under a picture of that many points."""
    if sys.platform == "darwin" and threading.current_thread() is not threading.main_thread():
        raise NoWindowError("On macOS, only the main thread can open a window.")
    with _explaining_failure():
        import glfw
        import slimgui  # noqa: F401  It has no wheel for a Mac with an Intel processor.
        from vispy import app

        from gpulife.viewer.window.screen import try_drawing

        application = app.Application("glfw")
        application.create()
        glfw.window_hint(glfw.SCALE_TO_MONITOR, True)
        size = window_for(picture)
        # Given a dpi, vispy does not start other programs to ask for one.
        canvas = app.Canvas("gpulife", size, app=application, vsync=vsync, config=_NO_EXTRA_BUFFERS, dpi=96)
        try:
            try_drawing(canvas)
        except BaseException:
            canvas.close()
            raise
    return canvas


@contextlib.contextmanager
def _explaining_failure() -> Iterator[None]:
    """glfw gives its reasons as warnings, vispy logs its own, and a broken driver can raise anything."""
    logger = logging.getLogger("vispy")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            yield
    except Exception as error:
        reasons = [str(each.message) for each in complaints if each.category.__name__ == "GLFWError"]
        reason = " ".join((reasons[0] if reasons else str(error)).split())
        if quoted := re.search(r"b\\?['\"](.*?)\\?['\"]", reason):  # glfw's text, as bytes
            reason = quoted[1]
        raise NoWindowError(f"No window can be opened ({reason[:200].rstrip('.')}).") from error
    finally:
        logger.disabled = was_disabled
