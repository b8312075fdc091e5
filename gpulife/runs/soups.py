"""What `gpulife soups` keeps of its batches as they come, and its plot."""

import time
from pathlib import Path
from typing import Any

from gpulife.analysis.objects.common_names import COMMON_NAMES
from gpulife.analysis.objects.tally import Tally, counts_of, merged
from gpulife.analysis.soups import Batch, Ensemble, Point
from gpulife.runs.csv_stream import CsvStream
from gpulife.runs.plots import plot_sweep
from gpulife.runs.reporting import describe_world, shape_of
from gpulife.system.signals import deferred_signals


class Accumulator:
    """The table, the means and the census, which always hold the same soups."""

    def __init__(self, ensemble: Ensemble, table: CsvStream | None) -> None:
        self._ensemble, self._table, self._tally = ensemble, table, Tally()
        self.points = [Point(density) for density in ensemble.densities]
        self.done, self._seconds = 0, 0.0

    def gather(self) -> None:
        """Run all the soups. After Ctrl-C or an error, those that are done still count."""
        start = time.perf_counter()
        for batch in self._ensemble:
            with deferred_signals():
                self._take(batch)
                self._seconds = time.perf_counter() - start

    def _take(self, batch: Batch) -> None:
        if self._table:
            density = repr(float(batch.rows["density"][0]))
            self._table.add(
                "".join(
                    f"{seed},{density},{f'{stable_at},{period}' if period else ','},{population}\n"
                    for seed, _, stable_at, period, population in batch.rows.tolist()
                )
            )
            self._table.flush()
        self.points[self.done // self._ensemble.count].add(batch.rows)
        self._tally, self.done = merged((self._tally, batch.tally)), self.done + len(batch.rows)

    def result(self, census: bool) -> dict[str, Any]:
        ensemble, seconds = self._ensemble, self._seconds
        area, unsettled = ensemble.width * ensemble.height, sum(point.unsettled for point in self.points)
        updates = area * (sum(point.lifetime.total for point in self.points) + unsettled * ensemble.limit)
        rate = seconds and updates / seconds
        result: dict[str, Any] = {
            **dict(zip(("engine", "device"), ensemble.hardware, strict=True)),
            **_facts_of(ensemble),
            "limit": ensemble.limit,
            "count": self.done,
            "unsettled": unsettled,
            "seconds": seconds,
            "cell_updates_per_second": rate if ensemble.topology.bounds else None,
            "densities": _means(ensemble, self.points),
        }
        if census:
            result["census"] = counts = counts_of(self._tally)
            firsts = {code: ensemble.soup_at(self._tally[code].first_owners[0]) for code in counts}
            result["finds"] = {
                code: {"name": COMMON_NAMES.get(code), "seed": seed, "density": density}
                for code, (seed, density) in firsts.items()
            }
        return result


def plot_ensemble(path: Path, ensemble: Ensemble, points: list[Point], log_axes: str | None) -> None:
    title = (
        f"{sum(point.population.count for point in points):,} soups: {describe_world(_facts_of(ensemble))}"
    )
    plot_sweep(path, _means(ensemble, points), title, not ensemble.topology.bounds, log_axes)


def _facts_of(ensemble: Ensemble) -> dict[str, Any]:
    shape = shape_of(ensemble.topology) | {"width": ensemble.width, "height": ensemble.height}
    return {"rule": str(ensemble.rule), **shape, "seed": ensemble.seed}


def _means(ensemble: Ensemble, points: list[Point]) -> list[dict[str, Any]]:
    return [point.as_json(ensemble.width * ensemble.height) for point in points if point.population.count]
