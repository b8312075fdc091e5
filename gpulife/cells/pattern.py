"""Pattern: cells with no grid, rule or position."""

from collections.abc import Iterable, Iterator

import numpy as np

from gpulife.cells.bitmap import Bitmap, Cells
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.run_lengths import Runs
from gpulife.cells.spill import Spilled, SpillFile
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.system.resources import require_array

Piece = Bitmap | Runs | Quadtree | Spilled

_MOST_BYTES_IN_MEMORY = 48 << 20


class Pattern:
    """An immutable rectangle of cells. Get one from `gpulife.pattern`, and give it to `World.place`."""

    _frame: Box
    _pieces: tuple[Piece, ...]

    def __init__(self, *arguments: object) -> None:
        raise TypeError("Get a Pattern from gpulife.pattern(name). World.place takes an array as it is.")

    def __repr__(self) -> str:
        return f"<Pattern {self.width}x{self.height}, {self.population:,} cells>"

    @property
    def width(self) -> int:
        return self._frame.width

    @property
    def height(self) -> int:
        return self._frame.height

    @property
    def population(self) -> int:
        return sum(piece.population() for piece in self._pieces)

    def to_numpy(self) -> Cells:
        """The cells as a new uint8 array, indexed [row, column]."""
        require_array(self.width, self.height, "Leave it packed.")
        cells = np.zeros((self.height, self.width), np.uint8)
        for bitmap in bitmaps_at(self, 0, 0):
            x, y, width, height = bitmap.box
            cells[y : y + height, x : x + width] |= bitmap.unpack()
        return cells


def pattern_of(frame: Box, pieces: Iterable[Piece]) -> Pattern:
    """The pieces lie inside the frame. Their boxes may overlap, but no live cell is in two."""
    pattern = object.__new__(Pattern)
    pattern._frame, pattern._pieces = frame, tuple(pieces)
    return pattern


def framed(pieces: Iterable[Piece]) -> tuple[Pattern, Box]:
    """A pattern cut to the pieces' boxes, and where it lies among them."""
    pieces = tuple(_within_memory(pieces))
    frame = enclosing(piece.box for piece in pieces) or Box(0, 0, 0, 0)
    return pattern_of(frame, pieces), frame


def _within_memory(pieces: Iterable[Piece]) -> Iterator[Piece]:
    size, spill_file = 0, None
    for piece in pieces:
        if isinstance(piece, Bitmap | Runs):
            size += piece.words.nbytes if isinstance(piece, Bitmap) else 24 * len(piece)
        if size > _MOST_BYTES_IN_MEMORY and isinstance(piece, Bitmap | Runs):
            (spill_file := spill_file or SpillFile()).add(piece)
        else:
            yield piece
    if spill_file:
        yield spill_file.contents()


def bitmaps_at(pattern: Pattern, x: int, y: int) -> Iterator[Bitmap]:
    """Bitmaps that together hold the live cells, with the pattern's top-left corner at (x, y)."""
    for piece in pattern._pieces:
        for bitmap in (piece,) if isinstance(piece, Bitmap) else piece.bitmaps():
            yield bitmap.moved(x - pattern._frame.x, y - pattern._frame.y)


def tiles_at(pattern: Pattern, x: int, y: int) -> Iterator[Tiles]:
    """The same as tiles, at a cost that follows the live cells. A tile may come more than once."""
    dx, dy = x - pattern._frame.x, y - pattern._frame.y
    for piece in pattern._pieces:
        yield from (
            (Tiles.of_bitmap(piece.moved(dx, dy)),) if isinstance(piece, Bitmap) else piece.tiles(dx, dy)
        )


def fewest_tiles(pattern: Pattern) -> int:
    """A bound from below, so that a few bytes that describe a vast pattern can be refused at once."""
    sparse = (piece.fewest_tiles() for piece in pattern._pieces if not isinstance(piece, Bitmap))
    return max((pattern.population // SIDE**2, *sparse))
