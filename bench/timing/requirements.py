"""Find what a measurement needs, or raise an error that says why it must be skipped."""

from importlib import import_module
from importlib.resources import files
from typing import Any

from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.device import Device
from gpulife.backends.selection import Hardware


class MissingError(Exception):
    """A program or package is not installed, so whatever needs it is skipped."""


def broken(what: str, complaint: str) -> MissingError:
    """Return the error for something that is installed but does not work."""
    return MissingError(f"{what}: {' '.join(complaint.split())[:200]}")


def optional_module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingError(f"{error}. pip install '.[bench]' brings it") from None


def first_gpu() -> Device:
    """Return the GPU that the cuda back end runs on, or raise UnavailableError."""
    backend = Hardware("cuda").backend("cuda")
    assert isinstance(backend, CudaBackend)
    return backend.gpu


def source_text(name: str) -> str:
    """Read a C or CUDA file, named by its path under bench/."""
    return (files("bench") / name).read_text()
