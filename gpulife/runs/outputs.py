"""What `run` writes as it goes: `--stats`, `--plot`, and outputs with `{generation}` in their names."""

import contextlib
import logging
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpulife.analysis.series import Observer, Row
from gpulife.cli.output import WORLD_KEYS, attempt, describe_world
from gpulife.cli.world_options import refuse_to_replace
from gpulife.errors import InputError, notices, quote_path
from gpulife.formats.writing import check_name, check_output
from gpulife.runs.csv_stream import CsvStream, check_csv, checksum
from gpulife.runs.plots import Sample, check_plot, plot_series
from gpulife.system.templates import generations_on_disk, make_folder, name_at

if TYPE_CHECKING:
    from gpulife.api.world import World


class Observations:
    def __init__(
        self, stats: str | None, plot: str | None, templates: list[str], every: int, pattern: str | None
    ) -> None:
        """Checks what it can with no world, and writes nothing."""
        self._stats_path, self._plot_path = (None if name is None else Path(name) for name in (stats, plot))
        self.templates, self._every, self._pattern = templates, every, pattern
        self.seconds, self.all_written = 0.0, True
        self._stats: CsvStream | None = None
        self._sample = Sample()
        self._world: World | None = None
        self._first: int | None = None
        if self._stats_path:
            check_csv(self._stats_path)
        if self._plot_path:
            check_plot(self._plot_path)
        for template in templates:
            check_name(name_at(template, 0))

    def check(self, world: "World", generations: int) -> None:
        later = range(world.generation + self._every, world.generation + generations + 1, self._every)
        for template in self.templates:
            for generation, path in generations_on_disk(template).items() if self._pattern else ():
                if generation in later:
                    refuse_to_replace(self._pattern, f"-o, at generation {generation:,},", path)
            make_folder(path := Path(name_at(template, world.generation)))
            check_output(path, world._grid)

    def start(self, world: "World", generations: int) -> Observer:
        self._world, is_resumed = world, self._first is not None
        self._first = world.generation if self._first is None else self._first
        observer = Observer(world, self._every, self._take, self._first)
        observer.prepare(generations)
        if self._stats_path:
            self._stats = CsvStream(self._stats_path, None if is_resumed else Row._fields)
        if not is_resumed:
            observer.start()
        elif self._stats:
            self._stats.keep(self._rows_by(world.generation))
        self.seconds = 0.0  # from here on, they are spent while the run is timed
        return observer

    def _rows_by(self, generation: int) -> int:
        assert self._first is not None
        return (generation - self._first) // self._every + 1

    def record(self, world: "World") -> dict[str, Any]:
        """What `resume` needs. The rows so far are on the disk when it returns."""
        stats = None
        if self._stats and self._stats_path:
            self._stats.sync()
            if (stats := checksum(self._stats_path, self._rows_by(world.generation))) is None:
                raise InputError(
                    f"{quote_path(self._stats_path)} has lost rows, so the last checkpoint is kept."
                )
        return {"stats": stats, "sample": self._sample.state()}

    @property
    def options(self) -> dict[str, Any]:
        """Those that a run must keep when it is picked up."""
        return {"--every": self._every, "--stats": bool(self._stats_path)}

    def resume(self, record: dict[str, Any], first: int, generation: int, name: str) -> None:
        """Checks that the rows of the run that made that checkpoint can be carried on. It writes nothing."""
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
            line = "{},{},{:.9g},{},{},{},{},{},{}\n".format(*row)
            if self._stats and not attempt(partial(self._stats.add, line)):
                self._stats, self.all_written = None, False
            for template in tuple(self.templates):
                if not attempt(partial(self._save, Path(name_at(template, row.generation)))):
                    self.templates.remove(template)
                    self.all_written = False
        finally:
            self.seconds += time.perf_counter() - start

    def _save(self, path: Path) -> None:
        assert self._world
        make_folder(path)
        # What the first two files cannot hold has been said.
        with _silenced(notices) if self._rows_by(self._world.generation) > 2 else contextlib.nullcontext():
            self._world.save(path)

    def finish(self, world: "World", stable_at: int | None, may_cut: bool = True) -> None:
        def close(stats: CsvStream) -> None:
            if stable_at is not None and may_cut:  # the search has been past it
                stats.keep(self._rows_by(stable_at))
            stats.close()

        if not self._world:
            return
        if self._stats:
            self.all_written &= attempt(partial(close, self._stats))
        if self._plot_path:
            title = describe_world(*(getattr(world, key) for key in WORLD_KEYS))
            area = world.width * world.height if world.width and world.height else None
            rows = self._sample.until(world.generation)
            self.all_written &= attempt(partial(plot_series, self._plot_path, rows, title, area, stable_at))


@contextlib.contextmanager
def _silenced(logger: logging.Logger) -> Iterator[None]:
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = False
