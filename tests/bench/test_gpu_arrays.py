"""The benchmark of arrays on a GPU runs on the emulator, with numpy standing in for CuPy."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from bench.suites import gpu_arrays
from bench.timing.checks import WrongCellsError
from bench.timing.requirements import MissingError
from tests.bench.support import TINY, FakeClock
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is


class Array(np.ndarray):
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, **arguments):
        return super().__dlpack__(**arguments)


@needs_emulator
@pytest.mark.slow
def test_figures_wrong_cells_and_a_missing_pytorch(monkeypatch):
    names = {name: getattr(np, name) for name in ("empty_like", "roll", "uint8")}
    copies = {"asarray": lambda cells: cells.view(Array), "asnumpy": np.asarray, "from_dlpack": np.asarray}
    cupy = SimpleNamespace(**names, **copies, cuda=MagicMock())

    def optional_module(name):
        if name != "cupy":
            raise MissingError
        return cupy

    monkeypatch.setattr(gpu_arrays, "optional_module", optional_module)
    (clock := FakeClock(monkeypatch)).charge(gpu_arrays, "rolled", 0.7)
    clock.charge(gpu_arrays.gpulife, "step", 0.1)
    targets = []
    with gpu_is(emulator()):
        with pytest.raises(MissingError, match="PyTorch is not installed"):
            targets.extend(gpu_arrays.gpu_array_targets("gpu", TINY))
        cupy.roll = lambda cells, *_: cells
        with pytest.raises(WrongCellsError, match="roll"):
            next(gpu_arrays.gpu_array_targets("gpu", TINY))
    assert [target.figure for target in targets] == pytest.approx([0.5, 4, 0.5])
    assert [target.met for target in targets] == [False, True, True]
