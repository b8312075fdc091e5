"""Plans for larger.cu: the words of a lane, and the bands that it cuts a grid into."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.problem import (
    LAUNCH_SECONDS,
    Launch,
    Problem,
    groups_per_row,
    layer_bytes,
)
from gpulife.cells.geometry import ceil_div

WORDS = (4, 2)
BLOCKS_PER_SM = (1, 2, 4, 8)

_WARPS = BLOCK_THREADS // 32
_ADDRESSING = 1.5  # finding the rows takes about as many instructions as so many more words would
_LONGEST_BAND = 2048  # a block cannot be split between launches


@dataclass(frozen=True)
class Sums:
    words: int
    blocks_per_sm: int = 1

    kernel: ClassVar[str] = "larger"
    files: ClassVar[tuple[str, ...]] = ("larger.cu",)
    constants: ClassVar[dict[str, int]] = {}
    depth: ClassVar[int] = 1
    counts: ClassVar[bool] = False
    trial_height: ClassVar[int] = 43

    @property
    def trial(self) -> "Sums":
        return replace(self, blocks_per_sm=0)

    def remainder(self, work: Problem, generations: int) -> list["Sums"]:
        return [self]

    def instructions_a_row(self, work: Problem) -> float:
        return (self.words + _ADDRESSING) * work.gates_per_word

    def seconds(self, work: Problem) -> float:
        """Predict a pass's time. Each row waits for its loads, unless other warps have work meanwhile."""
        columns, rows = self._columns(work), self._band_rows(work)
        per_sm = ceil_div(columns * ceil_div(work.grid.height, rows), _WARPS * work.gpu.multiprocessors)
        row = self.instructions_a_row(work)
        a_row = max(work.seconds_to_compute(row, per_sm), work.seconds_to_compute(row, 1) + work.load_latency)
        traffic = work.seconds_to_move(2 * work.layers * layer_bytes(work.grid))
        return work.with_launches(max((rows + 2 * work.radius) * a_row, traffic), self.depth)

    def launches(self, work: Problem) -> list[Launch]:
        """Cut a pass into launches, each of as many bands as fill the GPU and fit in LAUNCH_SECONDS."""
        grid, columns, rows = work.grid, self._columns(work), self._band_rows(work)
        bands = ceil_div(grid.height, rows)
        at_once = max(self._bands_that_fill(work), int(bands * LAUNCH_SECONDS / self.seconds(work)))
        arguments = groups_per_row(grid, self.words), grid.width, grid.height, columns, rows
        return [
            Launch(
                ceil_div(columns * min(at_once, bands - first), _WARPS),
                (*arguments, first * rows, min((first + at_once) * rows, grid.height)),
            )
            for first in range(0, bands, at_once)
        ]

    def _columns(self, work: Problem) -> int:
        cells = 32 * self.words
        return ceil_div(work.grid.width, cells * (32 - 2 * ceil_div(work.radius, cells)))

    def _bands_that_fill(self, work: Problem) -> int:
        """A trial has just two, since each costs as much to start as a whole trial of a long range does."""
        return max(2, self.blocks_per_sm * work.gpu.multiprocessors * _WARPS // self._columns(work))

    def _band_rows(self, work: Problem) -> int:
        bands = self._bands_that_fill(work)
        waves = ceil_div(work.grid.height, bands * _LONGEST_BAND)
        return ceil_div(work.grid.height, bands * waves)


def sums() -> list[Sums]:
    return [Sums(*values) for values in product(WORDS, BLOCKS_PER_SM)]
