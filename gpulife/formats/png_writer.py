"""A picture of a whole grid or of the plane's live cells, black on white."""

from fractions import Fraction
from typing import BinaryIO

from gpulife.cells.geometry import Box
from gpulife.errors import TooLargeError, notices
from gpulife.formats.records import Export
from gpulife.render.camera import Camera, zoom_to_fit
from gpulife.render.painting import render_frame
from gpulife.render.themes import PAPER

_MAGNIFIED_SIDE, _LARGEST_EXACT_SIDE, _SCALED_DOWN_SIDE = 1024, 8192, 4096
_LARGEST_ZOOM = Fraction(32)


def zoom_for(longest: int) -> Fraction:
    """For a grid whose longer side has so many cells."""
    side = max(longest, _MAGNIFIED_SIDE) if longest <= _LARGEST_EXACT_SIDE else _SCALED_DOWN_SIDE
    return _zoom_within(longest, side)


def write(file: BinaryIO, export: Export) -> None:
    box = export.whole_box()
    try:
        _write(file, export, box, zoom_for(max(box.width, box.height)))
    except TooLargeError:
        if not export.tiles:
            raise
        # On the plane that is to be expected, after a run that has outgrown memory.
        notices.warning("Memory is short, so the picture is at most %s pixels a side.", _MAGNIFIED_SIDE)
        write_within(file, export, _MAGNIFIED_SIDE)


def write_within(file: BinaryIO, export: Export, side: int) -> None:
    box = export.whole_box()
    _write(file, export, box, _zoom_within(max(box.width, box.height), side))


def _zoom_within(longest: int, side: int) -> Fraction:
    return min(zoom_to_fit(longest, longest, (side, side)), _LARGEST_ZOOM)


def _write(file: BinaryIO, export: Export, box: Box, zoom: Fraction) -> None:
    camera = Camera.showing_just(export.grid, box, zoom)
    render_frame(camera, PAPER, export.render).write_png(file)
