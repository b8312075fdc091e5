"""Many states on a GPU: layers in the march and the tiles, the walk down a tree, and reading them."""

import math
from dataclasses import replace
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gpulife
from bench.sass import H100
from gpulife.api.world import universe_of
from gpulife.backends import strips
from gpulife.backends.cuda import layout, passes, sources, states, tuning
from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.backends.cuda.planning import walk_plan
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.planning.planner import finalists, ranked
from gpulife.backends.cuda.planning.problem import LAUNCH_SECONDS, Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.backends.cuda.planning.walk_plan import Walk
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.backends.strips import StripEngine, StripRequest
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, bands
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.errors import EngineError
from gpulife.render.viewport import Viewport
from gpulife.rules.finding import table_rule
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import GenerationsRule, TwoStateRule
from tests import strategies as some
from tests.backends.cuda.test_kernels import DEVICES, engine_with
from tests.emulator import Emulator, needs_emulator
from tests.engines import emulator, gpu_is, soup_pair, world_on
from tests.huge.exercise import exercise

slow = pytest.mark.slow
WIREWORLD, HISTORY = parse_rule("WireWorld"), parse_rule("LifeHistory")


def parity(count):
    """A wrong cell in state 1 spreads at the speed of light, wherever there is room."""
    return GenerationsRule(parse_rule(some.PARITY), count)


@cache
def random_tree(count, neighbours=8, nodes=5):
    """Each state of each cell has a weight, and their sum gives the next state, so a wrong cell spreads."""
    chance, lines = np.random.default_rng(count), []
    for level in range(neighbours + 1):
        sums = nodes if level else count
        weights = [0, *chance.integers(1, sums, size=count - 1)]
        entries = np.add.outer(range(nodes if level < neighbours else 1), weights) % sums
        lines += [" ".join(map(str, [level + 1, *row])) for row in entries + max(level - 1, 0) * nodes]
    head = (
        f"@RULE Random{count}\n@TREE\nnum_states={count}\nnum_neighbors={neighbours}\nnum_nodes={len(lines)}"
    )
    return table_rule("\n".join([head, *lines]), "a test")


def opened(device):
    return emulator() if device == "emulated" else open_gpu(0)


def lively_soup(rule, box, seed=1):
    """States 0 and 1 are the commonest, so that any rule has something to do."""
    chance = np.random.default_rng(seed)
    kind = chance.integers(3, size=(box.height, box.width))
    cells = np.where(kind == 2, chance.integers(rule.states, size=kind.shape), kind)
    return Bitmap.of_states(cells.astype(np.uint8), box.x, box.y)


def check_against_numpy(engine, grid, rule, steps):
    """The padding starts as random bits, most of which are no state. Each step is followed by an edit."""
    engines = engine, NumpyEngine(grid, rule)
    for seed, layer in enumerate(engine.cells.layers):
        layer.fill(Soup.of(0.7, seed))
    for seed, generations in enumerate(steps):
        edit = lively_soup(rule, Box(0, 0, 1 + grid.width // 9, grid.height) if seed else grid.box, seed)
        for each in engines:
            each.cells.write(edit, mode="replace")
            each.step(generations)
        np.testing.assert_array_equal(*(each.cells.read(grid.box).unpack() for each in engines))


def check_choice(device, grid, rule, choice, steps):
    check_against_numpy(engine_with(grid, rule, opened(device), choice), grid, rule, steps)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("rule", "choice"),
    [
        pytest.param(WIREWORLD, March(2, 2), id="march"),
        pytest.param(random_tree(3), Walk(6, 8), id="walk"),
        pytest.param(WIREWORLD, March(2, 4, async_loads=True), id="async", marks=slow),
        pytest.param(WIREWORLD, Tiling(4, 4, 8), id="tile", marks=slow),
    ],
)
def test_each_kernel_steps_many_states(device, rule, choice):
    """The first step outlasts the ghost cells, and fills a graph."""
    check_choice(device, Grid(301, 45, "torus"), rule, choice, [max(40, 9 * choice.depth), choice.depth])


@slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("rule", "choice", "edges"),
    [
        pytest.param(parity(3), March(2, 10, 2), "torus", id="3-march"),
        pytest.param(parity(3), Tiling(6, 4, 32), "dead", id="3-tile"),
        pytest.param(parity(5), March(2, 2, 3, async_loads=True, short_loop=True), "dead", id="5-short"),
        pytest.param(parity(256), March(2, 2), "torus", id="256-march"),
        pytest.param(parity(100), Tiling(2, 8, 8), "torus", id="100-tile"),
        pytest.param(random_tree(3), Walk(24, 8), "dead", id="3-walk"),
        pytest.param(random_tree(2, nodes=9), Walk(6, 8), "torus", id="2-walk"),
        pytest.param(random_tree(11), Walk(6, 8), "torus", id="11-walk"),
        pytest.param(random_tree(256, 4), Walk(12, 4), "torus", id="256-walk"),
        pytest.param(HISTORY, Walk(6, 8), "dead", id="history-walk"),
    ],
)
@settings(max_examples=settings().max_examples // 6)
@given(
    some.widths | some.around([240, 480]), some.heights, st.lists(some.step_counts, min_size=1, max_size=2)
)
@example(1, 1, [9])
@example(2, 3, [3, 9])
@example(256, 101, [35])
@example(2100, 30, [13])
def test_any_grid_steps_as_numpy_s_does(device, rule, choice, edges, width, height, steps):
    check_choice(device, Grid(width, min(height, 1 + 70_000 // width), edges), rule, choice, steps)


@slow
@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=settings().max_examples // 12)
@given(some.rules_of_any_family, st.integers(3, 256), some.edges, st.booleans())
@example("B2-a3/S12k", 17, "dead", True)
@example("B2/S", 6, "torus", False)
def test_generations_on_any_condition(device, spelling, count, edges, marches):
    rule = GenerationsRule(TwoStateRule(parse_rule(spelling).table & ~1), count)
    check_choice(device, Grid(70, 31, edges), rule, March(2, 2) if marches else Tiling(2, 4, 8), [2, 12])


@slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("rule", "choice"), [(WIREWORLD, March(2, 2)), (random_tree(3), Walk(6, 8))], ids=["march", "walk"]
)
@settings(max_examples=settings().max_examples // 12)
@given(st.integers(1, 300), st.integers(1, 200), st.sampled_from([2, 3, 20]), st.integers(1, 20))
@example(130, 150, 3, 19)
def test_in_place_each_layer_moves_with_its_own_rows(device, rule, choice, width, height, slabs, generations):
    grid, backend = Grid(width, height, "torus"), CudaBackend(opened(device), lambda *_: choice)
    with patch.object(strips, "_SLABS", slabs):
        engine = StripEngine(backend.row_buffer(StripRequest.in_one_buffer(grid, rule)))
    assert engine.cells.stats().population == 0
    assert not engine.cells.read(grid.box).unpack().any()
    check_against_numpy(engine, grid, rule, [generations, 3])


@slow
@pytest.mark.parametrize(
    "engine",
    [pytest.param("emulated:tiles", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)],
)
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("rule", ["WireWorld", "LifeHistory"])
def test_a_world_does_all_that_numpy_does(engine, rule, in_place):
    exercise(world_on(engine, in_place, width=131, height=70, rule=rule, algorithm="auto"), [1, 9])


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_s_stats_tell_of_cells_that_only_change_state(device):
    grid, rule = Grid(301, 45, "torus"), random_tree(3)
    engines = engine_with(grid, rule, opened(device), Walk(6, 8)), NumpyEngine(grid, rule)
    for each in engines:
        each.cells.write(lively_soup(rule, Box(64, 9, 40, 20)), mode="replace")
        each.prepare_stats(10)
    found, expected = (each.step_with_stats(10)._replace(fingerprint=0) for each in engines)
    assert found == expected
    assert found.higher_layers_differ


@slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("rule", "choice"), [(WIREWORLD, March(4, 1)), (parity(256), March(2, 2))], ids=["4", "256"]
)
def test_soups_counts_and_pictures_of_states(monkeypatch, device, rule, choice):
    monkeypatch.setattr(layout, "CELLS_PER_LAUNCH", 10_000)
    grid, soup = Grid(333, 90, "torus"), Soup.of(0.8, seed=5, states=rule.states).from_row(1 << 20)
    cells, oracle = engine_with(grid, rule, opened(device), choice).cells, NumpyEngine(grid, rule).cells
    for each in (cells, oracle):
        each.fill(soup)
    expected = oracle.read(grid.box).unpack()
    np.testing.assert_array_equal(cells.copy().read(grid.box).unpack(), expected)
    np.testing.assert_array_equal(cells.state_counts(), np.bincount(expected.ravel(), minlength=257)[1:])
    for viewport in (Viewport(1, Box(300, 70, 99, 45), glows=True), Viewport(7, Box(3, 2, 30, 11))):
        shades = np.empty((2, *viewport.shape), np.uint8)
        for each, out in zip((cells, oracle), shades, strict=True):
            each.render(viewport, out)
        np.testing.assert_array_equal(*shades)
    cells.fill(replace(soup, states=2))
    np.testing.assert_array_equal(cells.read(grid.box).unpack(), expected > 0)


@slow
@needs_emulator
def test_states_are_made_counted_and_exported_without_the_host(monkeypatch):
    monkeypatch.setattr("gpulife.api.gpu_worlds.bands", partial(bands, cells=4096))
    world, oracle = soup_pair("emulated:tiles", width=301, height=70, rule="WireWorld")
    emulator().transfers.clear()
    for each in (world, oracle):
        each.randomize(0.5, seed=3)
    np.testing.assert_array_equal(world.to_cupy().cells, oracle.to_numpy())
    assert emulator().transfers == []
    assert universe_of(world).state_counts() == universe_of(oracle).state_counts()
    assert emulator().transfers == [8 * 256] * 2


@needs_emulator
def test_a_long_walk_is_split_into_launches(monkeypatch):
    monkeypatch.setattr(walk_plan, "LAUNCH_SECONDS", 1e-9)
    grid, rule = Grid(301, 45, "torus"), random_tree(3)
    engine = engine_with(grid, rule, emulator(), Walk(6, 8))
    emulator().calls.clear()
    check_against_numpy(engine, grid, rule, [8])
    assert emulator().calls.count("walk") == math.ceil(45 / 8)


@slow
@needs_emulator
@pytest.mark.parametrize(
    ("rule", "choice", "right", "wrong"),
    [
        (parity(256), March(2, 1), "n < LAYERS; n++) store_layer", "n < LAYERS - 1; n++) store_layer"),
        (parity(256), March(2, 1), "__funnelshift_l(from_west", "__funnelshift_l(0"),
        (HISTORY, Walk(6, 8), "(high - high_live) >>", "high >>"),
    ],
    ids=["the last layer", "the neighbours", "the walk"],
)
def test_a_kernel_that_computes_wrongly_is_refused(monkeypatch, rule, choice, right, wrong):
    monkeypatch.setattr(
        passes, "stepping_source", lambda *a: sources.stepping_source(*a).replace(right, wrong)
    )
    with pytest.raises(EngineError, match="wrong cells in its self-check"):
        engine_with(Grid(64, 64, "torus"), rule, Emulator(), choice)


@slow
@needs_emulator
@pytest.mark.parametrize(("right", "wrong"), [("states - 1", "states"), ("__popc(alike)", "__popc(left)")])
def test_a_wrong_soup_or_count_is_refused(monkeypatch, right, wrong):
    monkeypatch.setattr(states, "states_source", lambda *a: sources.states_source(*a).replace(right, wrong))
    with pytest.raises(EngineError, match="3 layers gave wrong cells in its self-check"):
        states.checked_state_kernels(Emulator(), 2, 3)


@needs_emulator
def test_a_refusal_counts_every_layer():
    device, grid = Emulator(free_bytes=80 << 20), Grid(16384, 16384, "torus")
    with pytest.raises(MemoryError, match=r"at 6 bits a cell, needs 256.0 MiB"):
        CudaBackend(device).grid(grid, WIREWORLD)
    with gpu_is(device), pytest.raises(MemoryError, match=r"at about 3 bits a cell, needs 167.6 MiB"):
        gpulife.World(width=16384, height=16384, rule="WireWorld", engine="cuda")
    assert device.calls == []


@slow
@needs_emulator
@pytest.mark.parametrize("in_place", [False, True])
def test_first_use_times_the_walks_and_leaves_no_soup(monkeypatch, tmp_path, in_place):
    monkeypatch.setenv("GPULIFE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tuning, "SMALLEST_TIMED_GRID", 0)
    monkeypatch.setattr(tuning, "_SECONDS_PER_TIMING", 1e-9)
    emulator().calls.clear()
    world = world_on("emulated", in_place, width=131, height=70, rule="LifeHistory")
    assert emulator().calls.count("walk") >= 6
    assert not world.to_numpy().any()
    exercise(world, [9])


def test_rules_of_one_cost_but_other_layers_or_trees_are_timed_apart(monkeypatch, tmp_path):
    monkeypatch.setenv("GPULIFE_CACHE_DIR", str(tmp_path))
    grid = Grid(65536, 65536, "torus")
    circuit = Problem.of(grid, H100, parity(3))
    trees = (Problem.of(grid, H100, random_tree(3, neighbours)) for neighbours in (4, 8))
    for problem in (circuit, replace(circuit, layers=1), *trees):
        tuning.remembered(problem, lambda choices: choices[0])
    assert len(list(tmp_path.rglob("*.json"))) == 4


@given(st.integers(1, 1 << 22), st.integers(1, 1 << 18), some.edges)
@settings(max_examples=settings().max_examples // 3)
def test_a_walk_s_launches_are_short_and_cover_the_grid(width, height, edges):
    work = Problem.of(Grid(width, height, edges), H100, HISTORY)
    for walk in finalists(work):
        launches, columns = walk.launches(work), walk.launches(work)[0].arguments[4]
        firsts = np.cumsum([0, *(launch.blocks // columns for launch in launches)])
        assert [launch.arguments[5] for launch in launches] == list(firsts[:-1])
        assert firsts[-1] == math.ceil(height / walk.height)
        assert columns * walk_plan.OWN_CELLS >= width
        assert walk.seconds(work) * firsts[1] / firsts[-1] <= LAUNCH_SECONDS


def test_the_planner_fits_the_kernel_to_the_layers_and_the_grid():
    def first(rule, side, kernel):
        work = Problem.of(Grid(side, side, "torus"), H100, rule)
        return next(choice for choice in ranked(work) if choice.kernel == kernel)

    assert [first(parity(count), 65536, "march").depth for count in (3, 4, 17, 256)] == [10, 8, 6, 4]
    assert (first(HISTORY, 256, "walk").rows, first(HISTORY, 65536, "walk")) == (6, Walk(24, 8))
