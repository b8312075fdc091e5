"""A soup search from start to end: its checkpoint, its rare finds, its table and its result."""

import contextlib
import csv
import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpulife.analysis.objects.common_names import COMMON_NAMES
from gpulife.analysis.objects.tally import SAMPLES, counts_of, merged
from gpulife.analysis.search.driver import Batch, Batches, fresh_root
from gpulife.analysis.search.names import is_rare
from gpulife.backends.selection import Hardware
from gpulife.cells.catagolue import checked_seed, checked_symmetry
from gpulife.errors import GpulifeError, InputError, notices, quote, quote_path, whole_number
from gpulife.formats import soup_names
from gpulife.rules.grids import parse_grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import require_two_states
from gpulife.runs.checkpoints import DEFAULT_SECONDS, PathLock
from gpulife.runs.csv_stream import check_csv
from gpulife.runs.reporting import Reporter
from gpulife.runs.search_checkpoint import Progress, read_progress, write_progress
from gpulife.system.atomic import atomic_write, check_writable
from gpulife.system.signals import Interruptions, deferred_signals

_MOST_SOUPS = 10**18

OnFind = Callable[[str, str], object]  # given an apgcode and a seed


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    count: int
    symmetry: str
    root: str | None
    rule: str
    output: Path | None
    checkpoint: Path | None
    checkpoint_seconds: float | None
    hardware: Hardware


class SearchRun:
    """The options are checked when it is made. `progress` always holds whole batches."""

    def __init__(self, options: SearchOptions, reporter: Reporter) -> None:
        self._options, self._reporter = options, reporter
        self.total = whole_number("number of soups", options.count, 1, _MOST_SOUPS)
        self._rule = require_two_states(parse_rule(options.rule), "A search")
        if parse_grid(options.rule):
            raise InputError(f"The rule {quote(options.rule)} names a grid, but a search runs on the plane.")
        root = fresh_root() if options.root is None else checked_seed(options.root, "root")
        self.progress = Progress(root, checked_symmetry(options.symmetry), str(self._rule))
        if options.output:
            check_csv(options.output)
        if path := options.checkpoint:
            if path.suffix.lower() != ".json":
                raise InputError(f"A search's checkpoint is JSON, so {quote_path(path)} must end in .json.")
            check_writable(path)
        elif options.checkpoint_seconds is not None:
            raise InputError(
                f"{reporter.name_of('checkpoint_every')} needs {reporter.name_of('checkpoint')}."
            )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Pick up from the checkpoint, which no other run can use meanwhile, and open the hardware."""
        with contextlib.ExitStack() as stack:
            if path := self._options.checkpoint:
                (lock := PathLock(path)).acquire()
                stack.callback(lock.release)
                if path.exists():
                    self._resume(path)
            progress = self.progress
            numbers = range(progress.count, self.total)
            with self._reporter.activity(lambda: "Preparing the engine"):
                self._batches = Batches(
                    progress.root, progress.symmetry, self._rule, numbers, self._options.hardware
                )
            yield

    def _resume(self, path: Path) -> None:
        saved, name, name_of = read_progress(path), quote_path(path), self._reporter.name_of
        for key in ("symmetry", "rule") if self._options.root is None else ("root", "symmetry", "rule"):
            if (theirs := getattr(saved, key)) != (ours := getattr(self.progress, key)):
                raise InputError(
                    f"The search in {name} has the {key} {quote(theirs)}, not {quote(ours)}. "
                    f"Give that {name_of(key)} to pick it up, or name another file."
                )
        if saved.count > self.total:
            raise InputError(
                f"The search in {name} has already counted {saved.count:,} soups. "
                f"Give a {name_of('count')} of at least that, or name another file."
            )
        checked_seed(saved.root, "root")
        notices.warning(
            "Picking up after %s soups of the root %s in %s.", f"{saved.count:,}", saved.root, name
        )
        self.progress = saved

    def count(self, on_find: OnFind, interruptions: Interruptions) -> None:
        """Count the soups that are left. After Ctrl-C or an error, those that are done are kept."""
        seconds = self._options.checkpoint_seconds
        interval, saved_at = DEFAULT_SECONDS if seconds is None else seconds, time.perf_counter()
        start = saved_at - self.progress.seconds
        try:
            with interruptions.stepping():
                for batch in self._batches:
                    with deferred_signals():
                        finds = self._take(batch, time.perf_counter() - start)
                        if time.perf_counter() - saved_at >= interval:
                            self._save()
                            saved_at = time.perf_counter()
                    for number, code in finds:
                        on_find(code, f"{self.progress.root}{number}")
        except KeyboardInterrupt:
            if not interruptions.count:  # no signal came, so `on_find` raised it
                raise
        except (GpulifeError, MemoryError, OSError) as error:
            self._reporter.fail(error)

    def _take(self, batch: Batch, seconds: float) -> list[tuple[int, str]]:
        """Add a batch, and return its rare objects that are new, each after the number of its first soup."""
        before = self.progress.tally
        self.progress = replace(
            self.progress, count=batch.end, seconds=seconds, tally=merged((before, batch.tally))
        )
        new = (
            code
            for code in batch.tally.keys() - before.keys()
            if is_rare(code, self._rule, self.progress.symmetry)
        )
        return sorted((batch.tally[code].first_owners[0], code) for code in new)

    def write_files(self) -> None:
        self._save()
        if path := self._options.output:
            self._reporter.attempt(lambda: self._write_table(path))

    def _save(self) -> None:
        if path := self._options.checkpoint:
            self._reporter.attempt(lambda: write_progress(path, self.progress))

    def _write_table(self, path: Path) -> None:
        """A sample is written as a soup's whole name, so a spreadsheet never takes a root for a formula."""
        result, text = self.result(), io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(["apgcode", "count", "name", *(f"sample_{n + 1}" for n in range(SAMPLES))])
        for code, count in result["census"].items():
            soups = [soup_names.encode(result["symmetry"], seed) for seed in result["samples"][code]]
            table.writerow([code, count, COMMON_NAMES.get(code, ""), *soups, *[""] * (SAMPLES - len(soups))])
        with atomic_write(path) as file:
            file.write(text.getvalue().encode())

    def result(self) -> dict[str, Any]:
        progress = self.progress
        census = counts_of(progress.tally)
        return {
            **dict(zip(("engine", "device"), self._batches.census.hardware, strict=True)),
            **{key: getattr(progress, key) for key in ("root", "symmetry", "rule", "count", "seconds")},
            "census": census,
            "samples": {
                code: [f"{progress.root}{number}" for number in progress.tally[code].first_owners]
                for code in census
            },
        }
