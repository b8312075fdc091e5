"""Plaintext (.cells): a picture in . and O, or in any two characters. It has no rule or position."""

from functools import partial
from typing import BinaryIO

import numpy as np

from gpulife.cells.geometry import Box, bands
from gpulife.cells.run_lengths import Runs
from gpulife.formats.boards import (
    BINARY,
    COMMENT,
    DOTS,
    ROW,
    Board,
    Lines,
    PictureReader,
    Translator,
    board_at,
    lines_of,
    read_rows,
    rule_and_grid_loss,
    width_limit,
)
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import PLAINTEXT, Header
from gpulife.formats.protocol import TextFormat, Writer
from gpulife.formats.records import Export, Source
from gpulife.formats.text import LONGEST_LINE, Text


def probe(head: Head, start: int) -> Claim | None:
    if (board := board_at(head, start, _characters, may_have_gaps=True)) and _is_picture(head, board):
        alphabet = board.alphabet
        read = partial(_read, board)
        return Claim(PLAINTEXT, read, board.start, not board.is_whole, alphabet.doubt, None, alphabet.symbols)
    line, has_comments = head[start], any(each.startswith("!") for each in head.lines)
    is_mostly_cells = line[:1] in ".*O" and 2 * sum(map(line.count, ".*O")) >= len(line)
    if line and (is_mostly_cells or (has_comments and not head.is_words(start))):
        return Claim(PLAINTEXT, partial(_read, None), start, is_damaged=True)
    return None


def _is_picture(head: Head, board: Board) -> bool:
    """Tell a picture from a matrix of 0 and 1, and from a short word of only two letters."""
    if ROW.match(head[board.start]):
        return True
    if board.alphabet == BINARY and any("0" in row for row in board.rows):
        return False
    is_sure = not board.alphabet.is_guess and (board.is_whole or len(board.alphabet.symbols) == 2)
    return is_sure or len(board.rows) > 1


def _characters(line: str) -> str:
    return line.replace("\t", " ").replace("\ufe0f", "")  # the second only asks for an emoji's colours


def _read(board: Board | None, text: Text, header: Header) -> Source:
    reader, translator = PictureReader(text), board and Translator(text, header, board, _characters)

    def decode(number: int, block: str) -> tuple[Runs, Lines]:
        if translator and translator.alphabet != DOTS:
            return reader.read(number, "\n".join(translator.rows(number, lines_of(block))) + "\n")
        return reader.read(number, header.without_comments(number, block, COMMENT, "#"))

    return read_rows(text, header, decode)


def write(file: BinaryIO, export: Export) -> None:
    file.write(export.notes.encoded("!Name: ", "!Author: ", "! "))
    for band in bands(export.bounding_box() or Box(0, 0, 1, 1), LONGEST_LINE):
        lines = np.full((band.height, band.width + 1), ord("\n"), np.uint8)
        lines[:, :-1] = export.read(band).unpack() * np.uint8(ord("O") - ord(".")) + np.uint8(ord("."))
        file.write(lines.data)


_limit = partial(width_limit, LONGEST_LINE)
_WRITER = Writer((".cells",), write, holds_notes=True, is_dense=True, limit=_limit, loss=rule_and_grid_loss)
FORMAT = TextFormat(probe=probe, writer=_WRITER)
