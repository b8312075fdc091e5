"""Text in any common encoding, read a line or a block at a time, and lines of whole numbers."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.errors import InputError, notices, quote
from gpulife.system.resources import require_host_memory

LONGEST_LINE = 1 << 24
_CHUNK = 1 << 17  # characters; small enough that a block's arrays stay in cache
_CHARACTERS_PER_MEMORY_CHECK = 1 << 24
_MOST_BYTES_PER_CHARACTER = 12
_LONGEST_WORD = 40

_FORUM_TAG = re.compile(r"\[/?code\]", re.IGNORECASE)
FORUM_END = re.compile(r"^[^#!\n\[]*+(?:\[code\][^#!\n\[]*+)?\[/code\]", re.IGNORECASE | re.MULTILINE)
_ODD_SPACE = re.compile(r"[^\S\t\n]")
_INVISIBLE = re.compile("[\u200b\ufeff\x1a]")


class TooManyWordsError(InputError):
    """A line, or all of a file's comments, past the limit on length."""


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Decode bytes that are not UTF-8. Old pattern files spell their authors' names in Latin-1."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("gpulife-1252", _as_windows_1252)


def tidied(text: str, keeps_tabs: bool = False) -> str:
    """Return the text without what pasting adds, and with every kind of space a plain one."""
    if "[" in text:
        text = _FORUM_TAG.sub("", text)
    if not text.isascii() or any(control in text for control in "\v\f\x1a"):
        text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))
    return text if keeps_tabs else text.replace("\t", " ")


def numbered_matches(form: re.Pattern[str], line: int, block: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each match in a block with its line's number, given that of the block's first line."""
    counted_to = 0
    for match in form.finditer(block) if block.strip() else ():
        line, counted_to = line + block.count("\n", counted_to, match.start()), match.start()
        yield line, match


class Text:
    def __init__(self, file: BinaryIO, start: bytes, name: str, states: int | None) -> None:
        """Choose the encoding by `start`, which is a copy of the file's first few bytes."""
        self._stream = io.TextIOWrapper(file, json.detect_encoding(start), "gpulife-1252")
        self._unread = io.StringIO()
        self._said = set[str]()
        self.name = name
        self.states = states or 2  # of the rule that was asked for, if one was
        self.is_for_two_states = states == 2
        self.line = 1  # the one in which the next character lies

    def error(self, line: int, cause: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.name}, line {line}: {cause}")

    def notice(self, line: int, doubt: str) -> None:
        notices.warning("%s", self.error(line, doubt))

    def notice_once(self, line: int, doubt: str) -> None:
        if doubt not in self._said:
            self._said.add(doubt)
            self.notice(line, doubt)

    def rest_of_word(self) -> str:
        """Read on to the next separator, if one is near."""
        word = ""
        while len(word) < _LONGEST_WORD and word[-1:] not in [*",; \t\n"] and (more := self.read(1)):
            word += more
        return word

    def readline(self, limit: int | None = None) -> str:
        """Read to the end of the line, or about a block of it if it is longer."""
        limit = limit or _CHUNK
        text = self._unread.readline(limit)
        if not text.endswith("\n"):
            text += self._stream.readline(limit - len(text))
        self.line += text.endswith("\n")
        return text

    def finish_line(self, begun: str) -> str:
        """Return `begun` with whatever is left of its last line."""
        if begun.endswith("\n"):
            return begun
        rest = self.readline(LONGEST_LINE + 1)
        if len(rest) > LONGEST_LINE:
            cause = f"The line has more than {LONGEST_LINE:,} characters."
            raise self.error(self.line, cause, TooManyWordsError)
        return begun + rest

    def read(self, count: int) -> str:
        text = self._unread.read(count) or self._stream.read(count)
        self.line += text.count("\n")
        return text

    def put_back(self, text: str) -> None:
        self._unread = io.StringIO(text + self._unread.read())
        self.line -= text.count("\n")

    def blocks(self, long_lines: bool = False, keeps_tabs: bool = False) -> Iterator[tuple[int, str]]:
        """Yield the rest of the file in tidied blocks, each with its first line's number.

        A block is whole lines. With `long_lines` it may end inside one, though not inside a # comment.
        """
        unchecked = 0
        while True:
            line, block = self.line, self.read(_CHUNK)
            if not block:
                return
            last_line = block[block.rfind("\n") + 1 :]
            if not long_lines or "#" in last_line or "[" in last_line:
                block = self.finish_line(block)
            if (unchecked := unchecked + len(block)) > _CHARACTERS_PER_MEMORY_CHECK:
                growth = _MOST_BYTES_PER_CHARACTER * _CHARACTERS_PER_MEMORY_CHECK
                require_host_memory(f"Reading more of {self.name}", growth, "The pattern is too large.")
                unchecked = 0
            if "[" in block and (end := FORUM_END.search(block)):
                yield line, tidied(block[: end.end()], keeps_tabs) + "\n"
                if (block[end.end() :] + self.read(_CHUNK)).strip():
                    self.notice(line + block.count("\n", 0, end.end()), "What follows [/code] is ignored.")
                return
            yield line, tidied(block, keeps_tabs)


class LineForm:
    """The form that every line of a block must have, unless it is empty."""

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
    """Return the numbers of a block that has passed a `LineForm`'s check, as rows."""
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
