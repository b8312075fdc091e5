"""`until_stable` against a history of every generation, and against published values."""

import tracemalloc
from itertools import permutations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gpulife
from gpulife import Stability, until_stable
from gpulife.analysis import cycles
from gpulife.analysis.escapes.encounters import encounters
from gpulife.analysis.escapes.tracing import Tracer
from gpulife.analysis.objects.bodies import Conditions, body_of, trimmed
from gpulife.analysis.objects.cell_list import may_overlap
from gpulife.analysis.objects.forecast import Forecast, Kinds
from gpulife.api.world import universe_of
from gpulife.rules.rule import LIFE, TwoStateRule
from tests import strategies as some
from tests.analysis.expected import first_repeat, live_cells, settling_of_a_life_soup, shuttle, soup
from tests.emulator import Emulator, needs_emulator
from tests.engines import EMULATED, GPUS, PLANES, gpu_is, mostly_slow, using, world_on

GRIDS = ["cpu", *EMULATED[::2], *GPUS]
# Life; long cycles of odd length; and a background that flashes.
RULES = st.sampled_from(["B3/S23", some.PARITY, "B0246/S1357"])


def short_strides():
    """So that a short run doubles its stride, thins its hashes and sweeps."""
    return patch.multiple(cycles, _FIRST_STRIDE_IF_DEAR=2, _FEWEST_HASHES_FOR_A_SWEEP=8, _MOST_HASHES=16)


def assert_settles_as_history_says(world, oracle, limit):
    start = world.generation
    found, (expected, cells) = until_stable(world, limit=limit), first_repeat(oracle, limit)
    assert (found and (found.stable_at, found.period)) == expected
    assert world.generation == (expected[0] if expected else start + limit)
    np.testing.assert_array_equal(world.to_numpy(), cells)


@settings(max_examples=3 * settings().max_examples)
@given(
    st.integers(1, 14),
    st.integers(1, 14),
    some.edges,
    RULES | some.rules_of_any_family,
    some.densities,
    some.seeds,
    st.integers(0, 3),
    st.integers(0, 300),
)
def test_small_grids_settle_as_their_history_says(width, height, edges, rule, density, seed, age, limit):
    worlds = [soup(density, seed, width=width, height=height, edges=edges, rule=rule) for _ in range(2)]
    for world in worlds:
        world.step(age)
    with short_strides():
        assert_settles_as_history_says(*worlds, limit)


@pytest.mark.parametrize("engine", mostly_slow(GRIDS))
@settings(max_examples=settings().max_examples // 6)
@given(st.integers(5, 24), st.integers(5, 16), some.edges, some.seeds, st.integers(0, 500))
def test_every_engine_settles_as_the_history_says(engine, width, height, edges, seed, limit):
    world = world_on(engine, width=width, height=height, edges=edges)
    world.randomize(0.4, seed)
    assert_settles_as_history_says(world, soup(0.4, seed, width=width, height=height, edges=edges), limit)


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(4, 12), st.integers(4, 12), RULES, some.seeds, st.sampled_from([-1, 0]), st.booleans())
def test_the_limit_must_reach_the_end_of_the_first_period(width, height, rule, seed, slack, is_short):
    def start():
        return soup(0.4, seed, "cpu", width=width, height=height, rule=rule)

    if expected := first_repeat(start(), 1000)[0]:
        with short_strides() if is_short else patch.dict({}):
            assert_settles_as_history_says(start(), start(), sum(expected) + slack)


@pytest.mark.parametrize("buckets", [1, 3, 50])
@pytest.mark.parametrize("seed", range(6))
def test_a_hash_that_collides_never_gives_a_wrong_answer(buckets, seed):
    expected, _ = first_repeat(soup(0.4, seed, width=12, height=12), 1000)
    world = soup(0.4, seed, "cpu", width=12, height=12)
    true_stats = universe_of(world).stats
    with (
        patch.object(
            universe_of(world),
            "stats",
            lambda: true_stats()._replace(fingerprint=true_stats().fingerprint % buckets),
        ),
        short_strides(),
    ):
        found = until_stable(world, limit=1000)
    assert (found.stable_at, found.period) == expected


def test_a_glider_on_a_torus_and_extinction():
    assert until_stable(gpulife.load("glider", width=8, height=8)) == Stability(
        stable_at=0, period=32, displacement=(0, 0)
    )
    assert until_stable(gpulife.load("glider", width=101, height=103)).period == 4 * 101 * 103
    for size in ({}, {"width": 64, "height": 64}):
        assert until_stable(gpulife.load("diehard", **size)) == Stability(
            stable_at=130, period=1, displacement=(0, 0)
        )
        assert until_stable(gpulife.World(rule="B0246/S1357", **size), limit=1).period == 1


def test_a_long_odd_period_is_found_without_waiting_for_the_limit():
    shifting = gpulife.World(width=1021, height=1, rule="MAPMzMzMw", engine="cpu")  # it moves a cell west
    shifting.place([[1]])
    assert until_stable(shifting, limit=10**18).period == 1021
    assert universe_of(shifting).updates < 100_000 * 1021


def test_memory_does_not_grow_with_the_run():
    def peak(limit):
        world = soup(0.5, 1, "cpu", width=67, height=59, rule="B2/S")
        tracemalloc.start()
        with patch.object(cycles, "_MOST_HASHES", 256):
            assert until_stable(world, limit=limit) is None
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1000)  # compiles
    assert peak(1_000_000) < 1.5 * peak(70_000)


@needs_emulator
def test_copies_that_do_not_fit_are_refused_before_any_step():
    with gpu_is(gpu := Emulator()):
        world = soup(0.4, 1, "cuda", width=64, height=64)
    gpu.free = 1000
    with pytest.raises(MemoryError, match="A copy of the 64x64 grid"):
        until_stable(world)
    assert world.generation == 0


def test_a_start_too_large_for_the_host_is_kept_on_the_engine():
    worlds = [gpulife.load("r-pentomino", width=20, height=21, engine="cpu") for _ in range(2)]
    with patch("gpulife.universes.universe._LARGEST_BOOKMARK", 0):
        assert_settles_as_history_says(*worlds, 5000)


@pytest.mark.parametrize("engine", ["numpy", *PLANES])
def test_the_r_pentomino_settles_at_1103(engine):
    with using(engine) as name:
        world = gpulife.load("r-pentomino", engine=name)
        assert until_stable(world) == Stability(stable_at=1103, period=2, displacement=None)
    plain = gpulife.load("r-pentomino", engine="cpu")
    plain.step(1103)
    assert (world.generation, world.population, live_cells(world)) == (1103, 116, live_cells(plain))


@pytest.mark.parametrize(
    ("name", "stable_at", "population"), [("acorn", 5206, 633), ("rabbits", 17331, 1744)]
)
def test_other_methuselahs(name, stable_at, population):
    world = gpulife.load(name, engine="cpu")
    assert (until_stable(world).stable_at, world.population) == (stable_at, population)


@pytest.mark.parametrize(("limit", "generation"), [(1102, 1102), (1104, 1104), (1105, 1103), (1200, 1103)])
def test_the_limit_on_the_plane(limit, generation):
    world, plain = (gpulife.load("r-pentomino", engine="cpu") for _ in range(2))
    assert bool(until_stable(world, limit=limit)) == (generation == 1103)
    plain.step(generation)
    assert (world.generation, live_cells(world)) == (generation, live_cells(plain))


@pytest.mark.parametrize(
    ("name", "period", "displacement"),
    [
        ("glider", 4, (1, 1)),
        ("lwss", 4, (-2, 0)),
        ("copperhead", 10, (0, -1)),
        ("pentadecathlon", 15, (0, 0)),
    ],
)
def test_a_spaceship_has_its_displacement(name, period, displacement):
    assert until_stable(gpulife.load(name)) == Stability(
        stable_at=0, period=period, displacement=displacement
    )


@pytest.mark.parametrize("name", ["gosper-gun", "puffer"])
def test_what_grows_for_ever_never_settles(name):
    assert until_stable(world := gpulife.load(name, engine="cpu"), limit=3000) is None
    assert world.generation == 3000


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3)
@given(st.integers(0, 10**6))
def test_soups_on_the_plane_settle_as_their_history_says(seed):
    def start():
        return soup(0.5, seed, "cpu", width=9, height=9, edges="infinite")

    assume(found := until_stable(start(), limit=400))
    assume(found.period in (1, 2, 4, 6))
    assert found.stable_at == settling_of_a_life_soup(start(), horizon=600)
    assert until_stable(start(), limit=found.stable_at + found.period) == found
    assert until_stable(world := start(), limit=found.stable_at + found.period - 1) is None
    assert world.generation == found.stable_at + found.period - 1


@settings(max_examples=settings().max_examples // 3)
@given(st.sampled_from(["B36/S125", "B0134/S0134", "B2/S34H"]), some.seeds, st.integers(0, 1))
def test_other_rules_on_the_plane_repeat_as_their_history_says(rule, seed, age):
    worlds = [soup(0.5, seed, "cpu", width=6, height=6, edges="infinite", rule=rule) for _ in range(2)]
    for world in worlds:
        world.step(age)
    expected, found = first_repeat(worlds[0], 150)[0], until_stable(worlds[1], limit=150)
    assert (found and found.displacement and (found.stable_at, found.period)) == expected


def scene(*things, rule="B3/S23"):
    world = gpulife.World(engine="cpu", rule=rule)
    for name, x, y, *turns in things:
        world.place(np.rot90(gpulife.pattern(name).to_numpy(), *turns or [0]), x=x, y=y)
    return world


def test_a_ship_that_will_hit_something_is_not_escaping():
    world = scene(("glider", 0, 0), ("block", 5000, 5000))
    assert until_stable(world, limit=10_000) is None
    assert until_stable(world).stable_at > 19_900
    head_on = scene(("glider", 0, 0), ("glider", 3000, 3000, 2))
    assert until_stable(head_on).stable_at > 5900
    overtaking = scene(("loafer", 0, 0), ("lwss", 2000, 2))
    assert until_stable(overtaking, limit=5000) is None


def test_ships_that_part_or_pass_are_settled_from_the_start():
    far = 2**60
    apart = scene(("glider", far, far), ("lwss", -far, 0), ("blinker", 0, -far), ("block", 0, far))
    assert until_stable(apart) == Stability(stable_at=0, period=2, displacement=None)
    assert until_stable(scene(("lwss", 0, 0), ("copperhead", 50, -50))).period == 20
    assert until_stable(scene(("glider", 0, 0), ("glider", 9, 0))).displacement == (1, 1)
    assert until_stable(scene(("glider", 0, 0), ("block", 200, 207)), limit=1).stable_at == 0


@pytest.mark.parametrize("far", [2**33, 2**56, 2**61 - 20])
def test_collisions_are_exact_at_any_distance(far):
    """Each lane must end as it does close by, where the collision can be watched."""
    for other, turns, lanes in (("block", 0, (-7, -6, 0, 5, 6, 7)), ("glider", 2, (-7, -6, 0, 6, 7))):
        for lane in lanes:
            close, distant = (scene(("glider", -d, -d), (other, d, d + lane, turns)) for d in (10, far))
            population = close.population
            is_missed = until_stable(close).stable_at == 0 and close.population == population
            assert (until_stable(distant, limit=8) is not None) == is_missed, (other, lane)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1), *[st.integers(-40, 40)] * 2), max_size=12),
    st.sampled_from([None, np.array([-90, -7])]),
    st.sampled_from([0, 2**61]),
)
def test_encounters_are_those_of_trying_every_pair_at_every_generation(things, since, far):
    shapes = [
        trimmed(np.rot90(gpulife.pattern(name).to_numpy(), turns)).shape
        for name, turns in [
            ("block", 0),
            ("blinker", 0),
            ("glider", 0),
            ("glider", 1),
            ("lwss", 0),
            ("loafer", 1),
        ]
    ]
    kinds = Kinds([body_of(shape, Conditions(LIFE, 0, 16)) for shape in shapes])
    kind, owner, x, y = np.array(things, np.int64).reshape(-1, 4).T
    forecast = Forecast(kinds, kind, owner, np.stack((x, y), axis=1) + far, 0 * kind)
    expected = set()
    for a, b in permutations(range(len(things)), 2):
        if forecast.is_ship[a] and owner[a] == owner[b]:
            times = np.arange(1000) if since is None else np.arange(since[owner[a]], 0)
            (low_a, high_a), (low_b, high_b) = (
                [
                    (x[n], y[n])
                    + (end[kind[n]] + times[:, None] * kinds.displacement[kind[n]]) / kinds.period[kind[n]]
                    for end in (kinds.low, kinds.high)
                ]
                for n in (a, b)
            )
            is_near = (np.maximum(low_a - high_b, low_b - high_a) <= 2 + 1e-9).all(axis=1)
            expected |= {(a, b, time) for time in times[is_near].tolist()}
    found = [
        (ship, other, time)
        for some in encounters(forecast, since)
        for ship, other, first, last, is_convoy in zip(*some, strict=True)
        for time in range(first, 1000 if is_convoy and since is None else min(last + 1, 1000))
    ]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("name", ["glider", "copperhead"])
def test_the_pairs_that_are_tried_grow_no_faster_than_the_ships(name):
    tried = []

    def counting(*arguments):
        for pair in may_overlap(*arguments):
            tried.append(len(pair[0]))
            yield pair

    world = scene(("block", -99, 99))
    world.place(np.tile(np.pad(gpulife.pattern(name).to_numpy(), 10), (100, 100)))
    with (
        patch("gpulife.analysis.escapes.encounters.may_overlap", counting),
        patch("gpulife.analysis.objects.clusters.may_overlap", counting),
    ):
        assert until_stable(world) == Stability(stable_at=0, period=1, displacement=None)
    assert 10_000 <= sum(tried) < 100 * 10_000


def test_a_shuttle_s_own_glider_is_no_bar_to_settling():
    world = shuttle()
    world.place(gpulife.pattern("glider"), x=80, y=60)
    assert until_stable(world, limit=3000) == Stability(stable_at=0, period=60, displacement=None)


def test_ctrl_c_while_bisecting_leaves_the_world_where_it_had_got_to():
    world = gpulife.load("diehard", width=64, height=64, engine="cpu")
    with (
        patch.object(cycles.CycleSearch, "_keep_both", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        until_stable(world)
    assert (world.generation > 256, world.population) == (True, 0)


@pytest.mark.parametrize("distance", [3, 77, 500])
def test_a_spark_that_harms_nothing_still_counts(distance):
    """The rule is read off frames: a lone cell flies west under a domino, and makes a spark as it passes."""
    frames = np.zeros((12, 8, 16), np.uint8)
    frames[:, 2:4, 8] = frames[range(12), 5, range(13, 1, -1)] = frames[6, 4, 8] = 1
    blocks = np.lib.stride_tricks.sliding_window_view(frames[:-1], (3, 3), (1, 2)).reshape(-1, 9)
    numbers, outcomes = blocks @ (1 << np.arange(8, -1, -1)), frames[1:, 1:-1, 1:-1].ravel()
    births = set(numbers[outcomes == 1].tolist())
    assert not births & set(numbers[outcomes == 0].tolist())
    world = gpulife.World(rule=str(TwoStateRule.of(births.__contains__)), engine="cpu")
    world.place([[1], [1]])
    world.place([[1]], x=distance, y=3)
    assert until_stable(world) == Stability(stable_at=distance + 2, period=1, displacement=None)


@pytest.mark.parametrize("age", range(15))
def test_an_oscillator_in_pieces_beside_an_escaping_ship(age):
    world = scene(("pentadecathlon", 0, 0), ("glider", 30, 30))
    world.step(age)
    assert until_stable(world, limit=1000) == Stability(stable_at=age, period=15, displacement=None)


def test_ctrl_c_while_going_back_leaves_the_world_whole():
    world, plain = (gpulife.load("r-pentomino", engine="cpu") for _ in range(2))
    with (
        patch.object(Tracer, "_are_disturbed", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        until_stable(world)
    plain.step(world.generation)
    assert live_cells(world) == live_cells(plain)
