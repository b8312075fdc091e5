"""The corners of a GPU's sleeping tiles. tests/backends/test_sleeping.py has what all back ends share."""

import gc
import itertools
import weakref

import numpy as np
import pytest

import gpulife
from bench.sass import H100
from gpulife.api.world import universe_of
from gpulife.backends.cuda import grid_tiles, sources
from gpulife.backends.cuda.engine import CudaEngine
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.planning.planner import ranked
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.sleeping_plan import tile_costs
from gpulife.backends.sleeping import REACH
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.errors import EngineError, TooLargeError
from gpulife.rules.rule import LIFE
from gpulife.system.resources import WORKING_ROOM
from tests import strategies as some
from tests.emulator import Emulator, needs_emulator
from tests.engines import EMULATED, GPUS, assert_same, gpu_is, picture, soup_pair, world_on

_NARROW = pytest.param("emulated:2x16", marks=[needs_emulator, pytest.mark.slow])
in_each_layout = pytest.mark.parametrize("engine", [EMULATED[0], _NARROW, *GPUS[1:3]])
in_one_layout = pytest.mark.parametrize("engine", [EMULATED[0], GPUS[1]])


def pair(engine, **arguments):
    return world_on(engine, algorithm="tiled", **arguments), world_on("numpy", **arguments)


def step_both(worlds, *lengths):
    for generations in lengths:
        for world in worlds:
            world.step(generations)
        np.testing.assert_array_equal(*(world.to_numpy() for world in worlds))


@pytest.mark.parametrize(
    ("engine", "edges"),
    [
        pytest.param("emulated:4x8", "torus", marks=needs_emulator),
        pytest.param("emulated:2x16", "dead", marks=needs_emulator),
        pytest.param("emulated:4x8", "dead", marks=_NARROW.marks),
        pytest.param("emulated:2x16", "torus", marks=_NARROW.marks),
        *(
            pytest.param(*gpu.values, edges, marks=gpu.marks)
            for gpu in GPUS[1:3]
            for edges in ("torus", "dead")
        ),
    ],
)
def test_tiles_of_every_ragged_size(engine, edges):
    """Under this rule, a wrong cell anywhere in a window shows."""
    widths = 1, 2, 3, 7, 17, 49, 96, 98, 111, 127, 128, 193, 256, 383, 384
    for width, height in zip(widths, itertools.cycle((1, 50, 2, 7, 48, 57, 97))):
        worlds = pair(engine, width=width, height=height, edges=edges, rule=some.PARITY)
        for world in worlds:
            world.randomize(0.5, seed=width)
        step_both(worlds, 1, 3, 5, 14)
        assert_same(*worlds)


@in_each_layout
@pytest.mark.parametrize("last", [3, REACH, 20])
def test_a_change_wakes_the_tiles_beyond_a_seam_however_narrow_the_last_tile(engine, last):
    width, height = 288 + last, 144 + last
    for distance, side in itertools.product((REACH, REACH + 2), (0, -1)):
        worlds = pair(engine, width=width, height=height, rule=some.PARITY)
        for world in worlds:  # only the first pass's changes can wake what lies past the seams
            world.place([[1]], x=(distance ^ side) % width, y=(distance ^ side) % height)
        step_both(worlds, 7, 7, 7)


@in_each_layout
def test_the_nearest_change_that_can_reach_a_tile_wakes_it(engine):
    """After seven generations the front is REACH - 1 cells from the next tile, and a pass then enters it."""
    worlds = pair(engine, width=960, height=144, rule=some.PARITY)
    for world in worlds:
        world.place([[1]], x=96 + 13, y=48 + 13)
        world.place([[1]], x=672 - 14, y=96 - 14)
    step_both(worlds, 7, 7)


@in_one_layout
def test_a_flashing_background_starts_from_either_parity(engine):
    worlds = pair(engine, width=100, height=50, rule="B03/S23")
    for world in worlds:
        world.randomize(0.4, seed=1)
    step_both(worlds, 1, 21, 3, 2)


@in_one_layout
def test_a_tile_sleeps_with_both_phases_and_only_then(engine):
    """The T-tetromino becomes a traffic light at generation 9."""
    for lengths in ((7, 7, 7, 1), (1,) * 14, (3, 7, 1, 1, 7)):
        worlds = pair(engine, width=300, height=150)
        for world in worlds:
            world.place(picture("OOO .O."), x=140, y=70)
        step_both(worlds, *lengths, 7)
        worlds[0].step(10**15)
        np.testing.assert_array_equal(*(world.to_numpy() for world in worlds))
        assert universe_of(worlds[0]).updates <= 21 * 96 * 48


@in_one_layout
def test_dense_steps_and_tiles_take_turns_on_a_ragged_torus(engine):
    """A pass over tiles leaves the ghost cells stale, which the dense kernel has to know."""
    world, oracle = soup_pair(engine, width=101, height=50, rule=some.PARITY, algorithm="dense")
    grid, ours = universe_of(world).topology, universe_of(world).engine
    tiles = ours.open_tiles()
    for passes in (1, 2):
        ours.step(8)
        tiles.wake(grid.box)
        before = tiles.updates
        tiles.step(3, passes, keeps_awake=False)
        assert tiles.updates - before == 3 * passes * 101 * 50
    ours.step(8)
    oracle.step(33)
    assert_same(world, oracle)
    assert tiles.updates == 9 * 101 * 50


class Failing(Emulator):
    """It raises KeyboardInterrupt just after one launch or download, as a signal's handler may."""

    countdown = -1

    def _count(self):
        self.countdown -= 1
        if self.countdown == 0:
            raise KeyboardInterrupt

    def download(self, buffer, array):
        super().download(buffer, array)
        self._count()

    def compile(self, source, name):
        kernel = super().compile(source, name)
        return lambda *arguments: (kernel(*arguments), self._count())


@needs_emulator
def test_an_interruption_after_any_call_leaves_a_whole_generation():
    with gpu_is(device := Failing()):
        worlds = world, oracle = pair("cuda:4x8", width=200, height=100)
    for each in worlds:
        each.place(gpulife.pattern("gosper-gun"), x=80, y=40)
    step_both(worlds, 7)
    for call in range(1, 8):
        for each in worlds:
            each.place([[1]], x=10, y=10)
        device.countdown = call
        with pytest.raises(KeyboardInterrupt):
            world.step(70)
        oracle.step(world.generation - oracle.generation)
        assert_same(world, oracle)
        step_both(worlds, 8)


@needs_emulator
def test_the_host_waits_once_for_many_passes():
    with gpu_is(device := Failing()):
        world, _ = pair("cuda:4x8", width=200, height=100)
    world.place(gpulife.pattern("glider"))
    world.step(7)
    device.countdown = -1
    world.step(7 * 20)
    assert -1 - device.countdown == 20 + 1  # the launches, and one download


@needs_emulator
def test_the_lists_are_small_and_are_refused_before_they_are_allocated():
    device = Emulator()
    engine = CudaEngine(Grid(4800, 4800, "torus"), LIFE, device, lambda *_: March(4, 8, 2))
    device.free = WORKING_ROOM + 2 * 4800**2 // 8 // 100
    engine.open_tiles()
    device.free, device.calls = WORKING_ROOM + 1000, []
    with pytest.raises(TooLargeError, match=r"tiles of the 4800x4800 grid needs .* dense algorithm"):
        engine.open_tiles()
    assert "allocate" not in device.calls


@in_one_layout
def test_a_world_with_tiles_is_freed_with_its_last_reference(engine):
    world, _ = pair(engine, width=200, height=100)
    world.place(gpulife.pattern("glider"))
    world.step(7)
    cells = weakref.ref(universe_of(world).engine.cells)
    gc.disable()
    try:
        del world
        assert cells() is None
    finally:
        gc.enable()


@needs_emulator
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("across * down", "(across & 2) * down"), pytest.param("& wanted", "& 0", marks=pytest.mark.slow)],
)
def test_a_wrong_kernel_fails_its_self_check(monkeypatch, right, wrong):
    def broken(*arguments):
        return sources.grid_tiles_source(*arguments).replace(right, wrong)

    monkeypatch.setattr(grid_tiles, "grid_tiles_source", broken)
    with gpu_is(Emulator()), pytest.raises(EngineError, match="grid's tiles for B3/S23 gave wrong cells"):
        pair("cuda:4x8", width=200, height=100)[0].step()


def test_tiles_are_predicted_to_pay_only_where_most_of_a_large_grid_sleeps():
    problem = Problem.of(Grid(65536, 65536, "torus"), H100, LIFE)
    costs = tile_costs(problem, ranked(problem)[0])
    assert 50e12 < costs.dense_rate < 90e12
    assert 0.05 < costs.break_even < 0.5


@pytest.mark.slow
@needs_emulator
def test_offsets_past_32_bits():
    """2^39 cells, of which only the pages touched exist. A glider crosses the corner of the torus."""
    width, height = (1 << 20) + 3, (1 << 19) + 8192
    try:
        engine = CudaEngine(
            Grid(width, height, "torus"), LIFE, Emulator(free_bytes=1 << 40), lambda *_: March(4, 8, 2)
        )
    except OSError:
        pytest.skip("this system will not reserve 128 GiB of address space")
    glider, tiles = picture(".O. ..O OOO"), engine.open_tiles()
    engine.cells.write(Bitmap.pack(glider, width - 20, height - 20), mode="replace")
    tiles.wake(Box(width - 30, height - 30, 30, 30))
    tiles.step(7, 16, keeps_awake=False)
    np.testing.assert_array_equal(engine.cells.read(Box(8, 8, 3, 3)).unpack(), glider)
    assert not engine.cells.read(Box(width - 30, height - 30, 30, 30)).population()
