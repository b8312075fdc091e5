"""One bit a cell."""

import contextlib
import json
import signal
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends import strips
from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.engine import CudaEngine
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.planning.problem import row_bytes
from gpulife.backends.strips import StripEngine, StripRequest
from gpulife.cells.spill import Spilled
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE
from tests import strategies as some
from tests.command import on_linux
from tests.emulator import Emulator, needs_emulator
from tests.engines import EMULATED, GPUS, assert_same, emulator, gpu_is, soup_pair, world_on
from tests.huge.exercise import exercise

MIB, GIB = 1 << 20, 1 << 30


@pytest.mark.parametrize("engine", ["cpu", *EMULATED, *GPUS])
@settings(max_examples=settings().max_examples // 4)
@given(
    some.around([64, 128]) | st.integers(1, 600),
    st.integers(1, 40) | st.integers(120, 400),
    some.edges,
    st.lists(some.step_counts, min_size=2, max_size=3),
    st.sampled_from([2, 3, 20]),
)
@example(130, 333, "torus", [50, 33], 20)
@example(127, 333, "dead", [50, 33], 3)
def test_in_place_it_does_all_that_numpy_does(engine, width, height, edges, step_counts, slabs):
    with patch.object(strips, "_SLABS", slabs):
        world = world_on(
            engine, in_place=True, width=width, height=height, edges=edges, rule=some.PARITY, threads=3
        )
    assert isinstance(universe_of(world).engine, StripEngine)
    exercise(world, step_counts)


@pytest.mark.parametrize("engine", ["cpu", *EMULATED[:1], *GPUS])
def test_shallow_passes_and_a_rule_whose_background_flashes(engine):
    with patch.object(strips, "_FREE_BYTES", 0):
        world = world_on(engine, in_place=True, width=200, height=150, edges="dead", rule="B0246/S1357")
    assert universe_of(world).engine.depth == 2
    exercise(world, [3, 8, 5])


def test_ctrl_c_waits_for_the_end_of_a_pass():
    world, oracle = soup_pair("cpu", in_place=True, width=100, height=400, rule=some.PARITY)
    rows = universe_of(world).engine.rows
    copy = rows.copy

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        copy(*arguments)

    with patch.object(rows, "copy", interrupted), pytest.raises(KeyboardInterrupt):
        world.step(1000)
    oracle.step(universe_of(world).engine.depth)
    assert_same(world, oracle)


@given(st.integers(10, 30), st.integers(1024, 1 << 30), some.edges)
def test_the_plan_keeps_to_a_tenth_of_a_bit_more(power, height, edges):
    request = StripRequest.in_one_buffer(Grid(1 << power, height, edges), LIFE)
    size = row_bytes(request.grid)
    plan = request.plan(min(32, request.deepest(size)))
    assert plan.rows * size <= 1.09 * height * size + 65 * MIB


@needs_emulator
@pytest.mark.parametrize(
    ("free", "height", "kind"),
    [(78, 1 << 19, StripEngine), (139, 1 << 20, StripEngine), (139, 1 << 19, CudaEngine)],
)
def test_an_h100_holds_2_to_the_39_cells_and_an_h200_twice_that(free, height, kind):
    try:
        with gpu_is(Emulator(free_bytes=free * GIB)):
            world = world_on("cuda:4x8", width=1 << 20, height=height)
    except OSError:
        pytest.skip("this system will not reserve so much address space")
    assert type(universe_of(world).engine) is kind
    world.place(glider := gpulife.pattern("glider"), x=-1, y=-1)
    np.testing.assert_array_equal(world.read(x=-1, y=-1, width=3, height=3), glider.to_numpy())


PEAK = """
import sys
from gpulife import __main__
from gpulife.system import resources
resources.memory_headroom = lambda: [700 << 20]
try:
    __main__.main()
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
"""


@pytest.mark.slow
@on_linux
def test_a_whole_run_and_its_checkpoint_stay_within_the_bound():
    def run(arguments):
        command = [sys.executable, "-c", PEAK, "run", *arguments.split(), "--engine", "cpu", "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert 512 * MIB < 1024 * int(result.stderr.split()[-1]) < 1.1 * 512 * MIB + 300 * MIB
        return json.loads(result.stdout)

    first = run("--size 64k --density 0.5 --seed 1 -g 2 --stats s.csv -o w.h5 -o w.png")
    assert run("w.h5 -g 0")["population"] == first["population"]


@pytest.mark.parametrize("suffix", ["rle", "cells", "npy"])
@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_a_pattern_too_large_to_hold_twice_goes_through_a_temporary_file(suffix, edges):
    world = world_on("cpu", width=3000, height=900)
    world.randomize(0.4, 1)
    world.place(np.zeros((300, 3000)), y=500)
    world.place([[1]] * 300, x=2999, y=500)
    world.save(f"w.{suffix}")
    with patch("gpulife.cells.pattern._MOST_BYTES_IN_MEMORY", 100_000):
        assert isinstance(gpulife.pattern(f"w.{suffix}").__wrapped__.pieces[-1], Spilled)
        again = gpulife.load(
            f"w.{suffix}", edges=edges, **{"width": 3000, "height": 900} if edges == "torus" else {}
        )
        with (
            patch("gpulife.cells.spill._ROOM_LEFT_ON_THE_DISK", 1 << 60),
            pytest.raises(MemoryError, match="TMPDIR"),
        ):
            gpulife.pattern(f"w.{suffix}")
    np.testing.assert_array_equal(again.to_numpy(), world.to_numpy())


@needs_emulator
def test_a_rank_does_not_wait_for_its_gpu_while_halos_travel(monkeypatch):
    waits = []

    @contextlib.contextmanager
    def exchanging(outgoing, incoming):
        with patch.object(gpu, "synchronize", lambda: waits.append(1)):
            yield

    monkeypatch.setattr("gpulife.backends.cuda.engine.LAUNCH_SECONDS", 0)
    gpu, exchange = emulator(), SimpleNamespace(rank=0, reaches_gpus=False, exchanging=exchanging)
    request = StripRequest.in_one_buffer(Grid(128, 400, "torus"), LIFE)._replace(exchange=exchange)
    engine = StripEngine(CudaBackend(gpu, lambda *_: March(4, 2, 8)).row_buffer(request))
    engine.step(4)
    assert (engine.generation, waits) == (4, [])
