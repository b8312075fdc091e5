"""Halos between ranks."""

import contextlib
import ctypes
import os
import threading
from collections.abc import Iterator
from typing import Any

from gpulife.cluster.team import Team
from gpulife.cluster.waiting import wait_for

_HALOS = 2  # a tag
_LARGEST_MESSAGE = 1 << 30  # before MPI 4, counts are 32-bit
_LARGEST_UNATTENDED = 1 << 18  # bytes, that take less time to move than a thread does to start
_SECONDS_BETWEEN_NUDGES = 0.0005


class MpiPost:
    def __init__(self, team: Team, is_for_cards: bool) -> None:
        self._mpi, self._world, self.rank = team.mpi, team.world, team.rank
        self.reaches_cards = is_for_cards and _is_cuda_aware(team.mpi)
        # A card computes by itself, which leaves this thread free to wait.
        self._allows_a_thread = not is_for_cards and team.mpi.Query_thread() >= team.mpi.THREAD_SERIALIZED

    @contextlib.contextmanager
    def swapping(
        self, outgoing: list[tuple[int, int, int]], incoming: list[tuple[int, int, int]]
    ) -> Iterator[None]:
        mpi = self._mpi
        # Messages between two ranks keep their order, and both list them alike.
        requests = [
            start(
                [mpi.buffer.fromaddress(address + done, min(size - done, _LARGEST_MESSAGE)), mpi.BYTE],
                rank,
                _HALOS,
            )
            for start, letters in ((self._world.Irecv, incoming), (self._world.Isend, outgoing))
            for rank, address, size in letters
            for done in range(0, size, _LARGEST_MESSAGE)
        ]
        is_large = sum(size for *_, size in incoming) > _LARGEST_UNATTENDED
        with self._nudging(requests) if is_large and self._allows_a_thread else contextlib.nullcontext():
            yield
        wait_for(lambda: mpi.Request.Testall(requests))

    @contextlib.contextmanager
    def _nudging(self, requests: list[Any]) -> Iterator[None]:
        """Most libraries move a large message only while they are being called."""
        has_ended = threading.Event()

        def nudge() -> None:
            while not self._mpi.Request.Testall(requests) and not has_ended.wait(_SECONDS_BETWEEN_NUDGES):
                pass

        (thread := threading.Thread(target=nudge, name="gpulife halos", daemon=True)).start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()


def _is_cuda_aware(mpi: Any) -> bool:
    if choice := os.environ.get("GPULIFE_CUDA_AWARE_MPI"):
        return choice != "0"
    if "1" in (os.environ.get("MPICH_GPU_SUPPORT_ENABLED"), os.environ.get("MV2_USE_CUDA")):  # Cray, MVAPICH
        return True
    try:  # Open MPI and MPICH
        return bool(ctypes.CDLL(mpi.__file__).MPIX_Query_cuda_support() == 1)
    except (OSError, AttributeError):
        return False
