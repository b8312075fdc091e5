"""Share work between the calling thread and a pool, safely under Ctrl-C."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BETWEEN_SIGNALS = 0.1  # on Windows, Ctrl-C does not end a wait


class _Pool:
    """Daemon threads, started as they are needed.

    ThreadPoolExecutor will not do: Ctrl-C while it starts a thread leaves one that Python waits for at exit.
    """

    def __init__(self) -> None:
        self.requests: SimpleQueue[tuple[Callable[[int], None], int, Future[None]]] = SimpleQueue()
        self.threads = 0

    def grow_to(self, threads: int) -> None:
        with contextlib.suppress(RuntimeError):  # no more can be started: the others do their share
            while self.threads < threads:
                threading.Thread(target=self._serve, name="gpulife", daemon=True).start()
                self.threads += 1

    def _serve(self) -> None:
        while True:
            _help(*self.requests.get())  # a local here would keep the last job's grid alive


@cache
def _pool(process_id: int) -> _Pool:
    """Return this process's own pool, since a fork does not inherit threads."""
    return _Pool()


def _help(work: Callable[[int], None], thread: int, outcome: Future[None]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            work(thread)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)


def run_together(work: Callable[[int], None], stop: Callable[[], None], threads: int) -> None:
    """Call `work(n)` on that many threads, this one being 0. Each call takes tasks until none are left.

    If this thread is interrupted, `stop` makes the others return, and they have done so before this does.
    """
    if threads <= 1:
        return work(0)
    # Made before any is submitted, so that Ctrl-C cannot leave a helper running unknown.
    helpers: list[Future[None]] = [Future() for _ in range(threads - 1)]
    try:
        for thread, helper in enumerate(helpers, 1):
            pool = _pool(os.getpid())
            pool.grow_to(thread)
            pool.requests.put((work, thread, helper))
        work(0)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        stop()
        for helper in helpers:
            if not helper.cancel():
                helper.exception()
        raise


def run_aside(
    work: Callable[[], None],
    stop: Callable[[], None],
    threads: int,
    meanwhile: Callable[[], None] | None = None,
) -> None:
    """Run work that stays long outside Python as `run_together` does, while this thread waits for Ctrl-C.

    Before it waits, this thread calls `meanwhile`.
    """
    nothing_is_left = threading.Event()

    def work_or_wait(thread: int) -> None:
        if meanwhile and not thread:
            meanwhile()
        if thread or not _pool(os.getpid()).threads:
            try:
                work()
            finally:
                nothing_is_left.set()
        while not nothing_is_left.wait(_SECONDS_BETWEEN_SIGNALS):
            pass

    run_together(work_or_wait, stop, threads + 1)


def map_unordered(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    remaining = list(items)[::-1]
    results: list[Result] = []

    def work(thread: int) -> None:
        while True:
            try:
                item = remaining.pop()
            except IndexError:
                return
            results.append(function(item))

    run_together(work, remaining.clear, min(threads, len(remaining)))
    return results
