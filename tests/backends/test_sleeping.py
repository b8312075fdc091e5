"""Tiles that sleep on a grid, against numpy."""

import ctypes
import signal
import sys
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.cpu import grid_tiles
from gpulife.backends.cpu.passes import Pass
from tests import strategies as some
from tests.engines import EMULATED, GPUS, MOSTLY_SLOW_CPUS, assert_same, picture, slow, world_on

# On a GPU, one kernel of each layout. The usual run has quicker tests of them, in cuda/test_grid_tiles.py.
ENGINES = [*MOSTLY_SLOW_CPUS, *map(slow, EMULATED[:2]), *GPUS[:3]]

# Around one, two and three tiles, where the last is narrow or takes cells from the one before.
sides = st.integers(1, 260) | st.sampled_from([7, 8, 9, 47, 48, 49, 55, 56, 57, 96, 97, 103, 104, 145, 193])
# In the second, every cell that changes moves at the speed of light. The third's background flashes.
rules = st.sampled_from(["B3/S23", "B2/S", "B03/S23"])
lengths = st.sampled_from([1, 1, 1, 2, 3, 4, 7, 8, 9, 15, 30])

FIGURE_EIGHT = picture("OOO... OOO... OOO... ...OOO ...OOO ...OOO")  # period 8
STAMPS = [
    picture("OOO"),
    picture("OO OO"),
    picture(".O. ..O OOO"),
    picture("OOO O.. .O."),
    picture("O..O .OO."),  # at the speed of light under B2/S
    picture("O. .O .O O."),
    picture("... ... ..."),
    picture("O"),
    FIGURE_EIGHT,
]


def pair(engine, **arguments):
    return world_on(engine, algorithm="tiled", **arguments), world_on("numpy", **arguments)


@pytest.mark.parametrize("engine", ENGINES)
@given(sides, sides, some.edges, rules, st.data())
def test_any_mix_of_steps_edits_and_counts_is_as_on_numpy(engine, width, height, edges, rule, data):
    world, oracle = both = pair(engine, width=width, height=height, edges=edges, rule=rule)

    def position(room):  # mostly near where tiles meet
        near = st.builds(
            lambda tile, off: (48 * tile + off) % (room + 1), st.integers(0, 5), st.integers(-12, 9)
        )
        return data.draw(near | st.integers(0, room))

    for _ in range(10):
        if data.draw(st.booleans()):
            stamp = data.draw(st.sampled_from(STAMPS))[:height, :width]
            x, y = position(width - stamp.shape[1]), position(height - stamp.shape[0])
            for each in both:
                each.place(stamp, x=x, y=y)
        generations = data.draw(lengths)
        if data.draw(st.booleans()):
            ours, theirs = (universe_of(each).step_with_stats(generations)[:4] for each in both)
            assert ours == theirs
        else:
            for each in both:
                each.step(generations)
        np.testing.assert_array_equal(world.to_numpy(), oracle.to_numpy())
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=settings().max_examples // 3)
@given(
    sides, sides, some.edges, st.sampled_from([0.03, 0.1, 0.4]), some.seeds, st.lists(lengths, max_size=12)
)
def test_soups_settle_as_on_numpy(engine, width, height, edges, density, seed, steps):
    both = pair(engine, width=width, height=height, edges=edges)
    for each in both:
        each.randomize(density, seed)
    for generations in (*steps, 100, *steps):
        for each in both:
            each.step(generations)
        assert_same(*both)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("steps", [(7,), (1,), (7, 1), (3, 1, 1, 7), (5, 1, 7)], ids=str)
def test_a_front_at_the_speed_of_light_wakes_every_tile_in_time(engine, steps):
    for distance in range(6, 22):
        both = pair(engine, width=200, height=150, rule="B1/S")
        for each in both:
            each.place([[1]], x=96 + distance, y=48 + distance)
            for generations in steps * (30 // sum(steps)):
                each.step(generations)
        assert_same(*both)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tile_that_has_just_settled_keeps_both_its_phases(engine):
    """The T-tetromino becomes a traffic light at generation 9, wherever in a pass that falls."""
    for lead in range(8):
        both = pair(engine, width=150, height=150)
        for each in both:
            each.place(picture("OOO .O."), x=70, y=70)
            each.step(lead)
        for generations in (7, 7, 7, 1, 7):
            for each in both:
                each.step(generations)
            assert_same(*both)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rule", ["B01-c3/S2-i34q", "B2/S34H", "B02468/S02468"])
def test_other_families_of_rules_step_in_tiles_as_on_numpy(engine, rule):
    both = pair(engine, width=203, height=150, edges="dead", rule=rule)
    for each in both:
        each.place(np.random.default_rng(1).integers(2, size=(20, 20)), x=180, y=2)
    for generations in (1, 20, 1, 1, 33):
        for each in both:
            each.step(generations)
        assert_same(*both)


@pytest.mark.parametrize("engine", ENGINES)
def test_what_sleeps_takes_no_time_and_is_not_counted_until_an_edit_wakes_it(engine):
    world = world_on(engine, width=2000, height=1000, algorithm="tiled")
    universe, blinker = universe_of(world), picture("OOO")
    world.place(blinker, x=500, y=500)
    world.step(10**15 + 1)
    assert (world.generation, world.bounding_box) == (10**15 + 1, (501, 499, 1, 3))
    assert 0 < (asleep := universe.updates) < universe.area
    world.place([[0]], x=501, y=499)
    world.step(2)
    assert (world.population, world.algorithm) == (0, "tiled")
    assert universe.updates > asleep


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("width", "height"), [(5, 3), (97, 200), (250, 49)])
def test_a_grid_that_is_all_awake_counts_each_update_once(engine, width, height):
    world = world_on(engine, width=width, height=height, rule=some.PARITY, algorithm="tiled")
    world.randomize(seed=1)
    world.step(7)
    assert universe_of(world).updates == 7 * width * height


@pytest.mark.parametrize("threads", [2, 7])
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_threads_share_the_tiles(threads, edges):
    worlds = [
        gpulife.World(
            width=3001, height=2003, edges=edges, engine="cpu", threads=threads, algorithm=algorithm
        )
        for algorithm in ("tiled", "dense")
    ]
    for world in worlds:
        world.randomize(0.04, seed=1)
        with patch.object(grid_tiles, "_TILES_PER_THREAD", 1):
            world.step(1501)
    assert_same(*worlds)
    assert universe_of(worlds[0]).updates < universe_of(worlds[1]).updates / 2


def test_the_tiles_of_a_pass_that_was_left_half_done_are_stepped_again():
    def one_task_only(one_pass, job):
        one_pass.worker(ctypes.addressof(job), 0, one_pass.memory.address, 1)
        raise KeyboardInterrupt

    both = pair("cpu", width=2000, height=1500, threads=4)
    for each in both:
        each.randomize(seed=1)
    with (
        patch.object(Pass, "work_on", one_task_only),
        patch.object(grid_tiles, "_TILES_PER_TASK", 1),
        pytest.raises(KeyboardInterrupt),
    ):
        both[0].step(7)
    for each in both:
        each.step(3)
    assert_same(*both)


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("engine", ENGINES)
def test_an_interrupted_step_leaves_a_whole_generation_and_loses_no_awake_tile(engine):
    world, reference = (
        world_on(name, width=1500, height=1000, threads=3, algorithm=algorithm)
        for name, algorithm in ((engine, "tiled"), ("cpu", "dense"))
    )
    for each in (world, reference):
        each.place(np.random.default_rng(5).integers(2, size=(600, 600)), x=100, y=100)
        each.place(FIGURE_EIGHT, x=1100, y=400)  # so that it never all sleeps
        each.step(31)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.0005, 0.003, 8):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                world.step(10**30)
            reference.step(world.generation - reference.generation)
            assert_same(world, reference)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
