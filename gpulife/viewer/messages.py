"""The one line that the viewer has to say to the user. Any thread may set it or read it."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator

from gpulife.errors import notices

_SECONDS, _LETTERS_A_SECOND = 3, 20


class Messages:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake, self._shown = wake, ("", 0.0)  # and until when
        self._gathered: list[str] | None = None
        self.logs_notices = True  # as well as showing them

    @property
    def text(self) -> str:
        text, until = self._shown
        return text if time.perf_counter() < until else ""

    def say(self, text: str, lasting: bool = False) -> None:
        seconds = math.inf if lasting else _SECONDS + len(text) / _LETTERS_A_SECOND
        self._shown = text, time.perf_counter() + seconds
        self._wake()

    @contextlib.contextmanager
    def showing_notices(self) -> Iterator[None]:
        """Show this thread's notices as messages, since nobody is looking at the terminal."""
        thread = threading.current_thread()

        def divert(record: logging.LogRecord) -> bool:
            if threading.current_thread() is not thread:
                return True
            (self.say if self._gathered is None else self._gathered.append)(record.getMessage())
            return self.logs_notices and self._gathered is None

        notices.addFilter(divert)
        try:
            yield
        finally:
            notices.removeFilter(divert)

    @contextlib.contextmanager
    def gathering_notices(self) -> Iterator[list[str]]:
        """Hold those notices back, for a command to put in its own message."""
        self._gathered = gathered = list[str]()
        try:
            yield gathered
        finally:
            self._gathered = None
