"""Saving the pattern or a picture from the viewer, as commands for the simulation's thread."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from gpulife.cells.geometry import Box
from gpulife.cells.run_lengths import Runs
from gpulife.errors import InputError, TooLargeError, quote_path
from gpulife.formats.writing import write_file
from gpulife.render.camera import Camera
from gpulife.render.themes import Theme
from gpulife.system.atomic import atomic_write, unused_name
from gpulife.viewer.rendering import Renderer
from gpulife.viewer.simulation import Simulation


def save_pattern(simulation: Simulation) -> str:
    export = simulation.universe.export()

    def write(path: Path) -> None:
        def all_runs(box: Box) -> Iterator[Runs]:  # a huge soup takes minutes
            for runs in export.all_runs(box):
                if simulation.gives_up_saving:
                    raise InterruptedError(0, "It was given up")
                if len(runs):
                    share = (int(runs.y[0]) - box.y) / box.height
                    simulation.say(f"Saving {quote_path(path)}: {share:.0%}. Esc gives up", lasting=True)
                simulation.keep_up()
                yield runs

        write_file(path, replace(export, all_runs=all_runs))

    return _save(simulation, ".rle", write)


def save_picture(simulation: Simulation, renderer: Renderer, camera: Camera, theme: Theme) -> str:
    def write(path: Path) -> None:
        with atomic_write(path) as file:
            renderer.frame(simulation.universe, camera, theme).write_png(file)

    if camera.topology != simulation.universe.topology:
        return "Not saved: another world has just been opened."
    return _save(simulation, ".png", write)


def _save(simulation: Simulation, suffix: str, write: Callable[[Path], None]) -> str:
    """Write a file under a new name in the current folder, so that nothing is replaced."""
    try:
        with unused_name(Path(f"gpulife-{simulation.universe.generation}{suffix}")) as path:
            write(path)
        outcome = f"Saved {quote_path(path)}"
    except OSError as error:
        outcome = f"Not saved: {error.strerror}."
    except (InputError, TooLargeError) as error:
        outcome = f"Not saved: {error}"
    simulation.outcomes.append(outcome)
    return outcome
