"""The theme that shows what has changed lately."""

import numpy as np
import pytest

import gpulife
from gpulife.api.world import universe_of
from gpulife.cells.geometry import Box
from gpulife.render.painting import rendered
from gpulife.render.viewport import GLOW_LEVELS, Viewport
from gpulife.viewer.activity import Activity


def ash_and_chaos(edges):
    world = gpulife.World(width=200, height=100, edges=edges, engine="numpy")
    for x, name in ((9, "blinker"), (29, "block"), (47, "beacon"), (150, "r-pentomino")):
        world.place(gpulife.pattern(name), x=x, y=50)
    world.step(20)
    return world, Activity(universe_of(world))


@pytest.mark.parametrize("edges", ["torus", "infinite"])
@pytest.mark.parametrize("strides", [[], [1] * 9, [3, 2, 7, 1, 1]])
@pytest.mark.parametrize("side", [1, 5])
def test_ash_stays_cool_and_chaos_is_hot_from_the_first_frame(edges, strides, side):
    world, activity = ash_and_chaos(edges)
    plain, viewport = world.copy(), Viewport(side, Box(0, 0, 200 // side, 100 // side))
    for stride in (0, *strides):
        world.step(stride)
        shades = rendered(viewport, activity.render)
    plain.step(sum(strides))
    assert (world.generation, world.distance(plain)) == (plain.generation, 0)
    np.testing.assert_array_equal(shades > 0, rendered(viewport, universe_of(plain).render) > 0)
    assert shades[:, : 100 // side].max() == 1
    assert shades[:, 100 // side :].max() > 150


def test_heat_fades_and_moves_with_the_camera():
    world = gpulife.load("diehard", width=60, height=60, engine="numpy")
    activity, viewport = Activity(universe_of(world)), Viewport(1, Box(5, 5, 50, 50), glows=True)
    world.step(120)
    for _ in range(12):
        world.step()
        shades = rendered(viewport, activity.render)
    assert 30 < shades.max() < GLOW_LEVELS
    panned = rendered(viewport := viewport._replace(blocks=Box(8, 6, 50, 50)), activity.render)
    np.testing.assert_array_equal(panned, np.pad(shades[1:, 3:], ((0, 1), (0, 3))))
    for _ in range(40):
        world.step()
        shades = rendered(viewport, activity.render)
    assert not shades.any()


def test_looking_ahead_leaves_a_fresh_soup_free_to_keep():
    (world := gpulife.World(width=99, height=99)).randomize(seed=1)
    rendered(Viewport(1, Box(0, 0, 9, 9)), Activity(universe := universe_of(world)).render)
    assert (universe.bookmark().size, universe.is_fresh_soup) == (0, True)
