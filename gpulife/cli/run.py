"""`gpulife run`."""

import contextlib
import json
import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.interruptions import Interruptions
from gpulife.cli.output import (
    FAILED,
    INTERRUPTED,
    best_effort,
    describe_error,
    describe_grid,
    describe_outgrowing,
    print_table,
    say,
)
from gpulife.cli.progress import activity, progress_bar
from gpulife.cli.values import parse_generations
from gpulife.errors import InputError, quote
from gpulife.rates import describe_rate

if TYPE_CHECKING:
    from gpulife.world import World


def run(
    pattern: options.PatternArgument = None,
    size: options.Size = None,
    edges: options.Edges = None,
    rule: options.RuleText = None,
    density: options.Density = None,
    seed: options.Seed = None,
    generations: Annotated[
        str,
        typer.Option("-g", "--generations", metavar="N", help="How many to run: 1000, 1e6. 0 only converts."),
    ] = "1000",
    output: Annotated[
        list[str] | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Save as .rle, .cells, .lif, .mc (each also .gz), .npy or .png. May be repeated.",
        ),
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
      gpulife run soup.npy --rule B36/S23 --edges dead --json
    """
    count, outputs = parse_generations(generations), output or []
    world = options.world_from_options(
        pattern=pattern,
        size=size,
        edges=edges,
        rule=rule,
        density=density,
        seed=seed,
        engine=engine,
        threads=threads,
        device=device,
        outputs=outputs,
    )
    with Interruptions() as interruptions:
        seconds, has_outgrown = _step(world, count, interruptions)
        if interruptions.count:
            say(f"Interrupted at generation {world.generation:,}.")
        saved = [_save(world, path, interruptions) for path in outputs]
        result = _result(world, seconds)
    with best_effort(sys.stdout) if interruptions.count else contextlib.nullcontext():
        if as_json:
            print(json.dumps(result))
        else:
            _print_summary(result)
    if has_outgrown or not all(saved):
        raise typer.Exit(FAILED)
    if interruptions.count:
        raise typer.Exit(INTERRUPTED)


def _step(world: "World", generations: int, interruptions: Interruptions) -> tuple[float, bool]:
    """Returns the seconds spent on stepping alone, and whether the pattern outgrew memory."""
    world._prepare(generations)
    try:
        with progress_bar(world, generations):
            start = time.perf_counter()
            with contextlib.suppress(KeyboardInterrupt), interruptions.stepping():
                world.step(generations)
            return time.perf_counter() - start, False
    except MemoryError as error:
        say(describe_outgrowing(world.generation, error))
        return time.perf_counter() - start, True


def _save(world: "World", path: str, interruptions: Interruptions) -> bool:
    """One output that fails must not cost the others."""

    def describe() -> str:
        return f"{'Press Ctrl-C again to give up saving' if interruptions.count else 'Saving'} {quote(path)}"

    try:
        with activity(describe):
            world.save(path)
    except (OSError, InputError, MemoryError) as error:
        say(describe_error(error))
        return False
    return True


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
    grid = describe_grid(result["width"], result["height"], result["edges"])
    seed = "" if result["seed"] is None else f", seed {result['seed']}"
    box, rate = result["bounding_box"], result["cell_updates_per_second"]
    rows: list[tuple[str, ...]] = [
        ("World", f"{grid}, {result['rule']}{seed}"),
        ("Generation", f"{result['generation']:,}"),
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
