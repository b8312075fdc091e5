"""numpy equals bgolly on every surface, cell for cell and in Golly's coordinates."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.rules.grids import parse_grid, surface_of
from gpulife.rules.parsing import parse_rule
from tests import strategies as some
from tests.engines import trimmed
from tests.formats.samples import saved
from tests.oracle.golly import (
    GOLLYS_PATTERNS,
    GOLLYS_RULES,
    Squares,
    golly_output,
    golly_result,
    needs_golly,
    plain_rle,
    rle_of_states,
)
from tests.states.rules import generations_rules, states_soup, table
from tests.surfaces.suffixes import ENDLESS, ENDLESS_EXAMPLES, EXAMPLES, GLUED, small_sides, suffixes

pytestmark = needs_golly

SUFFIXES = suffixes((*GLUED, *ENDLESS), small_sides)


def assert_same_file(world, theirs):
    ours, squares = saved(world, "a.mc").decode().splitlines(), Squares()
    assert squares.root_of(ours) == squares.root_of(theirs)
    assert ours[1].partition(":")[2] == theirs[1].partition(":")[2]


def assert_runs_alike(rule, suffix, seed, generations, algorithm="HashLife", rules=GOLLYS_RULES):
    """Both programs read a soup that covers the grid, from a text that none of our code has written."""
    rule, name = f"{rule}:{suffix}", f"{Path(rule).stem if rule.endswith('.rule') else rule}:{suffix}"
    empty = gpulife.World(rule=rule, engine="numpy")
    cells = states_soup(empty.states, empty.width or 11, empty.height or 12, seed)
    text = rle_of_states(cells, name)
    if empty.states == 2:
        text = f"{text.splitlines()[0]}\n{plain_rle(cells)}"
    world = gpulife.load(text, rule=rule, engine="numpy")
    world.step(generations)
    if algorithm == "QuickLife":  # which alone runs B0, and cannot write where the cells are
        np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(text, generations))
    else:
        assert_same_file(
            world, golly_output(text, generations, output="a.mc", algorithm=algorithm, rules=rules)
        )


@pytest.mark.parametrize("suffix", [*EXAMPLES, *ENDLESS_EXAMPLES])
def test_a_rule_with_no_symmetry_equals_golly(suffix):
    assert_runs_alike(str(parse_rule(some.random_rule("MAP", 3)).by_parity[0]), suffix, 1, 9)


@given(some.rules_of_any_family, SUFFIXES, st.integers(0, 2**32), st.integers(1, 12))
def test_random_rules_sizes_and_surfaces_equal_golly(rule, suffix, seed, generations):
    assert_runs_alike(
        rule, suffix, seed, generations, "QuickLife" if parse_rule(rule).lives(0) else "HashLife"
    )


@pytest.mark.slow
@given(generations_rules, SUFFIXES, st.integers(0, 2**32))
def test_generations_equal_golly(rule, suffix, seed):
    """bgolly is given the spelling that gpulife writes."""
    assert_runs_alike(str(parse_rule(rule)), suffix, seed, 5, "Generations")


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["WireWorld", "LifeHistory", "Moore", "hexagonal", "vonNeumann"])
def test_rule_files_equal_golly(rule):
    path = None if rule[0] in "WL" else table(5, rule)
    for suffix in (*EXAMPLES, *ENDLESS_EXAMPLES):
        assert_runs_alike(
            path or rule, suffix, 1, 5, "RuleLoader", Path(path).parent if path else GOLLYS_RULES
        )


@pytest.mark.parametrize("name", ["a.rle", pytest.param("a.mc", marks=pytest.mark.slow)])
@pytest.mark.parametrize("suffix", [*EXAMPLES, *ENDLESS_EXAMPLES])
def test_a_world_passes_to_golly_and_back_unchanged(suffix, name):
    world = gpulife.World(rule=f"B13/S012:{suffix}", engine="numpy")
    world.place(gpulife.pattern("r-pentomino"), x=2, y=5)
    world.step(2)
    lines = golly_output(saved(world, name), 32, name, "out.mc")
    back = gpulife.load("\n".join(lines), engine="numpy")
    world.step(30)
    assert (back.surface, back.bounding_box, back.distance(world)) == (world.surface, world.bounding_box, 0)


@pytest.mark.parametrize(
    "suffix",
    [
        "k10",
        "K10*",
        "K10*-3",
        "K10*+10,8",
        "K9*+1,8",
        "K9,8*+2",
        "T10-13,8",
        "T10+10,8+1",
        "T,8",
        "T10+10,0",
        "C10",
        "s9",
        "P0,8",
    ],
)
def test_suffixes_are_spelled_as_golly_spells_them(suffix):
    theirs = golly_output(f"x = 1, y = 1, rule = B3/S23:{suffix}\no!\n", 0)[0].partition(":")[2]
    assert surface_of(parse_grid(f":{suffix}")) == theirs


@pytest.mark.skipif(not GOLLYS_PATTERNS.is_dir(), reason="Golly's patterns are not installed (Debian: golly)")
@pytest.mark.parametrize("engine", ["numpy", pytest.param("cpu", marks=pytest.mark.slow)])
def test_the_patterns_on_surfaces_in_golly_s_collection(engine):
    texts = [path.read_text("latin-1") for path in sorted(GOLLYS_PATTERNS.glob("Life/Bounded-Grids/*.rle"))]
    edges = set()
    for text in texts:
        is_history = "rule = LifeHistory" in text
        world = gpulife.load(text, rule="LifeHistory" if is_history else None, engine=engine)
        world.step(200 if engine == "cpu" else 30)
        algorithm = "RuleLoader" if is_history else "HashLife"
        assert_same_file(world, golly_output(text, world.generation, output="a.mc", algorithm=algorithm))
        edges.add(world.edges)
    assert edges >= {"shifted-torus", "klein", "cross-surface", "sphere", "tube"}
