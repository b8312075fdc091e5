"""A pattern's pieces as plain values, which every later release must read.

A piece is a tuple that starts with its kind. Its arrays are bytes of little-endian 64-bit numbers.

bitmap    x, y, width, height, and the words of each layer
runs      y, start, end, and the states unless they are all 1
tiles     x, y, rows: squares of 48x48 cells
quadtree  x, y, levels, children, leaves: a word for each node and layer
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box
from gpulife.cells.layers import layer_count
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.quadtree import NodeList, Quadtree
from gpulife.cells.run_lengths import Runs
from gpulife.cells.spill import Spilled
from gpulife.cells.tiles import SIDE, Tiles, TileSet
from gpulife.errors import InputError

Plain = tuple[Any, ...]


def pickled_pieces(pattern: PackedPattern) -> list[Plain]:
    return [plain for piece in pattern.pieces for plain in _plain(piece)]


def _plain(piece: Piece | Tiles) -> Iterator[Plain]:
    match piece:
        case Bitmap():
            layers = piece.layers[: layer_count(piece.highest_state() + 1)]
            yield "bitmap", *map(int, piece.box), *_bytes(*layers)
        case Runs():
            states = [piece.states] if piece.states is not None and piece.highest_state() > 1 else []
            yield "runs", *_bytes(piece.y, piece.start, piece.end, *states)
        case Tiles():
            yield "tiles", *_bytes(piece.x, piece.y, piece.rows)
        case TileSet():
            yield from _plain(piece.cells)
        case Quadtree():
            yield "quadtree", piece.x, piece.y, *_bytes(*piece.node_list())
        case Spilled():
            for each in piece.fetch():
                yield from _plain(each)


def _bytes(*arrays: NDArray[Any]) -> Iterator[bytes]:
    return (array.astype("<u8", copy=False).tobytes() for array in arrays)


def unpickled_pieces(pieces: list[Plain]) -> PackedPattern:
    return PackedPattern.of(map(_piece, pieces))


def _piece(plain: Plain) -> Piece:
    def numbers(data: bytes) -> NDArray[Any]:
        return np.frombuffer(data, "<i8")

    def words(data: bytes) -> NDArray[Any]:
        return np.frombuffer(data, "<u8")

    match plain:
        case "bitmap", x, y, width, height, *layers:
            return Bitmap.of_layers(
                Box(x, y, width, height), (words(each).reshape(height, -1) for each in layers)
            )
        case "runs", y, start, end, *states:
            return Runs(
                numbers(y), numbers(start), numbers(end), *(numbers(each).astype(np.uint8) for each in states)
            )
        case "tiles", x, y, rows:
            return TileSet(Tiles(numbers(x), numbers(y), words(rows).reshape(-1, SIDE)))
        case "quadtree", x, y, levels, children, leaves:
            nodes = NodeList(numbers(levels), numbers(children).reshape(-1, 4), words(leaves))
            return Quadtree.of_list(nodes, x, y)
    raise InputError("The pickled pattern is damaged: it has a piece of an unknown kind.")
