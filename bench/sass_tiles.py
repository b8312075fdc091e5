"""Count the hot loops of the kernels that step a grid's tiles, and that count and draw the plane's.

python -m bench.sass_tiles
"""

import re
from collections import Counter
from collections.abc import Callable

from bench.sass import H100, LARGE_GRIDS, Compiled, HotLoop, compile_for, disassemble
from gpulife.backends.cuda.planning.planner import ranked
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.sleeping_plan import seconds_per_tile, tile_costs
from gpulife.backends.cuda.sources import grid_tiles_source, plane_cells_source
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE

_OWN_SHARE = 0.75**2  # of a window's cells
# Each job's file, the rows in a turn of its loop, and what tells that loop from the file's others.
_READINGS: dict[str, tuple[str, int, Callable[[Counter[str]], bool]]] = {
    "counting": ("plane_stats", 8, lambda loop: loop["POPC"] == 48),
    "hashing": ("plane_stats", 4, lambda loop: loop["LDG"] > 0 == loop["POPC"]),
    "drawing cells": ("plane_render", 4, lambda loop: loop["STG"] == 8),
    "drawing blocks": ("plane_render", 1, lambda loop: loop["POPC"] == 2),
}


def innermost_loop(compiled: Compiled, is_wanted: Callable[[Counter[str]], bool]) -> Counter[str]:
    listing = disassemble(compiled)
    jumps = re.finditer(r"BRA(?:\.\w+)*\s[^`;]*`\((\.L\w+)\)", listing)
    bodies = (listing[listing.index(jump[1] + ":") : jump.end()] for jump in jumps)
    loops = (Counter(re.findall(r"\*/\s+(?:@!?U?P\w+\s+)?([A-Z][A-Z0-9]*)", body)) for body in bodies)
    return min(filter(is_wanted, loops), key=Counter.total)


def measure_grid_tiles(words: int, edges: str) -> tuple[Compiled, HotLoop]:
    """Count one generation of a lane's eight rows, with the masks that only tiles at a dead edge run."""
    compiled = compile_for(grid_tiles_source(LIFE.by_parity, Grid(1, 1, edges), words), 90)
    loop = innermost_loop(compiled, lambda loop: loop["SHFL"] == 2 * words and loop["LOP3"] >= 64 * words)
    return compiled, HotLoop(loop, 8 * words * _OWN_SHARE)


def measure_reading(job: str) -> tuple[Compiled, float]:
    """Count the instructions that a thread takes for one row of a tile of the plane."""
    file, rows, is_wanted = _READINGS[job]
    compiled = compile_for(plane_cells_source(file), 90)
    return compiled, innermost_loop(compiled, is_wanted).total() / rows


def main() -> None:
    print("A grid's tiles under Life on sm_90. Instructions per word and generation, halos counted.")
    print("words  edges  registers  spilled    ALU    all")
    for words in (4, 2):
        for edges in ("torus", "dead"):
            compiled, loop = measure_grid_tiles(words, edges)
            figures = f"{compiled.registers:9}  {compiled.local_bytes:7}  {loop.alu_per_word:5.2f}"
            print(f"{words:5}  {edges:5}  {figures}  {loop.all_per_word:5.2f}")
    problem = Problem.of(grid := LARGE_GRIDS["torus"], H100, LIFE)
    dense = ranked(problem)[0]
    print(
        f"Predicted for {grid} on an {H100.name}: {1e9 * seconds_per_tile(problem, dense.words):.1f} ns for "
        f"a tile's pass, which is as fast as dense with {tile_costs(problem, dense).break_even:.0%} awake.\n"
    )
    for job in _READINGS:
        compiled, per_row = measure_reading(job)
        print(f"The plane, {job}: {compiled.registers} registers, {per_row:.1f} instructions for a row")


if __name__ == "__main__":
    main()
