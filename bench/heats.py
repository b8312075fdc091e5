"""One heat: some contenders are set up, warmed up, raced beside the gate limit, and checked."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from bench import limits, table
from bench.case import Contender, MissingError
from bench.checks import YOUNG, WrongCellsError
from bench.race import Samples, race, warm_up
from bench.results import Findings, Hardware, Result
from bench.scope import Scope
from gpulife.backends.cuda.device import Device
from gpulife.errors import TooLargeError

_SHORT_RUN = 97

# A contender's name, in case it cannot be made, and how to make it.
Entry = tuple[str, Callable[[], Contender]]


@dataclass
class Bench:
    scope: Scope
    gpu: Device | None
    findings: Findings = field(default_factory=Findings)

    def heat(self, sweep: str, entries: Iterable[Entry]) -> list[Result]:
        """Nothing in a heat counts unless all its cells agree, since either side might be the wrong one."""
        setups = dict(filter(None, (self._set_up(*entry) for entry in entries)))
        lengths = {contender: warm_up(contender, self.scope.seconds) for contender in setups}
        probes: dict[Contender | Hardware, limits.Probe] = {}
        for contender, generations in lengths.items():
            if _hardware(contender) not in probes:
                probes[_hardware(contender)] = self._gate_probe(_hardware(contender))
            probes[contender] = partial(rate_of, contender, generations)
        samples = race(probes, self.scope.rounds)
        results = []
        for contender, generations in lengths.items():
            try:
                other = check_cells(contender, generations)
            except WrongCellsError as error:
                self.findings.wrong.append(f"{contender.name} on {contender.case}: {error}")
                return []
            hardware = _hardware(contender)
            result = Result(
                *(sweep, contender.name, hardware, contender.case, generations, samples[contender]),
                *(setups[contender], other, samples[hardware], self.bandwidth(hardware)),
            )
            results.append(result)
        self.findings.results += results
        table.print_results(results)
        return results

    def _set_up(self, name: str, make: Callable[[], Contender]) -> tuple[Contender, float] | None:
        start = time.perf_counter()
        try:
            return make(), time.perf_counter() - start
        except (MissingError, TooLargeError) as error:
            self.findings.skipped[name] = str(error)
            return None

    def _gate_probe(self, hardware: Hardware) -> limits.Probe:
        if self.gpu and hardware[0] == "gpu":
            return limits.gpu_gates(self.gpu, self.scope.seconds / 3)
        return limits.cpu_gates(hardware[1], self.scope.seconds / 3)

    def bandwidth(self, hardware: Hardware) -> Samples:
        """Measured on first use, which had better be before any grid takes up the memory."""
        if hardware not in self.findings.bandwidths:
            size = self.scope.copied_bytes
            on_gpu = self.gpu if hardware[0] == "gpu" else None
            probe = limits.gpu_bandwidth(on_gpu, size) if on_gpu else limits.cpu_bandwidth(hardware[1], size)
            probe()
            self.findings.bandwidths.update(race({hardware: probe}, self.scope.rounds))
        return self.findings.bandwidths[hardware]


def _hardware(contender: Contender) -> Hardware:
    return contender.hardware, contender.threads


def check_cells(contender: Contender, generations: int) -> str:
    judges = contender.check(generations)
    if generations > YOUNG:
        contender.run(_SHORT_RUN)
        judges += f"; and after {_SHORT_RUN} generations: {contender.check(_SHORT_RUN)}"
    return judges


def rate_of(contender: Contender, generations: int) -> float:
    return contender.case.cells * generations / contender.run(generations)
