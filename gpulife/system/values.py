"""Sizes, densities, counts and times, as people type them."""

import re
from decimal import Decimal, InvalidOperation

from gpulife.errors import InputError, quote

_HIGHEST_POWER = 4096  # of two, in a count

_SIDE = r"([0-9][0-9_]{0,24})([km]?)"
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20}
_PER_HOUR = {"": 3600, "h": 1, "m": 60, "min": 60, "s": 3600, "ms": 3_600_000, "us": 3_600_000_000}


def parse_size(text: str, flag: str = "--size", examples: str = "4096, 64k or 40x30") -> tuple[int, int]:
    match = re.fullmatch(rf"{_SIDE}(?:\s*[x\u00d7]\s*{_SIDE})?", text.strip().lower())
    if match is None:
        raise InputError(f"{flag} must be a side or WIDTHxHEIGHT, such as {examples}, not {quote(text)}.")
    width = int(match[1].replace("_", "")) * _UNITS[match[2]]
    return width, int(match[3].replace("_", "")) * _UNITS[match[4]] if match[3] else width


def parse_density(text: str) -> float:
    digits = text.strip().removesuffix("%")
    whole = 100 if digits != text.strip() else 1
    number = _number(digits)
    if number is None or not 0 <= number <= whole:
        raise InputError(f"--density must be from 0 to 1, or a percentage such as 30%, not {quote(text)}.")
    return float(number / whole)


def parse_count(text: str, flag: str = "-g", least: int = 0) -> int:
    number = _number(text)
    if power := re.fullmatch(r"([0-9]{1,4})\s*(?:\^|\*\*)\s*([0-9]{1,4})", text.strip()):
        number = Decimal(int(power[1]) ** int(power[2]))
    if number is None or not least <= number <= 2**_HIGHEST_POWER or number != number.to_integral_value():
        raise InputError(
            f"{flag} must be a whole number from {least} to 2^{_HIGHEST_POWER}, such as 1000, 1e6 or 2^40, "
            f"not {quote(text)}."
        )
    return int(number)


def parse_memory(text: str) -> int:
    """Return bytes. A bare number is refused, since bgolly's would be megabytes."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*([kmgt])(?:i?b)?", text.strip().lower())
    if match is None:
        raise InputError(f"--memory must be a size with a unit, such as 500M or 2G, not {quote(text)}.")
    return int(Decimal(match[1]) * 1024 ** (1 + "kmgt".index(match[2])))


def parse_interval(text: str, flag: str = "--interval", examples: str = "150ms or 2s") -> float:
    """Return seconds. A bare number other than 0 is refused, since its unit could only be guessed."""
    match = re.fullmatch(r"(.*?)\s*(us|ms|s|min|m|h|)", text.strip().lower(), re.DOTALL)
    number = _number(match[1]) if match else None
    if not match or number is None or (number and not match[2]):
        raise InputError(f"{flag} must have a unit, as in {examples}, or be 0; not {quote(text)}.")
    return float(number) / (_PER_HOUR[match[2]] / 3600)


def parse_zoom(text: str) -> float:
    numbers = [_number(part) for part in text.strip().lower().removesuffix("px").split("/")]
    pixels, cells, *others = [*numbers, Decimal(1)]
    if pixels is None or cells is None or len(others) > 1 or not float(cells):
        raise InputError(f"--zoom must be the pixels for each cell, such as 20 or 1/64, not {quote(text)}.")
    return float(pixels) / float(cells)


def parse_whole(text: str, flag: str) -> int:
    """Return a whole number of any sign. Whatever uses it checks its range."""
    if not re.fullmatch("[-+]?[0-9](_?[0-9]){0,40}", text.strip()):
        raise InputError(f"{flag} must be a whole number, not {quote(text)}.")
    return int(text)


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
