"""The halo exchange between ranks, over MPI."""

import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from gpulife.backends.strips import Message
from gpulife.distributed.communicator import Communicator, wait_for

_HALOS = 2  # a tag
_LARGEST_MESSAGE = 1 << 30  # before MPI 4, counts are 32-bit
_SECONDS_WORTH_A_THREAD = 0.003
_SECONDS_BETWEEN_POLLS = 0.001


class MpiExchange:
    def __init__(self, communicator: Communicator, is_for_gpus: bool) -> None:
        self._mpi, self._world, self.rank = communicator.mpi, communicator.world, communicator.rank
        self._last_block = 0.0  # in seconds
        self.reaches_gpus = is_for_gpus and _is_cuda_aware(communicator.mpi)
        # A GPU computes by itself, which leaves this thread free to wait.
        self._allows_a_thread = (
            not is_for_gpus and communicator.mpi.Query_thread() >= communicator.mpi.THREAD_SERIALIZED
        )

    @contextlib.contextmanager
    def exchanging(self, outgoing: list[Message], incoming: list[Message]) -> Iterator[None]:
        mpi = self._mpi
        # Messages between two ranks keep their order, and both list them alike.
        requests = [
            begin(
                [mpi.buffer.fromaddress(address + done, min(size - done, _LARGEST_MESSAGE)), mpi.BYTE],
                rank,
                _HALOS,
            )
            for begin, messages in ((self._world.Irecv, incoming), (self._world.Isend, outgoing))
            for rank, address, size in messages
            for done in range(0, size, _LARGEST_MESSAGE)
        ]
        start, is_long = time.perf_counter(), self._last_block > _SECONDS_WORTH_A_THREAD
        with (
            _progress_thread(mpi).polling(requests)
            if is_long and self._allows_a_thread
            else contextlib.nullcontext()
        ):
            yield
        self._last_block = time.perf_counter() - start
        wait_for(lambda: mpi.Request.Testall(requests))


class _ProgressThread:
    """Most libraries move a message only while both its ranks are calling them, so a thread does."""

    def __init__(self, mpi: Any) -> None:
        self._mpi, self._requests = mpi, list[Any]()
        self._lock, self._is_wanted = threading.Lock(), threading.Event()
        threading.Thread(target=self._serve, name="gpulife halos", daemon=True).start()

    @contextlib.contextmanager
    def polling(self, requests: list[Any]) -> Iterator[None]:
        with self._lock:
            self._requests = requests
            self._is_wanted.set()
        try:
            yield
        finally:
            with self._lock:
                self._is_wanted.clear()

    def _serve(self) -> None:
        while self._is_wanted.wait():
            with self._lock:
                if self._is_wanted.is_set() and self._mpi.Request.Testall(self._requests):
                    self._is_wanted.clear()
            time.sleep(_SECONDS_BETWEEN_POLLS)


_progress_thread = cache(_ProgressThread)


def _is_cuda_aware(mpi: Any) -> bool:
    if choice := os.environ.get("GPULIFE_CUDA_AWARE_MPI"):
        return choice != "0"
    if mpi.get_vendor()[0] == "Open MPI":
        return False  # it says how it was built, not whether the transport in use can take a GPU's address
    if "1" in (os.environ.get("MPICH_GPU_SUPPORT_ENABLED"), os.environ.get("MV2_USE_CUDA")):  # Cray, MVAPICH
        return True
    try:
        return bool(ctypes.CDLL(mpi.__file__).MPIX_Query_cuda_support() == 1)
    except (OSError, AttributeError):
        return False
