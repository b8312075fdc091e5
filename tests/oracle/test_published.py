"""The built-in patterns and soups do what they are known for."""

from itertools import product

import numpy as np
import pytest

import gpulife
from gpulife.formats.catalogue import CATALOGUE


def populations(name, side, engine, generations):
    world = gpulife.load(name, width=side, height=side, edges="dead", engine=engine)
    found = []
    for generation in generations:
        world.step(generation - world.generation)
        found.append(world.population)
    return found


@pytest.mark.parametrize("engine", ["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_r_pentomino_and_diehard(engine):
    assert populations("r-pentomino", 600, engine, [1102, 1103, 1104]) == [118, 116, 116]
    assert populations("diehard", 64, engine, [129, 130]) == [2, 0]


@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_acorn_and_the_density_of_ash(engine):
    assert populations("acorn", 2800, engine, [5206]) == [633]
    world = gpulife.World(width=2048, height=2048, engine=engine)
    world.randomize(0.5, seed=1)
    world.step(20_000)
    assert world.population / 2048**2 == pytest.approx(0.0287, abs=0.0005)


PERIODS_AND_MOVES = {
    "block": (1, 0, 0),
    "beehive": (1, 0, 0),
    "blinker": (2, 0, 0),
    "toad": (2, 0, 0),
    "beacon": (2, 0, 0),
    "pulsar": (3, 0, 0),
    "pentadecathlon": (15, 0, 0),
    "brain-ship": (1, 1, 0),
    "brain-pinwheel": (3, 0, 0),
    "star-wars-ship": (1, 1, 0),
    "star-wars-orbit": (12, 0, 0),
    "glider": (4, 1, 1),
    "lwss": (4, -2, 0),
    "mwss": (4, -2, 0),
    "hwss": (4, -2, 0),
    "loafer": (7, -1, 0),
    "bug": (6, -5, 0),
    "copperhead": (10, 0, -1),
}


@pytest.mark.parametrize("name", PERIODS_AND_MOVES)
def test_built_in_patterns_repeat_as_described(name):
    period, dx, dy = PERIODS_AND_MOVES[name]
    world = gpulife.load(name, width=32, height=32, engine="numpy")
    moved = np.roll(world.to_numpy(), (dy, dx), (0, 1))
    for generation in range(1, period + 1):
        world.step()
        assert np.array_equal(world.to_numpy(), moved) == (generation == period)


def test_the_guns_fire_a_glider_in_each_period():
    assert populations("gosper-gun", 128, "numpy", [0, 30, 60, 90]) == [36, 41, 46, 51]
    assert populations("simkin-gun", 256, "cpu", [0, 120, 240, 360]) == [36, 41, 46, 51]


@pytest.mark.slow
def test_rabbits_settle_at_17331():
    world = gpulife.load("rabbits", width=8800, height=8800, edges="dead", engine="cpu")
    world.step(17330)
    found = [(world.population, world.step())[0] for _ in range(5)]
    assert found[0] != 1744 and found[1:] == [1744] * 4


def test_the_puffer_flies_on_and_leaves_ever_more_behind():
    world = gpulife.load("puffer", width=400, height=1400, edges="dead", engine="cpu")
    front, population = world.bounding_box.y, world.population
    for lap in range(1, 4):
        world.step(420)
        assert world.bounding_box.y == front - 210 * lap
        assert world.population > population + 100
        population = world.population


def test_the_replicator_copies_itself():
    world = gpulife.load("replicator", width=21, height=21, engine="numpy")
    start = world.to_numpy()
    world.step(12)
    np.testing.assert_array_equal(world.to_numpy(), np.roll(start, 2, (0, 1)) | np.roll(start, -2, (0, 1)))


@pytest.mark.parametrize(
    ("name", "row", "arrivals"),
    [
        ("wire-clock", 1, {*range(11, 80, 8)}),
        ("wire-diodes", 1, {*range(12, 80, 8)}),
        ("wire-diodes", 5, set()),
        ("wire-xor", 4, {*range(13, 80, 12)} ^ {*range(13, 80, 18)}),
    ],
)
def test_electrons_reach_the_end_of_each_circuit_when_they_should(name, row, arrivals):
    cells = gpulife.pattern(name)
    film = gpulife.step(cells.to_numpy(), 79, rule=cells.rule, edges="dead", history=True, engine="numpy")
    assert set(np.flatnonzero(film[:, row, -1] == 1)) == arrivals


def has_parent(cells):
    """Whatever lies round it."""
    solvers = pytest.importorskip("pysat.solvers")
    height, width = cells.shape
    parents = 1 + np.arange((height + 2) * (width + 2)).reshape(height + 2, width + 2)
    with solvers.Cadical153() as solver:
        for (y, x), states in product(np.ndindex(height, width), product((0, 1), repeat=9)):
            if (sum(states) == 3 or (sum(states) == 4 and states[4] == 1)) != cells[y, x]:
                block = parents[y : y + 3, x : x + 3].ravel().tolist()
                solver.add_clause(
                    [-cell if state else cell for cell, state in zip(block, states, strict=True)]
                )
        return solver.solve()


def test_the_garden_of_eden_has_no_parent():
    garden = gpulife.pattern("garden-of-eden").to_numpy()
    assert not has_parent(garden)
    assert has_parent(garden[:6])


def test_every_built_in_pattern_is_tested_here():
    others = "gosper-gun simkin-gun r-pentomino acorn rabbits diehard puffer replicator garden-of-eden"
    assert CATALOGUE.keys() == {*PERIODS_AND_MOVES, *others.split(), "wire-clock", "wire-diodes", "wire-xor"}
