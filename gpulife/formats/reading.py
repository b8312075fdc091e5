"""Find what a name stands for, and read it in the format that claims its content.

A line that could be cells is never dropped silently. This module sees to that above the cells, and each
reader does among them.
"""

import io
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from gpulife.cells.layers import MOST_STATES
from gpulife.errors import InputError, either, quote, quote_path
from gpulife.formats import apgcode, compression, soup_names
from gpulife.formats.catalogue import CATALOGUE, look_up, nearest_names
from gpulife.formats.head import Claim, Head, is_comment
from gpulife.formats.header import LIFE_MARK, Header
from gpulife.formats.records import Notes, PathLike, Source
from gpulife.formats.registry import BINARY_FORMATS, TEXT_FORMATS
from gpulife.formats.text import Text
from gpulife.rules.finding import RuleContext
from gpulife.rules.parsing import parse_rule

_OTHER_COMPRESSORS = (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_UNREADABLE = {
    (b"PK\x03\x04",): "a zip or .npz archive. Unpack it first",
    (compression.MAGIC,): "compressed with gzip twice. Unpack it first",
    _OTHER_COMPRESSORS: "compressed, but not with gzip. Unpack it first",
    (b"GIF87a", b"GIF89a", b"\xff\xd8\xff"): "a GIF or JPEG picture. Save it as a black and white PNG",
}

_SIZE = re.compile(r"([1-9][0-9]{0,9})(?:(?: *[,;x] *| +)([1-9][0-9]{0,9}))?[ ,;]*", re.IGNORECASE)
# No name is like these: several lines, an RLE header, RLE's cells, or one row of a picture.
_PATTERN_TEXT = re.compile(
    r"[^\n\r]*+[\n\r]\s*+\S|\s*+(x\s*+=|.*!\s*+$|(?=.*\$)[0-9boAB.$\s]++$|\.*+O[.O]*+\s*+$)"
    r"|(?=[^$].*\$)(?>[0-9.$\s]|[p-y]?[A-X])++$"
)
_UNREADABLE_TEXTS = {
    "@RULE": "a rule table, not a pattern. Give it as the rule",
    r"<[!?]?\w.*[> ]": "a web page or other markup, which cannot be read. Save the pattern as RLE",
}
_SCRIPT = re.compile(r"(local \w.*=|import \w|from [\w.]+ import )")


class MissingSourceError(InputError, FileNotFoundError):
    pass


def open_source(where: PathLike, rule: str | None = None) -> Source:
    """Read a file, standard input for "-", or else a built-in name, an apgcode, a soup or some text.

    `rule` is the one that the user gave. If it has many states, so may an array, a matrix or LifeHistory.
    """
    name = "standard input" if where == "-" else quote_path(os.fspath(where))
    if where == "-" and sys.stdin is None:
        raise InputError("Cannot read standard input: it is closed.")
    path = os.fspath(where) if os.path.isfile(where) else None  # noqa: PTH113 (it takes any text)
    folder = Path(path).absolute().parent if path and where != "-" else None
    states = _states_of(rule, folder)
    if isinstance(where, str) and not path and (source := _named(where, name, states)):
        return source
    try:
        # A Path would read "" as ".".
        with open(sys.stdin.fileno() if where == "-" else where, "rb", closefd=where != "-") as file:
            source = _read(file, name, path if folder else None, states)
        return replace(source, rule_context=source.rule_context._replace(folder=folder))
    except FileNotFoundError:
        nearest = either(nearest_names(Path(where).stem))
        advice = f"Did you mean {nearest}?" if nearest else "`gpulife patterns` lists the built-in ones."
        raise MissingSourceError(f"There is no file or built-in pattern named {name}. {advice}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None


def _states_of(rule: str | None, folder: Path | None) -> int | None:
    try:
        return None if rule is None else parse_rule(rule, RuleContext(folder)).states
    except InputError:  # it may be in the file itself. If not, whoever asked for it will say what is wrong
        return MOST_STATES


def open_text(text: str, name: str, states: int) -> Source:
    """Read a pattern's text, a built-in name, an apgcode or a soup. It is never taken for a file's path.

    `states` are those of the rule that it is wanted for.
    """
    word = text.strip()
    is_one_word = len(word.split(None, 1)) == 1 and not _PATTERN_TEXT.match(word)
    return (is_one_word and _named(word, name, states)) or _read_string(text, name, states)


def _read_string(text: str, name: str, states: int | None) -> Source:
    data = text.removesuffix("\n").encode(errors="replace") + b"\n"
    return _read_text(Text(io.BytesIO(data), data[:4], name, states))


def _named(word: str, name: str, states: int | None) -> Source | None:
    if known := look_up(word):
        entry = CATALOGUE[known]
        form, pattern, rule = "built-in", entry.pattern(), entry.rule
        notes = Notes(known, entry.discoverer, (entry.description,))
    elif apgcode.FORM.match(word):
        form, pattern, rule, notes = apgcode.NAME, apgcode.decode(word), None, Notes(word.lower())
    elif word.startswith(soup_names.PREFIX):
        form, pattern, rule, notes = soup_names.NAME, soup_names.decode(word), None, Notes(word)
    elif _PATTERN_TEXT.match(word):
        return _read_string(word, f"the text {quote(word)}", states)
    else:
        return None
    return Source(name, form, pattern, extent=(pattern.width, pattern.height), rule=rule, notes=notes)


def _read(file: BinaryIO, name: str, path: str | None, states: int | None) -> Source:
    start, file = compression.peek(file)
    if start.startswith(compression.MAGIC):
        (start, file), path = compression.peek(compression.expanded(file, name)), None
    for each in BINARY_FORMATS:
        if start.startswith(each.magic):
            return each.read(file, name, path, states or 2)
    for magics, kind in _UNREADABLE.items():
        if start.startswith(magics):
            raise InputError(f"{name} is {kind}.")
    return _read_text(Text(file, start, name, states))


def _read_text(text: Text) -> Source:
    head = Head(text)
    marked = next(filter(None, (each.probe_mark(head) for each in TEXT_FORMATS)), None)
    claim = marked or _claim_by_cells(text, head)
    header = Header(text, claim.format, claim.symbols)
    for number, line in enumerate(head.lines[: claim.start], 1):
        if line and is_comment(line) and not LIFE_MARK.match(line):
            header.take_comment(number, line)
    _say_what_is_dropped(text, head, claim.start, is_marked=bool(marked))
    if claim.doubt and not claim.is_damaged:
        text.notice(claim.start + 1, claim.doubt)
    text.put_back("".join(head.raw[claim.start :]))
    return claim.read(text, header)


def _claims(head: Head, start: int) -> list[Claim]:
    return [claim for each in TEXT_FORMATS if (claim := each.probe(head, start))]


def _claim_by_cells(text: Text, head: Head) -> Claim:
    """Find the format of an unmarked text. Only words and a size may lie above the cells."""
    for mark, kind in _UNREADABLE_TEXTS.items():
        if re.match(mark, next(filter(None, head.lines), "")):
            raise InputError(f"{text.name} is {kind}.")
    damaged, sizes, blamed = None, list[int](), head.next_other(-1)
    for start in (*head.others, head.end):
        claims = _claims(head, start)
        for claim in claims:
            if not claim.is_damaged and (not sizes or claim.width in (None, *sizes)):
                return claim
        damaged = damaged or next((claim for claim in claims if claim.is_damaged), None)
        size = _SIZE.fullmatch(head[start])
        if size and len(sizes := [*sizes, *map(int, filter(None, size.groups()))]) <= 2:
            continue
        if claims or not head.is_words(start):
            blamed = blamed if sizes or start == head.end else start
            break
    if damaged:
        return damaged
    if not head.others:
        raise InputError(f"{text.name} holds no pattern: it is empty or all comments.")
    if any(map(_SCRIPT.match, head.lines)):
        raise InputError(f"{text.name} is a Lua or Python script. Run it in Golly, and save its pattern.")
    expected = "an RLE header such as 'x = 3, y = 3', or cells in another format"
    raise text.error(blamed + 1, f"Expected {expected}, not {quote(head[blamed])}.")


def _say_what_is_dropped(text: Text, head: Head, start: int, is_marked: bool) -> None:
    """Give a notice of lines above the cells, unless they are words above a mark or a ! comment."""
    dropped = [index for index in head.others if index < start]
    if dropped and (is_marked or any(line.startswith("!") for line in head.lines[dropped[-1] : start])):
        dropped = [index for index in dropped if _SIZE.fullmatch(head[index]) or _claims(head, index)]
    if dropped:
        line, more = head[dropped[0]], len(dropped) - 1
        role = "the board's size" if _SIZE.fullmatch(line) else "a title"
        others = f" The same goes for {more} more, up to line {dropped[-1] + 1}." * bool(more)
        text.notice(dropped[0] + 1, f"{quote(line)} is taken as {role}, not as cells.{others}")
