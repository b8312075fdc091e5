"""Patterns, arrays, statistics and the command line with many states, and what is refused."""

import copy
import csv
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.cells.bitmap import MODES
from tests.command import invoke, report
from tests.states.rules import states_soup, table, table_text

SHIP = [[1, 2], [1, 2]]  # in Brian's Brain, it flies west at the speed of light
LOOP = [[0, 2, 1, 3, 0], [3, 0, 0, 0, 3], [0, 3, 3, 3, 0]]  # in Wireworld, a signal goes round in 8


def cells_of(pattern):
    y, x = np.nonzero(cells := pattern.to_numpy())
    return dict(
        zip(
            zip((x + pattern.x).tolist(), (y + pattern.y).tolist(), strict=True),
            cells[y, x].tolist(),
            strict=True,
        )
    )


patterns = st.builds(
    lambda states, width, height, seed, x, y: gpulife.pattern(states_soup(states, width, height, seed)).shift(
        x=x, y=y
    ),
    st.sampled_from([2, 3, 5, 256]),
    *[st.integers(1, 70)] * 3,
    *[st.integers(-40, 40)] * 2,
)


@settings(max_examples=25)
@given(patterns, patterns)
def test_patterns_combine_as_dicts_of_their_live_cells_do(a, b):
    ours, theirs = cells_of(a), cells_of(b)
    assert cells_of(a | b) == ours | theirs
    assert cells_of(a & b) == {place: ours[place] for place in ours.keys() & theirs.keys()}
    assert cells_of(a - b) == {place: ours[place] for place in ours.keys() - theirs.keys()}
    assert cells_of(a ^ b) == {place: (ours | theirs)[place] for place in ours.keys() ^ theirs.keys()}
    assert cells_of(a.rotate(1)) == {(-y, x): state for (x, y), state in ours.items()}
    assert cells_of(a.flip("x")) == {(-x, y): state for (x, y), state in ours.items()}
    assert pickle.loads(pickle.dumps(a)) == a == a.rotate(2).rotate(2)
    assert pickle.loads(pickle.dumps(a | b)) == a | b
    assert hash(a) == hash(a.rotate(2).rotate(2))
    assert {place: state for part in a.components() for place, state in cells_of(part).items()} == ours


def test_patterns_with_the_same_live_cells_in_other_states_differ():
    assert gpulife.pattern([[1, 2]]) != gpulife.pattern([[1, 3]]) != gpulife.pattern([[1, 1]])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("options", [{}, {"engine": "numpy"}, {"edges": "infinite"}], ids=str)
def test_placing_in_each_mode(mode, options):
    world = gpulife.World.from_array([[0, 0, 2, 3, 3]], rule="WireWorld", **options)
    world.place([[0, 3, 0, 2, 1]], mode=mode)
    expected = {
        "replace": [0, 3, 0, 2, 1],
        "or": [0, 3, 2, 2, 1],
        "xor": [0, 3, 2, 0, 0],
        "erase": [0, 0, 2, 0, 0],
    }
    assert world.read(width=5, height=1).tolist() == [expected[mode]]


@pytest.mark.parametrize("options", [{}, {"engine": "numpy"}, {"edges": "infinite"}], ids=str)
def test_a_change_of_state_alone_counts_in_distances_and_periods(options):
    world = gpulife.World.from_array(np.pad(LOOP, 2), rule="WireWorld", **options)
    twin = copy.copy(world)
    twin.step()
    assert (world.distance(twin), world.population, twin.population) == (3, 8, 8)
    assert gpulife.until_stable(world) == gpulife.Stability(stable_at=0, period=8, displacement=(0, 0))


def test_identify_knows_ships_and_oscillators_but_gives_no_apgcode():
    ship, loop = gpulife.pattern(SHIP).identify(rule="/2/3"), gpulife.pattern(LOOP).identify(rule="WireWorld")
    assert (ship.kind, ship.period, ship.displacement, ship.apgcode) == ("spaceship", 1, (-1, 0), None)
    assert (loop.kind, loop.period, loop.heat, loop.volatility) == ("oscillator", 8, 3, 1)
    assert gpulife.pattern([[1]]).identify(rule="/2/9").stable_at == 8


@pytest.mark.parametrize("states", [4, 200])
@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_statistics_count_each_state(states, edges):
    world = gpulife.World.from_array(states_soup(states, 70, 40), rule=f"345/2/{states}", edges=edges)
    twin = world.copy()
    for row in gpulife.observe(world, 3):
        counts = np.bincount(twin.to_numpy().ravel(), minlength=states)[1:].tolist()
        assert [row[f"state_{state}"] for state in range(1, states)] == counts
        assert row["population"] == sum(counts)
        twin.step()


def test_the_command_line_gives_states_in_its_table_json_and_words():
    result = report("--size 50 --rule BriansBrain --seed 1 -g 5 --stats s.csv")
    *_, last = csv.DictReader(Path("s.csv").read_text().splitlines())
    world = gpulife.World(width=50, height=50, rule="/2/3", engine="numpy")
    world.randomize(seed=1)
    world.step(5)
    one, two = ((world.to_numpy() == state).sum() for state in (1, 2))
    assert (result["rule"], result["population"], result["states"]) == (
        "/2/3",
        one + two,
        {"1": one, "2": two},
    )
    assert (last["state_1"], last["state_2"]) == (str(one), str(two))
    assert f"{one} in 1, {two} in 2" in invoke("run --size 50 --rule /2/3 --seed 1 -g 5").stdout


def test_soups_are_each_run_as_they_would_be_alone():
    rows = gpulife.soups(5, width=12, height=12, rule="23/3/5", seed=1).rows
    for row in rows:
        world = gpulife.World(width=12, height=12, rule="23/3/5", engine="numpy")
        world.randomize(row["density"], int(row["seed"]))
        assert (gpulife.until_stable(world).stable_at, world.population) == (
            row["stable_at"],
            row["population"],
        )
    assert rows["stable_at"].min() > 3


def test_own_boards_keep_their_states():
    boards = np.stack([np.pad(LOOP, 1), np.pad(np.sign(LOOP) * 3, 1)])
    assert gpulife.soups(boards, rule="WireWorld").rows["period"].tolist() == [8, 1]


def alone(board, generations, rule, edges):
    world = gpulife.World.from_array(board, rule=rule, edges=edges, engine="numpy")
    world.step(generations)
    return world.to_numpy()


@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.parametrize(
    ("shape", "generations"), [((3, 2, 5, 7), 19), ((9, 20), 3), ((2, 6, 6), 40), ((2, 3, 3), 0)]
)
def test_step_takes_boards_of_states(edges, shape, generations):
    boards = states_soup(3, shape[-1], np.prod(shape[:-1])).reshape(shape).astype(np.float32)
    after = gpulife.step(boards, generations, rule="02468/1357/3", edges=edges)
    expected = [alone(board, generations, "02468/1357/3", edges) for board in boards.reshape(-1, *shape[-2:])]
    np.testing.assert_array_equal(after, np.reshape(expected, shape).astype(np.float32), strict=True)


def test_step_takes_a_rule_for_each_board_and_keeps_history_and_the_boards():
    rules = ["B3/S23", "WireWorld", "/2/3", "/2/3"]
    boards = np.stack([states_soup(states, 9, 8, seed) for seed, states in enumerate((2, 4, 3, 3))])
    film = gpulife.step(boards, 2, rule=rules, history=True)
    expected = [
        [alone(board, age, rule, "torus") for board, rule in zip(boards, rules, strict=True)]
        for age in range(3)
    ]
    np.testing.assert_array_equal(film, expected)
    boards[3, 1, 2] = 3
    before = boards.copy()
    with pytest.raises(ValueError, match=r"cell at \(3, 1, 2\) is 3, not a state from 0 to 2"):
        gpulife.step(boards, rule=rules, out=boards)
    np.testing.assert_array_equal(boards, before)
    with pytest.raises(ValueError, match="bool cannot hold the rule's 3 states"):
        gpulife.step(boards > 0, rule="/2/3")


def test_step_reads_a_rule_file_again_once_it_is_edited(tmp_path):
    board, results = states_soup(5, 30, 30), []
    for seed in (1, 2):
        (path := tmp_path / "Mine.rule").write_text(table_text(5, seed=seed, name="Mine"))
        results.append(gpulife.step(board, rule=path, engine="numpy"))
        np.testing.assert_array_equal(results[-1], alone(board, 1, table(5, seed=seed), "torus"))
    assert not np.array_equal(*results)


def test_info_reads_an_array_of_states_under_a_rule_and_checks_them():
    np.save("loop.npy", np.array(LOOP, np.uint8))
    assert json.loads(invoke("info loop.npy --rule WireWorld --json").stdout)["population"] == 8
    assert "has cells in state 3, but" in invoke("info wire-clock --rule /2/3").stderr


def test_rules_dir_adds_a_folder_for_one_command(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "Mixer.rule").write_text(table_text(5))
    before = os.environ.get("GPULIFE_RULES", "")
    result = invoke("run --size 20 --rule Mixer --rules-dir mine --engine numpy -g 1 --json")
    assert list(json.loads(result.stdout)["states"]) == ["1", "2", "3", "4"]
    assert os.environ.get("GPULIFE_RULES", "") == before
    assert "There is no 'Mixer.rule' in" in invoke("run --size 20 --rule Mixer").stderr
    assert "There is no folder 'yours'" in invoke("run --rules-dir yours").stderr


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("run --size 30 --rule /2/3 --until-stable --census", "A census needs a plain two-state rule"),
        ("soups --count 3 --rule WireWorld --census", "'WireWorld' has 4 states"),
        ("search --count 3 --rule 345/2/4", "A search needs a plain two-state rule"),
        ("run glider --rule /2/3 --engine cuda", "HashLife, which does not run on a GPU"),
        ("run --rule B03/S23/4", "has B0"),
        ("run --rule 23/3/257", "from 2 to 256 states, not 257"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(command, reason):
    result = invoke(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_a_state_that_the_rule_lacks_is_refused_and_changes_nothing(edges):
    world = gpulife.World.from_array(SHIP, rule="/2/3", edges=edges)
    with pytest.raises(ValueError, match="has cells in state 3, but the rule '/2/3' has only 3 states"):
        world.place(gpulife.pattern([[1, 3]]))
    with pytest.raises(ValueError, match=r"row 0, column 1 is 2\.5, not a state from 0 to 2"):
        world.place([[1, 2.5]])
    with pytest.raises(ValueError, match="A census needs"):
        gpulife.until_stable(world, census=True)
    assert (world.to_numpy().tolist(), world.generation) == (SHIP, 0)


def test_tiles_give_way_with_a_notice(caplog):
    assert gpulife.World(width=9, height=9, rule="/2/3", algorithm="tiled").algorithm == "dense"
    assert gpulife.World(rule="/2/3", algorithm="tiled").algorithm == "hashlife"
    assert caplog.text.count("tiles run only plain two-state rules") == 2


def test_soups_may_start_from_booleans():
    boards = np.random.default_rng(1).integers(2, size=(2, 8, 8))
    ours, theirs = (gpulife.soups(each, rule="/2/3", engine="numpy") for each in (boards == 1, boards))
    assert ours.rows.tolist() == theirs.rows.tolist()
