"""The failures that gpulife explains in a sentence. Each is also the built-in error that a caller expects."""

import logging

# For what the user should know but that stops nothing. The name is public.
notices = logging.getLogger("gpulife")


class GpulifeError(Exception):
    """A failure whose message is written for the user."""


class InputError(GpulifeError, ValueError):
    """An argument or a file is wrong."""


class TooLargeError(GpulifeError, MemoryError):
    """The job does not fit in memory. Raised before anything is allocated."""


class EngineError(GpulifeError, RuntimeError):
    """An engine failed."""


class UnavailableError(EngineError):
    """This machine lacks something that an engine needs."""


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "..."


def quote(text: object, limit: int = 60) -> str:
    """Show a user's text in a message: quoted, shortened, and with control characters escaped."""
    return repr(shorten(str(text), limit))


def quote_path(path: object) -> str:
    """The same for a path, which is shown whole, and on Windows without doubled backslashes."""
    text = str(path)
    return f"'{text}'" if text.isprintable() else repr(text)
