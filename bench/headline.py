"""Measure the headline rate alone: Life on a 65536x65536 torus on a GPU, with its cells checked.

python -m bench.headline
"""

import sys
from functools import partial

from bench.suites.sweep_targets import H100_RATE
from bench.timing.case import Case
from bench.timing.checks import WrongCellsError
from bench.timing.contenders import Gpulife, check_cells, rate_of, warm_up
from bench.timing.samples import interleave
from bench.timing.scope import SHORT, Scope
from gpulife.errors import GpulifeError


def measure(scope: Scope) -> int:
    """Print the rate if the cells are right, and return 3 if it misses its target, or else 0."""
    ours = Gpulife(Case.square(scope.variant_side["gpu"]), "cuda")
    generations = warm_up(ours, scope.seconds)
    rates = interleave({ours: partial(rate_of, ours, generations)}, scope.rounds)[ours]
    references = check_cells(ours, generations)
    gpu, samples = ours.world.device, rates.by_round.values()
    has_target = "H100" in gpu
    missed = has_target and rates.median < H100_RATE
    verdict = f" (target {H100_RATE / 1e12:g}e12: {'MISSED' if missed else 'met'})" * has_target
    print(f"{rates.median / 1e12:.3g}e12 cell updates/s on {gpu}: Life, {ours.case}, right cells{verdict}")
    print(
        f"Median of {len(samples)} timings of {generations} generations, from {min(samples) / 1e12:.3g}e12 "
        f"to {max(samples) / 1e12:.3g}e12. Checked against {references}."
    )
    return 3 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(measure(SHORT))
    except WrongCellsError as error:
        sys.exit(f"WRONG CELLS: {error}")
    except GpulifeError as error:
        sys.exit(str(error))
