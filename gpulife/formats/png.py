"""PNG: a whole grid or the plane's live cells, black on white. In a foreign picture, a pixel is a cell.

A world of many states is in its rule's colours, as `state_pictures` paints and reads them.
"""

import io
import warnings
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, bands
from gpulife.cells.topology import Grid
from gpulife.errors import InputError, TooLargeError, notices
from gpulife.formats import state_pictures
from gpulife.formats.protocol import BinaryFormat, Writer
from gpulife.formats.records import Export, Source, surface_loss, table_loss, whole_grid
from gpulife.render.camera import MAX_ZOOM, Camera, zoom_to_fit
from gpulife.render.painting import DARK_KEY, ZOOM_KEY, render_frame
from gpulife.render.themes import GAP, PAPER
from gpulife.render.viewport import FULL
from gpulife.system.resources import require_host_memory

if TYPE_CHECKING:
    from PIL.Image import Image


_MOST_PIXELS = _MOST_BYTES = 1 << 28
_PIXELS_AT_A_TIME = 1 << 20
_DARKEST_WHITE, _LIGHTEST_BLACK = 224, 63

_MAGNIFIED_SIDE, _LARGEST_EXACT_SIDE, _SCALED_DOWN_SIDE = 1024, 8192, 4096
_NOTEBOOK_SIDE = 640
_LARGEST_ZOOM = Fraction(32)


def read(file: BinaryIO, name: str, path: str | None, states: int) -> Source:
    image = _decode(file, name)
    if image.info.get(DARK_KEY, PAPER.name) != PAPER.name:
        raise InputError(f"{name} is in a dark theme. Record it with --theme paper, or save a world with -o.")
    try:
        image = _one_pixel_a_cell(image)
        if DARK_KEY in image.info:
            raise InputError("It only shows many states, and does not hold them. Save a world with -o.")
        if state_pictures.COLOURS_KEY in image.info:
            source = whole_grid(name, "PNG", Grid(*image.size, "torus"), state_pictures.bitmaps(image))
            return replace(source, rule=image.info.get(state_pictures.RULE_KEY))
        source = whole_grid(name, "PNG", Grid(*image.size, "torus"), _bitmaps(image))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if 2 * source.pattern.population > image.width * image.height and ZOOM_KEY not in image.info:
        notices.warning("%s is mostly black. Black is read as alive: if white is meant, invert it.", name)
    elif not source.pattern.width and ZOOM_KEY not in image.info:
        notices.warning("%s has no black, and so no live cells.", name)
    return source


def _decode(file: BinaryIO, name: str) -> "Image":
    from PIL.PngImagePlugin import PngImageFile

    data = io.BytesIO()
    while piece := file.read(1 << 20):
        if data.write(piece) and data.tell() > _MOST_BYTES:
            raise TooLargeError(f"{name} is a PNG of more than {_MOST_BYTES >> 20} MiB. Use .npy or RLE.")
    data.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            image = PngImageFile(data)
            size, pixels = "{}x{}".format(*image.size), image.width * image.height
            if pixels > _MOST_PIXELS:
                raise TooLargeError(f"{name} is {size}, and a PNG may have {_MOST_PIXELS:,} pixels. Use RLE.")
            bytes_per_pixel = 1 if image.mode in ("1", "L", "P") else 4
            require_host_memory(f"The {size} picture in {name}", (bytes_per_pixel + 1) * pixels, "Use RLE.")
            image.load()
    except MemoryError:
        raise
    except Exception as error:  # a damaged one fails in many ways
        raise InputError(f"{name} is a damaged PNG, or is cut short: {ascii(str(error))[1:-1]}.") from None
    return image


def _one_pixel_a_cell(image: "Image") -> "Image":
    """Undo gpulife's own magnification."""
    from PIL import Image

    zoom = str(image.info.get(ZOOM_KEY) or _unrecorded_zoom(image))
    if "/" in zoom:
        raise InputError("It is a scaled-down picture of a large grid, and does not hold its cells.")
    if zoom not in map(str, range(2, MAX_ZOOM + 1)):
        return image
    if any(side % int(zoom) for side in image.size):
        advice = "Save a world with -o."
        raise InputError(f"It has {zoom} pixels a cell, and its edges cut through cells. {advice}")
    # The nearest pixel is the middle one of a cell, clear of the grid lines.
    return image.resize((image.width // int(zoom), image.height // int(zoom)), Image.Resampling.NEAREST)


def _unrecorded_zoom(image: "Image") -> int:
    """Work out the zoom of a picture of gpulife's that has lost its text but kept its palette."""
    palette, longest = (image.mode == "P" and image.getpalette()) or [], max(image.size)
    if tuple(palette[3 * GAP : 3 * GAP + 6]) != PAPER.gap + PAPER.margin or _zoom_for(longest // 2 or 1) < 2:
        return 1
    pixels = np.asarray(image)
    if len(lines := np.flatnonzero(pixels[0] == GAP)):
        return int(lines[0]) + 1
    for zoom in range(7, 1, -1):
        cells = pixels[::zoom, ::zoom]
        is_magnified = np.array_equal(cells.repeat(zoom, 0).repeat(zoom, 1), pixels)
        if is_magnified and _zoom_for(longest // zoom or 1) == zoom and np.isin(cells, (0, FULL)).all():
            return zoom
    return 1


def _bitmaps(image: "Image") -> Iterator[Bitmap]:
    blacks: set[int] = set()
    for x, y, width, height in bands(Box(0, 0, *image.size), _PIXELS_AT_A_TIME):
        darkest, lightest = _channel_range(image.crop((x, y, x + width, y + height)))
        alive = lightest <= _LIGHTEST_BLACK
        blacks.update(np.flatnonzero(np.bincount(lightest[alive])).tolist())
        if (grey := ~alive & (darkest < _DARKEST_WHITE)).any():
            row, column = np.argwhere(grey)[0]
            raise InputError(
                f"The pixel at row {y + row}, column {x + column} is neither black nor white. "
                "A picture must have one pixel for each cell, and no grid lines."
            )
        if len(blacks) > 1:  # such as an array of 0 and 1 saved as grey levels
            advice = "Make live cells black and dead ones white."
            raise InputError(f"It has more than one shade of black. {advice}")
        yield Bitmap.pack(alive, x, y)


def _channel_range(image: "Image") -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's lowest and highest colour channel, as it would be on white paper."""
    if image.mode.startswith("I"):  # 16 bits, which Pillow would clip
        grey = (np.asarray(image, np.int64) + 256) // 257
        return grey, grey
    red, green, blue, alpha = (np.asarray(band, np.uint16) for band in image.convert("RGBA").split())
    low, high = (pick(pick(red, green), blue) for pick in (np.minimum, np.maximum))
    return 255 - (255 - low) * alpha // 255, 255 - (255 - high) * alpha // 255


def _zoom_for(longest: int) -> Fraction:
    """Return the zoom at which a grid is saved, given the cells along its longer side."""
    side = max(longest, _MAGNIFIED_SIDE) if longest <= _LARGEST_EXACT_SIDE else _SCALED_DOWN_SIDE
    return _zoom_within(longest, side)


def write(file: BinaryIO, export: Export) -> None:
    box = export.whole_box()
    zoom = _zoom_for(max(box.width, box.height))
    try:
        if export.rule.states > 2 and zoom >= 1:
            state_pictures.write(file, export, int(zoom))
        else:
            _paint(file, export, box, zoom)
    except TooLargeError:
        if not export.tiles:
            raise
        # On the plane that is to be expected, after a run that has outgrown memory.
        notices.warning("Memory is short, so the picture is at most %s pixels a side.", _MAGNIFIED_SIDE)
        write_within(file, export, _MAGNIFIED_SIDE)


def write_within(file: BinaryIO, export: Export, side: int) -> None:
    """Write a picture of at most `side` pixels a side."""
    box = export.whole_box()
    _paint(file, export, box, _zoom_within(max(box.width, box.height), side))


def for_a_notebook(export: Export) -> bytes:
    write_within(picture := io.BytesIO(), export, _NOTEBOOK_SIDE)
    return picture.getvalue()


def _zoom_within(longest: int, side: int) -> Fraction:
    return min(zoom_to_fit(longest, longest, (side, side)), _LARGEST_ZOOM)


def _paint(file: BinaryIO, export: Export, box: Box, zoom: Fraction) -> None:
    camera = Camera.showing_just(export.grid, box, zoom)
    render_frame(camera, PAPER.for_rule(export.rule), export.render, stretches=False).write_png(file)


def _loss(export: Export) -> str | None:
    return surface_loss(export) or (table_loss(export) if export.rule.states > 2 else None)


FORMAT = BinaryFormat(b"\x89PNG", read, Writer((".png",), write, holds_states=True, loss=_loss))
