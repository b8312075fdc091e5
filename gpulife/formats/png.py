"""A picture of the whole grid, black on white."""

from fractions import Fraction
from typing import BinaryIO

from gpulife.formats.records import Snapshot
from gpulife.pictures.camera import Camera, zoom_to_fit
from gpulife.pictures.painting import photograph
from gpulife.pictures.themes import PAPER

_MAGNIFIED_SIDE, _LARGEST_EXACT_SIDE, _SCALED_DOWN_SIDE = 1024, 8192, 4096
_LARGEST_ZOOM = Fraction(32)


def write(file: BinaryIO, snapshot: Snapshot) -> None:
    longest = max(snapshot.grid.width, snapshot.grid.height)
    side = max(longest, _MAGNIFIED_SIDE) if longest <= _LARGEST_EXACT_SIDE else _SCALED_DOWN_SIDE
    write_within(file, snapshot, side)


def write_within(file: BinaryIO, snapshot: Snapshot, side: int) -> None:
    grid, size = snapshot.grid, (side, side)
    camera = Camera(grid, size, min(zoom_to_fit(grid.width, grid.height, size), _LARGEST_ZOOM)).cropped()
    photograph(camera, PAPER, snapshot.render).write_png(file)
