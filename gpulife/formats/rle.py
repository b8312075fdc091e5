"""RLE: run-length encoded cells, as Golly and LifeWiki write them and as people paste them.

A file that is written here opens in Golly with the same grid, position and generation.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np

from gpulife.cells.geometry import Box
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.errors import InputError, notices, quote
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import RLE, RLE_HEADER, Header
from gpulife.formats.protocol import TextFormat, Writer
from gpulife.formats.records import Export, Source, printable
from gpulife.formats.rle_tokens import (
    COUNT_DIGITS,
    INVALID,
    LETTERS,
    LINE_LENGTH,
    UNFINISHED,
    LongCountError,
    NoSuchStateError,
    code_table,
    decode,
    encode,
    split_states,
)
from gpulife.formats.text import Text, TooManyWordsError, numbered_matches, tidied
from gpulife.rules.finding import LARGEST_FILE, RuleContext
from gpulife.rules.grids import spell
from gpulife.rules.parsing import unstored_table, without_grid
from gpulife.rules.sections import lines_in

_FARTHEST = 1 << 60
_BLANKS = b" \n\x1c\x1d\x1e\x1f"
_WORDS = re.compile(r"\S.*")
_COMMENT_OR_END = re.compile(r"#.*|!")
_NO_STATE = re.compile(r"[p-y](?!\s*+[A-X])|y\s*+[P-X]")
_HIGHER_STATE = re.compile("[p-y][A-X]|[B-X]")
_HIGHER_LETTERS, _SURE_PREFIXES = frozenset("CDEFGHIJKLMNPQRSTUVWX"), frozenset("pqrstuvw")
_TELLING_LETTERS = _HIGHER_LETTERS | _SURE_PREFIXES | set("ABOo")
_RULE_MARK = re.compile(r"^ *(?:@RULE\b|(?i:@rule) +\S+ *$)", re.MULTILINE)
# As pasted where line breaks are lost.
_HEADER_THEN_CELLS = re.compile(
    r"(x ?= ?[0-9]+, ?y ?= ?[0-9]+(?:, ?rule ?= ?\S++)?) ++(?=[0-9boA-Xp-y.$ ]+[$!])", re.IGNORECASE
)
# A first line of cells, where there is no header. The first is sure even if a header comes later.
_SURELY_CELLS = re.compile(r"(?=.*[$!]|.{50})(?=[^!]*[0-9$])(?=[^!]*[boAO$])[0-9boABO.$ ]+(!.*)?$|[bo]+!$")
_LIKE_CELLS = re.compile(r"(?![A-Z][a-z]+!?$)(?=[^!]*[0-9$bB]|.*!)(?=[^!]*[boAO$*])[0-9boABO.$*xy ]+(!.*)?$")
_MISTYPED_CELLS = re.compile(r"(?=[^!]*\$)[0-9]*[bo][^\s!]*!$")
_LIKE_STATES = re.compile(r"(?=[^!]*[$!])(?=[^!]*[A-X])(?>[0-9.$ ]|[p-y]?[A-X])++(!.*)?")

# By state, from 0.
_TAGS = np.array([ord("."), *(ord("A") + state % LETTERS for state in range(MOST_STATES - 1))], np.uint8)
_PREFIXES = np.repeat(np.frombuffer(b"\0\0pqrstuvwxy", np.uint8), LETTERS)[LETTERS - 1 :]


class _Alphabet(NamedTuple):
    codes: bytes  # a table for `bytes.translate`
    ignored: bytes = _BLANKS


_TWO_STATES = _Alphabet(code_table(b"b.B", b"oAO*xy"))  # old files mark special cells with x and y
# A p before a state adds 24 to it, which keeps it odd or even.
_ODD_STATES = _Alphabet(code_table(b"b.BDFHJLNPRTVX", b"oACEGIKMOQSUW"), _BLANKS + b"p")
_MANY_STATES = _Alphabet(code_table(b"b.", b"o*", prefixes=b"pqrstuvwxy"))


def probe_mark(head: Head) -> Claim | None:
    if (header := head.first(RLE_HEADER, head.others)) == head.end:
        return None
    first = head.others[0]
    return Claim(RLE, _read, first) if _SURELY_CELLS.match(head[first]) else Claim(RLE, _read_header, header)


def probe(head: Head, start: int) -> Claim | None:
    """Claim cells with no header. Rows with no count, $ or !, and rows of dots and $, are pictures."""
    has_states = head.states > 2 or any(line.startswith("#r") for line in head.lines[:start])
    if has_states and _LIKE_STATES.fullmatch("".join(head.rows(start))):
        return Claim(RLE, _read, start)
    if not _LIKE_CELLS.match(line := head[start]):
        is_damaged = _MISTYPED_CELLS.match(line) or (
            "$" in line and line[-1] == "!" and _LIKE_STATES.fullmatch(line)
        )
        return Claim(RLE, _read, start, is_damaged=True) if is_damaged else None
    cells = "".join(head.rows(start))
    is_encoded = re.search("[1-9$!]", cells) and re.search("[bBoOA*!]", cells)
    return Claim(RLE, _read, start, doubt=head.doubt_if_picture(RLE)) if is_encoded else None


def _read_header(text: Text, header: Header) -> Source:
    number, line = text.line, tidied(text.readline()).lstrip()
    if one_line := _HEADER_THEN_CELLS.match(line):
        text.put_back(line[one_line.end() :])
    header.take_size_and_rule(number, one_line[1] if one_line else line.strip())
    return _read(text, header)


def _read(text: Text, header: Header) -> Source:
    reader = _Reader(text, header)
    pattern = PackedPattern.of(reader.read())
    context = RuleContext(text=reader.rule_text)
    if reader.too_many_states and not context.text_of(without_grid(header.rule or "")):
        raise reader.too_many_states
    x, y, width, height = pattern.frame
    if header.position:
        left, top = header.position
        source = replace(header.source(pattern), corner_on_plane=(left + x, top + y))
    else:
        source = header.source(pattern, header.size or (x + width, y + height))
    return replace(source, rule_context=context)


def _end_mark(block: str) -> int | None:
    marks = _COMMENT_OR_END.finditer(block) if "!" in block else ()
    return next((mark.start() for mark in marks if mark[0] == "!"), None)


class _Reader:
    def __init__(self, text: Text, header: Header) -> None:
        self._text, self._header = text, header
        self._line, self._block = text.line, ""
        self._x = self._y = 0
        self._first_row_lines: list[int] = []
        self._alphabet, self._letters = _TWO_STATES, set[str]()
        self.rule_text: str | None = None
        self.too_many_states: InputError | None = None

    def _choose_alphabet(self) -> None:
        """Choose late, since a #r line may follow the header, and the letters may show what they mean."""
        header = self._header
        if header.drops_annotations:
            self._alphabet = _ODD_STATES
        elif not header.may_have_two_states or self._shows_states():
            self._alphabet = _MANY_STATES
            is_first = not (header.has_states or self.too_many_states)
            if is_first and (found := _HIGHER_STATE.search(self._block)):
                cause = f"{quote(found[0])} is not b or o."
                self.too_many_states = header.too_many_states(self._line_of(found), cause)

    def _shows_states(self) -> bool:
        """Tell whether the letters so far are those of states. In a file in upper case, B and O are not."""
        self._letters |= {letter for letter in _TELLING_LETTERS if letter in self._block}
        letters = self._letters
        if letters & _HIGHER_LETTERS or (
            "A" in letters and (letters & _SURE_PREFIXES or self._text.states > 2)
        ):
            return True
        return "B" in letters and "o" not in letters and ("A" in letters or "O" not in letters)

    def read(self) -> Iterator[Piece]:
        has_cells = False
        count, last_line, ends_line = b"", max(1, self._text.line - 1), False  # blocks can split a count
        for first_line, block in self._text.blocks(long_lines=True):
            self._line, end = first_line, _end_mark(block)
            self._block = cells = self._header.without_comments(self._line, block[:end], mark=" ")
            self._choose_alphabet()
            data = count + cells.encode("ascii", "replace").translate(*self._alphabet)
            tokens = data.rstrip(UNFINISHED)
            count = data[len(tokens) :]
            if len(count.rstrip(UNFINISHED[10:])) > COUNT_DIGITS or len(count) > COUNT_DIGITS + 1:
                raise self._long_count() if max(count) < 10 else self._no_such_state()
            if tokens:
                yield from (pieces := self._decode(tokens))
                has_cells |= bool(pieces)
            self._header.has_walls |= self._alphabet is _ODD_STATES and "F" in cells
            if not self._y and len(self._first_row_lines) < 2:
                self._first_row_lines += [n for n, _ in numbered_matches(_WORDS, first_line, cells)]
            if end is not None:
                if max(count, default=0) >= 10:
                    raise self._no_such_state()
                self._doubt_joined_lines()
                self._text.put_back(block[end + 1 :])
                try:
                    self._read_afterword()
                except TooManyWordsError as error:
                    notices.warning("%s The rest is ignored.", error)
                return
            if written := len(cells.rstrip()):
                last_line = self._text.line - cells.count("\n", written)
            ends_line = cells[-1:] in "\n "
        self._judge_missing_end(last_line, bool(count), has_cells, ends_line)
        self._doubt_joined_lines()

    def _doubt_joined_lines(self) -> None:
        lines, size = sorted(set(self._first_row_lines)), self._header.size
        if not self._y and len(lines) > 1 and not (size and size[1] == 1):
            doubt = "There is no $, so the lines are joined into one row. If they are rows, end each with $."
            self._text.notice(lines[0], doubt)

    def _read_afterword(self) -> None:
        """Keep whatever follows the ! as comments, up to a rule file, which takes the rest."""
        blocks = self._text.blocks()
        for first_line, block in blocks:
            rule = _RULE_MARK.search(block) if "@" in block else None
            for number, line in numbered_matches(
                _WORDS, first_line, block[: rule.start()] if rule else block
            ):
                self._header.take_words(number, line[0])
                if RLE_HEADER.match(line[0]) or _SURELY_CELLS.match(line[0]):
                    self._text.notice_once(number, "Another pattern starts here. Only the first is read.")
            if rule:
                self._read_rule(block[rule.start() :], blocks)

    def _read_rule(self, start: str, blocks: Iterator[tuple[int, str]]) -> None:
        rule = io.StringIO()
        rule.write(start)
        for number, block in blocks:
            if rule.write(block) and rule.tell() > LARGEST_FILE:
                raise self._text.error(
                    number, f"The @RULE is larger than the limit of {LARGEST_FILE >> 20} MiB."
                )
        self.rule_text = rule.getvalue()

    def _judge_missing_end(self, line: int, in_a_run: bool, has_cells: bool, ends_line: bool) -> None:
        rows = self._header.size[1] if self._header.size else 0
        if in_a_run or (rows and not has_cells):
            where = "inside a run" if in_a_run else "before any cells"
            raise self._text.error(line, f"The file is cut short: it ends {where}.")
        if self._y + 1 < rows or not ends_line:  # files do lack their !, so this may be whole
            short = f"has {self._y + 1} of its {rows} rows" if self._y + 1 < rows else "stops inside a line"
            self._text.notice(line, f"The file may be cut short: it has no final !, and {short}.")

    def _decode(self, tokens: bytes) -> Sequence[Piece]:
        if INVALID in tokens:
            raise self._invalid_character()
        codes, states = np.frombuffer(tokens, np.uint8), None
        try:
            if self._alphabet is _MANY_STATES:
                codes, states = split_states(codes)
            pieces, self._x, self._y = decode(codes, self._x, self._y, states)
        except NoSuchStateError:
            raise self._no_such_state() from None
        except LongCountError:
            raise self._long_count() from None
        if max(self._x, self._y) > _FARTHEST:
            raise self._text.error(self._line, "The pattern is more than 2^60 cells across.")
        return pieces

    def _invalid_character(self) -> InputError:
        codes, ignored = self._alphabet
        valid = bytes(byte for byte, code in enumerate(codes) if code != INVALID) + ignored
        found = re.search(f"[^{re.escape(valid.decode())}]", self._block)
        assert found
        line, cause = self._line_of(found), f"{quote(found[0])} is not RLE: expected a count, b, o, $ or !."
        if self._alphabet is not _TWO_STATES and not self.too_many_states:
            cause = cause.replace("b, o", "a dot, a state's letters")
        return self._text.error(line, cause)

    def _no_such_state(self) -> InputError:
        found = _NO_STATE.search(self._block)
        cause = "A letter from p to y must have one from A to X after it, and the last state is yO."
        return self.too_many_states or self._text.error(self._line_of(found) if found else self._line, cause)

    def _long_count(self) -> InputError:
        found = re.search(rf"(?:[0-9]\s*){{{COUNT_DIGITS + 1}}}", self._block)
        line = self._line_of(found) if found else self._line
        return self._text.error(line, f"A run's count has more than {COUNT_DIGITS} digits.")

    def _line_of(self, found: re.Match[str]) -> int:
        return self._line + self._block.count("\n", 0, found.start())


def write(file: BinaryIO, export: Export) -> None:
    grid = export.grid
    left, top = export.corner
    box = export.bounding_box() or Box(-left, -top, 0, 0)
    generation = f" Gen={export.generation}" if export.generation else ""
    file.write(f"#CXRLE Pos={left + box.x},{top + box.y}{generation}\n".encode())
    file.write(export.notes.encoded("#N ", "#O ", "#C "))
    file.write(f"x = {box.width}, y = {box.height}, rule = {spell(export.rule, grid)}\n".encode())
    x, y, column = box.x, box.y, 0
    usual_tags = np.frombuffer(b"$bo" if export.rule.states == 2 else b"$.A", np.uint8)
    for runs in export.runs(box):
        # Each run is up to three tokens: rows down, dead cells across, live cells.
        down = np.diff(runs.y, prepend=y)
        across = runs.start - np.where(down, box.x, np.concatenate(([x], runs.end[:-1])))
        counts = np.stack((down, across, runs.end - runs.start), axis=1).ravel()
        needed = np.flatnonzero(counts > 0)
        tags, prefixes = np.tile(usual_tags, len(runs)), None
        if runs.states is not None and (highest := runs.highest_state()) > 1:
            tags[2::3] = _TAGS[runs.states]
            if highest > LETTERS:
                prefixes = np.outer(_PREFIXES[runs.states], np.array([0, 0, 1], np.uint8)).ravel()[needed]
        text, column = encode(counts[needed], tags[needed], column, prefixes)
        file.write(text.data)
        x, y = int(runs.end[-1]), int(runs.y[-1])
    file.write(b"!\n" if column < LINE_LENGTH else b"\n!\n")
    if table := unstored_table(export.rule):
        file.write(_appendix(table.text))


def _appendix(text: str) -> bytes:
    """Return a rule file as it follows the cells: from its @RULE on, and safe for terminals."""
    # A forum's tag would end the file, and `lines_in` can leave one as it takes out another.
    text = re.sub(r"(?i)\[(?=/?code)", "[ ", "\n".join(map(printable, lines_in(text))))
    mark = re.search(r"(?im)^ *@RULE\b", text)
    assert mark
    return f"\n@RULE{text[mark.end() :].rstrip()}\n".encode()


def as_text(export: Export) -> str:
    """Return RLE as people paste it, without the line that gives a position, unless it has a generation."""
    box = export.whole_box()
    if limit := _limit(box):
        raise InputError(f"The cells span {box.width}x{box.height}, but {limit}. Save them as .mc.")
    write(file := io.BytesIO(), export)
    text = file.getvalue().decode()
    return text if export.generation else text.partition("\n")[2]


def _limit(box: Box) -> str | None:
    fits = max(box.width, box.height) < 10**COUNT_DIGITS
    return None if fits else f"a count in RLE can have {COUNT_DIGITS} digits"


WRITER = Writer(
    (".rle",),
    write,
    holds_notes=True,
    holds_generation=True,
    holds_states=True,
    limit=_limit,
    spells_grid=True,
)
FORMAT = TextFormat(probe_mark, writer=WRITER)
WITHOUT_HEADER = TextFormat(probe=probe)  # it is listed apart, since other formats' cells can look like these
