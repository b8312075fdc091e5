"""`gpulife run`."""

import contextlib
import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.interruptions import Interruptions
from gpulife.cli.output import (
    FAILED,
    INTERRUPTED,
    WORLD_KEYS,
    attempt,
    describe_world,
    print_result,
    print_table,
    say,
)
from gpulife.cli.progress import activity
from gpulife.cli.running import Run
from gpulife.cli.soup_report import print_census
from gpulife.cli.values import fits_template, names_each_generation, parse_generations, parse_interval
from gpulife.errors import InputError, quote, quote_path
from gpulife.rates import describe_rate

if TYPE_CHECKING:
    from gpulife.analysis.cycles import Cycle
    from gpulife.cli.checkpoints import Checkpoint
    from gpulife.cli.observing import Observations
    from gpulife.world import World


def run(
    pattern: options.PatternArgument = None,
    size: options.Size = None,
    edges: options.Edges = None,
    rule: options.RuleText = None,
    density: options.Density = None,
    seed: options.Seed = None,
    generations: Annotated[
        str | None,
        typer.Option(
            "-g",
            "--generations",
            metavar="N",
            help="How many to run: 1e6. 0 only converts. Default: 1000, or at most 1e5 with --until-stable.",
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
            help="Save as .rle, .cells, .lif, .mc (each also .gz), .npy, .png or .h5. May be repeated. "
            "With {generation} in the name, save as it goes.",
        ),
    ] = None,
    stats: Annotated[
        str | None,
        typer.Option(metavar="FILE.csv", help="Population, births, deaths and bounding box, as it goes."),
    ] = None,
    plot: Annotated[str | None, typer.Option(metavar="FILE.png", help="A plot of the same.")] = None,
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
    engine: options.EngineName = "auto",
    threads: options.Threads = None,
    device: options.Device = None,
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
      gpulife run soup.npy --rule B36/S23 --edges dead --json
    """
    count = parse_generations(("1e5" if until_stable else "1000") if generations is None else generations)
    outputs = [name for name in output or [] if not names_each_generation(name)]
    observations = _observations(stats, plot, output or [], every)
    if census and not until_stable:
        raise InputError("--census counts what a settled world is made of, so it needs --until-stable.")
    saver = _checkpoint(checkpoint, checkpoint_every, pattern, output or [], until_stable, observations)
    if saver:  # which is saved at the end in any case
        outputs = [name for name in outputs if not _are_one_file(name, str(saver.path))]
    recipe = options.recipe_from_options(
        pattern=pattern,
        size=size,
        edges=edges,
        rule=rule,
        density=density,
        seed=seed,
        outputs=outputs,
    )
    hardware = options.Hardware(engine, threads, device)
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
        result = _result(world, stepping.seconds) | (_stability(cycle) if until_stable else {})
        done += [_save(world, path, interruptions) for path in outputs]
        if observations:
            observations.finish(world, cycle.stable_at if cycle else None, may_cut=is_saved)
            done.append(observations.all_written)
        if census:
            result["census"] = None
            with contextlib.suppress(KeyboardInterrupt), interruptions.stepping():
                done.append(attempt(lambda: result.update(census=cycle and _census(world, cycle.period))))
    print_result(result, as_json, _print_summary, was_interrupted=bool(interruptions.count))
    if not all(done):
        raise typer.Exit(FAILED)
    if interruptions.count:
        raise typer.Exit(INTERRUPTED)


def _observations(
    stats: str | None, plot: str | None, outputs: list[str], every: str | None
) -> "Observations | None":
    templates = list(filter(names_each_generation, outputs))
    if stats is None and plot is None and not templates:
        if every is not None:
            raise InputError(
                "--every is for --stats, --plot, or an output such as 'frames/{generation}.rle'."
            )
        return None
    from gpulife.cli.observing import Observations

    if plot is not None and any(_may_write(name, plot) for name in outputs):
        raise InputError(f"--plot and -o both name {quote_path(plot)}.")
    return Observations(
        stats, plot, templates, parse_generations("1" if every is None else every, "--every", least=1)
    )


def _checkpoint(
    name: str | None,
    interval: str | None,
    pattern: str | None,
    outputs: list[str],
    until_stable: bool,
    observations: "Observations | None",
) -> "Checkpoint | None":
    if name is None:
        if interval is not None:
            raise InputError("--checkpoint-every needs --checkpoint, to name the file.")
        return None
    from gpulife.cli.checkpoints import Checkpoint

    templates = observations.templates if observations else []
    if pattern is not None and _are_one_file(pattern, name):
        raise InputError(
            f"{quote_path(name)} cannot be both the start and the checkpoint. To pick a run up, repeat its "
            "command. To start another from there, name a new checkpoint."
        )
    if pattern is not None and any(_may_write(output, pattern) for output in outputs):
        raise InputError(
            f"-o would replace {quote_path(pattern)}, which the run needs in order to be picked up."
        )
    if any(_may_write(template, name) for template in templates):
        raise InputError(f"--checkpoint and -o both name {quote_path(name)}.")
    if until_stable and templates:
        raise InputError(
            "With --until-stable, saving each generation takes a second run, which --checkpoint cannot pick "
            "up. Find where it settles first, and then give that as -g."
        )
    seconds = None if interval is None else parse_interval(interval, "--checkpoint-every", "90s or 10m")
    return Checkpoint(name, seconds, until_stable, observations)


def _are_one_file(a: str, b: str) -> bool:
    return os.path.realpath(a) == os.path.realpath(b)


def _may_write(output: str, name: str) -> bool:
    return fits_template(os.path.realpath(name), os.path.realpath(output))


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


def _stability(cycle: "Cycle | None") -> dict[str, Any]:
    stable_at, period, displacement = cycle or (None, None, None)
    moves = dict(zip("xy", displacement, strict=True)) if displacement else None
    return {"stable_at": stable_at, "period": period, "displacement": moves}


def _result(world: "World", seconds: float) -> dict[str, Any]:
    box = world.bounding_box
    return {
        "engine": world.engine,
        "device": world.device,
        "rule": world.rule,
        "edges": world.edges,
        "width": world.width,
        "height": world.height,
        "seed": world.seed,
        "generation": world.generation,
        "population": world.population,
        "bounding_box": box._asdict() if box else None,
        "seconds": seconds,
        "cell_updates_per_second": world._space.updates / seconds if world._space.updates else 0.0,
    }


def _print_summary(result: dict[str, Any]) -> None:
    world = describe_world(*(result[key] for key in WORLD_KEYS))
    box, rate = result["bounding_box"], result["cell_updates_per_second"]
    rows: list[tuple[str, ...]] = [
        ("World", world),
        ("Generation", f"{result['generation']:,}"),
        *([("Settled", _describe_settling(result))] if "stable_at" in result else []),
        ("Population", f"{result['population']:,}"),
        ("Bounding box", "{width}x{height} at ({x}, {y})".format(**box) if box else "none"),
        ("Engine", f"{result['engine']} ({result['device']})"),
    ]
    if rate:
        rows.append(
            (
                "Speed",
                f"{describe_rate(rate)}, for {result['seconds']:,.{3 if result['seconds'] > 0.01 else 6}f} s",
            )
        )
    print_table(rows)
    if result.get("census") is not None:
        print()
        print_census(result["census"])


def _describe_settling(result: dict[str, Any]) -> str:
    if result["stable_at"] is None:
        return "not by this generation"
    if not result["population"]:
        return "yes: it has died out"
    period, moves = f"yes, with period {result['period']:,}", result["displacement"]
    if moves is None:
        return f"{period}, and ships that escape"
    return (
        f"{period}, as a spaceship that moves by ({moves['x']}, {moves['y']})"
        if any(moves.values())
        else period
    )
