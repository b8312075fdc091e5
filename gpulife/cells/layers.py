"""How cells of more than two states are packed: as bit planes, which are called layers here.

Layer 0 has the cells that are not in state 0. The higher layers have the binary digits of the state less 1:

    state      0  1  2  3  4  5
    layer 0    0  1  1  1  1  1
    layer 1    0  0  1  0  1  0
    layer 2    0  0  0  1  1  0
    layer 3    0  0  0  0  0  1

So two-state cells are the case with no higher layers, and whatever counts, bounds or shades live cells reads
layer 0 alone. Missing layers count as zeros. Checkpoints and pickles store this form, so it can never change.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_STATES = 256


def layer_count(states: int) -> int:
    return 1 + max(states - 2, 0).bit_length()


def layers_of(cells: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    """Return as many layers as these states need, each with an element for each cell, which is 0 or not."""
    count = layer_count(int(cells.max(initial=0)) + 1)
    digits = np.maximum(cells, 1) - np.uint8(1) if count > 1 else cells
    return [cells, *(digits & np.uint8(1 << digit) for digit in range(count - 1))]


def states_of(layers: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Add up unpacked layers of 0 and 1. The first is overwritten."""
    cells = layers[0]
    for digit, layer in enumerate(layers[1:]):
        cells += layer << np.uint8(digit)
    return cells


def highest_state(layers: Sequence[NDArray[Any]]) -> int:
    """Return the highest state in some packed layers, or 1 if they are empty."""
    state, cells = 1, layers[0]
    for digit, layer in reversed(list(enumerate(layers[1:]))):
        if (with_digit := cells & layer).any():
            state, cells = state + (1 << digit), with_digit
    return state


def state_counts(layers: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """Count the cells of each state from 1 on, along the last axis of some packed layers."""
    cells, *higher = layers
    if not higher:
        return np.asarray(np.bitwise_count(cells).sum(axis=-1, dtype=np.int64, keepdims=True))
    if not cells.any():
        return np.zeros((*cells.shape[:-1], 1 << len(higher)), np.int64)
    halves = cells & ~higher[-1], cells & higher[-1]
    return np.concatenate([state_counts([half, *higher[:-1]]) for half in halves], axis=-1)
