"""Pixels as text: a character is two of them, one above the other."""

from functools import lru_cache

import numpy as np
from rich.color import Color, ColorSystem

from gpulife.render.painting import Entries
from gpulife.render.themes import MARGIN, Palette
from gpulife.render.viewport import FULL

_PLAIN = "\x1b[0m"

# Neither pixel, the upper, the lower, both; then four densities.
_BLOCKS, _ASCII = " ▀▄█░▒▓█", " '.:-+*#"
_DENSER_FROM = (1, 60, 100, 160)


def has_blocks(encoding: str | None) -> bool:
    try:
        _BLOCKS.encode(encoding or "utf-8")
    except UnicodeEncodeError:
        return False
    return True


def plain_lines(entries: Entries, zoomed_out: bool, blocks: bool) -> list[str]:
    upper, lower = (np.where(half > FULL, 0, half) for half in _halves(entries))
    if zoomed_out:
        density = np.digitize(np.hypot(upper, lower, dtype=float) / 2**0.5 + 0.5, _DENSER_FROM)
        choices = np.where(density, 3 + density, 0)
    else:
        choices = (upper > 0) + 2 * (lower > 0)
    return ["".join(row) for row in np.array(list(_BLOCKS if blocks else _ASCII))[choices].tolist()]


def coloured_lines(entries: Entries, palette: Palette, system: ColorSystem) -> list[str]:
    """Draw two pixels to a character. The fuller is the foreground, so shapes survive a copy as text."""
    foregrounds, backgrounds = _codes(palette.tobytes(), system)
    lines = []
    for uppers, lowers in zip(*(half.tolist() for half in _halves(entries)), strict=True):
        parts, ink, paper = [], -1, -1
        for upper, lower in zip(uppers, lowers, strict=True):
            upper_fill, lower_fill = upper * (upper <= FULL), lower * (lower <= FULL)
            if not upper_fill and not lower_fill:
                character, front, back = " ", ink, min(upper, lower)
            elif upper == lower:
                character, front, back = "█", upper, paper
            elif upper_fill >= lower_fill:
                character, front, back = "▀", upper, lower
            else:
                character, front, back = "▄", lower, upper
            if front != ink:
                parts.append(foregrounds[front])
            if back != paper:
                parts.append(backgrounds[back])
            parts.append(character)
            ink, paper = front, back
        lines.append("".join(parts) + _PLAIN)
    return lines


def _halves(entries: Entries) -> tuple[Entries, Entries]:
    even = np.pad(entries, ((0, len(entries) % 2), (0, 0)), constant_values=MARGIN)
    return even[::2], even[1::2]


@lru_cache(maxsize=4)
def _codes(palette: bytes, system: ColorSystem) -> tuple[list[str], list[str]]:
    colours = [Color.from_rgb(*palette[at : at + 3]).downgrade(system) for at in range(0, len(palette), 3)]
    front, back = (
        [f"\x1b[{';'.join(each.get_ansi_codes(side))}m" for each in colours] for side in (True, False)
    )
    return front, back
