"""Cut a number of generations into passes over memory."""

from gpulife.rules.rule import Phases


def schedule(
    phases: Phases, depth: int, generations: int, odd: bool, evens_out: bool = False
) -> list[tuple[int, int, Phases]]:
    """The depth of some passes, their number, and the rules that take turns in each, from the first.

    Only one pass of several generations is compiled, so it must begin on an even generation. With
    `evens_out`, a short last pass, which would wait for memory, takes half of the one before.
    """
    passes: list[tuple[int, int, Phases]] = []
    if odd and generations and len(phases) == 2:
        passes.append((1, 1, phases[1:]))
        generations -= 1
    count, rest = divmod(generations, depth)
    half = depth // 4 * 2 if evens_out and count and 0 < rest < depth // 4 else 0
    if count - bool(half):
        assert depth % len(phases) == 0
        passes.append((depth, count - bool(half), phases))
    if half:
        passes.append((depth - half, 1, phases))
        rest += half
    if rest:
        passes.append((rest, 1, phases[:rest]))
    return passes
