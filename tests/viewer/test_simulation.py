"""The thread that owns the world, and the commands that it takes."""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import gpulife
from gpulife.analysis.watching import Watch
from gpulife.api.world import universe_of
from gpulife.errors import EngineError
from gpulife.viewer.keys import Keys
from gpulife.viewer.mouse import Mouse
from gpulife.viewer.saving import save_pattern
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.status import status_rows
from tests.emulator import needs_emulator
from tests.engines import world_on
from tests.viewer.driving import carry_out, controls_of, scene, using, watch
from tests.viewer.expected import eventually, soup


def new_soup(engine="cpu"):
    world = world_on(engine, width=40, height=30)
    world.randomize(seed=1)
    return world


def test_full_speed_stops_exactly_at_the_last_generation_and_can_go_on():
    with Simulation(universe_of(world := new_soup()), scene(1234)) as simulation:
        watch(simulation, lambda: simulation.figures.paused)
        np.testing.assert_array_equal(world.to_numpy(), cells := soup(40, 30, 1234))
        assert simulation.figures[:2] == (1234, cells.sum())
        simulation.command(simulation.start_or_stop)
        watch(simulation, lambda: world.generation > 2000)


@pytest.mark.parametrize("interval", [0, 0.001])
@pytest.mark.parametrize(
    ("name", "side", "words"),
    [
        ("glider", 8, "Settled, period 32"),
        ("diehard", 40, "Died out"),
        ("lwss", None, "Spaceship, period 4"),
        ("r-pentomino", None, "Settled, period 2"),
    ],
)
def test_the_status_line_says_when_a_world_has_settled_until_it_is_changed(name, side, words, interval):
    def last_field():
        return status_rows(controls, "cpu")[0][-1]

    world, plain = (gpulife.load(name, width=side, height=side, engine="cpu") for _ in range(2))
    with Simulation(universe_of(world), scene(interval=interval)) as simulation:
        controls = controls_of(simulation)
        watch(simulation, lambda: simulation.figures.verdict)
        simulation.command(simulation.pause)
        assert eventually(lambda: simulation.figures.paused)
        assert last_field() == words
        assert world.generation >= {"diehard": 130, "r-pentomino": 1103}.get(name, 0)
        plain.step(world.generation)
        assert (world.population, world.bounding_box) == (plain.population, plain.bounding_box)
        simulation.command(partial(world.place, gpulife.pattern("r-pentomino"), x=3, y=3))
        assert eventually(lambda: last_field() == "Paused")


@pytest.mark.parametrize(
    ("side", "generations", "period"), [(None, 1104, 2), (None, 1100, None), (40, 5000, 2), (40, 50, None)]
)
def test_a_run_that_ends_is_judged_at_once(side, generations, period):
    world = gpulife.load("r-pentomino", width=side, height=side, engine="cpu")
    with (
        patch.object(Watch, "_if_seen_before", return_value=None),
        Simulation(universe_of(world), scene(generations)) as simulation,
    ):
        watch(simulation, lambda: simulation.figures.paused)
    verdict = simulation.figures.verdict
    assert (verdict and verdict.period, world.generation) == (period, generations)


def test_an_interval_is_never_outrun():
    with Simulation(universe_of(world := new_soup()), scene(6, interval=0.05)) as simulation:
        start = time.perf_counter()
        watch(simulation, lambda: world.generation == 6)
    assert time.perf_counter() - start >= 0.3


@pytest.mark.parametrize("engine", ["numpy", "cpu", pytest.param("emulated:4x8", marks=needs_emulator)])
@pytest.mark.parametrize("steps_before", [0, 5])
@pytest.mark.parametrize(("density", "corner"), [(0, 20), (0.3, 20), (0.3, -2)])
def test_reset_goes_back_to_the_cells_and_generation_first_shown(engine, steps_before, density, corner):
    world = world_on(engine, width=140, height=30)
    world.randomize(density, seed=1)
    world.place(gpulife.pattern("acorn"), x=corner, y=corner)
    world.step(steps_before)
    start = world.to_numpy()
    with using(world) as user:
        user.press(" ")
        user.click((200, 150))
        user.press(" ", "r", " ", "r")
    np.testing.assert_array_equal(world.to_numpy(), start)
    assert world.generation == steps_before


def test_a_fresh_soup_needs_no_copy_and_a_copy_too_large_is_explained(monkeypatch):
    monkeypatch.setattr("gpulife.universes.universe._LARGEST_BOOKMARK", 100)
    carry_out(world := new_soup(), "stop_or_step", "reset")
    np.testing.assert_array_equal(world.to_numpy(), soup(40, 30))
    world.step()
    assert "Generation 1 was not kept. A copy" in carry_out(world, "stop_or_step", "reset").message
    assert world.generation == 2


def test_a_new_soup_keeps_the_density_reports_its_seed_and_becomes_the_start():
    world = new_soup()
    world.randomize(0.6, seed=1)
    world.step(3)
    with using(world) as user:
        seed = user.press(" ", "n").split()[-1]
        assert user.press(" ", "r") == ""
    again = new_soup("numpy")
    again.randomize(0.6, int(seed))
    assert again.seed != 1
    np.testing.assert_array_equal(world.to_numpy(), again.to_numpy())


def test_an_engine_that_fails_is_reported_to_whoever_watches(monkeypatch):
    def fail(generations):
        raise EngineError("lost the GPU")

    monkeypatch.setattr(universe_of(world := new_soup()).engine, "step", fail)
    with (
        pytest.raises(EngineError, match="lost the GPU"),
        Simulation(universe_of(world), scene()) as simulation,
    ):
        watch(simulation, lambda: False)


def test_a_save_that_fails_or_is_abandoned_says_so_and_leaves_nothing(tmp_path, monkeypatch):
    simulation = Simulation(universe_of(new_soup()), scene())
    monkeypatch.chdir(tmp_path)
    simulation.stop_everything()
    assert save_pattern(simulation) == "Not saved: It was given up."
    tmp_path.rmdir()  # which works only if it is empty
    assert save_pattern(simulation) == "Not saved: No such file or directory."


def test_a_save_keeps_frames_coming_and_escape_gives_up_only_that_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulation, said = Simulation(universe_of(new_soup()), scene(paused=True)), []
    controls = Keys(controls_of(simulation))
    for key in ("s", "escape"):
        controls.press(key)
    simulation.command(
        lambda: simulation.request_frame(lambda: said.append(simulation.message), None) and None
    )
    controls.press("S")
    with patch.object(simulation, "_closing", True), simulation:  # so that only the save can render
        pass
    assert simulation.outcomes == ["Not saved: It was given up.", "Saved 'gpulife-0.rle'"]
    assert said == ["Saving 'gpulife-0.rle': 0%. Esc gives up"]


def test_the_last_generation_is_counted_from_a_new_soup():
    (world := new_soup()).step(100)
    with using(world, generations=10) as user:
        assert user.simulation.last_generation == 110
        user.press("n")
        assert user.simulation.last_generation == 10


def test_a_held_key_does_not_pile_up_commands():
    simulation = Simulation(universe_of(new_soup()), scene(paused=True))
    keys, camera = Keys(controls := controls_of(simulation)), controls.camera
    for repeated in (False, True, True):
        for key in (" ", "s", "right"):
            keys.press(key, repeated)
    assert (simulation.backlog, controls.camera) == (2, camera.panned(9, 0))


def test_only_a_slow_generation_that_is_running_counts_as_slow(monkeypatch):
    step = universe_of(world := new_soup()).engine.step
    monkeypatch.setattr(
        universe_of(world).engine, "step", lambda count: (time.sleep(0.11 * count), step(count))
    )
    with Simulation(universe_of(world), scene()) as simulation:
        assert not simulation.is_slow
        watch(simulation, lambda: simulation.is_slow)
        simulation.command(simulation.pause)
        watch(simulation, lambda: not simulation.is_slow)


def test_the_mouse_gathers_small_scrolls_and_does_not_draw_when_zoomed_out():
    with Simulation(universe_of(world := new_soup()), scene(paused=True)) as simulation:
        controls = controls_of(simulation, (20, 15))
        mouse = Mouse(controls)
        mouse.press("right", shifted=False)
        mouse.move((5, 5))
        assert "Zoom in" in simulation.message
        for _ in range(5):
            mouse.turn_wheel(0.25)
        assert controls.camera.zoom == 1
    np.testing.assert_array_equal(world.to_numpy(), soup(40, 30))


def test_the_status_line_has_one_speed_the_zoom_and_the_cell_under_the_pointer():
    with using(new_soup()) as user:
        user.press("f4")
        user.drag((15, 25), (125, 75))
        world = "Generation 0", f"Population {soup(40, 30).sum()}"
        view = "Selected 12 x 6", "x 12  y 7", "Zoom 10", "cpu"
        assert status_rows(user.controls, "cpu") == ((*world, "Paused"), view)
        user.size = 10, 10
        user.mouse.leave()
        user.press("ctrl-k", "'")
    user.simulation.figures = user.simulation.figures._replace(generations_per_second=9960, paused=False)
    assert status_rows(user.controls, "cpu") == (
        (*world, "B3/S23", "10,000 generations/s"),
        ("Zoom 1/4", "cpu"),
    )


def test_a_lent_universe_stands_still_and_a_change_to_it_starts_the_history_again():
    with using(world := new_soup(), paused=False, interval=0.001) as user:
        watch(user.simulation, lambda: world.generation > 5)
        with user.simulation.lent():
            generation = world.generation
            time.sleep(0.05)
            assert world.generation == generation
            world.step(3)
        user.press("r")
        assert user.press("backspace") == f"The history starts at generation {generation + 3:,}."
        user.sees(soup(40, 30, generation + 3))


def test_only_a_large_soup_seen_from_afar_starts_at_full_speed():
    large = gpulife.load("acorn", width=2000, height=2000)
    assert (
        scene(interval=None).interval_for(universe_of(new_soup()))
        == scene(interval=None).interval_for(universe_of(large))
        == 0.05
    )
    large.randomize()
    assert scene(interval=None).interval_for(universe_of(large)) == 0
    assert scene(interval=None, zoom=2).interval_for(universe_of(large)) == 0.05
