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
import os
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from gpulife.cells.bitmap import Bitmap, Words, last_word_mask, word_count
from gpulife.cells.geometry import Box
from gpulife.errors import InputError, quote, whole_number

GAMMA = 0x9E3779B97F4A7C15
_MIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_MIX_LAST_SHIFT = 31
DIGITS = 32
LAST_SEED = (1 << 64) - 1

State = TypeVar("State", bound=Any)


def mix(state: State) -> State:
    """Apply SplitMix64's output function to an array of words, or to a value in generated code."""
    for shift, factor in _MIX_ROUNDS:
        state = (state ^ state >> shift) * factor
    mixed: State = state ^ state >> _MIX_LAST_SHIFT
    return mixed


@dataclass(frozen=True)
class Soup:
    key: int
    threshold: int  # 0 to 2**32

    @classmethod
    def of(cls, density: float, seed: int) -> Self:
        if not isinstance(density, numbers.Real) or not 0 <= float(density) <= 1:
            raise InputError(f"The density must be a number from 0 to 1, not {quote(density)}.")
        seed = whole_number("seed", seed, 0, LAST_SEED)
        return cls(int(keys_of(np.array([seed], np.uint64))[0]), round(float(density) * (1 << DIGITS)))

    def from_row(self, y: int) -> "Soup":
        """Return the soup whose row 0 is this one's row y."""
        return Soup((self.key + GAMMA * y) % (1 << 64), self.threshold)

    def bitmap(self, box: Box) -> Bitmap:
        """Return the soup's cells under `box`, whose x must be a multiple of 64."""
        return Bitmap(box, words_of(np.array([self.key], np.uint64), self.threshold, box)[0])


def fresh_seed() -> int:
    """Return a random seed that is short enough to type again."""
    return int.from_bytes(os.urandom(4))


def keys_of(seeds: Words) -> Words:
    return mix(seeds + np.uint64(GAMMA))


def words_of(keys: Words, threshold: int, box: Box) -> Words:
    """Return the cells of several soups under one box, indexed [soup, row, word]."""
    gamma = np.uint64(GAMMA)
    rows = np.arange(box.y + 1, box.y + 1 + box.height, dtype=np.uint64)
    words = np.arange(word_count(box.width), dtype=np.uint64) + np.uint64(box.x // 64)
    row_keys = mix(keys[:, None] + gamma * rows)
    state: Words = np.add.outer(row_keys, gamma * (words * np.uint64(DIGITS)))
    undecided = ~np.zeros_like(state)
    alive = undecided.copy() if threshold >> DIGITS else np.zeros_like(state)
    for place in reversed(range(DIGITS)):
        if threshold % (2 << place) == 0 or not undecided.any():
            break
        state += gamma
        draw = mix(state)
        if threshold >> place & 1:
            alive |= undecided & ~draw
            undecided &= draw
        else:
            undecided &= ~draw
    alive[..., -1] &= last_word_mask(box.width)
    return alive
