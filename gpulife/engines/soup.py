"""The definition of a seeded soup, and its numpy form. It is frozen: every engine and release follows it.

Each row has its own SplitMix64 stream, so any part of a soup can be computed alone:

    key     = mix(seed + GAMMA)
    row key = mix(key + GAMMA * (y + 1))
    draw    = mix(row key + GAMMA * (32 * word + digit + 1))

Cell x has a 32-bit random number whose digits, highest first, are bit x % 64 of the 32 draws of word
x // 64. It is alive if that number is below round(density * 2**32). The comparison runs on 64 cells at
once and stops when all are decided, which takes about 8 draws.
"""

import numbers
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpulife.bitmap import Bitmap, Words, last_word_mask, word_count
from gpulife.errors import InputError, quote
from gpulife.geometry import Box, whole_number

GAMMA = 0x9E3779B97F4A7C15
MIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
MIX_LAST_SHIFT = 31
DIGITS = 32


def _mix(state: Words) -> Words:
    for shift, factor in MIX_ROUNDS:
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state ^ state >> np.uint64(MIX_LAST_SHIFT)


@dataclass(frozen=True)
class Soup:
    key: int
    threshold: int  # 0 to 2**32

    @classmethod
    def of(cls, density: float, seed: int) -> Self:
        if not isinstance(density, numbers.Real) or not 0 <= float(density) <= 1:
            raise InputError(f"The density must be a number from 0 to 1, not {quote(density)}.")
        seed = whole_number("seed", seed, 0, (1 << 64) - 1)
        key = _mix(np.array([(seed + GAMMA) % (1 << 64)], np.uint64))
        return cls(int(key[0]), round(float(density) * (1 << DIGITS)))

    def bitmap(self, box: Box) -> Bitmap:
        """The soup's cells under `box`, whose x is a multiple of 64."""
        gamma = np.uint64(GAMMA)
        rows = np.arange(box.y + 1, box.y + 1 + box.height, dtype=np.uint64)
        words = np.arange(word_count(box.width), dtype=np.uint64) + np.uint64(box.x // 64)
        row_keys = _mix(np.uint64(self.key) + gamma * rows)
        state: Words = np.add.outer(row_keys, gamma * (words * np.uint64(DIGITS)))
        undecided = ~np.zeros_like(state)
        alive = undecided.copy() if self.threshold >> DIGITS else np.zeros_like(state)
        for place in reversed(range(DIGITS)):
            if self.threshold % (2 << place) == 0 or not undecided.any():
                break
            state += gamma
            draw = _mix(state)
            if self.threshold >> place & 1:
                alive |= undecided & ~draw
                undecided &= draw
            else:
                undecided &= ~draw
        alive[:, -1] &= last_word_mask(box.width)
        return Bitmap(box, alive)
