"""Let a loop choose where Ctrl-C and its kin strike.

Raised just anywhere, their exceptions are lost inside a callback from C, or leave held a lock that the
simulation's thread needs.
"""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

# Open MPI's launcher kills a job within a second of any other signal, but passes SIGUSR1 on and waits.
_WARNINGS = ("SIGTERM", "SIGHUP", "SIGUSR1")
_NAMES = ("SIGINT", "SIGQUIT", *_WARNINGS)


def warnings_to_end() -> list[int]:
    """Return the signals that a scheduler or a closing terminal sends first, but for ignored ones."""
    numbers = [getattr(signal, name) for name in _WARNINGS if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


@contextlib.contextmanager
def deferred_signals(even_fatal: bool = False) -> Iterator[Callable[[], None]]:
    """Hold signals back, and give the block a function that runs the handlers of those that have come.

    With `even_fatal`, a signal that has no handler unwinds the block first, and then ends the process.
    """
    handlers: dict[int, Any] = {}
    pending: list[int] = []
    process = os.getpid()

    def note(number: int, frame: object) -> None:
        if os.getpid() == process:
            pending.append(number)
        else:  # another thread has forked, and in the child this block will never end
            signal.signal(number, handlers[number])
            signal.raise_signal(number)

    def deliver() -> None:
        if pending:
            if not callable(handler := handlers[number := pending[0]]):
                raise SystemExit(128 + number)
            pending.clear()  # some launchers send one Ctrl-C twice
            handler(number, None)

    if threading.current_thread() is threading.main_thread():
        for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
            if callable(handler := signal.getsignal(number)) or (even_fatal and handler == signal.SIG_DFL):
                handlers[number] = handler
    try:
        for number in handlers:
            signal.signal(number, note)
        yield deliver
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if pending:
            signal.raise_signal(pending[0])


class Interruptions(contextlib.AbstractContextManager["Interruptions"]):
    """The first Ctrl-C stops the stepping and nothing else, so the results are kept. A second stops all."""

    # `timeout` and some launchers deliver one Ctrl-C twice: directly, and to the process group.
    _ECHO_SECONDS = 0.2

    def __init__(self, heeds_warnings: bool = False, ends_process: bool = True) -> None:
        """With `heeds_warnings`, SIGTERM and its kin are like a first Ctrl-C, however often they come.

        With `ends_process`, the signals are ignored after an interrupted block, while it is reported.
        """
        self._heeds_warnings, self._ends_process = heeds_warnings, ends_process
        self.count, self._first, self._first_at, self._stepping = 0, 0, 0.0, False

    def __enter__(self) -> "Interruptions":
        numbers = [signal.SIGINT, *(warnings_to_end() if self._heeds_warnings else ())]
        is_main = threading.current_thread() is threading.main_thread()  # signals reach no other
        self._previous = {number: signal.signal(number, self._handle) for number in numbers if is_main}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, previous in self._previous.items():
            signal.signal(
                number, signal.SIG_IGN if self.count and self._ends_process else previous or signal.SIG_DFL
            )

    def pass_on(self) -> None:
        """Give the signal that interrupted the block, if one did, to the handler that it was kept from."""
        if self.count:
            signal.raise_signal(self._first)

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
        self.count, self._first, self._first_at = self.count + 1, self._first or number, time.monotonic()
        if self._stepping or self.count > 1:
            raise KeyboardInterrupt
