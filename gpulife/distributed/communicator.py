"""Rank 0's requests to the other ranks, and their answers.

MPI's own waits spin, which would take the cores of ranks and threads that have work to do.
"""

import contextlib
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from gpulife.backends.selection import Hardware
from gpulife.distributed.launch import Launch
from gpulife.errors import EngineError, GpulifeError, UnavailableError, notices
from gpulife.system.packages import install_command
from gpulife.system.resources import allowed_cores, share_among, usable_cores
from gpulife.system.signals import deferred_signals, warnings_to_end

Result = TypeVar("Result")
# It is pickled, and called with the rank's Communicator.
Request = Callable[["Communicator"], Result]

_REQUESTS = 1  # a tag
_SECONDS_FOR_LAST_WORDS = 0.3  # a launcher that is ending a job stops passing on its output
_SPIN_SECONDS, _LONGEST_SLEEP = 0.001, 0.002
_SLEEP_PER_WAIT = 0.02  # so a wait is overslept by at most this share of itself

_joined: "Communicator | None" = None


def joined_communicator() -> "Communicator | None":
    """Return this process's communicator if it has joined an MPI job, as only the command line does."""
    return _joined


def join(launch: Launch, first_gpu: int | None = None) -> "Communicator":
    """Start MPI. `first_gpu` is the one that a machine's first rank may use, or None if none will be used."""
    global _joined
    if first_gpu is not None and launch.local_rank is not None:
        # UCX picks the network adapter that is nearest to the GPU that is current when MPI starts.
        with contextlib.suppress(GpulifeError):  # opening the engine will say why
            Hardware("cuda", None, first_gpu, launch.local_rank).backend("cuda")
    try:
        import mpi4py

        # One thread calls MPI at a time. Asked for more, Open MPI would drop a UCX that was built without it.
        mpi4py.rc.thread_level = "serialized"
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second if it finds no MPI library
        is_missing = isinstance(error, ModuleNotFoundError) and error.name == "mpi4py"
        cause = "is not installed" if is_missing else f"fails to load ({' '.join(str(error).split())[:300]})"
        raise UnavailableError(
            f"This is one of {launch.size} MPI processes, but mpi4py {cause}. "
            f"Run {install_command('mpi')}, or set GPULIFE_MPI=0 for separate runs."
        ) from None
    if MPI.COMM_WORLD.size != launch.size:
        raise UnavailableError(
            f"The launcher started {launch.size} processes, but MPI sees {MPI.COMM_WORLD.size}. "
            "Use the mpiexec of the MPI library that mpi4py loads."
        )
    _joined = Communicator(MPI, launch.local_rank)
    return _joined


def describe_ranks(devices: Iterable[str]) -> str:
    return "; ".join(f"{count} rank{'s' * (count > 1)} on {each}" for each, count in Counter(devices).items())


class Communicator:
    def __init__(self, mpi: Any, local_rank: int | None) -> None:
        self.mpi, self.world = mpi, mpi.COMM_WORLD
        self.rank: int = self.world.rank
        self.size: int = self.world.size
        machine = self.world.Split_type(mpi.COMM_TYPE_SHARED)
        self._local_rank: int = machine.rank if local_rank is None else local_rank
        share_among(machine.size)
        # A launcher may give each rank its own cores, or let them all share the same.
        cores = allowed_cores()
        self._threads = max(1, usable_cores() // int(machine.allgather(cores).count(cores)))
        self.state: Any = None  # what requests keep on this rank from one to the next
        self._was_warned = False

    def own_part_of(self, hardware: Hardware) -> Hardware:
        """Narrow what the user asked for to this rank's cores and GPU."""
        return replace(hardware, threads=hardware.threads or self._threads, local_rank=self._local_rank)

    def ask(self, requests: dict[int, Request[Result]], are_collective: bool = False) -> list[Result]:
        """Return the answers in order of rank. A collective request that fails ends the whole job."""
        with deferred_signals():
            try:
                for rank in requests.keys() - {0}:
                    self.world.send((requests[rank], are_collective), rank, _REQUESTS)
                replies = [
                    self._receive(rank) if rank else self._carry_out(requests[0], are_collective)
                    for rank in sorted(requests)
                ]
            except BaseException as error:
                self.abort(error)
            if any(was_warned for *_, was_warned in replies):
                signal.raise_signal(signal.SIGTERM)
        for _, failure, _ in replies:
            if failure:
                raise failure
        return [answer for answer, *_ in replies]

    def ask_each(
        self, request: Request[Result], ranks: Iterable[int] | None = None, are_collective: bool = False
    ) -> list[Result]:
        return self.ask(dict.fromkeys(range(self.size) if ranks is None else ranks, request), are_collective)

    def serve(self) -> None:
        """Answer requests until dismissed. A launcher signals every rank, but it is for rank 0 to act."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        notices.disabled = True  # rank 0 gives the same
        for number in warnings_to_end():
            signal.signal(number, lambda *_: setattr(self, "_was_warned", True))
        try:
            while (message := self._receive(0))[0]:
                self.world.send(self._carry_out(*message), 0, _REQUESTS)
        except BaseException as error:
            self.abort(error)

    def dismiss(self) -> None:
        with deferred_signals():
            for rank in range(1, self.size):
                self.world.send((None, False), rank, _REQUESTS)

    def _receive(self, rank: int) -> Any:
        return wait_for(lambda: self.world.improbe(rank, _REQUESTS)).recv()

    def _carry_out(self, request: Request[Any], is_collective: bool) -> tuple[Any, Exception | None, bool]:
        answer = failure = None
        try:
            answer = request(self)
        except Exception as error:
            if is_collective:
                raise
            failure = (type(error) if isinstance(error, GpulifeError) else EngineError)(self._blame(error))
        was_warned, self._was_warned = self._was_warned, False
        return answer, failure, was_warned

    def _blame(self, error: BaseException) -> str:
        cause = error if isinstance(error, GpulifeError) else f"{type(error).__name__}: {error}"
        return f"Rank {self.rank} on {self.mpi.Get_processor_name()}: {cause}"

    def abort(self, error: BaseException) -> NoReturn:
        print(f"Error: {self._blame(error)}", file=sys.stderr, flush=True)
        time.sleep(_SECONDS_FOR_LAST_WORDS)
        self.world.Abort(1)
        os._exit(1)  # some libraries return from it


def wait_for(test: Callable[[], Result]) -> Result:
    start = time.perf_counter()
    while not (result := test()):
        if (waited := time.perf_counter() - start) < _SPIN_SECONDS and hasattr(os, "sched_yield"):
            os.sched_yield()
        else:
            time.sleep(min(_SLEEP_PER_WAIT * waited, _LONGEST_SLEEP))
    return result
