"""How boards are laid out in a block's shared memory, and how long a launch of them may be."""

from typing import NamedTuple

from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.cells.geometry import ceil_div, round_up
from gpulife.cells.topology import Grid

# With four rows, a thread has eight loads of bytes in flight. With 32, two generations take 32 KiB.
_FEWEST_ROWS, _MOST_ROWS = 4, 32
WINDOW_WIDTH, WINDOW_HEIGHT, WINDOW_DEPTH = 512, 128, 16
# A launch cannot be interrupted. Under Life, each of these keeps it to a predicted 50 ms on an H100.
_MOST_GENERATIONS, _MOST_WORD_UPDATES = 1 << 14, 1 << 35
_FEWEST_GENERATIONS = 64  # below which moving the elements again would cost more than stepping them


class Strips(NamedTuple):
    rows: int  # that a thread steps
    boards: int  # in a block


def strips_for(grid: Grid) -> Strips | None:
    """Return how a block holds boards of that size, or None if it cannot hold one."""
    columns = ceil_div(grid.width, 32)
    if columns > BLOCK_THREADS:
        return None
    rows = max(_FEWEST_ROWS, round_up(ceil_div(grid.height, BLOCK_THREADS // columns), 2))
    threads = columns * ceil_div(grid.height, rows)
    return Strips(rows, BLOCK_THREADS // threads) if rows <= _MOST_ROWS else None


def generations_per_launch(strips: Strips, blocks: int) -> int:
    """Return an even number, so that every launch starts under the same rule."""
    fitting = _MOST_WORD_UPDATES // (blocks * BLOCK_THREADS * strips.rows)
    return min(_MOST_GENERATIONS, max(_FEWEST_GENERATIONS, fitting // 2 * 2))


def windows_over(grid: Grid, depth: int) -> tuple[int, int]:
    """Return how many windows cover a large board, across and down."""
    return ceil_div(grid.width, WINDOW_WIDTH - 64), ceil_div(grid.height, WINDOW_HEIGHT - 2 * depth)
