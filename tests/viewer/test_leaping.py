"""The viewer with HashLife, where no step is too long and no place too far."""

from fractions import Fraction

import pytest

import gpulife
from gpulife.cells.geometry import Box
from gpulife.render.themes import GREEN
from gpulife.viewer.clock import Pace
from gpulife.viewer.status import status_rows
from tests.viewer.driving import using, watch
from tests.viewer.expected import eventually

FAR = 1 << 100


@pytest.mark.parametrize("algorithm", ["auto", "hashlife"])
def test_a_glider_is_followed_far_away_edited_there_and_taken_back(algorithm):
    with using(world := gpulife.load("glider", algorithm=algorithm)) as user:
        user.controls.go_to("2^102")
        assert eventually(lambda: user.wait() is None or user.controls.camera.sees(Box(FAR, FAR, 3, 3)))
        user.click((5, 5))
        assert (world.population, world.bounding_box.width < 30) == (6, True)
        assert "e+30" in status_rows(user.controls, "cpu")[1][0]
        user.press("ctrl-z", "ctrl-a", "ctrl-c")
        assert user.clipboard.text == gpulife.pattern("glider").rle()
        user.press("backspace", "backspace", "backspace", "backspace")
        assert (world.generation, world.bounding_box) == (4 * FAR - 4, (FAR - 1, FAR - 1, 3, 3))
        user.press("r")
        assert world.bounding_box == (0, 0, 3, 3)


@pytest.mark.parametrize(("algorithm", "has_an_end"), [("auto", False), ("hashlife", False), ("tiled", True)])
def test_zooming_out_has_no_end_and_a_glider_still_shows(algorithm, has_an_end):
    with using(world := gpulife.load("glider", algorithm=algorithm)) as user:
        user.controls.navigator.zoom_by(-600)
        camera = user.controls.camera
        assert (camera.zoom > Fraction(1, FAR)) == has_an_end
        assert has_an_end or camera.zoomed_by(600).zoom == 16
    assert (user.controls.renderer.frame(world.__wrapped__, camera, GREEN).entries > 0).sum() == 1


def test_a_step_that_could_never_end_still_shows_frames_and_takes_commands():
    (world := gpulife.World(width=64, height=64, edges="infinite", rule="B34/S34")).randomize(0.4, seed=1)
    with using(world, paused=False) as user:
        user.controls.command(lambda: user.simulation.set_pace(Pace(0, step=1 << 60)))
        watch(user.simulation, lambda: user.simulation.figures.generation > 100)
        user.press("escape")
    plain = gpulife.World(width=64, height=64, edges="infinite", rule="B34/S34", algorithm="tiled")
    plain.randomize(0.4, seed=1)
    plain.step(world.generation)
    assert world.distance(plain) == 0


def test_a_period_is_found_after_vast_leaps():
    with using(gpulife.load("pulsar", algorithm="hashlife")) as user:
        user.controls.go_to("3^90")
        assert eventually(lambda: user.simulation.figures.verdict)
        assert user.simulation.figures.verdict.period == 3
