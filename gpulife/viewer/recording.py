"""A scene, from its first generation to its last, into a file. It needs no display."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gpulife.pictures.painting import photograph
from gpulife.viewer.films import Film, describe_files, open_film
from gpulife.viewer.scene import FOLLOWABLE_INTERVAL, LONGEST_INTERVAL, Scene, live_box_on_plane

if TYPE_CHECKING:
    from gpulife.world import World

_SHORTEST_FRAME = 0.02  # browsers play a GIF with shorter frames slowly


def record(
    world: "World",
    scene: Scene,
    path: Path,
    generations: int,
    every: int | None,
    interruptible: Callable[[], contextlib.AbstractContextManager[None]],
) -> tuple[int, str, MemoryError | None]:
    """Returns how many frames, where, and any lack of memory that ended it early.

    That keeps the frames so far, and so does Ctrl-C inside `interruptible`.
    """
    if every is None:  # a quick pace skips generations rather than slow down
        every = math.ceil(round(_SHORTEST_FRAME / scene.interval, 6)) if scene.interval else 1
    seconds = FOLLOWABLE_INTERVAL if scene.interval is None else every * scene.interval
    seconds = min(max(seconds, _SHORTEST_FRAME), LONGEST_INTERVAL)
    camera, last = scene.still_camera(world), world.generation + generations
    film = Film(path, camera.size, seconds, world.generation, last)
    frames, shown, outgrown = 0, None, None
    with open_film(film) as add_frame:
        while world.generation != shown:
            shown, frames = world.generation, frames + 1
            camera = camera.following(live_box_on_plane(world), not scene.fixes_zoom)
            add_frame(photograph(camera, scene.theme, world._space.render), shown)
            try:
                with contextlib.suppress(KeyboardInterrupt), interruptible():
                    world.step(0 if outgrown else min(every, last - shown))
            except MemoryError as error:
                outgrown = error
    return frames, describe_files(film, world.generation), outgrown
