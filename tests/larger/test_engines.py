"""The kernels for Larger than Life beside the oracle: on the CPU, on the emulator and on a GPU."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulife.rules.larger import size_of
from gpulife.rules.parsing import parse_rule
from tests.engines import BEST_CPU, CPUS, EMULATED, GPUS, assert_same, slow, world_on
from tests.larger.rules import BOSCO, FLASHING, LIVELY, gollys_rules, hrot_rules, uneven_soup, world_with

FOUR_WORDS, TWO_WORDS, _ = EMULATED
ENGINES = [*CPUS, FOUR_WORDS, slow(TWO_WORDS), *GPUS[:3]]
ALL_SLOW = [*map(slow, (*CPUS, FOUR_WORDS, TWO_WORDS)), *GPUS[1:3]]


def assert_equals_numpy(engine, rule, width, height, edges="torus", steps=(1, 2), in_place=False, **more):
    cells = uneven_soup(width, height, parse_rule(rule).states)
    world = world_with(cells, engine, in_place, rule=rule, edges=edges, **more)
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
        ("R15,C0,M1,S300..500,B320..460,NC", 300, "dead"),
        ("R16,C0,M1,S400..700,B420..560,NC", 4096, "torus"),
        ("R64,C0,M1,S6000..9000,B6500..8000,NM", 4000, "dead"),
        ("R70,C0,M1,S1500..2600,B1800..2400,N2", 2100, "dead"),
        ("R66,C3,M0,S2400..3400,B3100..3900,NN", 2100, "torus"),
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


@pytest.mark.parametrize("rule", [BOSCO, "R7,C5,M0,S20..70,B35..60,NN", FLASHING])
def test_threads_share_a_grid_of_several_tiles(rule):
    assert all(assert_equals_numpy(BEST_CPU, rule, 8300, 200, steps=[3], threads=3))


@pytest.mark.slow
@pytest.mark.parametrize("shape", "MNC")
@pytest.mark.parametrize("b0", ["", "0,"])
def test_the_longest_range_fits_the_cpu_s_scratch(shape, b0):
    size = size_of(500, shape)
    rule = f"R500,C0,S{size // 3}-{size // 2},B{b0}{size * 2 // 5}-{size // 2},N{shape}"
    assert_equals_numpy(BEST_CPU, rule, 4200, 6, steps=[2])


@pytest.mark.gpu
@pytest.mark.parametrize("rule", [BOSCO, LIVELY, FLASHING, "R40,C0,M1,S900..1600,B950..1300,NN"])
@pytest.mark.parametrize(("width", "edges"), [(8192, "torus"), (8001, "torus"), (8001, "dead")])
def test_a_large_grid_on_a_gpu_equals_the_cpu(rule, width, edges):
    worlds = [world_on(each, width=width, height=5003, rule=rule, edges=edges) for each in ("cuda", "cpu")]
    for world in worlds:
        world.randomize(0.3, 1)
        world.step(21)
    assert_same(*worlds)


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
