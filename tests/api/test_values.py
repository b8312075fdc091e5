"""Worlds as values: copies, pickles, arrays, distances and counts in blocks, against numpy's arrays."""

import copy
import pickle
import pickletools
import signal
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import gpulife
from gpulife import World
from gpulife.api.world import universe_of
from gpulife.backends.cuda import rendering
from gpulife.backends.selection import BACKENDS
from gpulife.errors import UnavailableError
from tests import ROOT
from tests import strategies as some
from tests.emulator import Emulator, needs_emulator
from tests.engines import (
    EMULATED,
    GPUS,
    MOSTLY_SLOW_CPUS,
    PLANES,
    assert_same,
    gpu_is,
    slow,
    soup_pair,
    using,
    world_on,
)

ON_A_GPU = [*map(slow, EMULATED[:2]), *GPUS]
ON_THE_PLANE = ["numpy", "cpu", slow(PLANES[-2]), PLANES[-1]]
TWINS = [World.copy, copy.copy, copy.deepcopy, lambda world: pickle.loads(pickle.dumps(world))]
few = settings(max_examples=settings().max_examples // 6)
sides = st.integers(1, 9) | some.around((32, 56, 64, 128, 256)) | st.integers(1, 700)


class Labelled(World):
    pass


def block_sums(cells, side):
    for axis in (0, 1):
        cells = np.add.reduceat(cells.astype(np.int64), range(0, cells.shape[axis], side), axis)
    return cells


def facts(world):
    names = "width", "height", "edges", "rule", "engine", "device", "seed", "generation", "bounding_box"
    universe = universe_of(world)
    return [getattr(world, name) for name in names], universe.hardware, universe.notes, universe.origin


@pytest.mark.parametrize("edges", ["torus", "dead", "infinite"])
@pytest.mark.parametrize("engine", ["numpy", "cpu", slow(PLANES[-2]), PLANES[-1]])
def test_a_twin_is_the_same_and_goes_its_own_way(engine, edges):
    rule = "B3/S23" if engine != "numpy" else "B013568/S01"  # under which the generation's parity matters
    world, oracle = soup_pair(engine, width=70, height=20, edges=edges, rule=rule, threads=1)
    for each in (world, oracle):
        each.step(3)
    with using(engine):
        twins = [make(world) for make in TWINS]
    assert [facts(twin) for twin in twins] == [facts(world)] * len(twins)
    world.randomize(seed=2)
    oracle.step(2)
    for twin in twins:
        twin.step(2)
        assert_same(twin, oracle)
        twin.randomize(seed=2)  # on the plane, this needs the soup's size
        assert_same(twin, world)


@pytest.mark.parametrize("twin_of", TWINS[2:])
@pytest.mark.parametrize("size", [{}, {"width": 300, "height": 300}])
def test_a_twin_keeps_the_notes_the_place_and_the_algorithm(twin_of, size):
    world = gpulife.load("glider", **size, engine="cpu", algorithm="tiled")
    world.step(501)
    twin = twin_of(world)
    assert (facts(twin), twin.algorithm) == (facts(world), "tiled")
    for each in (world, twin):
        each.step(99)
    assert_same(twin, world)
    assert twin_of(World(**size)).population == 0


def test_a_twin_of_a_soup_wakes_its_tiles_or_is_stepped_in_place():
    for in_place in (False, True):
        world, oracle = soup_pair("cpu", in_place=in_place, width=130, height=99, algorithm="tiled")
        twin = world.copy()
        for each in (twin, oracle):
            each.step(5)
        assert_same(twin, oracle)


@pytest.mark.parametrize("twin_of", TWINS)
def test_a_twin_keeps_its_class_its_attributes_and_its_fresh_soup(twin_of):
    world = Labelled(width=8, height=8, engine="numpy")
    world.randomize(0.25)
    world.labels = ["a"]
    twin = twin_of(world)
    assert (type(twin), twin.labels, facts(twin)) == (Labelled, ["a"], facts(world))
    assert (twin.labels is world.labels) == (twin_of in TWINS[:2])
    assert universe_of(twin).is_fresh_soup


def test_a_pickle_names_only_its_loader():
    world = World(width=8, height=8, engine="numpy", threads=np.int64(1))
    world.randomize(np.float32(0.5), np.uint64(1))
    names = [name for code, name, _ in pickletools.genops(pickle.dumps(world, 3)) if code.name == "GLOBAL"]
    assert names == ["gpulife _unpickle_world"]


def test_stored_pickles_load_even_without_their_gpu(caplog):
    def no_gpu(hardware):
        raise UnavailableError("There is no GPU.")

    with patch.dict(BACKENDS, cuda=no_gpu):
        grid, plane = pickle.loads((ROOT / "tests/stored/version-1-worlds.pickle").read_bytes())
    assert "cannot have its cuda engine here: There is no GPU." in caplog.text
    assert (grid.engine, grid.edges, grid.rule, grid.seed) == ("cpu", "dead", "B36/S23", 7)
    soup = World(width=70, height=20, edges="dead", rule="B36/S23", engine="numpy")
    soup.randomize(0.4, 7)
    for world, expected in ((grid, soup), (plane, gpulife.load("glider", engine="numpy"))):
        expected.step(5)
        assert_same(world, expected)
    assert universe_of(plane).notes.name == "glider"


def test_what_does_not_fit_is_refused():
    world = World(width=8192, height=4096, engine="cpu")
    world.randomize(0.5, 1)
    with patch("gpulife.system.resources.free_host_memory", return_value=(1 << 20, "this machine")):
        for words, call in {
            "pickle": pickle.dumps,
            "8192x4096 grid": World.copy,
            "4096x2048 counts": lambda world: world.block_counts(2),
            "array of float64": lambda world: np.asarray(world, float),
        }.items():
            with pytest.raises(MemoryError, match=words):
                call(world)


def test_a_world_as_an_array():
    world = gpulife.load("glider", engine="numpy")
    np.testing.assert_array_equal(np.asarray(world), world.to_numpy(), strict=True)
    np.testing.assert_array_equal(world.__array__(bool), world.to_numpy() > 0, strict=True)
    assert np.array(World(), copy=True).shape == (0, 0)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(world, copy=False)


@pytest.mark.parametrize("engine", ["numpy", *MOSTLY_SLOW_CPUS, *ON_A_GPU])
@few
@given(width=some.widths, height=some.heights, side=sides, density=some.densities)
@example(width=33_000, height=70, side=100, density=0.5)
@example(width=600, height=600, side=10**30, density=1)
def test_block_counts_on_a_grid(engine, width, height, side, density):
    world = world_on(engine, width=width, height=height)
    world.randomize(density, 1)  # which fills the padding too
    expected = block_sums(world.to_numpy(), min(side, 10**6))
    np.testing.assert_array_equal(world.block_counts(side), expected, strict=True)


@pytest.mark.parametrize("engine", ["cpu", *ON_A_GPU[1:]])
def test_block_counts_in_several_bands_and_in_place(engine):
    world = world_on(engine, in_place=True, width=1500, height=800, threads=2)
    world.randomize(0.5, 1)
    np.testing.assert_array_equal(world.block_counts(1), world.to_numpy())


@needs_emulator
@pytest.mark.slow
def test_a_counting_kernel_that_is_wrong_is_caught():
    source = rendering.drawing_source
    with (
        gpu_is(Emulator(2)),
        patch.object(rendering, "drawing_source", lambda *each: source(*each).replace("= alive;", "= 1;")),
        pytest.raises(RuntimeError, match="wrong counts"),
    ):
        World(width=8, height=8, engine="cuda").block_counts(2)


@pytest.mark.parametrize("engine", ON_THE_PLANE)
@few
@given(x=st.integers(-99, 99) | st.just(-(2**60)), y=st.integers(-99, 99), side=sides)
def test_block_counts_and_distance_on_the_plane(engine, x, y, side):
    cells = np.random.default_rng(side).integers(2, size=(60, 110))
    world, other = world_on(engine), world_on("cpu")
    assert (world.block_counts(side).shape, world.distance(other)) == ((0, 0), 0)
    world.place(cells, x=x, y=y)
    np.testing.assert_array_equal(world.block_counts(side), block_sums(world.to_numpy(), side), strict=True)
    other.place(cells, x=x + side, y=y)
    expected = np.count_nonzero(np.pad(cells, ((0, 0), (0, side))) != np.pad(cells, ((0, 0), (side, 0))))
    assert world.distance(other) == other.distance(world) == expected


def test_the_plane_s_costs_follow_its_cells_and_not_its_box():
    world = World(engine="cpu")
    for corner in (-(2**60), 2**60):
        world.place(gpulife.pattern("block"), x=corner, y=corner)
    assert world.block_counts(2**61).tolist() == [[4, 0], [0, 4]]
    assert [world.distance(make(world)) for make in TWINS[2:]] == [0, 0]


@pytest.mark.parametrize(
    ("engine", "other"),
    [
        *(("numpy", "numpy"), ("cpu", "cpu"), ("cpu", "numpy")),
        *(
            pytest.param(*ours.values, *theirs, marks=ours.marks)
            for ours, beside in ((ON_A_GPU[0], "emulated:2x16"), (GPUS[1], "cuda:2x16"))
            for theirs in (ours.values, [beside], ["cpu"])
        ),
    ],
)
@few
@given(width=some.widths, height=some.heights, edges=some.edges, in_place=st.booleans())
def test_distance_on_a_grid(engine, other, width, height, edges, in_place):
    ours = world_on(engine, in_place and engine == "cpu", width=width, height=height)
    theirs = world_on(other, width=width, height=height, edges=edges)
    for seed, world in enumerate((ours, theirs)):
        world.randomize(0.5, seed)
    expected = np.count_nonzero(ours.to_numpy() != theirs.to_numpy())
    assert (ours.distance(theirs), theirs.distance(ours), ours.distance(ours)) == (expected, expected, 0)


def test_wrong_sizes_and_sides_are_refused():
    world = World(width=8, height=9, engine="numpy")
    with pytest.raises(ValueError, match="is 8x9 and the other is 9x8"):
        world.distance(World(width=9, height=8, engine="numpy"))
    with pytest.raises(ValueError, match="is the infinite plane and the other is 8x9"):
        World(width=8, height=9, edges="infinite", engine="numpy").distance(world)
    with pytest.raises(TypeError, match="takes a World"):
        world.distance(world.to_numpy())
    for side in (0, 1.5):
        with pytest.raises(ValueError, match="side of a block"):
            world.block_counts(side)


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_observing_at_chosen_generations(edges):
    world, oracle = soup_pair("cpu", width=20, height=20, edges=edges)
    for each in (world, oracle):
        each.step(5)
    at, series = [30, 5, 6, 6.0, np.int64(17)], gpulife.observe(oracle, 40)
    assert gpulife.observe(world, 40, at=iter(at)).tolist() == series[[25, 0, 1, 1, 12]].tolist()
    assert_same(world, oracle)
    assert (len(gpulife.observe(world, 2, at=[])), world.generation) == (0, 47)
    for words, wrong in {
        "at least 47": {"at": [48, 1]},
        "at most 57": {"at": [58]},
        "whole number": {"at": [48.5]},
        "must list generations": {"at": 50},
        "not both": {"at": [50], "every": 2},
    }.items():
        with pytest.raises(ValueError, match=words):
            gpulife.observe(world, 10, **wrong)
    assert world.generation == 47


def test_whole_floats_count_generations():
    world = gpulife.load("glider", width=8, height=8, engine="numpy")
    world.step(1e1)
    world.step(np.float32(2))
    assert gpulife.observe(world, 4.0, every=2.0)["generation"].tolist() == [12, 14, 16]
    assert gpulife.run(world, 4.0, every=2.0, stats="s.csv").generation == 20
    assert gpulife.until_stable(world, limit=1e2).period == 32
    assert len(gpulife.soups(1, width=4, height=4, limit=1e1, engine="numpy").rows) == 1
    for wrong in (1.5, np.nan, np.inf, -1.0, -1, "10", 1e23):
        with pytest.raises(ValueError, match="number of generations must be"):
            world.step(wrong)
    assert (type(world.generation), world.generation) == (int, 20)


def test_reprs_are_short():
    census = {f"xs{number}_{'3' * 99}": 100 - number for number in range(100)}
    stability = gpulife.Stability(stable_at=1, period=2, displacement=None, census=census)
    rows = np.zeros(500, [("seed", "u8")])
    for thing, words in (
        (World(width=8, height=8, rule=some.random_rule("MAP", 1), engine="numpy"), "8x8 torus, MAP"),
        (stability, ": 98, and 97 more}"),
        (gpulife.RunResult(generation=1, population=2, seconds=1 / 3, stability=stability), "=0.333,"),
        (gpulife.Soups(rows=rows, seed=3, census=census, first_found=census), "500 rows, seed 3"),
    ):
        assert words in repr(thing)
        assert len(repr(thing)) < (90 if isinstance(thing, World) else 260)


def test_recording():
    world = gpulife.load("glider", width=9, height=8, engine="numpy")
    world.record("life.gif", generations=6, every=2, zoom=4, interval=0.1)
    with Image.open("life.gif") as gif:
        assert (gif.n_frames, gif.size, gif.info["duration"], world.generation) == (4, (36, 32), 200, 6)
    world.save("start.png")
    loaded = gpulife.load("start.png", engine="numpy")
    for name, words in (("life.avi", "format"), ("start.png", "is the input")):
        with pytest.raises(ValueError, match=words):
            loaded.record(name, generations=1)
    for error in (KeyboardInterrupt, MemoryError):
        with patch.object(type(universe_of(world)), "step", side_effect=failing(error)), pytest.raises(error):
            world.record(f"{error.__name__}.gif", zoom=1)
        assert Path(f"{error.__name__}.gif").read_bytes().endswith(b";")


def failing(error):
    def step(generations):
        if error is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        raise error

    return step
