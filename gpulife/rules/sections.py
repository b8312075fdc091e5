"""The lines of a rule file, sorted into its sections, and errors that name the line."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from gpulife.cells.layers import MOST_STATES
from gpulife.errors import InputError, quote

Line = tuple[int, str]  # its number, and its text without a comment or the spaces round it

MOST_LINES = 1 << 20

_SECTION = re.compile(r"@(\w*)\s*(.*)")
_FROM_PASTING = re.compile(r"\[/?code\]|[\u200b\ufeff\x1a]", re.IGNORECASE)


class LineError(InputError):
    """Its message starts with a line's number, and wants a file's name before that."""


def lines_in(text: str) -> list[str]:
    """Return a text's lines, without a forum's tags and the invisible marks that pasting adds."""
    lines = re.split(r"\r\n?|\n", _FROM_PASTING.sub("", text), maxsplit=MOST_LINES)
    if len(lines) > MOST_LINES:
        raise InputError(f"A rule file must have fewer than {MOST_LINES:,} lines.")
    return lines


@lru_cache(maxsize=2)
def sections_of(text: str) -> dict[str, list[Line]]:
    """Return each section's lines that say something. Of two sections with one name, the first counts."""
    sections: dict[str, list[Line]] = {}
    lines: list[Line] = []
    for number, whole in enumerate(lines_in(text), 1):
        line = whole.partition("#")[0].strip()
        if mark := _SECTION.fullmatch(line):
            sections.setdefault(mark[1].upper(), lines := [(number, mark[2])])
        elif line:
            lines.append((number, line))
    return sections


@contextlib.contextmanager
def reporting_lines(lines: Iterable[Line]) -> Iterator[Iterator[str]]:
    """Give the texts of a section's lines after its mark. An error gets the number of the latest."""
    rest = iter(lines)
    latest, _ = next(rest)

    def texts() -> Iterator[str]:
        nonlocal latest
        for number, text in rest:
            latest = number
            yield text

    try:
        yield texts()
    except InputError as error:
        raise LineError(f"line {latest}: {error}") from None


def number_in(word: str, what: str, low: int, high: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", word) or not low <= int(word) <= high:
        raise InputError(f"{what} must be a number from {low} to {high:,}, not {quote(word)}.")
    return int(word)


def state_count(word: str) -> int:
    return number_in(word, "The number of states", 2, MOST_STATES)
