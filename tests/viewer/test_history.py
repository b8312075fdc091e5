"""Undo, redo and going to a generation, against a plain list of every state."""

import weakref
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.cells.geometry import Box
from gpulife.errors import InputError
from gpulife.rules.parsing import parse_rule
from gpulife.viewer import history as module
from gpulife.viewer.history import History
from tests.emulator import needs_emulator
from tests.engines import world_on
from tests.viewer.expected import soup

SIDE = 12
actions = st.lists(
    st.tuples(
        st.sampled_from(["step", "step", "flip", "flip", "undo", "undo", "redo", "go", "go", "soup", "rule"]),
        st.integers(0, 11),
    ),
    min_size=12,
    max_size=30,
)


def go_on(generation):
    return True


def toggle(history, x, y, gesture=None):
    is_alive = history.universe.read(Box(x, y, 1, 1))
    old, new = (gpulife.pattern(cell).shift(x=x, y=y).__wrapped__ for cell in (is_alive, 1 - is_alive))
    history.exchange(old, new, gesture)


class Model:
    """A state is the list of all the generations that led to it, each with its rule and its live cells."""

    def __init__(self, edges):
        self.edges, self.undone, self.redone = edges, [], []
        self.state = self.soup("B3/S23", 1)

    def world(self, rule):
        return gpulife.World(width=SIDE, height=SIDE, edges=self.edges, rule=rule, engine="numpy")

    def soup(self, rule, seed):
        (world := self.world(rule)).randomize(0.4, seed)
        return [world]

    def stepped(self, generation):
        state = self.state[: generation + 1]
        while len(state) <= generation:
            state.append(state[-1].copy())
            state[-1].step()
        return state

    def change(self, state):
        self.undone.append(self.state)
        self.state, self.redone = state, []


@pytest.mark.parametrize("edges", ["torus", "infinite"])
@given(actions=actions, snapshots_often=st.booleans())
def test_any_mixture_of_changes_and_travels_gives_the_cells_that_were_there(edges, actions, snapshots_often):
    model = Model(edges)
    history = History(universe_of(model.state[0].copy()))
    often = {"_QUICK_REPLAY_SECONDS": 0, "_STEPPING_PER_SNAPSHOT": 0, "_MOST_SNAPSHOTS": 2}
    with patch.multiple(module, **often if snapshots_often else {"_MOST_SNAPSHOTS": 2}):
        for action, number in actions:
            now = model.state[-1]
            if action == "step":
                history.step(number + 1)
                model.change(model.stepped(now.generation + number + 1))
            elif action == "flip":
                toggle(history, number, 3)
                (edited := now.copy()).place([[1]], x=number, y=3, mode="xor")
                model.change([*model.state[:-1], edited])
            elif action == "go":
                history.go_to(number, go_on)
                if number != now.generation:
                    model.change(model.stepped(number))
            elif action == "soup":
                assert history.refill(lambda universe, seed=number: universe.randomize(0.4, seed) or universe)
                model.change(model.soup(now.rule, number))
            elif action == "rule":
                other = model.world(["B36/S23", "B2/S", "B0123478/S01234678"][number % 3])
                universe_of(other).take_cells(universe_of(now))
                history.change_rule(universe_of(other).rule)
                model.change([*model.state[:-1], other])
            else:
                source, other = (model.undone, model.redone)[:: 1 if action == "undo" else -1]
                if source:
                    getattr(history, action)(go_on)
                    other.append(model.state)
                    model.state = source.pop()
                else:
                    with pytest.raises(InputError, match=f"nothing to {action}"):
                        getattr(history, action)(go_on)
            found, expected = history.universe, universe_of(model.state[-1])
            assert (found.generation, found.rule) == (expected.generation, expected.rule)
            assert found.distance(expected) == 0
            assert (history.can_undo, history.can_redo) == (bool(model.undone), bool(model.redone))


def new_history(engine="cpu", side=200, **options):
    (world := world_on(engine, width=side, height=side)).randomize(seed=1)
    return world, History(universe_of(world), **options)


@pytest.mark.parametrize(
    "engine",
    ["cpu", pytest.param("emulated:4x8", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)],
)
def test_stepping_back_across_an_edit_on_the_fast_engines(engine):
    world, history = new_history(engine, 70)
    history.step(20)
    toggle(history, 5, 5)
    history.step(9)
    edited = world.to_numpy()
    history.go_to(19, go_on)
    np.testing.assert_array_equal(world.to_numpy(), soup(70, 70, 19))
    history.undo(go_on)
    np.testing.assert_array_equal(world.to_numpy(), edited)


def test_a_gesture_is_one_step_even_while_another_goes_on():
    world, history = new_history()
    run, stroke = object(), object()
    history.step(2, run)
    for x in range(3):
        history.step(1, run)
        toggle(history, x, 0, stroke)
    history.undo(go_on)
    np.testing.assert_array_equal(world.to_numpy(), soup(200, 200, 3))
    history.undo(go_on)
    assert (world.generation, history.can_undo) == (0, False)


@pytest.fixture
def snapshots_always(monkeypatch):
    monkeypatch.setattr(module, "_QUICK_REPLAY_SECONDS", 0)
    monkeypatch.setattr(module, "_STEPPING_PER_SNAPSHOT", 0)


def test_snapshots_keep_to_the_budget_and_make_a_step_back_short(snapshots_always):
    world, history = new_history(budget=8 * 5000)
    universe, held, bookmark = history.universe, weakref.WeakKeyDictionary(), history.universe.bookmark

    def counted():
        mark = bookmark()
        held.update(dict.fromkeys(mark.snapshot.cells[1], mark.size))
        return mark

    universe.bookmark, run = counted, object()
    for _ in range(100):
        history.step(10, run)
        assert sum(held.values()) <= history.budget
    assert len(held) > 3
    updates = universe.updates
    history.go_to(999, go_on)
    assert universe.updates - updates < 50 * universe.area
    for generation in (999, 500, 1):
        history.go_to(generation, go_on)
        np.testing.assert_array_equal(world.to_numpy(), soup(200, 200, generation))


def test_over_the_budget_the_oldest_steps_of_undo_go_first():
    history = new_history(budget=63_000)[1]
    for _ in range(20):
        assert history.refill(lambda _: universe_of(gpulife.World.from_array(soup(200, 200))))
    count = 0
    while history.can_undo:
        history.undo(go_on)
        count += 1
    assert count in (9, 10)  # of 6,000 bytes each


def test_changes_of_rule_keep_no_old_universe_and_never_cost_the_start():
    history, universes = new_history(budget=30_000)[1], weakref.WeakSet()
    for number in range(14):
        history.change_rule(parse_rule(("HighLife", "Life")[number % 2]))
        history.step(1)
        universes.add(history.universe)
    assert len(universes) == 1
    history.go_to(0, go_on)
    np.testing.assert_array_equal(history.universe.read(history.universe.frame()), soup(200, 200))


def test_a_world_too_large_to_keep_says_so_and_stays_as_it_is():
    (world := world_on("cpu", width=200, height=200)).place(soup(200, 200))
    history = History(universe_of(world), budget=9000)
    history.step(5)
    with pytest.raises(InputError, match=r"Generation 0 was not kept\. A copy of the cells would take"):
        history.undo(go_on)
    np.testing.assert_array_equal(world.to_numpy(), soup(200, 200, 5))
    assert not history.refill(lambda universe: universe.clear() or universe)


def test_a_replay_that_is_given_up_leaves_a_true_generation_and_can_be_tried_again():
    world, history = new_history(side=40)
    history.step(500)
    history.undo(go_on)
    history.redo(lambda last: world.generation < 100)
    assert 100 <= world.generation < 500
    np.testing.assert_array_equal(world.to_numpy(), soup(40, 40, world.generation))
    history.redo(go_on)
    assert world.generation == 500
