"""The viewer on the infinite plane."""

import numpy as np
import pytest
from PIL import Image

import gpulife
from gpulife.api.world import universe_of
from gpulife.render.themes import GREEN
from gpulife.system import resources
from gpulife.viewer.controls import Controls
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.window.mouse import Mouse
from tests.command import invoke
from tests.viewer.driving import carry_out, scene, watch
from tests.viewer.expected import eventually

SIZE = (200, 100)


@pytest.fixture
def viewing():
    world = gpulife.load("glider")
    with Simulation(universe_of(world), scene(paused=True)) as simulation:
        controls = Controls(simulation, scene().camera(universe_of(world), SIZE), GREEN)

        def after(generations, *keys):
            for key in keys:
                controls.press(key)
            generation = world.generation + generations
            simulation.command(lambda: world.step(generations))
            assert eventually(lambda: not simulation.backlog and simulation.figures.generation == generation)
            controls.update(SIZE)
            return controls.camera.sees(world.bounding_box)

        yield world, simulation, controls, after


def test_the_camera_follows_until_the_user_pans_and_again_when_asked(viewing):
    _, _, controls, after = viewing
    assert after(4000) and controls.camera.zoom == 16
    assert after(4000, "8") and controls.camera.zoom == 8
    assert not after(4000, "left")
    assert after(0, "t") and controls.camera.zoom == 8
    assert not after(4000, "t")
    assert after(0, "f") and after(4000) and controls.camera.zoom == 16
    assert not after(4, "m")


def test_it_zooms_out_to_the_whole_pattern_unless_the_user_has_zoomed(viewing):
    world, simulation, controls, after = viewing
    simulation.command(lambda: world.place(gpulife.pattern("block"), x=-(10**9)))
    assert not after(4, "8")
    assert after(0, "F") and controls.camera.zoom < 200 / 10**9


def test_drawing_reaches_negative_places(viewing):
    world, simulation, controls, after = viewing
    mouse = Mouse(simulation, controls)
    mouse.move((0, 0))
    mouse.press("right", shifted=False)
    after(0)
    assert (world.population, world.bounding_box[:2]) == (6, (-5, -2))


def test_reset_goes_back_and_a_new_soup_has_the_soup_s_size():
    world = gpulife.World(width=30, height=20, edges="infinite")
    world.place(acorn := gpulife.pattern("acorn"), x=-100, y=47)
    carry_out(world, "stop_or_step", lambda: world.step(500), "reset")
    assert (world.generation, world.bounding_box[:2]) == (0, (-100, 47))
    np.testing.assert_array_equal(world.to_numpy(), acorn.to_numpy())
    carry_out(world, "reseed")
    assert world.population == world.read(width=30, height=20).sum() > 0


def test_outgrowing_memory_pauses_and_says_so(monkeypatch, caplog):
    world = gpulife.load("block", rule="B1/S")
    monkeypatch.setattr(resources, "memory_headroom", lambda: [0])
    with Simulation(universe_of(world), scene()) as simulation:
        watch(simulation, lambda: simulation.figures.paused)
        assert "outgrown memory" in simulation.message
    assert f"outgrew memory at generation {world.generation:,}" in caplog.text


def test_a_recording_and_printed_frames_keep_a_glider_in_view(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke("view glider -g 4000 --every 1000 --window 99x99 --theme green --record g.png")
    assert result.exit_code == 0
    counts = [np.count_nonzero(np.asarray(Image.open(path)) == 252) for path in tmp_path.glob("g*.png")]
    assert counts == [5 * 15 * 15] * 5
    frames = invoke("view lwss --terminal -g 200").stdout.split("Generation")[1:]
    assert len(frames) == 201
    assert all(frame.split("\n", 1)[1].strip() for frame in frames)
