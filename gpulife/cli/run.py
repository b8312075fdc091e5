"""`gpulife run`."""

import contextlib
import sys
from functools import partial
from typing import Annotated

import typer

from gpulife.cli import options
from gpulife.cli.advice import about_output
from gpulife.cli.hardware import Algorithm, HardwareOptions, Memory, build
from gpulife.cli.output import exit_unless_whole, print_result
from gpulife.cli.progress import TerminalReporter
from gpulife.cli.reports import print_summary, result_of
from gpulife.cli.world_options import WorldOptions
from gpulife.errors import InputError
from gpulife.system.defaults import DEFAULT_GENERATIONS, DEFAULT_LIMIT, STANDARD_OUTPUT
from gpulife.system.signals import Interruptions
from gpulife.system.values import parse_count, parse_interval


def run(
    start: WorldOptions,
    *,
    generations: Annotated[
        str | None,
        typer.Option(
            "-g",
            "--generations",
            metavar="N",
            help=f"How many to run: 1e6, 2^40. 0 only converts. Default: {DEFAULT_GENERATIONS}, "
            f"or at most {DEFAULT_LIMIT:,} with --until-stable.",
        ),
    ] = None,
    until_stable: Annotated[
        bool,
        typer.Option("--until-stable", help="Stop at the generation where it settles, and give its period."),
    ] = False,
    census: Annotated[
        bool, typer.Option("--census", help="With --until-stable, count the objects left.")
    ] = False,
    output: Annotated[
        list[str] | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Save as .rle, .cells, .lif, .mc, .csv (each also .gz), .npy, .png or .h5. May be repeated. "
            "With {generation} in the name, save as it goes. - prints RLE.",
        ),
    ] = None,
    stats: Annotated[
        str | None,
        typer.Option(metavar="FILE.csv", help="Population, births, deaths and bounding box, as it goes."),
    ] = None,
    plot: Annotated[str | None, typer.Option(metavar="FILE.png", help="A plot of the same.")] = None,
    log_axes: options.LogAxes = None,
    every: Annotated[
        str | None, typer.Option(metavar="N", help="Generations between rows, and between files. Default: 1.")
    ] = None,
    checkpoint: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.h5", help="Save as it goes. The same command, run again, picks up from there."
        ),
    ] = None,
    checkpoint_every: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Between checkpoints: 90s, 10m, 1h. Default: 5m, or more if huge."),
    ] = None,
    algorithm: Algorithm = "auto",
    memory: Memory = None,
    runs_on: HardwareOptions,
    as_json: options.Json = False,
) -> None:
    """Step a random soup or a pattern, and report on it.

    \b
    Examples:
      gpulife run --size 64k --seed 1 -g 1000
      gpulife run acorn -g 5206 -o acorn.rle
      gpulife run 'bo$2bo$3o!' -g 4 -o -
      gpulife run gosper-gun -g 2^40 -o gun.mc
      gpulife run r-pentomino --until-stable --census
      gpulife run --size 1024 --stats soup.csv --plot soup.png --every 10
      gpulife run --size 64k -g 1e6 --checkpoint soup.h5
      gpulife run --rule Bosco --size 256 --density 50% -g 100
      gpulife run acorn --rule 'B3/S23:K60*,40'
      gpulife run acorn.rle --size 4096 --rule B36/S23 --json
    """
    from gpulife.runs.options import RunOptions
    from gpulife.runs.run import Run

    for advice in filter(None, map(about_output, output or [])):
        raise InputError(advice)
    prints_cells = STANDARD_OUTPUT in (output or ())
    if prints_cells and as_json:
        raise InputError("-o - and --json would both write to standard output. Give -o a file's name.")
    interval = (
        None
        if checkpoint_every is None
        else parse_interval(checkpoint_every, "--checkpoint-every", "90s or 10m")
    )
    asked = RunOptions(
        generations=None if generations is None else parse_count(generations),
        until_stable=until_stable,
        census=census,
        outputs=tuple(output or ()),
        stats=stats,
        plot=plot,
        log_axes=log_axes and log_axes.lower(),
        every=None if every is None else parse_count(every, "--every", least=1),
        checkpoint=checkpoint,
        checkpoint_seconds=interval,
        input=start.pattern,
    )
    reporter, interruptions = TerminalReporter(), Interruptions(heeds_warnings=checkpoint is not None)
    with Run(asked, reporter) as the_run:
        make, recipe = partial(build, hardware=runs_on.parsed(algorithm, memory=memory)), start.recipe()
        the_run.check_outputs(recipe.topology, recipe.rule)  # before a grid is allocated
        universe = the_run.checkpoint.open(recipe, make) if the_run.checkpoint else make(recipe)
        del recipe  # a pattern may be large
        outcome = the_run.execute(universe, interruptions)
    result = result_of(universe, outcome, asked)
    with contextlib.redirect_stdout(sys.stderr if prints_cells else sys.stdout):
        print_result(result, as_json, print_summary, was_interrupted=bool(interruptions.count))
    exit_unless_whole(reporter.has_failed, bool(interruptions.count))
