"""Conway's Life and its relatives, on NVIDIA GPUs or the CPU's vector units."""

import sys as _sys
from importlib import import_module as _import_module
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING as _TYPE_CHECKING

from gpulife.cells import geometry as _geometry
from gpulife.system import forks as _forks  # noqa: F401  # before anything that a fork could interrupt
from gpulife.system.packages import __version__ as __version__

if _TYPE_CHECKING:
    from gpulife.analysis.identification import Identification
    from gpulife.analysis.soups import Soups
    from gpulife.analysis.stability import Stability
    from gpulife.api.analysis import observe, soups, until_stable
    from gpulife.api.arrays import step
    from gpulife.api.pattern import Pattern, pattern
    from gpulife.api.run import RunResult, run
    from gpulife.api.search import SearchResult, search
    from gpulife.api.world import World, load

__all__ = [
    "Identification",
    "Pattern",
    "RunResult",
    "SearchResult",
    "Soups",
    "Stability",
    "World",
    "load",
    "observe",
    "pattern",
    "run",
    "search",
    "soups",
    "step",
    "until_stable",
]


class _OldModule(_ModuleType):
    def __getattr__(self, name: str) -> object:
        if name not in ("Pattern", "Bitmap", "Runs", "Quadtree"):
            raise AttributeError(name)
        return getattr(_import_module("gpulife.api.old_pickles"), name)


# Where the first release's pickles of a bounding box and of a pattern look for their classes.
_sys.modules["gpulife.geometry"] = _geometry
for _name in ("bitmap", "patterns", "patterns.pattern", "patterns.runs", "patterns.quadtree"):
    _sys.modules[f"gpulife.{_name}"] = _OldModule(f"gpulife.{_name}")

# Imported on first use, so that `gpulife --help` does not wait for numpy.
_HOMES = {
    "step": "arrays",
    "Identification": "analysis",
    **dict.fromkeys(("World", "load", "_unpickle_world"), "world"),
    **dict.fromkeys(("Pattern", "pattern", "_unpickle_pattern"), "pattern"),
    **dict.fromkeys(("RunResult", "run"), "run"),
    **dict.fromkeys(("SearchResult", "search"), "search"),
    **dict.fromkeys(("Soups", "Stability", "observe", "soups", "until_stable"), "analysis"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpulife' has no attribute {name!r}")
    return globals().setdefault(name, getattr(_import_module(f"gpulife.api.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
