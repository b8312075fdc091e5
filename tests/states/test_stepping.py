"""Every engine beside numpy, with more than two states."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.numpy.families import step_for
from gpulife.cells.bitmap import MODES
from gpulife.rules.circuits.decay import decay_of
from gpulife.rules.parsing import parse_rule
from tests import strategies
from tests.engines import BEST_CPU, CPUS, assert_same, slow, world_on
from tests.huge.exercise import exercise
from tests.states.rules import CIRCUITS, generations_rules, states_soup, table

RULES = [*CIRCUITS, "LifeHistory", (2, "Moore"), (5, "vonNeumann"), (11, "hexagonal"), (256, "vonNeumann")]
QUICK = [each if each in (CIRCUITS[0], CIRCUITS[2], RULES[7]) else slow(pytest.param(each)) for each in RULES]


def pair(engine, rule, width, height, edges, in_place=False, seed=1, **options):
    rule = table(*rule) if isinstance(rule, tuple) else rule
    shape = {"width": width, "height": height, "edges": edges, "rule": rule, "algorithm": "auto"}
    worlds = world_on(engine, in_place, **shape, **options), world_on("numpy", **shape)
    for world in worlds:
        world.place(states_soup(world.states, width, height, seed))
    return worlds


def assert_same_after(world, oracle, step_counts):
    for generations in step_counts:
        world.step(generations)
        oracle.step(generations)
        assert_same(world, oracle)


@pytest.mark.parametrize("rule", QUICK, ids=str)
@settings(max_examples=12)
@given(strategies.widths, strategies.heights, st.lists(st.integers(1, 35), min_size=1, max_size=2), st.data())
def test_a_grid_of_any_size_steps_as_numpys_does(rule, width, height, step_counts, data):
    edges, in_place, threads = (
        data.draw(strategies.edges),
        data.draw(st.booleans()),
        data.draw(st.integers(1, 3)),
    )
    assert_same_after(
        *pair(BEST_CPU, rule, width, min(height, 9000 // width + 3), edges, in_place, threads=threads),
        step_counts,
    )


@pytest.mark.slow
@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.parametrize("rule", ["345/2/4", "1357/1357/21", (5, "Moore")], ids=str)
def test_a_grid_of_many_tasks_steps_as_numpys_does(rule, edges):
    assert_same_after(*pair("cpu", rule, 1500, 300, edges, threads=2), [1, 11])


@pytest.mark.slow
@pytest.mark.parametrize("engine", CPUS)
@pytest.mark.parametrize("edges", ["dead", "infinite"])
@pytest.mark.parametrize("rule", ["1357/1357/6", (5, "Moore")], ids=str)
def test_every_instruction_set(engine, edges, rule):
    assert_same_after(*pair(engine, rule, 70, 45, edges), [1, 20])


@pytest.mark.slow
@settings(max_examples=30)
@given(generations_rules, st.sampled_from(["torus", "dead", "infinite"]))
def test_generations_rules_on_any_condition(rule, edges):
    assert_same_after(*pair(BEST_CPU, rule, 67, 40, edges), [1, 18])


@pytest.mark.parametrize("rule", QUICK, ids=str)
@settings(max_examples=4)
@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(MODES), st.integers(-70, 70)), max_size=3))
def test_the_plane_steps_and_is_edited_as_numpys_is(rule, edits):
    worlds = pair(BEST_CPU, rule, 20, 13, "infinite")
    for generations, mode, place in [(17, "or", 0), *edits]:
        for world in worlds:
            world.place(states_soup(world.states, 9, 40, seed=generations), x=place, y=-place // 2, mode=mode)
        assert_same_after(*worlds, [generations])
    assert worlds[0].algorithm == "hashlife"
    assert worlds[0].state_counts() == worlds[1].state_counts()


def test_hashlife_keeps_states_through_collections_and_leaps():
    tight, roomy = (
        gpulife.World(width=600, height=600, edges="infinite", rule="02468/1357/3", memory=size)
        for size in (6 << 20, None)
    )
    for world in (tight, roomy):
        world.randomize(0.3, seed=1)
        world.step(600)
    assert universe_of(tight).engine.forest.collections
    assert tight.distance(roomy) == 0
    ship = gpulife.pattern([[1, 2], [1, 2]])
    assert ship.advance(10**30, rule="/2/3") == ship.shift(x=-(10**30))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    "rule", ["WireWorld", slow(pytest.param("02468/1357/7")), slow(pytest.param("LifeHistory"))]
)
def test_filling_placing_counting_and_drawing(rule, in_place):
    exercise(world_on(BEST_CPU, in_place, width=131, height=70, rule=rule), [1, 9])


@pytest.mark.parametrize(
    "rule", ["LifeHistory", slow(pytest.param("LifeSuper")), slow(pytest.param("B2n3/S23-qSuper"))]
)
def test_the_tree_of_an_annotated_rule_follows_its_definition(rule):
    parsed, chance = parse_rule(rule), np.random.default_rng(1)
    # Each block draws on a few states, or Super's births would hardly ever have parents of one kind.
    some = chance.integers(parsed.states, size=(200_000, 4)) * (chance.random((200_000, 4)) < 0.8)
    blocks = np.take_along_axis(some, chance.integers(4, size=(len(some), 9)), axis=1).reshape(-1, 3, 3)
    place = np.zeros(len(blocks), np.int64)
    for cells in parsed.tree.lookups:
        digits = [blocks[:, 1 + dy, 1 + dx] for dx, dy in cells]
        place = parsed.tree.table[place + np.ravel_multi_index(digits, [parsed.states] * len(cells))]
    np.testing.assert_array_equal(place, step_for(parsed)(blocks.astype(np.uint8), 0).ravel())
    assert len(np.unique(place)) == parsed.states


def test_the_gates_for_any_number_of_states_are_right_and_few():
    for states in range(3, 257):  # making them checks them on every state
        rule = parse_rule(f"23/3/{states}")
        assert len(decay_of(rule).step.gates) <= 3 * rule.layers
    assert len(decay_of(parse_rule("BriansBrain")).step.gates) == 1


def test_the_oracle_follows_a_signal_down_a_wire_and_a_cell_through_its_decay():
    wire = gpulife.World.from_array([[2, 1, 3, 3, 3]], rule="WireWorld", edges="dead", engine="numpy")
    wire.step(2)
    assert wire.to_numpy().tolist() == [[3, 3, 2, 1, 3]]
    lone = gpulife.step(
        np.array([[0, 0, 1, 0, 0]]), 256, rule="23/3/256", edges="dead", history=True, engine="numpy"
    )
    assert lone[:, 0, 2].tolist() == [*range(1, 256), 0, 0]


def test_soups_are_frozen():
    def row(rule, **options):
        world = gpulife.World(width=24, height=2, rule=rule, **options)
        world.randomize(0.5, seed=7)
        return "".join(map(str, world.read(y=1, width=24, height=1)[0]))

    assert (
        row("WireWorld")
        == row("WireWorld", engine="numpy")
        == row("WireWorld", edges="infinite")
        == "330010001032000020021030"
    )
    assert (
        row("345/2/4") == row("Life") == "".join("0" if state == "0" else "1" for state in row("WireWorld"))
    )


def test_a_soup_has_each_state_equally_often():
    world = gpulife.World(width=1000, height=700, rule=table(11))
    world.randomize(0.5, seed=1)
    assert list(world.state_counts().values()) == pytest.approx([35_000] * 10, rel=0.02)
