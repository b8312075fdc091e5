"""Everything that an engine does, beside numpy."""

import numpy as np

import gpulife
from gpulife.api.world import universe_of
from gpulife.cells.bitmap import MODES
from gpulife.cells.geometry import Box, ceil_div
from gpulife.render.viewport import Viewport
from tests.engines import assert_same


def exercise(world, step_counts, seed=1):
    width, height = world.width, world.height
    oracle = gpulife.World(width=width, height=height, edges=world.edges, rule=world.rule, engine="numpy")
    patch = np.random.default_rng(seed).integers(world.states, size=(height // 2 + 1, width // 2 + 1))
    for each in (world, oracle):
        each.randomize(0.4, seed)
    for generations in step_counts:
        assert_same(world, oracle)
        for each in (world, oracle):
            each.step(generations)
            for mode, stamp in zip(MODES, (patch, patch[::-1], patch[:, ::-1], patch[::2]), strict=True):
                each.place(stamp, x=(width - 1) // 3, y=(height - 1) // 3, mode=mode)
    copy, cells = universe_of(world).snapshot(), oracle.to_numpy()
    assert gpulife.observe(world, 3).tolist() == gpulife.observe(oracle, 3).tolist()
    assert universe_of(world).matches(copy) == np.array_equal(cells, oracle.to_numpy())
    for side, glows in ((1, False), (1, True), (3, False), (70, False)):
        viewport = Viewport(side, Box(0, 0, ceil_div(width, side), ceil_div(height, side)), glows)
        shades = np.empty((2, *viewport.shape), np.uint8)
        for each, out in zip((world, oracle), shades, strict=True):
            universe_of(each).render(viewport, out)
        np.testing.assert_array_equal(*shades)
        np.testing.assert_array_equal(world.block_counts(side), oracle.block_counts(side))
    assert world.distance(oracle) == 0
    universe_of(world).restore(copy)
    np.testing.assert_array_equal(world.to_numpy(), cells)
    assert world.generation == sum(step_counts)
