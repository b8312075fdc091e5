"""Read run-length encoded patterns, as Golly and LifeWiki write them and as people paste them."""

import re
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from gpulife.errors import InputError, notices, quote
from gpulife.formats.records import Source, centred
from gpulife.geometry import Box, enclosing
from gpulife.memory import require_host_memory
from gpulife.patterns.pattern import Pattern, Piece
from gpulife.patterns.runs import Runs

_CHUNK = 1 << 16  # characters; small enough that a chunk's arrays stay in cache
_CHUNKS_PER_MEMORY_CHECK = 256
_COUNT_DIGITS = 12
_FARTHEST = 1 << 60
_MOST_TITLE_LINES = 100

_DIGIT, _DEAD, _ALIVE, _NEW_ROW, _INVALID = range(5)
_KINDS = np.full(256, _INVALID, np.uint8)
for _kind, _characters in ((_DIGIT, b"0123456789"), (_DEAD, b"bB."), (_ALIVE, b"oOA"), (_NEW_ROW, b"$")):
    _KINDS[list(_characters)] = _kind

_HEADER = re.compile(
    r"x\s*=\s*([0-9]{1,18})[\s,]*y\s*=\s*([0-9]{1,18})[\s,]*(?:rule\s*=\s*(.*?)[\s,]*)?", re.IGNORECASE
)
# As pasted where line breaks are lost.
_HEADER_THEN_CELLS = re.compile(
    r"(x ?= ?[0-9]+, ?y ?= ?[0-9]+(?:, ?rule ?= ?\S+)?) +(?=[0-9boA.$ ]+[$!])", re.IGNORECASE
)
_FORUM_TAG = re.compile(r"\[/?code\]", re.IGNORECASE)
_INVISIBLE = re.compile("[\\s\u200b\ufeff\x1a]")
# A first line of cells, where there is no header. It must not match a title or a row of plaintext.
_BARE_DATA = re.compile(r"(?=.*[$!]|.{50})(?=[^!]*[0-9$])(?=[^!]*[boAO$])[0-9boABO.$ \t]+(!.*)?|[bo]+!")
_OTHER_FORMATS = {
    r"#Life 1\.0[56]": "Life 1.05 or 1.06",
    r"\[M2\]": "macrocell",
    r"!|[.O*]+$": "plaintext (.cells)",
}


@dataclass
class _Preamble:
    size: tuple[int, int] | None = None
    position: tuple[int, int] | None = None
    generation: int = 0
    rule: str | None = None
    rule_line: int = 0


def read(text: TextIO, name: str) -> Source:
    return _Reader(text, name).read()


class _Reader:
    def __init__(self, text: TextIO, name: str) -> None:
        self._text, self._name = text, name
        self._line = self._last_line = 1  # the latter: of the last line with a header or cells
        self._x = self._y = 0

    def read(self) -> Source:
        preamble, first_data = self._read_preamble()
        pieces = self._read_cells(first_data, rows=preamble.size[1] if preamble.size else 0)
        frame = enclosing(piece.box for piece in pieces) or Box(0, 0, 0, 0)
        left, top = preamble.position or centred(
            *preamble.size or (frame.x + frame.width, frame.y + frame.height)
        )
        return Source(
            self._name,
            Pattern(frame, pieces),
            (left + frame.x, top + frame.y),
            preamble.generation,
            rule=preamble.rule,
            rule_line=preamble.rule_line,
        )

    def _error(self, cause: str, lines_on: int = 0) -> InputError:
        return InputError(f"{self._name}, line {self._line + lines_on}: {cause}")

    def _skip_rest_of_line(self, seen: str) -> None:
        while seen and not seen.endswith("\n"):
            seen = self._text.readline(_CHUNK)

    def _read_preamble(self) -> tuple[_Preamble, str]:
        """Read up to the cells. With no header, their first line has been read too, and is returned."""
        preamble = _Preamble()
        titles: list[
            InputError
        ] = []  # text above a header is a title; with no header after it, it is a fault
        while len(titles) < _MOST_TITLE_LINES and (raw := self._text.readline(_CHUNK)):
            line = _FORUM_TAG.sub("", raw).replace("\ufeff", "").strip()
            other_format = next((name for mark, name in _OTHER_FORMATS.items() if re.match(mark, line)), None)
            if other_format:
                titles.append(self._error(f"This is {other_format}, and only RLE and .npy can be read."))
            elif line.startswith("#"):
                self._read_comment(line, preamble)
            elif re.match(r"x\s*=", line, re.IGNORECASE):
                if one_line := _HEADER_THEN_CELLS.match(line):
                    self._read_header(one_line[1], preamble)
                    return preamble, line[one_line.end() :] + "\n" * raw.endswith("\n")
                self._read_header(line, preamble)
                return preamble, self._read_comments_below_header(preamble)
            elif not titles and _BARE_DATA.fullmatch(line):
                return preamble, raw
            elif line:
                titles.append(
                    self._error(f"Expected an RLE header such as 'x = 3, y = 3', not {quote(line)}.")
                )
                if len(raw) == _CHUNK:  # too long for a title, and perhaps endless
                    break
            self._skip_rest_of_line(raw)
            self._line += 1
        raise (
            titles[0]
            if titles
            else InputError(f"{self._name} holds no pattern: it is empty or all comments.")
        )

    def _read_comments_below_header(self, preamble: _Preamble) -> str:
        """They can hold the rule too. Returns the first line of cells."""
        self._last_line = self._line
        while True:
            raw = self._text.readline(_CHUNK)
            self._line += 1
            if not raw or raw.strip()[:1] not in ("", "#"):
                return raw
            self._read_comment(raw.strip(), preamble)
            self._skip_rest_of_line(raw)

    def _read_comment(self, line: str, preamble: _Preamble) -> None:
        if re.match(r"#r\s", line):
            preamble.rule, preamble.rule_line = line[2:].strip(), self._line
        elif line.upper().startswith("#CXRLE"):
            for key in re.finditer(r"\b(pos|gen)\s*=\s*", line, re.IGNORECASE):
                is_position = key[1].lower() == "pos"
                form = (
                    r"([+-]?[0-9]{1,30})\s*,\s*([+-]?[0-9]{1,30})" if is_position else r"([0-9][0-9,]{0,99})"
                )
                value = re.match(form + r"(\s|$)", line[key.end() :])
                if value is None:
                    raise self._error(f"Expected a line such as '#CXRLE Pos=-5,7 Gen=10', not {quote(line)}.")
                if is_position:
                    preamble.position = int(value[1]), int(value[2])
                else:
                    preamble.generation = int(value[1].replace(",", ""))

    def _read_header(self, line: str, preamble: _Preamble) -> None:
        # The length is checked first because the pattern backtracks over runs of spaces.
        header = _HEADER.fullmatch(" ".join(line.split())) if len(line) < 1000 else None
        if header is None:
            raise self._error(f"Expected a header such as 'x = 3, y = 3, rule = B3/S23', not {quote(line)}.")
        preamble.size = int(header[1]), int(header[2])
        if header[3]:
            preamble.rule, preamble.rule_line = header[3], self._line

    def _read_cells(self, chunk: str, rows: int) -> list[Piece]:
        pieces: list[Piece] = []
        count, chunks, ends_line = b"", 0, False  # a count can be split between chunks
        while chunk := self._without_comments(chunk + self._text.read(_CHUNK)):
            chunk, end_mark, _ = chunk.partition("!")
            data = count + self._significant_bytes(chunk)
            tokens = data.rstrip(b"0123456789")
            count = data[len(tokens) :]
            if len(count) > _COUNT_DIGITS:
                raise self._long_count(chunk)
            if tokens and (runs := self._runs(tokens, chunk)):
                pieces += [runs] if runs.is_smaller_than_packed() else runs.bitmaps()
            if end_mark:
                return pieces
            if chunk.strip():
                self._last_line = self._line + chunk.rstrip().count("\n")
            self._line += chunk.count("\n")
            chunk, chunks, ends_line = "", chunks + 1, chunk[-1] in "\n "
            if chunks % _CHUNKS_PER_MEMORY_CHECK == 0:
                most_growth = 12 * _CHUNK * _CHUNKS_PER_MEMORY_CHECK
                require_host_memory(f"Reading more of {self._name}", most_growth, "The pattern is too large.")
        self._line = self._last_line
        if count or (rows and not pieces):
            raise self._error(
                f"The file is cut short: it ends {'inside a run' if count else 'before any cells'}."
            )
        if self._y + 1 < rows or not ends_line:
            # Files do lack their !, so this may be whole.
            short = f"has {self._y + 1} of its {rows} rows" if self._y + 1 < rows else "stops inside a line"
            doubt = f"The file may be cut short: it has no final !, and {short}."
            notices.warning("%s", self._error(doubt))
        return pieces

    def _without_comments(self, chunk: str) -> str:
        """Comments and forum tags become a space, so that lines are still counted."""
        last_line = chunk[chunk.rfind("\n") + 1 :]
        if "[" in last_line and "#" not in last_line:
            chunk += self._text.read(len("/code]"))
        if "#" in chunk[chunk.rfind("\n") + 1 :]:
            self._skip_rest_of_line(chunk)
            chunk += "\n"
        if "#" in chunk:
            chunk = re.sub(r"#.*", " ", chunk)
        return _FORUM_TAG.sub(" ", chunk) if "[" in chunk else chunk

    @staticmethod
    def _significant_bytes(chunk: str) -> bytes:
        if not chunk.isascii():
            chunk = _INVISIBLE.sub("", chunk)
        return chunk.encode(errors="replace").translate(None, b" \t\n\v\f\x1a\x1c\x1d\x1e\x1f")

    def _runs(self, tokens: bytes, chunk: str) -> Runs:
        """The live runs of some whole tokens, read from where the last ones ended."""
        characters = np.frombuffer(tokens, np.uint8)
        kinds = _KINDS.take(characters)
        if kinds.max() == _INVALID:
            raise self._invalid_character(chunk)
        tags = np.flatnonzero(kinds != _DIGIT)
        kinds, digits = kinds[tags], np.diff(tags, prepend=-1) - 1
        if digits.max() > _COUNT_DIGITS:
            raise self._long_count(chunk)
        counts = np.zeros(len(tags), np.int64)
        counted = np.flatnonzero(digits > 0)
        for place in range(digits.max()):
            counts[counted] += (characters[tags[counted] - 1 - place].astype(np.int64) - ord("0")) * 10**place
            counted = counted[digits[counted] > place + 1]
        np.maximum(counts, 1, out=counts)

        # Row ends cut the tokens into stretches, each with its own y and its own zero of x.
        row_ends = np.flatnonzero(kinds == _NEW_ROW)
        travelled = np.cumsum(counts)
        zeros = np.concatenate(([-self._x], travelled[row_ends]))
        rows = self._y + np.concatenate(([0], np.cumsum(counts[row_ends])))
        alive = np.flatnonzero(kinds == _ALIVE)
        runs_per_stretch = np.diff(np.searchsorted(alive, row_ends), prepend=0, append=len(alive))
        ends = travelled[alive] - np.repeat(zeros, runs_per_stretch)

        self._x, self._y = int(travelled[-1] - zeros[-1]), int(rows[-1])
        if max(self._x, self._y) > _FARTHEST:
            raise self._error("The pattern is more than 2^60 cells across.")
        return Runs(np.repeat(rows, runs_per_stretch), ends - counts[alive], ends)

    def _invalid_character(self, chunk: str) -> InputError:
        index = next(
            i
            for i, character in enumerate(chunk)
            if _INVALID in _KINDS[list(self._significant_bytes(character))]
        )
        hint = " Patterns with more than two states are not supported." if "C" <= chunk[index] <= "X" else ""
        return self._error(
            f"{quote(chunk[index])} is not RLE: expected a count, b, o, $ or !.{hint}",
            chunk.count("\n", 0, index),
        )

    def _long_count(self, chunk: str) -> InputError:
        count = re.search(rf"(?:[0-9]\s*){{{_COUNT_DIGITS + 1}}}", chunk)
        lines_on = chunk.count("\n", 0, count.start()) if count else 0
        return self._error(f"A run's count has more than {_COUNT_DIGITS} digits.", lines_on)
