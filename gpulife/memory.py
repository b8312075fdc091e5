"""How much memory this process may still take, so that a job too large is refused before it allocates."""

import sys

from gpulife.cgroups import memory_headroom
from gpulife.errors import TooLargeError

# Asking the system costs more than making a small world does.
_ALWAYS_FITS = 4 << 20
# Beside the cells: for the compiler, the threads and a band of a file; on a card, for code and staging.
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
