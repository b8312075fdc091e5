"""Batches against brute force, ensembles against single runs, and both against published figures."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from bench.sass import H100
from gpulife.analysis import runners
from gpulife.analysis.runners import InBatches
from gpulife.backends.cuda.batches import CudaBatches, checked_batches
from gpulife.backends.selection import BACKENDS, Hardware, open_batches
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.starts import Seeds
from gpulife.cells.topology import Grid
from gpulife.errors import TooLargeError
from gpulife.rules.grids import surface_of
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests import strategies as some
from tests.analysis.expected import first_repeat, soup
from tests.emulator import Emulator, needs_emulator
from tests.engines import PLANES as BATCHES
from tests.engines import emulator, gpu_is, using


def assert_batch_is_right(engine, grid, rule, density, seeds, limit):
    with using(engine) as name:
        batches = open_batches(Hardware(name, 3), grid, parse_rule(rule), len(seeds))
    found = batches.settle(Seeds(np.array(seeds, np.uint64), density), limit, True)
    for seed, stable_at, period, population, ash in zip(seeds, *found, strict=True):
        expected, cells = first_repeat(soup(density, seed, rule=f"{rule}:{surface_of(grid)}"), limit)
        assert (stable_at, period, population) == (*(expected or (-1, 0)), cells.sum())
        if expected:
            after = soup(density, seed, rule=f"{rule}:{surface_of(grid)}")
            after.step(stable_at + 1)
            np.testing.assert_array_equal(
                ash, [Bitmap.pack(each).words for each in (cells, after.to_numpy())]
            )
    return found


@pytest.mark.parametrize("engine", BATCHES)
@pytest.mark.parametrize(
    ("width", "height", "edges", "rule"),
    [
        (8, 8, "torus", "B3/S23"),
        (1, 3, "torus", some.PARITY),
        (7, 5, "dead", some.PARITY),
        (5, 4, "torus", "B0246/S1357"),
        (2, 2, "torus", "B0246/S1357"),  # the same cells come again at the other parity
        (12, 9, "dead", "B0134/S0134"),
    ],
)
def test_batches_find_what_the_history_does(engine, width, height, edges, rule):
    periods = set()
    for limit in (0, 1, 2, 7, 33, 300):
        periods |= {
            *assert_batch_is_right(engine, Grid(width, height, edges), rule, 0.4, range(12), limit).period
        }
    assert len(periods) > 1


@pytest.mark.parametrize("engine", BATCHES)
@settings(max_examples=settings().max_examples // 12)
@given(
    some.around([32, 64, 128]) | st.integers(1, 200),
    some.around([16, 64, 128]) | st.integers(1, 150),
    some.edges,
)
def test_batches_step_any_size(engine, width, height, edges):
    grid = Grid(width, height, edges)
    assert_batch_is_right(engine, grid, "B3/S23", 0.4, [1, 2], 30)
    assert_batch_is_right(engine, grid, "B3/S23", 0.06, [1, 2, 2**64 - 1], 60)


@settings(max_examples=settings().max_examples // 4)
@given(st.integers(1, 9), st.integers(1, 9), some.edges, some.rules_of_any_family, some.densities)
def test_batches_under_any_rule(width, height, edges, rule, density):
    assert_batch_is_right("cpu", Grid(width, height, edges), rule, density, range(4), 100)


@pytest.mark.parametrize("engine", BATCHES)
def test_a_long_period_that_begins_late_is_found_at_the_very_limit(engine):
    rows = gpulife.soups(3000, width=24, height=24, seed=1, engine="cpu").rows
    seed, _, stable_at, period, _ = max(rows[rows["period"] > 50].tolist(), key=lambda row: row[2])
    assert stable_at > 600
    for limit in (stable_at + period - 1, stable_at + period):
        assert_batch_is_right(engine, Grid(24, 24, "torus"), "B3/S23", 0.5, [seed], limit)


@needs_emulator
def test_a_wrong_kernel_is_caught_by_its_self_check():
    gpu = Emulator()
    compile_truly = gpu.compile
    gpu.compile = lambda source, name: compile_truly(source.replace("gate<0xDA>", "gate<0xDB>"), name)
    with pytest.raises(RuntimeError, match="self-check"):
        checked_batches(gpu, Grid(16, 16, "torus"), LIFE)


def everything(ensemble):
    return ensemble.rows.tolist(), list(ensemble.census.items()), ensemble.first_found


@pytest.mark.parametrize("engine", ["numpy", *BATCHES])
@pytest.mark.parametrize(
    ("edges", "side", "limit"), [("torus", 14, 120), ("dead", 14, 120), ("infinite", 7, 130)]
)
def test_results_depend_on_neither_engine_nor_threads_nor_batches(engine, edges, side, limit):
    arguments = {
        "width": side,
        "height": side,
        "edges": edges,
        "density": [0.3, 0.5],
        "limit": limit,
        "seed": 5,
    }
    expected = gpulife.soups(10, **arguments, census=True, engine="cpu", threads=1)
    assert {0, 1, 2} <= set(expected.rows["period"])
    with using(engine) as name, patch("gpulife.analysis.batching._FIRST_BATCH", 1):
        assert everything(gpulife.soups(10, **arguments, census=True, engine=name, threads=3)) == everything(
            expected
        )


@pytest.mark.parametrize(
    ("rule", "side", "limit"),
    [("B3/S23", 16, 300), ("B3/S23", 50, 900), ("B0134/S0134", 8, 60), ("B2/S", 2, 20)],
)
def test_soups_side_by_side_on_the_plane_give_what_they_give_alone(rule, side, limit):
    arguments = {"width": side, "height": side, "edges": "infinite", "rule": rule, "limit": limit, "seed": 2}
    together = gpulife.soups(500 // max(side, 16), **arguments, census=True, engine="cpu")
    with patch.object(runners.OnOnePlane, "suits", return_value=False):
        alone = gpulife.soups(500 // max(side, 16), **arguments, census=True, engine="cpu")
    assert everything(together) == everything(alone)


@needs_emulator
def test_a_gpu_hands_on_soups_too_long_lived_or_large_for_a_warp():
    for arguments in ({"width": 12, "height": 12}, {"width": 300, "height": 3, "limit": 40}):
        expected = gpulife.soups(4, **arguments, seed=1, census=True, engine="cpu")
        with gpu_is(emulator()), patch("gpulife.backends.cuda.batches._MOST_GENERATIONS", 20):
            assert everything(
                gpulife.soups(4, **arguments, seed=1, census=True, engine="cuda")
            ) == everything(expected)
        assert (expected.rows["stable_at"] > 20).any() or not expected.rows["period"].all()


def test_the_seeds_are_frozen_and_near_seeds_share_no_soups():
    one, two = (gpulife.soups(3, density=[0.1, 0.5], seed=seed).rows["seed"].tolist() for seed in (1, 2))
    assert one == list(range(159472906176770, 159472906176776))
    assert not set(one) & set(two)
    fresh = gpulife.soups(2)
    assert gpulife.soups(2, seed=fresh.seed).rows.tolist() == fresh.rows.tolist()
    assert (fresh.census, fresh.first_found) == (None, None)


@pytest.mark.parametrize(
    "arguments",
    [
        {"count": 0},
        {"density": []},
        {"density": "0.5"},
        {"density": [0.5, 0.5]},
        {"density": 2},
        {"limit": -1},
        {"seed": -1},
        {"width": 8},
        {"engine": "gpu"},
    ],
    ids=str,
)
def test_wrong_arguments(arguments):
    with pytest.raises(ValueError, match=r"\w"):
        gpulife.soups(**{"count": 1} | arguments)


def test_the_ash_of_large_soups_has_the_lexicon_s_density():
    populations = gpulife.soups(48, width=512, height=512, seed=1).rows["population"]
    assert populations.mean() / 512**2 == pytest.approx(0.0287, abs=0.0002)  # three standard errors


# Catagolue's census of 16x16 soups at 50%, as one object in so many.
CATAGOLUE = {
    **{"xs4_33": 3.24, "xp2_7": 3.49, "xs6_696": 6.11, "xq4_153": 11.4, "xs7_2596": 20.7, "xs5_253": 22.4},
    **{"xs6_356": 32.5, "xs4_252": 103, "xs8_6996": 106, "xs7_25ac": 319, "xp2_7e": 457},
}


@pytest.mark.slow
def test_the_census_on_the_plane_is_catagolue_s():
    census = gpulife.soups(5000, edges="infinite", seed=1, census=True, engine="cpu").census
    total, order = sum(census.values()), list(census)
    assert order[:7] == list(CATAGOLUE)[:7]
    assert {*order[7:9]} == {"xs4_252", "xs8_6996"}  # they are 3% apart
    assert order[9:13] == ["xs7_25ac", "xp2_7e", "xs12_g8o653z11", "xp2_318c"]
    assert "unidentified" not in census
    for code, one_in in CATAGOLUE.items():
        # Blinkers and beehives often come in fours, which doubles the spread.
        spread = (total / one_in) ** 0.5 * (2 if code in ("xp2_7", "xs6_696") else 1)
        assert census[code] == pytest.approx(total / one_in, abs=3.5 * spread), code


def test_auto_passes_over_a_gpu_that_is_full(monkeypatch):
    def full_gpu(hardware):
        raise TooLargeError("It is full.")

    monkeypatch.setitem(BACKENDS, "cuda", full_gpu)
    rows = [
        gpulife.soups(3, width=8, height=8, seed=1, **options).rows
        for options in ({"device": 0}, {"engine": "numpy"})
    ]
    assert rows[0].tolist() == rows[1].tolist()


def test_a_gpu_gets_a_wave_of_soups_and_a_shorter_launch_for_dearer_ones():
    gpu = SimpleNamespace(properties=H100, compile=lambda source, name: None)
    small, large, dear = (
        CudaBatches(gpu, Grid(side, side, "torus"), parse_rule(rule))
        for side, rule in ((64, "Life"), (256, "Life"), (256, "B3-ej6e/S234i"))
    )
    assert small.longest > large.longest >= 100_000 > 2 * dear.longest
    assert InBatches(small, Grid(64, 64, "torus"), parse_rule("Life"), 1, None).fewest == 4 * 132
