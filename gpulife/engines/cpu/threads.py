"""Share work between the calling thread and a pool."""

import contextlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from gpulife.cores import MAX_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since a fork does not inherit threads. It starts them as they are needed."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="gpulife")


def run_together(work: Callable[[int], None], stop: Callable[[], None], threads: int) -> None:
    """Call `work(n)` on that many threads, this one being 0. Each call takes tasks until none are left.

    If this thread is interrupted, `stop` makes the others return, and they have done so before this does.
    """
    # Made before any is submitted, so that Ctrl-C cannot leave a helper running unknown.
    helpers: list[Future[None]] = [Future() for _ in range(threads - 1)]
    try:
        for thread, helper in enumerate(helpers, 1):
            with contextlib.suppress(RuntimeError):  # no more threads can be started: the others do its share
                _pool(os.getpid()).submit(_help, work, thread, helper)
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


def _help(work: Callable[[int], None], thread: int, outcome: Future[None]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            work(thread)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)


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
