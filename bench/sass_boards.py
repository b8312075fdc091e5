"""Count the instructions of the kernels for stacks of boards, and predict their share of memory bandwidth.

python -m bench.sass_boards
"""

from typing import NamedTuple

import numpy as np

from bench.sass import H100, Compiled, HotLoop, compile_for, whole_kernel
from bench.sass_tiles import innermost_loop
from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.board_plan import WINDOW_HEIGHT, WINDOW_WIDTH, strips_for
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.sources import large_boards_source, small_boards_source
from gpulife.backends.cuda.stacks import Access
from gpulife.cells.elements import element_of
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE, ParityRules

BOARD, BYTES = Grid(32, 32, "torus"), Access(element_of(np.dtype(np.uint8)), vector=16, is_listed=False)
_LARGE_ARRAY = Problem(Grid(1 << 16, 1 << 16, "torus"), H100, gates_per_word=8)  # far larger than the cache


class Shares(NamedTuple):
    """Predicted shares of an H100's nominal bandwidth."""

    overlapped: float  # if one block's arithmetic hides behind the others' loads and stores
    in_turn: float  # if none of it does


def one_generation() -> tuple[Compiled, HotLoop]:
    """Count the whole kernel for BOARD in BYTES. In one generation, no instruction of it runs twice."""
    compiled, strips = compile_for(small_boards_source(LIFE.by_parity, BOARD, BYTES), 90), strips_for(BOARD)
    assert strips
    return compiled, HotLoop(whole_kernel(compiled), strips.rows)


def predicted_shares(kernel: HotLoop) -> Shares:
    moved = round(
        2 * 32 * kernel.useful_words * BLOCK_THREADS * H100.multiprocessors
    )  # by a block on each SM
    cycles = kernel.useful_words * max(2 * kernel.alu_per_word, kernel.all_per_word)
    moving, computing = _LARGE_ARRAY.seconds_to_move(moved), cycles / H100.clock_hz
    ideal = moved / H100.memory_bytes_per_second
    return Shares(ideal / max(moving, computing), ideal / (moving + computing))


def stepping(rules: ParityRules | None, grid: Grid) -> tuple[Compiled, HotLoop]:
    """Count the loop of generations. The halos of a large board's windows are left out."""
    is_small = strips_for(grid)
    source = small_boards_source(rules, grid, BYTES) if is_small else large_boards_source(rules, grid.edges)
    strips = is_small or strips_for(Grid(WINDOW_WIDTH, WINDOW_HEIGHT, grid.edges))
    assert strips
    compiled = compile_for(source, 90)
    return compiled, HotLoop(innermost_loop(compiled, lambda loop: loop["BAR"] == 1), strips.rows)


def main() -> None:
    print("A generation of boards on sm_90. Instructions per word.")
    print("board      edges  rule     registers  spilled    ALU    all")
    for side in (32, 100, 256, 4096):
        for edges in ("torus", "dead"):
            for name, rules in (("Life", LIFE.by_parity), ("as data", None)):
                compiled, loop = stepping(rules, grid := Grid(side, side, edges))
                figures = f"{compiled.registers:9}  {compiled.local_bytes:7}  {loop.alu_per_word:5.1f}"
                print(f"{grid!s:9}  {edges:5}  {name:7}  {figures}  {loop.all_per_word:5.1f}")
    kernel = one_generation()[1]
    shares = predicted_shares(kernel)
    print(
        f"\nOne generation of {BOARD} uint8 boards, packing and unpacking counted: "
        f"{kernel.alu_per_word:.0f} ALU instructions for 32 cells, and {kernel.all_per_word:.0f} in all.\n"
        f"Predicted for an {H100.name}: {shares.overlapped:.0%} of its nominal memory bandwidth, "
        f"or {shares.in_turn:.0%} if arithmetic and memory never overlap."
    )


if __name__ == "__main__":
    main()
