"""Where each of a store's tiles lies on the plane. It is always on the host."""

import numpy as np

from gpulife.cells.bitmap import Numbers

_FACTORS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


class Index:
    """A hash table with open addressing that finds tiles by their places, an array at a time.

    Tiles are numbered from 1 as they are added, and 0 means that there is none.
    """

    def __init__(self, capacity: int) -> None:
        self.x, self.y = np.zeros((2, capacity), np.int64)
        self.end = 1
        self._bits = (4 * capacity).bit_length() - 1
        self._slots = np.zeros(1 << self._bits, np.int32)

    def _first_slots(self, x: Numbers, y: Numbers) -> Numbers:
        mixed = x.astype(np.uint64) * _FACTORS[0] + y.astype(np.uint64)
        mixed = (mixed ^ mixed >> np.uint64(32)) * _FACTORS[1]
        slots: Numbers = (mixed >> np.uint64(64 - self._bits)).astype(np.int64)
        return slots

    def find(self, x: Numbers, y: Numbers) -> Numbers:
        found, slots = np.zeros(len(x), np.int64), self._first_slots(x, y)
        seeking = np.arange(len(x))
        while len(seeking):
            found[seeking] = tiles = self._slots[slots]
            is_other = (tiles != 0) & ((self.x[tiles] != x[seeking]) | (self.y[tiles] != y[seeking]))
            seeking, slots = seeking[is_other], (slots[is_other] + 1) % len(self._slots)
        return found

    def add(self, x: Numbers, y: Numbers) -> Numbers:
        """Number tiles at these places, which must be new and all differ."""
        waiting = added = np.arange(self.end, self.end + len(x))
        self.x[added], self.y[added], slots = x, y, self._first_slots(x, y)
        self.end += len(x)
        while len(waiting):
            is_free = self._slots[slots] == 0
            self._slots[slots[is_free]] = waiting[is_free]  # of those that want one slot, one gets it
            lost = self._slots[slots] != waiting
            waiting, slots = waiting[lost], (slots[lost] + 1) % len(self._slots)
        return added
