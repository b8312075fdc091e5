"""What choosing an engine is like for grids, the plane and batches of soups alike."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeVar

from gpulife.cores import MAX_THREADS, usable_cores
from gpulife.errors import (
    EngineError,
    InputError,
    TooLargeError,
    UnavailableError,
    notices,
    quote,
    whole_number,
)

Opened = TypeVar("Opened")

ENGINES = ("cuda", "cpu", "numpy")


def checked_options(name: str, threads: int | None, device: int | None) -> tuple[int, int]:
    if name != "auto" and name not in ENGINES:
        raise InputError(f"The engine must be auto, cuda, cpu or numpy, not {quote(name)}.")
    return (
        usable_cores() if threads is None else whole_number("number of threads", threads, 1, MAX_THREADS),
        0 if device is None else whole_number("device", device, 0),
    )


@contextlib.contextmanager
def loading_llvmlite() -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError) as error:
        raise UnavailableError(f"llvmlite fails to load ({error}). Install it with pip.") from error


@cache
def notice_once(message: str) -> None:
    notices.warning("%s", message)


def unless_the_card_fails(open_it: Callable[[], Opened], if_too_large: str | None = None) -> Opened | None:
    """`if_too_large` is for a caller that tries again and again, and would give new figures each time."""
    try:
        return open_it()
    except (EngineError, TooLargeError) as error:
        notice_once(f"Not using a GPU: {(isinstance(error, TooLargeError) and if_too_large) or error}")
    return None
