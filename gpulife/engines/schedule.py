"""Cut a number of generations into passes over memory."""

from gpulife.rules.rule import Phases


def schedule(phases: Phases, depth: int, generations: int, odd: bool) -> list[tuple[int, int, Phases]]:
    """The depth of some passes, their number, and the rules that take turns in each, from the first.

    Only one pass of several generations is compiled, so it must begin on an even generation.
    """
    passes: list[tuple[int, int, Phases]] = []
    if odd and generations and len(phases) == 2:
        passes.append((1, 1, phases[1:]))
        generations -= 1
    count, rest = divmod(generations, depth)
    if count:
        assert depth % len(phases) == 0
        passes.append((depth, count, phases))
    if rest:
        passes.append((rest, 1, phases[:rest]))
    return passes
