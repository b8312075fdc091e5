"""MPI's own waits spin, which would take the cores of ranks and threads that have work to do."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

_SPIN_SECONDS, _LONGEST_SLEEP = 0.001, 0.002
_SLEEP_PER_WAIT = 0.02  # so a wait is overslept by at most this share of itself


def wait_for(test: Callable[[], Result]) -> Result:
    start = time.perf_counter()
    while not (result := test()):
        if (waited := time.perf_counter() - start) < _SPIN_SECONDS and hasattr(os, "sched_yield"):
            os.sched_yield()
        else:
            time.sleep(min(_SLEEP_PER_WAIT * waited, _LONGEST_SLEEP))
    return result
