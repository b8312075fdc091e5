"""Patterns with a position: turning, mirroring, combining and comparing them.

That is done tile by tile or, if they are vast or far apart, on their quadtrees.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gpulife.cells import tree_algebra
from gpulife.cells.bitmap import Cells, Numbers, Words, distinct_rows
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.layers import layers_of
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE, Tiles, TileSet, united_squares
from gpulife.cells.topology import FARTHEST, Plane
from gpulife.cells.tree_algebra import OPERATIONS, Operation, tree_of
from gpulife.errors import InputError, abridged
from gpulife.system.resources import require_host_memory

_BYTES_PER_TILE = 5 * 8 * SIDE  # with the copies that an operation makes
_BYTES_PER_LISTED_CELL = 80
_TILES_AT_A_TIME = 1 << 12
_MOST_CELLS_TO_HASH = 1 << 22
_ADVICE = "Work on a part of it, or save it as .mc."


@dataclass(frozen=True, eq=False)
class PlacedPattern(PackedPattern):
    """A pattern whose frame is its bounding box, with its corner at (x, y). An empty one is at (0, 0)."""

    x: int = 0
    y: int = 0

    @classmethod
    def at(cls, pattern: PackedPattern, x: int = 0, y: int = 0) -> "PlacedPattern":
        return cls(pattern.frame, pattern.pieces, x, y) if pattern.width else cls(Box(0, 0, 0, 0), ())

    @classmethod
    def of_pieces(cls, pieces: Iterable[Piece], dx: int = 0, dy: int = 0) -> "PlacedPattern":
        """Take pieces, each cut to its own live cells, where they would lie if they were moved by so much."""
        pattern = PackedPattern.of(pieces)
        return cls.at(pattern, pattern.frame.x + dx, pattern.frame.y + dy)

    @classmethod
    def of_tiles(cls, tiles: Tiles, dx: int = 0, dy: int = 0) -> "PlacedPattern":
        """Take tiles, none of them empty, where they would lie if they were moved by so much."""
        return cls.of_pieces([TileSet(tiles)] if len(tiles) else [], dx, dy)

    @classmethod
    def of_cells(cls, x: Numbers, y: Numbers, states: Cells) -> "PlacedPattern":
        """Take a list of cells at different places. Any may be in state 0."""
        layers = [Tiles.of_words(x, y, (layer != 0).astype(np.uint64)) for layer in layers_of(states)]
        if len(layers) == 1:
            return cls.of_tiles(layers[0])
        return cls.of_tree(tree_algebra.tree_of_layers(([tiles] for tiles in layers), Forest()))

    @classmethod
    def of_tree(cls, tree: Quadtree) -> "PlacedPattern":
        return cls.of_pieces([tree] if tree.root else [])

    def tree(self) -> Quadtree:
        """Return the cells where they lie, in a forest of their own."""
        return tree_of(self, self.x, self.y, Forest())

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height)

    def shifted(self, dx: int, dy: int) -> "PlacedPattern":
        return replace(self, x=self.x + dx, y=self.y + dy) if self.width else self

    def tiles(self, x: int = 0, y: int = 0) -> Tiles:
        """Return the cells as tiles in reading order, with the box's corner at (x, y)."""
        if max(x + self.width, y + self.height) > 2 * FARTHEST:
            raise InputError("The cells span more than 2^62 rows or columns, which is too wide to work on.")
        _require_tiles(self.fewest_tiles())
        batches, count, checked = [], 0, 0
        for tiles in self.tiles_at(x, y):
            batches.append(tiles)
            if (count := count + len(tiles)) > 2 * checked:
                _require_tiles(checked := count)
        return united(batches)

    def mirrored(self, axis: Literal["x", "y"]) -> "PlacedPattern":
        """Take each cell's x to -x, or its y to -y."""
        if self.suits_a_tree():
            return self.of_tree(tree_algebra.mirrored(self.tree(), axis))
        tiles = self.tiles()
        # Reversing both the tiles and their insides takes a coordinate c to -1 - c.
        if axis == "y":
            return self.of_tiles(Tiles(tiles.x, ~tiles.y, tiles.rows[:, ::-1].copy()), self.x, 1 - self.y)
        rows = _rearranged(tiles, lambda cells: cells[:, :, ::-1])
        return self.of_tiles(Tiles(~tiles.x, tiles.y, rows), 1 - self.x, self.y)

    def transposed(self) -> "PlacedPattern":
        """Take each cell from (x, y) to (y, x)."""
        if self.suits_a_tree():
            return self.of_tree(tree_algebra.transposed(self.tree()))
        tiles = self.tiles()
        rows = _rearranged(tiles, lambda cells: cells.swapaxes(1, 2))
        return self.of_tiles(Tiles(tiles.y, tiles.x, rows), self.y, self.x)

    def turned(self, quarters: int) -> "PlacedPattern":
        """Turn the cells clockwise about the cell (0, 0)."""
        if quarters % 2:
            return self.transposed().mirrored("x" if quarters % 4 == 1 else "y")
        return self.mirrored("x").mirrored("y") if quarters % 4 else self

    def combined(self, other: "PlacedPattern", operation: Operation) -> "PlacedPattern":
        left, top, *size = enclosing(each.box for each in (self, other) if each.width) or self.box
        if max(size) > FARTHEST or self.suits_a_tree() or other.suits_a_tree():
            tree = tree_algebra.combined(self.tree(), other.tree(), operation)
            return self.of_tree(tree.copied_to(Forest()))  # without the nodes that were made on the way
        ours, theirs = (
            each.tiles(each.x - left, each.y - top) if each.width else Tiles.joined([])
            for each in (self, other)
        )
        return self.of_tiles(combined(ours, theirs, operation), left, top)

    def has_cells_of(self, other: "PlacedPattern") -> bool:
        if self.box != other.box or self.population != other.population:
            return False
        return self.pieces is other.pieces or not self.combined(other, "differ").width

    def digest(self) -> int:
        """Hash the cells and their position. A vast pattern is not expanded, but known by its figures."""
        figures, cells = (self.box, self.population), hashlib.blake2b(digest_size=8)
        if self.population <= _MOST_CELLS_TO_HASH and max(self.width, self.height) <= FARTHEST:
            tiles = self.tiles()
            for array in (tiles.x, tiles.y, tiles.rows):
                cells.update(array.tobytes())
        return hash((figures, int.from_bytes(cells.digest())))

    def offsets(self) -> Numbers:
        """Return rows of each live cell's x and y from the box's corner, in reading order."""
        count = self.population
        require_host_memory(f"A list of {count:,} cells", _BYTES_PER_LISTED_CELL * count, _ADVICE)
        return self.tiles().listed()

    def coordinates(self) -> Numbers:
        if not Plane().holds(self.box):
            raise InputError("The pattern reaches more than 2^61 cells from the origin. Shift it nearer.")
        return np.add(self.offsets(), (self.x, self.y), dtype=np.int64)


def united(batches: Iterable[Tiles]) -> Tiles:
    """Return the union of tiles that may share places or be empty, in reading order."""
    tiles = Tiles.joined(batches)
    tiles = Tiles(*united_squares(np.stack((tiles.x, tiles.y), axis=1), tiles.rows))
    return tiles[tiles.rows.any(axis=1)]


def combined(ours: Tiles, theirs: Tiles, operation: Operation) -> Tiles:
    """Combine two sets of tiles cell by cell. The result is in reading order, and has no empty tile."""
    both = [np.stack((tiles.x, tiles.y), axis=1) for tiles in (ours, theirs)]
    places, which = distinct_rows(np.concatenate(both))
    _require_tiles(len(places))
    rows = np.zeros((2, len(places), SIDE), np.uint64)
    rows[0, which[: len(ours)]], rows[1, which[len(ours) :]] = ours.rows, theirs.rows
    return _live(places, OPERATIONS[operation](*rows))


def _live(places: Numbers, rows: Words) -> Tiles:
    return Tiles(places[:, 0], places[:, 1], rows)[rows.any(axis=1)]


def _require_tiles(count: int) -> None:
    require_host_memory(f"Working on {abridged(count, ',')} tiles of cells", _BYTES_PER_TILE * count, _ADVICE)


def _rearranged(tiles: Tiles, move: Callable[[np.ndarray], np.ndarray]) -> Words:
    """Return the tiles' rows after a change to their cells, which are indexed [tile, row, column]."""
    result = Tiles(tiles.x, tiles.y, np.zeros_like(tiles.rows))
    for first in range(0, len(tiles), _TILES_AT_A_TIME):
        some = slice(first, first + _TILES_AT_A_TIME)
        cells = np.unpackbits(tiles[some].row_bytes(), axis=2, bitorder="little")
        result[some].row_bytes()[:] = np.packbits(move(cells), axis=2, bitorder="little")
    return result.rows
