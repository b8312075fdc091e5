"""Build the bit-packed C stepper for this machine's processor, and time it."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.timing import checks
from bench.timing.case import Case
from bench.timing.contenders import Stepper
from bench.timing.requirements import MissingError, broken, source_text
from gpulife.api.world import universe_of
from gpulife.backends.cpu.buffers import buffer_pair
from gpulife.cells.bitmap import Words
from gpulife.cells.geometry import bands

FLAGS = ("-O3", "-march=native")


def compiler() -> str:
    if not (path := shutil.which(os.environ.get("CC", "cc"))):
        raise MissingError("there is no C compiler")
    return path


@cache
def compiled_library() -> Any:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "packed.so"
        command = [compiler(), *FLAGS, "-shared", "-fPIC", "-xc", "-", "-o", str(path)]
        built = subprocess.run(command, input=source_text("peers/packed.c"), text=True, capture_output=True)
        if built.returncode:
            raise broken("the C compiler failed", built.stderr)
        library = ctypes.CDLL(str(path))
    library.step.argtypes, library.step.restype = [ctypes.c_void_p] * 2 + [ctypes.c_ssize_t] * 3, None
    return library


def packed_soup(case: Case) -> Words:
    assert case.grid.width % 64 == 0
    universe = universe_of(case.soup_on("cpu"))
    return np.concatenate([universe.bitmap(box).words for box in bands(case.grid.box)])


class PackedC(Stepper):
    name = "packed C"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        assert case.grid.height % 4 == 0
        self._step = compiled_library().step
        self._soup = packed_soup(case)
        self._buffers = [buffer.reshape(self._soup.shape) for buffer in buffer_pair(self._soup.size)]
        self._addresses = [buffer.ctypes.data for buffer in self._buffers]
        self._now = 0

    def reset(self) -> None:
        self._buffers[self._now][:] = self._soup

    def step(self, generations: int) -> None:
        (height, words), addresses, now = self._soup.shape, self._addresses, self._now
        self._step(addresses[now], addresses[1 - now], words, height, generations)
        self._now = (now + generations) % 2

    def check(self, generations: int) -> str:
        return checks.array_against_cpu_engine(self.case, generations, self._buffers[self._now])
