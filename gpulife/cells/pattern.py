"""Cells with no grid, rule or position, kept in whichever packed form they were read in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gpulife.cells.bitmap import Bitmap, Cells, Numbers
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.run_lengths import Runs
from gpulife.cells.spill import Spilled, SpillFile
from gpulife.cells.tiles import SIDE, Tiles, TileSet
from gpulife.cells.topology import FARTHEST
from gpulife.system.forks import cached_property
from gpulife.system.resources import require_array, require_host_memory

Piece = Bitmap | Runs | TileSet | Quadtree | Spilled
_WithStates = Bitmap | Runs | Quadtree | Spilled  # the cells of tiles are all in state 1

_MOST_BYTES_IN_MEMORY = 48 << 20
_BYTES_PER_TILE = 400


@dataclass(frozen=True, eq=False)
class PackedPattern:
    """The pieces lie inside the frame. Their boxes may overlap, but no live cell is in two of them."""

    frame: Box
    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "PackedPattern":
        """Gather pieces into the smallest frame around them. Those past a share of memory go to a file."""
        pieces = tuple(_within_memory(pieces))
        return cls(enclosing(piece.box for piece in pieces) or Box(0, 0, 0, 0), pieces)

    @property
    def width(self) -> int:
        return self.frame.width

    @property
    def height(self) -> int:
        return self.frame.height

    @property
    def population(self) -> int:
        return sum(piece.population() for piece in self.pieces)

    @cached_property
    def highest_state(self) -> int:
        """It is 1 for an empty pattern too."""
        return max(
            (piece.highest_state() for piece in self.pieces if isinstance(piece, _WithStates)), default=1
        )

    def to_numpy(self) -> Cells:
        require_array(self.width, self.height, "Leave it packed.")
        cells = np.zeros((self.height, self.width), np.uint8)
        for bitmap in self.bitmaps_at(0, 0):
            x, y, width, height = bitmap.box
            cells[y : y + height, x : x + width] |= bitmap.unpack()
        return cells

    def listed(self) -> tuple[Numbers, Numbers, Cells]:
        """Return each live cell's x and y from the frame's corner, and its state, in no particular order."""
        found = [np.empty((3, 0), np.int64)]
        for bitmap in self.bitmaps_at(0, 0):
            y, x = np.nonzero(cells := bitmap.unpack())
            found.append(np.stack((x + bitmap.box.x, y + bitmap.box.y, cells[y, x])))
        x, y, states = np.concatenate(found, axis=1)
        return x, y, states.astype(np.uint8)

    def bitmaps_at(self, x: int, y: int) -> Iterator[Bitmap]:
        """Yield bitmaps that together hold the live cells, with the frame's top-left corner at (x, y)."""
        for piece in self.pieces:
            for bitmap in (piece,) if isinstance(piece, Bitmap) else piece.bitmaps():
                yield bitmap.moved(x - self.frame.x, y - self.frame.y)

    def tiles_at(self, x: int, y: int, layer: int = 0) -> Iterator[Tiles]:
        """Yield one layer as tiles, at a cost that follows their number. A tile may come twice."""
        dx, dy = x - self.frame.x, y - self.frame.y
        for piece in self.pieces:
            if isinstance(piece, Bitmap):
                yield Tiles.of_bitmap(piece.layer(layer).moved(dx, dy))
            elif isinstance(piece, _WithStates):
                yield from piece.tiles(dx, dy, layer)
            elif not layer:
                yield from piece.tiles(dx, dy)

    @property
    def quadtree(self) -> Quadtree | None:
        """The one piece, if that is what it is. A quadtree never comes with others."""
        return next((piece for piece in self.pieces[:1] if isinstance(piece, Quadtree)), None)

    def suits_a_tree(self) -> bool:
        """Tell whether it has many states, or is a quadtree that is too wide for tiles or far smaller."""
        tree = self.quadtree
        return self.highest_state > 1 or (
            tree is not None
            and (max(self.width, self.height) > FARTHEST or tree.is_far_smaller_than_its_tiles())
        )

    def require_expandable(self) -> None:
        """Refuse runs that would have to become a vast number of tiles on their way to a tree."""
        if not self.quadtree:
            count = self.fewest_tiles()
            require_host_memory(
                f"Expanding {count:,} tiles", _BYTES_PER_TILE * count, "The pattern is too large."
            )

    def fewest_tiles(self) -> int:
        """Return a lower bound, so that a few bytes that describe a vast pattern can be refused at once."""
        sparse = (piece.fewest_tiles() for piece in self.pieces if not isinstance(piece, Bitmap))
        return max((self.population // SIDE**2, *sparse))


def _within_memory(pieces: Iterable[Piece]) -> Iterator[Piece]:
    size, spill_file = 0, None
    for piece in pieces:
        if isinstance(piece, Bitmap | Runs):
            size += piece.words.nbytes * len(piece.layers) if isinstance(piece, Bitmap) else 24 * len(piece)
        if size > _MOST_BYTES_IN_MEMORY and isinstance(piece, Bitmap | Runs):
            (spill_file := spill_file or SpillFile()).add(piece)
        else:
            yield piece
    if spill_file:
        yield spill_file.contents()
