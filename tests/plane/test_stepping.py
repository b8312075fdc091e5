"""The plane's engines against its oracle, and that against a grid."""

import itertools
import os
import pkgutil
import signal
import threading
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.cuda import sources, tile_store
from gpulife.backends.tiled.index import Index
from gpulife.cells.tiles import REACH, SIDE
from gpulife.errors import EngineError
from gpulife.system import resources
from tests import strategies as some
from tests.emulator import Emulator, needs_emulator
from tests.engines import PLANES, assert_same, emulator, gpu_is, mostly_slow, picture, soup_pair, world_on

# Near a tile's edge, near the edge of its neighbour's reach, or anywhere.
offsets = st.builds(int.__add__, st.sampled_from([0, REACH, -REACH]), st.integers(-4, 3)) | st.integers(
    -60, 60
)
origins = st.sampled_from([0, -SIDE * 10**15, SIDE * 2**33])
strides = st.lists(st.sampled_from([1, 1, 2, 3, 7, 8, 9, 16, 41]), min_size=1, max_size=6)
FEWER = settings(max_examples=settings().max_examples // 3)


class Pair:
    """An engine and the oracle, told the same things."""

    def __init__(self, engine, **arguments):
        self.worlds = world_on(engine, **arguments), world_on("numpy", **arguments)

    def place(self, cells, x, y):
        for world in self.worlds:
            world.place(cells, x=x, y=y)

    def step(self, *strides):
        for generations in strides:
            for world in self.worlds:
                world.step(generations)
            assert_same(*self.worlds)


on_every_engine = pytest.mark.parametrize("engine", PLANES)


@given(some.rules_of_any_family, st.integers(1, 30), st.integers(1, 30), st.integers(0, 12), some.seeds)
def test_the_oracle_equals_a_grid_with_room_enough(rule, width, height, generations, seed):
    plane = world_on("numpy", width=width, height=height, edges="infinite", rule=rule)
    plane.randomize(0.4, seed)
    soup = world_on("numpy", width=width, height=height)
    soup.randomize(0.4, seed)
    grid = gpulife.World.from_array(np.pad(soup.to_numpy(), 12), rule=rule, edges="dead", engine="numpy")
    for world in (plane, grid):
        world.step(generations // 2)
        world.step(generations - generations // 2)
    np.testing.assert_array_equal(
        plane.read(x=-12, y=-12, width=grid.width, height=grid.height), grid.to_numpy()
    )
    assert plane.population == grid.population


@on_every_engine
@FEWER
@given(st.sampled_from(["glider", "lwss"]), st.integers(0, 7), offsets, offsets, origins, strides)
def test_ships_cross_the_corners_of_tiles(engine, name, turn, x, y, origin, strides):
    ship = np.rot90(gpulife.pattern(name).to_numpy(), turn)[:: 1 if turn < 4 else -1]
    pair = Pair(engine)
    pair.place(ship, origin + x, y - origin)
    pair.step(*strides, 230)


@on_every_engine
@pytest.mark.parametrize("rule", ["B2/S", "B1/S", some.PARITY])
@settings(max_examples=settings().max_examples // 15)
@given(offsets, offsets, strides)
def test_growth_at_the_speed_of_light(engine, rule, x, y, strides):
    pair = Pair(engine, rule=rule)
    pair.place(picture("OO .O"), x, y)
    pair.step(*strides[:3], 57)


@pytest.mark.parametrize("engine", mostly_slow(PLANES))
@pytest.mark.parametrize(
    "rule",
    ["B0246/S1357", "B0123478/S01234678", "B01-c3/S2-i34q", "B2/S34H", some.random_rule("MAP", seed=2)],
    ids=lambda rule: rule[:14],
)
def test_other_families_of_rules(engine, rule):
    pair = Pair(engine, rule=rule, width=60, height=50, edges="infinite")
    for _ in range(2):  # the second soup starts at an odd generation of the engine's
        for world in pair.worlds:
            world.randomize(0.4, seed=1)
        pair.step(1, 11, 8, 1, 1, 1, 18)


SLEEPERS = ["block", "blinker", "toad", "beacon"]


@on_every_engine
@FEWER
@given(st.sampled_from(SLEEPERS), offsets, offsets, st.integers(-3, 3), st.integers(0, 17), strides)
def test_a_glider_wakes_a_sleeper_at_any_phase(engine, name, x, y, aside, head_start, strides):
    pair = Pair(engine)
    pair.place(gpulife.pattern(name), x, y)
    pair.step(16 + head_start)
    pair.place(gpulife.pattern("glider"), x - 30 + aside, y - 30)
    pair.step(90, *strides, *strides, 60)


@on_every_engine
@given(st.sampled_from(SLEEPERS), offsets, offsets, st.data())
def test_an_edit_wakes_a_sleeper_at_any_phase(engine, name, x, y, data):
    pair = Pair(engine)
    pair.place(gpulife.pattern(name), x, y)
    pair.step(data.draw(st.integers(2, 19)))
    near = st.integers(-3, 5) | st.integers(-12, 12)
    for _ in range(3):
        stamp = data.draw(st.sampled_from(["O", ".", "OO", "... ... ...", "OOO"]))
        pair.place(picture(stamp), x + data.draw(near), y + data.draw(near))
        pair.step(*data.draw(strides)[:4])


@on_every_engine
@pytest.mark.parametrize("inside", [REACH - 1, SIDE - REACH])
def test_an_edit_wakes_the_farthest_tile_that_it_can_reach(engine, inside):
    pair = Pair(engine, rule="B1/S")
    for index, (x, y) in enumerate(
        [(inside, 20), (20, inside), (inside, inside), (inside, SIDE - 1 - inside)]
    ):
        pair.place([[1]], x + 10 * SIDE * index, y)
    pair.step(REACH)


@on_every_engine
@pytest.mark.parametrize("generations", [16, 17])
def test_a_blinker_that_is_in_a_tile_in_one_phase_only_sleeps_through_a_move(engine, generations):
    pair = Pair(engine)
    pair.place(picture("OOO"), 20, 0)
    pair.step(generations)
    universe_of(pair.worlds[0]).engine.reserve(1000)
    pair.step(1, 1, 8, 1)


@on_every_engine
def test_a_cell_that_dies_at_once_does_not_come_back(engine):
    world = world_on(engine)
    world.place([[1]])
    assert [(world.step(), world.population)[1] for _ in range(4)] == [0] * 4


@on_every_engine
def test_a_soup_that_moves_house_several_times(engine):
    with (
        patch("gpulife.backends.tiled.engine._SMALLEST_CAPACITY", 8),
        patch("gpulife.backends.tiled.reading._TILES_AT_A_TIME", 5),
    ):
        pair = Pair(engine, width=30, height=20, edges="infinite", rule="B2/S")
        for world in pair.worlds:
            world.randomize(0.3, seed=1)
        capacity = universe_of(pair.worlds[0]).engine.capacity
        pair.step(45, 1, 100)
    assert universe_of(pair.worlds[0]).engine.capacity > capacity


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_soup_equals_the_grid_s(threads):
    plane = gpulife.World(width=2500, height=2500, edges="infinite", engine="cpu", threads=threads)
    plane.randomize(seed=1)
    grid = gpulife.World.from_array(np.pad(plane.to_numpy(), 300), edges="dead", engine="cpu")
    for world in (plane, grid):
        world.step(299)
    np.testing.assert_array_equal(plane.read(x=-300, y=-300, width=3100, height=3100), grid.to_numpy())


@on_every_engine
@pytest.mark.parametrize("stride", [1, 5, 200])
def test_work_follows_the_tiles_that_change(engine, stride):
    world = world_on(engine)
    world.place(np.tile(np.pad(picture("OOO...OO ......OO"), 20), (10, 10)), x=-1000)
    world.place(gpulife.pattern("glider"))
    world.step(8)
    before = universe_of(world).updates
    for _ in range(200 // stride):
        world.step(stride)
    assert 200 * SIDE**2 <= universe_of(world).updates - before <= 200 * 4 * SIDE**2
    assert world.population == 705


def test_what_has_settled_takes_no_time_and_keeps_its_phase():
    world = gpulife.load("blinker", engine="cpu")
    world.step(10**18 + 1)
    assert (world.generation, world.bounding_box) == (10**18 + 1, (1, -1, 1, 3))


def test_two_gliders_far_apart_cost_what_two_neighbours_do():
    def cost(distance):
        world = gpulife.World(engine="cpu", algorithm="tiled")
        for place in (0, distance):
            world.place(gpulife.pattern("glider"), x=place, y=-place)
        world.step(40_000)
        assert world.bounding_box == (10_000, 10_000 - distance, distance + 3, distance + 3)
        return universe_of(world).updates, universe_of(world).engine.capacity

    assert cost(SIDE * (10**9 // SIDE)) == cost(SIDE * 20)
    assert cost(10**9)[1] <= 1024  # the tiles that they have left are used again


@given(st.lists(st.tuples(st.integers(-3, 3), st.sampled_from([0, 1, -1, 2**55, -(2**55)])), unique=True))
def test_the_index_finds_just_what_was_added(places):
    index, (x, y) = Index(len(places) + 1), np.array([*places, (9, 9)]).T
    half = len(places) // 2
    index.add(x[:half], y[:half]), index.add(x[half:-1], y[half:-1])
    assert index.find(x, y).tolist() == [*range(1, len(places) + 1), 0]


@pytest.mark.parametrize("engine", ["cpu", "numpy"])
def test_a_pattern_that_outgrows_memory_stops_whole_and_can_go_on(engine, monkeypatch):
    world, roomy = (gpulife.load("r-pentomino", rule="B1/S", engine=name) for name in (engine, "cpu"))
    with monkeypatch.context() as patches, pytest.raises(MemoryError, match=r"needs .* free"):
        patches.setattr(resources, "memory_headroom", lambda: [0])
        world.step(2000)
    roomy.step(world.generation)
    assert_same(world, roomy)
    world.step(9), roomy.step(9)
    assert_same(world, roomy)


@pytest.mark.parametrize(
    "victim",
    ["in_directions", "around", "distinct_rows", "Index.find", "batches"],
)
def test_a_failed_allocation_at_any_point_leaves_no_wrong_cell(victim, monkeypatch):
    """This rule fills a square that grows by a cell all round."""
    monkeypatch.setattr("gpulife.backends.tiled.engine._SMALLEST_CAPACITY", 8)
    real = pkgutil.resolve_name(name := f"gpulife.backends.tiled.engine.{victim}")
    for failing_call in range(1, 9):
        world, calls = world_on("cpu", rule="B12345678/S012345678"), itertools.count(1)
        world.place([[1]])

        def failing(*arguments, calls=calls, failing_call=failing_call):
            if next(calls) == failing_call:
                raise MemoryError
            return real(*arguments)

        with patch(name, failing), pytest.raises(MemoryError):
            world.step(3000)
        world.step(200)
        assert world.population == (2 * world.generation + 1) ** 2


def test_a_stamp_that_does_not_fit_changes_nothing(monkeypatch):
    world, stamp = gpulife.load("acorn", engine="cpu"), np.zeros((9000, 4000), bool)
    stamp[::48, ::48] = True
    monkeypatch.setattr(resources, "memory_headroom", lambda: [100 << 20])
    with pytest.raises(MemoryError):
        world.place(stamp)
    assert world.population == 7


def test_tiles_go_when_a_soup_dies():
    world = gpulife.World(rule="B/S", engine="cpu", algorithm="tiled")
    world.randomize(seed=1)
    assert universe_of(world).engine.capacity > 7000
    world.step(100)
    assert (world.population, universe_of(world).engine.capacity) == (0, 512)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_leaves_a_whole_generation(threads):
    world, again = (
        gpulife.World(width=2400, height=2400, edges="infinite", threads=threads, engine="cpu")
        for _ in range(2)
    )
    for each in (world, again):
        each.randomize(seed=1)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            world.step(10**9)
    finally:
        signal.signal(signal.SIGINT, previous)
    world.step(3)
    again.step(world.generation)
    assert_same(world, again)


@pytest.mark.slow
@needs_emulator
def test_auto_moves_a_pattern_to_the_gpu_when_it_gets_busy(monkeypatch):
    monkeypatch.setattr("gpulife.backends.selection.FEWEST_TILES_FOR_A_GPU", 30)
    monkeypatch.setattr("gpulife.backends.tiled.engine._SMALLEST_CAPACITY", 8)
    with gpu_is(emulator()):
        world, oracle = soup_pair("auto", width=20, height=20, edges="infinite", rule="B1/S")
        assert world.engine == "cpu"
        world.step(240), oracle.step(240)
        assert world.engine == "cuda"
    assert_same(world, oracle)


@needs_emulator
def test_auto_starts_a_large_soup_on_the_gpu_unless_it_has_no_room():
    for device, expected in ((emulator(), "cuda"), (Emulator(free_bytes=70 << 20), "cpu")):
        with gpu_is(device):
            world = gpulife.World(width=48 * 50, height=48 * 50, edges="infinite")
            world.randomize(seed=1)
        assert world.engine == expected


@needs_emulator
def test_a_wrong_kernel_fails_its_self_check(monkeypatch):
    monkeypatch.setattr(
        tile_store, "plane_source", lambda rules: sources.plane_source(rules).replace("0x4C", "0x4E")
    )
    with gpu_is(Emulator()), pytest.raises(EngineError, match="plane's kernel for B3/S23 gave wrong cells"):
        gpulife.World(engine="cuda")
