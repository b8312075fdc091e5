"""Drive the viewer without its event loop, in a real window if there is a display, or else through EGL."""

import contextlib
import ctypes
import ctypes.util  # vispy uses it without importing it
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.timing.requirements import broken
from gpulife.api.world import World, universe_of
from gpulife.errors import EngineError
from gpulife.render.camera import Camera, Pair
from gpulife.render.themes import DENSITY
from gpulife.render.viewport import moved
from gpulife.viewer.clock import FRAME_SECONDS
from gpulife.viewer.controls import Controls
from gpulife.viewer.framing import Opening
from gpulife.viewer.scene import Scene
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.window.canvas import NoWindowError, open_canvas
from gpulife.viewer.window.layout import window_for

_SCENE = Scene(generations=None, interval=0, zoom=None, size=None, theme=DENSITY, paused=True)
LONGEST_WAIT_SECONDS = 60
_EGL_PLATFORM_DEVICE = 0x313F


class Viewing:
    """This runs the window's own display and simulation, in place of its event loop."""

    def __init__(self, canvas: Any, world: World, size: Pair) -> None:
        from gpulife.viewer.window.display import Display

        self._canvas, self._has_changed, self.world = canvas, threading.Event(), world
        universe = universe_of(world)
        self.simulation = Simulation(universe, _SCENE, self._has_changed.set)
        self.controls = Controls(self.simulation, Opening.fitting(universe), size)
        self.display = Display(canvas, self.controls)

    def look_through(self, camera: Camera) -> None:
        self.controls.navigator.camera = camera

    def next_frame(self) -> None:
        """Wait until a newly rendered frame is drawn. An old frame that has been moved does not count."""
        from vispy.gloo import gl

        deadline = time.perf_counter() + LONGEST_WAIT_SECONDS
        while time.perf_counter() < deadline:
            self._has_changed.clear()
            if self.display.update(self._canvas.physical_size, 1):
                gl.glFinish()
                return
            self._has_changed.wait(0.1)
        raise EngineError(f"The viewer was given no frame in {LONGEST_WAIT_SECONDS} s.")

    def frames_a_second(self, seconds: float, before_each: Callable[[], None] = lambda: None) -> float:
        start, frames = time.perf_counter(), 0
        while not frames or time.perf_counter() - start < seconds:
            before_each()
            self.next_frame()
            frames += 1
        return frames / (time.perf_counter() - start)

    def drag(self, seconds: float, pixels_a_second: float) -> tuple[float, float]:
        """Pan as a hand would. Return the pictures drawn a second, and the share that lacked no cells."""
        from vispy.gloo import gl

        start, panned, are_whole = time.perf_counter(), 0, list[bool]()
        while not are_whole or time.perf_counter() - start < seconds:
            now = time.perf_counter()
            distance = max(1, round((now - start) * pixels_a_second) - panned)
            self.controls.navigator.pan(distance, 0)
            self.display.update(self._canvas.physical_size, 1)
            gl.glFinish()
            camera, view, panned = self.controls.camera, self.display.feed.view, panned + distance
            assert view
            everywhere = np.ones(view.viewport.shape, np.uint8)
            are_whole.append(bool(moved(everywhere, view.viewport, camera.viewport(), camera.topology).all()))
            time.sleep(max(0, now + FRAME_SECONDS - time.perf_counter()))
        return len(are_whole) / (time.perf_counter() - start), sum(are_whole) / len(are_whole)

    def do(self, action: Callable[[], None]) -> None:
        """Run the action on the simulation's thread, and wait for it."""
        self.simulation.command(action)
        while self.simulation.backlog:
            self.simulation.raise_any_failure()
            time.sleep(0.001)

    def fresh_pixels(self) -> Any:
        """Pause, and read back the picture above the bar, newly rendered."""
        for _ in range(2):  # the first frame may have been under way already
            self.do(self.simulation.pause)
            self.next_frame()
        return self.pixels()

    def pixels(self) -> Any:
        """Read back the picture above the bar, with whatever frame has arrived."""
        from vispy import gloo

        self.display.update(self._canvas.physical_size, 1)
        self.display.draw()
        width, height = self.controls.camera.size
        return gloo.read_pixels((0, 0, *self._canvas.physical_size), alpha=False)[:height, :width]


@contextlib.contextmanager
def viewing_on(canvas: Any, world: World, size: Pair) -> Iterator[Viewing]:
    viewing = Viewing(canvas, world, size)
    with contextlib.closing(viewing.display), viewing.simulation:
        yield viewing


def any_canvas(size: Pair, on_gpu: bool) -> Any:
    try:
        canvas = open_canvas(size, vsync=False)
    except NoWindowError:
        return headless_canvas(size, on_gpu)
    canvas.show()
    return canvas


def headless_canvas(size: Pair, on_gpu: bool) -> Any:
    if not on_gpu:
        os.environ.setdefault("EGL_PLATFORM", "surfaceless")  # Mesa would look for a display
    try:
        from vispy import app

        _fall_back_to_the_first_device()
        return app.Canvas(size=window_for(size), app="egl", dpi=96)
    except (ImportError, OSError, RuntimeError) as error:
        raise broken("needs vispy, Pillow and EGL", str(error)) from None


def describe_renderer(canvas: Any) -> str:
    from vispy.gloo import gl

    renderer = gl.glGetParameter(gl.GL_RENDERER).split(" (")[0].split("/")[0]
    return f"{renderer} ({canvas.app.backend_name.lower()})"


def _fall_back_to_the_first_device() -> None:
    """Lead vispy to an EGL display on a machine whose default one needs a window system.

    This must come before vispy's EGL back end is imported, since that opens the default display.
    """
    from vispy.ext import egl

    try:
        egl.eglInitialize(egl.eglGetDisplay())
    except RuntimeError:
        display = ctypes.c_void_p(_first_device_display(egl._lib))  # noqa: SLF001
        egl.eglGetDisplay = lambda: display


def _first_device_display(library: Any) -> Any:
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    address_of = ctypes.CFUNCTYPE(pointer, ctypes.c_char_p)(("eglGetProcAddress", library))
    query, get = address_of(b"eglQueryDevicesEXT"), address_of(b"eglGetPlatformDisplayEXT")
    device, count = pointer(), integer()
    if query and get:
        ctypes.CFUNCTYPE(integer, integer, pointer, pointer)(query)(
            1, ctypes.byref(device), ctypes.byref(count)
        )
    if not count.value:
        raise RuntimeError("EGL finds no driver")
    return ctypes.CFUNCTYPE(pointer, integer, pointer, pointer)(get)(_EGL_PLATFORM_DEVICE, device, None)
