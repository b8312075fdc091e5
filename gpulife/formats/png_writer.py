"""A picture of a whole grid or of the plane's live cells, black on white."""

from fractions import Fraction
from typing import BinaryIO

from gpulife.errors import TooLargeError, notices
from gpulife.formats.records import Snapshot
from gpulife.geometry import Box
from gpulife.pictures.camera import Camera, zoom_to_fit
from gpulife.pictures.painting import photograph
from gpulife.pictures.themes import PAPER

_MAGNIFIED_SIDE, _LARGEST_EXACT_SIDE, _SCALED_DOWN_SIDE = 1024, 8192, 4096
_LARGEST_ZOOM = Fraction(32)


def zoom_for(longest: int) -> Fraction:
    """For a grid whose longer side has so many cells."""
    side = max(longest, _MAGNIFIED_SIDE) if longest <= _LARGEST_EXACT_SIDE else _SCALED_DOWN_SIDE
    return _zoom_within(longest, side)


def write(file: BinaryIO, snapshot: Snapshot) -> None:
    box = snapshot.whole_box()
    try:
        _write(file, snapshot, box, zoom_for(max(box.width, box.height)))
    except TooLargeError:
        if not snapshot.tiles:
            raise
        # On the plane that is to be expected, after a run that has outgrown memory.
        notices.warning("Memory is short, so the picture is at most %s pixels a side.", _MAGNIFIED_SIDE)
        write_within(file, snapshot, _MAGNIFIED_SIDE)


def write_within(file: BinaryIO, snapshot: Snapshot, side: int) -> None:
    box = snapshot.whole_box()
    _write(file, snapshot, box, _zoom_within(max(box.width, box.height), side))


def _zoom_within(longest: int, side: int) -> Fraction:
    return min(zoom_to_fit(longest, longest, (side, side)), _LARGEST_ZOOM)


def _write(file: BinaryIO, snapshot: Snapshot, box: Box, zoom: Fraction) -> None:
    camera = Camera.showing_just(snapshot.grid, box, zoom)
    photograph(camera, PAPER, snapshot.render).write_png(file)
