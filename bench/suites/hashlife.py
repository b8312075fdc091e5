"""Time HashLife on one core beside bgolly's and lifelib's, and `auto` beside the better algorithm.

Every run is a process of its own, so that its peak memory is its own and it starts with no results.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bench.peers import golly, lifelib
from bench.reports.results import Target
from bench.suites.processes import GPULIFE, whole_process
from bench.timing import checks
from bench.timing.case import SEED
from bench.timing.requirements import MissingError
from bench.timing.samples import Samples, interleave
from bench.timing.scope import Scope

MEGABYTES = 2048
# Each file of Golly's, and the power of two that it is stepped by.
PATTERNS = {
    "galaxy": ("HashLife/metapixel-galaxy.mc.gz", 20),
    "catacryst": ("HashLife/catacryst.mc", 22),
    "gotts-dots": ("HashLife/gotts-dots.mc", 40),
    "hexadecimal": ("HashLife/hexadecimal.mc.gz", 20),
    "linear-propagator": ("HashLife/linear-propagator-p237228340.mc.gz", 24),
    "metacatacryst": ("HashLife/metacatacryst.mc", 30),
    "demonoid": ("HashLife/demonoid-c512-hashlife-friendly.mc.gz", 22),
    "Turing machine": ("Life/Signal-Circuitry/Turing-Machine-3-state.rle", 30),
}
_MOST_ROUNDS = 3
_DISTANCE = "import gpulife, sys; print(gpulife.load(sys.argv[1]).distance(gpulife.load(sys.argv[2])))"


class _Runs:
    """One start and one length, run in several ways."""

    def __init__(self, start: list[str], generations: int, folder: str) -> None:
        self._start, self._generations, self._folder = start, generations, Path(folder)
        self.peaks: dict[str, int] = {}
        self.populations: set[int] = set()

    def _output_of(self, name: str, command: list[str]) -> str:
        with (self._folder / "output").open("w+") as output:
            self.peaks[name] = max(self.peaks.get(name, 0), whole_process(command, output)[1])
            output.seek(0)
            return output.read()

    def gpulife(self, algorithm: str) -> float:
        options = f"-g {self._generations} --algorithm {algorithm} --engine cpu --threads 1"
        options += f" --memory {MEGABYTES}M"
        command = [*GPULIFE, "run", *self._start, *options.split(), "--json", "-o", self._file(algorithm)]
        result: dict[str, Any] = json.loads(self._output_of(algorithm, command))
        self.populations.add(result["population"])
        return float(result["seconds"])

    def bgolly(self) -> float:
        options = f"-a HashLife -M {MEGABYTES} -b -q -m {self._generations} -i {self._generations}".split()
        command = [golly.bgolly(), *options, "-o", self._file("bgolly"), *self._start]
        return golly.seconds_in(self._output_of("bgolly", command))

    def lifelib(self) -> float:
        seconds, population = lifelib.hashlife(Path(*self._start), self._generations, MEGABYTES)
        self.populations.add(population)
        return seconds

    def _file(self, name: str) -> str:
        return str(self._folder / f"{name}.mc")

    def require_same(self, name: str, reference: str) -> None:
        """Compare the cells in another process, which keeps this one small."""
        distance = self._output_of(
            "check", [sys.executable, "-c", _DISTANCE, *map(self._file, (name, reference))]
        )
        checks.require(int(distance) == 0 and len(self.populations) == 1, reference)


def hashlife_targets(scope: Scope) -> Iterator[Target]:
    rounds, leads = min(scope.process_rounds, _MOST_ROUNDS), []
    for name in scope.hashlife_patterns:
        path, power = golly.PATTERNS / PATTERNS[name][0], PATTERNS[name][1] - scope.hashlife_halvings
        if not path.exists():
            raise MissingError("Golly's patterns are not installed (Debian: golly)")
        with tempfile.TemporaryDirectory() as folder:
            runs = _Runs([str(path)], 2**power, folder)
            probes = {each: partial(runs.gpulife, each) for each in ("hashlife", "auto")}
            times = interleave({**probes, "bgolly": runs.bgolly}, rounds, thin_slow=False)
            with suppress(MissingError):
                times |= interleave({"lifelib": runs.lifelib}, 1)
            for each in probes:
                runs.require_same(each, "bgolly")
        label, ours = f"{name} to 2^{power}", times["hashlife"]
        leads.append(times["bgolly"].over(ours))
        yield Target(f"{label}, in {ours.median:.2f} s: times bgolly", leads[-1], low=1.5)
        if "lifelib" in times:
            yield Target(f"{label}: times lifelib", times["lifelib"].median / ours.median)
        peak, theirs = runs.peaks["hashlife"], runs.peaks["bgolly"]
        yield Target(
            f"{label}: peak of {peak >> 20} MiB, over bgolly's {theirs >> 20}", peak / theirs, high=1
        )
        yield _auto_target(label, times["auto"], ours.median)  # the tiles would take hours
    yield Target(
        "the geometric mean of those patterns: times bgolly", statistics.geometric_mean(leads), low=3
    )
    yield from _auto_where_tiles_compete(scope, rounds)


def _auto_where_tiles_compete(scope: Scope, rounds: int) -> Iterator[Target]:
    soup = [f"--size={scope.peer_side}", "--edges=infinite", f"--seed={SEED}"]
    for name, start, generations in (("a soup", soup, 10_000), ("the Gosper gun", ["gosper-gun"], 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            runs = _Runs(start, generations := generations >> scope.hashlife_halvings or 1, folder)
            probes = {each: partial(runs.gpulife, each) for each in ("tiled", "hashlife", "auto")}
            times = interleave(probes, rounds, thin_slow=False)
            for each in ("hashlife", "auto"):
                runs.require_same(each, "tiled")
        tiled, tree = (times[each].median for each in ("tiled", "hashlife"))
        label = f"{name}, {generations:,} generations, tiled in {tiled:.2f} s and hashlife in {tree:.2f} s"
        yield _auto_target(label, times["auto"], min(tiled, tree))


def _auto_target(label: str, auto: Samples, best: float) -> Target:
    title = f"{label}: auto's {auto.median:.2f} s, over 0.5 s plus 1.5 times the better"
    return Target(title, auto.median / (1.5 * best + 0.5), high=1)
