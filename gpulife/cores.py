"""How many threads this process can keep busy."""

import math
import os
from functools import cache

from gpulife.cgroups import cpu_quotas

MAX_THREADS = 1024


def allowed_cores() -> set[int]:
    """By number. Only Linux says which, so elsewhere it is all of them."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


@cache
def usable_cores() -> int:
    return min(len(allowed_cores()), MAX_THREADS, *map(math.ceil, cpu_quotas()))
