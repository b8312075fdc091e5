"""`gpulife run`."""

import contextlib
from typing import TYPE_CHECKING, Annotated

import typer

from gpulife.cli import options
from gpulife.cli.hardware import HardwareOptions
from gpulife.cli.output import (
    FAILED,
    INTERRUPTED,
    attempt,
    print_result,
    say,
)
from gpulife.cli.progress import activity
from gpulife.cli.reports import print_summary, result_of, stability_of
from gpulife.cli.run_files import FileOptions
from gpulife.cli.values import parse_count
from gpulife.cli.world_options import WorldOptions
from gpulife.errors import InputError, quote
from gpulife.runs.loop import Run
from gpulife.system.defaults import DEFAULT_GENERATIONS, DEFAULT_LIMIT
from gpulife.system.signals import Interruptions

if TYPE_CHECKING:
    from gpulife.api.world import World


def run(
    start: WorldOptions,
    *,
    generations: Annotated[
        str | None,
        typer.Option(
            "-g",
            "--generations",
            metavar="N",
            help=f"How many to run: 1e6. 0 only converts. Default: {DEFAULT_GENERATIONS}, "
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
    files: FileOptions,
    runs_on: HardwareOptions,
    as_json: options.Json = False,
) -> None:
    """Step a random soup or a pattern, and report on it.

    \b
    Examples:
      gpulife run --size 64k --seed 1 -g 1000
      gpulife run acorn -g 5206 -o acorn.rle
      gpulife run r-pentomino --until-stable --census
      gpulife run --size 1024 --stats soup.csv --plot soup.png --every 10
      gpulife run --size 64k -g 1e6 --checkpoint soup.h5
      gpulife run acorn.rle --size 4096 --rule B36/S23 --json
    """
    usual = DEFAULT_LIMIT if until_stable else DEFAULT_GENERATIONS
    count = usual if generations is None else parse_count(generations)
    outputs, observations = files.final_outputs(), files.observations(start.pattern)
    if census and not until_stable:
        raise InputError("--census counts what a settled world is made of, so it needs --until-stable.")
    saver = files.saver(start.pattern, until_stable, observations)
    hardware, recipe = runs_on.parsed(), start.recipe(outputs)
    with contextlib.ExitStack() as stack:
        world = (
            stack.enter_context(saver).open_world(recipe, count, hardware)
            if saver
            else hardware.build(recipe)
        )
        del recipe  # a pattern may be large
        interruptions = stack.enter_context(Interruptions(heeds_warnings=bool(saver)))
        stepping = Run(world, count, until_stable, observations, saver)
        stepping.go(interruptions)
        if interruptions.count:
            say(f"Interrupted at generation {world.generation:,}.")
        cycle, done = stepping.cycle, [not stepping.has_outgrown]
        done.append(is_saved := not saver or (not stepping.has_gone_back and saver.save(world, cycle)))
        result = result_of(world, stepping.seconds) | (stability_of(cycle) if until_stable else {})
        done += [_save(world, path, interruptions) for path in outputs]
        if observations:
            observations.finish(world, cycle.stable_at if cycle else None, may_cut=is_saved)
            done.append(observations.all_written)
        if census:
            result["census"] = None
            with contextlib.suppress(KeyboardInterrupt), interruptions.stepping():
                done.append(attempt(lambda: result.update(census=cycle and _census(world, cycle.period))))
    print_result(result, as_json, print_summary, was_interrupted=bool(interruptions.count))
    if not all(done):
        raise typer.Exit(FAILED)
    if interruptions.count:
        raise typer.Exit(INTERRUPTED)


def _save(world: "World", path: str, interruptions: Interruptions) -> bool:
    def describe() -> str:
        return f"{'Press Ctrl-C again to give up saving' if interruptions.count else 'Saving'} {quote(path)}"

    def save() -> None:
        with activity(describe):
            world.save(path)

    return attempt(save)


def _census(world: "World", period: int) -> dict[str, int]:
    from gpulife.analysis.objects.census import census_of_world
    from gpulife.analysis.objects.tally import counts_of

    with activity(lambda: "Counting the objects"):
        return counts_of(census_of_world(world, period))
