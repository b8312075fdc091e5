"""Time several things in turns, so that a busy moment or a change of clock falls on all alike."""

import statistics
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from bench.case import Contender, seconds_for
from bench.limits import Probe

Key = TypeVar("Key", bound=Hashable)

_SLOW_SECONDS = 0.8  # anything slower runs in every third round only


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
        """The median ratio within a round, which a drift in the machine's speed leaves alone."""
        shared = self.by_round.keys() & other.by_round.keys()
        return statistics.median(self.by_round[turn] / other.by_round[turn] for turn in shared)


def race(probes: Mapping[Key, Probe], rounds: int, thins_slow_ones: bool = True) -> dict[Key, Samples]:
    samples = {key: Samples({}) for key in probes}
    slow = set()

    def take(key: Key, turn: int) -> None:
        samples[key].by_round[turn] = probes[key]()

    for turn in range(rounds):
        for key in list(probes)[:: -1 if turn % 2 else 1]:
            if (key not in slow or turn % 3 == 0) and seconds_for(take, key, turn) > _SLOW_SECONDS:
                slow.update([key] * thins_slow_ones)
    return samples


def warm_up(contender: Contender, seconds: float) -> int:
    """Run until a timing is about that long, and return its generations."""
    generations, most = contender.unit, max(contender.unit, contender.most - contender.most % contender.unit)
    if generations < most:
        contender.run(generations)  # a cold first run says nothing of the pace
    while (taken := contender.run(generations)) < 0.6 * seconds and generations < most:
        generations = min(most, generations * min(16, round(seconds / taken)))
    return generations
