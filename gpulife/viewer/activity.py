"""Shades that say where cells have changed lately, so that live regions stand out from ash.

Each frame is compared with the last one of the same parity, so still lifes and oscillators of period 2 stay
cool. It needs nothing from an engine but its usual shades.
"""

import contextlib
from functools import partial

import numpy as np

from gpulife.render.painting import rendered
from gpulife.render.viewport import FULL, GLOW_LEVELS, Shades, Viewport, moved
from gpulife.universes.universe import Universe

_UNKNOWN = FULL + 1  # the shade of a block that was out of view
_HOTTEST = GLOW_LEVELS - 1
# A block's shade is a rounded count, which shows only some of its changes, so its heat is a longer average.
_GAIN_OF_A_CELL, _GAIN_OF_A_BLOCK = 44, 30
_LARGEST_COPY, _LOOKS_AHEAD = 1 << 28, 4


class Activity:
    def __init__(self, universe: Universe) -> None:
        self.universe, self._viewport = universe, Viewport(0, universe.topology.soup_box)
        self._edits = self._generation = -1
        self._earlier: dict[int, Shades] = {}  # by parity
        self._heat = np.empty((0, 0), np.uint8)

    def render(self, viewport: Viewport, out: Shades, is_paused: bool = False) -> None:
        # With many states, a glowing viewport has those, and a cell can change without dying.
        universe = self.universe
        plain = viewport._replace(glows=viewport.glows and self.universe.rule.states > 2)
        now = rendered(plain, universe.render)
        if (universe.edits, plain.cells_per_block) != (self._edits, self._viewport.cells_per_block):
            self._heat, self._earlier = self._heat_ahead(plain, now), {universe.generation % 2: now}
        elif plain != self._viewport:
            self._move_to(plain, now, is_paused)
        if self._generation != universe.generation:
            if (earlier := self._earlier.get(parity := universe.generation % 2, now)) is not now:
                self._heat = _warmed(self._heat, (now != earlier) & (earlier != _UNKNOWN), plain)
            self._earlier[parity] = now
        self._viewport, self._edits, self._generation = plain, universe.edits, universe.generation
        alive = (now > 0).view(np.uint8)
        out[:] = (
            self._heat + alive * np.uint8(GLOW_LEVELS) if viewport.glows else alive * (2 * self._heat + 1)
        )

    def _move_to(self, viewport: Viewport, now: Shades, is_paused: bool) -> None:
        def carried(shades: Shades) -> Shades:
            return moved(shades, self._viewport, viewport, self.universe.topology, _UNKNOWN)

        self._earlier = {parity: carried(shades) for parity, shades in self._earlier.items()}
        is_new = (heat := carried(self._heat)) == _UNKNOWN
        self._heat = np.where(
            is_new, self._heat_ahead(viewport, now) if is_paused and is_new.any() else 0, heat
        )

    def _heat_ahead(self, viewport: Viewport, now: Shades) -> Shades:
        """With no past to go by, step a few generations, see what changes, and go back."""
        universe, heat = self.universe, np.zeros_like(now)
        if universe.area <= _LARGEST_COPY:
            with contextlib.suppress(MemoryError):
                # A fresh soup that came back from a snapshot would no longer be free to bookmark.
                go_back = (
                    partial(universe.go_back, universe.bookmark())
                    if universe.is_fresh_soup
                    else partial(universe.restore, universe.snapshot())
                )
                try:
                    for _ in range(_LOOKS_AHEAD):
                        universe.step(2)
                        before, now = now, rendered(viewport, universe.render)
                        heat = _warmed(heat, now != before, viewport)
                finally:
                    go_back()
        return heat


def _warmed(heat: Shades, has_changed: np.ndarray, viewport: Viewport) -> Shades:
    gain = _GAIN_OF_A_CELL if viewport.cells_per_block == 1 else _GAIN_OF_A_BLOCK
    warmer: Shades = heat - (heat + 7 >> 3) + has_changed.view(np.uint8) * np.uint8(gain)
    return np.minimum(warmer, _HOTTEST)
