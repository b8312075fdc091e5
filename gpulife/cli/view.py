"""`gpulife view`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpulife.cli import options
from gpulife.cli.hardware import Algorithm, HardwareOptions, Memory, build
from gpulife.cli.output import exit_unless_whole, say
from gpulife.cli.progress import TerminalReporter
from gpulife.cli.world_options import WorldOptions
from gpulife.errors import InputError
from gpulife.runs.options import refuse_to_replace
from gpulife.runs.reporting import outgrown
from gpulife.system.defaults import DEFAULT_GENERATIONS
from gpulife.system.signals import Interruptions
from gpulife.system.values import parse_count, parse_interval, parse_size, parse_zoom

if TYPE_CHECKING:
    from gpulife.universes.universe import Universe
    from gpulife.viewer.scene import Scene


def view(
    start: WorldOptions,
    *,
    generations: Annotated[
        str | None,
        typer.Option(
            "-g",
            "--generations",
            metavar="N",
            help="Pause the window, or end, after this many. Default: no end; 1000 for a recording.",
        ),
    ] = None,
    interval: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="For each generation: 150ms, 2s, or 0 for full speed. Default: 50ms; 0 for a large soup.",
        ),
    ] = None,
    zoom: Annotated[
        str | None,
        typer.Option(
            metavar="PIXELS", help="For each cell: 20, or 1/64. Default: fit, but 4 for a large soup."
        ),
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="WxH", help="The picture's size. Default: 1280x720.")
    ] = None,
    theme: Annotated[str, options.choice("density|green|paper|activity", "The colours.")] = "density",
    terminal: Annotated[bool, typer.Option("--terminal", help="Animate in the terminal.")] = False,
    record: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write a .gif, an .mp4 or numbered .png files, with no window."),
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="N", help="Record one frame for each N generations.")
    ] = None,
    paused: Annotated[bool, typer.Option("--paused", help="Start paused. Enter starts it.")] = False,
    edit: Annotated[
        bool, typer.Option("--edit", help="Start paused, ready to draw. With no pattern, the board is empty.")
    ] = False,
    algorithm: Algorithm = "auto",
    memory: Memory = None,
    runs_on: HardwareOptions,
) -> None:
    """Watch and edit a random soup or a pattern live, or record it. Press ? for the keys.

    \b
    Examples:
      gpulife view
      gpulife view acorn
      gpulife view --edit
      gpulife view --size 64k
      gpulife view --size 50x50 --interval 150ms --theme paper
      gpulife view gosper-gun --size 80x50 --edges dead -g 300 --record gun.gif
    """
    from gpulife.render.recording import check_recording
    from gpulife.rules.grids import parse_grid
    from gpulife.viewer.scene import Scene
    from gpulife.viewer.showing import show

    scene = Scene.checked(
        None if generations is None else parse_count(generations),
        None if interval is None else parse_interval(interval),
        None if zoom is None else parse_zoom(zoom),
        None if window is None else parse_size(window, "--window", "800x600"),
        theme,
        paused or edit,
    )
    if edit:
        scene = replace(scene, is_for_editing=True)
    elif start.pattern is None and start.size is None and zoom is None and not parse_grid(start.rule or ""):
        scene = replace(scene, close_up=True)
    stride = None if every is None else parse_count(every, "--every", least=1)
    if record is None:
        if stride:
            raise InputError("--every is for recordings. Add --record FILE, or set the pace with --interval.")
    elif terminal or paused or edit:
        other = "edit" if edit else "paused" if paused else "terminal"
        raise InputError(f"--record shows nothing, so it cannot go with --{other}.")
    else:
        check_recording(Path(record))
        refuse_to_replace(start.pattern, "--record", record)
    if terminal and edit:
        raise InputError("--edit needs a mouse, so it cannot go with --terminal.")
    if terminal and (zoom or window):
        say(f"--{'zoom' if zoom else 'window'} has no effect in a terminal, where the grid is fitted.")
    hardware = runs_on.parsed(algorithm, memory=memory)
    universe = build(start.recipe(starts_empty=edit), hardware)
    if start.seed is None and universe.seed is not None:
        say(f"The soup's seed is {universe.seed}.")
    if record is None:
        show(universe, scene, terminal)
    else:
        _record(universe, scene, Path(record), stride)


def _record(universe: "Universe", scene: "Scene", path: Path, every: int | None) -> None:
    from gpulife.viewer.showing import record

    first = universe.generation
    count = DEFAULT_GENERATIONS if scene.generations is None else scene.generations
    reporter = TerminalReporter()
    with Interruptions() as interruptions, reporter.progress(universe, count):
        frames, where, lack_of_memory = record(universe, scene, path, count, every, interruptions.stepping)
    span = f"generations {first:,} to {universe.generation:,}"
    print(f"Recorded {span} in {frames:,} frame{'s' * (frames > 1)}: {where}")
    if lack_of_memory:
        reporter.fail(outgrown(universe.generation, lack_of_memory))
    exit_unless_whole(reporter.has_failed, bool(interruptions.count))
