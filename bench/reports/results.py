"""Hold what a run finds, and give it as JSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bench.timing.case import Case
from bench.timing.limits import CELLS_PER_BYTE_MOVED
from bench.timing.samples import Samples


class Processor(NamedTuple):
    kind: str  # "cpu" or "gpu"
    threads: int  # of the CPU


@dataclass(frozen=True)
class Result:
    sweep: str
    name: str
    processor: Processor
    case: Case
    generations: int
    rates: Samples  # cell updates a second
    setup_seconds: float
    checked_against: str
    gate_limit: Samples  # from the same rounds
    bandwidth: Samples

    @property
    def gate_share(self) -> float:
        return self.rates.over(self.gate_limit)

    @property
    def memory_share(self) -> float:
        return self.rates.median / (CELLS_PER_BYTE_MOVED * self.bandwidth.median)

    def as_json(self) -> dict[str, Any]:
        return {
            "sweep": self.sweep,
            "contender": self.name,
            "hardware": self.processor.kind,
            "threads": self.processor.threads,
            **{key: getattr(self.case.grid, key) for key in ("width", "height", "edges")},
            "rule": self.case.rule,
            "generations": self.generations,
            "generations_per_call": 1 if self.case.singly else self.generations,
            "cell_updates_per_second": self.rates.summary(),
            "setup_seconds": self.setup_seconds,
            "checked_against": self.checked_against,
            "gate_limit": self.gate_limit.summary(),
            "share_of_gate_limit": self.gate_share,
            "share_of_memory_limit": self.memory_share,
        }


@dataclass(frozen=True)
class Target:
    """A target is a measured figure with its bounds. One with neither bound is only reported."""

    name: str
    figure: float
    low: float | None = None
    high: float | None = None
    part: str = "sweeps"  # of the benchmark
    hardware: str | None = None  # if its part has a share for each kind

    @property
    def met(self) -> bool:
        return (self.low is None or self.figure >= self.low) and (
            self.high is None or self.figure <= self.high
        )


@dataclass
class Findings:
    results: list[Result] = field(default_factory=list)
    bandwidths: dict[Processor, Samples] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # what, and why
    wrong: list[str] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        return 1 if self.wrong else 0 if all(target.met for target in self.targets) else 3

    def as_json(self) -> dict[str, Any]:
        return {
            "bandwidth": [
                {"hardware": hardware, "threads": threads, "bytes_per_second": samples.summary()}
                for (hardware, threads), samples in self.bandwidths.items()
            ],
            "results": [result.as_json() for result in self.results],
            "targets": [vars(target) | {"met": target.met} for target in self.targets],
            "skipped": self.skipped,
            "wrong": self.wrong,
        }
