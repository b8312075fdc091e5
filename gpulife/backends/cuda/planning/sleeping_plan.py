"""The size of a grid's sleeping tiles on a GPU, and what stepping them is predicted to cost."""

from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.planner import Choice, seconds_per_generation
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.sleeping import DEEPEST, TileCosts
from gpulife.cells.geometry import Box, ceil_div

TILE_HEIGHT, LANES_PER_TILE = 48, 8

_WINDOW_ROWS = 64
# Assumed, not measured. Each row of a tile is in a stretch of memory of its own, which moves whole.
_BYTES_TO_READ_A_ROW, _BYTES_TO_WRITE_A_ROW = 80, 100
_INSTRUCTIONS_BESIDE_GATES = 3  # for a word and a generation, with loads, stores and comparisons spread out
_SECONDS_TO_COMPILE = 1.0
_MARGIN_ON_THE_DENSE_RATE = 1.25


def tile_width(words: int) -> int:
    return 24 * words


def tiles_under(box: Box, words: int) -> Box:
    width = tile_width(words)
    x, y = box.x // width, box.y // TILE_HEIGHT
    return Box(x, y, ceil_div(box.x + box.width, width) - x, ceil_div(box.y + box.height, TILE_HEIGHT) - y)


def seconds_per_tile(problem: Problem, words: int) -> float:
    """Predict a tile's share of the deepest pass, when there are enough to fill the GPU."""
    in_a_lane = DEEPEST * words * _WINDOW_ROWS / LANES_PER_TILE
    instructions = in_a_lane * (problem.gates_per_word + _INSTRUCTIONS_BESIDE_GATES)
    at_once = 2 * problem.gpu.multiprocessors * BLOCK_THREADS / LANES_PER_TILE
    traffic = _WINDOW_ROWS * _BYTES_TO_READ_A_ROW + TILE_HEIGHT * _BYTES_TO_WRITE_A_ROW
    return max(problem.seconds_to_compute(instructions, 2) / at_once, problem.seconds_to_move(traffic))


def tile_costs(problem: Problem, dense: Choice) -> TileCosts:
    grid, tiles = problem.grid, tiles_under(problem.grid.box, dense.words)
    densely = seconds_per_generation(problem, dense)
    all_awake = tiles.width * tiles.height * seconds_per_tile(problem, dense.words)
    in_tiles = problem.with_launches(all_awake, DEEPEST, has_graphs=False) / DEEPEST
    rate = _MARGIN_ON_THE_DENSE_RATE * grid.width * grid.height / densely
    return TileCosts(rate, min(1, densely / in_tiles), _SECONDS_TO_COMPILE)
