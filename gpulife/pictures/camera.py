"""Which cells lie under which pixels. Pure arithmetic.

A zoom is pixels for each cell: a whole number, or one over a whole number. So its numerator is a block's side
in pixels, and its denominator a block's side in cells. A torus is never shown twice: where it is smaller than
the window it keeps to the middle, and panning rolls its cells round.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Self

from gpulife.geometry import Box, Grid, ceil_div
from gpulife.viewport import Viewport

Pair = tuple[int, int]

MAX_ZOOM = 256
GAPS_FROM_ZOOM = 8

_HALF = Fraction(1, 2)
_KEPT_IN_VIEW = 32  # pixels of a grid with dead edges
_RUNGS = sorted({factor << power for factor in (1, 3) for power in range(31)})
_ZOOMS = {Fraction(1, rung) for rung in _RUNGS} | {Fraction(rung) for rung in _RUNGS if rung <= MAX_ZOOM}


def zoom_at_most(pixels_per_cell: Fraction) -> Fraction:
    if pixels_per_cell >= 1:
        return Fraction(min(math.floor(pixels_per_cell), MAX_ZOOM))
    return Fraction(1, math.ceil(1 / pixels_per_cell))


def zoom_to_fit(width: int, height: int, size: Pair) -> Fraction:
    return zoom_at_most(min(Fraction(size[0], width), Fraction(size[1], height)))


class Axis(NamedTuple):
    """How the grid's picture lies along one side of the window, in pixels."""

    start: int  # in the window
    length: int
    first: int  # the picture's pixel that shows at `start`
    blocks: int  # in the whole picture


@dataclass(frozen=True)
class Camera:
    grid: Grid
    size: Pair
    zoom: Fraction
    # Pixels from the centred position. Fractions are kept, so that zooming out and in again goes back.
    pan: tuple[Fraction, ...] = (Fraction(0), Fraction(0))

    @classmethod
    def fitting(cls, grid: Grid, size: Pair) -> Self:
        return cls(grid, size, zoom_to_fit(grid.width, grid.height, size))

    @property
    def has_gaps(self) -> bool:
        return self.zoom >= GAPS_FROM_ZOOM

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self._axis(0), self._axis(1)

    def cropped(self) -> Self:
        """Without the margins around a centred grid."""
        across, down = self.axes
        return replace(self, size=(across.length, down.length))

    def resized(self, size: Pair) -> Self:
        return replace(self, size=size).panned(0, 0)

    def panned(self, right: int, down: int) -> Self:
        """Move the camera that many pixels, so that the cells move the other way."""
        return self._at([self.pan[0] + right, self.pan[1] + down])

    def centred_on(self, box: Box) -> Self:
        if box == self.grid.box:
            return self._at([Fraction(0), Fraction(0)])
        middles = box.x + Fraction(box.width, 2), box.y + Fraction(box.height, 2)
        return self._at([middles[n] * self.zoom - Fraction(self._extent(n), 2) for n in (0, 1)])

    def framing(self, box: Box) -> Self:
        return replace(self, zoom=zoom_to_fit(box.width, box.height, self.size)).centred_on(box)

    def zoomed_to(self, zoom: Fraction, about: Pair | None = None) -> Self:
        """The cell under `about`, by default the window's middle, stays there."""
        after, pan = replace(self, zoom=zoom), []
        for n, axis in enumerate(self.axes):
            pixel = about[n] + _HALF if about else Fraction(self.size[n], 2)
            pixel = min(max(pixel, axis.start + _HALF), axis.start + axis.length - _HALF)
            in_picture = (pixel - self._margin(n) + self.pan[n]) % self._extent(n)
            pan.append(in_picture * zoom / self.zoom - pixel + after._margin(n))
        return after._at(pan)

    def zoomed_by(self, steps: int, about: Pair | None = None) -> Self:
        """In, or out if negative. Out ends where the grid takes about a quarter of the window's side."""
        fit = zoom_to_fit(self.grid.width, self.grid.height, self.size)
        zooms = sorted({zoom for zoom in _ZOOMS if zoom >= fit / 4} | {fit, self.zoom})
        return self.zoomed_to(zooms[min(max(zooms.index(self.zoom) + steps, 0), len(zooms) - 1)], about)

    def cell_at(self, pixel: Pair) -> Pair | None:
        """The top-left cell of the block there, or None off the grid."""
        cell = []
        for position, axis in zip(pixel, self.axes, strict=True):
            if not 0 <= position - axis.start < axis.length:
                return None
            block = (axis.first + position - axis.start) // self.zoom.numerator % axis.blocks
            cell.append(block * self.zoom.denominator)
        return cell[0], cell[1]

    def viewport(self, border: float = 0, glow: bool = False) -> Viewport:
        """The blocks in view, and those within `border` windows of them. Only single cells can glow."""
        side, spans = self.zoom.numerator, []
        for window, axis in zip(self.size, self.axes, strict=True):
            more = int(border * window)
            low, high = (axis.first - more) // side, ceil_div(axis.first + axis.length + more, side)
            if not self.grid.wraps:
                low, high = max(low, 0), min(high, axis.blocks)
            spans.append((low % axis.blocks, high - low) if high - low < axis.blocks else (0, axis.blocks))
        (x, width), (y, height) = spans
        return Viewport(self.zoom.denominator, Box(x, y, width, height), glow and self.zoom >= 1)

    def _extent(self, n: int) -> int:
        return ceil_div((self.grid.width, self.grid.height)[n], self.zoom.denominator) * self.zoom.numerator

    def _margin(self, n: int) -> int:
        return (self.size[n] - self._extent(n)) // 2

    def _axis(self, n: int) -> Axis:
        window, extent, margin = self.size[n], self._extent(n), self._margin(n)
        corner, blocks = margin - math.floor(self.pan[n] + _HALF), extent // self.zoom.numerator
        if self.grid.wraps:
            return Axis(max(margin, 0), min(window, extent), (max(margin, 0) - corner) % extent, blocks)
        start = max(corner, 0)
        return Axis(start, min(window, corner + extent) - start, start - corner, blocks)

    def _at(self, pan: list[Fraction]) -> Self:
        for n in (0, 1):
            window, extent, margin = self.size[n], self._extent(n), self._margin(n)
            if self.grid.wraps:
                pan[n] %= extent
            else:
                kept = min(_KEPT_IN_VIEW, window, extent)
                pan[n] = min(max(pan[n], Fraction(margin - window + kept)), Fraction(margin + extent - kept))
        return replace(self, pan=tuple(pan))
