"""What Ctrl-C means during a run."""

import contextlib
import signal
import time
from collections.abc import Iterator

from gpulife.signals import warnings_to_end


class Interruptions(contextlib.AbstractContextManager["Interruptions"]):
    """The first Ctrl-C stops the stepping and nothing else, so the results are kept. A second stops all."""

    # `timeout` and some launchers deliver one Ctrl-C twice: directly, and to the process group.
    _ECHO_SECONDS = 0.2

    def __init__(self, heeds_warnings: bool = False) -> None:
        """With `heeds_warnings`, SIGTERM and its kin are like a first Ctrl-C, however often they come."""
        self._numbers = [signal.SIGINT, *(warnings_to_end() if heeds_warnings else ())]
        self.count, self._first_at, self._stepping = 0, 0.0, False

    def __enter__(self) -> "Interruptions":
        self._previous = {number: signal.signal(number, self._handle) for number in self._numbers}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, previous in self._previous.items():
            signal.signal(number, signal.SIG_IGN if self.count else previous)

    @contextlib.contextmanager
    def stepping(self) -> Iterator[None]:
        self._stepping = True
        try:
            if self.count:
                raise KeyboardInterrupt
            yield
        finally:
            self._stepping = False

    def _handle(self, number: int, frame: object) -> None:
        if self.count and (number != signal.SIGINT or time.monotonic() - self._first_at < self._ECHO_SECONDS):
            return
        self.count, self._first_at = self.count + 1, time.monotonic()
        if self._stepping or self.count > 1:
            raise KeyboardInterrupt
