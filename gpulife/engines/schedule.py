"""Cut a number of generations into passes over memory."""

import time
from collections.abc import Iterator

from gpulife.rules.rule import Phases

_MOMENT = 0.5  # seconds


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


class Pacer:
    """Cuts a long run into stretches of whole passes that take a moment each."""

    def __init__(self, depth: int) -> None:
        self._depth, self._passes = depth, 1

    def stretches(self, generations: int) -> Iterator[int]:
        while generations:
            stretch, self._start = min(generations, self._passes * self._depth), time.perf_counter()
            yield stretch
            seconds, generations = time.perf_counter() - self._start, generations - stretch
            if seconds > _MOMENT or stretch == self._passes * self._depth:
                self._passes = max(1, int(self._passes * min(4, _MOMENT / max(seconds, 1e-9))))

    def restart_the_clock(self) -> None:
        self._start = time.perf_counter()
