"""Stepping a stack of boards, each a small grid of its own, from one array of cells into another.

The arrays are the caller's, with a whole element for each cell. For a few generations, moving those is
nearly all of the cost, so a back end packs, steps and unpacks in one pass.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.elements import Element
from gpulife.cells.topology import Grid
from gpulife.rules.rule import TwoStateRule

# For each board, its rule for even generations and for odd ones, neither with B0. In each, bit n is for a
# birth with n neighbours, and bit 9 + n for survival. See `rules/totalistic.py`.
RuleBits = NDArray[np.uint32]


class BoardStep(NamedTuple):
    """The boards start at generation 0, and end as a world would."""

    grid: Grid
    rule: TwoStateRule | RuleBits
    generations: int
    history: bool
    element: Element


# It steps host arrays of unsigned integers: a source of shape (boards, height, width), into a target of shape
# (frames, boards, height, width). There is one frame or, with `history`, one for each generation from 0. Rows
# are contiguous, and the other strides are free. A lone frame may be the source itself, and otherwise the two
# do not overlap. The result is false if a cell was neither 0 nor 1, and then the source is untouched.
StepBoards = Callable[[BoardStep, NDArray[Any], NDArray[Any]], bool]
