"""Plans for tile.cu: the rows of a thread, the width of a tile, and the depth."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.problem import (
    INSTRUCTIONS_TO_COUNT_A_WORD,
    LAUNCH_SECONDS,
    Launch,
    Problem,
    groups_per_row,
    resident_blocks,
)
from gpulife.cells.geometry import ceil_div
from gpulife.cells.topology import Edge, Grid

ROWS = range(2, 29, 2)
LANES = (2, 4, 8, 16, 32)
DEPTHS = range(8, 33, 4)  # junk must not reach the half of a group that is written

_INSTRUCTIONS_TO_MOVE_A_ROW = 30
_INSTRUCTIONS_TO_HAND_DOWN = 20
_FEWEST_CYCLES_A_GENERATION = 160  # a shuffle, shared memory and a barrier, one after another


@dataclass(frozen=True)
class Tiling:
    rows: int
    lanes: int
    depth: int
    counts: bool = False  # whether it counts its last generation

    kernel: ClassVar[str] = "tile"
    files: ClassVar[tuple[str, ...]] = ("lanes.cuh", "totals.cuh", "tally.cuh", "tile.cu")
    words: ClassVar[int] = 2  # four would double the overlap of tiles

    @property
    def constants(self) -> dict[str, int]:
        return {"ROWS": self.rows, "COUNTS": int(self.counts)}

    @property
    def trial(self) -> "Tiling":
        return replace(self, lanes=4, depth=7)

    @property
    def trial_height(self) -> int:
        return self.height + 11

    @property
    def height(self) -> int:
        """The rows that a tile writes."""
        return BLOCK_THREADS // self.lanes * self.rows - 2 * self.depth

    def remainder(self, work: Problem, generations: int) -> list["Tiling"]:
        """Plan fewer generations than a pass. The depth is an argument, so the same kernel will do."""
        options = [replace(self, lanes=lanes, depth=generations) for lanes in LANES]
        return [min((tiles for tiles in options if tiles.height > 0), key=lambda tiles: tiles.seconds(work))]

    def counting(self, work: Problem, generations: int) -> list["Tiling"]:
        """Plan up to a pass of generations, of which the last is counted."""
        return replace(self, counts=True).remainder(work, generations)

    def seconds(self, work: Problem) -> float:
        blocks = self.blocks(work.grid)
        per_sm = ceil_div(blocks, work.gpu.multiprocessors)
        registers_a_row = 6.5 if work.gates_per_word <= 8 else _registers_a_row(work.layers)
        waves = ceil_div(per_sm, resident_blocks(registers_a_row * self.rows + 26 + work.registers_for_gates))
        row = self.words * work.gates_per_word + (5 if Edge.DEAD in work.grid.boundary else 2)
        handing_down = _INSTRUCTIONS_TO_HAND_DOWN + self.words * (work.layers - 1)
        generation = max(
            work.seconds_to_compute(self.rows * row + handing_down, per_sm),
            waves * _FEWEST_CYCLES_A_GENERATION / work.gpu.clock_hz,
        )
        # Blocks keep step with one another, so memory is not counted on to work during the gates.
        once_a_word = work.gates_to_convert + self.counts * INSTRUCTIONS_TO_COUNT_A_WORD
        once_a_row = work.layers * _INSTRUCTIONS_TO_MOVE_A_ROW + self.words * once_a_word
        moving = (
            work.seconds_to_compute(self.rows * once_a_row, per_sm)
            + work.seconds_to_move(2 * blocks * BLOCK_THREADS * self.rows * 4 * self.words * work.layers)
            + waves * work.load_latency
        )
        return work.with_launches(self.depth * generation + moving, self.depth)

    def launches(self, work: Problem) -> list[Launch]:
        grid = work.grid
        size = groups_per_row(grid, self.words), grid.width, grid.height
        return [Launch(self.blocks(grid), (*size, self.depth, self.lanes, self._columns(grid)))]

    def blocks(self, grid: Grid) -> int:
        return self._columns(grid) * ceil_div(grid.height, self.height)

    def _columns(self, grid: Grid) -> int:
        return ceil_div(groups_per_row(grid, self.words), self.lanes - 1)


def rows_for(work: Problem) -> range:
    """Return the numbers of rows that a thread can hold without spilling."""
    most = 6 if work.is_long else 12 if work.is_wide else ROWS[-1]
    return range(2, max(2, int(most * _registers_a_row(1) / _registers_a_row(work.layers))) + 1, 2)


def _registers_a_row(layers: int) -> float:
    return 9 + 2.5 * (layers - 1)  # fitted to the compiler's counts


def tilings(work: Problem) -> list[Tiling]:
    """Return the tilings that are short enough for one launch. A larger grid is better marched."""
    options = (Tiling(*values) for values in product(rows_for(work), LANES, DEPTHS))
    return [tiles for tiles in options if tiles.height > 0 and tiles.seconds(work) <= LAUNCH_SECONDS]
