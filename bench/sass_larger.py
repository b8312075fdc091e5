"""Count the instructions of larger.cu, and predict its rate on an H100. It needs no GPU.

python -m bench.sass_larger [RULE ...]
"""

import argparse
from typing import NamedTuple

from bench import sass
from bench.sass import H100, LARGE_GRIDS, Compiled
from bench.suites.larger import rule_of
from gpulife.backends.cuda.planning.larger_plan import Sums
from gpulife.backends.cuda.planning.planner import ranked, seconds_per_generation
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.sources import stepping_source
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LargerRule

RULES = "Bosco", "ModernArt", *(rule_of(16, shape) for shape in "MNC"), rule_of(50), rule_of(500)


class Prediction(NamedTuple):
    compiled: Compiled
    alu_per_word: float
    planned_alu: float  # what the planner takes that to be
    rate: float  # by the planner's model, with memory, stalls and launches


def predict(rule: LargerRule) -> Prediction:
    """Count the whole kernel as one row's work. Round shapes past range 20 have a loop, which this misses."""
    grid = LARGE_GRIDS["torus"]
    problem = Problem.of(grid, H100, rule)
    choice = ranked(problem)[0]
    assert isinstance(choice, Sums)
    compiled = sass.compile_for(stepping_source(rule.by_parity, choice, grid), H100.architecture)
    alu = sass.HotLoop(sass.whole_kernel(compiled), choice.words).alu_per_word
    rate = grid.width * grid.height / seconds_per_generation(problem, choice)
    return Prediction(compiled, alu, choice.instructions_a_row(problem) / choice.words, rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=RULES)
    print(f"On sm_90, for a word. Predictions for an {H100.name} at 65536x65536, in 1e12 cell updates/s.")
    print(f"{'rule':50}registers  spilled     ALU  planned  rate")
    for rule in map(parse_rule, parser.parse_args().rules):
        if not isinstance(rule, LargerRule):
            parser.error(f"{rule} is not a Larger than Life rule")
        compiled, alu, planned, rate = predict(rule)
        print(
            f"{rule!s:50}{compiled.registers:9}  {compiled.local_bytes:7}  {alu:6.0f}  {planned:7.0f}  "
            f"{rate / 1e12:4.2f}"
        )


if __name__ == "__main__":
    main()
