"""Short passes run in CUDA graphs, and nothing else about a step changes."""

import gc
import weakref

import numpy as np
import pytest

from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.errors import EngineError
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests import strategies as some
from tests.backends.cuda.test_kernels import DEVICES, engine_with
from tests.emulator import needs_emulator
from tests.engines import emulator

RAGGED = Grid(333, 40, "torus")
SOUP = Soup.of(0.4, seed=5)


def soup_on(device, grid=RAGGED, rule=LIFE, choice=None):
    engine = engine_with(grid, rule, device, choice or March(4, 8))
    engine.cells.fill(SOUP)
    return engine


def assert_is_its_generation(engine, grid=RAGGED, rule=LIFE):
    oracle = NumpyEngine(grid, rule)
    oracle.cells.fill(SOUP)
    oracle.step(engine.generation)
    np.testing.assert_array_equal(engine.cells.read(grid.box).words, oracle.cells.read(grid.box).words)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "choice", [March(4, 6), Tiling(4, 4, 10), Tiling(4, 4, 32)], ids=["4x6", "shallow-tiles", "deep-tiles"]
)
def test_graphs_refresh_the_ghosts_from_either_buffer(device, choice, caplog):
    rule = parse_rule(some.PARITY)  # any stale cell spreads at the speed of light
    engine = soup_on(emulator() if device == "emulated" else open_gpu(0), rule=rule, choice=choice)
    for passes in (1, 8, 2, 13, 27, 5):
        engine.step(passes * choice.depth)
    assert engine.generation == 56 * choice.depth
    assert_is_its_generation(engine, rule=rule)
    assert not caplog.text  # no capture failed


@needs_emulator
def test_a_graph_is_captured_once_for_each_buffer_and_only_for_short_passes(monkeypatch):
    engine = soup_on(device := emulator())
    device.calls.clear()
    for _ in range(4):
        engine.step(17 * 8)
    assert [*map(device.calls.count, ("capture", "graph", "march"))] == [2, 8, 68]
    monkeypatch.setattr("gpulife.backends.cuda.graphs.LONGEST_PASS_IN_A_GRAPH", 1e-9)
    device.calls.clear()
    soup_on(device).step(17 * 8)
    assert "capture" not in device.calls


@needs_emulator
def test_ctrl_c_as_a_graph_is_launched_leaves_a_whole_generation(monkeypatch):
    device, capture = emulator(), emulator().capture

    def ctrl_c():
        raise KeyboardInterrupt

    def capture_with_ctrl_c(queue):
        graph = capture(queue)
        return lambda: (graph(), ctrl_c())

    monkeypatch.setattr(device, "capture", capture_with_ctrl_c)
    engine = soup_on(device)
    with pytest.raises(KeyboardInterrupt):
        engine.step(33 * 8)
    assert engine.generation == 0
    assert_is_its_generation(engine)


@needs_emulator
def test_a_capture_that_fails_is_reported_once_and_done_without(monkeypatch, caplog):
    def refuse(queue):
        raise EngineError("CUDA failed to capture a graph.")

    monkeypatch.setattr(emulator(), "capture", refuse)
    engine = soup_on(emulator())
    engine.step(80)
    engine.step(80)
    assert engine.generation == 160
    assert_is_its_generation(engine)
    assert caplog.text.count("without CUDA graphs: CUDA failed") == 1


@needs_emulator
def test_a_gpu_with_no_room_for_a_third_buffer_steps_without_graphs(monkeypatch, caplog):
    engine = soup_on(device := emulator())
    monkeypatch.setattr(device, "free", 1000)
    device.calls.clear()
    engine.step(80)
    assert {*device.calls} == {"ghosts", "march", "synchronize"}
    assert not caplog.text


@needs_emulator
def test_an_engine_with_graphs_frees_its_buffers_without_the_garbage_collector():
    gc.disable()
    try:
        engine = soup_on(emulator())
        engine.step_with_stats(100)
        buffer = weakref.ref(engine.cells.buffer)
        del engine
        assert buffer() is None
    finally:
        gc.enable()
