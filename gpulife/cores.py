"""How many threads this process can keep busy."""

import math
import os
from functools import cache

from gpulife.cgroups import cpu_quotas

MAX_THREADS = 1024


@cache
def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, MAX_THREADS, *map(math.ceil, cpu_quotas()))
