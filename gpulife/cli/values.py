"""Sizes, densities and counts, as people type them."""

import re
from decimal import Decimal, InvalidOperation

from gpulife.errors import InputError, quote

MAX_GENERATIONS = 10**18

_SIDE = r"([0-9][0-9_]{0,24})([km]?)"
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20}


def parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(rf"{_SIDE}(?:\s*[x\u00d7]\s*{_SIDE})?", text.strip().lower())
    if match is None:
        raise InputError(
            f"--size must be a side or WIDTHxHEIGHT, such as 4096, 64k or 40x30, not {quote(text)}."
        )
    width = int(match[1].replace("_", "")) * _UNITS[match[2]]
    return width, int(match[3].replace("_", "")) * _UNITS[match[4]] if match[3] else width


def parse_density(text: str) -> float:
    digits = text.strip().removesuffix("%")
    whole = 100 if digits != text.strip() else 1
    number = _number(digits)
    if number is None or not 0 <= number <= whole:
        raise InputError(f"--density must be from 0 to 1, or a percentage such as 30%, not {quote(text)}.")
    return float(number / whole)


def parse_generations(text: str) -> int:
    number = _number(text)
    if number is None or not 0 <= number <= MAX_GENERATIONS or number != number.to_integral_value():
        raise InputError(f"-g must be a whole number from 0 to 1e18, such as 1000 or 1e6, not {quote(text)}.")
    return int(number)


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
