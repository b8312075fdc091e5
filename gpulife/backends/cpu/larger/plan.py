"""The division of a pass into tiles, by arithmetic alone. A task is one tile."""

import math
from functools import lru_cache

from gpulife.backends.cpu.planner import WINDOW_BYTES, Plan, row_words
from gpulife.cells.geometry import ceil_div, round_up
from gpulife.cells.topology import Grid

WIDEST_TILE_BYTES, TALLEST_BAND = 512, 4096

# In the planner's units, for one row of 512 cells.
_COST_OF_A_DIGIT, _COST_OF_A_CIRCLE_S_COLUMN = 0.2, 0.13
_MOST_COST_PER_CALL = 200_000


@lru_cache(maxsize=256)
def plan_larger(radius: int, shape: str, grid: Grid, depth: int, threads: int) -> Plan:
    """A band starts with twice the range of rows that give no cells, so it is as tall as threads allow."""
    row_bytes, side = 8 * row_words(grid), 2 * radius + 1
    tile_bytes = round_up(ceil_div(row_bytes, ceil_div(row_bytes, WIDEST_TILE_BYTES)), WINDOW_BYTES)
    columns = ceil_div(row_bytes, tile_bytes)
    per_vector = _COST_OF_A_DIGIT * side.bit_length() + _COST_OF_A_CIRCLE_S_COLUMN * side * (shape in "C2")
    per_row = depth * per_vector * (tile_bytes // WINDOW_BYTES + 1)

    def plan(bands: int, threads: int) -> Plan:
        rows = ceil_div(grid.height, bands)
        tasks = ceil_div(grid.height, rows) * columns
        cost = tasks * math.ceil((rows + 2 * radius) * per_row)
        return Plan(depth, rows, tile_bytes, columns, tasks, 0, 0, min(threads, tasks), cost)

    fewest = ceil_div(grid.height, TALLEST_BAND)
    shared = (plan(bands, threads) for bands in range(fewest, fewest + threads))
    return min(plan(fewest, 1), *shared, key=lambda each: each.duration)


def tasks_per_call(plan: Plan, most: int) -> int:
    """Return how many tasks take a few milliseconds. Python sees Ctrl-C only between calls."""
    return max(1, min(most, _MOST_COST_PER_CALL * plan.tile_tasks // plan.cost))
