"""How `select` chooses among back ends, shown with injected ones."""

import gc
import pickle
import weakref
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.numpy.backend import NumpyBackend
from gpulife.backends.selection import BACKENDS, Hardware, Workload, select
from gpulife.errors import EngineError, TooLargeError, UnavailableError, UnsupportedError
from tests.command import report


def chosen(hardware, suits_a_gpu, **failures):
    def open_on(backend):
        if backend.name in failures:
            raise failures[backend.name]
        return backend.name

    with patch.dict(BACKENDS, {name: lambda _, name=name: SimpleNamespace(name=name) for name in BACKENDS}):
        return select(hardware, Workload(open_on, suits_a_gpu))


@pytest.mark.parametrize(
    ("device", "suits_a_gpu", "failures", "expected", "notices"),
    [
        (None, True, {}, "cuda", []),
        (None, False, {}, "cpu", []),
        (0, False, {}, "cuda", []),
        (None, True, {"cuda": TooLargeError("It is full.")}, "cpu", ["Not using a GPU: It is full."]),
        (None, True, {"cuda": EngineError("It is wrong.")}, "cpu", ["Not using a GPU: It is wrong."]),
        (None, True, {"cuda": UnsupportedError()}, "cpu", []),
        (None, False, {"cpu": UnavailableError()}, "cuda", []),
        (None, False, {"cpu": UnsupportedError()}, "numpy", []),
        (
            *(None, False, {"cpu": UnavailableError("No LLVM."), "cuda": UnavailableError()}, "numpy"),
            ["Using the slow numpy engine: No LLVM."],
        ),
    ],
)
def test_auto(device, suits_a_gpu, failures, expected, notices, caplog):
    with patch("gpulife.backends.selection._notice_once", gpulife.errors.notices.warning):
        assert chosen(Hardware(device=device), suits_a_gpu, **failures) == expected
    assert caplog.messages == notices


def test_a_named_back_end_and_a_full_host_have_no_fallback():
    with pytest.raises(UnavailableError):
        chosen(Hardware("cuda"), True, cuda=UnavailableError())
    with pytest.raises(TooLargeError):
        chosen(Hardware(), False, cpu=TooLargeError())


def test_one_entry_makes_a_new_back_end_work_everywhere():
    asked = []

    class Recording(NumpyBackend):
        def grid(self, grid, rule):
            asked.append(str(grid))
            return super().grid(grid, rule)

    with patch.dict(BACKENDS, abacus=lambda hardware: Recording()):
        assert report("glider --size 9 -g 4 --engine abacus")["population"] == 5
        gpulife.soups(1, width=8, height=8, engine="abacus")
    assert asked == ["9x9", "8x8"]


def test_hardware_goes_to_another_rank_without_its_open_back_ends():
    hardware = Hardware("cpu", threads=3)
    opened = hardware.backend("cpu")
    assert hardware.backend("cpu") is opened
    assert pickle.loads(pickle.dumps(hardware)) == hardware
    assert pickle.dumps(hardware) == pickle.dumps(Hardware("cpu", threads=3))


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_a_world_that_passed_over_a_gpu_is_freed_without_the_garbage_collector(edges):
    def no_gpu(hardware):
        raise UnavailableError("There is none.")

    gc.disable()
    try:
        with patch.dict(BACKENDS, cuda=no_gpu):
            world = gpulife.World(width=64, height=64, edges=edges, device=0)
        engine = weakref.ref(universe_of(world).engine)
        del world
        assert engine() is None
    finally:
        gc.enable()
