"""Stand-ins for the private classes that the first release put in a Pattern's pickle."""

from typing import Any

import numpy as np

from gpulife.api.pattern import Pattern as PresentPattern
from gpulife.api.pattern import pattern_of_pieces
from gpulife.cells import bitmap, quadtree, run_lengths
from gpulife.cells.pattern import Piece


class Bitmap:
    def pieces(self) -> list[Piece]:
        return list(bitmap.Bitmap(vars(self)["box"], vars(self)["words"]).trimmed())


class Runs:
    def pieces(self) -> list[Piece]:
        return [run_lengths.Runs(*(vars(self)[name] for name in ("y", "start", "end")))]


class Quadtree:
    def pieces(self) -> list[Piece]:
        children, leaves, (root, top, x, y) = (vars(self)[name] for name in ("_children", "_leaves", "_root"))
        levels, nodes = np.zeros(len(leaves), np.int64), np.array([root])
        for level in range(top, quadtree.SMALL_LEAF_LEVEL - 1, -1):  # only the root's was kept
            levels[nodes] = level
            nodes = np.setdiff1d(children[nodes], [0])
        return [quadtree.Quadtree.of_list(quadtree.NodeList(levels, children, leaves), x, y)]


class Pattern:
    def __setstate__(self, state: dict[str, Any]) -> None:
        """Turn into a Pattern of today's, since pickle has already handed this object out."""
        vars(self).update(vars(pattern_of_pieces(new for old in state["_pieces"] for new in old.pieces())))
        self.__class__ = PresentPattern  # type: ignore[assignment]
