"""A PNG of many states. Its text names the rule, and lists the colour of each state.

It is read by those colours and not by its palette, which other programs reorder or drop as they save.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, bands
from gpulife.cells.layers import MOST_STATES
from gpulife.errors import InputError
from gpulife.formats.records import Export
from gpulife.render.camera import GAPS_FROM_ZOOM
from gpulife.render.painting import ZOOM_KEY
from gpulife.render.themes import PAPER, Colour, state_colours
from gpulife.system.resources import require_host_memory

if TYPE_CHECKING:
    from PIL.Image import Image

COLOURS_KEY, RULE_KEY = "gpulife state colours", "gpulife rule"

_PIXELS_AT_A_TIME = 1 << 20


def write(file: BinaryIO, export: Export, zoom: int) -> None:
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    box, colours = export.whole_box(), _told_apart(state_colours(export.rule, PAPER))
    width, height = box.width * zoom, box.height * zoom
    require_host_memory(f"A {width}x{height} picture", 3 * width * height, "Free some memory.")
    entries = np.empty((box.height, zoom, box.width, zoom), np.uint8)
    for band in bands(box):
        entries[band.y - box.y :][: band.height] = export.read(band).unpack()[:, None, :, None]
    if zoom >= GAPS_FROM_ZOOM and len(colours) < MOST_STATES:  # or the palette has no room for grid lines
        entries[:, -1] = entries[..., -1] = len(colours)
    image, chunks = Image.fromarray(entries.reshape(height, width)), PngInfo()
    image.putpalette(b"".join([*colours, bytes(PAPER.gap)][:MOST_STATES]))
    chunks.add_text(ZOOM_KEY, str(zoom))
    chunks.add_text(RULE_KEY, str(export.rule))
    chunks.add_text(COLOURS_KEY, " ".join(colour.hex() for colour in colours))
    image.save(file, "PNG", compress_level=3, pnginfo=chunks)


def _told_apart(colours: list[Colour]) -> list[bytes]:
    """Change each colour that an earlier state has, by the three lowest bits of its channels at most."""
    taken: list[bytes] = []
    for red, green, blue in colours:
        near = (bytes((red ^ bits >> 6, green ^ bits >> 3 & 7, blue ^ bits & 7)) for bits in range(512))
        taken.append(next(colour for colour in near if colour not in taken))
    return taken


def bitmaps(image: "Image") -> Iterator[Bitmap]:
    """Read a picture that has a pixel for each cell."""
    words = str(image.info[COLOURS_KEY]).split()
    is_sound = all(re.fullmatch("[0-9a-f]{6}", word) for word in words)
    if not is_sound or not 0 < len(set(words)) == len(words) <= MOST_STATES:
        raise InputError("Its list of the states' colours is damaged.")
    colours = np.array([int.from_bytes(bytes.fromhex(word), "little") for word in words], np.uint32)
    states = np.argsort(colours).astype(np.uint8)
    for x, y, width, height in bands(Box(0, 0, *image.size), _PIXELS_AT_A_TIME):
        part = image.crop((x, y, x + width, y + height)).convert("RGBA")
        pixels = np.asarray(part).view("<u4")[..., 0] & 0xFFFFFF
        cells = states.take(np.searchsorted(colours[states], pixels), mode="clip")
        if (is_wrong := colours[cells] != pixels).any():
            row, column = np.argwhere(is_wrong)[0]
            raise InputError(f"The cell at row {y + row}, column {x + column} has the colour of no state.")
        yield Bitmap.of_states(cells, x, y)
