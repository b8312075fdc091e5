"""The oracle's Larger than Life, beside bgolly's."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.rules.parsing import parse_rule
from tests.engines import trimmed
from tests.formats.samples import saved
from tests.larger.rules import gollys_rules, uneven_soup, world_with
from tests.oracle.golly import golly_result, needs_golly, rle_of_states

pytestmark = needs_golly
ALGORITHM = "Larger than Life"


def assert_equals_golly(spelling, letter, more_columns, more_rows, generations):
    rule = parse_rule(spelling)
    width, height = 2 * rule.radius + more_columns, 2 * rule.radius + more_rows
    cells, suffixed = uneven_soup(width, height, rule.states), f"{spelling}:{letter}{width},{height}"
    world = world_with(cells, "numpy", rule=suffixed)
    world.step(generations)
    expected = golly_result(rle_of_states(cells, suffixed), generations, algorithm=ALGORITHM)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), expected)


@settings(max_examples=40)
@given(gollys_rules(), st.sampled_from("TP"), st.integers(0, 50), st.integers(0, 50), st.integers(1, 4))
def test_random_rules_on_grids(spelling, letter, more_columns, more_rows, generations):
    assert_equals_golly(spelling, letter, more_columns, more_rows, generations)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spelling",
    [
        "R500,C0,M1,S390000..410000,B395000..420000,NM",
        "R130,C5,M0,S9000..14000,B11000..15000,NN",
        "R200,C0,M1,S45000..52000,B48000..55000,NC",
    ],
)
def test_long_ranges(spelling):
    assert_equals_golly(spelling, "T", 170, 31, 1)


@settings(max_examples=10)
@given(gollys_rules(), st.integers(1, 40))
def test_random_rules_on_the_plane(spelling, generations):
    cells = uneven_soup(60, 50, parse_rule(spelling).states)
    world = gpulife.World.from_array(cells, rule=spelling, edges="infinite")
    world.step(generations)
    expected = golly_result(rle_of_states(cells, spelling), generations, algorithm=ALGORITHM)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), expected)


@pytest.mark.parametrize("edges", ["torus", "dead", "infinite"])
def test_golly_carries_on_from_a_saved_world(edges):
    world = gpulife.World.from_array(uneven_soup(41, 30, 5), rule="R3,C5,M0,S8..20,B9..14,NC", edges=edges)
    world.step(2)
    content = saved(world, "a.rle")
    world.step(5)
    assert world.population
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(content, 7, algorithm=ALGORITHM))


@pytest.mark.parametrize("suffix", ["T5,20", "P0,20", "T0,0", "T7", "P20,9"])
def test_a_side_under_twice_the_range_is_raised(suffix):
    content = rle_of_states(np.ones((5, 5), np.uint8), f"R5,C0,M1,S20..58,B14..22,NM:{suffix}")
    Path("a.rle").write_text(content)
    world = gpulife.load("a.rle")
    world.step(3)
    assert min(world.width, world.height) == 10
    assert world.population
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(content, 3, algorithm=ALGORITHM))
