"""What a run writes as it goes: its stats, its plot, and outputs with `{generation}` in their names."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from gpulife.analysis.series import Observer, Row, columns
from gpulife.errors import InputError, notices, quote_path, shorten
from gpulife.formats.records import Notes
from gpulife.formats.writing import check_name, check_output, write_file
from gpulife.runs.csv_stream import CsvStream, check_csv, checksum
from gpulife.runs.options import RunOptions, refuse_to_replace
from gpulife.runs.plots import Sample, check_plot, plot_series
from gpulife.runs.reporting import Reporter, describe_world, facts_of
from gpulife.system.templates import generations_on_disk, make_folder, name_at
from gpulife.universes.universe import Universe

_LONGEST_NAME = 60


class Observations:
    def __init__(self, options: RunOptions, reporter: Reporter) -> None:
        """Check all that can be checked without a universe, and write nothing."""
        self._stats_path, self._plot_path = (
            None if name is None else Path(name) for name in (options.stats, options.plot)
        )
        self.templates, self._every, self._input = options.templates, options.every or 1, options.input
        self._log_axes = options.log_axes
        self._reporter, self._attempt = reporter, reporter.attempt
        self.seconds, self.all_written = 0.0, True
        self._stats: CsvStream | None = None
        self._sample = Sample()
        self._universe: Universe | None = None
        self._first: int | None = None
        if self._stats_path:
            check_csv(self._stats_path)
        if self._plot_path:
            check_plot(self._plot_path)
        for template in self.templates:
            check_name(name_at(template, 0))

    def check(self, universe: "Universe", generations: int) -> None:
        later = range(universe.generation + self._every, universe.generation + generations + 1, self._every)
        for template in self.templates:
            for generation, path in generations_on_disk(template).items() if self._input else ():
                if generation in later:
                    refuse_to_replace(
                        self._input,
                        f"{self._reporter.name_of('output')}, at generation {generation:,},",
                        path,
                    )
            make_folder(path := Path(name_at(template, universe.generation)))
            check_output(path, universe.topology, universe.rule)

    def start(self, universe: "Universe", generations: int) -> Observer:
        self._universe, is_resumed = universe, self._first is not None
        self._first = universe.generation if self._first is None else self._first
        observer = Observer(universe, self._every, self._take, self._first)
        observer.prepare(generations)
        if self._stats_path:
            self._stats = CsvStream(self._stats_path, None if is_resumed else columns(universe.rule.states))
        if not is_resumed:
            observer.start()
        elif self._stats:
            self._stats.keep(self._rows_by(universe.generation))
        self.seconds = 0.0  # from here on, they are spent while the run is timed
        return observer

    def _rows_by(self, generation: int) -> int:
        assert self._first is not None
        return (generation - self._first) // self._every + 1

    def record(self, universe: "Universe") -> dict[str, Any]:
        """Return what `resume` needs. The rows so far are on the disk when it returns."""
        stats = None
        if self._stats and self._stats_path:
            self._stats.sync()
            if (stats := checksum(self._stats_path, self._rows_by(universe.generation))) is None:
                raise InputError(
                    f"{quote_path(self._stats_path)} has lost rows, so the last checkpoint is kept."
                )
        return {"stats": stats, "sample": self._sample.state()}

    @property
    def options(self) -> dict[str, Any]:
        """The options that a run must keep when it is picked up, under the names that checkpoints store."""
        return {"--every": self._every, "--stats": bool(self._stats_path)}

    def resume(self, record: dict[str, Any], first: int, generation: int, name: str) -> None:
        """Check that the rows of the run that made that checkpoint can be carried on, and write nothing."""
        self._first, path = first, self._stats_path
        if path and checksum(path, self._rows_by(generation)) != record["stats"]:
            raise InputError(
                f"{quote_path(path)} does not have the rows of the run in {name}, up to generation "
                f"{generation:,}. Put that run's file back, or start a new run with {name} as its pattern."
            )
        self._sample = Sample(*record["sample"])

    def _take(self, row: Row) -> None:
        start = time.perf_counter()
        try:
            self._sample.add(row)
            line = ("{},{},{:.9g},{},{},{},{},{},{}" + ",{}" * len(row.states) + "\n").format(*row.values)
            if self._stats and not self._attempt(partial(self._stats.add, line)):
                self.release()
                self.all_written = False
            for template in tuple(self.templates):
                if not self._attempt(partial(self._save, Path(name_at(template, row.generation)))):
                    self.templates.remove(template)
                    self.all_written = False
        finally:
            self.seconds += time.perf_counter() - start

    def _save(self, path: Path) -> None:
        assert self._universe
        make_folder(path)
        # What the first two files cannot hold has been said.
        with _silenced(notices) if self._rows_by(self._universe.generation) > 2 else contextlib.nullcontext():
            write_file(path, self._universe.export())

    def finish(self, stable_at: int | None, may_cut: bool) -> None:
        def close(stats: CsvStream) -> None:
            if stable_at is not None and may_cut:  # the search has been past it
                stats.keep(self._rows_by(stable_at))
            stats.close()

        if not (universe := self._universe):
            return
        if self._stats:
            self._attempt(partial(close, self._stats))
        if self._plot_path:
            title, area = self._title(universe), universe.area if universe.topology.bounds else None
            rows = self._sample.until(universe.generation)
            self._attempt(partial(plot_series, self._plot_path, rows, title, area, stable_at, self._log_axes))

    def _title(self, universe: "Universe") -> str:
        """Put the pattern's name first, or else its file's. A soup has neither."""
        has_file = os.path.exists(self._input or "") and universe.seed is None  # noqa: PTH110
        name = universe.notes.name or (has_file and Notes(Path(self._input or "").name).name)
        world = describe_world(facts_of(universe))
        return f"{shorten(name, _LONGEST_NAME)}: {world}" if name else world

    def release(self) -> None:
        if self._stats:
            self._stats.release()
        self._stats = None


@contextlib.contextmanager
def _silenced(logger: logging.Logger) -> Iterator[None]:
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = False
