"""The kernels for stacks of boards equal numpy, for the host's arrays and so on any `Device`."""

import numpy as np
import pytest

import gpulife
from gpulife.backends.cuda import boards, host_boards
from gpulife.backends.cuda.planning import board_plan
from gpulife.errors import EngineError, GpulifeError
from gpulife.rules.totalistic import rule_of
from tests.emulator import Emulator, needs_emulator
from tests.engines import gpu_is, using

FLASHING, ISOTROPIC = "B013568/S01", "B3/S2-i34q"
LARGE = 33, 4130  # a height and a width that shared memory does not hold

on_each_gpu = pytest.mark.parametrize(
    "engine", [pytest.param("emulated", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)]
)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def soups(shape, dtype="uint8"):
    return (np.random.default_rng(shape).random(shape) < 0.4).astype(dtype)


def assert_steps_as_numpy(engine, cells, generations, **arguments):
    with using(engine) as name:
        found = gpulife.step(cells, generations, engine=name, **arguments)
    expected = gpulife.step(cells, generations, engine="numpy", **arguments)
    assert found.tobytes() == expected.tobytes()


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "edges", "dtype", "rule"),
    [
        ((70, 32, 32), "torus", "uint8", "B3/S23"),
        ((30, 7, 37), "dead", "float32", FLASHING),
        ((2, *LARGE), "torus", "uint8", "B3/S23"),
        slow((130, 1, 1), "torus", "bool", "B3/S8"),
        slow((130, 2, 3), "torus", "int64", "B26/S45"),
        slow((30, 9, 65), "torus", "float16", ISOTROPIC),
        slow((30, 13, 20), "dead", "int8", "B3/S23"),
        slow((5, 64, 64), "dead", "float64", "B3/S23"),
        slow((2, 256, 256), "torus", ">f4", FLASHING),
        slow((2, 31, 4096), "dead", "uint16", "B3/S23"),
        slow((2, 4100, 5), "torus", "int32", FLASHING),
        slow((2, 300, 896), "dead", "bool", FLASHING),
        slow((1, 289, 449), "dead", "float64", ISOTROPIC),
        slow((2, 2, 4097), "torus", "uint8", "B3/S23"),
    ],
    ids=str,
)
def test_boards_of_any_size(engine, shape, edges, dtype, rule):
    cells = soups(shape, dtype)
    assert_steps_as_numpy(engine, cells, 0, rule=rule, edges=edges)
    assert_steps_as_numpy(engine, cells, 19, rule=rule, edges=edges)
    assert_steps_as_numpy(engine, cells, 3, rule=rule, edges=edges, history=True)


@on_each_gpu
@pytest.mark.parametrize(("shape", "edges"), [((90, 32, 32), "torus"), slow((6, *LARGE), "dead")], ids=str)
def test_a_rule_for_each_board(engine, shape, edges, monkeypatch):
    monkeypatch.setattr(boards, "SCRATCH_BYTES", 70_000)
    rules = [
        str(rule_of(bits)) for bits in np.random.default_rng(1).integers(1 << 18, size=shape[0]).tolist()
    ]
    for history in (False, True):
        assert_steps_as_numpy(engine, soups(shape), 3, rule=rules, edges=edges, history=history)


@on_each_gpu
@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (board_plan, "_MOST_GENERATIONS", 2),
        (host_boards, "_MOST_GENERATIONS", 2),
        (host_boards, "PIECE_BYTES", 2100),
    ],
)
def test_work_that_is_cut_into_pieces(engine, history, module, limit, value, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    rules = [FLASHING, "B3/S23", "B2/S", "B0/S8", "B36/S23"]
    assert_steps_as_numpy(engine, soups((10, 40, 32))[::2, 4:36], 5, rule=rules, history=history)


@on_each_gpu
@pytest.mark.parametrize(("dtype", "value"), [("uint8", 2), ("float32", -1)])
def test_a_wrong_value_in_the_last_piece_leaves_all_untouched(engine, dtype, value, monkeypatch):
    monkeypatch.setattr(host_boards, "PIECE_BYTES", 1)
    cells = soups((3, 32, 32), dtype)
    cells[2, 31, 31] = value
    before = cells.copy()
    with using(engine) as name, pytest.raises(ValueError, match="not 0 or 1"):
        gpulife.step(cells, out=cells, engine=name)
    np.testing.assert_array_equal(cells, before)


@needs_emulator
def test_a_board_that_does_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr(host_boards, "PIECE_BYTES", 1)
    with gpu_is(Emulator(free_bytes=1000)), pytest.raises(MemoryError, match="A 32x32 board needs"):
        gpulife.step(soups((32, 32)), engine="cuda")


class Skipping(Emulator):
    def __init__(self, kernel):
        super().__init__()
        self._kernel = kernel

    def blocks_to_run(self, name, blocks, arguments):
        return np.arange(blocks * (name != self._kernel))


@needs_emulator
@pytest.mark.parametrize("kernel", ["small_boards", "large_boards", "pack", "unpack", "find_others"])
def test_a_faulty_kernel_fails_its_self_check(kernel):
    with gpu_is(Skipping(kernel)), pytest.raises(EngineError, match="self-check"):
        gpulife.step(soups((32, 32) if kernel == "small_boards" else LARGE), engine="cuda")


@needs_emulator
def test_a_gpu_that_fails_part_way_in_place_is_not_followed_by_the_cpu(monkeypatch):
    """That would step the first boards twice."""

    class Failing(Emulator):
        def upload(self, buffer, array):
            if "synchronize" in self.calls:
                raise EngineError("It fell off the bus.")
            super().upload(buffer, array)

    monkeypatch.setattr(host_boards, "PIECE_BYTES", 1)
    monkeypatch.setattr("gpulife.backends.selection._FEWEST_BOARD_UPDATES_FOR_A_GPU", 0)
    monkeypatch.setattr("gpulife.backends.selection._FEWEST_BOARD_GENERATIONS_FOR_A_GPU", 0)
    with gpu_is(Failing()), pytest.raises(GpulifeError, match="Some of the boards have been stepped"):
        gpulife.step(cells := soups((2, 32, 32)), out=cells)
