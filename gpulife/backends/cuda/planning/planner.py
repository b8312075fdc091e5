"""Rank the ways of stepping a grid on a GPU, by a model. It needs no GPU.

A timing on the GPU settles between the best few (`tuning`).
"""

from collections.abc import Hashable

from gpulife.backends.cuda.planning.larger_plan import Sums, sums
from gpulife.backends.cuda.planning.march_plan import March, marches, shapes_for, variants
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling, tilings
from gpulife.backends.cuda.planning.walk_plan import Walk, walks

# Each has a `kernel`, its `files` and `constants`, the `words` of its layout, and a pass's `depth`, `seconds`
# and `launches`. Its `trial` runs the same compiled code on a small grid of `trial_height` rows.
Choice = March | Tiling | Walk | Sums

_MODEL_ERROR = 1.5  # anything predicted to be slower than the best by more is not worth compiling


def seconds_per_generation(work: Problem, choice: Choice) -> float:
    return choice.seconds(work) / choice.depth


def ranked(work: Problem) -> list[Choice]:
    """Return every choice, with the one that is predicted to be fastest first."""
    choices: list[Choice] = [each for shape in shapes_for(work) for each in marches(work, *shape)]
    choices += walks() if work.tree else sums() if work.radius else tilings(work)
    return sorted(choices, key=lambda choice: seconds_per_generation(work, choice))


def best_of_each_kernel(choices: list[Choice]) -> list[Choice]:
    """Return the first of the choices that share each piece of compiled code."""
    firsts: dict[Hashable, Choice] = {}
    for choice in choices:
        firsts.setdefault(choice.trial, choice)
    return list(firsts.values())


def finalists(work: Problem) -> list[Choice]:
    """Return up to three shapes of march, two of tiles or walks, and the best kernel's runner-up, best first.

    The march's variants come last, if a march may be the fastest. They are never chosen without a timing.
    """
    choices, untried = ranked(work), variants(work)
    first = seconds_per_generation(work, choices[0])
    fastest = min([first, *(seconds_per_generation(work, choice) for choice in untried)])
    if isinstance(choices[0], Tiling) and fastest == first:
        untried = []
    slowest = max(first, _MODEL_ERROR * fastest)
    choices = [choice for choice in choices if seconds_per_generation(work, choice) <= slowest]
    kernels = best_of_each_kernel(choices)
    chosen = [choice for choice in kernels if choice.kernel == March.kernel][:3]
    chosen += [choice for choice in kernels if choice.kernel != March.kernel][:2]
    chosen += [choice for choice in choices[1:] if choice.trial == choices[0].trial][:1]
    return sorted(chosen, key=choices.index) + untried
