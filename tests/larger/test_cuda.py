"""larger.cu beside the oracle, on the emulator and on a GPU."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulife.rules.parsing import parse_rule
from tests.engines import EMULATED, GPUS, assert_same, slow
from tests.larger.rules import BOSCO, gollys_rules, hrot_rules, uneven_soup, world_with

FOUR_WORDS, TWO_WORDS, _ = EMULATED
ENGINES = [FOUR_WORDS, slow(TWO_WORDS), *GPUS[:3]]
ALL_SLOW = [slow(FOUR_WORDS), slow(TWO_WORDS), *GPUS[1:3]]


def assert_equals_numpy(engine, rule, width, height, edges="torus", steps=(1, 2), in_place=False):
    cells = uneven_soup(width, height, parse_rule(rule).states)
    world = world_with(cells, engine, in_place, rule=rule, edges=edges)
    oracle = world_with(cells, "numpy", rule=rule, edges=edges)
    populations = []
    for generations in steps:
        world.step(generations)
        oracle.step(generations)
        assert_same(world, oracle)
        populations.append(world.population)
    return populations


@pytest.mark.parametrize("engine", ENGINES)
def test_boscos_rule_over_several_warps_and_bands(engine):
    assert all(assert_equals_numpy(engine, BOSCO, 4001, 50))


@pytest.mark.parametrize("engine", ALL_SLOW)
@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.parametrize("rule", [BOSCO, "R7,C5,M0,S20..70,B35..60,NN"])
def test_grids_of_any_size(engine, rule, edges):
    for width, height in [
        (1, 1),
        (2, 30),
        (3, 4),
        (30, 1),
        (63, 9),
        (65, 70),
        (128, 3),
        (3968, 20),
        (3841, 20),
    ]:
        assert_equals_numpy(engine, rule, width, height, edges)


@pytest.mark.parametrize("engine", ALL_SLOW)
@pytest.mark.parametrize(
    ("rule", "width", "edges"),
    [
        ("R16,C0,M1,S400..700,B420..560,NC", 4096, "torus"),
        ("R64,C0,M1,S6000..9000,B6500..8000,NM", 4000, "dead"),
        ("R133,C0,M1,S3000..5000,B3500..4500,N2", 2100, "dead"),
        ("R129,C3,M0,S9000..13000,B12000..15000,NN", 2100, "torus"),
        ("R500,C0,M1,S300000..410000,B395000..520000,NM", 3300, "torus"),
    ],
)
def test_long_ranges(engine, rule, width, edges):
    height = 100 if edges == "dead" and "R64" in rule else 40
    (population,) = assert_equals_numpy(engine, rule, width, height, edges, steps=[1])
    assert 0 < population < width * height


@pytest.mark.parametrize("engine", ALL_SLOW)
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    "rule", ["R2,C0,S6-11,B0-3,9-12", "R2,C0,S6-11,24,B0-3,9-12"], ids=["flashes", "stays"]
)
def test_b0(engine, rule, in_place):
    assert all(assert_equals_numpy(engine, rule, 150, 90, steps=(1, 3, 20), in_place=in_place))


@pytest.mark.parametrize("engine", ALL_SLOW)
@settings(max_examples=12)
@given(
    gollys_rules() | hrot_rules(st.integers(1, 24)),
    st.integers(1, 300) | st.just(256),
    st.integers(1, 90),
    st.sampled_from(["torus", "dead"]),
    st.booleans(),
)
def test_random_rules(engine, rule, width, height, edges, in_place):
    assert_equals_numpy(engine, rule, width, height, edges, in_place=in_place)
