"""A matrix (.csv): a row on each line, of 0 and 1 or two other symbols, with one separator between cells."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import BinaryIO

import numpy as np

from gpulife.cells.geometry import bands
from gpulife.cells.run_lengths import Runs
from gpulife.errors import InputError
from gpulife.formats import life106
from gpulife.formats.boards import (
    BINARY,
    Board,
    Lines,
    NotACellError,
    PictureReader,
    Split,
    Translator,
    board_at,
    lines_of,
    read_rows,
    rule_and_grid_loss,
    width_limit,
)
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import Header
from gpulife.formats.protocol import TextFormat, Writer
from gpulife.formats.records import Export, Source, states_loss, surface_loss
from gpulife.formats.text import LONGEST_LINE, Text

NAME = "matrix"
_WIDEST = LONGEST_LINE // 2

# Semicolons and tabs come first, since a spreadsheet that uses them may write 1,0 for one.
SEPARATORS = (";", "\t", ",", " ", "")
_ZERO_OR_ONE = re.compile(r"(?:\+?(1)|[+-]?0)(?:\.0*)?(?:e[+-]?0+)?|(true)|false", re.IGNORECASE)
_NUMBER = re.compile(r"[-+.0-9][-+.0-9eE]*(?<=[0-9])")
_BRACKETED = re.compile(r"[\[ \t]*\[([^\[\]]*)\][\], \t]*")  # as Python and numpy print a row


def probe(head: Head, start: int) -> Claim | None:
    claims = [claim for separator in SEPARATORS if (claim := _claim(head, start, separator))]
    return min(claims, key=lambda claim: claim.is_damaged, default=None)


def _claim(head: Head, start: int, separator: str) -> Claim | None:
    line = head.untrimmed(start)
    names = column_names(line, separator)
    has_labels = names[:1] == [""]
    split = partial(_split, separator, has_labels)
    board = board_at(head, head.next_other(start) if names else start, split)
    if board and _is_matrix(head, board, separator):
        rows, picture = head.rows(board.start), _as_picture(head, board, separator)
        if any("##" in row or "!!" in row for row in picture):  # a row that `board_at` took for a comment
            return None
        doubt = board.alphabet.doubt
        if has_labels:
            doubt = "The first column has no name, so it is taken as the rows' labels, not as cells."
        elif len(picture) > 1 and len(set(map(len, picture))) == 1 and " " in "".join(board.rows):
            doubt = f"{separator!r} is read as a separator. If this is a picture, use O and a dot."
        elif rows and all(map(life106.COORDINATES.match, rows)):
            doubt = "These are read as rows of two cells. If they are x and y, put '#Life 1.06' above them."
        # A first line such as 10 could be cells, or could give the width of the rest.
        widths = {len(row) for row in board.rows[1:]}
        is_sized = widths != {len(board.rows[0])} and {head[start]} == set(map(str, widths))
        width = len(board.rows[0].rstrip()) if board.alphabet == BINARY and board.is_whole else None
        read, symbols = partial(_read, board, split), board.alphabet.symbols
        return Claim(NAME, read, board.start, is_sized or not board.is_whole, doubt, width, symbols)
    if _is_damaged_row(line, separator):
        return Claim(NAME, partial(_read, Board(start, [""], BINARY, False), split), start, is_damaged=True)
    return None


def _as_picture(head: Head, board: Board, separator: str) -> list[str]:
    """Return the board's lines if they have a comma or a semicolon and just one other character."""
    lines = [head[index] for index in head.body(board.start) if head[index]]
    return lines if separator in (",", ";") and len(set().union(*lines)) == 2 else []


def _is_damaged_row(line: str, separator: str) -> bool:
    if not separator:
        return line.strip().isdecimal()
    fields = [field for each in line.split(separator) if (field := each.strip(' "'))]
    is_mostly_cells = 2 * sum(bool(_ZERO_OR_ONE.fullmatch(field)) for field in fields) > len(fields)
    return len(fields) > 2 and (is_mostly_cells or all(map(_NUMBER.fullmatch, fields)))


def column_names(line: str, separator: str) -> list[str]:
    """Return the fields of a heading that pandas or R has written, or nothing for any other line."""
    names = [name.strip(' "') for name in line.split(separator)] if separator.strip(" ") else []
    numbers = [name.lstrip("VX") for name in names[names[:1] == [""] :]]
    is_counting = any(numbers == [str(first + n) for n in range(len(numbers))] for first in (0, 1))
    is_plainly_names = len(numbers) == 2 and names != numbers  # a bare 0,1 may be cells
    return names if is_counting and (len(numbers) > 2 or is_plainly_names) else []


def _is_matrix(head: Head, board: Board, separator: str) -> bool:
    """Tell a matrix from a picture that has the separator as one of its two characters, and from words."""
    alphabet, widths = board.alphabet, set(map(len, board.rows))
    if not separator:
        return alphabet == BINARY and " " not in "".join(board.rows) and not _is_uneven(head, board)
    if widths == {1} or (len(board.rows) == 1 and alphabet != BINARY and not board.is_whole):
        return False
    symbols = set().union(*board.rows) - {" "}
    if len(symbols) > 1:
        return len(board.rows) > 1 or not alphabet.is_guess
    if separator == " ":
        return len(widths) == 1 and (alphabet == BINARY or not alphabet.live) and not _is_uneven(head, board)
    return len(widths) == 1 or alphabet == BINARY or separator == "\t"


def _is_uneven(head: Head, board: Board) -> bool:
    """Return whether indentation is all that could draw the dead cells."""
    lines = [head.raw[index] for index in head.body(board.start) if index in head.others]
    indents = {len(line) - len(line.lstrip()) for line in lines[: len(board.rows)]}
    return len(indents) > 1 and len(set().union(*board.rows)) == 1 and "[" not in lines[0]


def fields_of(separator: str, has_labels: bool, line: str) -> Sequence[str]:
    if "[" in line and (bracketed := _BRACKETED.fullmatch(line)):
        line = bracketed[1]
    if not separator:
        return line.strip()
    if separator in ";\t":
        line = line.replace(",", ".")
    fields = line.split() if separator == " " else line.split(separator) if line.strip(" ") else []
    return fields[has_labels:]


def _split(separator: str, has_labels: bool, line: str) -> str:
    fields = fields_of(separator, has_labels, line)
    return fields if isinstance(fields, str) else "".join(map(_cell, fields))


@lru_cache(maxsize=256)
def _cell(field: str) -> str:
    word = field.strip(' \t"\ufe0f')
    if len(word) <= 1:
        return word or " "
    if not (number := _ZERO_OR_ONE.fullmatch(word)):
        raise NotACellError(word)
    return "1" if number[1] or number[2] else "0"


def _read(board: Board, split: Split, text: Text, header: Header) -> Source:
    reader, translator = PictureReader(text), Translator(text, header, board, split)
    width, gap = None, None

    def checked(number: int, row: str) -> str:
        """Return a row with its dead cells as dots. An empty line is no row, and becomes a comment."""
        nonlocal width, gap
        if row in ("", "#"):
            gap = gap if row else gap or number
            return "#"
        if gap:
            text.notice_once(gap, "Empty lines are skipped, so the rows above and below are one board.")
        if width not in (None, len(row)):
            text.notice_once(number, "The rows differ in length. Each is filled up with dead cells.")
        if " " in row.strip() and "." in row:
            text.notice_once(number, "Some fields are empty. Each is read as a dead cell.")
        width = len(row)
        return (row.rstrip() if "." in row else row).replace(" ", ".")

    def decode(number: int, block: str) -> tuple[Runs, Lines]:
        rows = enumerate(translator.rows(number, lines_of(block)), number)
        return reader.read(number, "".join(f"{checked(*each)}\n" for each in rows))

    return read_rows(text, header, decode, keeps_tabs=True)


def write(file: BinaryIO, export: Export) -> None:
    box, states = export.whole_box(), export.rule.states
    # Two columns of whole numbers would be read back as each cell's x and y, and one as rows of digits.
    ending = ".0," if box.width == 2 or (box.width == 1 and states > 10) else ","
    size = len(f"{states - 1}{ending}")
    if box.width * size > LONGEST_LINE:
        raise InputError(
            f"With {states} states, a .csv file can be {LONGEST_LINE // size:,} cells wide. Use .npy."
        )
    fields = np.array([f"{state}{ending}".rjust(size, "\0") for state in range(states)], "S")
    for band in bands(box, LONGEST_LINE // size):
        cells = export.read(band).unpack()
        if states <= 10:  # adding a digit is several times faster than looking it up
            text = np.tile(fields[:1].view(np.uint8), cells.shape)
            text[:, ::size] += cells
        else:
            text = fields[cells].view(np.uint8)
        text[:, -1] = ord("\n")
        file.write(text.data if states <= 10 else text.tobytes().translate(None, b"\0"))


def _loss(export: Export) -> str | None:
    return surface_loss(export) or states_loss(export) or rule_and_grid_loss(export)


_limit = partial(width_limit, _WIDEST)
_WRITER = Writer(
    (".csv",), write, holds_states=True, is_dense=True, bytes_per_cell=2, limit=_limit, loss=_loss
)
FORMAT = TextFormat(probe=probe, writer=_WRITER)
