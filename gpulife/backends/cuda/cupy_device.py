"""A real GPU, through CuPy. With `gl_sharing`, this is all of the engine that cannot run without one.

It uses raw memory rather than arrays, so that CuPy compiles no kernels of its own and its pool keeps no
grid alive. All work goes on one non-blocking stream of its own, and it waits only for that stream. So neither
OpenGL nor the caller's own kernels, which are on the default stream unless they choose, hold up a step.
Work on the caller's arrays is the exception: it goes on the caller's stream, with scratch from CuPy's pool.
"""

import contextlib
import importlib.util
import math
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cuda.cupy_streams import LEGACY_STREAM, Keeper, wrapped_stream
from gpulife.backends.cuda.device import BLOCK_THREADS, Argument, GpuProperties, Graph, Kernel, SharedBuffer
from gpulife.backends.cuda.gl_sharing import RegisteredBuffer
from gpulife.errors import EngineError, TooLargeError, UnavailableError
from gpulife.system.forks import NO_FORK
from gpulife.system.packages import install_command
from gpulife.system.resources import free_host_memory

_OUT_OF_MEMORY, _NOT_INITIALISED, _NO_DEVICE = 2, 3, 100  # cudaError_t
_AFTER_A_FORK = (
    "A forked process cannot use CUDA once its parent has. "
    'Start the workers with multiprocessing.get_context("spawn"), or use the cpu engine.'
)

_process_with_cuda: int | None = None


def _refuse_after_a_fork() -> None:
    if _process_with_cuda not in (None, os.getpid()):
        raise UnavailableError(_AFTER_A_FORK)


def import_cupy() -> Any:
    if "cupy" not in sys.modules and importlib.util.find_spec("cupy"):
        _avoid_unwritable_cache()
    try:
        import cupy
    except Exception as error:  # a broken install can raise anything
        install = f"{install_command('cuda13')} (or cuda12, with a driver older than 580)"
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            raise UnavailableError(f"CuPy is not installed. To use an NVIDIA GPU, run {install}.") from None
        raise UnavailableError(
            f"CuPy fails to load ({_one_line(error)}). Uninstall it, and run {install}."
        ) from error
    return cupy


def _avoid_unwritable_cache() -> None:
    """CuPy makes its cache folder on import and writes to it on compiling, and raises if it cannot."""
    if os.environ.get("CUPY_CACHE_DIR") == "":  # which CuPy would take for a folder's name
        del os.environ["CUPY_CACHE_DIR"]
    try:
        folder = Path(os.environ.get("CUPY_CACHE_DIR") or Path.home() / ".cupy" / "kernel_cache")
        folder.mkdir(parents=True, exist_ok=True)
        usable = os.access(folder, os.W_OK)
    except (OSError, RuntimeError):
        usable = False
    if not usable:
        os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUPY_CACHE_DIR=tempfile.gettempdir())


def explain_missing_gpu(driver: int, runtime: int, status: int, message: str) -> str:
    """Say why counting the GPUs failed. Versions are CUDA's integers, and a missing driver's is 0."""
    if driver == 0:
        return "There is no NVIDIA driver. If this machine has an NVIDIA GPU, install its driver."
    if status == _NO_DEVICE:
        return "The NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if status == _NOT_INITIALISED:
        return f"CUDA fails to start ({message}). {_AFTER_A_FORK}"
    if driver // 1000 < runtime // 1000:
        return (
            f"The NVIDIA driver supports CUDA {version_text(driver)}, but CuPy and its NVRTC are for CUDA "
            f"{runtime // 1000}. Update the driver or, for CUDA 12, uninstall CuPy and run "
            f"{install_command('cuda12')}."
        )
    return f"CUDA fails to start ({message}). Check that nvidia-smi works."


def version_text(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _one_line(error: Exception) -> str:
    return " ".join(str(error).replace("=" * 64, "").split())[:300] or type(error).__name__


def _driver_version(cupy: Any) -> int:
    try:
        return int(cupy.cuda.runtime.driverGetVersion())
    except cupy.cuda.runtime.CUDARuntimeError:
        return 0


def installation() -> dict[str, Any]:
    """Return the versions of CuPy, of NVRTC and of the driver's CUDA, and the GPUs' names."""
    facts: dict[str, Any] = {"cupy": None, "nvrtc": None, "driver": None, "cards": []}
    try:
        cupy = import_cupy()
    except UnavailableError:
        return facts
    facts["cupy"] = cupy.__version__
    with contextlib.suppress(Exception):  # the loader's error has no public class
        facts["nvrtc"] = "{}.{}".format(*cupy.cuda.nvrtc.getVersion())
    if driver := _driver_version(cupy):
        facts["driver"] = version_text(driver)
    runtime = cupy.cuda.runtime
    with contextlib.suppress(runtime.CUDARuntimeError):
        gpus = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
        facts["cards"] = [gpu["name"].decode(errors="replace") for gpu in gpus]
    return facts


def count_gpus() -> int:
    global _process_with_cuda
    _refuse_after_a_fork()
    cupy = import_cupy()
    runtime = cupy.cuda.runtime
    try:
        with NO_FORK:
            count, _process_with_cuda = int(runtime.getDeviceCount()), os.getpid()
        return count
    except runtime.CUDARuntimeError as error:
        driver, built_for = _driver_version(cupy), cupy.cuda.driver.get_build_version()
        raise UnavailableError(explain_missing_gpu(driver, built_for, error.status, str(error))) from None


def gpu_for(first: int, local_rank: int | None) -> "CupyDevice":
    """Open GPU `first`. The ranks of a machine take the GPUs that they see in turn, starting from it."""
    if local_rank is None:
        return open_gpu(first)
    count = count_gpus()
    gpu = open_gpu(first if first >= count else (first + local_rank) % count)
    gpu.stay_current()  # MPI takes a halo's address to be on the current one
    return gpu


def open_gpu(index: int) -> "CupyDevice":
    _refuse_after_a_fork()
    return _open_gpu(index)


@cache
def _open_gpu(index: int) -> "CupyDevice":
    if index >= (count := count_gpus()):
        raise UnavailableError(f"There is no GPU {index}: the driver sees {count}, numbered from 0.")
    return CupyDevice(import_cupy(), index)


class _InUse:
    """A block in which a GPU is current, and any error is explained: CuPy's have no common base.

    It is not a generator, since from Python 3.12 that would keep a failed engine's buffers in a cycle.
    """

    def __init__(self, cupy: Any, device: Any, action: str) -> None:
        self._cupy, self._device, self._action = cupy, device, action

    def __enter__(self) -> None:
        _refuse_after_a_fork()
        try:
            if not self._cupy.cuda.driver.ctxGetCurrent():
                # Leaving the block restores the GPU from before. In a thread that has used none, that
                # would be GPU 0, and would open a context there although it may be someone else's.
                self._device.use()
            self._device.__enter__()
        except Exception as error:
            raise self._explained(error) from error

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            self._device.__exit__(kind, error, trace)
        except Exception as later:
            raise self._explained(later) from later
        if isinstance(error, Exception):
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> Exception:
        message = f"CUDA failed to {self._action} on GPU {self._device.id} ({_one_line(error)})."
        if isinstance(error, MemoryError) or getattr(error, "status", None) == _OUT_OF_MEMORY:
            return TooLargeError(f"{message} Use a smaller grid, or free the GPU.")
        return EngineError(f"{message} `gpulife doctor` checks the installation.")


class CupyDevice:
    def __init__(self, cupy: Any, index: int) -> None:
        self._cupy, self._device = cupy, cupy.cuda.Device(index)
        with self._in_use("read the GPU's properties"):
            facts = cupy.cuda.runtime.getDeviceProperties(index)
            self._own_stream = cupy.cuda.Stream(non_blocking=True)
        self._thread, self._keeper = threading.local(), Keeper(self._device)
        # The instances of one GPU under MIG share its bus. CuPy reads the UUID as text, so it may run on.
        self.identity = (
            f"{facts['pciDomainID']}:{facts['pciBusID']}:{facts['pciDeviceID']}:{facts['uuid'][:16].hex()}"
        )
        # The clocks are in kHz, and memory moves data twice a cycle. Some drivers report 0: assume little.
        bandwidth = 2e3 * facts["memoryClockRate"] * facts["memoryBusWidth"] / 8
        self.properties = GpuProperties(
            name=facts["name"].decode(errors="replace"),
            multiprocessors=facts["multiProcessorCount"],
            clock_hz=1e3 * facts["clockRate"] or 1e9,
            memory_bytes_per_second=bandwidth or 1e11,
            cache_bytes=facts["l2CacheSize"],
            architecture=10 * facts["major"] + facts["minor"],
        )
        self._shares_host_memory = bool(facts["integrated"])

    @property
    def _stream(self) -> Any:
        return getattr(self._thread, "stream", self._own_stream)

    def _in_use(self, action: str) -> _InUse:
        return _InUse(self._cupy, self._device, action)

    def stay_current(self) -> None:
        with self._in_use("start"):  # a failure shows here, with its reason
            pass
        self._device.use()

    def free_bytes(self) -> int:
        with self._in_use("read the free memory"):
            # Memory that the caller's own arrays have given up stays in CuPy's pool until it is asked for.
            self._cupy.get_default_memory_pool().free_all_blocks()
            free = int(self._cupy.cuda.runtime.memGetInfo()[0])
        # Where the memory is the host's, CUDA leaves out the cached files that the system would give up.
        return max(free, free_host_memory()[0]) if self._shares_host_memory else free

    def allocate(self, size: int) -> Any:
        with self._in_use(f"allocate {size:,} bytes"):
            return self._cupy.cuda.MemoryPointer(self._cupy.cuda.Memory(size), 0)

    def scratch(self, size: int) -> Any:
        # The pool hands a stream's memory out again only to that stream, whose work is in order.
        with self._in_use(f"allocate {size:,} bytes"):
            before = self._cupy.cuda.get_current_stream()
            try:
                self._stream.use()  # leaving a `with` block would undo the caller's own `use`
                return self._cupy.cuda.alloc(size)
            except MemoryError:
                self._keeper.drain()  # the host may have run many steps ahead, and each keeps its input
                return self._cupy.cuda.alloc(size)
            finally:
                before.use()

    def send(self, array: NDArray[Any]) -> Any:
        buffer = self.scratch(array.nbytes)
        with self._in_use("copy data in"):  # from memory that is not pinned, the copy might wait
            pinned = self._cupy.cuda.alloc_pinned_memory(array.nbytes)
            np.frombuffer(pinned, array.dtype, array.size).reshape(array.shape)[...] = array
            buffer.copy_from_host_async(pinned.ptr, array.nbytes, self._stream)
        self.keep(pinned)
        return buffer

    def new_array(self, shape: tuple[int, ...], dtype: str) -> Any:
        kind = np.dtype(import_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype)
        memory = self.scratch(math.prod(shape) * kind.itemsize)
        with self._in_use("make an array"):
            return self._cupy.ndarray(shape, kind, memory)

    def is_own_array(self, array: object) -> bool:
        return isinstance(array, self._cupy.ndarray)

    def pointer(self, address: int) -> Any:
        return np.uint64(address)  # CuPy passes its eight bytes as they are

    def keep(self, owner: object) -> None:
        with self._in_use("record an event"):
            event = self._stream.record(self._cupy.cuda.Event(block=True, disable_timing=True))
        self._keeper.keep(owner, event)

    @contextlib.contextmanager
    def on_stream(self, handle: int | None) -> Iterator[int]:
        cupy, before = self._cupy, self._stream
        with self._in_use("find the current stream"):
            stream = (
                cupy.cuda.get_current_stream()
                if handle is None
                else wrapped_stream(cupy, self._device.id, handle)
            )
        try:
            self._thread.stream = stream
            with self._device:
                yield stream.ptr or LEGACY_STREAM
        finally:
            self._thread.stream = before

    def view(self, buffer: Any, offset: int, size: int) -> Any:
        cuda = self._cupy.cuda
        return cuda.MemoryPointer(cuda.UnownedMemory(buffer.ptr + offset, size, buffer, self._device.id), 0)

    def address(self, buffer: Any) -> int:
        return int(buffer.ptr)

    def allocate_pinned(self, size: int) -> NDArray[np.uint8]:
        cuda = self._cupy.cuda
        with self._in_use(f"pin {size:,} bytes"):
            return np.frombuffer(cuda.PinnedMemoryPointer(cuda.PinnedMemory(size), 0), np.uint8, size)

    def share(self, gl_buffer: int) -> SharedBuffer:
        return RegisteredBuffer(self._cupy, self._in_use, gl_buffer)

    def zero(self, buffer: Any) -> None:
        with self._in_use("clear memory"):
            buffer.memset_async(0, buffer.mem.size, self._stream)

    def copy(self, source: Any, target: Any) -> None:
        with self._in_use("copy memory"):
            target.copy_from_device_async(source, source.mem.size, self._stream)

    def upload(self, buffer: Any, array: NDArray[Any]) -> None:
        with self._in_use("copy cells in"):
            buffer.copy_from_host_async(array.ctypes.data, array.nbytes, self._stream)
            self._stream.synchronize()  # the caller may change or free the array

    def download(self, buffer: Any, array: NDArray[Any]) -> None:
        with self._in_use("copy cells out"):
            buffer.copy_to_host_async(array.ctypes.data, array.nbytes, self._stream)
            self._stream.synchronize()

    def compile(self, source: str, name: str) -> Kernel:
        kernel = self._cupy.RawKernel(source, name)
        with self._in_use(f"compile the {name} kernel"):
            kernel.compile()

        def launch(blocks: int, arguments: Sequence[Argument]) -> None:
            with self._in_use(f"launch the {name} kernel"):
                kernel((blocks,), (BLOCK_THREADS,), tuple(arguments), stream=self._stream)

        return launch

    def capture(self, queue: Callable[[], None]) -> Graph:
        # A capture takes everything on its stream, so it gets one that no other thread sees. CuPy's mode is
        # the relaxed one, in which the garbage collector and other threads may still free memory.
        with self._in_use("capture a graph"):
            stream = self._cupy.cuda.Stream(non_blocking=True)
            stream.begin_capture()
        before = self._stream
        try:
            self._thread.stream = stream
            queue()
        finally:
            self._thread.stream = before
            with self._in_use("capture a graph"):
                graph = stream.end_capture()

        def launch() -> None:
            with self._in_use("launch a graph"):
                graph.launch(self._stream)

        return launch

    def synchronize(self) -> None:
        with self._in_use("finish its work"):
            self._stream.synchronize()
