"""The oracle for stacks of boards: the true cells of many boards at once, looked up in each one's table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.boards import BoardStep
from gpulife.backends.numpy.border import with_border
from gpulife.backends.numpy.lookup import Lookup, blocks_in
from gpulife.cells.geometry import BAND_CELLS
from gpulife.rules.neighbourhoods import BLOCKS, CELL, MOORE

# Which of a totalistic rule's bits decides each block of 3x3.
_BIT_OF_BLOCK = np.array([(block & MOORE).bit_count() + 9 * bool(block & CELL) for block in BLOCKS], np.uint8)


def step_boards(step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
    grid, rule, generations, history, (_, one, sign) = step
    size = max(1, BAND_CELLS // 16 // (grid.width * grid.height))
    parts = [slice(first, first + size) for first in range(0, len(source), size)]
    if not all(np.isin(source[part], (0, one, sign)).all() for part in parts):
        return False
    lookup = None if isinstance(rule, np.ndarray) else Lookup(rule)
    for part in parts:
        cells = (source[part] == one).view(np.uint8)
        for age in range(generations + 1):
            if history or age == generations:
                np.multiply(cells, source.dtype.type(one), out=target[age * history, part])
            if age < generations:
                blocks = blocks_in(with_border(cells, grid, 0, grid.height))
                if isinstance(rule, np.ndarray):
                    cells = (rule[part, age % 2, None, None] >> _BIT_OF_BLOCK[blocks] & 1).astype(np.uint8)
                elif lookup:
                    cells = lookup.next_cells(blocks, age % 2)
    return True
