"""A step's last pass counts each cell of its last generation once."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gpulife.backends.cuda import passes, sources
from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.backends.cuda.planning import march_plan
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.planning.tile_plan import LANES, Tiling
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.geometry import Box
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.errors import EngineError
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests import strategies as some
from tests.backends.cuda.test_kernels import DEVICES, engine_with
from tests.emulator import Emulator, needs_emulator
from tests.engines import emulator


def check_counts(device, grid, rule, choice, steps, patch=None):
    """Start from a soup, which fills the padding too, or from a patch of one."""
    device = emulator() if device == "emulated" else open_gpu(0)
    engine, oracle = engines = engine_with(grid, rule, device, choice), NumpyEngine(grid, rule)
    for each in engines:
        if patch:
            each.cells.write(Soup.of(0.5, seed=2).bitmap(patch), mode="replace")
        else:
            each.cells.fill(Soup.of(0.5, seed=2))
    for generations in steps:
        assert engine.step_with_stats(generations)[:4] == oracle.step_with_stats(generations)[:4]
    np.testing.assert_array_equal(*(each.cells.read(grid.box).words for each in engines))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("choice", [March(4, 8, 2), Tiling(6, 4, 32)], ids=["4x8", "tiles"])
@pytest.mark.parametrize(
    ("width", "edges"), [(384, "torus"), (333, "torus"), pytest.param(4201, "dead", marks=pytest.mark.slow)]
)
def test_counts_equal_numpy_s(device, choice, width, edges):
    grid = Grid(width, 211, edges)
    check_counts(device, grid, LIFE, choice, [12, 4, 1, 28])
    for patch in (Box(70, 90, 61, 33), Box(width - 9, 203, 9, 8), Box(0, 0, 1, 1)):  # the last one dies
        check_counts(device, grid, LIFE, choice, [1, 4], patch)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "choice", [pytest.param(March(2, 2), marks=pytest.mark.slow), Tiling(2, 4, 8)], ids=["march", "tiles"]
)
def test_a_flashing_rule_is_counted_in_either_phase(device, choice):
    check_counts(device, Grid(100, 70, "torus"), parse_rule("B013/S23"), choice, [1, 1, 4, 3, 3])


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(4, 8), (2, 16)], ids=str)
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_every_depth_of_march_counts(device, shape, edges):
    grid, march = Grid(700, 131, edges), March(*shape, 3)
    check_counts(device, grid, LIFE, march, range(1, march.depth + 1))


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=settings().max_examples // 2)
@given(
    some.widths,
    st.integers(1, 500),
    some.edges,
    st.builds(March, st.just(4), st.just(4), st.integers(1, 4))
    | st.builds(Tiling, st.sampled_from([2, 28]), st.sampled_from(LANES), st.integers(1, 32)),
    st.integers(1, 40),
)
def test_any_grid_is_counted(device, width, height, edges, choice, generations):
    assume(isinstance(choice, March) or choice.height > choice.depth)
    check_counts(device, Grid(width, height, edges), parse_rule(some.PARITY), choice, [generations])


@needs_emulator
def test_the_launches_of_a_long_pass_add_up(monkeypatch):
    monkeypatch.setattr(march_plan, "LAUNCH_SECONDS", 1e-6)
    grid = Grid(40001, 100, "torus")
    check_counts("emulated", grid, LIFE, March(4, 8), [4])
    emulator().calls.clear()  # of the self-checks
    check_counts("emulated", grid, LIFE, March(4, 8), [4])
    assert emulator().calls.count("march") > 1


@needs_emulator
@pytest.mark.parametrize(
    ("choice", "generations", "launches"),
    [(March(4, 8), 100, 13), (March(4, 8), 8, 2), (March(4, 8), 1, 1), (Tiling(6, 4, 32), 96, 3)],
    ids=str,
)
def test_a_prepared_count_takes_the_fewest_passes_and_no_other_kernel(choice, generations, launches):
    engine = engine_with(Grid(128, 40, "torus"), LIFE, device := emulator(), choice)
    engine.prepare_stats(generations)
    device.calls.clear()
    engine.step_with_stats(generations)
    kernels = [call for call in device.calls if call not in ("synchronize", "allocate", "capture", "graph")]
    assert kernels == [choice.kernel] * launches


@needs_emulator
def test_a_kernel_that_counts_wrongly_is_refused(monkeypatch):
    def faulty(rules, choice, grid):
        source = sources.stepping_source(rules, choice, grid)
        return source.replace("y >= first_counted", "false") if choice.counts else source

    monkeypatch.setattr(passes, "stepping_source", faulty)
    engine = engine_with(Grid(128, 40, "torus"), LIFE, Emulator(), March(4, 1))
    with pytest.raises(EngineError, match="wrong counts in its self-check"):
        engine.step_with_stats(1)
    assert engine.generation == 0
