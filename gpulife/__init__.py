"""Conway's Life and its two-state relatives, on NVIDIA GPUs or the CPU's vector units."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from gpulife.system import forks as _forks  # noqa: F401  # before anything that a fork could interrupt
from gpulife.system.packages import __version__ as __version__

if _TYPE_CHECKING:
    from gpulife.analysis.ensembles import Soups, soups
    from gpulife.analysis.series import observe
    from gpulife.analysis.stability import Stability, until_stable
    from gpulife.api.loading import load
    from gpulife.api.pattern import Pattern, pattern
    from gpulife.api.world import World

__all__ = ["Pattern", "Soups", "Stability", "World", "load", "observe", "pattern", "soups", "until_stable"]

# Imported on first use, so that `gpulife --help` does not wait for numpy.
_HOMES = {
    "Pattern": "api.pattern",
    "World": "api.world",
    "load": "api.loading",
    "pattern": "api.pattern",
    "observe": "analysis.series",
    "Soups": "analysis.ensembles",
    "soups": "analysis.ensembles",
    "Stability": "analysis.stability",
    "until_stable": "analysis.stability",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpulife' has no attribute {name!r}")
    return getattr(_import_module(f"gpulife.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
