"""`gpulife soups`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gpulife.cli import options
from gpulife.cli.hardware import HardwareOptions
from gpulife.cli.output import describe_error, exit_unless_whole, print_result, say
from gpulife.cli.progress import TerminalReporter, activity, counting_bar
from gpulife.cli.reports import print_report
from gpulife.errors import GpulifeError
from gpulife.system.defaults import DEFAULT_LIMIT, DEFAULT_RULE, ENSEMBLE_DENSITY
from gpulife.system.signals import Interruptions
from gpulife.system.values import parse_count, parse_density, parse_size, parse_whole


def soups(
    *,
    count: Annotated[str, typer.Option(metavar="N", help="How many at each density: 1000, 1e6.")] = "1000",
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="Of each soup. Default: 64, or 16 with infinite edges.")
    ] = None,
    density: Annotated[
        str, typer.Option(metavar="P[,P...]", help="0.5 or 50%. Several make a sweep: 0.1,0.2,0.3.")
    ] = f"{ENSEMBLE_DENSITY}",
    seed: Annotated[
        str | None,
        typer.Option(
            metavar="N", help="The soups' own are made from it. Default: drawn fresh, and reported."
        ),
    ] = None,
    rule: Annotated[str, options.rule_option(DEFAULT_RULE)] = DEFAULT_RULE,
    rules_dir: options.RulesDirs = None,
    edges: Annotated[str | None, options.edges_option("the rule's grid; else torus")] = None,
    generations: Annotated[
        str, typer.Option("-g", "--generations", metavar="LIMIT", help="A soup is given up after so many.")
    ] = f"{DEFAULT_LIMIT}",
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="FILE.csv", help="A row for each soup, as they come."),
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE.png", help="Lifetime and final density, against the density.")
    ] = None,
    log_axes: options.LogAxes = None,
    census: Annotated[bool, typer.Option("--census", help="Count the objects that the soups leave.")] = False,
    runs_on: HardwareOptions,
    as_json: options.Json = False,
) -> None:
    """Run many small soups until they settle.

    \b
    Examples:
      gpulife soups --count 1e4 -o soups.csv
      gpulife soups --density 0.1,0.2,0.3,0.4,0.5,0.6,0.7 --plot sweep.png
      gpulife soups --count 200 --edges infinite --census
    """
    from gpulife.analysis.soups import COLUMNS, Ensemble
    from gpulife.runs.csv_stream import CsvStream, check_csv
    from gpulife.runs.options import check_log_axes
    from gpulife.runs.plots import check_plot
    from gpulife.runs.soups import Accumulator, plot_ensemble

    width, height = (None, None) if size is None else parse_size(size)
    number, limit = parse_count(count, "--count", least=1), parse_count(generations)
    densities = [parse_density(each) for each in density.split(",")]
    hardware = runs_on.parsed(has_census=census)
    if output is not None:
        check_csv(Path(output))
    reporter, log_axes = TerminalReporter(), log_axes and log_axes.lower()
    check_log_axes(log_axes, plot is not None, reporter)
    if plot is not None:
        check_plot(Path(plot))
    with activity(lambda: "Preparing the engine"):
        ensemble = Ensemble(
            number,
            width=width,
            height=height,
            densities=densities,
            seed=None if seed is None else parse_whole(seed, "--seed"),
            rule=rule,
            edges=edges and edges.lower(),
            limit=limit,
            census=census,
            hardware=hardware,
        )
    with Interruptions() as interruptions:
        table = None if output is None else CsvStream(Path(output), COLUMNS)
        found = Accumulator(ensemble, table)
        try:
            with (
                counting_bar(lambda: found.done, ensemble.total, lambda: found.done, "soups"),
                interruptions.stepping(),
            ):
                found.gather()
        except KeyboardInterrupt:
            say(f"Interrupted after {found.done:,} of {ensemble.total:,} soups.")
        except (GpulifeError, MemoryError, OSError) as error:
            say(f"{describe_error(error)} Stopped after {found.done:,} of {ensemble.total:,} soups.")
            reporter.has_failed = True
        result = found.result(census)
        if table:
            reporter.attempt(table.close)
        if plot is not None and found.done:
            reporter.attempt(partial(plot_ensemble, Path(plot), ensemble, found.points, log_axes))
    print_result(result, as_json, print_report, was_interrupted=bool(interruptions.count))
    exit_unless_whole(reporter.has_failed, bool(interruptions.count))
