"""Measure whole gpulife processes, from their start to their exit."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from bench.peers.golly import bgolly
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, SEED
from bench.timing.requirements import MissingError
from bench.timing.samples import interleave
from bench.timing.scope import Scope
from gpulife.errors import EngineError
from gpulife.system.resources import free_host_memory, require_host_memory

GPULIFE = [sys.executable, "-m", "gpulife"]

_HUGE_BYTES = 1 << 34  # of 2^37 cells


def whole_commands(scope: Scope) -> Iterator[Target]:
    """Measure the time that gpulife takes to start, and its peak memory on large grids."""
    for arguments, limit in (("--help", 0.3), ("run glider --size 64 -g 100", 1.0)):
        _command(arguments)  # fills the disk's cache
        seconds = statistics.median(_command(arguments)[0] for _ in range(3))
        yield Target(f"gpulife {arguments}: seconds", seconds, high=limit)
    require_host_memory("A 64k grid", 2**30, "")
    arguments = "run --size 64k -g 32 --engine cpu"
    yield Target(f"gpulife {arguments}: peak GiB", _command(arguments)[1] / 2**30, high=1.5)
    if scope.fills_memory and _HUGE_BYTES * 1.1 < free_host_memory()[0] < 2 * _HUGE_BYTES:
        with tempfile.TemporaryDirectory() as folder:
            arguments = "run --size 512kx256k -g 33 --every 33 --engine cpu"
            seconds, peak = _command(f"{arguments} --stats {folder}/s.csv")
        name = f"gpulife {arguments} --stats, in {seconds:.0f} s and {peak / 2**30:.2f} GiB: bits a cell"
        yield Target(name, peak / _HUGE_BYTES, high=1.1)


def loading_and_saving(scope: Scope) -> Iterator[Target]:
    """Time processes that load and save a large soup as RLE, beside bgolly's."""
    side, peaks = scope.file_side, []
    with tempfile.TemporaryDirectory() as folder:
        soup, ours, theirs = (str(Path(folder, name)) for name in ("soup.rle", "ours.rle", "theirs.rle"))
        run, golly = [*GPULIFE, "run", "-g", "0", "--engine", "cpu"], [bgolly(), "-q", "-q", "-m", "0"]
        whole_process([*run, f"--size={side}", f"--density={DENSITY}", f"--seed={SEED}", "-o", soup])

        def seconds(command: list[str]) -> float:
            taken, peak = whole_process(command)
            peaks.extend([peak] * (command[0] != golly[0]))
            return taken

        commands = {
            ("load", "ours"): [*run, soup],
            ("load", "theirs"): [*golly, soup],
            ("load and save", "ours"): [*run, "-o", ours, soup],
            ("load and save", "theirs"): [*golly, "-o", theirs, soup],
        }
        times = interleave(
            {key: partial(seconds, command) for key, command in commands.items()}, scope.process_rounds
        )
        checks.require_same_rle(Path(ours), Path(theirs))
        size = Path(soup).stat().st_size
    label = f"{size / 1e6:.0f} MB of RLE"
    for job in ("load", "load and save"):
        name = f"{label}: {job} in {times[job, 'ours'].median:.1f} s, times as fast as bgolly"
        yield Target(name, times[job, "theirs"].over(times[job, "ours"]), low=1)
    allowed = 2 * size + side * side // 8
    yield Target(
        f"{label}: peak memory, over twice the text plus the packed grid", max(peaks) / allowed, high=1
    )


def _command(arguments: str) -> tuple[float, int]:
    return whole_process([*GPULIFE, *arguments.split()])


def whole_process(command: list[str], output: IO[str] | int = subprocess.DEVNULL) -> tuple[float, int]:
    """Run a command, and return its seconds and its peak memory in bytes."""
    if not hasattr(os, "wait4"):
        raise MissingError("this system cannot report a child's peak memory")
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        complaint = process.stderr.read().strip()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise EngineError(f"{shlex.join(command)} failed: {complaint}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
