"""A `Device` that runs the shipped .cu files on the host, for the real CUDA engine to drive.

Buffers start poisoned, between guards. Blocks and warps run in shuffled order. Arguments are checked
against the kernel's signature, and integer overflow, wild shifts and misaligned accesses are faults. So is
anything but a launch while a graph is being captured.
"""

import contextlib
import copy
import ctypes
import hashlib
import math
import mmap
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gpulife.backends.cuda.device import GpuProperties
from gpulife.cells.geometry import round_up
from gpulife.errors import TooLargeError
from tests.emulator.arrays import OwnArray
from tests.emulator.gl_sharing import SharedBuffer

needs_emulator = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("g++"), reason="the CUDA emulator needs Linux and g++"
)

_HERE = Path(__file__).parent
_GUARD = 1 << 24
_POISON = 0xA7
_LARGEST_POISONED = 1 << 28  # larger buffers are address space alone, and start as zeros
_MAP_NORESERVE, _LOCK_EX = 0x4000, 2
_FAULTS = {
    1: "an access outside its buffers",
    2: "undefined behaviour",
    3: "lanes apart at a shuffle",
    4: "lanes apart at a barrier",
    5: "an asynchronous copy that is never waited for",
}
_CHECKS = "-fsanitize=signed-integer-overflow,shift,alignment,bounds -fsanitize-undefined-trap-on-error"
_LAUNCHING = threading.Lock()  # the lanes are static


class KernelFault(AssertionError):
    pass


@cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="gpulife-emulator-")


def _build(source, *flags):
    """Workers and ranks share what they have built."""
    folder = os.environ.get("GPULIFE_TEST_BUILDS") or _folder().name
    library = Path(folder) / f"{hashlib.sha256(source.encode()).hexdigest()}.so"
    with library.with_suffix(".lock").open("w") as lock:
        assert ctypes.CDLL(None).flock(lock.fileno(), _LOCK_EX) == 0
        if not library.exists():
            options = "-std=c++17", "-O1", "-shared", "-fPIC", f"-I{_HERE}", *flags
            command = ["g++", *options, "-o", library, "-xc++", "-"]
            result = subprocess.run(command, input=source, text=True, capture_output=True)
            assert result.returncode == 0, result.stderr
    return library


@cache
def _warps():
    return ctypes.CDLL(_build('#include "warps.cpp"', "-fcf-protection=none"), ctypes.RTLD_GLOBAL)


@cache
def _load(source, name):
    _warps()
    text = f'#include "cuda_on_host.h"\n{source}\nEXPORT_KERNEL({name})'
    library = ctypes.CDLL(
        _build(text, "-fno-strict-aliasing", "-fno-gnu-unique", "-nostdlib", *_CHECKS.split())
    )
    library.signature.restype = ctypes.c_char_p
    return library.entry, library.signature().decode()


class Buffer:
    """One end touches a guard page, which catches reads too. The slack at the other catches writes."""

    def __init__(self, size, flush_with_end):
        pages = round_up(size, mmap.PAGESIZE)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        self._map = mmap.mmap(-1, pages + 2 * _GUARD, flags)
        whole = np.frombuffer(self._map, np.uint8)
        for guard in (whole[:_GUARD], whole[-_GUARD:]):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), _GUARD, 0) == 0
        inside, start = whole[_GUARD:-_GUARD], pages - round_up(size, 16) if flush_with_end else 0
        self.bytes = inside[start : start + size]
        self._slack = inside[:start], inside[start + size :]
        for part in (*self._slack, *[self.bytes] * (size <= _LARGEST_POISONED)):
            part[:] = _POISON

    def slack_is_intact(self):
        return all((part == _POISON).all() for part in self._slack)


class Pointer(Buffer):
    def __init__(self, address):
        self.bytes, self._slack = np.frombuffer((ctypes.c_char * 1).from_address(address or 1), np.uint8), ()


class Emulator:
    def __init__(self, multiprocessors=2, free_bytes=1 << 30):
        self.properties = GpuProperties(
            f"Emulated GPU of {multiprocessors} SMs", multiprocessors, 2e9, 2e10 * multiprocessors, 0, 90
        )
        self.identity, self.free = "emulated", free_bytes
        self._random = np.random.default_rng(0)
        self.calls = []  # what the engine has asked for, by name
        self._capturing, self._thread = threading.local(), threading.local()
        self.current_stream = 1  # CuPy's
        self.streams = []  # of each launch. None is the device's own
        self.transfers = []  # the bytes of each upload and download, which both wait
        self.kept = []  # until the next wait

    def stay_current(self):
        pass

    def free_bytes(self):
        return self.free

    def allocate(self, size):
        self._refuse_in_a_capture("allocate")
        self.calls.append("allocate")
        return Buffer(size, flush_with_end=self._random.integers(2))

    def scratch(self, size):
        if size > self.free:
            raise TooLargeError
        return Buffer(size, flush_with_end=self._random.integers(2))

    def send(self, array):
        buffer = self.scratch(array.nbytes)
        buffer.bytes[:] = np.frombuffer(array.tobytes(), np.uint8)
        return buffer

    def new_array(self, shape, dtype):
        stored = np.dtype("uint16" if dtype == "bfloat16" else dtype)
        memory = self.scratch(math.prod(shape) * stored.itemsize).bytes
        return OwnArray(memory.view(stored).reshape(shape), dtype)

    def is_own_array(self, array):
        return isinstance(array, OwnArray)

    def pointer(self, address):
        return Pointer(address)

    def keep(self, owner):
        self.kept.append(owner)

    @contextlib.contextmanager
    def on_stream(self, handle):
        self._thread.stream = self.current_stream if handle is None else handle or 1
        try:
            yield self._thread.stream
        finally:
            self._thread.stream = None

    def view(self, buffer, offset, size):
        assert 0 <= offset < offset + size <= len(buffer.bytes)
        view = copy.copy(buffer)
        view.bytes = buffer.bytes[offset : offset + size]
        return view

    def address(self, buffer):
        return buffer.bytes.ctypes.data

    def allocate_pinned(self, size):
        self._refuse_in_a_capture("allocate")
        return np.full(size, _POISON, np.uint8)

    def share(self, gl_buffer):
        return SharedBuffer(gl_buffer, self.allocate)

    def zero(self, buffer):
        self._refuse_in_a_capture("zero")
        if len(buffer.bytes) <= _LARGEST_POISONED:
            buffer.bytes[:] = 0

    def copy(self, source, target):
        self._refuse_in_a_capture("copy")
        assert not np.may_share_memory(source.bytes, target.bytes)
        target.bytes[:] = source.bytes

    def upload(self, buffer, array):
        self._refuse_in_a_capture("upload")
        self.transfers.append(array.nbytes)
        ctypes.memmove(self._address_for(buffer, array), array.ctypes.data, array.nbytes)

    def download(self, buffer, array):
        self._refuse_in_a_capture("download")
        self.transfers.append(array.nbytes)
        ctypes.memmove(array.ctypes.data, self._address_for(buffer, array), array.nbytes)

    def synchronize(self):
        self._refuse_in_a_capture("synchronize")
        self.calls.append("synchronize")
        self.kept.clear()

    def capture(self, queue):
        self._refuse_in_a_capture("capture")
        self.calls.append("capture")
        self._capturing.launches = launches = []
        try:
            queue()
        finally:
            del self._capturing.launches

        def replay():
            self.calls.append("graph")
            for launch, blocks, held in launches:
                arguments = [each() if isinstance(each, weakref.ref) else each for each in held]
                if any(argument is None for argument in arguments):
                    raise KernelFault("a graph was launched after one of its buffers was freed")
                launch(blocks, arguments)

        return replay

    def _refuse_in_a_capture(self, action):
        if hasattr(self._capturing, "launches"):
            raise KernelFault(f"{action} while a graph is being captured")

    def blocks_to_run(self, name, blocks, arguments):
        """A test of a grid too large to emulate whole overrides this."""
        return np.arange(blocks)

    def compile(self, source, name):
        self._refuse_in_a_capture("compile")
        entry, signature = _load(source, name)

        def launch_or_record(blocks, arguments):
            if not hasattr(self._capturing, "launches"):
                return launch(blocks, arguments)
            # As in CUDA, a graph does not keep its buffers alive.
            held = [weakref.ref(a) if isinstance(a, Buffer) else a for a in arguments]
            return self._capturing.launches.append((launch, blocks, held))

        def launch(blocks, arguments):
            self.calls.append(name)
            self.streams.append(getattr(self._thread, "stream", None))
            letters = "".join(
                {Buffer: "p", Pointer: "p", np.int32: "i", np.uint64: "u"}.get(type(a), "?")
                for a in arguments
            )
            if letters != signature or not 0 < blocks < 1 << 31:
                raise KernelFault(f"{name} takes {signature}, and was given {letters} and {blocks} blocks")
            slots = [a.bytes.ctypes.data if isinstance(a, Buffer) else int(a) for a in arguments]
            order = self._random.permutation(self.blocks_to_run(name, blocks, arguments)).astype(np.uint32)
            values = (ctypes.c_uint64 * len(slots))(*slots)
            with _LAUNCHING:
                fault = _warps().launch(entry, values, blocks, ctypes.c_void_p(order.ctypes.data), len(order))
            if not fault and not all(a.slack_is_intact() for a in arguments if isinstance(a, Buffer)):
                fault = 1
            if fault:
                raise KernelFault(f"{name}: {_FAULTS[fault]}")

        return launch_or_record

    @staticmethod
    def _address_for(buffer, array):
        assert array.flags.c_contiguous
        assert array.nbytes <= len(buffer.bytes)
        return buffer.bytes.ctypes.data
