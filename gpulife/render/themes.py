"""Themes: the colours of shades, grid lines, margins and text."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import InputError, quote
from gpulife.render.viewport import FULL, GLOW_LEVELS, Viewport

Colour = tuple[int, int, int]
Ramp = dict[int, Colour]  # by shade, and blended between
Palette = NDArray[np.uint8]  # red, green and blue for each of 256 entries

# The palette's entries after the shades.
GAP, MARGIN, TEXT = FULL + 1, FULL + 2, FULL + 3

# Life's ash, 3% alive, has shades just below this in large blocks. In small ones a single beehive is denser.
_ASH_SHADE, _CELLS_IN_A_BEEHIVE, _MOST_STRETCH = 50, 6, 2.6


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    ramp: Ramp  # shade 1 stands well clear of 0, so that a lone glider shows
    gap: Colour
    margin: Colour
    text: Colour
    glow: Ramp | None = None  # a theme that has one also stretches its ramp to keep ash cool at any zoom

    def palette(self, viewport: Viewport) -> Palette:
        return _palette(self, viewport.cells_per_block, viewport.glows)


@lru_cache(maxsize=64)
def _palette(theme: Theme, cells_per_block: int, glows: bool) -> Palette:
    ramp, shades = theme.ramp, np.arange(FULL + 1, dtype=float)
    if glows and theme.glow:
        ramp = theme.glow
    elif glows:  # a frame that was rendered for the theme before
        shades = FULL * (shades // GLOW_LEVELS)
    elif theme.glow and cells_per_block > 1:
        beehive = FULL * _CELLS_IN_A_BEEHIVE**0.5 / cells_per_block
        shades[1:] = 1 + shades[:-1] / min(max(1, beehive / _ASH_SHADE), _MOST_STRETCH)
    channels = [np.interp(shades, list(ramp), levels) for levels in zip(*ramp.values(), strict=True)]
    return np.array([*np.transpose(channels).round(), theme.gap, theme.margin, theme.text], np.uint8)


_NIGHT, _LIVE = (6, 7, 20), GLOW_LEVELS
DENSITY = Theme(
    "density",
    {
        0: _NIGHT,
        1: (36, 66, 170),
        34: (24, 48, 140),
        44: (34, 72, 190),
        52: (104, 70, 205),
        60: (190, 60, 165),
        72: (250, 90, 90),
        90: (255, 168, 58),
        130: (255, 232, 160),
        FULL: (255, 244, 214),
    },
    gap=(16, 17, 38),
    margin=(26, 26, 40),
    text=(214, 212, 230),
    glow={
        0: _NIGHT,
        8: (10, 14, 44),
        26: (24, 19, 76),
        60: (54, 22, 92),
        _LIVE - 1: (98, 28, 92),
        _LIVE: (70, 150, 245),
        _LIVE + 30: (84, 140, 250),
        _LIVE + 44: (170, 110, 250),
        _LIVE + 58: (250, 100, 170),
        _LIVE + 76: (255, 156, 76),
        _LIVE + 100: (255, 220, 130),
        _LIVE + 125: (255, 250, 225),
    },
)
GREEN = Theme(
    "green",
    {0: (0, 0, 0), 1: (0, 96, 0), 30: (0, 96, 0), 140: (0, 210, 0), FULL: (0, 255, 0)},
    gap=(20, 30, 20),
    margin=(26, 30, 26),
    text=(170, 230, 170),
)
PAPER = Theme(
    "paper",
    {0: (255, 255, 255), 1: (176, 176, 176), 30: (176, 176, 176), 140: (72, 72, 72), FULL: (0, 0, 0)},
    gap=(216, 216, 216),
    margin=(228, 228, 228),
    text=(32, 32, 32),
)
THEMES = (DENSITY, GREEN, PAPER)


def theme_named(name: str) -> Theme:
    for theme in THEMES:
        if theme.name == str(name).lower():
            return theme
    raise InputError(f"The theme must be density, green or paper, not {quote(name)}.")
