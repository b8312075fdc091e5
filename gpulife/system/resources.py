"""How much memory this process may still take, so that a job too large is refused before it allocates.

How many threads this process can keep busy.

A container's limits on Linux, in both versions of cgroups. Elsewhere there are none.
"""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpulife.errors import TooLargeError

# Asking the system costs more than making a small world does.
_ALWAYS_FITS = 4 << 20
# Beside the cells: for the compiler, the threads and a band of a file; on a GPU, for code and staging.
WORKING_ROOM = 64 << 20

_sharers = 1


def share_among(processes: int) -> None:
    """For ranks on one machine, which each see all of its memory as free."""
    global _sharers
    _sharers = processes


def describe_bytes(count: int) -> str:
    for unit, size in (("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20)):
        if count >= size:
            return f"{count / size:,.1f} {unit} ({count:,} bytes)"
    return f"{count:,} bytes"


def refuse_if_over(job: str, needed: int, free: int, place: str, advice: str) -> None:
    if needed > free:
        raise TooLargeError(
            f"{job} needs {describe_bytes(needed)}, but {place} has {describe_bytes(free)} free. {advice}"
        )


def require_host_memory(job: str, needed: int, advice: str = "Use a smaller grid.") -> None:
    if needed > _ALWAYS_FITS:
        refuse_if_over(job, needed + WORKING_ROOM, *free_host_memory(), advice)


def require_array(width: int, height: int, advice: str) -> None:
    require_host_memory(f"A {width}x{height} array, at a byte a cell,", width * height, advice)


def free_host_memory() -> tuple[int, str]:
    """The bytes still to be had, and the name of whatever sets that limit."""
    import psutil

    limits = [(psutil.virtual_memory().available, "this machine")]
    limits += [(free, "the container's memory limit") for free in memory_headroom()]
    if _sharers > 1:
        limits = [(free // _sharers, f"each of the {_sharers} ranks on {place}") for free, place in limits]
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, flag, taken in (
            (resource.RLIMIT_AS, "v", used.vms),
            (resource.RLIMIT_DATA, "d", used.data),
        ):
            limit = resource.getrlimit(kind)[0]
            if limit != resource.RLIM_INFINITY:
                limits.append((max(0, limit - taken), f"this process's limit (ulimit -{flag})"))
    return min(limits)


MAX_THREADS = 1024


def allowed_cores() -> set[int]:
    """By number. Only Linux says which, so elsewhere it is all of them."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


@cache
def usable_cores() -> int:
    return min(len(allowed_cores()), MAX_THREADS, *map(math.ceil, cpu_quotas()))


def memory_headroom(root: Path = Path("/")) -> Iterator[int]:
    """The free bytes under each memory limit that applies to this process."""
    for folder, version in _folders("memory", root):
        names = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
        with contextlib.suppress(OSError, ValueError):  # no such limit here, or it is "max"
            limit, use = (int((folder / f"memory.{name}").read_text()) for name in names)
            yield max(0, limit - use + _file_cache(folder, "" if version == 2 else "total_"))


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """Each limit on this process's CPU time, in cores."""
    for folder, version in _folders("cpu", root):
        names = ("max",) if version == 2 else ("cfs_quota_us", "cfs_period_us")
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / f"cpu.{name}").read_text() for name in names).split())
            if quota > 0:
                yield quota / period


def _folders(controller: str, root: Path) -> Iterator[tuple[Path, int]]:
    """This process's group and its ancestors. Inside a container, only the topmost may exist."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers == "" or controller in controllers.split(","):
            mount, group = (
                root / "sys/fs/cgroup" / (controller if controllers else ""),
                Path(path.lstrip("/")),
            )
            for level in (group, *group.parents):
                yield mount / level, 1 if controllers else 2


def _file_cache(folder: Path, prefix: str) -> int:
    """Cached files count as use, but the kernel gives them up on demand."""
    try:
        figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    except OSError:
        return 0
    return sum(int(figures.get(prefix + name, 0)) for name in ("inactive_file", "active_file"))
