"""Reading, drawing and combining quadtrees, against arrays and tiles."""

import copy
import pickle
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern
from gpulife.render.viewport import FULL, Viewport
from tests.formats.samples import doubling_tree

FAR = 3**90
positions, sides = st.integers(-200, 200), st.integers(1, 150)
patches = st.lists(st.tuples(positions, positions, sides, sides, st.sampled_from([0.01, 0.5, 1])), max_size=3)


def pattern_of(patches):
    pattern = gpulife.pattern(np.zeros((1, 1)))
    for x, y, width, height, density in patches:
        pattern |= gpulife.pattern(np.random.default_rng(width).random((height, width)) < density).shift(
            x=x, y=y
        )
    return pattern


def holding(pattern, algorithm="hashlife", **place):
    world = gpulife.World(algorithm=algorithm)
    world.place(pattern, **place)
    return world


def shades(world, side, blocks, glows=False):
    universe_of(world).render(
        viewport := Viewport(side, blocks, glows), out := np.empty(viewport.shape, np.uint8)
    )
    return out


@settings(max_examples=40)
@given(
    patches=patches,
    side=st.integers(1, 70) | st.integers(1, 600),
    x=st.integers(-9, 2),
    y=st.integers(-9, 2),
    far=st.sampled_from([0, FAR]),
)
def test_pictures_and_counts_equal_the_tiles(patches, side, x, y, far):
    pattern = pattern_of(patches)
    tree, tiles = holding(pattern, x=far * side, y=-far * side), holding(pattern, "tiled")
    blocks = Box(x, y, 3 + 200 // side, 2 + 170 // side)
    moved = blocks._replace(x=x + far, y=y - far)
    np.testing.assert_array_equal(
        shades(tree, side, moved, side == 1), shades(tiles, side, blocks, side == 1)
    )
    for each in (side, 1 << side % 9):
        np.testing.assert_array_equal(tree.block_counts(each), tiles.block_counts(each))
    part = Box(x * 20, y * 20, side, 140)
    ours = universe_of(tree).cells_in(part._replace(x=part.x + far * side, y=part.y - far * side), 10**9)
    assert ours.shifted(-far * side, far * side).has_cells_of(universe_of(tiles).cells_in(part, 10**9))
    window = {"width": side, "height": 77}
    np.testing.assert_array_equal(
        tree.read(x=x + far * side, y=y - far * side, **window), tiles.read(x=x, y=y, **window)
    )


@pytest.mark.parametrize("algorithm", ["hashlife", "auto"])
@pytest.mark.parametrize("side", [2**64 + 1, 2**700, FAR], ids=["2^64 + 1", "2^700", "3^90"])
def test_a_few_cells_show_at_any_scale(algorithm, side):
    world = holding(gpulife.pattern("block"), algorithm, x=-2, y=0)
    assert shades(world, side, Box(-2, -1, 4, 3)).tolist() == [[0] * 4, [0, 1, 0, 0], [0] * 4]


@pytest.mark.parametrize("side", [1000, 2**20, 3**50])
def test_a_vast_field_is_drawn_evenly(side):
    """It has one cell in 64, and far too many nodes on the blocks' edges for all to be divided."""
    picture = shades(gpulife.load(doubling_tree(200)), side, Box(-70, 5, 300, 200)).astype(int)
    assert abs(picture - (1 + (FULL - 1) / 8)).max() <= 1


@settings(max_examples=25)
@given(ours=patches, theirs=patches, turns=st.integers(0, 3), axis=st.sampled_from("xy"))
def test_the_algebra_of_trees_equals_that_of_tiles(ours, theirs, turns, axis):
    def results(a, b):
        return [a | b, a & b, a ^ b, a - b, a.rotate(turns), a.flip(axis)]

    patterns = pattern_of(ours), pattern_of(theirs)
    trees = [holding(each).to_pattern() for each in patterns]
    with patch.object(PackedPattern, "suits_a_tree", lambda self: True):
        on_trees = results(*trees)
        assert (trees[0] == trees[1]) == (not on_trees[2])
    for found, expected in zip(on_trees, results(*patterns), strict=True):
        np.testing.assert_array_equal(found.coordinates(), expected.coordinates())
        assert hash(pickle.loads(pickle.dumps(found))) == hash(expected)


def test_a_vast_pattern_is_worked_on_without_being_expanded():
    field, glider = gpulife.pattern(doubling_tree(80)), gpulife.pattern("glider").shift(x=-FAR, y=3)
    both = field | glider
    assert both.population == 4**77 + 5
    assert (both - field, both ^ glider, both & field.shift(x=1)) == (glider, field, glider - glider)
    assert both.rotate().rotate(3) == both != both.flip("x")
    assert (field & field.shift(x=8)).population == 2**77 * (2**77 - 1)
    assert both.advance(4) == glider.shift(x=1, y=1)


def test_a_vast_box_is_cleared_and_the_edit_undone():
    universe = universe_of(world := gpulife.load(doubling_tree(80)))
    go_back, twin = partial(universe.go_back, universe.bookmark()), copy.copy(world)
    universe.place(PackedPattern(Box(0, 0, 8 * 3**40, 8 * 5**20), ()), -11, 13)
    assert world.distance(twin) == 3**40 * 5**20 == 4**77 - world.population
    go_back()
    assert world.distance(twin) == 0


def test_a_picture_of_far_cells_is_that_of_near_ones():
    for name, x in (("near", 0), ("far", FAR)):
        holding(gpulife.pattern("acorn"), x=x, y=-x).save(f"{name}.png")
    assert gpulife.pattern("far.png") == gpulife.pattern("near.png") == gpulife.pattern("acorn")


def test_a_vast_field_is_counted_exactly_in_blocks_of_any_side():
    world, side = gpulife.load(doubling_tree(100)), 3**63
    first = -(-side // 8)  # it has a cell in every eighth row and column
    along = np.array([first, 2**97 - first], object)
    assert world.block_counts(side).tolist() == np.outer(along, along).tolist()
    assert world.block_counts(2**99).tolist() == [[4**96] * 2] * 2


def test_what_must_be_expanded_is_refused_however_vast():
    world = gpulife.load(doubling_tree(1000))
    for work in (world.to_numpy, lambda: world.block_counts(3), world.to_pattern().components):
        with pytest.raises((MemoryError, ValueError), match=r"needs|2\^6"):
            work()


def test_shared_out_nodes_give_nearly_the_exact_picture():
    rows, columns = np.ogrid[:1500, :2000]
    world = holding(np.random.default_rng(1).random((1500, 2000)) < rows * columns / 3e6 + 0.1, x=-77, y=13)
    exact = shades(world, 100, blocks := Box(0, 1, 18, 13)).astype(int)
    with patch("gpulife.backends.tree_cells._MOST_NODES_TO_DIVIDE", 0):
        assert 0 < abs(shades(world, 100, blocks) - exact).max() <= 3
