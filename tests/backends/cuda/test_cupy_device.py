"""As much of the CuPy layer as runs without a GPU."""

import contextlib
import gc
import importlib.util
import inspect
import json
import multiprocessing
import os
import re
import threading
import weakref
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from bench.sass import CUPY_OPTIONS
from gpulife import World
from gpulife.api.doctor import version_warnings
from gpulife.backends.cuda.cupy_device import (
    CupyDevice,
    _InUse,
    count_gpus,
    explain_missing_gpu,
    import_cupy,
)
from gpulife.backends.cuda.planning.march_plan import March
from gpulife.backends.cuda.sources import stepping_source
from gpulife.cells.topology import Grid
from gpulife.errors import TooLargeError, UnavailableError
from gpulife.rules.rule import LIFE
from tests.command import gpulife_command

needs_cupy = pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")


@pytest.mark.parametrize(
    ("driver", "status", "words"),
    [
        (0, 35, "no NVIDIA driver"),
        (13000, 100, "sees no GPU"),
        (12040, 35, "supports CUDA 12.4, but CuPy and its NVRTC are for CUDA 13"),
        (13000, 3, "A forked process cannot use CUDA"),
        (13000, 803, "fails to start (the cause)"),
    ],
)
def test_each_cause_is_named(driver, status, words):
    assert words in explain_missing_gpu(driver, 13020, status, "the cause")


def test_an_nvrtc_newer_than_the_driver_is_named_if_the_engine_fails():
    def warnings(nvrtc, driver, has_failed=True):
        return " ".join(version_warnings({"cupy": "14", "nvrtc": nvrtc, "driver": driver}, has_failed))

    assert "NVRTC 13.10 is newer" in warnings("13.10", "13.2")
    assert re.search(r"cannot find NVRTC.*\[cuda12\]", warnings(None, "12.4"))
    assert warnings("12.9", "13.0") == warnings("13.0", "12.9") == warnings("13.5", "13.2", False) == ""


@needs_cupy
def test_running_out_of_memory_frees_the_buffers_at_once():
    """The fallback to stepping in place needs them."""
    cupy = SimpleNamespace(cuda=SimpleNamespace(driver=SimpleNamespace(ctxGetCurrent=lambda: 1)))
    alive = weakref.WeakSet()

    def open_engine():
        alive.add(buffer := type("Buffer", (), {})())  # noqa: F841
        with _InUse(
            cupy, SimpleNamespace(id=0, __enter__=lambda: None, __exit__=lambda *_: None), "allocate"
        ):
            raise import_cupy().cuda.runtime.CUDARuntimeError(2)

    gc.disable()
    try:
        with contextlib.suppress(TooLargeError):
            open_engine()
        assert not alive
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("cupy", "words"),
    [
        (
            "raise ModuleNotFoundError(name='cupy')",
            "CuPy is not installed. To use an NVIDIA GPU, run .* -m pip install .*cuda13",
        ),
        ("raise ImportError('two\\nlines')", r"CuPy fails to load \(two lines\)"),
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
        assert re.search(words, line)


@needs_cupy
@pytest.mark.parametrize("is_blank", [False, True])
@pytest.mark.slow
def test_real_cupy_with_no_gpu_and_no_cache_folder(tmp_path, is_blank):
    (tmp_path / "file").touch()
    cache = tmp_path / "file" / "cache"
    result = gpulife_command(
        "run --size 2048",
        CUDA_VISIBLE_DEVICES="",
        CUPY_CACHE_DIR="" if is_blank else str(cache),
        HOME=str(tmp_path),
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 0
    assert "no NVIDIA driver" in line or "sees no GPU" in line


@needs_cupy
def test_cupy_compiles_the_kernel_with_the_options_that_the_budget_assumes():
    cupy = import_cupy()
    # This fails without the CUDA headers. CuPy has no public way to ask for its options.
    options = cupy._core.core.assemble_cupy_compiler_options(())  # noqa: SLF001
    assert {option for option in options if not option.startswith("-I")} <= set(CUPY_OPTIONS)
    source = stepping_source(LIFE.by_parity, March(4, 2), Grid(64, 64, "dead"))
    try:
        cubin, _ = cupy.cuda.compiler.compile_using_nvrtc(source, options, arch="90")
    except cupy.cuda.runtime.CUDARuntimeError:
        # CuPy keeps its choice of flags for each device, and so asks which is current.
        program = cupy.cuda.compiler._NVRTCProgram(source, method="cubin")  # noqa: SLF001
        cubin, _ = program.compile((*options, *CUPY_OPTIONS[1:], "-arch=sm_90"))
    assert cubin.startswith(b"\x7fELF")


@needs_cupy
def test_everything_that_the_layer_calls_exists():
    cuda = import_cupy().cuda
    assert "non_blocking" in inspect.signature(cuda.Stream).parameters
    assert cuda.driver.get_build_version() // 1000 in (12, 13)
    for owner, names in [
        (cuda.runtime, "getDeviceCount getDeviceProperties driverGetVersion memGetInfo getDevice"),
        (cuda, "PinnedMemory PinnedMemoryPointer UnownedMemory"),
        (cuda, "alloc alloc_pinned_memory get_current_stream"),
        (cuda.Event, "synchronize"),
        (
            cuda.MemoryPointer,
            "mem ptr memset_async copy_from_device_async copy_from_host_async copy_to_host_async",
        ),
        (cuda.Memory, "size"),
        (cuda.MemoryPool, "free_all_blocks"),
        (cuda.Device, "id use __enter__"),
        (cuda.Stream, "synchronize begin_capture end_capture from_external record use"),
        (cuda.Graph, "launch"),
        (cuda.driver, "ctxGetCurrent"),
        (import_cupy().RawKernel, "compile"),
    ]:
        assert [name for name in names.split() if not hasattr(owner, name)] == []


def stand_in_for_cupy():
    cupy = MagicMock()
    cupy.cuda.runtime.CUDARuntimeError = OSError
    cupy.cuda.runtime.getDeviceCount.return_value = 1
    figures = (
        "memoryClockRate memoryBusWidth multiProcessorCount clockRate l2CacheSize integrated major minor"
    )
    facts = dict.fromkeys([*figures.split(), "pciDomainID", "pciBusID", "pciDeviceID"], 0)
    cupy.cuda.runtime.getDeviceProperties.return_value = facts | {"name": b"GPU", "uuid": bytes(16)}
    return cupy


def test_all_work_and_all_waiting_is_on_one_non_blocking_stream():
    cupy, buffer, array = stand_in_for_cupy(), MagicMock(), np.zeros(1)
    device, stream = CupyDevice(cupy, 0), cupy.cuda.Stream.return_value
    device.zero(buffer)
    device.copy(buffer, buffer)
    device.compile("", "name")(1, ())
    assert stream.synchronize.call_count == 0
    device.upload(buffer, array)
    device.download(buffer, array)
    device.synchronize()
    cupy.cuda.Stream.assert_called_once_with(non_blocking=True)
    assert [(name[-6:], arguments[-1]) for name, arguments, _ in buffer.method_calls] == [
        ("_async", stream)
    ] * 4
    assert cupy.RawKernel.return_value.call_args.kwargs == {"stream": stream}
    assert (stream.synchronize.call_count, cupy.cuda.Device.return_value.synchronize.call_count) == (3, 0)


def test_a_capture_has_a_stream_that_no_other_thread_uses_and_always_ends():
    cupy = stand_in_for_cupy()
    cupy.cuda.Stream.side_effect = own, capturing, failing = MagicMock(), MagicMock(), MagicMock()
    device = CupyDevice(cupy, 0)
    kernel = device.compile("", "name")

    def queue():
        capturing.begin_capture.assert_called_once()
        kernel(1, ())
        (other := threading.Thread(target=kernel, args=(1, ()))).start()
        other.join()

    device.capture(queue)()
    capturing.end_capture.return_value.launch.assert_called_once_with(own)
    with pytest.raises(ZeroDivisionError):
        device.capture(lambda: 1 / 0)
    failing.end_capture.assert_called_once()
    kernel(1, ())
    streams = [call.kwargs["stream"] for call in cupy.RawKernel.return_value.call_args_list]
    assert streams == [capturing, own, own]


@pytest.mark.parametrize(("handle", "number"), [(None, 5), (0, 1), (1234, 1234)])
def test_a_caller_s_stream_is_used_by_one_thread_for_one_block(handle, number, monkeypatch):
    monkeypatch.setattr("gpulife.backends.cuda.cupy_streams._wrappers", {})
    cuda = (cupy := stand_in_for_cupy()).cuda
    used = []

    def stream(pointer):
        return MagicMock(ptr=pointer, use=lambda: used.append(pointer or 1))

    cuda.get_current_stream.return_value, cuda.Stream.null = stream(5), stream(0)
    cuda.Stream.from_external = lambda foreign: stream(foreign.__cuda_stream__()[1])
    cuda.alloc = lambda size: used.append("allocation")
    device, own = CupyDevice(cupy, 0), cuda.Stream.return_value
    kernel = device.compile("", "name")
    with device.on_stream(handle) as given:
        kernel(1, ())
        device.scratch(8)
        (other := threading.Thread(target=kernel, args=(1, ()))).start()
        other.join()
    kernel(1, ())
    theirs, *rest = (call.kwargs["stream"] for call in cupy.RawKernel.return_value.call_args_list)
    assert (given, theirs.ptr or 1, rest) == (number, number, [own, own])
    assert (used, theirs.synchronize.call_count) == ([number, "allocation", 5], 0)


def test_what_is_sent_is_kept_until_its_event_and_a_full_pool_waits_for_that():
    cuda, has_finished = (cupy := stand_in_for_cupy()).cuda, threading.Event()
    device, stream, alive = CupyDevice(cupy, 0), cuda.Stream.return_value, weakref.WeakSet()
    stream.record.return_value.synchronize = lambda: has_finished.wait(60)

    class Pinned(bytearray):
        ptr, __hash__ = 0, object.__hash__

    def pin(size):
        alive.add(pinned := Pinned(size))
        return pinned

    def allocate(size):
        if alive:
            has_finished.set()
            raise MemoryError
        return MagicMock()

    cuda.alloc, cuda.alloc_pinned_memory = allocate, pin
    device.send(np.arange(6, dtype=np.uint8)[::2])
    assert (list(map(bytes, alive)), stream.synchronize.call_count) == ([b"\0\2\4"], 0)
    device.scratch(8)
    assert not alive


@pytest.mark.gpu
def test_a_step_does_not_wait_for_the_caller_s_kernel():
    cupy, world = import_cupy(), World(width=2048, height=2048, engine="cuda")
    world.randomize(seed=1)
    spin = 'extern "C" __global__ void spin(long long n) { for (auto t = clock64(); clock64() - t < n;) {} }'
    kernel = cupy.RawKernel(spin, "spin")
    for cycles in (1, 3 * 10**9):  # the first round loads the kernels, which may wait for the whole GPU
        kernel((1,), (1,), (np.int64(cycles),))
        world.step(64)
        assert world.population
    assert not cupy.cuda.Stream.null.done
    cupy.cuda.Stream.null.synchronize()


def engines_in_a_child():
    with pytest.raises(UnavailableError, match="spawn"):
        World(width=2048, height=2048, engine="cuda")
    return World(width=2048, height=2048).engine


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_a_child_of_a_process_that_has_used_cuda_is_told_and_takes_the_cpu(monkeypatch, is_real):
    if not is_real:
        monkeypatch.setattr("gpulife.backends.cuda.cupy_device.import_cupy", stand_in_for_cupy)
        monkeypatch.setattr("gpulife.backends.cuda.cupy_device._process_with_cuda", None)
    assert count_gpus()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(engines_in_a_child).get(60) == "cpu"
