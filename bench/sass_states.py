"""Count the hot loops of the kernels for many states, and predict their rates on an H100. It needs no GPU.

python -m bench.sass_states [RULE ...]
"""

import argparse
from typing import NamedTuple

from bench import sass
from bench.sass import H100, LARGE_GRIDS, Compiled, HotLoop
from gpulife.backends.cuda.planning.planner import Choice, ranked, seconds_per_generation
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.walk_plan import Walk
from gpulife.cells.topology import Grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import CircuitRule, Rule, TreeRule

RULES = "/2/3", "WireWorld", "345/2/4", "345/2/16", "345/2/256", "LifeHistory", "LifeSuper"


class Prediction(NamedTuple):
    """The planner's first choice. Rates are in cell updates a second."""

    choice: Choice
    compiled: Compiled
    loop: HotLoop
    ceiling: float  # from the disassembly, if nothing ever waits
    modelled: float  # by the planner, with memory, stalls and launches


def predict(rule: Rule, grid: Grid) -> Prediction:
    problem = Problem.of(grid, H100, rule)
    choice = ranked(problem)[0]
    compiled, loop = sass.measure(choice, grid, rule)
    if isinstance(rule, TreeRule):
        assert isinstance(choice, Walk)
        # A walk is bound by issuing, which is twice as fast as the ALU.
        per_word = loop.all_per_word / 2 * (1 + 2 * choice.depth / choice.height)
    else:
        assert isinstance(rule, CircuitRule)
        per_word = sass.alu_per_word_of_grid(grid, H100, rule)
    modelled = grid.width * grid.height / seconds_per_generation(problem, choice)
    return Prediction(choice, compiled, loop, sass.H100_CELLS_PER_SECOND / per_word, modelled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=RULES)
    print(f"On sm_90, for a word and a generation. Predictions for an {H100.name}, in 1e12 cell updates/s.")
    print(f"{'rule':16}{'grid':13}{'kernel':15}registers  spilled     ALU     all  ceiling  modelled")
    for rule in map(parse_rule, parser.parse_args().rules):
        for grid in (LARGE_GRIDS["torus"], Grid(4096, 4096, "torus")):
            choice, compiled, loop, ceiling, modelled = predict(rule, grid)
            print(
                f"{rule!s:16}{grid!s:13}{sass.describe(choice):15}{compiled.registers:9}  "
                f"{compiled.local_bytes:7}  {loop.alu_per_word:6.1f}  {loop.all_per_word:6.1f}  "
                f"{ceiling / 1e12:7.1f}  {modelled / 1e12:8.2f}"
            )


if __name__ == "__main__":
    main()
