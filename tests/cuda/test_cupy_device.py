"""As much of the CuPy layer as runs without a card."""

import importlib.util
import json

import pytest

from bench.sass import CUPY_OPTIONS
from gpulife.diagnosis import version_warnings
from gpulife.engines.cuda.cupy_device import explain_missing_card, import_cupy
from gpulife.engines.cuda.march_plan import March
from gpulife.engines.cuda.sources import stepping_source
from gpulife.geometry import Grid
from gpulife.rules.rule import LIFE
from tests.command import gpulife_command

needs_cupy = pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")


@pytest.mark.parametrize(
    ("driver", "status", "words"),
    [
        (0, 35, "no NVIDIA driver"),
        (13000, 100, "sees no card"),
        (12040, 35, "supports CUDA 12.4, but CuPy and its NVRTC are for CUDA 13"),
        (13000, 803, "fails to start (the cause)"),
    ],
)
def test_each_cause_is_named(driver, status, words):
    assert words in explain_missing_card(driver, 13020, status, "the cause")


def test_an_nvrtc_newer_than_the_driver_is_named():
    assert "NVRTC 13.10 is newer" in version_warnings({"cupy": "14", "nvrtc": "13.10", "driver": "13.2"})[0]
    assert "cannot find NVRTC" in version_warnings({"cupy": "14", "nvrtc": None, "driver": "13.2"})[0]
    assert version_warnings({"cupy": "14", "nvrtc": "12.9", "driver": "13.0"}) == []


@pytest.mark.parametrize(
    ("cupy", "words"),
    [
        (
            "raise ModuleNotFoundError(name='cupy')",
            "CuPy is not installed. To use an NVIDIA card, run pip install",
        ),
        ("raise ImportError('two\\nlines')", "CuPy fails to load (two lines)"),
    ],
)
def test_without_cupy_auto_says_so_and_cuda_fails(tmp_path, cupy, words):
    (tmp_path / "cupy.py").write_text(cupy)
    auto, cuda = (
        gpulife_command(f"run --size 2048 --json --engine {engine}", PYTHONPATH=str(tmp_path))
        for engine in ("auto", "cuda")
    )
    assert (auto.returncode, json.loads(auto.stdout)["engine"]) == (0, "cpu")
    assert (cuda.returncode, cuda.stdout) == (1, "")
    for result in (auto, cuda):
        (line,) = result.stderr.splitlines()
        assert words in line


@needs_cupy
def test_real_cupy_with_no_card_and_no_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    cache = tmp_path / "file" / "cache"
    result = gpulife_command("run --size 2048", CUDA_VISIBLE_DEVICES="", CUPY_CACHE_DIR=str(cache))
    (line,) = result.stderr.splitlines()
    assert result.returncode == 0
    assert "no NVIDIA driver" in line or "sees no card" in line


@needs_cupy
def test_cupy_compiles_the_kernel_with_the_options_that_the_budget_assumes():
    cupy = import_cupy()
    options = cupy._core.core.assemble_cupy_compiler_options(())  # fails without the CUDA headers
    assert {option for option in options if not option.startswith("-I")} <= set(CUPY_OPTIONS)
    source = stepping_source(LIFE.phases, March(4, 2), Grid(64, 64, "dead"))
    try:
        cubin, _ = cupy.cuda.compiler.compile_using_nvrtc(source, options, arch="90")
    except cupy.cuda.runtime.CUDARuntimeError:
        # CuPy keeps its choice of flags for each device, and so asks which is current.
        program = cupy.cuda.compiler._NVRTCProgram(source, method="cubin")
        cubin, _ = program.compile((*options, *CUPY_OPTIONS[1:], "-arch=sm_90"))
    assert cubin.startswith(b"\x7fELF")


@needs_cupy
def test_everything_that_the_layer_calls_exists():
    cuda = import_cupy().cuda
    assert cuda.Stream.null.ptr == 0
    assert cuda.driver.get_build_version() // 1000 in (12, 13)
    for owner, names in [
        (cuda.runtime, "getDeviceCount getDeviceProperties driverGetVersion memGetInfo getDevice"),
        (cuda, "PinnedMemory PinnedMemoryPointer UnownedMemory"),
        (cuda.MemoryPointer, "mem ptr memset copy_from_device copy_from_host copy_to_host"),
        (cuda.Memory, "size"),
        (cuda.MemoryPool, "free_all_blocks"),
        (cuda.Device, "id use __enter__ synchronize"),
        (cuda.driver, "ctxGetCurrent"),
        (import_cupy().RawKernel, "compile"),
    ]:
        assert [name for name in names.split() if not hasattr(owner, name)] == []
