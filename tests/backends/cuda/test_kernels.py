"""The CUDA engine's own corners: every shape, split launches, 64-bit offsets, and its safeguards."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.backends.cpu.backend import CpuBackend
from gpulife.backends.cuda import layout, passes, sources, tuning
from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.backends.cuda.engine import CudaEngine
from gpulife.backends.cuda.planning import march_plan
from gpulife.backends.cuda.planning.march_plan import SHAPES, March
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.tile_plan import LANES, ROWS, Tiling
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, bands
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests import strategies as some
from tests.emulator import Emulator, needs_emulator
from tests.engines import assert_same, emulator, gpu_is, soup_pair

DEVICES = [pytest.param("emulated", marks=needs_emulator), pytest.param("gpu", marks=pytest.mark.gpu)]


def engine_with(grid, rule, device, choice):
    return CudaEngine(grid, rule, device, lambda *_: choice)


def check_against_numpy(device, grid, choice, generations):
    rule = parse_rule(some.PARITY)
    engines = engine_with(grid, rule, device, choice), NumpyEngine(grid, rule)
    for engine in engines:
        engine.cells.fill(Soup.of(0.5, seed=2))
        engine.step(generations)
    np.testing.assert_array_equal(*(engine.cells.read(grid.box).words for engine in engines))
    assert len({(engine.cells.population(), engine.cells.bounding_box()) for engine in engines}) == 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@settings(max_examples=settings().max_examples // 3)
@given(
    some.widths,
    st.integers(1, 400),
    some.edges,
    st.sampled_from([1, 3, 40]),
    st.integers(1, 4),
    st.integers(1, 40),
)
def test_every_shape_on_small_and_large_gpus(device, shape, width, height, edges, sms, load, generations):
    device = emulator(sms) if device == "emulated" else open_gpu(0)
    check_against_numpy(device, Grid(width, height, edges), March(*shape, load), generations)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("march", "edges"),
    [
        pytest.param(March(4, 8, async_loads=True), "torus", id="async-4x8"),
        pytest.param(March(2, 8, async_loads=True, short_loop=True), "dead", id="async-short-2x8"),
        pytest.param(March(4, 6, short_loop=True), "torus", id="short-4x6"),
    ],
)
def test_the_variants_of_the_march(device, march, edges):
    device = emulator() if device == "emulated" else open_gpu(0)
    # The interior appears among these heights, and then its last load is of the buffer's last row.
    for width, height in (*((256, height) for height in range(19, 33)), (4201, 150)):
        check_against_numpy(device, Grid(width, height, edges), march, 2 * march.depth)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rows", [ROWS[0], 4, 10, ROWS[-1]])
@settings(max_examples=settings().max_examples // 3)
@given(
    some.widths,
    st.integers(1, 900),
    some.edges,
    st.sampled_from(LANES),
    st.integers(1, 32),
    st.integers(1, 70),
)
def test_every_tiling(device, rows, width, height, edges, lanes, depth, generations):
    device, tiles = emulator() if device == "emulated" else open_gpu(0), Tiling(rows, lanes, depth)
    assume(tiles.height > depth)
    check_against_numpy(device, Grid(width, height, edges), tiles, generations)


@needs_emulator
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_long_work_is_split_into_launches_with_waits_between(monkeypatch, edges):
    for module in (march_plan, passes):
        monkeypatch.setattr(module, "LAUNCH_SECONDS", 1e-6)
    monkeypatch.setattr(layout, "CELLS_PER_LAUNCH", 100_000)
    device, grid, choice = Emulator(1), Grid(5001, 300, edges), March(4, 8, 8)
    check_against_numpy(device, grid, choice, generations=8)
    device.calls.clear()
    check_against_numpy(device, grid, choice, generations=8)
    assert device.calls.count("march") > 2
    assert device.calls.count("fill") > 2
    assert "march march" not in " ".join(device.calls)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "side"),
    [
        pytest.param("emulated", 2048, marks=needs_emulator),
        pytest.param("gpu", 32768, marks=pytest.mark.gpu),
    ],
)
@pytest.mark.parametrize(("more_width", "edges"), [(0, "torus"), (1, "torus"), (1, "dead")])
def test_long_bands_in_split_launches_equal_the_cpu_engine(monkeypatch, device, side, more_width, edges):
    monkeypatch.setattr(march_plan, "LAUNCH_SECONDS", 1e-6)
    device, grid = emulator() if device == "emulated" else open_gpu(0), Grid(side + more_width, side, edges)

    def cells_after_a_while(engine):
        engine.cells.fill(Soup.of(0.4, seed=3))
        engine.step(35)
        return [
            hashlib.sha256(engine.cells.read(box).words).digest() for box in bands(grid.box)
        ], engine.cells.population()

    expected = cells_after_a_while(CpuBackend(threads=2).grid(grid, LIFE))
    variants = [March(4, 8, 8, async_loads=True, short_loop=is_short) for is_short in (False, True)]
    for choice in (*(March(*shape, 8) for shape in SHAPES), *variants, Tiling(24, 8, 32)):
        assert cells_after_a_while(engine_with(grid, LIFE, device, choice)) == expected, choice


@needs_emulator
def test_a_long_run_never_queues_much(monkeypatch):
    device, grid = Emulator(1), Grid(128, 8, "torus")
    engine = engine_with(grid, LIFE, device, March(4, 4, 1))
    monkeypatch.setattr("gpulife.backends.cuda.engine.LAUNCH_SECONDS", 1e-4)
    device.calls.clear()
    engine.step(400)
    queues = [stretch.count("march") for stretch in " ".join(device.calls).split("synchronize")]
    assert sum(queues) == 100
    assert 1 < max(queues) <= 10 + 8  # no pass is predicted to take under 10 microseconds, and a graph has 8
    assert queues[-1] == 0


class CornersOnly(Emulator):
    """Of a vast grid, runs only the blocks at the bottom of the interior and on the rim."""

    def blocks_to_run(self, name, blocks, arguments):
        everything = np.arange(blocks)
        if name == "march" and arguments[4] > 1000:
            interior_blocks, first_block = arguments[9], arguments[12]
            return everything[everything + first_block >= interior_blocks - 2]
        if name in ("fill", "stats", "ghosts") and arguments[1] > 1000:
            top, rows = arguments[2:4] if name == "fill" else arguments[3:5]
            if top + rows == self.height:
                return everything[-1:] if name == "fill" else everything
            return everything[:1] if name == "ghosts" and top == 0 else everything[:0]
        return everything


@pytest.mark.slow
@needs_emulator
@pytest.mark.parametrize("width", [1 << 20, (1 << 20) + 3])
def test_offsets_past_32_bits(width):
    """2^39 cells, of which only the pages touched exist: more than 2^32 groups, let alone bytes."""
    device = CornersOnly(free_bytes=1 << 40)
    device.height = height = (1 << 19) + 8192  # so that the last band starts past 2^32 too
    try:
        engine = engine_with(Grid(width, height, "torus"), LIFE, device, March(4, 8, 2))
    except OSError:
        pytest.skip("this system will not reserve 128 GiB of address space")
    cells = np.zeros((128, 128), np.uint8)
    cells[:2, 70:] = cells[64:, 80:] = 1  # up to both seams, and down through the interior and the rim
    cells[64:80] = 0
    cells &= np.random.default_rng(1).integers(2, size=cells.shape, dtype=np.uint8)
    oracle = gpulife.World.from_array(cells, engine="numpy")
    oracle.step(8)
    engine.cells.write(Bitmap.pack(cells[64:, 64:], width - 64, height - 64), mode="replace")
    assert engine.cells.population() == cells[64:].sum()
    engine.cells.write(Bitmap.pack(cells[:2, 64:], width - 64, 0), mode="replace")
    engine.step(8)
    expected = oracle.to_numpy()
    np.testing.assert_array_equal(
        engine.cells.read(Box(width - 64, height - 64, 64, 64)).unpack(), expected[64:, 64:]
    )
    np.testing.assert_array_equal(engine.cells.read(Box(width - 64, 0, 64, 10)).unpack(), expected[:10, 64:])
    np.testing.assert_array_equal(
        engine.cells.read(Box(0, height - 10, 64, 10)).unpack(), expected[-10:, :64]
    )

    soup, far = Soup.of(0.3, seed=1), Box((1 << 20) - 64, height - 1, 64, 1)
    engine.cells.fill(soup)
    assert engine.cells.read(far).words == soup.bitmap(far).words


@needs_emulator
def test_a_kernel_that_computes_wrongly_is_refused(monkeypatch, caplog):
    monkeypatch.setattr(
        passes, "stepping_source", lambda *a: sources.stepping_source(*a).replace("0x4C", "0x4E")
    )
    with gpu_is(Emulator()):
        with pytest.raises(RuntimeError, match="wrong cells in its self-check"):
            gpulife.World(width=64, height=64, engine="cuda")
        assert gpulife.World(width=64, height=64, device=0).engine == "cpu"
    assert "self-check" in caplog.text


@needs_emulator
def test_a_grid_too_large_for_the_gpu_is_refused_before_allocating(caplog):
    device = Emulator(free_bytes=80 << 20)
    with gpu_is(device):
        with pytest.raises(
            MemoryError,
            match=r"one bit a cell, needs 98.5 MiB \(103,325,696 bytes\).*83,886,080 bytes\) free",
        ):
            gpulife.World(width=16384, height=16384, engine="cuda")
        assert device.calls == []
        assert gpulife.World(width=16384, height=16384).engine == "cpu"
        assert "Not using a GPU: A 16384x16384 grid" in caplog.text


@needs_emulator
def test_auto_leaves_small_grids_to_the_cpu_unless_a_gpu_is_named():
    device = Emulator()
    with gpu_is(device):
        assert gpulife.World(width=1024, height=1024).engine == "cpu"
        assert device.calls == []
        assert gpulife.World(width=1024, height=1025).engine == "cuda"
        assert gpulife.World(width=64, height=64, device=0).engine == "cuda"


@needs_emulator
@pytest.mark.parametrize("width", [1024, 1001])
def test_first_use_times_the_finalists_and_later_use_does_not(monkeypatch, tmp_path, width):
    monkeypatch.setenv("GPULIFE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("gpulife.backends.cuda.tuning.SMALLEST_TIMED_GRID", 0)
    monkeypatch.setattr("gpulife.backends.cuda.tuning._SECONDS_PER_TIMING", 1e-9)
    device = Emulator()
    with gpu_is(device):
        assert (
            gpulife.World(width=width, height=100, engine="cuda").population == 0
        )  # the timing's soup is gone
        assert sum(map(device.calls.count, ("march", "tile"))) >= 9
        device.calls.clear()
        world, oracle = soup_pair("cuda", width=width, height=100)
    assert not {"march", "tile"} & {*device.calls}
    world.step(21)
    oracle.step(21)
    assert_same(world, oracle)


@pytest.mark.slow
@needs_emulator
@pytest.mark.parametrize("short_loop", [False, True])
def test_the_tuner_times_each_variant_and_takes_the_fastest(monkeypatch, tmp_path, short_loop):
    clock, run = [0.0], passes.Pass.run

    def timed(self, *buffers):
        choice = self._choice
        clock[0] += choice.depth * (
            1 if choice.constants.get("ASYNC_LOADS") and choice.short_loop == short_loop else 2
        )
        run(self, *buffers)

    monkeypatch.setenv("GPULIFE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(passes.Pass, "run", timed)
    monkeypatch.setattr(tuning, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(tuning, "_SECONDS_PER_TIMING", 1e-9)
    device, grid = emulator(), Grid(2048, 2048, "torus")
    buffers = device.allocate(2048 * 256), device.allocate(2048 * 256)
    winner = tuning.choose(device, LIFE, Problem.of(grid, device.properties, LIFE), buffers)
    assert (winner.async_loads, winner.short_loop) == (True, short_loop)


@pytest.mark.gpu
def test_a_cupy_array_becomes_a_world():
    import cupy

    cells = np.random.default_rng(0).integers(2, size=(70, 90), dtype=np.uint8)
    np.testing.assert_array_equal(gpulife.World.from_array(cupy.asarray(cells)).to_numpy(), cells)
