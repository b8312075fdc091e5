"""HashLife's cells against the tiles' and numpy's."""

import contextlib
import threading
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.cpu.hashlife.tables import Table
from gpulife.cells.bitmap import MODES
from gpulife.errors import TooLargeError
from gpulife.universes.racing import Race
from tests.engines import BEST_CPU, MOSTLY_SLOW_CPUS, assert_same, world_on
from tests.strategies import PARITY, rules_of_any_family

FLASHING = "B0124/S135"
MEBIBYTE = 1 << 20

positions = st.integers(-150, 150)
actions = st.lists(
    st.tuples(st.just("step"), st.integers(0, 40) | st.integers(0, 300))
    | st.tuples(st.just("stats"), st.integers(1, 40))
    | st.tuples(st.sampled_from(MODES), positions, positions, st.integers(1, 90), st.integers(0, 2**32))
    | st.tuples(st.sampled_from(["mark", "back"])),
    min_size=2,
    max_size=7,
)


def soup(side, seed=1):
    return np.random.default_rng(seed).random((side, side)) < 0.4


def play(actions, *worlds):
    universes = [universe_of(world) for world in worlds]
    for world in worlds:
        world.place(soup(40), x=-7, y=-30)
    marks = [universe.snapshot() for universe in universes]
    for kind, *details in actions:
        if kind == "stats":
            ours, theirs = (universe.step_with_stats(*details) for universe in universes)
            assert ours == theirs
        elif kind == "mark":
            marks = [universe.snapshot() for universe in universes]
        for world, universe, mark in zip(worlds, universes, marks, strict=True):
            if kind == "step":
                world.step(*details)
            elif kind == "back":
                universe.restore(mark)
            elif kind in MODES:
                x, y, side, seed = details
                world.place(soup(side, seed), x=x, y=y, mode=kind)
        assert_same(*worlds)
        assert universes[0].stats() == universes[1].stats()
        assert universes[0].matches(marks[0]) == universes[1].matches(marks[1])


@contextlib.contextmanager
def collecting_at_every_pause(world):
    engine = universe_of(world).engine
    engine.pause = lambda: engine._collect()  # noqa: SLF001
    with (
        patch("gpulife.backends.cpu.hashlife.engine._WORK_BETWEEN_PAUSES", 150),
        patch("gpulife.backends.cpu.hashlife.tables.Table.index", index_without_pausing),
        patch.object(
            engine.forest, "collect", lambda roots, _=None: type(engine.forest).collect(engine.forest, roots)
        ),
    ):
        yield engine.forest


def index_without_pausing(table, pause=None, index=Table.index):
    index(table)


@pytest.mark.parametrize("rule", ["B3/S23", PARITY, FLASHING])
@settings(max_examples=15)
@given(actions=actions)
def test_steps_and_edits_equal_the_tiles(rule, actions):
    play(actions, world_on(BEST_CPU, rule=rule, algorithm="hashlife"), world_on(BEST_CPU, rule=rule))


@pytest.mark.parametrize("engine", MOSTLY_SLOW_CPUS)
@pytest.mark.parametrize("rule", [PARITY, FLASHING])
def test_every_instruction_set_equals_numpy(engine, rule):
    steps = [("step", 1), ("step", 37), ("stats", 2), ("step", 17)]
    play(steps, world_on(engine, rule=rule, algorithm="hashlife"), world_on("numpy", rule=rule))


@pytest.mark.slow
@settings(max_examples=40)
@given(rule=rules_of_any_family, actions=actions)
def test_any_rule_equals_the_tiles(rule, actions):
    play(actions, world_on(BEST_CPU, rule=rule, algorithm="hashlife"), world_on(BEST_CPU, rule=rule))


@pytest.mark.parametrize("keeps_results", [True, False])
@settings(max_examples=6)
@given(rule=st.sampled_from(["B3/S23", FLASHING]), actions=actions)
def test_collections_at_every_chance_change_no_cell(keeps_results, rule, actions):
    world = world_on(BEST_CPU, rule=rule, algorithm="hashlife")
    most = patch("gpulife.backends.cpu.hashlife.tables._MOST_ROWS_FOR_RESULTS", 10**9 * keeps_results)
    with most, collecting_at_every_pause(world) as forest:
        play([("step", 77), *actions], world, world_on(BEST_CPU, rule=rule))
    assert forest.collections > 2


@settings(max_examples=15)
@given(rule=st.sampled_from(["B3/S23", FLASHING]), actions=actions, patience=st.integers(2, 5))
def test_moving_between_algorithms_changes_no_cell(rule, actions, patience):
    world, laps, seen = world_on(BEST_CPU, rule=rule, algorithm="auto"), count(1), set()

    def is_time_to_move(*_):
        seen.add(world.algorithm)
        return next(laps) % patience == 0

    with (
        patch.multiple(
            Race, is_lap_over=True, can_afford_moving=lambda *_: True, favours_the_tree=is_time_to_move
        ),
        patch.multiple(
            Race, keeps_the_tree=lambda *_: not is_time_to_move(), wants_tiles_timed=lambda *_: patience == 5
        ),
        patch("gpulife.universes.auto_plane._SECONDS_OF_TIMING", 1e-4),
    ):
        play([*[("step", 3)] * 6, *actions], world, world_on(BEST_CPU, rule=rule))
    assert seen == {"tiled", "hashlife"}


def test_the_same_cells_step_differently_at_odd_generations_under_a_flashing_rule():
    worlds = [world_on(BEST_CPU, rule=FLASHING, algorithm=name) for name in ("hashlife", "tiled")]
    for generation in (0, 1, 2):
        for world in worlds:
            universe_of(world).clear(generation)
            world.place(soup(40))
            world.step()
        assert_same(*worlds)


def test_a_long_step_of_any_length_equals_the_tiles():
    worlds = [gpulife.load("acorn", engine="cpu", algorithm=name) for name in ("hashlife", "tiled")]
    for generations in (0b101101011011011, 1 << 13, 4095, 4095):
        for world in worlds:
            world.step(generations)
        assert worlds[0].to_pattern() == worlds[1].to_pattern()


def test_numbers_of_any_size_are_exact():
    periods, gun = 10**40 + 7, gpulife.load("gosper-gun", algorithm="hashlife")
    near = gpulife.load("gosper-gun", algorithm="tiled")
    gun.step(120 * periods + 11)
    near.step(120 * 3 + 11)
    assert gun.generation == 120 * periods + 11
    assert gun.population == near.population + 20 * (periods - 3)
    x, y, width, height = near.bounding_box
    assert gun.bounding_box == (x, y, width + 30 * (periods - 3), height + 30 * (periods - 3))
    window = {"x": -5, "y": -5, "width": 60, "height": 40}
    np.testing.assert_array_equal(gun.read(**window), near.read(**window))


def test_a_series_has_numbers_of_any_size():
    rows = gpulife.observe(gpulife.load("glider", algorithm="hashlife"), 2**71, every=2**70)
    assert rows["generation"].tolist() == [0, 2**70, 2**71]
    assert (rows["x"] - rows["x"][0]).tolist() == [0, 2**68, 2**69]
    assert (rows["population"].dtype, rows["births"].tolist()) == (np.int64, [0, 2, 2])


def chaos(side=500, **options):
    world = gpulife.World(width=side, height=side, edges="infinite", engine="cpu", **options)
    world.randomize(seed=1)
    return world


def test_too_little_memory_slows_it_down_and_it_says_so(caplog):
    world, oracle = chaos(800, algorithm="hashlife", memory=4 * MEBIBYTE), chaos(800, algorithm="tiled")
    sizes, forest = [], universe_of(world).engine.forest
    universe_of(world).step_pausing(2000, lambda: sizes.append(forest.size))
    oracle.step(2000)
    assert_same(world, oracle)
    assert 3 * MEBIBYTE < max(sizes) <= 4 * MEBIBYTE
    assert caplog.text.count("HashLife keeps filling the 4.0 MiB") == 1


def test_an_edit_gets_the_memory_that_garbage_was_using():
    world, chance = gpulife.World(algorithm="hashlife", memory=8 * MEBIBYTE), np.random.default_rng(1)
    with pytest.raises(MemoryError):
        universe_of(world).engine.forest.add(7, chance.integers(0, 1000, (MEBIBYTE, 4)))
    world.place(cells := chance.integers(0, 2, (4500, 4500), np.uint8))
    assert world.population == cells.sum()


def test_a_pattern_that_outgrows_the_memory_stops_at_a_whole_generation():
    world, oracle = (
        chaos(2900, rule="B2/S", algorithm=name, memory=4 * MEBIBYTE) for name in ("hashlife", "tiled")
    )
    with pytest.raises(MemoryError, match=r"more than the 4.0 MiB .* --memory"):
        world.step(10**6)
    oracle.step(world.generation)
    assert_same(world, oracle)


def test_auto_goes_to_the_tiles_when_the_tree_has_no_room():
    world, oracle = (
        chaos(2900, rule="B2/S", algorithm=name, memory=4 * MEBIBYTE) for name in ("auto", "tiled")
    )
    universe_of(world)._on_tree()  # noqa: SLF001
    with patch.object(Race, "keeps_the_tree", lambda *_: True):
        world.step(200)
    oracle.step(200)
    assert_same(world, oracle)
    assert world.algorithm == "tiled"


@pytest.mark.parametrize("algorithm", ["hashlife", "auto", "tiled"])
def test_another_thread_can_cut_a_step_short(algorithm):
    world, oracle, stop = chaos(algorithm=algorithm), chaos(algorithm="tiled"), threading.Event()
    universe, progress = universe_of(world), []

    def should_stop():
        progress.append(universe.progress)
        if universe.generation > 200:
            threading.Thread(target=stop.set).start()
        return stop.is_set()

    assert not universe.step_unless(2**80, should_stop)
    assert progress[-1] > 200
    assert universe.step_unless(100, lambda: False)
    oracle.step(world.generation)
    assert_same(world, oracle)


def test_progress_moves_inside_a_leap():
    universe, seen = universe_of(chaos(algorithm="hashlife")), []
    with patch("gpulife.backends.cpu.hashlife.engine._WORK_BETWEEN_PAUSES", 1 << 12):
        universe.step_pausing(1000, lambda: seen.append((universe.generation, universe.progress)))
    progress = [each for _, each in seen]
    assert progress == sorted(progress)
    assert progress[-1] <= 1000
    assert len(set(progress)) > 5 * len({generation for generation, _ in seen})


def test_names_of_jobs_can_be_used_again():
    with patch.multiple("gpulife.backends.cpu.hashlife.engine", _MOST_JOBS=1, _LAST_JOB=1):
        worlds = [gpulife.load("pulsar", algorithm=name) for name in ("hashlife", "tiled")]
        for generations in (3, 5, 7, 6, 10, 12, 3, 11, 13, 14):
            for world in worlds:
                world.step(generations)
            assert_same(*worlds)


def test_births_and_deaths_are_right_if_the_tree_has_no_room_to_count_them():
    tiles, tree, auto = (gpulife.load("acorn", algorithm=each) for each in ("tiled", "hashlife", "auto"))
    for world in (tiles, tree):
        world.step(100)
    universe_of(auto).restore(universe_of(tree).snapshot())
    assert auto.algorithm == "hashlife"
    with patch("gpulife.backends.tree_plane.combined", side_effect=TooLargeError("It is full.")):
        found = universe_of(auto).step_with_stats(3)
    assert (auto.generation, found[:4]) == (103, universe_of(tiles).step_with_stats(3)[:4])


def test_auto_places_in_tiles_what_the_tree_has_no_room_for():
    cells = np.random.default_rng(1).integers(0, 2, (6000, 6000), np.uint8)
    world = gpulife.load("glider", memory=4 << 20)
    world.step(4 << 40)
    assert world.algorithm == "hashlife"
    world.place(cells)
    assert (world.algorithm, world.population) == ("tiled", cells.sum() + 5)


def test_a_growing_tree_is_not_expanded_to_look_for_escapes():
    world = gpulife.load("o!", rule="B12345678/S012345678", algorithm="hashlife")
    sizes, tiles = [], universe_of(world).tiles
    universe_of(world).tiles = lambda: sizes.append(len(found := tiles())) or found
    with patch("gpulife.universes.plane._MOST_TILES_TO_ANALYSE", 50):
        assert gpulife.until_stable(world, limit=5000) is None
    assert (world.population, 1 < max(sizes) < 2000) == (10_001**2, True)
