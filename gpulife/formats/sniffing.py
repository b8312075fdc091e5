"""Ask each text format whether a file is its own, and read it as the one that claims it.

A line that could be cells is never dropped silently. This module sees to that above the cells, and each
reader does among them.
"""

import re

from gpulife.errors import InputError, quote
from gpulife.formats import apgcode, dblife, life105, life106, macrocell_reader, matrix, plaintext, rle_reader
from gpulife.formats.head import Claim, Head, is_comment
from gpulife.formats.header import LIFE_MARK, Header
from gpulife.formats.records import Source
from gpulife.formats.text import Text

# In both lists, the first claim wins. These formats have a line that names them, such as RLE's header.
_BY_MARK = (rle_reader, macrocell_reader, life106, life105, dblife)
# These can be told from their cells alone.
_BY_CELLS = (life106, matrix, dblife, rle_reader, plaintext, apgcode)

_SIZE = re.compile(r"([1-9][0-9]{0,9})(?:(?: *[,;x] *| +)([1-9][0-9]{0,9}))?[ ,;]*", re.IGNORECASE)
_OTHER_FORMATS = {
    "#MCell": "an MCell file",
    "@RULE": "a rule table",
    r"<[!?]?\w.*[> ]": "a web page or other markup",
}


def read_text(text: Text) -> Source:
    head = Head(text)
    marked = next(filter(None, (each.probe_mark(head) for each in _BY_MARK)), None)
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
    return [claim for each in _BY_CELLS if (claim := each.probe(head, start))]


def _claim_by_cells(text: Text, head: Head) -> Claim:
    """Only words and a board's size may lie above the cells. Anything else there is damage."""
    for mark, kind in _OTHER_FORMATS.items():
        if re.match(mark, next(filter(None, head.lines), "")):
            raise InputError(f"{text.name} is {kind}, which cannot be read. Save the pattern as RLE.")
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
    expected = "an RLE header such as 'x = 3, y = 3', or cells in another format"
    raise text.error(blamed + 1, f"Expected {expected}, not {quote(head[blamed])}.")


def _say_what_is_dropped(text: Text, head: Head, start: int, is_marked: bool) -> None:
    """Where a mark or a ! comment shows where the pattern begins, plain words above it need no notice."""
    dropped = [index for index in head.others if index < start]
    if dropped and (is_marked or any(line.startswith("!") for line in head.lines[dropped[-1] : start])):
        dropped = [index for index in dropped if _SIZE.fullmatch(head[index]) or _claims(head, index)]
    if dropped:
        line, more = head[dropped[0]], len(dropped) - 1
        role = "the board's size" if _SIZE.fullmatch(line) else "a title"
        others = f" The same goes for {more} more, up to line {dropped[-1] + 1}." * bool(more)
        text.notice(dropped[0] + 1, f"{quote(line)} is taken as {role}, not as cells.{others}")
