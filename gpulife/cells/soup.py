"""The definition of a seeded soup, and its numpy form. It is frozen: every engine and release follows it.

Each row has its own SplitMix64 stream, so any part of a soup can be computed alone:

    key     = mix(seed + GAMMA)
    row key = mix(key + GAMMA * (y + 1))
    draw    = mix(row key + GAMMA * (32 * word + digit + 1))

Cell x has a 32-bit random number whose digits, highest first, are bit x % 64 of the 32 draws of word
x // 64. It is alive if that number is below round(density * 2**32). The comparison runs on 64 cells at
once and stops when all are decided, which takes about 8 draws.

In a soup of more than two states, a live cell's state is 1 + (n * (states - 1) >> 16), where n is the 16 bits
from bit 16 * (x % 4) of mix(mix(row key) + GAMMA * (x // 4 + 1)).
"""

import numbers
import os
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from gpulife.cells.bitmap import Bitmap, Words, last_word_mask, word_count
from gpulife.cells.geometry import Box, ceil_div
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
    states: int = 2  # its live cells have those from 1 on, equally often

    @classmethod
    def of(cls, density: float, seed: int, states: int = 2) -> Self:
        if not isinstance(density, numbers.Real) or not 0 <= float(density) <= 1:
            raise InputError(f"The density must be a number from 0 to 1, not {quote(density)}.")
        seed = whole_number("seed", seed, 0, LAST_SEED)
        return cls(
            int(keys_of(np.array([seed], np.uint64))[0]), round(float(density) * (1 << DIGITS)), states
        )

    def from_row(self, y: int) -> "Soup":
        """Return the soup whose row 0 is this one's row y."""
        return Soup((self.key + GAMMA * y) % (1 << 64), self.threshold, self.states)

    def bitmap(self, box: Box) -> Bitmap:
        """Return the soup's cells under `box`, whose x must be a multiple of 64."""
        keys = np.array([self.key], np.uint64)
        live = Bitmap(box, words_of(keys, self.threshold, box)[0])
        if self.states == 2:
            return live
        fours = np.arange(box.x // 4, ceil_div(box.x + box.width, 4), dtype=np.uint64) + np.uint64(1)
        draws = mix(np.add.outer(mix(_row_keys(keys, box)[0]), np.uint64(GAMMA) * fours)).view(np.uint16)
        states = (draws[:, : box.width] * np.uint32(self.states - 1) >> 16).astype(np.uint8) + np.uint8(1)
        return Bitmap.of_states(states * live.unpack(), box.x, box.y)


def fresh_seed() -> int:
    """Return a random seed that is short enough to type again."""
    return int.from_bytes(os.urandom(4))


def keys_of(seeds: Words) -> Words:
    return mix(seeds + np.uint64(GAMMA))


def _row_keys(keys: Words, box: Box) -> Words:
    return mix(
        keys[:, None] + np.uint64(GAMMA) * np.arange(box.y + 1, box.y + 1 + box.height, dtype=np.uint64)
    )


def words_of(keys: Words, threshold: int, box: Box) -> Words:
    """Return the cells of several soups under one box, indexed [soup, row, word]."""
    gamma = np.uint64(GAMMA)
    words = np.arange(word_count(box.width), dtype=np.uint64) + np.uint64(box.x // 64)
    state: Words = np.add.outer(_row_keys(keys, box), gamma * (words * np.uint64(DIGITS)))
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
