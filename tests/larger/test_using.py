"""Larger than Life on the plane, and with everything that is done to a world."""

import math
import pickle
import tracemalloc
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.analysis.identification import identify
from gpulife.api.world import universe_of
from gpulife.rules.parsing import parse_rule
from gpulife.universes.recipe import plane_to_identify
from tests.command import invoke, report
from tests.engines import PLANES, assert_same, slow, trimmed, world_on
from tests.huge.exercise import exercise
from tests.larger.rules import BOSCO, FLASHING, LIVELY, gollys_rules, hrot_rules, uneven_soup, world_with
from tests.viewer.driving import using

# Each cell fills its whole neighbourhood, so the edge of a pattern moves as fast as anything can.
FASTEST = "R40,C0,S0-6560,B1-6560"


def on_a_wide_grid(cells, rule, generations):
    margin = generations * parse_rule(rule).radius
    world = world_with(np.pad(cells, margin), "numpy", rule=rule, edges="dead")
    world.step(generations)
    return world.to_numpy(), margin


def assert_plane_is_a_wide_grid(engine, rule, cells, steps, x=-(10**15), y=77):
    world = world_on(engine, rule=rule, edges="infinite")
    world.place(cells, x=x, y=y)
    for generations in steps:
        world.step(generations)
    expected, margin = on_a_wide_grid(cells, rule, sum(steps))
    seen = world.read(x=x - margin, y=y - margin, width=expected.shape[1], height=expected.shape[0])
    np.testing.assert_array_equal(seen, expected)
    assert (world.population, world.generation) == (np.count_nonzero(expected), sum(steps))


@pytest.mark.parametrize("engine", ["numpy", "cpu", slow(PLANES[-2]), PLANES[-1]])
@pytest.mark.parametrize("rule", [LIVELY, FLASHING])
def test_the_plane_is_a_grid_whose_edges_are_never_reached(engine, rule):
    cells = uneven_soup(260, 150, parse_rule(rule).states)
    cells[:, 40:200], cells[30:120, :40] = 0, 0  # three groups, which are stepped apart at first
    assert_plane_is_a_wide_grid(engine, rule, cells, [1, 2, 9])


@pytest.mark.slow
@settings(max_examples=25)
@given(gollys_rules() | hrot_rules(), st.lists(st.integers(0, 20), min_size=1, max_size=3))
def test_random_rules_on_the_plane(rule, steps):
    assert_plane_is_a_wide_grid("cpu", rule, uneven_soup(70, 50, parse_rule(rule).states), steps)


@pytest.mark.parametrize("gap", [300, 351, 352, 353, 400, 10**12])
def test_groups_that_grow_at_the_full_range_meet_when_they_should(gap):
    world = gpulife.World(rule=FASTEST)
    for x in (0, gap):
        world.place([[1]], x=x, y=0)
    world.step(9)
    assert world.bounding_box == (-360, -360, gap + 721, 721)
    assert world.population == 721 * (721 + min(gap, 721))


def test_a_bug_is_a_spaceship():
    found = gpulife.pattern("bug").identify()
    assert (found.kind, found.period, found.displacement, found.apgcode) == ("spaceship", 6, (-5, 0), None)


def test_an_empty_plane_takes_no_time():
    world = gpulife.World(rule=BOSCO)
    world.place([[1]])
    world.step(10**15)
    assert (world.generation, world.population, world.algorithm) == (10**15, 0, "tiled")


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("rule", [LIVELY, FLASHING])
def test_a_grid_is_edited_counted_and_drawn_as_on_numpy(rule, in_place):
    exercise(world_on("cpu", in_place, width=130, height=150, rule=rule), [3, 1])


@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.parametrize("rule", [LIVELY, FLASHING])
@pytest.mark.parametrize(("shape", "generations"), [((3, 15, 20), 11), ((2, 3, 4), 2), ((1, 20, 9), 3)])
def test_step_takes_boards(edges, rule, shape, generations):
    boards = uneven_soup(shape[2], shape[0] * shape[1], parse_rule(rule).states).reshape(shape)
    film = gpulife.step(boards, generations, rule=rule, edges=edges, history=True)
    np.testing.assert_array_equal(gpulife.step(boards, generations, rule=rule, edges=edges), film[-1])
    for frames in film.swapaxes(0, 1):
        world = world_with(frames[0], "numpy", rule=rule, edges=edges)
        for frame in frames[1:]:
            world.step()
            np.testing.assert_array_equal(frame, world.to_numpy())


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_statistics_and_stability_are_those_of_the_history(edges):
    cells = np.pad(np.random.default_rng(2).random((90, 90)) < 0.7, 12).astype(np.uint8)
    film = gpulife.step(cells, 150, rule="Majority", history=True, engine="numpy")
    settled = next(age for age in range(149) if np.array_equal(film[age], film[age + 2]))
    world = gpulife.World.from_array(cells, rule="Majority", edges=edges)
    rows = gpulife.observe(world.copy(), 5)
    assert rows["population"].tolist() == film[:6].sum(axis=(1, 2)).tolist()
    assert rows["births"][1:].tolist() == (film[1:6] > film[:5]).sum(axis=(1, 2)).tolist()
    assert gpulife.until_stable(world).stable_at == settled > 5
    assert world.population == film[settled].sum() > 0


@pytest.mark.parametrize("name", ["a.rle", "a.mc", "a.h5", "pickle"])
@pytest.mark.parametrize("edges", ["dead", "infinite"])
@pytest.mark.parametrize("rule", [LIVELY, FLASHING])
def test_a_saved_world_carries_on(name, edges, rule):
    world = gpulife.World.from_array(uneven_soup(40, 30, parse_rule(rule).states), rule=rule, edges=edges)
    world.step(3)
    if name != "pickle":
        world.save(name)
    twin = pickle.loads(pickle.dumps(world)) if name == "pickle" else gpulife.load(name)
    for each in (world, twin):
        each.step(2)
    assert_same(twin, world)
    assert (twin.rule, twin.edges) == (world.rule, edges)


@pytest.mark.parametrize("where", ["--size 90", "--size 60 --edges infinite"])
def test_a_run_resumes_from_its_checkpoint(where):
    run = f"{where} --rule {LIVELY} --seed 4"
    report(f"{run} -g 3 --checkpoint run.h5")
    resumed, whole = report(f"{run} -g 7 --checkpoint run.h5 -o a.rle"), report(f"{run} -g 7 -o b.rle")
    assert Path("a.rle").read_text() == Path("b.rle").read_text()
    assert resumed["states"] == whole["states"]


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_the_viewer_changes_to_such_a_rule_and_steps_both_ways(edges):
    cells = np.pad(uneven_soup(40, 30), 10)
    with using(gpulife.World.from_array(cells, edges=edges)) as user:
        user.controls.change_rule("Majority")
        assert user.wait() == "The rule is now R4,C0,M1,S41..81,B41..81,NM"
        user.press(" ")
        np.testing.assert_array_equal(trimmed(user.cells), trimmed(gpulife.step(cells, rule="Majority")))
        user.press("backspace")
        np.testing.assert_array_equal(trimmed(user.cells), trimmed(cells))


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("run --size 30 --rule Bosco --until-stable --census", "is a Larger than Life rule"),
        ("search --count 3 --rule Bosco", "A search needs a plain two-state rule"),
        ("run glider --rule Bosco --algorithm hashlife", "HashLife runs only rules on 3x3 cells"),
        ("run --rule Bosco:K30*,30", "The edges of a Klein bottle are joined only for rules on 3x3 cells"),
        ("run --rule Bosco:T30+1,30", "The edges of a shifted torus are joined only"),
        ("run --size 30 --edges sphere --rule Bosco", "The edges of a sphere are joined only"),
        ("soups --count 2 --size 30 --edges klein --rule Bosco", "The edges of a Klein bottle are joined"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(command, reason):
    result = invoke(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr


def test_a_surface_takes_neither_boards_nor_a_change_to_such_a_rule():
    with pytest.raises(ValueError, match="The edges of a Klein bottle are joined only"):
        gpulife.step(np.ones((3, 20, 20), np.uint8), rule=BOSCO, edges="klein")
    with using(gpulife.World(rule="Life:T0,30")) as user:
        user.controls.change_rule("Bosco")
        assert "The edges of a tube are joined only" in user.wait()


@pytest.mark.parametrize("name", ["a.rle", "a.mc", "a.lif"])
def test_a_grid_that_golly_would_enlarge_is_kept_only_by_a_checkpoint(name, caplog):
    world = gpulife.World.from_array(uneven_soup(9, 30), rule=BOSCO, edges="dead")
    world.save("a.h5")
    for twin in (gpulife.load("a.h5"), pickle.loads(pickle.dumps(world))):
        assert_same(twin, world)
        assert twin.edges == "dead"
    assert not caplog.text
    world.save(name)
    assert "A .h5 file keeps the 9x30 grid" in caplog.text
    assert gpulife.load(name).width == 10
    assert_same(gpulife.load(name, width=9, height=30), world)


@pytest.mark.parametrize("looks", [1, 2, 3])
def test_a_step_that_is_stopped_keeps_what_it_has_done(looks, monkeypatch):
    """The viewer goes to a generation by such steps, so it would never arrive."""
    monkeypatch.setattr("gpulife.backends.gridded_plane._SHORTEST_STAY", math.inf)
    world, twin = (gpulife.World(rule="R2,C0,S0-24,B12-24") for _ in range(2))
    for each in (world, twin):
        each.place(np.ones((30, 30), np.uint8))
        each.place(uneven_soup(40, 30), x=5000)
    answers = iter([False] * looks + [True])
    assert not universe_of(world).step_unless(10**6, lambda: next(answers))
    assert world.generation > 0
    twin.step(world.generation)
    assert_same(world, twin)


def test_identifying_can_be_given_up_inside_a_step():
    """A pattern that explodes at a long range takes minutes over the search's first step."""
    plane = plane_to_identify(gpulife.pattern("o!").__wrapped__, parse_rule(FASTEST), 0)

    def check():
        if plane.generation:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        identify(plane, 1000, check)
    assert plane.generation < 20


@pytest.mark.parametrize(("width", "height"), [(1, 20_000), (20_000, 1)])
def test_numpy_asks_for_the_memory_that_a_thin_grid_s_border_takes(width, height):
    with patch("gpulife.backends.numpy.backend.require_host_memory") as require:
        world = gpulife.World(width=width, height=height, rule="R100,C0,S1-9,B1-9", engine="numpy")
    tracemalloc.start()
    try:
        world.step()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < require.call_args.args[1]


def test_many_groups_are_refused_though_each_one_s_grid_is_small():
    world = gpulife.World(rule=FASTEST)
    world.place(gpulife.pattern(f"x = 1, y = 1\n{'o999b' * 500}!"))
    with (
        patch("gpulife.system.resources.free_host_memory", return_value=(70 << 20, "this machine")),
        pytest.raises(MemoryError, match="Stepping 500 separate groups of cells"),
    ):
        world.step(4)
    assert (world.generation, world.population) == (0, 500)
