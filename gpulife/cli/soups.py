"""`gpulife soups`."""

import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.interruptions import Interruptions
from gpulife.cli.output import (
    FAILED,
    INTERRUPTED,
    WORLD_KEYS,
    attempt,
    describe_error,
    describe_world,
    print_result,
    say,
)
from gpulife.cli.progress import activity, counting_bar
from gpulife.cli.soup_report import print_report
from gpulife.cli.values import parse_density, parse_generations, parse_size
from gpulife.cluster.launch import launch
from gpulife.errors import GpulifeError
from gpulife.signals import deferred_signals

if TYPE_CHECKING:
    from gpulife.analysis.csv_stream import CsvStream
    from gpulife.analysis.runners import Runner, SoupKind
    from gpulife.analysis.soups import Batch, Ensemble


def soups(
    count: Annotated[str, typer.Option(metavar="N", help="How many at each density: 1000, 1e6.")] = "1000",
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="Of each soup. Default: 64, or 16 with infinite edges.")
    ] = None,
    density: Annotated[
        str, typer.Option(metavar="P[,P...]", help="0.5 or 50%. Several make a sweep: 0.1,0.2,0.3.")
    ] = "0.5",
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The soups' own are made from it. Default: drawn fresh, and reported."
        ),
    ] = None,
    rule: Annotated[
        str, typer.Option("--rule", metavar="RULE", help="Such as B36/S23 or HighLife.")
    ] = "B3/S23",
    edges: Annotated[str | None, typer.Option(metavar="torus|dead|infinite", help="Default: torus.")] = None,
    generations: Annotated[
        str, typer.Option("-g", "--generations", metavar="LIMIT", help="A soup is given up after so many.")
    ] = "1e5",
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="FILE.csv", help="A row for each soup, as they come."),
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE.png", help="Lifetime and final density, against the density.")
    ] = None,
    census: Annotated[bool, typer.Option("--census", help="Count the objects that the soups leave.")] = False,
    engine: options.EngineName = "auto",
    threads: options.Threads = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Run many small soups until they settle.

    \b
    Examples:
      gpulife soups --count 1e5 -o soups.csv
      gpulife soups --density 0.1,0.2,0.3,0.4,0.5,0.6,0.7 --plot sweep.png
      gpulife soups --edges infinite --census
    """
    from gpulife.analysis.csv_stream import CsvStream, check_csv
    from gpulife.analysis.plots import check_plot, plot_sweep
    from gpulife.analysis.soups import ROW_TYPE, Ensemble

    width, height = (None, None) if size is None else parse_size(size)
    number, limit = parse_generations(count, "--count", least=1), parse_generations(generations)
    densities = [parse_density(each) for each in density.split(",")]
    if output is not None:
        check_csv(Path(output))
    if plot is not None:
        check_plot(Path(plot))
    with activity(lambda: "Preparing the engine"):
        ensemble = Ensemble(
            number,
            width=width,
            height=height,
            densities=densities,
            seed=seed,
            rule=rule,
            edges=edges and edges.lower(),
            limit=limit,
            census=census,
            engine=engine.lower(),
            threads=threads,
            device=device,
            open_runner=_open_runner,
        )
    with Interruptions() as interruptions:
        table = None if output is None else CsvStream(Path(output), ROW_TYPE.names or ())
        harvest = _Harvest(ensemble, table)
        is_whole = harvest.gather(interruptions)
        result = harvest.result(census)
        if table:
            is_whole &= attempt(table.close)
        if plot is not None and harvest.done:
            title = f"{harvest.done:,} soups: {describe_world(*(result[key] for key in WORLD_KEYS))}"
            on_plane = result["edges"] == "infinite"
            is_whole &= attempt(partial(plot_sweep, Path(plot), result["densities"], title, on_plane))
    print_result(result, as_json, print_report, was_interrupted=bool(interruptions.count))
    if not is_whole or interruptions.count:
        raise typer.Exit(INTERRUPTED if is_whole else FAILED)


def _open_runner(kind: "SoupKind") -> "Runner":
    if not launch():
        return kind.open_runner()
    from gpulife.cluster.soups import SharedOut

    return SharedOut(kind)


class _Harvest:
    """The table, the means and the census, which always hold the same soups."""

    def __init__(self, ensemble: "Ensemble", table: "CsvStream | None") -> None:
        from gpulife.analysis.objects.tally import Tally
        from gpulife.analysis.sweep import Point

        self._ensemble, self._table, self._tally = ensemble, table, Tally()
        self._points = [Point(density) for density in ensemble.densities]
        self.done, self._seconds = 0, 0.0

    def gather(self, interruptions: Interruptions) -> bool:
        """Returns False if it had to stop for an error."""
        start, total = time.perf_counter(), self._ensemble.total
        try:
            with counting_bar(lambda: self.done, total, lambda: self.done, "soups"), interruptions.stepping():
                for batch in self._ensemble:
                    with deferred_signals():
                        self._take(batch)
                        self._seconds = time.perf_counter() - start
        except KeyboardInterrupt:
            say(f"Interrupted after {self.done:,} of {total:,} soups.")
        except (GpulifeError, MemoryError, OSError) as error:
            say(f"{describe_error(error)} Stopped after {self.done:,} of {total:,} soups.")
            return False
        return True

    def _take(self, batch: "Batch") -> None:
        from gpulife.analysis.objects.tally import merged

        if self._table:
            density = repr(float(batch.rows["density"][0]))
            self._table.add(
                "".join(
                    f"{seed},{density},{f'{stable_at},{period}' if period else ','},{population}\n"
                    for seed, _, stable_at, period, population in batch.rows.tolist()
                )
            )
            self._table.flush()
        self._points[self.done // self._ensemble.count].add(batch.rows)
        self._tally, self.done = merged((self._tally, batch.tally)), self.done + len(batch.rows)

    def result(self, census: bool) -> dict[str, Any]:
        from gpulife.analysis.objects.common_names import COMMON_NAMES
        from gpulife.analysis.objects.tally import counts_of

        ensemble, seconds = self._ensemble, self._seconds
        area, unsettled = ensemble.width * ensemble.height, sum(point.unsettled for point in self._points)
        updates = area * (sum(point.lifetime.total for point in self._points) + unsettled * ensemble.limit)
        result: dict[str, Any] = {
            **dict(zip(("engine", "device"), ensemble.hardware, strict=True)),
            "rule": str(ensemble.rule),
            "edges": ensemble.surface.edges,
            "width": ensemble.width,
            "height": ensemble.height,
            "seed": ensemble.seed,
            "limit": ensemble.limit,
            "count": self.done,
            "unsettled": unsettled,
            "seconds": seconds,
            "cell_updates_per_second": None
            if ensemble.surface.edges == "infinite"
            else seconds and updates / seconds,
            "densities": [point.as_json(area) for point in self._points if point.population.count],
        }
        if census:
            result["census"] = counts = counts_of(self._tally)
            firsts = {code: ensemble.soup_at(self._tally[code].first_owner) for code in counts}
            result["finds"] = {
                code: {"name": COMMON_NAMES.get(code), "seed": seed, "density": density}
                for code, (seed, density) in firsts.items()
            }
        return result
