"""Number each block of 3x3 cells, and look it up in a rule's table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Cells
from gpulife.rules.rule import TwoStateRule


def blocks_in(band: Cells) -> NDArray[np.uint16]:
    """Return the block round each cell that is inside the border."""
    threes = (4 * band[..., :-2] + 2 * band[..., 1:-1] + band[..., 2:]).astype(np.uint16)
    blocks: NDArray[np.uint16] = 64 * threes[..., :-2, :] + 8 * threes[..., 1:-1, :] + threes[..., 2:, :]
    return blocks


class Lookup:
    def __init__(self, rule: TwoStateRule) -> None:
        self._table = np.array([rule.lives(block) for block in range(512)], np.uint8)
        # The state of empty space on even and on odd generations. Cells are held as differences from it.
        self._backgrounds = int(rule.lives(0) and rule.lives(511)), int(rule.lives(0))

    def next_cells(self, blocks: NDArray[Any], parity: int) -> Cells:
        """Return the middle cells of these blocks of 3x3, a generation after one of that parity."""
        now, after = self._backgrounds[parity], self._backgrounds[1 - parity]
        cells: Cells = self._table[blocks ^ 511 * now] ^ after
        return cells
