"""The viewer on the infinite plane."""

import numpy as np
import pytest
from PIL import Image

import gpulife
from gpulife.analysis.bulk import bulk_of
from gpulife.api.world import universe_of
from gpulife.cells.geometry import Box
from gpulife.system import resources
from gpulife.viewer.framing import Follower, Opening
from gpulife.viewer.simulation import Simulation
from tests.command import invoke
from tests.viewer.driving import scene, using, watch
from tests.viewer.expected import eventually

SIZE = (200, 100)


def after(user, generations, *keys):
    """Step, let the camera follow, and tell whether it sees all the live cells."""
    simulation = user.simulation
    for key in keys:
        user.press(key)
    simulation.command(lambda: simulation.history.step(generations) and None)
    user.wait()
    assert eventually(lambda: all(each.version == simulation._version for each in simulation._observers))  # noqa: SLF001
    simulation.command(lambda: None)
    user.wait()
    return user.controls.camera.sees(simulation.universe.bounding_box())


def test_the_camera_follows_until_the_user_pans_and_again_when_asked():
    with using(gpulife.load("glider"), SIZE) as user:
        assert after(user, 4000) and user.controls.camera.zoom == 16
        assert after(user, 4000, "8") and user.controls.camera.zoom == 8
        assert not after(user, 4000, "left")
        assert after(user, 0, "t") and user.controls.camera.zoom == 8
        assert not after(user, 4000, "t")
        assert after(user, 0, "f") and after(user, 4000) and user.controls.camera.zoom == 16
        assert not after(user, 4, "m")


def test_reset_brings_the_camera_back_to_the_start():
    with using(gpulife.load("r-pentomino"), SIZE) as user:
        after(user, 1500)
        assert user.controls.camera.zoom < 3
        assert after(user, 0, "r") and user.controls.camera.zoom == 16


def test_f_fits_the_bulk_and_capital_f_fits_every_cell():
    (world := gpulife.load("pulsar")).place(gpulife.pattern("glider"), x=-(10**9))
    with using(world, SIZE) as user:
        assert user.controls.camera.sees(Box(0, 0, 13, 13)) and user.controls.camera.zoom == 5
        user.press("F")
        assert user.controls.camera.sees(world.bounding_box)
        user.press("f")
        assert user.controls.camera.zoom == 5


@pytest.mark.parametrize(
    ("name", "strides", "bulk"),
    [
        ("gosper-gun", [30] * 5 + [3000, 20_000], Box(0, 0, 36, 9)),
        ("r-pentomino", [100] * 12 + [8000], Box(-40, -17, 109, 51)),
        ("hwss", [1] * 80 + [4000], None),
        ("copperhead", [7] * 50, None),
    ],
)
def test_a_camera_keeps_to_the_bulk_or_a_ship_and_never_chases_what_escapes(name, strides, bulk):
    world, follower = gpulife.load(name), Follower()
    camera = Opening.fitting(universe := universe_of(world)).camera((640, 360))
    for stride in strides:
        world.step(stride)
        camera = follower.followed(universe, camera, may_zoom=True)
        assert bulk or camera.sees(world.bounding_box)
    assert camera.sees(bulk or world.bounding_box)
    assert camera.zoom >= 3


def test_it_zooms_out_with_a_puffer_and_its_trail():
    world, follower = gpulife.load("puffer"), Follower()
    camera = Opening.fitting(universe := universe_of(world)).camera((640, 360))
    world.step(2000)
    assert follower.followed(universe, camera, may_zoom=True).sees(Box(-20, -1000, 50, 1000))


def test_of_two_ships_that_part_one_is_kept_and_a_slow_ship_is_left_behind():
    glider, ship = gpulife.pattern("glider"), gpulife.pattern("loafer")
    world = gpulife.World()
    world.place(glider.shift(x=5000) | glider.rotate(2))
    assert bulk_of(universe_of(world), world.bounding_box)[2:] == (3, 3)
    world = gpulife.World()
    world.place(ship.shift(x=-900) | gpulife.pattern("pulsar") | gpulife.pattern("pulsar").shift(x=20))
    assert bulk_of(universe_of(world), world.bounding_box) == (0, 0, 33, 13)


def test_the_bulk_of_very_many_cells_is_found_from_a_coarse_picture():
    (world := gpulife.World(width=1000, height=800, edges="infinite")).randomize(seed=1)
    world.place(gpulife.pattern("glider"), x=10**15, y=-(10**12))
    np.testing.assert_allclose(bulk_of(universe_of(world), world.bounding_box), (0, 0, 1000, 800), atol=40)


@pytest.mark.parametrize("edges", ["torus", "infinite"])
@pytest.mark.parametrize(
    ("side", "generations", "is_close"), [(700, 0, False), (2000, 0, True), (2000, 700, True)]
)
def test_only_a_soup_too_large_to_show_its_cells_opens_on_a_close_up(edges, side, generations, is_close):
    (world := gpulife.World(width=side, height=side, edges=edges, engine="cpu")).randomize(seed=1)
    world.step(generations)
    opened = scene(interval=None).worth_seeing(universe_of(world))
    camera = opened.opening(universe_of(world)).camera((1280, 720))
    assert (camera.zoom == 4, opened.interval_for(universe_of(world))) == (is_close, 0.05)
    assert camera.sees(Box(side // 2, side // 2, 1, 1))


def test_a_pattern_on_a_large_grid_is_no_close_up_and_a_run_with_an_end_keeps_its_pace():
    universe = universe_of(world := gpulife.load("acorn", width=2000, height=2000))
    assert not scene().worth_seeing(universe).close_up
    world.randomize()
    assert scene(1000, interval=None).worth_seeing(universe).interval_for(universe) == 0


@pytest.mark.parametrize("edges", ["torus", "dead", "infinite"])
def test_a_close_up_has_a_map_that_shows_where_it_is_and_can_be_clicked(edges):
    (world := gpulife.World(width=1600, height=800, edges=edges, engine="cpu")).randomize(seed=1)
    with using(world, (640, 640)) as user:
        assert eventually(lambda: user.wait() is None or user.controls.overlays())
        _, (place, pixels, _), _, (mark, _, _) = user.controls.overlays()
        assert (place, pixels.shape) == ((468, 12, 160, 80), (80, 160, 3))
        assert mark == (468 + 72, 12 + 32, 16, 16)
        population = world.population
        user.click((468 + 30, 12 + 60))
        assert (user.controls.camera.cell_at((320, 320)), world.population) == ((305, 605), population)
        user.press("o")
        assert not user.controls.overlays()
        user.press("o", "f")
        assert not user.controls.overlays()


def test_drawing_reaches_negative_places():
    with using(world := gpulife.load("glider"), SIZE) as user:
        user.click((0, 0))
    assert (world.population, world.bounding_box[:2]) == (6, (-5, -2))


def test_reset_goes_back_and_a_new_soup_has_the_soup_s_size():
    world = gpulife.World(width=30, height=20, edges="infinite")
    world.place(acorn := gpulife.pattern("acorn"), x=-100, y=47)
    with using(world) as user:
        user.controls.go_to("500")
        user.press("r")
        assert (world.generation, world.bounding_box[:2]) == (0, (-100, 47))
        user.sees(acorn.to_numpy())
        user.press("n")
        assert world.population == world.read(width=30, height=20).sum() > 0
        assert user.controls.camera.sees(world.bounding_box)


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
