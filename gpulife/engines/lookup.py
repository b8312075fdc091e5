"""A rule as both oracles apply it: to the true cells, with no circuit and no stand-in rules for B0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.bitmap import Cells
from gpulife.rules.rule import Rule


class Lookup:
    def __init__(self, rule: Rule) -> None:
        self._table = np.array([rule.lives(block) for block in range(512)], np.uint8)
        # The state of empty space on even and on odd generations. Cells are held as differences from it.
        self._backgrounds = int(rule.lives(0) and rule.lives(511)), int(rule.lives(0))

    def next_cells(self, blocks: NDArray[Any], parity: int) -> Cells:
        """The middle cells of these blocks of 3x3, a generation after one of that parity."""
        now, after = self._backgrounds[parity], self._backgrounds[1 - parity]
        cells: Cells = self._table[blocks ^ 511 * now] ^ after
        return cells
