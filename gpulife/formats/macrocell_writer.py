"""Write Golly's macrocell format.

Equal nodes are merged within each batch of leaves, so memory is bounded. Golly merges the rest as it reads.
"""

from collections.abc import Iterator
from itertools import product
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Numbers, cut_columns, distinct_rows
from gpulife.cells.geometry import Box, overlap
from gpulife.cells.quadtree import LEAF_LEVEL, leaves_of
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.formats.numbers import spell_rows
from gpulife.formats.records import Export
from gpulife.rules.parsing import spell
from gpulife.system.packages import __version__

_SQUARE_LEVEL, _SCATTERED_SQUARE_LEVEL = 11, 7
_LEAVES_AT_A_TIME = 1 << 18


class _Placed(NamedTuple):
    """Nodes of one level, with their places in units of their side, from the root's top-left corner."""

    x: Numbers
    y: Numbers
    nodes: NDArray[np.integer]  # numbers or, for leaves not yet written, cells

    def only(self, which: NDArray[np.bool_]) -> "_Placed":
        return _Placed(self.x[which], self.y[which], self.nodes[which])

    @classmethod
    def joined(cls, parts: "list[_Placed]") -> "_Placed":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def write(file: BinaryIO, export: Export) -> None:
    file.write(f"[M2] (gpulife {__version__})\n#R {spell(export.rule, export.grid)}\n".encode())
    if export.generation:
        file.write(f"#G {export.generation}\n".encode())
    file.write(export.notes.encoded("#N ", "#O ", "#C "))
    box, tree = export.bounding_box(), _Tree(file)
    if box is None:
        file.write(b"$\n4 0 0 0 1\n")  # Golly wants a root
        return
    # The root's south-east quarter starts at Golly's (0, 1).
    x, y = -export.corner[0], 1 - export.corner[1]
    reach = max(x - box.x, y - box.y, box.x + box.width - x, box.y + box.height - y)
    root_level = max(LEAF_LEVEL, (reach - 1).bit_length()) + 1
    root = Box(x - (1 << root_level - 1), y - (1 << root_level - 1), 1 << root_level, 1 << root_level)
    if export.tiles:
        level = min(_SCATTERED_SQUARE_LEVEL, root_level)
        batches = _scattered(export.tiles(), root, 1 << level)
    else:
        level = min(_SQUARE_LEVEL, root_level)
        batches = _batches(export, box, root, 1 << level)
    squares = [tree.add_parents(tree.add_leaves(batch), LEAF_LEVEL, level) for batch in batches]
    tree.add_parents(_Placed.joined(squares), level, root_level)


def _scattered(batches: Iterator[Tiles], root: Box, side: int) -> Iterator[_Placed]:
    """The leaves of the infinite plane's tiles, in whole rows of the tree's squares."""
    held: list[_Placed] = []
    for tiles in filter(len, batches):
        if sum(len(part.x) for part in held) >= _LEAVES_AT_A_TIME:
            leaves, top = _merged(held), SIDE * int(tiles.y.min()) - root.y
            is_whole = leaves.y < (top - top % side) // 8  # no later tile reaches these squares
            held = [leaves.only(~is_whole)]
            if is_whole.any():
                yield leaves.only(is_whole)
        held.append(_leaves_in(tiles, root))
    yield _merged(held)


def _leaves_in(tiles: Tiles, root: Box) -> _Placed:
    x, y, words = tiles.words()
    shifted, across = Tiles.of_words(x, y - 1, words), SIDE // 8  # now a tile is whole leaves
    leaves = leaves_of(Bitmap(Box(0, 0, SIDE, SIDE * len(shifted)), shifted.rows.reshape(-1, 1)))
    rows, columns = np.nonzero(leaves)
    tile, rows_down = np.divmod(rows, across)
    x, y = across * shifted.x[tile] + columns, across * shifted.y[tile] + rows_down
    return _Placed(x - root.x // 8, y - root.y // 8, leaves[rows, columns])


def _merged(parts: list[_Placed]) -> _Placed:
    """A leaf can lie across two rows of tiles."""
    x, y, cells = _Placed.joined(parts)
    places, which = distinct_rows(np.stack((x, y), axis=1))
    merged = np.zeros(len(places), np.uint64)
    np.bitwise_or.at(merged, which, cells)
    return _Placed(places[:, 0], places[:, 1], merged)


def _batches(export: Export, box: Box, root: Box, side: int) -> Iterator[_Placed]:
    """The leaves that have live cells, in whole squares of the tree."""
    batch: list[_Placed] = []
    count = 0
    for top, left in product(
        range(box.y - (box.y - root.y) % side, box.y + box.height, side),
        range(box.x - (box.x - root.x) % side, box.x + box.width, side),
    ):
        part = overlap(Box(left, top, side, side), box)
        square = Bitmap.empty(Box(left, top, side, side))
        words = cut_columns(
            export.read(part).words, -((part.x - left) % 64), (part.x - left) % 64 + part.width
        )
        square.words[part.y - top :, (part.x - left) // 64 :][: part.height, : words.shape[1]] = words
        leaves = leaves_of(square)
        rows, columns = np.nonzero(leaves)
        batch.append(
            _Placed(columns + (left - root.x) // 8, rows + (top - root.y) // 8, leaves[rows, columns])
        )
        if (count := count + len(rows)) >= _LEAVES_AT_A_TIME:
            yield _Placed.joined(batch)
            batch, count = [], 0
    if count:
        yield _Placed.joined(batch)


class _Tree:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._count = file, 0

    def _numbers(self, indices: Numbers, distinct: int) -> Numbers:
        self._count += distinct
        return indices + (self._count - distinct + 1)

    def add_leaves(self, placed: _Placed) -> _Placed:
        leaves, indices = np.unique(placed.nodes, return_inverse=True)
        rows = leaves.view(np.uint8).reshape(-1, 8)
        text = _ROW_TEXTS[rows]
        text[np.maximum.accumulate(rows[:, ::-1], axis=1)[:, ::-1] == 0] = 0  # empty rows at the bottom
        lines = np.pad(text.reshape(len(rows), -1), ((0, 0), (0, 1)), constant_values=ord("\n"))
        self._file.write(lines.tobytes().translate(None, b"\0"))
        return placed._replace(nodes=self._numbers(indices, len(leaves)))

    def add_parents(self, placed: _Placed, from_level: int, to_level: int) -> _Placed:
        for level in range(from_level + 1, to_level + 1):
            places, parent = distinct_rows(np.stack((placed.x >> 1, placed.y >> 1), axis=1))
            children = np.zeros((len(places), 4), np.int64)
            children[parent, 2 * (placed.y & 1) + (placed.x & 1)] = placed.nodes
            nodes, indices = distinct_rows(children)
            self._file.write(spell_rows(np.pad(nodes, ((0, 0), (1, 0)), constant_values=level)))
            placed = _Placed(places[:, 0], places[:, 1], self._numbers(indices, len(nodes)))
        return placed


def _row_text(cells: int) -> list[int]:
    return list(
        (f"{cells:08b}"[::-1].rstrip("0").translate({48: ".", 49: "*"}) + "$").encode().ljust(9, b"\0")
    )


_ROW_TEXTS = np.array([_row_text(cells) for cells in range(256)], np.uint8)
