"""Plain frames, one for each generation, for a pipe or a file."""

import itertools
import shutil
import sys
import time
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

from gpulife.pictures.painting import paint, rendered
from gpulife.viewer.characters import has_blocks, plain_lines
from gpulife.viewer.scene import FOLLOWABLE_INTERVAL, Scene, live_box_on_plane
from gpulife.viewer.status import heading

if TYPE_CHECKING:
    from gpulife.world import World

_PLANE_ROWS = 40  # of cells, at two to a line


def print_frames(world: "World", scene: Scene) -> None:
    columns = shutil.get_terminal_size().columns
    camera = scene.terminal_camera(world, (columns, _PLANE_ROWS if world._grid.is_infinite else columns))
    camera = replace(camera, zoom=min(camera.zoom, Fraction(1))).cropped()
    generations, interval = 0 if scene.paused else scene.generations, scene.interval
    if interval is None:
        interval = FOLLOWABLE_INTERVAL if generations is None else 0  # an endless run would flood a disk
    due = time.perf_counter()
    for done in itertools.count():
        camera = camera.following(live_box_on_plane(world), not scene.close_up)
        viewport = camera.viewport()
        entries = paint(camera, viewport, rendered(viewport, world._space.render))
        lines = plain_lines(entries, camera.zoom < 1, has_blocks(sys.stdout.encoding))
        print("\n".join([heading(world), *lines, ""]), flush=True)
        if done == generations:
            return
        world.step()
        due = max(due + interval, time.perf_counter())
        time.sleep(max(0, due - time.perf_counter()))
