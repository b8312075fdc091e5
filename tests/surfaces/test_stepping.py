"""The fast back ends equal numpy on every surface."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.backends.cuda import halo
from gpulife.backends.cuda.sources import helper_source
from gpulife.backends.surfaces import RefillCost, plan_halo
from gpulife.cells.geometry import Box
from gpulife.errors import EngineError
from gpulife.render.painting import rendered
from gpulife.render.viewport import Viewport
from gpulife.rules.grids import parse_grid
from gpulife.rules.parsing import parse_rule
from tests import strategies as some
from tests.emulator import Emulator, needs_emulator
from tests.engines import EMULATED, GPUS, assert_same, gpu_is, slow, soup_pair, using, world_on
from tests.states.rules import states_soup, table
from tests.surfaces.suffixes import ENDLESS_EXAMPLES, EXAMPLES, GLUED, small_sides, suffixes

ENGINES = ["cpu", EMULATED[2], slow(EMULATED[0]), *GPUS]
SLOW_ENGINES = [pytest.param("cpu", marks=pytest.mark.slow), slow(EMULATED[2]), GPUS[0]]
LOPSIDED = some.random_rule("MAP", 3)
# These have no symmetry, a mirror's alone, a half turn's alone, a flashing background, and many states.
RULES = [LOPSIDED, "W150", "B135/S0246H", "B0134/S0246", "02468/1357/7", "WireWorld", "LifeHistory", "table"]


def assert_steps_alike(engine, rule, steps, seed=1):
    world, oracle = soup_pair(engine, seed=seed, rule=rule)
    for generations in steps:
        world.step(generations)
        oracle.step(generations)
        assert_same(world, oracle)


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=settings.default.max_examples // 2)
@given(suffix=suffixes(GLUED), steps=st.lists(st.integers(0, 140), min_size=1, max_size=2), seed=some.seeds)
def test_any_size_and_shift_equals_numpy(engine, suffix, steps, seed):
    assert_steps_alike(engine, f"{some.PARITY}:{suffix}", steps, seed)


@pytest.mark.parametrize("engine", SLOW_ENGINES)
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule[:12])
def test_every_family_equals_numpy(engine, rule):
    rule = table(5) if rule == "table" else rule
    for suffix in EXAMPLES:
        worlds = [world_on(each, rule=f"{rule}:{suffix}") for each in (engine, "numpy")]
        for world in worlds:
            world.place(states_soup(world.states, world.width, world.height))
            world.step(1)
            world.step(40)
        assert_same(*worlds)


def test_a_rule_with_no_symmetry_keeps_its_own_north():
    for suffix in EXAMPLES:
        assert_steps_alike("cpu", f"{LOPSIDED}:{suffix}", [9])


@pytest.mark.slow
@settings(max_examples=settings.default.max_examples // 6)
@given(
    rule=some.rules_of_any_family,
    suffix=suffixes(GLUED, small_sides),
    steps=st.lists(some.step_counts, max_size=2),
)
def test_random_rules_equal_numpy(rule, suffix, steps):
    assert_steps_alike("cpu", f"{rule}:{suffix}", [*steps, 5])


@pytest.mark.parametrize(
    ("rule", "deep"),
    [("B3/S23", "TKkCS"), ("B2-a/S12", "TKkCS"), ("345/2/4", "TKkCS"), ("W150", "TK"), ("B2/S34H", "T")],
)
def test_a_halo_is_deep_just_where_the_rule_has_the_surface_s_symmetry(rule, deep):
    grids = {"T": "T99+5,99", "K": "K99*,99", "k": "K99,99*", "C": "C99", "S": "S99"}
    plans = {
        key: plan_halo(parse_grid(f":{each}"), parse_rule(rule), RefillCost(0, 0))
        for key, each in grids.items()
    }
    assert "".join(key for key, plan in plans.items() if plan.depth > 1) == deep


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rule", [some.PARITY, pytest.param("02468/1357/3", marks=pytest.mark.slow)])
def test_the_halo_is_never_counted_drawn_or_copied(engine, rule):
    worlds = soup_pair(engine, rule=f"{rule}:K70*,38")
    found = []
    for world in worlds:
        universe = world.__wrapped__
        stats, snapshot = universe.step_with_stats(34), universe.snapshot()
        world.step(1)
        has_moved_on = not universe.matches(snapshot)
        universe.restore(snapshot)
        world.place(np.ones((2, 3)), x=68, y=36, mode="xor")
        world.step(33)
        views = Viewport(1, Box(60, 0, 20, 38), glows=True), Viewport(8, Box(2, 0, 9, 5))
        pictures = [rendered(view, universe.render).tolist() for view in views]
        found.append(
            (stats[:4], has_moved_on, pictures, world.block_counts(16).tolist(), world.state_counts())
        )
    assert found[0] == found[1]
    assert_same(*worlds)


@pytest.mark.parametrize("suffix", EXAMPLES[-2:])
def test_threads_share_a_halo(suffix, monkeypatch):
    monkeypatch.setattr("gpulife.backends.cpu.halo._FEWEST_CELLS_TO_SHARE", 0)
    monkeypatch.setattr("gpulife.backends.cpu.halo._ROWS_BESIDE", 7)
    world, oracle = soup_pair("cpu", rule=f"{some.PARITY}:{suffix}", threads=3)
    world.step(70)
    oracle.step(70)
    assert_same(world, oracle)


@pytest.mark.gpu
@pytest.mark.parametrize("suffix", ["K4100*+1,4099", "T4096,4100-1234", "C4133,4096", "S4111"])
@pytest.mark.parametrize("rule", [some.PARITY, "B135/S0246H", "02468/1357/3"])
def test_a_large_surface_on_a_gpu_equals_the_cpu(rule, suffix):
    worlds = [world_on(engine, rule=f"{rule}:{suffix}") for engine in ("cuda", "cpu")]
    for world in worlds:
        world.randomize(0.4, 1)
        world.step(700)
    assert_same(*worlds)


@needs_emulator
def test_a_faulty_halo_kernel_is_caught_on_first_use(monkeypatch):
    monkeypatch.setattr(
        halo, "helper_source", lambda *each: helper_source(*each).replace("__brev(found)", "found")
    )
    with gpu_is(Emulator(2)), pytest.raises(EngineError, match="Klein bottle's halo gave wrong cells"):
        gpulife.World(rule="B3/S23:S20", engine="cuda")


def long_grid_of(world, margin):
    """Return the same cells in the middle of a grid whose ends they cannot reach, with no tube's code."""
    cells, edges = world.to_numpy(), {"tube": "torus", "strip": "dead"}[world.edges]
    padding = [(0, 0) if side else (margin, margin) for side in (world.height, world.width)]
    return gpulife.World.from_array(np.pad(cells, padding), rule=world.rule, edges=edges, engine="numpy")


@pytest.mark.parametrize("engine", ["cpu", slow(pytest.param("numpy")), slow(EMULATED[2]), GPUS[0]])
@pytest.mark.parametrize("suffix", ENDLESS_EXAMPLES)
def test_a_tube_grows_at_the_speed_of_light(engine, suffix):
    with using(engine) as name:  # for all of it, since each section asks for its back end
        world = gpulife.World(rule=f"{some.PARITY}:{suffix}", engine=name, algorithm="dense")
        world.place(states_soup(2, 15, 15), x=3, y=2)
        oracle, (x, y, *_) = long_grid_of(world, 501), world.bounding_box
        for generations in (1, 300, 199):
            world.step(generations)
    oracle.step(500)
    corner = {"y": y - 501} if world.width else {"x": x - 501}
    np.testing.assert_array_equal(
        world.read(**corner, width=oracle.width, height=oracle.height), oracle.to_numpy()
    )
    assert world.population == oracle.population
