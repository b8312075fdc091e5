"""The plane under a rule that only a grid can step, as Larger than Life is.

Between steps the cells are a quadtree. To be stepped, each group of them goes on a grid of its own, with dead
edges and an empty margin. The grids do not overlap, and run until cells are about to reach an edge.
"""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np

from gpulife.backends.engine import GridEngine
from gpulife.backends.tree_plane import TreePlane
from gpulife.cells.bitmap import Bitmap, Numbers
from gpulife.cells.forest import LEAF_SIDE, Forest, require_nodes
from gpulife.cells.geometry import Box, bands, moved
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.topology import FARTHEST, MAX_SIDE, Grid
from gpulife.cells.tree_algebra import tree_of
from gpulife.cells.tree_reading import bitmap_under
from gpulife.errors import TooLargeError
from gpulife.rules.rule import Rule
from gpulife.system.resources import require_host_memory

_LEAST_MARGIN, _FEWEST_GENERATIONS, _SIDE_PER_MARGIN = 160, 4, 16
# The grids are kept for so many seconds, or so many times as long as it took to fill them.
_SHORTEST_STAY, _STAY_PER_FILLING = 0.05, 16
_BYTES_PER_GRID = 20_000  # besides its cells


class GriddedPlane(TreePlane):
    algorithm, depth = "tiled", 1

    def __init__(self, rule: Rule, open_grid: Callable[[Grid], GridEngine]) -> None:
        super().__init__(Forest(rule.layers))
        self._rule, self._open_grid, self.updates = rule, open_grid, 0
        self._sample = open_grid(Grid(LEAF_SIDE, LEAF_SIDE, "dead"))  # so a missing engine shows at once
        self.name, self.device = self._sample.name, self._sample.device

    def prepare(self, generations: int) -> None:
        self._sample.prepare(min(generations, self._rule.period))

    def step(self, generations: int) -> None:
        last = self.generation + generations
        while self.generation < last:
            self.pause()
            if self.tree.root:
                self._step_on_grids(last)
            else:
                self._present = last, self.tree

    def _step_on_grids(self, last: int) -> None:
        """Go as far towards that generation as one set of grids allows."""
        (generation, tree), radius, began = self._present, self._rule.radius, time.perf_counter()
        (left, top, *_), corners = tree.box, _leaf_corners(tree)
        wanted = max(_LEAST_MARGIN, math.isqrt(len(corners)) * LEAF_SIDE // _SIDE_PER_MARGIN)
        count = first_count = min(max(_FEWEST_GENERATIONS, wanted // radius), last - generation)
        boxes = list(_separate_boxes(corners, count * radius))
        self._require_room(boxes)
        grids = {box: self._filled(tree.moved(-left - box.x, -top - box.y), box) for box in boxes}
        largest = grids[max(boxes, key=_area)]
        self.name, self.device = largest.name, largest.device
        end = (now := time.perf_counter()) + max(_SHORTEST_STAY, _STAY_PER_FILLING * (now - began))
        while True:
            for engine in grids.values():
                engine.step(count)
            generation, self.updates = generation + count, self.updates + count * sum(map(_area, boxes))
            live = {box: cells for box in boxes if (cells := grids[box].cells.bounding_box())}
            count = min([last - generation, *(_margin(cells, box) // radius for box, cells in live.items())])
            if 2 * count < first_count or not live or time.perf_counter() > end:
                break
            try:
                self.pause()
            except BaseException:  # a caller that stops each step early must still get somewhere
                self._present = generation, self._gathered(grids, live).moved(left, top)
                raise
        self._present = generation, self._gathered(grids, live).moved(left, top)

    def _require_room(self, boxes: list[Box]) -> None:
        """Refuse the grids together. Each asks only for itself, and a small one does not ask at all."""
        if len(boxes) > 1:  # a lone one may go on a GPU, or be stepped in place
            size = sum(_BYTES_PER_GRID + 2 * self._rule.layers * _area(box) // 8 for box in boxes)
            job = f"Stepping {len(boxes):,} separate groups of cells, each on a grid of its own,"
            require_host_memory(job, size, "Step a part of the pattern.")

    def _gathered(self, grids: dict[Box, GridEngine], live: dict[Box, Box]) -> Quadtree:
        """Return the grids' cells. Both dicts go by a grid's place, and `live` has its bounding box."""
        pattern = PackedPattern.of(piece for box in live for piece in _pieces(box, grids[box], live[box]))
        return tree_of(pattern, pattern.frame.x, pattern.frame.y, Forest(self._rule.layers))

    def _filled(self, tree: Quadtree, box: Box) -> GridEngine:
        if max(box.width, box.height) > MAX_SIDE:
            raise TooLargeError(f"Under this rule, a group of cells can be {MAX_SIDE:,} across at most.")
        engine = self._open_grid(grid := Grid(box.width, box.height, "dead"))
        engine.set_generation(self.generation % self._rule.period)
        for band in bands(grid.box):
            engine.cells.write(bitmap_under(tree, band), mode="replace")
        return engine


def _leaf_corners(tree: Quadtree) -> Numbers:
    """Return a row of x and y for each live leaf, counted from the corner of the live cells."""
    if max(tree.box.width, tree.box.height) > FARTHEST:
        raise TooLargeError("Under this rule, cells that are over 2^61 apart cannot be stepped.")
    require_nodes(tree.leaf_count())
    batches = tree.placed_leaves(-tree.box.x, -tree.box.y)
    return np.concatenate([np.stack((x, y), axis=1) for x, y, _ in batches])


def _separate_boxes(corners: Numbers, margin: int) -> Iterator[Box]:
    """Cut the leaves apart wherever a gap runs right across them, and put a margin round each group."""
    waiting, side = [corners], LEAF_SIDE + 2 * margin
    while waiting:
        group = waiting.pop()
        for axis in (0, 1):
            group = group[np.argsort(group[:, axis])]
            if len(gaps := np.flatnonzero(np.diff(group[:, axis]) >= side)):
                waiting += np.split(group, gaps + 1)
                break
        else:
            yield Box(*(group.min(axis=0) - margin).tolist(), *(np.ptp(group, axis=0) + side).tolist())


def _area(box: Box) -> int:
    return box.width * box.height


def _margin(cells: Box, box: Box) -> int:
    return min(cells.x, cells.y, box.width - cells.x - cells.width, box.height - cells.y - cells.height)


def _pieces(box: Box, engine: GridEngine, cells: Box) -> Iterator[Bitmap]:
    for band in bands(cells):
        yield from Bitmap.of_layers(moved(band, box.x, box.y), engine.cells.read(band).layers).trimmed()
