"""Interleave the timings of several things, so that a busy moment or a change of clock affects all alike."""

import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

Key = TypeVar("Key", bound=Hashable)
Probe = Callable[[], float]  # it takes one timing, and returns seconds or a rate

_SLOW_SECONDS = 0.8


def seconds_for(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Samples:
    by_round: dict[int, float]

    @property
    def median(self) -> float:
        return statistics.median(self.by_round.values())

    def summary(self) -> dict[str, object]:
        values = list(self.by_round.values())
        spread = {"median": self.median, "low": min(values), "high": max(values)}
        return {**spread, "samples": values, "rounds": list(self.by_round)}

    @classmethod
    def from_summary(cls, summary: Mapping[str, Any]) -> "Samples":
        values = summary["samples"]
        return cls(dict(zip(summary.get("rounds", range(len(values))), values, strict=True)))

    def over(self, other: "Samples") -> float:
        """Return the median of the ratios within each round, in which a drift in speed cancels."""
        shared = self.by_round.keys() & other.by_round.keys()
        return statistics.median(self.by_round[turn] / other.by_round[turn] for turn in shared)


def interleave(probes: Mapping[Key, Probe], rounds: int, *, thin_slow: bool = True) -> dict[Key, Samples]:
    """Call each probe once a round, in an order that is reversed every other round.

    With `thin_slow`, a probe that has been slow is called only in every third round.
    """
    samples = {key: Samples({}) for key in probes}
    slow = set()

    def take(key: Key, turn: int) -> None:
        samples[key].by_round[turn] = probes[key]()

    for turn in range(rounds):
        for key in list(probes)[:: -1 if turn % 2 else 1]:
            if (key not in slow or turn % 3 == 0) and seconds_for(take, key, turn) > _SLOW_SECONDS:
                slow.update([key] * thin_slow)
    return samples
