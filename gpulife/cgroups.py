"""A container's limits on Linux, in both versions of cgroups. Elsewhere there are none."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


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
