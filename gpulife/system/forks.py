"""Keep a fork from copying a lock that another thread holds. In the child, nobody would ever release it."""

import contextlib
import functools
import os
import sys
import threading
import time
from types import FrameType
from typing import TYPE_CHECKING

# A fork waits for any thread that holds this. It goes round work that takes another library's locks.
NO_FORK = threading.RLock()

_SECONDS_BETWEEN_LOOKS = 0.005
_LONGEST_WAIT = 30  # seconds. The other thread may need a lock that some other library has taken for the fork


def _wait_until_safe() -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline and NO_FORK.acquire(timeout=_LONGEST_WAIT):
        if not any(map(_is_importing_for_us, _other_threads())):
            return
        NO_FORK.release()
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _release() -> None:
    with contextlib.suppress(RuntimeError):  # the wait was given up
        NO_FORK.release()


def _other_threads() -> list[FrameType]:
    frames = sys._current_frames()  # noqa: SLF001
    return [frame for thread, frame in frames.items() if thread != threading.get_ident()]


def _is_importing_for_us(frame: FrameType | None) -> bool:
    """Python locks a module while it loads, and both gpulife and numpy load much on first use."""
    is_importing = False
    while frame:
        if is_importing and str(frame.f_globals.get("__name__")).partition(".")[0] == "gpulife":
            return True
        is_importing |= frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        frame = frame.f_back
    return False


if hasattr(os, "register_at_fork"):
    # These lock themselves for a fork, and imports need them. What is registered last is called first.
    import concurrent.futures.thread  # noqa: F401
    import logging  # noqa: F401

    os.register_at_fork(before=_wait_until_safe, after_in_parent=_release, after_in_child=_release)

if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """The standard one, without the lock that Python 3.11 shares among all instances of a class."""

        lock = property(lambda self: contextlib.nullcontext(), lambda self, lock: None)
