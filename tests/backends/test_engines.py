"""One body of tests for every engine, with numpy as the oracle."""

import hashlib
import signal
import sys
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.cells.geometry import Box
from gpulife.cells.soup import Soup
from tests import strategies as some
from tests.engines import ALL, BEST_CPU, FAST, assert_same, mostly_slow, picture, soup_pair, world_on
from tests.strategies import PARITY, WIDTH_BOUNDARIES


@pytest.mark.parametrize("engine", FAST)
@given(
    some.widths, some.heights, some.edges, some.telling_rules, some.densities, some.seeds, some.step_counts
)
def test_soups_step_as_on_numpy(engine, width, height, edges, rule, density, seed, generations):
    world, oracle = soup_pair(engine, density, seed, width=width, height=height, edges=edges, rule=rule)
    assert_same(world, oracle)
    world.step(generations)
    oracle.step(generations)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", mostly_slow(FAST))
@settings(max_examples=settings().max_examples // 5)
@given(
    some.counting_rules,
    st.integers(1, 300),
    some.heights,
    some.edges,
    some.densities,
    st.sampled_from([1, 16, 33]),
)
def test_any_rule_steps_as_on_numpy(engine, rule, width, height, edges, density, generations):
    world, oracle = soup_pair(engine, density, width=width, height=height, edges=edges, rule=rule)
    world.step(generations)
    oracle.step(generations)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", mostly_slow(FAST))
@pytest.mark.parametrize(
    ("rule", "edges"),
    [
        ("B0246/S1357", "dead"),  # its background flashes
        ("B02468/S02468", "torus"),  # and this one's stays alive
        ("B01-c3/S2-i34q", "torus"),
        ("B1356/S02H", "dead"),
        (some.random_rule("MAP", seed=2), "dead"),
    ],
    ids=lambda text: text[:14],
)
def test_other_families_of_rules_step_as_on_numpy(engine, rule, edges):
    world, oracle = soup_pair(engine, width=203, height=75, edges=edges, rule=rule)
    for generations in (1, 35, 32, 1, 1, 1, 33):  # from odd and even starts, with and without a remainder
        world.step(generations)
        oracle.step(generations)
        assert_same(world, oracle)


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(some.rules_of_any_family, st.integers(1, 600), some.heights, some.edges, st.integers(1, 20))
def test_random_rules_of_every_family_step_on_the_cpu_as_on_numpy(rule, width, height, edges, generations):
    world, oracle = soup_pair(BEST_CPU, width=width, height=height, edges=edges, rule=rule)
    world.step(2 * generations)
    oracle.step(2 * generations)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
def test_a_flashing_rule_follows_the_world_s_generation_not_the_engine_s(engine):
    world, fresh = soup_pair(engine, width=40, height=30, rule="B03/S23")
    world.step()
    world.randomize(0.4, seed=1)
    world.step(5)
    fresh.step(5)
    assert_same(world, fresh)


def stepped_soup(engine, width, height, edges, generations):
    world = world_on(engine, width=width, height=height, edges=edges, rule=PARITY)
    world.randomize(0.4, seed=1)
    world.step(generations)
    return world.to_numpy()


stepped_on_numpy = cache(partial(stepped_soup, "numpy"))


@pytest.mark.slow
@pytest.mark.parametrize("engine", FAST)
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_every_narrow_width_and_every_boundary(engine, edges):
    for width in {*range(1, 41), *(boundary + off for boundary in WIDTH_BOUNDARIES for off in (-1, 0, 1))}:
        case = width, 45, edges, 49
        assert np.array_equal(stepped_soup(engine, *case), stepped_on_numpy(*case)), width


@pytest.mark.parametrize("engine", FAST)
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_every_short_height(engine, edges):
    for height in range(1, 50):
        case = 130, height, edges, 31
        assert np.array_equal(stepped_soup(engine, *case), stepped_on_numpy(*case)), height


@pytest.mark.parametrize("engine", mostly_slow(ALL))
@given(st.integers(1, 300), some.heights, some.edges, some.step_counts, some.step_counts)
def test_two_steps_equal_one(engine, width, height, edges, a, b):
    split, whole = (world_on(engine, width=width, height=height, edges=edges, rule=PARITY) for _ in range(2))
    for world, steps in ((split, (a, b)), (whole, (a + b,))):
        world.randomize(seed=3)
        for generations in steps:
            world.step(generations)
    assert_same(split, whole)


@pytest.mark.parametrize("engine", FAST)
def test_single_steps_outlast_the_ghost_cells_of_a_ragged_torus(engine):
    world, oracle = soup_pair(engine, width=131, height=20, rule=PARITY)
    for _ in range(70):
        world.step()
        oracle.step()
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", ALL)
@pytest.mark.parametrize("width", [64, 128, 131, 960])
def test_nothing_is_born_past_a_dead_edge(engine, width):
    upright, flat = picture("O O O"), picture("OOO")
    for blinker, x, y in ((upright, 0, 30), (upright, width - 1, 30), (flat, 30, 0), (flat, 30, 63)):
        for generations in (2, 16):
            world = world_on(engine, width=width, height=64, edges="dead")
            world.place(blinker, x=x, y=y)
            world.step(generations)
            assert (world.population, world.bounding_box) == (0, None)


@pytest.mark.parametrize("engine", FAST)
@given(st.integers(1, 300), st.integers(1, 50), some.edges, st.data())
def test_edits_and_reads_between_steps(engine, width, height, edges, data):
    world, oracle = soup_pair(engine, width=width, height=height, edges=edges, rule=PARITY)

    def span(side):
        length = data.draw(st.integers(1, side))
        return data.draw(
            st.integers(-side, 2 * side) if edges == "torus" else st.integers(0, side - length)
        ), length

    for turn in range(3):
        (x, columns), (y, rows) = span(width), span(height)
        stamp = np.random.default_rng(turn).integers(2, size=(rows, columns))
        generations = data.draw(st.integers(0, 9))
        for each in (world, oracle):
            each.place(stamp, x=x, y=y)
            each.step(generations)
        (x, columns), (y, rows) = span(width), span(height)
        expected = np.roll(oracle.to_numpy(), (-y, -x), (0, 1))[:rows, :columns]
        np.testing.assert_array_equal(world.read(x=x, y=y, width=columns, height=rows), expected)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", ALL)
@given(some.widths, st.integers(1, 40), st.data())
def test_a_few_cells_are_counted_and_boxed(engine, width, height, data):
    cells = data.draw(
        st.sets(st.tuples(st.integers(0, width - 1), st.integers(0, height - 1)), min_size=1, max_size=3)
    )
    world = world_on(engine, width=width, height=height)
    world.randomize(1.0, seed=0)  # leaves live bits in any padding
    world.place(np.zeros((height, width)))
    for x, y in cells:
        world.place([[1]], x=x, y=y)
    xs, ys = zip(*cells, strict=True)
    assert world.population == len(cells)
    assert world.bounding_box == (min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)


@pytest.mark.parametrize("engine", ALL)
@pytest.mark.parametrize(
    ("seed", "density", "digest"),
    [(1, 0.3, "0684951af6e81bc2"), (0, 0.5, "8ecfeebef046055a"), (2**64 - 1, 0.001, "854b662b8c332322")],
)
def test_soups_never_change(engine, seed, density, digest):
    world = world_on(engine, width=1000, height=100)
    world.randomize(density, seed)
    assert hashlib.sha256(world.to_numpy().tobytes()).hexdigest()[:16] == digest


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("engine", ALL)
def test_an_interrupted_step_leaves_a_whole_generation(engine):
    world = world_on(engine, width=1000, height=600, threads=3)
    reference = world_on("cpu", width=1000, height=600, threads=1)
    for each in (world, reference):
        each.randomize(seed=5)
        each.step(31)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.001, 0.03, 12):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                world.step(10**30)
            reference.step(world.generation - reference.generation)
            assert_same(world, reference)
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("width", "edges"), [(65536, "torus"), (65601, "torus"), (65601, "dead")])
def test_a_grid_of_more_than_2_to_the_32_cells(engine, width, edges):
    height, reach, generations = 65603, 64, 19
    world = gpulife.World(width=width, height=height, edges=edges, engine=engine)
    world.randomize(seed=7)
    # All four corners together: the far one, and both seams. A dead grid's corners never meet.
    corners = [(x, y) for y in (0, height - reach) for x in (0, width - reach)]

    def gathered():
        nw, ne, sw, se = (world.read(x=x, y=y, width=reach, height=reach) for x, y in corners)
        return np.block([[nw, ne], [sw, se]])

    oracle = gpulife.World.from_array(gathered(), edges=edges, engine="numpy")
    far_word = Box((width - 1) // 64 * 64, height - 1, (width - 1) % 64 + 1, 1)
    expected_soup = Soup.of(0.3, 7).bitmap(far_word).unpack()
    np.testing.assert_array_equal(world.read(**far_word._asdict()), expected_soup)
    assert world.population == pytest.approx(0.3 * width * height, rel=2e-4)

    world.step(generations)
    oracle.step(generations)
    exact = np.r_[: reach - generations, reach + generations : 2 * reach]  # beyond the reach of the cuts
    np.testing.assert_array_equal(gathered()[np.ix_(exact, exact)], oracle.to_numpy()[np.ix_(exact, exact)])

    world.randomize(1.0, seed=0)
    assert world.population == width * height > 2**32
    world.randomize(0.0, seed=0)
    world.place([[1]], x=width - 1, y=height - 1)
    assert world.bounding_box == (width - 1, height - 1, 1, 1)
