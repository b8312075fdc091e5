"""`gpulife.step` on the host arrays of other libraries, in their workers, and in the examples."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpulife
from tests import ROOT
from tests.arrays.test_step import as_worlds, random_boards

BOARDS = random_boards(5, 9, 24)
FILM = as_worlds(BOARDS, 2)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_an_array_that_has_only_dlpack_is_read_and_written():
    np.testing.assert_array_equal(gpulife.step(OnlyDlpack(BOARDS), 2), FILM[2], strict=True)
    gpulife.step(BOARDS, 2, out=OnlyDlpack(out := np.empty_like(BOARDS)))
    np.testing.assert_array_equal(out, FILM[2])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "float32"])
def test_pytorch(dtype):
    torch = pytest.importorskip("torch")
    boards = torch.tensor(BOARDS).to(getattr(torch, dtype))
    boards.requires_grad_(boards.is_floating_point())
    film = gpulife.step(boards, 2, history=True)
    assert (type(film), film.dtype, film.tolist()) == (torch.Tensor, boards.dtype, FILM.tolist())
    turned = boards.detach().mT
    assert gpulife.step(turned, 2, out=turned) is turned
    assert boards.tolist() == FILM[2].tolist()
    with pytest.raises(ValueError, match="not that of the boards"):
        gpulife.step(boards, out=boards.to(torch.int16))
    if dtype != "bool":
        with pytest.raises(ValueError, match=r"is 3(\.0)?, not 0 or 1"):
            gpulife.step(3 * boards)


@pytest.mark.slow
def test_autograd_knows_that_out_has_changed():
    torch = pytest.importorskip("torch")
    boards = torch.tensor(BOARDS).float()
    loss = (boards * (weights := torch.ones_like(boards, requires_grad=True))).sum()
    gpulife.step(boards, out=boards)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ValueError, match="requires a gradient"):
        gpulife.step(boards, out=weights)
    assert gpulife.World.from_array(weights[0]).population == 9 * 24


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*worker processes")
def test_a_data_loader_s_workers():
    torch = pytest.importorskip("torch")
    boards = torch.tensor(random_boards(6000, 32, 32))
    expected = gpulife.step(
        boards, 50, threads=2
    )  # so that the workers are forked from a parent with threads
    loader = torch.utils.data.DataLoader(
        boards,
        batch_size=2000,
        num_workers=2,
        collate_fn=lambda some: gpulife.step(torch.stack(some), 50),
        multiprocessing_context="fork",
    )
    assert torch.equal(torch.cat(list(loader)), expected)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "int32", "bfloat16", "float32"])
def test_jax(dtype):
    jax = pytest.importorskip("jax")
    boards = jax.device_put(BOARDS, jax.devices("cpu")[0]).astype(dtype)
    film = gpulife.step(boards, 2, history=True)
    assert (type(film), film.dtype, film.device) == (type(boards), boards.dtype, boards.device)
    assert film.tolist() == FILM.tolist()
    with pytest.raises(ValueError, match="read-only"):
        gpulife.step(boards, out=boards)
    with pytest.raises(ValueError, match="pure_callback"):
        jax.jit(gpulife.step)(boards)
    assert boards.tolist() == BOARDS.tolist()


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_the_example_of_a_training_set(monkeypatch, capsys):
    run_example(monkeypatch, "training_set.py", "200")
    assert "learnt B3/S23, and predicts 100.0%" in capsys.readouterr().out
    before, after = (np.unpackbits(each[:3], axis=-1) for each in np.load("life_pairs.npz").values())
    np.testing.assert_array_equal(after, as_worlds(before, 1)[1])


@pytest.mark.slow
def test_the_example_of_a_map_of_rules(monkeypatch, capsys):
    run_example(monkeypatch, "rule_map.py", "16", "10")
    life = as_worlds(np.random.default_rng(1).random((16, 16)) < 0.5, 10)[-1]
    assert capsys.readouterr().out == f"Life ends at {life.mean():.1%}.\n"
    assert Image.open(Path("rule_map.png")).size == (800, 700)
