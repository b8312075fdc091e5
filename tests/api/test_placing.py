"""The modes of `place`, against the same operations on arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from tests import strategies as some
from tests.engines import EMULATED, GPUS, PLANES, assert_same, slow, soup_pair, world_on

MODES = {
    "replace": lambda old, new: new,
    "or": lambda old, new: old | new,
    "xor": lambda old, new: old ^ new,
    "erase": lambda old, new: old & (1 - new),
}
few = settings(max_examples=settings().max_examples // 10)


def assert_each_mode_stamps(world, stamp, x, y):
    height, width = stamp.shape
    for mode, blend in MODES.items():
        world.randomize(0.5, seed=1)
        around = {"x": x, "y": y, "width": width, "height": height}
        before, population = world.read(**around), world.population
        world.place(stamp, x=x, y=y, mode=mode)
        np.testing.assert_array_equal(world.read(**around), after := blend(before, stamp))
        assert world.population == population + int(after.sum()) - int(before.sum())


@pytest.mark.parametrize(
    ("engine", "in_place"),
    [
        *(("numpy", False), ("cpu", False), ("cpu", True)),
        *(pytest.param(*each.values, False, marks=each.marks) for each in (*map(slow, EMULATED), *GPUS)),
        pytest.param("emulated", True, marks=slow(EMULATED[0]).marks),
    ],
)
@few
@given(width=st.integers(1, 200), x=st.integers(-300, 300), y=st.integers(-30, 30), seed=some.seeds)
def test_modes_across_a_torus_s_seams(engine, in_place, width, x, y, seed):
    stamp = np.random.default_rng(seed).integers(0, 2, (9, width), np.uint8)
    assert_each_mode_stamps(world_on(engine, in_place, width=200, height=20), stamp, x, y)


@pytest.mark.parametrize("engine", ["numpy", "cpu", *map(slow, PLANES[-2:-1]), PLANES[-1]])
@few
@given(x=st.integers(-70, 70), y=st.integers(-70, 70), seed=some.seeds)
def test_modes_on_the_plane(engine, x, y, seed):
    stamp = np.random.default_rng(seed).integers(0, 2, (55, 70), np.uint8)
    assert_each_mode_stamps(world_on(engine, width=60, height=60, edges="infinite"), stamp, x, y)


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_every_mode_wakes_sleeping_tiles(edges):
    worlds = soup_pair("cpu", density=0, width=200, height=200, edges=edges, algorithm="tiled")
    for world in worlds:
        for place, mode in enumerate(MODES):
            world.place(gpulife.pattern("beehive"), x=46 * place + 1, y=46)
            world.step(9)
            world.place([[1, 1, 1]], x=46 * place + 1, y=46, mode=mode)
            world.step(3)
    assert_same(*worlds)


@pytest.mark.parametrize("mode", ["and", "XOR", None, np.ones(2)])
def test_an_unknown_mode_changes_nothing(mode):
    world = gpulife.World(width=8, height=8)
    with pytest.raises(ValueError, match="replace, or, xor or erase"):
        world.place([[1]], mode=mode)
    assert world.population == 0
