"""What the save and picture keys write. They take new names in the current folder, and replace nothing."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gpulife.atomic import atomic_write, unused_name
from gpulife.bitmap import Bitmap
from gpulife.errors import InputError, TooLargeError, quote_path
from gpulife.formats.files import write_file
from gpulife.geometry import Box
from gpulife.pictures.camera import Camera
from gpulife.pictures.painting import photograph
from gpulife.pictures.themes import Theme
from gpulife.viewer.simulation import Simulation


def save_pattern(simulation: Simulation) -> str:
    snapshot = simulation.world._snapshot()

    def read(box: Box) -> Bitmap:
        if simulation.abandoned:  # a huge soup takes minutes
            raise InterruptedError(0, "It was interrupted")
        return snapshot.read(box)

    return _save(simulation, ".rle", lambda path: write_file(path, replace(snapshot, read=read)))


def save_picture(simulation: Simulation, camera: Camera, theme: Theme) -> str:
    def write(path: Path) -> None:
        with atomic_write(path) as file:
            photograph(camera, theme, simulation.world._engine.render).write_png(file)

    return _save(simulation, ".png", write)


def _save(simulation: Simulation, suffix: str, write: Callable[[Path], None]) -> str:
    try:
        with unused_name(Path(f"gpulife-{simulation.world.generation}{suffix}")) as path:
            simulation.say(f"Saving {quote_path(path)}", lasting=True)
            write(path)
        outcome = f"Saved {quote_path(path)}"
    except OSError as error:
        outcome = f"Not saved: {error.strerror}."
    except (InputError, TooLargeError) as error:
        outcome = f"Not saved: {error}"
    simulation.saves.append(outcome)
    return outcome
