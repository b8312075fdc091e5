"""Pacing a long run by the clock, and rates in words."""

import time
from collections.abc import Iterator

_MOMENT = 0.5  # seconds
_MOST_IN_WORDS = 1e15


class Pacer:
    """It cuts a long run into stretches of whole passes that take a moment each."""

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


def describe_rate(per_second: float, things: str = "cell updates") -> str:
    rounded = float(f"{per_second:.3g}")
    if rounded >= _MOST_IN_WORDS:
        return f"{rounded:.3g} {things}/s"
    for word, size in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if rounded >= size:
            return f"{rounded / size:g} {word} {things}/s"
    return f"{rounded:,g} {things.removesuffix('s') if rounded == 1 else things}/s"
