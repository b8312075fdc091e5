"""Describe the machine and the versions that a run's figures belong to."""

import contextlib
import platform
import re
import subprocess
from collections.abc import Callable
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

import gpulife
from bench.peers.golly import bgolly
from bench.peers.packed import compiler
from bench.timing.requirements import MissingError
from gpulife.backends.cpu.target import runnable_here
from gpulife.backends.cuda.cupy_device import installation
from gpulife.backends.cuda.device import Device
from gpulife.system.resources import usable_cores


def describe_machine(gpu: Device | None) -> dict[str, Any]:
    return {
        "processor": _processor(),
        "vectors": runnable_here()[0].name,
        "cores": usable_cores(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "gpu": asdict(gpu.properties) if gpu else None,
    }


def versions() -> dict[str, str | None]:
    cuda = installation()
    return {
        "gpulife": gpulife.__version__,
        "python": platform.python_version(),
        **{name: _package_version(name) for name in ("numpy", "llvmlite", "numba")},
        **{name: cuda[name] for name in ("cupy", "nvrtc", "driver")},
        "cc": _first_line(compiler, "--version"),
        "bgolly": next(iter(re.findall(r"\d[\d.]+", _first_line(bgolly) or "")), None),
    }


def _processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _package_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _first_line(find_program: Callable[[], str], *arguments: str) -> str | None:
    try:
        output = subprocess.run([find_program(), *arguments], capture_output=True, text=True).stdout
    except MissingError:
        return None
    return output.partition("\n")[0]
