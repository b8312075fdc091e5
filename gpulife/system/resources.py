"""The memory and the cores that this process may use, so that a job too large is refused before it allocates.

On Linux this includes a container's limits, in both versions of cgroups.
"""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpulife.errors import TooLargeError, abridged

# Asking the system costs more than making a small world does.
_ALWAYS_FITS = 4 << 20
# Beside the cells: for the compiler, the threads and a band of a file; on a GPU, for code and staging.
WORKING_ROOM = 64 << 20

MAX_THREADS = 1024

_sharers = 1


def share_among(processes: int) -> None:
    """Divide the free memory among the ranks on one machine, each of which sees all of it."""
    global _sharers
    _sharers = processes


def describe_bytes(count: int) -> str:
    if count >> 100:  # as the cells of a quadtree may need
        return f"{abridged(count)} bytes"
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
    job = f"A {abridged(width)}x{abridged(height)} array, at a byte a cell,"
    require_host_memory(job, width * height, advice)


def require_converted_array(width: int, height: int, kind: str, item_bytes: int) -> None:
    """Refuse an array of another type than bytes, which is made from one of bytes."""
    job = f"A {width}x{height} array of {kind}"
    require_host_memory(job, width * height * (1 + item_bytes), "Read a part of it.")


def free_host_memory() -> tuple[int, str]:
    """Return the bytes still to be had, and the name of whatever sets that limit."""
    import psutil

    limits = [(psutil.virtual_memory().available, "this machine")]
    limits += [(free, "the container's memory limit") for free in memory_headroom()]
    if _sharers > 1:
        limits = [(free // _sharers, f"each of the {_sharers} ranks on {place}") for free, place in limits]
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        kinds = (resource.RLIMIT_AS, "v", used.vms), (resource.RLIMIT_DATA, "d", used.data)
        for kind, flag, taken in kinds:
            limit = resource.getrlimit(kind)[0]
            if limit != resource.RLIM_INFINITY:
                limits.append((max(0, limit - taken), f"this process's limit (ulimit -{flag})"))
    return min(limits)


def allowed_cores() -> set[int]:
    """Return the numbers of the cores that this process may use. Outside Linux, that is all of them."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


@cache
def usable_cores() -> int:
    return min(len(allowed_cores()), MAX_THREADS, *map(math.ceil, cpu_quotas()))


def memory_headroom(root: Path = Path("/")) -> Iterator[int]:
    """Yield the free bytes under each memory limit that applies to this process."""
    for folder, version in _folders("memory", root):
        names = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
        with contextlib.suppress(OSError, ValueError):  # no such limit here, or it is "max"
            limit, use = (int((folder / f"memory.{name}").read_text()) for name in names)
            yield max(0, limit - use + _file_cache(folder, "" if version == 2 else "total_"))


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """Yield each limit on this process's CPU time, in cores."""
    for folder, version in _folders("cpu", root):
        names = ("max",) if version == 2 else ("cfs_quota_us", "cfs_period_us")
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / f"cpu.{name}").read_text() for name in names).split())
            if quota > 0:
                yield quota / period


def _folders(controller: str, root: Path) -> Iterator[tuple[Path, int]]:
    """Yield this process's cgroup and its ancestors, with their version. Some may not exist."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers == "" or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                yield mount / level, 1 if controllers else 2


def _file_cache(folder: Path, prefix: str) -> int:
    """Return the bytes of cached files, which count as used but are given up on demand."""
    try:
        figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    except OSError:
        return 0
    return sum(int(figures.get(prefix + name, 0)) for name in ("inactive_file", "active_file"))
