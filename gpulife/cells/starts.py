"""The cells that some small grids of one size start from: seeded soups, Catagolue's, or a user's boards."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Words, check_form, word_count
from gpulife.cells.catagolue import CatagolueSoups
from gpulife.cells.geometry import Box, bands, ceil_div
from gpulife.cells.soup import Soup, keys_of, words_of
from gpulife.errors import InputError
from gpulife.system.resources import require_host_memory

_CELLS_AT_A_TIME = 1 << 19  # few enough to stay in the cache while they are checked and packed


@dataclass(frozen=True, eq=False)
class Seeds:
    seeds: Words
    density: float

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, which: Any) -> "Seeds":
        return Seeds(self.seeds[which], self.density)

    @property
    def keys(self) -> Words:
        return keys_of(self.seeds)

    @property
    def threshold(self) -> int:
        return Soup.of(self.density, 0).threshold

    def packed(self, box: Box) -> Words:
        """Return the cells of grids of that box, indexed [grid, row, word]."""
        return words_of(self.keys, self.threshold, box)


@dataclass(frozen=True, eq=False)
class Boards:
    words: Words  # contiguous, and indexed [board, row, word]
    box: Box
    higher: tuple[Words, ...] = ()  # the same for each higher layer

    @classmethod
    def of(cls, cells: NDArray[Any]) -> Self:
        """Pack an array indexed [board, row, column], refusing values other than 0 and 1."""
        if cells.ndim != 3 or not cells.size:
            raise InputError(
                f"The boards must have a shape (count, height, width), none of them 0, not {cells.shape}."
            )
        count, height, width = cells.shape
        check_form((height, width), cells.dtype)
        job = f"Packing {count:,} boards of {width}x{height}"
        require_host_memory(job, 8 * count * height * word_count(width), "Pass fewer at a time.")
        words = np.zeros((count, height, word_count(width)), np.uint64)
        size = max(1, _CELLS_AT_A_TIME // (height * width))
        for first in range(0, count, size):
            some, packed = cells[first : first + size], words[first : first + size].view(np.uint8)
            alive = some == 1
            if np.count_nonzero(alive) != np.count_nonzero(some):
                board, row, column = np.argwhere(some != alive)[0]
                raise InputError(
                    f"In board {first + board}, the cell at row {row}, column {column} is "
                    f"{some[board, row, column]}, not 0 or 1. "
                    "If every other value means alive, use `boards != 0`."
                )
            # Rows that are whole bytes can be packed as one, which is several times faster.
            octets = np.packbits(alive, axis=2 if width % 8 else None, bitorder="little")
            packed[..., : ceil_div(width, 8)] = octets.reshape(len(some), height, -1)
        return cls(words, Box(0, 0, width, height))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, which: Any) -> "Boards":
        return Boards(
            np.ascontiguousarray(self.words[which]), self.box, tuple(each[which] for each in self.higher)
        )

    def packed(self, box: Box) -> Words:
        return self.words

    def densities(self) -> NDArray[np.float64]:
        populations: NDArray[np.float64] = np.bitwise_count(self.words).sum(axis=(1, 2), dtype=np.int64)
        return populations / (self.box.width * self.box.height)

    def bitmaps(self, board: int) -> Iterator[Bitmap]:
        return map(
            Bitmap.of_layers(self.box, (each[board] for each in (self.words, *self.higher))).crop,
            bands(self.box),
        )


Starts = Seeds | Boards | CatagolueSoups
