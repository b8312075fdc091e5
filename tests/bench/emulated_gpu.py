"""This pytest plugin runs the tests marked `gpu` on the emulator, and lists the kernels that they launch."""

import re
from pathlib import Path

import pytest

from gpulife.backends.cuda import cupy_device
from tests.emulator import Emulator


class Listing(Emulator):
    def compile(self, source, name):
        kernel, before = super().compile(source, name), re.split(rf"void .*\b{name}\(", source)[0]
        file = re.findall(r'#line 1 "(.*)"', before)[-1]

        def launch(blocks, arguments):
            launched.add(f"{file} {name}")
            kernel(blocks, arguments)

        return launch


launched, gpu, patch = set(), Listing(), pytest.MonkeyPatch()
patch.setattr(cupy_device, "_open_gpu", lambda index: gpu)
patch.setattr(cupy_device, "count_gpus", lambda: 1)


def pytest_sessionfinish(session):
    Path(session.config.getoption("outcomes")).with_name("kernels.txt").write_text("\n".join(launched))
