"""The oracle for the plane with many states. It holds a quadtree, but steps a list of cells."""

import numpy as np

from gpulife.backends.numpy.families import step_for
from gpulife.backends.tree_plane import TreePlane
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import distinct_rows
from gpulife.cells.forest import Forest
from gpulife.cells.topology import FARTHEST
from gpulife.cells.tree_algebra import tree_of
from gpulife.errors import TooLargeError
from gpulife.rules.rule import Rule
from gpulife.system.resources import require_host_memory

# A cell is the first of the block that is centred to its south-east.
_TO_BLOCKS = np.array([(dx, dy) for dy in (1, 0, -1) for dx in (1, 0, -1)])
_BYTES_PER_CELL = 1200
_ADVICE = "The cpu engine needs far less."


class NumpyTreePlane(TreePlane):
    name, device, depth = "numpy", "CPU, 1 thread", 1

    def __init__(self, rule: Rule) -> None:
        super().__init__(Forest(rule.layers))
        self._step, self.updates = step_for(rule), 0

    def step(self, generations: int) -> None:
        for _ in range(generations):
            self.pause()
            (generation, tree), box = self._present, self.tree.box
            count = tree.population()
            require_host_memory(
                f"Stepping {count:,} cells on the numpy engine", _BYTES_PER_CELL * count, _ADVICE
            )
            if max(box.width, box.height) > FARTHEST:
                raise TooLargeError("The numpy engine cannot step cells that are over 2^61 apart.")
            x, y, states = PlacedPattern.of_tree(tree).listed()
            places, place = distinct_rows((np.stack((x, y), axis=1)[:, None] + _TO_BLOCKS).reshape(-1, 2))
            blocks = np.zeros((len(places), 9), np.uint8)
            blocks[place.reshape(-1, 9), np.arange(9)] = states[:, None]
            after = self._step(blocks.reshape(-1, 3, 3), 0).ravel()
            later = PlacedPattern.of_cells(places[:, 0], places[:, 1], after).shifted(box.x, box.y)
            self._present = generation + 1, tree_of(later, later.x, later.y, Forest(tree.forest.layers))
            self.updates += len(places)
