"""Themes: the colours of shades, grid lines, margins and text."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import InputError, either, quote
from gpulife.render.viewport import FULL, GLOW_LEVELS, Shades, Viewport
from gpulife.rules.rule import Rule
from gpulife.rules.rule_files import Colour as Colour
from gpulife.rules.rule_files import gradient

Ramp = dict[int, Colour]  # by shade, and blended between
Palette = NDArray[np.uint8]  # red, green and blue for each of 256 entries

# The palette's entries after the shades.
GAP, MARGIN, TEXT = FULL + 1, FULL + 2, FULL + 3

# Standard deviations from the mean shade. More lie above it, since the busy places are the ones to see.
_BELOW_THE_MEAN, _ABOVE_THE_MEAN = 1.5, 3.25
_MORE_BELOW_IF_SPARSE = 6  # which brightens the few things in an empty view
_LEAST_DEVIATION = 3.5  # or a few shades would make a few garish colours
_SHADES_SAMPLED = 1 << 16
_GLOW_BESIDE_A_GRID = 0.4  # so that a glowing dead cell is never taken for a live one
_PALEST_ON_PAPER = 190  # the mean of a colour's channels


class Levels(NamedTuple):
    """The shades that take the first and the last colour of a ramp."""

    low: int
    high: int


def levels_of(shades: Shades) -> Levels:
    """Return the range of shades over which to spread a ramp. Empty blocks do not count."""
    sample = shades[:: max(1, shades.size // _SHADES_SAMPLED)]
    if np.count_nonzero(sample) < _SHADES_SAMPLED // 16:
        sample = shades
    if not (live := sample[sample > 0].astype(np.float32)).size:
        return Levels(1, FULL)
    # These change smoothly from frame to frame, where the lowest and highest shades would flicker.
    mean, deviation = float(live.mean()), max(float(live.std()), _LEAST_DEVIATION)
    high = min(round(mean + _ABOVE_THE_MEAN * deviation), FULL)
    below = _BELOW_THE_MEAN + _MORE_BELOW_IF_SPARSE * (1 - live.size / sample.size) ** 6
    return Levels(round(mean - below * deviation), high)


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    ramp: Ramp  # shade 1 stands well clear of 0, so that a lone glider shows
    gap: Colour
    margin: Colour
    text: Colour
    accent: Colour  # of the selection, and of controls that are in use
    states: tuple[Colour, ...]  # state 1, and then a gradient for the others, where the rule gives no colours
    glow: Ramp | None = None  # for single cells, whose shades are then a heat
    shows_activity: bool = False  # its shades say what has changed lately, rather than what is dense
    shows_states: bool = False  # its `glow` is the colours of a rule's states

    def for_rule(self, rule: Rule) -> "Theme":
        """Return the theme in which to draw a world. With many states, single cells show theirs."""
        return _for_rule(self, rule) if rule.states > 2 and not self.shows_activity else self

    def without_glow(self) -> "Theme":
        return replace(self, glow=None)

    def stretches(self, viewport: Viewport) -> bool:
        """Tell whether the ramp is spread over the densities in view."""
        return viewport.cells_per_block > 1 and not self.shows_activity

    def palette(self, glows: bool = False, has_gaps: bool = False, levels: Levels | None = None) -> Palette:
        return _palette(self, glows, has_gaps, levels)


@lru_cache(maxsize=16)
def state_colours(rule: Rule, theme: Theme) -> list[Colour]:
    """Return a colour for each state from 0. A rule's own are meant for a dark background, or for its own."""
    first, *stops = theme.states
    if rule.states == 3:  # a lone second state should stand well apart from the first
        stops = stops[(len(stops) - 1) // 2 :]
    colours = {0: theme.ramp[0], 1: first} | dict(enumerate(gradient(rule.states - 1, *stops).values(), 2))
    for state, (red, green, blue) in rule.colours.items():
        if theme.name != PAPER.name:
            colours[state] = red, green, blue
        elif state:
            share = min(1, 3 * _PALEST_ON_PAPER / max(1, red + green + blue))
            colours[state] = round(share * red), round(share * green), round(share * blue)
    return [colours[state] for state in range(rule.states)]


@lru_cache(maxsize=16)
def _for_rule(theme: Theme, rule: Rule) -> Theme:
    return replace(theme, glow=dict(enumerate(state_colours(rule, theme)[: FULL + 1])), shows_states=True)


@lru_cache(maxsize=64)
def _palette(theme: Theme, glows: bool, has_gaps: bool, levels: Levels | None) -> Palette:
    ramp, shades = (glows and theme.glow) or theme.ramp, np.arange(FULL + 1, dtype=float)
    if levels:
        shades[1:] = np.interp(shades[1:], levels, (1, FULL))
    colours = np.transpose([np.interp(shades, list(ramp), each) for each in zip(*ramp.values(), strict=True)])
    if glows and has_gaps and not theme.shows_states:
        colours[:GLOW_LEVELS] += (1 - _GLOW_BESIDE_A_GRID) * (colours[0] - colours[:GLOW_LEVELS])
    return np.array([*colours.round(), theme.gap, theme.margin, theme.text], np.uint8)


_NIGHT, _COAL, _LIVE = (6, 7, 20), (9, 11, 16), GLOW_LEVELS
DENSITY = Theme(
    "density",
    {
        0: _NIGHT,
        1: (18, 26, 80),
        70: (28, 40, 124),
        110: (70, 62, 190),
        145: (176, 70, 190),
        180: (250, 100, 110),
        215: (255, 168, 64),
        FULL: (255, 228, 150),
    },
    gap=(40, 42, 72),
    margin=(26, 26, 40),
    text=(214, 212, 230),
    accent=(90, 220, 200),
    states=((255, 246, 214), (255, 140, 70), (236, 72, 150), (120, 64, 210), (34, 44, 132)),
    glow={
        0: _NIGHT,
        8: (10, 14, 44),
        26: (24, 19, 76),
        60: (54, 22, 92),
        _LIVE - 1: (98, 28, 92),
        _LIVE: (90, 170, 255),
        _LIVE + 30: (104, 160, 255),
        _LIVE + 44: (180, 128, 255),
        _LIVE + 58: (255, 112, 178),
        _LIVE + 76: (255, 156, 76),
        _LIVE + 100: (255, 220, 130),
        _LIVE + 125: (255, 250, 225),
    },
)
GREEN = Theme(
    "green",
    {0: (0, 0, 0), 1: (0, 60, 0), 100: (0, 104, 0), 180: (0, 216, 0), FULL: (0, 255, 0)},
    gap=(32, 48, 32),
    margin=(26, 30, 26),
    text=(170, 230, 170),
    accent=(255, 210, 80),
    states=((190, 255, 190), (0, 168, 0), (0, 64, 0)),
)
PAPER = Theme(
    "paper",
    {0: (255, 255, 255), 1: (176, 176, 176), 30: (176, 176, 176), 140: (72, 72, 72), FULL: (0, 0, 0)},
    gap=(216, 216, 216),
    margin=(228, 228, 228),
    text=(32, 32, 32),
    accent=(20, 110, 230),
    states=((0, 0, 0), (70, 130, 220), (200, 214, 236)),
)
ACTIVITY = Theme(
    "activity",
    {
        0: _COAL,
        1: (34, 48, 72),
        50: (44, 52, 84),
        110: (150, 48, 70),
        170: (244, 104, 40),
        220: (255, 196, 80),
        FULL: (255, 244, 200),
    },
    gap=(40, 46, 58),
    margin=(24, 27, 34),
    text=(212, 218, 228),
    accent=(90, 200, 255),
    states=((255, 244, 200), (244, 104, 40), (44, 52, 84)),
    glow={
        0: _COAL,
        40: (44, 16, 28),
        _LIVE - 1: (116, 34, 30),
        _LIVE: (112, 138, 176),
        _LIVE + 24: (224, 130, 110),
        _LIVE + 56: (255, 160, 60),
        _LIVE + 125: (255, 246, 200),
    },
    shows_activity=True,
)
THEMES = (DENSITY, GREEN, PAPER, ACTIVITY)


def theme_named(name: str) -> Theme:
    for theme in THEMES:
        if theme.name == str(name).lower():
            return theme
    raise InputError(f"The theme must be {either([each.name for each in THEMES])}, not {quote(name)}.")
