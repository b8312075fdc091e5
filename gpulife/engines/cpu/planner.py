"""The layout of a grid in memory, and its division into tasks. Pure arithmetic.

Rows are plain packed bits, each after one spare word. On a torus, the 16 bits before a row's first cell
and the 16 after its last are ghosts: copies of its other end. Otherwise, bits past the width hold anything.

A tile is TILE_BYTES of each of `band_rows` rows. It is read through a window that is 16 cells wider on each
side, and `depth` rows taller, since junk eats in by one cell a generation. A task is eight tiles.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from gpulife.bitmap import word_count
from gpulife.geometry import Grid, ceil_div, round_up

WINDOW_BYTES = 64
HALO_BYTES = 2
TILE_BYTES = WINDOW_BYTES - 2 * HALO_BYTES
TILES_PER_TASK = 8
MAX_DEPTH = 8 * HALO_BYTES

_TALLEST_BAND = 1024  # a task cannot be interrupted
_ROWS_PER_GHOST_TASK = 2048
# In units of one row of a task stepped one generation, which is about 10 ns.
_COST_OF_A_VISIT = 3
_COST_OF_A_TASK = 20
_COST_OF_SHARING_A_PASS = 200
_COST_OF_WAKING_A_THREAD = 10_000


class Plan(NamedTuple):
    depth: int
    band_rows: int
    columns: int  # of tiles
    tile_tasks: int
    ghost_rows: int
    ghost_tasks: int
    threads: int
    cost: int  # of a pass on one thread


def row_words(grid: Grid) -> int:
    """The words of a row that follow its spare word: never fewer than one window."""
    return max(word_count(grid.width), WINDOW_BYTES // 8)


@lru_cache(maxsize=256)
def plan_pass(grid: Grid, depth: int, threads: int) -> Plan:
    """Tall bands waste the least on halos, but there must be enough tasks to keep every thread busy."""
    columns = ceil_div(grid.width, 8 * TILE_BYTES)
    # A shallow pass is bound by memory, which likes to be read along rows.
    fewest_bands = ceil_div(grid.height, min(_TALLEST_BAND, 64 * depth))

    def plan(bands: int, threads: int) -> Plan:
        rows = round_up(ceil_div(grid.height, bands), 2)
        tasks = ceil_div(ceil_div(grid.height, rows) * columns, TILES_PER_TASK)
        cost = tasks * ((rows + depth) * (depth + _COST_OF_A_VISIT) + _COST_OF_A_TASK)
        ghost_rows = min(_ROWS_PER_GHOST_TASK, ceil_div(grid.height, threads))
        ghost_tasks = ceil_div(grid.height, ghost_rows) if grid.wraps else 0
        return Plan(depth, rows, columns, tasks, ghost_rows, ghost_tasks, min(threads, tasks), cost)

    def duration(plan: Plan) -> float:
        turns = ceil_div(plan.tile_tasks, plan.threads)
        return turns * plan.cost / plan.tile_tasks + _COST_OF_SHARING_A_PASS * math.sqrt(plan.threads - 1)

    choices = range(fewest_bands, fewest_bands + TILES_PER_TASK * threads + 1)
    return min((plan(bands, team) for team in (1, threads) for bands in choices), key=duration)


def threads_worth_waking(plan: Plan, passes: int) -> int:
    return max(1, min(plan.threads, plan.cost * passes // _COST_OF_WAKING_A_THREAD))
