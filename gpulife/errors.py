"""The failures that gpulife explains in a sentence. Each is also the built-in error that a caller expects."""

import logging
import numbers
import operator
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

# For what the user should know but that stops nothing. The name is public.
notices = logging.getLogger("gpulife")

_LARGEST_FLOAT_COUNT = 1e18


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


class UnsupportedError(EngineError):
    """A back end does not do that kind of work. Another one may."""


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "..."


def abridged(number: int, separator: str = "") -> str:
    """Spell a whole number in full or, if it has over 20 digits, as a power of ten."""
    return format(number, separator) if abs(number) < 10**20 else f"{Decimal(number):.6e}"


def either(words: Sequence[str]) -> str:
    """Join words as in "a, b or c"."""
    return " or ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def quote(text: object) -> str:
    """Show a user's text in a message: quoted, shortened, and with control characters escaped."""
    return repr(shorten(str(text), 60))


def quote_path(path: object) -> str:
    """Show a path in a message: whole, and on Windows without doubled backslashes."""
    text = str(path)
    return f"'{text}'" if text.isprintable() else repr(text)


def whole_number(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    """Return `value` as an int, or raise an error that names the argument and its range."""
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"The {name} must be a whole number, not {quote(value)}.") from None
    if low is not None and number < low:
        raise InputError(f"The {name} must be at least {low:,}, not {number:,}.")
    if high is not None and number > high:
        raise InputError(f"The {name} must be at most {high:,}, not {number:,}.")
    return number


def generation_count(
    value: Any, name: str = "number of generations", low: int = 0, high: int | None = None
) -> int:
    """Do as `whole_number` does, but also take a whole float such as 1e6, as the command line does."""
    if type(value) is int and value >= low and (high is None or value <= high):  # a step can take under 1 us
        return value
    if (
        isinstance(value, numbers.Real)
        and not isinstance(value, numbers.Rational)
        and float(value).is_integer()
    ):
        if float(value) > _LARGEST_FLOAT_COUNT:
            raise InputError(f"The {name} must be an int if it is over 1e18, since {value} may not be exact.")
        value = int(float(value))
    return whole_number(name, value, low, high)
