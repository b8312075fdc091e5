"""These peers hold a byte a cell, and use eight rolls in numpy or CuPy, or a stencil in numba."""

from functools import cache
from typing import Any

import numpy as np

from bench.timing import checks
from bench.timing.case import Case
from bench.timing.contenders import Stepper
from bench.timing.requirements import broken, optional_module
from gpulife.backends.cuda.cupy_device import import_cupy


class _Bytes(Stepper):
    xp: Any = np

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._soup = self.xp.asarray(case.soup_on("cpu").to_numpy())
        self._cells = self._soup.copy()

    def reset(self) -> None:
        self._cells[:] = self._soup

    def check(self, generations: int) -> str:
        cells = self._cells if self.xp is np else self.xp.asnumpy(self._cells)
        return checks.array_against_cpu_engine(self.case, generations, cells)


class NumpyRoll(_Bytes):
    name = "numpy roll"

    def step(self, generations: int) -> None:
        xp, cells = self.xp, self._cells
        shifts = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
        for _ in range(generations):
            count = xp.zeros_like(cells)
            for shift in shifts:
                count += xp.roll(cells, shift, axis=(0, 1))
            cells = ((count | cells) == 3).view(np.uint8)
        self._cells = cells


class CupyRoll(NumpyRoll):
    name, hardware = "CuPy roll", "gpu"

    def __init__(self, case: Case) -> None:
        self.xp = import_cupy()
        try:
            super().__init__(case)
            self.step(1)
        except Exception as error:  # CuPy compiles its own kernels here, and its errors have no common base
            raise broken("CuPy's arrays do not work", str(error)) from error

    def reset(self) -> None:
        super().reset()
        self.xp.cuda.Device().synchronize()

    def step(self, generations: int) -> None:
        super().step(generations)
        self.xp.cuda.Device().synchronize()


class NumbaStencil(_Bytes):
    name = "numba stencil"

    def __init__(self, case: Case) -> None:
        self._stencil = compiled_stencil()
        super().__init__(case)
        self._spare = self._cells.copy()
        self.step(0)  # numba does more work on the first call

    def step(self, generations: int) -> None:
        self._cells, self._spare = self._stencil(self._cells, self._spare, generations)


@cache
def compiled_stencil() -> Any:
    return optional_module("numba").njit("UniTuple(u1[:, ::1], 2)(u1[:, ::1], u1[:, ::1], i8)")(_stencil)


def _stencil(now: Any, after: Any, generations: int) -> tuple[Any, Any]:
    height, width = now.shape
    columns = np.empty(width + 2, np.uint8)  # sums of three cells, wrapped, so that both loops vectorise
    for _ in range(generations):
        for y in range(height):
            above, row, below, out = now[y - 1], now[y], now[(y + 1) % height], after[y]
            for x in range(width):
                columns[x + 1] = above[x] + row[x] + below[x]
            columns[0], columns[-1] = columns[width], columns[1]
            for x in range(width):
                out[x] = np.uint8((columns[x] + columns[x + 1] + columns[x + 2] - row[x]) | row[x]) == 3
        now, after = after, now
    return now, after
