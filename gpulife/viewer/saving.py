"""What the save and picture keys write. They take new names in the current folder, and replace nothing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from gpulife.atomic import atomic_write, unused_name
from gpulife.errors import InputError, TooLargeError, quote_path
from gpulife.formats.writing import write_file
from gpulife.geometry import Box
from gpulife.patterns.runs import Runs
from gpulife.pictures.camera import Camera
from gpulife.pictures.painting import photograph
from gpulife.pictures.themes import Theme
from gpulife.viewer.simulation import Simulation


def save_pattern(simulation: Simulation) -> str:
    snapshot = simulation.world._snapshot()

    def write(path: Path) -> None:
        def all_runs(box: Box) -> Iterator[Runs]:  # a huge soup takes minutes
            for runs in snapshot.all_runs(box):
                if simulation.gives_up_saving:
                    raise InterruptedError(0, "It was given up")
                if len(runs):
                    share = (int(runs.y[0]) - box.y) / box.height
                    simulation.say(f"Saving {quote_path(path)}: {share:.0%}. Esc gives up", lasting=True)
                simulation.keep_up()
                yield runs

        write_file(path, replace(snapshot, all_runs=all_runs))

    return _save(simulation, ".rle", write)


def save_picture(simulation: Simulation, camera: Camera, theme: Theme) -> str:
    def write(path: Path) -> None:
        with atomic_write(path) as file:
            photograph(camera, theme, simulation.world._space.render).write_png(file)

    return _save(simulation, ".png", write)


def _save(simulation: Simulation, suffix: str, write: Callable[[Path], None]) -> str:
    try:
        with unused_name(Path(f"gpulife-{simulation.world.generation}{suffix}")) as path:
            write(path)
        outcome = f"Saved {quote_path(path)}"
    except OSError as error:
        outcome = f"Not saved: {error.strerror}."
    except (InputError, TooLargeError) as error:
        outcome = f"Not saved: {error}"
    simulation.outcomes.append(outcome)
    return outcome
