"""From each engine to OpenGL's pixels, through EGL: it needs no display, so it also runs on a bare GPU."""

import contextlib
import subprocess
import sys
import threading
import time
from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.round import ROOT
from bench.suites.viewer import zooming_rate
from bench.timing.requirements import MissingError
from bench.timing.viewing import headless_canvas, viewing_on
from gpulife.api.world import universe_of
from gpulife.backends.selection import Hardware
from gpulife.errors import EngineError
from gpulife.render.camera import Camera
from gpulife.render.painting import render_frame
from gpulife.render.themes import ACTIVITY, GREEN, THEMES
from gpulife.render.viewport import FULL
from gpulife.viewer.rendering import Renderer
from gpulife.viewer.simulation import Simulation
from tests import strategies as some
from tests.emulator import needs_emulator
from tests.engines import gpu_is, soup_pair, why_no_gpu, world_on
from tests.viewer.desktop import without_display
from tests.viewer.driving import distances, fitted, zooms
from tests.viewer.expected import GREEN as GREENS
from tests.viewer.expected import picture_of, soup

SIZE = (203, 151)
ON_CUDA = [pytest.param("emulated:4x8", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module")
def canvas():
    try:
        canvas = headless_canvas(SIZE, on_gpu=not why_no_gpu())
    except MissingError as error:
        pytest.skip(str(error))
    with contextlib.closing(canvas):
        yield canvas


def test_egl_opens_a_device_when_the_default_display_needs_a_screen(canvas):
    script = "from bench.timing.viewing import headless_canvas; headless_canvas((9, 9), True).close()"
    variables = without_display() | {"EGL_PLATFORM": "x11"}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=variables, check=True)


def drawn_by(viewing, camera, theme):
    viewing.look_through(camera)
    viewing.controls.theme, viewing.controls.shows_map = theme, False
    return viewing.fresh_pixels()


@pytest.mark.parametrize("engine", ["cpu", *ON_CUDA])
@settings(max_examples=settings().max_examples // 2)
@given(
    st.integers(1, 400),
    st.integers(1, 200),
    some.edges | st.just("infinite"),
    st.lists(st.tuples(zooms, distances, distances, st.sampled_from(THEMES[:3])), min_size=1, max_size=3),
)
def test_the_shader_paints_what_the_host_does(canvas, engine, width, height, edges, views):
    world, oracle = soup_pair(engine, 0.1, width=width, height=height, edges=edges)
    with viewing_on(canvas, world, SIZE) as viewing:
        for zoom, right, down, theme in views:
            camera = Camera(universe_of(world).topology, SIZE, zoom).panned(right, down)
            expected = render_frame(camera, theme, universe_of(oracle).render).image().convert("RGB")
            np.testing.assert_array_equal(drawn_by(viewing, camera, theme), expected)


@pytest.mark.parametrize("engine", ["cpu", *ON_CUDA])
@pytest.mark.parametrize("zoom", [Fraction(9), Fraction(1, 2)])
def test_the_activity_theme_is_the_same_on_every_engine_and_interop_comes_back_after_it(canvas, engine, zoom):
    world, oracle = soup_pair(engine, 0.1, width=90, height=60)
    camera = Camera(universe_of(world).topology, SIZE, zoom)
    with viewing_on(canvas, world, SIZE) as viewing:
        for theme, route in ((ACTIVITY, "pinned copy"), (GREEN, "OpenGL interop")):
            expected = Renderer().frame(universe_of(oracle), camera, theme).image().convert("RGB")
            np.testing.assert_array_equal(drawn_by(viewing, camera, theme), expected)
            assert viewing.display.engine_in_words == ("cpu" if engine == "cpu" else f"cuda, {route}")


@pytest.mark.parametrize("engine", ON_CUDA)
def test_interop_goes_on_under_another_rule(canvas, engine):
    world, oracle = (
        world_on(each, width=40, height=30, rule=rule) for each, rule in ((engine, "Life"), ("numpy", "B2/S"))
    )
    for each in (world, oracle):
        each.randomize(seed=1)
    oracle.step()
    with gpu_is(universe_of(world).engine.cells.gpu), viewing_on(canvas, world, SIZE) as viewing:
        universe_of(world).hardware = Hardware("cuda")
        viewing.do(partial(viewing.controls.editor.change_rule, "B2/S"))
        viewing.do(viewing.simulation.stop_or_step)
        viewing.simulation.say("")
        drawn = drawn_by(viewing, viewing.controls.camera, GREEN)
        np.testing.assert_array_equal(drawn, picture_of(oracle.to_numpy(), 5, SIZE))
        assert viewing.display.engine_in_words == "cuda, OpenGL interop"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ON_CUDA)
@pytest.mark.parametrize("zoom", [Fraction(3), Fraction(1, 2)])
def test_many_states_go_through_interop_too(canvas, engine, zoom):
    world, oracle = soup_pair(engine, width=90, height=60, rule="WireWorld")
    camera = Camera(universe_of(world).topology, SIZE, zoom)
    with viewing_on(canvas, world, SIZE) as viewing:
        expected = np.asarray(Renderer().frame(universe_of(oracle), camera, GREEN).image().convert("RGB"))
        clear = np.s_[:, SIZE[0] // 2 :]  # of the panel of states
        np.testing.assert_array_equal(drawn_by(viewing, camera, GREEN)[clear], expected[clear])
        assert viewing.display.engine_in_words == "cuda, OpenGL interop"


def test_cells_a_billion_along_are_exact(canvas):
    world = world_on("cpu", width=1 << 30, height=1)
    world.place([[1, 0, 1, 1, 0, 0, 1]], x=-3)
    cells = np.pad([[1, 0, 1, 1, 0, 0, 1]], ((0, 0), (47, 46)))
    with viewing_on(canvas, world, SIZE) as viewing:
        camera = Camera(universe_of(world).topology, SIZE, Fraction(9)).panned(9 << 29, 0)
        np.testing.assert_array_equal(drawn_by(viewing, camera, GREEN), picture_of(cells, 9, SIZE))


@contextlib.contextmanager
def stalled(viewing):
    started, released = threading.Event(), threading.Event()
    viewing.simulation.command(lambda: started.set() or (released.wait(60) and None))
    started.wait()
    try:
        yield
    finally:
        released.set()


@pytest.mark.parametrize("width", [2000, 1 << 26])
def test_the_last_frame_is_moved_and_scaled_while_the_engine_is_busy(canvas, monkeypatch, width):
    monkeypatch.setattr(Simulation, "is_slow", True)
    world = world_on("cpu", width=width, height=8)
    world.place(np.ones((8, 1600), np.uint8), x=-800)
    world.place(np.zeros((8, 40), np.uint8), x=-20)
    # The seam, in the middle of the dead stretch, is at the window's left edge.
    camera = Camera(universe_of(world).topology, SIZE, Fraction(1, 4)).panned(SIZE[0] // 2 - width // 8, 0)
    assert camera.cell_at((0, 75))[0] == 0

    def alive_through(camera):
        viewing.look_through(camera)
        return np.flatnonzero((viewing.pixels()[75] == GREENS[1]).all(axis=1)).tolist()

    with viewing_on(canvas, world, SIZE) as viewing:
        viewing.display.screen.upload(np.full((9, 512), FULL, np.uint8))  # left by an older, larger frame
        drawn_by(viewing, camera, GREEN)
        with stalled(viewing):
            assert alive_through(camera) == [*range(5, 200)]
            assert alive_through(camera.panned(-50, 0)) == [*range(45), *range(55, 203)]
            assert alive_through(camera.panned(-150, 0)) == [
                *range(49, 145),
                *range(155, 203),
            ]  # past the border
            assert alive_through(camera.zoomed_to(Fraction(1, 2), (0, 75))) == [
                *range(9, 203)
            ]  # pixel 0 is cell 2


def test_the_benchmark_keeps_zooming_when_frames_come_late(canvas, monkeypatch):
    with viewing_on(canvas, world_on("cpu", width=900, height=900), SIZE) as viewing:
        viewing.fresh_pixels()
        viewing.do(viewing.simulation.pause)
        # A frame of the old view is ready, so the first zoom is left one frame behind.
        viewing.do(lambda: None)
        render = (engine := viewing.simulation.universe.engine).cells.render
        monkeypatch.setattr(engine.cells, "render", lambda *frame: (time.sleep(0.1), render(*frame)))
        assert zooming_rate(viewing, seconds=0, rounds=5) > 0


def test_the_benchmark_does_not_wait_for_ever_for_a_frame(canvas, monkeypatch):
    monkeypatch.setattr("bench.timing.viewing.LONGEST_WAIT_SECONDS", 0.2)
    with (
        viewing_on(canvas, world_on("cpu", width=9, height=9), SIZE) as viewing,
        stalled(viewing),
        pytest.raises(EngineError, match="no frame"),
    ):
        viewing.next_frame()


@pytest.mark.parametrize("engine", ON_CUDA)
@pytest.mark.parametrize("failing", [None, "share", "map"])
def test_frames_stay_on_the_gpu_unless_sharing_fails(canvas, monkeypatch, caplog, engine, failing):
    def refuse(*arguments):
        raise EngineError("refused")

    world = world_on(engine, width=40, height=30)
    world.randomize(seed=1)
    camera, gpu, copied = (
        fitted(universe_of(world).topology, SIZE),
        universe_of(world).engine.cells.gpu,
        [],
    )
    shares, broken = not failing, SimpleNamespace(map=refuse, close=refuse)
    if failing:
        monkeypatch.setattr(gpu, "share", refuse if failing == "share" else lambda name: broken)
    with viewing_on(canvas, world, SIZE) as viewing:
        drawn_by(viewing, camera, GREEN)
        viewing.do(viewing.simulation.stop_or_step)
        download = gpu.download
        monkeypatch.setattr(gpu, "download", lambda *both: (copied.append(both[1].shape), download(*both)))
        np.testing.assert_array_equal(drawn_by(viewing, camera, GREEN), picture_of(soup(40, 30, 1), 5, SIZE))
        assert viewing.display.engine_in_words == ("cuda, OpenGL interop" if shares else "cuda, pinned copy")
    assert ((30, 40) in copied) == ("through the host" in caplog.text) == (not shares)
