"""The layout of a grid in memory, and its division into passes and tasks, by arithmetic alone.

Rows are plain packed bits, each after one spare word. The 32 bits before a row's first cell and the 32
after its last are ghosts: copies of its other end on a torus, and otherwise zeros. They are written only
when a pass needs them, so readers must ignore the bits past the width.

A tile is `tile_bytes` of each of `band_rows` rows. In a pass of several generations, a task is eight tiles.
Each is read through a window that is `depth` cells larger all round, since junk eats in by one cell a
generation. In a pass of one generation, a task is one wide tile.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from gpulife.cells.bitmap import word_count
from gpulife.cells.geometry import ceil_div, round_up
from gpulife.cells.topology import Edge, Grid

WINDOW_BYTES = 64
TILES_PER_TASK = 8
MAX_DEPTH = 32
ROWS_PER_TURN = 4  # of the hot loop
WIDE_TILE_BYTES = 16384
DEPTH_IN_BYTES, TALLEST_BAND_OF_BYTES = 4, 128  # for a decision tree

_TALLEST_BAND = 1024  # a task cannot be interrupted
_WIDE_TASK_BYTES = 1 << 17
_LARGEST_CACHED_BUFFER, _SHORTEST_STREAMED_ROW = 16 << 20, 1024  # in bytes
_ROWS_PER_GHOST_TASK = 2048
# In units of one row of eight tiles stepped one generation, which is about 15 ns.
_COST_OF_A_VISIT = 4
_COST_OF_A_TASK = 20
_LOOKED_UP_CELLS_PER_COST = 16
_COST_OF_SHARING_A_PASS = 300
_COST_OF_WAKING_A_THREAD = 25_000
# The same, for a vector of a small grid: a generation, and being copied in and out.
_COST_OF_A_SMALL_STEP, _COST_OF_A_SMALL_VISIT = 0.12, 1.0
_COST_OF_STARTING_A_JOB = 200


class Plan(NamedTuple):
    depth: int
    band_rows: int
    tile_bytes: int
    columns: int  # of tiles
    tile_tasks: int
    ghost_rows: int
    ghost_tasks: int
    threads: int
    cost: int  # of a pass on one thread
    streams: bool = False  # whether its output goes past the cache

    @property
    def duration(self) -> float:
        turns = ceil_div(self.tile_tasks, self.threads)
        return turns * self.cost / self.tile_tasks + _COST_OF_SHARING_A_PASS * math.sqrt(self.threads - 1)


def row_words(grid: Grid) -> int:
    """Return the number of words that follow a row's spare word, which is at least one window's."""
    return max(word_count(grid.width), WINDOW_BYTES // 8)


@lru_cache(maxsize=256)
def best_depth(grid: Grid, threads: int, layers: int = 1) -> int:
    """Choose the generations of a pass. A deeper one moves cells less often, but wastes more on halos."""

    def cost(depth: int) -> float:
        with_layers = (depth + layers * _COST_OF_A_VISIT) / (depth + _COST_OF_A_VISIT)
        return plan_pass(grid, depth, threads).duration * with_layers / depth

    return min(range(8, MAX_DEPTH + 1, 8), key=cost)


def shortest_small_step(grid: Grid, threads: int, vectors: int) -> float:
    """Return the fewest generations for which `small_steps` beats passes. It holds so many vectors."""
    depth = best_depth(grid, threads)
    saved = plan_pass(grid, depth, threads).duration / depth - _COST_OF_A_SMALL_STEP * vectors
    extra = _COST_OF_A_SMALL_VISIT * vectors - _COST_OF_STARTING_A_JOB
    return max(1, extra / saved) if saved > 0 else math.inf


def plan_pass(grid: Grid, depth: int, threads: int) -> Plan:
    return plan_rows(grid, depth, threads) if depth == 1 else plan_tiles(grid, depth, threads)


@lru_cache(maxsize=256)
def plan_tiles(grid: Grid, depth: int, threads: int) -> Plan:
    """Tall bands waste the least on halos, but every thread needs enough tasks."""
    tile_bytes = WINDOW_BYTES - 2 * ceil_div(depth, 8)
    columns = ceil_div(grid.width, 8 * tile_bytes)
    # A shallow pass is bound by memory, which likes to be read along rows.
    fewest_bands = ceil_div(grid.height, min(_TALLEST_BAND, 64 * depth))

    def plan(bands: int, threads: int) -> Plan:
        rows = round_up(ceil_div(grid.height, bands) + 2 * depth, ROWS_PER_TURN) - 2 * depth
        tasks = ceil_div(ceil_div(grid.height, rows) * columns, TILES_PER_TASK)
        cost = tasks * ((rows + depth) * (depth + _COST_OF_A_VISIT) + _COST_OF_A_TASK)
        ghosts = _ghost_stage(grid, threads) if grid.boundary.x is Edge.PERIODIC else (0, 0)
        return Plan(depth, rows, tile_bytes, columns, tasks, *ghosts, min(threads, tasks), cost)

    choices = range(fewest_bands, fewest_bands + TILES_PER_TASK * threads + 1)
    return min((plan(bands, count) for count in (1, threads) for bands in choices), key=lambda p: p.duration)


@lru_cache(maxsize=256)
def plan_bytes(grid: Grid, depth: int, threads: int) -> Plan:
    """Plan a pass of a decision tree, in which a task is one short tile."""
    tile_bytes, rows = WINDOW_BYTES - 2, ceil_div(grid.height, ceil_div(grid.height, TALLEST_BAND_OF_BYTES))
    columns = ceil_div(grid.width, 8 * tile_bytes)
    tasks = ceil_div(grid.height, rows) * columns
    ghosts = _ghost_stage(grid, threads) if grid.boundary.x is Edge.PERIODIC else (0, 0)
    cost = grid.width * grid.height * depth // _LOOKED_UP_CELLS_PER_COST
    return Plan(depth, rows, tile_bytes, columns, tasks, *ghosts, min(threads, tasks), cost)


@lru_cache(maxsize=256)
def plan_rows(grid: Grid, depth: int, threads: int) -> Plan:
    row_bytes = 8 * row_words(grid)
    tile_bytes = min(row_bytes, WIDE_TILE_BYTES)
    rows, columns = round_up(_WIDE_TASK_BYTES // tile_bytes, 8), ceil_div(row_bytes, tile_bytes)
    tasks = ceil_div(grid.height, rows) * columns
    cost = 2 * ceil_div(row_bytes * grid.height, TILES_PER_TASK * WINDOW_BYTES)
    streams = row_bytes * grid.height > _LARGEST_CACHED_BUFFER and tile_bytes >= _SHORTEST_STREAMED_ROW
    return Plan(1, rows, tile_bytes, columns, tasks, 0, 0, min(threads, tasks), cost, streams)


def _ghost_stage(grid: Grid, threads: int) -> tuple[int, int]:
    """Return the rows of each task that writes ghosts, and the number of those tasks."""
    rows = min(_ROWS_PER_GHOST_TASK, ceil_div(grid.height, threads))
    return rows, ceil_div(grid.height, rows)


def threads_worth_waking(alone: Plan, passes: int, threads: int) -> int:
    """Return how many threads to use: all or a power of two, so that there are few plans to make."""
    worth = alone.cost * passes // _COST_OF_WAKING_A_THREAD
    return threads if worth >= threads else 1 << (worth // 2).bit_length()
