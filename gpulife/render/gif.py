"""A looping GIF, written a frame at a time. Pillow's own `save` would hold every frame in memory.

Each frame holds only the pixels that changed, and a table of only the colours that they use. Few colours make
short codes, and the colours may differ from frame to frame.
"""

import contextlib
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from gpulife.render.camera import Pair
from gpulife.render.painting import Entries
from gpulife.render.themes import TEXT, Palette

_UNCHANGED = TEXT  # a recording has no text, so that entry is transparent
_LOOPS_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\0\0\0"
_STAYS_AND_HAS_TRANSPARENCY, _HAS_COLOURS = 0b101, 0x80
_FEWEST_BITS = 2


@contextlib.contextmanager
def writing_gif(
    file: BinaryIO, size: Pair, frame_seconds: float
) -> Iterator[Callable[[Entries, Palette], None]]:
    before: tuple[Entries, Palette] | None = None
    frames = 0

    def add(entries: Entries, palette: Palette) -> None:
        nonlocal before, frames
        is_like_the_last = before and np.array_equal(before[1], palette)
        changes, corner = _changes(before[0], entries) if before and is_like_the_last else (entries, (0, 0))
        # Delays are whole hundredths of a second. Rounding the total keeps the pace.
        start, end = (round(count * frame_seconds * 100) for count in (frames, frames + 1))
        file.write(_encoded(changes, corner, palette, end - start))
        before, frames = (entries, palette), frames + 1

    file.write(b"GIF89a" + struct.pack("<2H3B", *size, 0, 0, 0) + _LOOPS_FOR_EVER)
    yield add
    file.write(b";")


def _changes(before: Entries, after: Entries) -> tuple[Entries, Pair]:
    """Return the smallest rectangle of pixels that holds all the changes, and its corner."""
    changed = before != after
    rows, columns = (np.flatnonzero(changed.any(axis=axis)).tolist() or [0] for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.where(changed[box], after[box], np.uint8(_UNCHANGED)), (columns[0], rows[0])


def _encoded(entries: Entries, corner: Pair, palette: Palette, hundredths: int) -> bytes:
    from PIL import Image

    image = Image.fromarray(entries)
    is_used = np.array(image.histogram()) > 0
    is_used[_UNCHANGED] = True
    numbers, colours = np.cumsum(is_used) - 1, palette[is_used]
    bits = max(_FEWEST_BITS, (len(colours) - 1).bit_length())
    control = struct.pack("<2BH2B", 4, _STAYS_AND_HAS_TRANSPARENCY, hundredths, numbers[_UNCHANGED], 0)
    place = struct.pack("<4HB", *corner, *image.size, _HAS_COLOURS | bits - 1)
    table = colours.tobytes().ljust(3 << bits, b"\0")
    codes = image.point(numbers.clip(0).tolist()).tobytes("gif", "L", bits)
    return b"".join((b"!\xf9", control, b",", place, table, bytes([bits]), codes, b"\0"))
