"""Compare and hash the plane's cells, at a cost that follows their tiles."""

import numpy as np

from gpulife.bitmap import Words
from gpulife.geometry import Box
from gpulife.integers import Numbers, distinct_rows
from gpulife.tiles import SIDE, Tiles

# The largest prime below 2^32, so that products fit a word. The powers of 2 run through all its remainders.
PRIME = (1 << 32) - 5
_ROW_FACTOR = 0x9E3779B9
_ROW_WEIGHTS = np.array([pow(_ROW_FACTOR, row, PRIME) for row in range(SIDE)], np.uint64)


def changes(now: Tiles, before: Tiles) -> tuple[int, int]:
    """The births and the deaths."""
    if np.array_equal(now.x, before.x) and np.array_equal(now.y, before.y):
        kept = now.rows & before.rows
    else:
        both = [np.stack((tiles.x, tiles.y), axis=1) for tiles in (now, before)]
        place = distinct_rows(np.concatenate(both))[1]
        _, ours, theirs = np.intersect1d(
            place[: len(now)], place[len(now) :], assume_unique=True, return_indices=True
        )
        kept = now.rows[ours] & before.rows[theirs]
    survivors = int(np.bitwise_count(kept).sum(dtype=np.int64))
    return now.population() - survivors, before.population() - survivors


def remainder(tiles: Tiles, box: Box) -> int:
    """The sum over live cells of 2^x times a factor^y, counted from the box's corner, modulo a prime.

    Checkpoints store it, so it can never change.
    """
    halves = tiles.rows.view(np.uint32).reshape(-1, SIDE, 2)
    # Each term is under 2^49, once the weights are split in two.
    rows = halves[..., 0] + halves[..., 1] * np.uint64((1 << 32) % PRIME)
    low, high = (rows @ weights % PRIME for weights in (_ROW_WEIGHTS & 0xFFFF, _ROW_WEIGHTS >> 16))
    sums = (low + (high << 16)) % PRIME
    for base, exponents in ((2, SIDE * tiles.x - box.x), (_ROW_FACTOR, SIDE * tiles.y - box.y)):
        sums = sums * _powers(base, exponents) % PRIME
    return int(sums.sum() % PRIME)


def _powers(base: int, exponents: Numbers) -> Words:
    distinct, which = np.unique(exponents, return_inverse=True)
    powers = np.array([pow(base, exponent, PRIME) for exponent in distinct.tolist()], np.uint64)
    return powers[which]
