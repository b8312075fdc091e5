"""Which cells lie under which pixels. Pure arithmetic.

A zoom is pixels for each cell: a whole number, or one over a whole number. So its numerator is a block's side
in pixels, and its denominator a block's side in cells. A torus is never shown twice: where it is smaller than
the window it keeps to the middle, and panning rolls its cells round. The infinite plane has no
margins, and its middle is the origin.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import NamedTuple, Self

from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.topology import FARTHEST, PLANE_END, Axis, Edge, Topology
from gpulife.render.viewport import Viewport

Pair = tuple[int, int]

MAX_ZOOM = 256
GAPS_FROM_ZOOM = 8

_HALF = Fraction(1, 2)
_KEPT_IN_VIEW = 32  # pixels of a grid with dead edges
_ROOM = Fraction(4, 3)  # round a pattern on the plane


def zoom_at_most(pixels_per_cell: Fraction) -> Fraction:
    if pixels_per_cell >= 1:
        return Fraction(min(math.floor(pixels_per_cell), MAX_ZOOM))
    return Fraction(1, math.ceil(1 / pixels_per_cell))


def zoom_to_fit(width: int, height: int, size: Pair) -> Fraction:
    return zoom_at_most(min(Fraction(size[0], width), Fraction(size[1], height)))


def _zooms_from(least: Fraction) -> set[Fraction]:
    """Return the zooms that the keys and the wheel stop at, from that one up."""
    powers = range(max(least.denominator, MAX_ZOOM).bit_length())
    rungs = {Fraction(factor << power) for factor in (1, 3) for power in powers}
    return {zoom for rung in rungs for zoom in (rung, 1 / rung) if least <= zoom <= MAX_ZOOM}


class ScreenAxis(NamedTuple):
    """How the grid's picture lies along one side of the window, in pixels."""

    start: int  # in the window
    length: int
    first: int  # the picture's pixel that shows at `start`
    blocks: int  # in the whole picture
    edge: Edge


@dataclass(frozen=True)
class Camera:
    topology: Topology
    size: Pair
    zoom: Fraction
    # Pixels from the centred position. Fractions are kept, so that zooming out and in again goes back.
    pan: tuple[Fraction, ...] = (Fraction(0), Fraction(0))
    is_endless: bool = False  # on a plane whose positions can be of any size

    @classmethod
    def showing_just(cls, topology: Topology, box: Box, zoom: Fraction) -> Self:
        """Return a camera whose picture is that box, widened to the whole of each bounded axis."""
        side, cells, box = zoom.numerator, zoom.denominator, topology.frame_round(box)
        left, top = box.x // cells * side, box.y // cells * side
        size = (
            ceil_div(box.x + box.width, cells) * side - left,
            ceil_div(box.y + box.height, cells) * side - top,
        )
        camera = cls(topology, size, zoom, is_endless=not topology.bounds)
        middle = left + size[0] // 2, top + size[1] // 2
        right, down = (0 if axis.length else at for axis, at in zip(topology.axes, middle, strict=True))
        return camera.panned(right, down)

    def following(self, box: Box | None, may_zoom: bool) -> Self:
        """Move to see all of the box, unless it sees that already or cannot."""
        if box is None or self.sees(box):
            return self
        moved = (self.with_room_for(box) if may_zoom else self).centred_on(box)
        # Across a tube there is nowhere to follow to.
        pan = [moved.pan[n] * (not axis.length) for n, axis in enumerate(self.topology.axes)]
        moved = moved.panned_to(pan)
        return moved if may_zoom or moved.sees(box) else self

    def with_room_for(self, box: Box) -> Self:
        zoom = zoom_to_fit(math.ceil(box.width * _ROOM), math.ceil(box.height * _ROOM), self.size)
        return replace(self, zoom=min(zoom, self.zoom))

    def sees(self, box: Box) -> bool:
        """Tell whether all of a box is in view. On a tube, only its length counts."""
        return all(
            axis.first <= start * self.zoom and (start + length) * self.zoom <= axis.first + axis.length
            for axis, start, length in zip(self.axes, box[:2], box[2:], strict=True)
            if self.topology.bounds or axis.edge is Edge.UNBOUNDED
        )

    @property
    def has_gaps(self) -> bool:
        return self.zoom >= GAPS_FROM_ZOOM

    @property
    def axes(self) -> tuple[ScreenAxis, ScreenAxis]:
        return self._axis(0), self._axis(1)

    def cropped(self) -> Self:
        """Return the same view without the margins around a centred grid."""
        across, down = self.axes
        return replace(self, size=(across.length, down.length))

    def resized(self, size: Pair) -> Self:
        return replace(self, size=size).panned(0, 0)

    def panned(self, right: int, down: int) -> Self:
        """Move the camera that many pixels, so that the cells move the other way."""
        return self.panned_to([self.pan[0] + right, self.pan[1] + down])

    def centred(self) -> Self:
        return self.panned_to([Fraction(0), Fraction(0)])

    def centred_on(self, box: Box) -> Self:
        if box == self.topology.bounds:
            return self.centred()
        middles = box.x + Fraction(box.width, 2), box.y + Fraction(box.height, 2)
        return self.panned_to([middles[n] * self.zoom - Fraction(self._extent(n), 2) for n in (0, 1)])

    def zoomed_to(self, zoom: Fraction, about: Pair | None = None) -> Self:
        """Zoom so that the cell under `about`, by default the window's middle, stays there."""
        after, pan = replace(self, zoom=zoom), []
        for n, axis in enumerate(self.axes):
            pixel = about[n] + _HALF if about else Fraction(self.size[n], 2)
            pixel = min(max(pixel, axis.start + _HALF), axis.start + axis.length - _HALF)
            in_picture = pixel - self.margin(n) + self.pan[n]
            if extent := self._extent(n):
                in_picture %= extent
            pan.append(in_picture * zoom / self.zoom - pixel + after.margin(n))
        return after.panned_to(pan)

    def zoomed_by(self, steps: int, about: Pair | None = None) -> Self:
        """Zoom in, or out if negative. Out ends where the grid takes about a quarter of the window's side."""
        width, height = (axis.length or FARTHEST for axis in self.topology.axes)
        fit = zoom_to_fit(width, height, self.size)
        stops = _zooms_from(self.zoom / 2 ** abs(steps)) if self.is_endless else _zooms_from(fit / 4) | {fit}
        zooms = sorted(stops | {self.zoom})
        return self.zoomed_to(zooms[min(max(zooms.index(self.zoom) + steps, 0), len(zooms) - 1)], about)

    def cell_at(self, pixel: Pair) -> Pair | None:
        """Return the top-left cell of the block there, or None off the grid or past the plane's end."""
        if not all(0 <= at - axis.start < axis.length for at, axis in zip(pixel, self.axes, strict=True)):
            return None
        x, y = (
            cell % axis.period if axis.period else cell
            for cell, axis in zip(self.cells_under(pixel, pixel)[:2], self.topology.axes, strict=True)
        )
        return (x, y) if self.is_endless or self.topology.holds(Box(x, y, 1, 1)) else None

    def cells_under(self, corner: Pair, opposite: Pair) -> Box:
        """Return the cells of the blocks between two pixels, or of the nearest in view.

        On a torus, positions go on past the seam.
        """
        spans = []
        for *pixels, axis, (length, _) in zip(corner, opposite, self.axes, self.topology.axes, strict=True):
            first, last = (
                (axis.first + min(max(pixel - axis.start, 0), axis.length - 1)) // self.zoom.numerator
                for pixel in sorted(pixels)
            )
            low, high = (self._first_cell(block, axis.blocks, length) for block in (first, last + 1))
            spans.append((low, high - low))
        (x, width), (y, height) = spans
        return Box(x, y, width, height)

    def _first_cell(self, block: int, blocks: int, length: int) -> int:
        """Return where a block starts. A grid's last block may be cut short, so each lap is counted apart."""
        laps, block = divmod(block, blocks) if length else (0, block)
        return laps * length + block * self.zoom.denominator

    @property
    def seen(self) -> Box:
        return self.cells_under((0, 0), self.size)

    def pixels_of(self, box: Box) -> list[Box]:
        """Return the rectangles of the window that cover those cells, uncut, for each lap that is in view."""
        side, cells, spans = self.zoom.numerator, self.zoom.denominator, []
        for start, length, axis, ring in zip(box[:2], box[2:], self.axes, self.topology.axes, strict=True):
            start = start % ring.period if ring.period else start
            left, pixels = start // cells * side - axis.first, ceil_div(start % cells + length, cells) * side
            lefts = [left + laps * axis.blocks * side for laps in ((-1, 0, 1) if ring.period else (0,))]
            spans.append([(axis.start + each, pixels) for each in lefts if -pixels < each < axis.length])
        return [Box(x, y, width, height) for (x, width), (y, height) in product(*spans)]

    @property
    def picture(self) -> Box:
        """The part of the window that shows cells."""
        across, down = self.axes
        return Box(across.start, down.start, across.length, down.length)

    def viewport(self, border: float = 0, glow: bool = False) -> Viewport:
        """Return the blocks in view, and those within `border` windows of them.

        Only single cells can glow.
        """
        side, spans = self.zoom.numerator, []
        for window, axis in zip(self.size, self.axes, strict=True):
            more = int(border * window)
            low, high = (axis.first - more) // side, ceil_div(axis.first + axis.length + more, side)
            low, high = Axis(axis.blocks, axis.edge).clip(low, high)
            if axis.edge is not Edge.PERIODIC:
                spans.append((low, high - low))
            else:
                spans.append(
                    (low % axis.blocks, high - low) if high - low < axis.blocks else (0, axis.blocks)
                )
        (x, width), (y, height) = spans
        return Viewport(self.zoom.denominator, Box(x, y, width, height), glow and self.zoom >= 1)

    def _extent(self, n: int) -> int:
        return ceil_div(self.topology.axes[n].length, self.zoom.denominator) * self.zoom.numerator

    def margin(self, n: int) -> int:
        return (self.size[n] - self._extent(n)) // 2

    def _axis(self, n: int) -> ScreenAxis:
        window, extent, margin = self.size[n], self._extent(n), self.margin(n)
        corner, blocks = margin - math.floor(self.pan[n] + _HALF), extent // self.zoom.numerator
        if (edge := self.topology.axes[n].edge) is Edge.UNBOUNDED:
            return ScreenAxis(0, window, -corner, PLANE_END, edge)
        if edge is Edge.PERIODIC:
            return ScreenAxis(
                max(margin, 0), min(window, extent), (max(margin, 0) - corner) % extent, blocks, edge
            )
        start = max(corner, 0)
        return ScreenAxis(start, min(window, corner + extent) - start, start - corner, blocks, edge)

    def panned_to(self, pan: list[Fraction]) -> Self:
        for n, (_, edge) in enumerate(self.topology.axes):
            window, extent, margin = self.size[n], self._extent(n), self.margin(n)
            if edge is Edge.UNBOUNDED:
                end = abs(pan[n]) if self.is_endless else PLANE_END * self.zoom
                pan[n] = min(max(pan[n], -end), end)
            elif edge is Edge.PERIODIC:
                pan[n] %= extent
            else:
                kept = min(_KEPT_IN_VIEW, window, extent)
                pan[n] = min(max(pan[n], Fraction(margin - window + kept)), Fraction(margin + extent - kept))
        return replace(self, pan=tuple(pan))
