"""Tell a text file's format from its first lines, and read up to its cells."""

import re
from collections.abc import Iterable

from gpulife.errors import InputError, quote
from gpulife.formats import apgcode
from gpulife.formats.header import (
    LIFE_105,
    LIFE_106,
    MACROCELL,
    PLAINTEXT,
    RLE,
    RLE_HEADER,
    Header,
    check_comments,
)
from gpulife.formats.text import Text, tidied

_MOST_TITLE_LINES = 100

_MACROCELL_MARK = re.compile(r"\[M2\]", re.IGNORECASE)
_LIFE_MARK = re.compile(r"#Life\s*1\.0([56])", re.IGNORECASE)
_BLOCK_MARK = re.compile(r"#P(\s|$)", re.IGNORECASE)
# As pasted where line breaks are lost.
_HEADER_THEN_CELLS = re.compile(
    r"(x ?= ?[0-9]+, ?y ?= ?[0-9]+(?:, ?rule ?= ?\S++)?) ++(?=[0-9boA-X.$ ]+[$!])", re.IGNORECASE
)
# A first line of cells, where there is no header. The first is sure even if a header comes later.
_SURELY_RLE = re.compile(r"(?=.*[$!]|.{50})(?=[^!]*[0-9$])(?=[^!]*[boAO$])[0-9boABO.$ ]+(!.*)?$|[bo]+!$")
_BARE_RLE = re.compile(r"(?![A-Z][a-z]+!?$)(?=[^!]*[0-9$bB]|.*!)(?=[^!]*[boAO$*])[0-9boABO.$*xy ]+(!.*)?$")
_PICTURE_ROW = re.compile(r"[.Oo*X ]+$")
_COORDINATES = re.compile(r"[+-]?[0-9]+[ ,]+[+-]?[0-9]+$")
_TITLE = re.compile(r"(?![.*])(?!.*[=$])(?=.*[^\W\d_oO])")
_BEFORE_FORUM_TAG = re.compile(r"^(?!\s*[#!]).+?(?=\[code\])", re.IGNORECASE)
_OTHER_FORMATS = {"#MCell": "an MCell file", "@RULE": "a rule table", "<": "a web page or other markup"}


def read_header(text: Text) -> Header:
    """Leaves `text` at the first line of cells."""
    raw = [_BEFORE_FORUM_TAG.sub("", line) if "[" in line else line for line in _first_lines(text)]
    lines = [tidied(line).strip() for line in raw]
    form, start = _identify(text, lines)
    header = Header(text, form)
    for number, line in enumerate(lines[:start], 1):
        if form == RLE and header.size is None and RLE_HEADER.match(line):
            header.take_size_and_rule(number, line)
        elif line.startswith(("#", "!")) and not _LIFE_MARK.match(line):
            header.take_comment(number, line)
    rest = "".join(raw[start:])
    if form == RLE and header.size is None and (one_line := _HEADER_THEN_CELLS.match(tidied(rest).lstrip())):
        header.take_size_and_rule(start + 1, one_line[1])
        rest = one_line.string[one_line.end() :]
    text.put_back(rest)
    return header


def _first_lines(text: Text) -> list[str]:
    """All the comments at the top, and enough other lines to see past a title."""
    lines: list[str] = []
    others = characters = 0
    while others < _MOST_TITLE_LINES and (raw := text.readline()):
        line = tidied(raw).strip()
        if _is_remark(line):
            raw = text.finish_line(raw) if line else raw
            characters += len(raw)
            check_comments(text, len(lines) + 1, len(lines) - others, characters)
        else:
            others += 1 if raw.endswith("\n") else _MOST_TITLE_LINES  # too long for a title, perhaps endless
        if lines and not lines[-1].endswith("\n"):
            lines[-1] += raw
        else:
            lines.append(raw)
    return lines


def _is_remark(line: str) -> bool:
    return not line or line.startswith(("#", "!"))


def _identify(text: Text, lines: list[str]) -> tuple[str, int]:
    """The format, and the index of the line at which its reader starts."""
    end = len(lines)
    others = [index for index, line in enumerate(lines) if not _is_remark(line)]

    def first(form: re.Pattern[str], indices: Iterable[int] = range(end)) -> int:
        return next((index for index in indices if form.match(lines[index])), end)

    def first_other(after: int) -> int:
        return next((index for index in others if index > after), end)

    macrocell, header, life = first(_MACROCELL_MARK), first(RLE_HEADER), first(_LIFE_MARK)
    if first(_SURELY_RLE, others[:1]) < min(macrocell, header, life):
        return RLE, others[0]
    if macrocell < header:
        return MACROCELL, first_other(macrocell)
    if header < end:
        if _HEADER_THEN_CELLS.match(lines[header]):
            return RLE, header
        return RLE, next((index for index in range(header + 1, end) if lines[index][:1] not in "#"), end)
    if life < end:
        if re.search(r"\s-?[0-9]+\s+-?[0-9]+$|[.*]{2}$", lines[life][-50:]):
            raise text.error(life + 1, "Cells follow on the first line: the file has lost its line breaks.")
        start = first_other(life)
        is_list = _COORDINATES.match(lines[start]) if start < end else False
        if is_list or (lines[life].endswith("6") and first(_PICTURE_ROW, range(start, end)[:1]) == end):
            return LIFE_106, start
        return LIFE_105, min(start, first(_BLOCK_MARK, range(life, end)))
    form, start = _identify_unmarked(text, lines, others)
    if form == PLAINTEXT and (block := first(_BLOCK_MARK, range(start))) < end:
        return LIFE_105, block
    return form, start


def _identify_unmarked(text: Text, lines: list[str], others: list[int]) -> tuple[str, int]:
    """By the first line that could be cells. Only plain words above it are a title: all else is damage."""
    for mark, kind in _OTHER_FORMATS.items():
        if next(filter(None, lines), "").startswith(mark):
            raise InputError(f"{text.name} is {kind}, which cannot be read. Save the pattern as RLE.")
    if not others:
        raise InputError(f"{text.name} holds no pattern: it is empty or all comments.")
    forms = {RLE: _BARE_RLE, PLAINTEXT: _PICTURE_ROW, LIFE_106: _COORDINATES, apgcode.NAME: apgcode.FORM}
    has_comments = any(line.startswith("!") for line in lines)
    blamed = others[0]
    for index in others:
        if form := next((name for name, form in forms.items() if form.match(lines[index])), None):
            if index != others[0] and not any(line.startswith("!") for line in lines[others[0] : index]):
                text.notice(others[0] + 1, f"{quote(lines[others[0]])} is taken as a title, not as cells.")
            return form, index
        if not _TITLE.match(lines[index]) or _is_damaged_row(lines[index]):
            if has_comments or _is_damaged_row(lines[index]):  # its reader can name the character
                return PLAINTEXT, index
            blamed = index
            break
    expected = "an RLE header such as 'x = 3, y = 3', or cells in another format"
    raise text.error(blamed + 1, f"Expected {expected}, not {quote(lines[blamed])}.")


def _is_damaged_row(line: str) -> bool:
    return line[0] in ".*O" and 2 * sum(map(line.count, ".*O")) >= len(line)
