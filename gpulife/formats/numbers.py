"""Lines of whole numbers, read and written an array at a time."""

import re

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.errors import quote
from gpulife.formats.text import Text


class LineForm:
    """What every line of a block must be, unless it is empty."""

    def __init__(self, form: str, description: str) -> None:
        self._other = re.compile(rf"^(?! *+(?:(?:{form}) *)?$).+", re.MULTILINE)
        self._description = description

    def check(self, text: Text, first_line: int, block: str) -> None:
        if block.strip() and (found := self._other.search(block)):
            cause = f"Expected {self._description}, not {quote(found[0].strip())}."
            if found.end() == len(block):
                cause += " The file may be cut short."
            raise text.error(first_line + block.count("\n", 0, found.start()), cause)


def parse_numbers(block: str, columns: int) -> Numbers:
    """The block must have been checked."""
    numbers = np.fromstring(block, np.int64, sep=" ") if block.strip() else np.empty(0, np.int64)
    return numbers.reshape(-1, columns)


def spell_rows(numbers: Numbers) -> bytes:
    remaining = abs(numbers)
    digits = len(str(remaining.max(initial=0)))
    text = np.zeros((*numbers.shape, digits + 2), np.uint8)  # zeros are then squeezed out
    text[..., 0] = (numbers < 0) * np.uint8(ord("-"))
    for place in range(digits):
        higher = remaining // 10
        text[..., digits - place] = (remaining - 10 * higher + ord("0")) * ((remaining > 0) | (place == 0))
        remaining = higher
    text[..., -1] = ord(" ")
    text[:, -1, -1] = ord("\n")
    return text.tobytes().translate(None, b"\0")
