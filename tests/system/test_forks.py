"""What holds in a forked child, whatever the parent's other threads were doing."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from signal import SIGINT, raise_signal
from unittest.mock import patch

import numpy as np
import pytest

import gpulife
from gpulife.system.forks import cached_property
from gpulife.system.signals import deferred_signals

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
CELLS = np.random.default_rng(0).integers(0, 2, (600, 700), np.uint8)
INHERITED = {}


def in_children(function, *arguments, tasks=1):
    with multiprocessing.get_context("fork").Pool(min(tasks, 4)) as pool:
        return pool.starmap_async(function, [arguments] * tasks, 1).get(60)


def is_placed_rightly(pattern=None):
    world = gpulife.World(width=700, height=600, engine="numpy")
    world.place(pattern or INHERITED["pattern"])
    return np.array_equal(world.to_numpy(), CELLS)


@pytest.fixture
def spilled(tmp_path):
    np.save(tmp_path / "a.npy", CELLS)
    with (
        patch("gpulife.cells.pattern._MOST_BYTES_IN_MEMORY", 0),
        patch("gpulife.formats.npy.BAND_CELLS", 704),
    ):
        return gpulife.pattern(tmp_path / "a.npy")


def test_workers_place_a_pattern_that_waits_in_a_temporary_file(spilled):
    with patch.dict(INHERITED, pattern=spilled):
        assert in_children(is_placed_rightly, tasks=24) == [True] * 24


def test_such_a_pattern_can_be_sent_to_a_worker(spilled):
    assert in_children(is_placed_rightly, spilled) == [True]
    assert pickle.loads(pickle.dumps(spilled)).population == CELLS.sum()


class Slow:
    def __init__(self, wait):
        self.wait = wait

    @cached_property
    def value(self):
        return self.wait()


def quick_value():
    return Slow(lambda: 7).value


def test_a_property_that_another_thread_is_computing_does_not_block_the_child():
    begun, may_end = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: Slow(lambda: begun.set() or may_end.wait()).value)
    thread.start()
    try:
        begun.wait()
        assert in_children(quick_value) == [7]
    finally:
        may_end.set()
        thread.join()


FORKING = """
import os, signal, sys, threading, time
import gpulife

def work():
    world = gpulife.World(width=300, height=300, rule="B36/S23", engine="cpu")
    world.randomize(seed=1)
    world.step(40)
    world.save(f"{os.getpid()}.h5")
    return gpulife.load(f"{os.getpid()}.h5", engine="cpu").population

def pause_once(frame, event, argument):
    if frame.f_code.co_filename.endswith(sys.argv[1]) and frame.f_code.co_name == sys.argv[2]:
        sys.settrace(None)
        reached.set()
        time.sleep(0.3)

reached, results = threading.Event(), []
thread = threading.Thread(target=lambda: (sys.settrace(pause_once), results.append(work())))
thread.start()
assert reached.wait(30)
if not (child := os.fork()):
    signal.alarm(30)
    os._exit(print(work(), flush=True) or 0)
thread.join()
print(os.waitpid(child, 0)[1], *results, gpulife.load(f"{os.getpid()}.h5", engine="cpu").population)
"""


@pytest.mark.parametrize(
    "where",
    [
        "cpu/target.py optimise",
        "cpu/target.py <module>",
        "numpy/__init__.py <module>",
        "hdf5.py pause",
    ],
)
@pytest.mark.slow
def test_a_child_works_whatever_another_thread_was_in_the_middle_of(tmp_path, where):
    world = gpulife.World(width=300, height=300, rule="B36/S23", engine="numpy")
    world.randomize(seed=1)
    world.step(40)
    command = [sys.executable, "-W", "ignore", "-c", FORKING, *where.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=25)
    population = str(world.population)
    assert result.stdout.split() == [population, "0", population, population], result.stderr


def test_ctrl_c_reaches_a_child_that_was_forked_while_the_main_thread_put_signals_off():
    def fork():
        if not (child := os.fork()):
            try:
                raise_signal(SIGINT)
            except KeyboardInterrupt:
                os._exit(7)
            os._exit(0)
        statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    statuses = []
    with deferred_signals():
        (thread := threading.Thread(target=fork)).start()
        thread.join()
    assert statuses == [7]
