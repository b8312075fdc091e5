"""Plans for walk.cu: the rows of a warp, and the depth."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.problem import LAUNCH_SECONDS, Launch, Problem, groups_per_row, row_bytes
from gpulife.cells.geometry import ceil_div
from gpulife.cells.topology import Grid
from gpulife.rules.decision_tree import TreeShape

ROWS = (6, 12, 24)  # more would take the shared memory that is the table's cache
DEPTHS = (4, 8)  # junk must not get past the end lanes
LANE_CELLS, OWN_CELLS, TURN_ROWS = 8, 240, 3  # as in walk.cu

_WARPS = BLOCK_THREADS // 32
_RESIDENT_BLOCKS = 5
# Assumed, not measured. A lookup takes longer if the lanes read many lines of the table, as in a wild soup.
_CYCLES_FOR_A_WARP_TO_LOOK_UP = 2
_CYCLES_TO_SHUFFLE_AND_KEEP_A_ROW = 4
_CYCLES_UNTIL_AN_ENTRY_ARRIVES = 40


def instructions_to_step_a_row(tree: TreeShape) -> int:
    """Return a lane's instructions in one generation, as fitted to the disassembly."""
    return 28 + sum(22 + 4 * len(cells) for cells in tree.lookups)


def instructions_to_move_a_row(layers: int) -> int:
    """Return the same for unpacking and packing."""
    return 68 + 20 * layers


@dataclass(frozen=True)
class Walk:
    rows: int
    depth: int

    kernel: ClassVar[str] = "walk"
    files: ClassVar[tuple[str, ...]] = ("walk.cu",)
    words: ClassVar[int] = 2
    counts: ClassVar[bool] = False

    @property
    def constants(self) -> dict[str, int]:
        return {"ROWS": self.rows}

    @property
    def trial(self) -> "Walk":
        return replace(self, depth=3)

    @property
    def trial_height(self) -> int:
        return self.height + 11

    @property
    def height(self) -> int:
        """The rows that a block writes."""
        return _WARPS * self.rows - 2 * self.depth

    def remainder(self, work: Problem, generations: int) -> list["Walk"]:
        """Plan fewer generations than a pass. The depth is an argument, so the same kernel will do."""
        return [replace(self, depth=generations)]

    def seconds(self, work: Problem) -> float:
        """Predict a pass's time. A warp has a scheduler to itself, and shares the cache with the others."""
        assert work.tree
        lookups, stepping = len(work.tree.lookups), instructions_to_step_a_row(work.tree)
        moving = instructions_to_move_a_row(work.layers)
        in_cache = LANE_CELLS * lookups * _CYCLES_FOR_A_WARP_TO_LOOK_UP + _CYCLES_TO_SHUFFLE_AND_KEEP_A_ROW
        blocks = self._columns(work.grid) * self._bands(work.grid)
        per_sm = ceil_div(blocks, work.gpu.multiprocessors)
        # Two thirds of the moving is for the ALU, which takes 2 cycles.
        crowded = per_sm * (self.depth * max(stepping, _WARPS * in_cache) + 4 / 3 * moving)
        waiting = (
            self.depth * lookups * _CYCLES_UNTIL_AN_ENTRY_ARRIVES + work.load_latency * work.gpu.clock_hz
        )
        alone = ceil_div(per_sm, _RESIDENT_BLOCKS) * (self.depth * stepping + moving + waiting / TURN_ROWS)
        traffic = work.seconds_to_move(2 * blocks * BLOCK_THREADS * self.rows * work.layers)
        return work.with_launches(
            max(self.rows * max(crowded, alone) / work.gpu.clock_hz, traffic), self.depth
        )

    def launches(self, work: Problem) -> list[Launch]:
        """Cut a pass into launches, each of as many whole bands of blocks as fit in LAUNCH_SECONDS."""
        grid, columns, bands = work.grid, self._columns(work.grid), self._bands(work.grid)
        at_once = max(1, int(bands * LAUNCH_SECONDS / self.seconds(work)))
        arguments = groups_per_row(grid, self.words), grid.width, grid.height, self.depth, columns
        return [
            Launch(columns * min(at_once, bands - first), (*arguments, first))
            for first in range(0, bands, at_once)
        ]

    def _columns(self, grid: Grid) -> int:
        return ceil_div(8 * row_bytes(grid), OWN_CELLS)  # ghost cells are stepped too

    def _bands(self, grid: Grid) -> int:
        return ceil_div(grid.height, self.height)


def walks() -> list[Walk]:
    return [Walk(*values) for values in product(ROWS, DEPTHS)]
