"""The colours of shades, and of what is not cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import InputError, quote
from gpulife.viewport import FULL

Colour = tuple[int, int, int]

# The palette's entries after the shades.
GAP, MARGIN, TEXT = FULL + 1, FULL + 2, FULL + 3


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    # By shade, and blended between. Shade 1 stands well clear of 0, so that a lone glider shows.
    ramp: dict[int, Colour]
    gap: Colour
    margin: Colour
    text: Colour

    @cached_property
    def palette(self) -> NDArray[np.uint8]:
        """Red, green and blue for each of 256 entries."""
        stops = self.ramp | {GAP: self.gap, MARGIN: self.margin, TEXT: self.text}
        channels = [
            np.interp(range(256), list(stops), levels) for levels in zip(*stops.values(), strict=True)
        ]
        return np.array(np.stack(channels, axis=1).round(), np.uint8)


# Life's ash, at 3% alive, is shade 43; its busy patches are about 110; a fresh soup of 30% is 138.
_DENSITY_RAMP = {
    0: (7, 8, 24),
    1: (52, 76, 170),
    34: (30, 62, 160),
    54: (96, 56, 176),
    78: (190, 56, 150),
    104: (250, 92, 84),
    132: (255, 160, 52),
    180: (255, 216, 110),
    FULL: (255, 240, 200),
}
_GREEN_RAMP = {0: (0, 0, 0), 1: (0, 96, 0), 30: (0, 96, 0), 140: (0, 210, 0), FULL: (0, 255, 0)}
_PAPER_RAMP = {
    0: (255, 255, 255),
    1: (176, 176, 176),
    30: (176, 176, 176),
    140: (72, 72, 72),
    FULL: (0, 0, 0),
}

DENSITY = Theme("density", _DENSITY_RAMP, gap=(22, 23, 48), margin=(26, 26, 40), text=(214, 212, 230))
GREEN = Theme("green", _GREEN_RAMP, gap=(20, 30, 20), margin=(26, 30, 26), text=(170, 230, 170))
PAPER = Theme("paper", _PAPER_RAMP, gap=(216, 216, 216), margin=(228, 228, 228), text=(32, 32, 32))
THEMES = (DENSITY, GREEN, PAPER)


def theme_named(name: str) -> Theme:
    for theme in THEMES:
        if theme.name == str(name).lower():
            return theme
    raise InputError(f"The theme must be density, green or paper, not {quote(name)}.")
