"""Choosing the algorithm: by name, and by `auto` as a run goes on."""

import json
import logging
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.cpu.engine import TwoStateEngine
from gpulife.backends.sleeping import TileCosts
from gpulife.errors import TooLargeError
from gpulife.universes import auto, switching
from gpulife.universes.switching import Switch
from tests.command import invoke
from tests.engines import assert_same, world_on

GRID = {"width": 1100, "height": 900, "engine": "cpu", "threads": 1}


@pytest.fixture
def timed_by_updates(monkeypatch):
    """Make a world on which a dense update takes ten nanoseconds, and one in a tile forty."""

    def make(**arguments):
        universe = universe_of(world := gpulife.World(**GRID, **arguments))

        def now():
            return (universe.updates + 3 * super(auto.AutoUniverse, universe).updates) * 1e-8

        monkeypatch.setattr(auto, "time", SimpleNamespace(perf_counter=now))
        return world

    monkeypatch.setattr(switching, "_SECONDS_BETWEEN_SAMPLES", 0.001)
    return make


@pytest.mark.parametrize("stride", [1, 7, 100, 9000])
def test_auto_goes_to_tiles_as_a_soup_settles_and_back_when_it_is_stirred(timed_by_updates, stride):
    world, dense = both = timed_by_updates(), gpulife.World(**GRID, algorithm="dense")
    for each in both:
        each.randomize(seed=1)
    for _ in range(2):
        for each in both:
            each.step(10)
        assert world.algorithm == "dense"
        before = universe_of(world).updates
        series = [gpulife.observe(each, 9000, every=stride).tolist() for each in both]
        assert series[0] == series[1]
        assert (world.algorithm, dense.algorithm) == ("tiled", "dense")
        assert 2000 < (universe_of(world).updates - before) / universe_of(world).area < 6000
        assert_same(*both)
        for each in both:
            each.place(np.random.default_rng(1).integers(2, size=(800, 1000)))


def test_auto_gives_tiles_up_when_a_pattern_explodes(timed_by_updates):
    world, _ = both = timed_by_updates(rule="B2/S"), gpulife.World(**GRID, rule="B2/S", algorithm="dense")
    for each in both:
        each.step(3000)
        each.place(np.random.default_rng(1).integers(2, size=(9, 9)), x=500, y=500)
        each.step(50)
    assert world.algorithm == "tiled"
    for each in both:
        each.step(1500)
    assert world.algorithm == "dense"
    assert_same(*both)


@settings(max_examples=settings().max_examples // 2)
@given(st.sampled_from(["B3/S23", "B03/S23"]), st.sampled_from(["torus", "dead"]), st.integers(0, 2**32))
def test_the_cells_do_not_depend_on_when_auto_changes_its_mind(rule, edges, seed):
    random = np.random.default_rng(seed)
    choices = dict.fromkeys(
        ("favours_tiles", "favours_tiles_at_first", "keeps_tiles"), lambda *_: random.random() < 0.8
    )
    both = [
        gpulife.World(width=250, height=200, rule=rule, edges=edges, algorithm=name)
        for name in ("auto", "dense")
    ]
    universes = list(map(universe_of, both))
    marks = [(each.snapshot(), each.bookmark()) for each in universes]
    with patch.multiple(Switch, **choices, wait=lambda _: int(random.integers(1, 40))):
        for action, number, x, y in random.integers(1, (14, 30, 240, 190), (40, 4)).tolist():
            found = []
            for place, (world, universe) in enumerate(zip(both, universes, strict=True)):
                match action:
                    case 1:
                        marks[place] = universe.snapshot(), universe.bookmark()
                    case 2:
                        universe.restore(marks[place][0]) if number % 2 else universe.go_back(marks[place][1])
                    case 3:
                        universe.clear(number) if number % 2 else universe.randomize(0.05, number, x)
                    case 4 | 5 | 6:
                        world.place(gpulife.pattern("r-pentomino" if number % 2 else "blinker"), x=x, y=y)
                    case 7 | 8:
                        found.append(universe.step_with_stats(number)[:4])
                    case _:
                        world.step(number if action > 10 else 1)
            assert found[:1] == found[1:]
            assert_same(*both)
            assert 0 <= universes[0].updates <= universes[1].updates


def test_auto_stays_dense_if_tiles_do_not_fit(timed_by_updates, monkeypatch):
    def refuse(engine):
        raise TooLargeError

    monkeypatch.setattr(TwoStateEngine, "open_tiles", refuse)
    world = timed_by_updates()
    world.place(gpulife.pattern("blinker"))
    world.step(100_001)
    assert (world.algorithm, world.bounding_box) == ("dense", (1, 0, 1, 900))
    assert universe_of(world).updates == 100_001 * 1100 * 900


@pytest.mark.parametrize("side", [64, 512])
def test_auto_skips_to_the_end_once_a_small_grid_sleeps(side):
    world = gpulife.load("blinker", width=side, height=side)
    world.step()
    phase = world.bounding_box
    world.step(10**18)
    assert (world.algorithm, world.bounding_box) == ("tiled", phase)


def test_a_gun_on_a_huge_torus_never_steps_the_empty_space():
    world, plane = (
        gpulife.load("gosper-gun", width=65536, height=65536, engine="cpu"),
        gpulife.load("gosper-gun", algorithm="tiled"),
    )
    for each in (world, plane):
        each.step(3000)
    assert world.algorithm == "tiled"
    assert universe_of(world).updates < 2 * universe_of(plane).updates
    np.testing.assert_array_equal(world.read(**world.bounding_box._asdict()), plane.to_numpy())


def seconds_under_auto(share_at, cost_at, generations):
    """Drive a Switch as its universe does. A dense generation takes 1 ms, and a tiled one `cost_at` ms."""
    switch = Switch(area=1, depth=32, costs=TileCosts(1000, break_even=0.2, seconds_to_compile=0.1))
    now, seconds, compiling = 0, 0, 0.1
    while now < generations:
        work = min(switch.wait(), generations - now)
        now, seconds = now + work, seconds + work / 1000
        if now < generations and switch.favours_tiles(share_at(now), 0):
            switch.start_tiles(share_at(now))
            seconds, compiling = seconds + compiling, 0
            for passes in count():
                taken = 7 * (cost_at(now) if passes else 5) / 1000
                now, seconds = now + 7, seconds + taken
                if now >= generations or not switch.keeps_tiles(7, taken):
                    break
    return seconds


@pytest.mark.parametrize("cost", [1.01, 1.5, 5])
@pytest.mark.parametrize("share", [0, 0.1])
def test_a_sample_that_always_misleads_costs_little(share, cost):
    for generations in range(500, 40_000, 500):
        assert (
            seconds_under_auto(lambda now: share, lambda now: cost, generations) < 1.06 * generations / 1000
        )


@pytest.mark.parametrize(
    ("share", "generations", "at_most", "is_favoured"),
    [
        (0.05, 10, 0, False),
        (0.05, 1000, 0, True),
        (0.05, 10, 1000, True),
        (0.001, 10, 1000, False),
        (0.3, 10**9, 0, False),
    ],
)
def test_compiling_waits_for_work_that_is_sure_or_likely_to_repay_it(
    share, generations, at_most, is_favoured
):
    switch = Switch(area=1, depth=32, costs=TileCosts(1000, break_even=0.2, seconds_to_compile=0.1))
    for _ in range(3):
        switch.wait()
    assert switch.favours_tiles(share, generations, at_most) == is_favoured


def test_a_try_that_lost_is_repeated_as_soon_as_the_grid_is_much_quieter():
    def share_at(now):
        return 0.15 if now < 4500 else 0.01

    assert seconds_under_auto(share_at, lambda now: 10 * share_at(now), 10_000) < 5.7


@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_every_algorithm_reports_and_saves_the_same_and_resumes_another_s_run(edges):
    found, start = [], f"run --size 203x150 --edges {edges} --seed 3 --density 0.1 --engine cpu --json"
    for first, second in (("dense", "dense"), ("tiled", "tiled"), ("dense", "tiled"), ("TILED", "auto")):
        files = f"--stats {first}-{second}.csv --every 3 --checkpoint {first}-{second}.h5"
        invoke(f"{start} {files} -g 99 --algorithm {first}")
        result = json.loads(invoke(f"{start} {files} -g 2000 --algorithm {second}").stdout)
        assert result["algorithm"] == second.replace("auto", "dense")
        stable = json.loads(invoke(f"{start} --until-stable --census --algorithm {first}").stdout)
        cells = gpulife.load(f"{first}-{second}.h5").to_numpy().tolist()
        rows = Path(f"{first}-{second}.csv").read_text()
        found.append((result["population"], stable["stable_at"], stable["census"], cells, rows))
    assert found[1:] == found[:-1]


def test_an_algorithm_that_cannot_be_used_is_explained(caplog):
    with pytest.raises(ValueError, match="must be auto, dense, tiled or hashlife, not 'quick'"):
        gpulife.World(width=8, height=8, algorithm="quick")
    with pytest.raises(ValueError, match="cannot run the infinite plane"):
        gpulife.load("glider", algorithm="dense")
    assert gpulife.load("glider", algorithm="tiled").algorithm == "tiled"
    for engine, in_place, cause in (("numpy", False, "numpy engine"), ("cpu", True, "two buffers")):
        with caplog.at_level(logging.WARNING, "gpulife"):
            assert world_on(engine, in_place, width=8, height=8, algorithm="tiled").algorithm == "dense"
        assert cause in caplog.messages[-1]
