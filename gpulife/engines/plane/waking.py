"""Which tiles a change reaches. Places are rows of a tile's x and y, and directions are sets of bits."""

import numpy as np

from gpulife.bitmap import Words
from gpulife.engines.plane.store import DIRECTIONS, STEPS_X, STEPS_Y
from gpulife.integers import Numbers
from gpulife.tiles import REACH, ROW_MASK, SIDE


def directions_reached(changes: Words) -> Numbers:
    """For each tile, the directions in which a tile is within reach of a changed cell, as bits."""
    bands = [
        np.bitwise_or.reduce(rows, axis=1) for rows in (changes[:, :REACH], changes, changes[:, -REACH:])
    ]
    columns = np.array([ROW_MASK >> SIDE - REACH, ROW_MASK, ROW_MASK ^ ROW_MASK >> REACH], np.uint64)
    is_woken = (np.stack(bands, axis=1)[..., None] & columns != 0).reshape(-1, DIRECTIONS)
    wakes: Numbers = is_woken @ (1 << np.arange(DIRECTIONS))
    return wakes


def in_directions(x: Numbers, y: Numbers, directions: Numbers) -> Numbers:
    tile, direction = np.nonzero(directions[:, None] >> np.arange(DIRECTIONS) & 1)
    return np.stack((x[tile] + STEPS_X[direction], y[tile] + STEPS_Y[direction]), axis=1)


def around(x: Numbers, y: Numbers, radius: int) -> Numbers:
    """The square about each place, in reading order: with a radius of 1, that of the directions."""
    steps_y, steps_x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    return np.stack(((x[:, None] + steps_x).ravel(), (y[:, None] + steps_y).ravel()), axis=1)
