"""Capsules are read as their libraries mean them. They have the same form on the host as on a GPU."""

import importlib.util
import subprocess
import sys

import pytest

# Each runs in a process of its own, since these libraries start threads that other tests' forks would copy.
PRELUDE = """
import numpy as np, pytest, gpulife
from gpulife.cells.dlpack import export
DTYPES = "bool", "uint8", "int32", "float16", "bfloat16", "float32"
"""
PROGRAMS = {
    "torch": """
import torch
from bench.suites.gpu_arrays import convolved
for dtype in DTYPES:
    array = torch.ones((3, 4, 10), dtype=getattr(torch, dtype))[1:, :, 1::2]
    found, size = export(array, None), array.element_size()
    assert found[1:5] == (array.data_ptr(), (2, 4, 5), (40 * size, 10 * size, 2 * size), dtype)
    one = torch.ones(1, dtype=array.dtype).view(torch.uint8).tolist()
    assert found.element.one == int.from_bytes(one, "little")
with pytest.raises(ValueError, match="float8"):
    export(torch.zeros(3, dtype=torch.float8_e4m3fn), None)
cells = np.random.default_rng(0).integers(2, size=(2, 9, 9)).astype("float32")
assert np.array_equal(convolved(torch, torch.tensor(cells)), gpulife.step(cells, engine="numpy"))
""",
    "jax": """
import jax
for dtype in DTYPES:
    array = jax.device_put(np.ones((2, 4, 5), dtype), jax.devices("cpu")[0])
    found, size = export(array, None), array.dtype.itemsize
    assert found[1:5] == (array.unsafe_buffer_pointer(), (2, 4, 5), (20 * size, 5 * size, size), dtype)
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("library", PROGRAMS)
def test_real_capsules(library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    result = subprocess.run(
        [sys.executable, "-c", PRELUDE + PROGRAMS[library]], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
