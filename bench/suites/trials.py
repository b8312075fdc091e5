"""In a trial, contenders are set up, warmed up, timed in turn with the gate limit, and then checked."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from bench.reports import table
from bench.reports.results import Findings, Processor, Result
from bench.timing import limits
from bench.timing.checks import WrongCellsError
from bench.timing.contenders import Contender, check_cells, rate_of, warm_up
from bench.timing.requirements import MissingError
from bench.timing.samples import Probe, Samples, interleave
from bench.timing.scope import Scope
from gpulife.backends.cuda.device import Device
from gpulife.errors import TooLargeError

# An entry is a contender's name, which is reported if it cannot be made, and a function that makes it.
Entry = tuple[str, Callable[[], Contender]]


@dataclass
class Bench:
    """This runs trials, and collects the findings of the whole benchmark."""

    scope: Scope
    gpu: Device | None
    findings: Findings = field(default_factory=Findings)

    def trial(self, sweep: str, entries: Iterable[Entry]) -> list[Result]:
        """Run one trial. If any cells disagree, none of it counts, since either side might be wrong."""
        setups = dict(filter(None, (self._set_up(*entry) for entry in entries)))
        lengths = {contender: warm_up(contender, self.scope.seconds) for contender in setups}
        probes: dict[Contender | Processor, Probe] = {}
        for contender, generations in lengths.items():
            if _processor(contender) not in probes:
                probes[_processor(contender)] = self._gate_probe(_processor(contender))
            probes[contender] = partial(rate_of, contender, generations)
        samples = interleave(probes, self.scope.rounds)
        results = []
        for contender, generations in lengths.items():
            try:
                references = check_cells(contender, generations)
            except WrongCellsError as error:
                self.findings.wrong.append(f"{contender.name} on {contender.case}: {error}")
                return []
            processor = _processor(contender)
            result = Result(
                sweep=sweep,
                name=contender.name,
                processor=processor,
                case=contender.case,
                generations=generations,
                rates=samples[contender],
                setup_seconds=setups[contender],
                checked_against=references,
                gate_limit=samples[processor],
                bandwidth=self.bandwidth(processor),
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

    def _gate_probe(self, processor: Processor) -> Probe:
        if self.gpu and processor.kind == "gpu":
            return limits.gpu_gates(self.gpu, self.scope.seconds / 3)
        return limits.cpu_gates(processor.threads, self.scope.seconds / 3)

    def bandwidth(self, processor: Processor) -> Samples:
        """Return the bandwidth. The first call measures it, and should come before grids fill the memory."""
        if processor not in self.findings.bandwidths:
            size = self.scope.copied_bytes
            on_gpu = self.gpu if processor.kind == "gpu" else None
            probe = (
                limits.gpu_bandwidth(on_gpu, size)
                if on_gpu
                else limits.cpu_bandwidth(processor.threads, size)
            )
            probe()
            self.findings.bandwidths.update(interleave({processor: probe}, self.scope.rounds))
        return self.findings.bandwidths[processor]


def _processor(contender: Contender) -> Processor:
    return Processor(contender.hardware, contender.threads)
