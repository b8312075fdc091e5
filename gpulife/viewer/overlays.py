"""What lies over the cells: marks on joined edges, the selection, the pattern being pasted, and the map."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.tiled.host_cells import HostCells
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.geometry import Box, are_inside, ceil_div, grown, overlap
from gpulife.cells.tiles import Tiles, tiles_under
from gpulife.formats.catalogue import CATALOGUE
from gpulife.render.camera import Camera, Pair
from gpulife.render.painting import rendered
from gpulife.render.themes import Colour, Theme, state_colours
from gpulife.render.viewport import Viewport
from gpulife.rules.parsing import parse_rule
from gpulife.system.defaults import DEFAULT_RULE
from gpulife.viewer.edge_marks import edge_marks
from gpulife.viewer.navigation import Map

Pixels = NDArray[np.uint8]  # red, green, blue and opacity

_TINT, _CELLS_TO_PASTE, _OPAQUE = 44, 216, 255
_MAP_INSET, _SMALLEST_MARK = 12, 7
_EDGE_POINTS, _ARROW_POINTS = 2, 17
_SECOND_PAIR = 240, 130, 30  # it stands apart from each theme's accent and margin
_THUMBNAIL_CELLS = 12  # at least, so that a block is not one large square


class Overlay(NamedTuple):
    """A picture stretched over a box of the window with no smoothing, and perhaps a line round it."""

    box: Box
    pixels: Pixels
    outline: Colour | None = None


def joined_edges(camera: Camera, theme: Theme, scale: float) -> list[Overlay]:
    """Mark the edges from outside, or over the cells where the window leaves no room."""
    thickness, side = max(1, round(_EDGE_POINTS * scale)), round(_ARROW_POINTS * scale) | 1
    lines, arrows = [], []
    for pair, (x, y, width, height), (dx, dy), arrow, heading in edge_marks(camera):
        colour = (theme.accent, _SECOND_PAIR)[pair]
        x, y = x + (dx if dx > 0 else dx * thickness), y + (dy if dy > 0 else dy * thickness)
        line = Box(x, y, thickness if dx else width, thickness if dy else height)
        lines.append(Overlay(_inside(camera, line), _plain(colour, _OPAQUE)))
        if arrow:
            pixels = _arrows(pair + 1, heading, side, colour, theme.margin)
            tall, wide = pixels.shape[:2]
            box = Box(arrow[0] + dx - wide // 2, arrow[1] + dy - tall // 2, wide, tall)
            arrows.append(Overlay(_inside(camera, box), pixels))
    return lines + arrows


def _inside(camera: Camera, box: Box) -> Box:
    x, y = (max(0, min(box[n], camera.size[n] - box[2 + n])) for n in (0, 1))
    return box._replace(x=x, y=y)


@lru_cache(maxsize=16)
def _arrows(count: int, heading: Pair, side: int, colour: Colour, rim: Colour) -> Pixels:
    """Return so many triangles, one behind another, with a rim that sets them off from the cells."""
    length = 3 * side // 4 or 1
    across, along = np.ogrid[:side, :length]
    mask = np.tile(abs(2 * across - side + 1) * length < (length - along) * side, count)[:, :: sum(heading)]
    mask = np.pad(mask if heading[0] else mask.T, 2)
    is_near = np.any([np.roll(mask, (dy, dx), (0, 1)) for dy in range(-2, 3) for dx in range(-2, 3)], axis=0)
    colours = np.array([(*rim, 0), (*rim, _OPAQUE), (*colour, _OPAQUE)], np.uint8)
    return np.ascontiguousarray(colours[is_near.astype(np.uint8) + mask])


def selection(camera: Camera, cells: Box, theme: Theme) -> list[Overlay]:
    boxes = (overlap(box, grown(camera.picture, 1)) for box in camera.pixels_of(cells))
    return [Overlay(box, _plain(theme.accent, _TINT), theme.accent) for box in boxes]


def preview(camera: Camera, pattern: PlacedPattern, corner: Pair, theme: Theme) -> list[Overlay]:
    """Show a pattern, which is at the origin, as it would lie with its corner on that cell."""
    cells, side = Box(*corner, pattern.width, pattern.height), camera.zoom.numerator
    overlays = selection(camera, cells, theme)
    for box in camera.pixels_of(cells):
        seen = overlap(box, camera.picture)
        x, y = (seen.x - box.x) // side, (seen.y - box.y) // side
        width, height = (
            ceil_div(seen[n] + seen[n + 2] - box[n], side) - first for n, first in enumerate((x, y))
        )
        pixels = _silhouette(
            pattern, Viewport(camera.zoom.denominator, Box(x, y, width, height)), theme.accent
        )
        overlays.append(Overlay(Box(box.x + side * x, box.y + side * y, side * width, side * height), pixels))
    return overlays


def place_of_map(camera: Camera, shown: Map, scale: float) -> Box:
    (width, height), inset = shown.camera.size, round(_MAP_INSET * scale)
    return Box(camera.size[0] - inset - width, inset, width, height)


def map_with_mark(camera: Camera, shown: Map, theme: Theme, scale: float) -> list[Overlay]:
    place, least = place_of_map(camera, shown, scale), round(_SMALLEST_MARK * scale)
    overlays = [
        Overlay(grown(place, 1), _plain(theme.margin, _OPAQUE), theme.text),
        Overlay(place, shown.pixels),
    ]
    for box in shown.camera.pixels_of(camera.seen):
        box = overlap(box, shown.camera.picture)
        wider, taller = (max(0, least - side) for side in box[2:])
        mark = Box(
            place.x + box.x - wider // 2,
            place.y + box.y - taller // 2,
            box.width + wider,
            box.height + taller,
        )
        overlays += [
            Overlay(grown(mark, 1), _plain(theme.margin, 0), theme.margin),
            Overlay(mark, _plain(theme.accent, _TINT), theme.accent),
        ]
    return overlays


@lru_cache(maxsize=len(CATALOGUE))
def thumbnail(name: str, theme: Theme, side: int) -> Pixels:
    """Return a built-in pattern in the middle of a square of so many pixels."""
    cells, rule = CATALOGUE[name].pattern().to_numpy(), parse_rule(CATALOGUE[name].rule or DEFAULT_RULE)
    colours = state_colours(rule, theme) if rule.states > 2 else [theme.ramp[0], theme.text]
    zoom = max(1, side // max(_THUMBNAIL_CELLS, max(cells.shape) + 2))
    cell = np.pad(np.ones((zoom - (gap := int(zoom > 3)),) * 2, np.uint8), (0, gap))
    cells = np.kron(cells, cell)[:side, :side]
    square = np.pad(cells, [((side - length) // 2, (side - length + 1) // 2) for length in cells.shape])
    return np.array([(*colour, _OPAQUE) for colour in colours], np.uint8)[square]


@lru_cache(maxsize=16)
def _plain(colour: Colour, opacity: int) -> Pixels:
    return np.array([[(*colour, opacity)]], np.uint8)


@lru_cache(maxsize=4)
def _silhouette(pattern: PlacedPattern, viewport: Viewport, colour: Colour) -> Pixels:
    def tiles(box: Box | None) -> Iterator[Tiles]:
        whole = _tiles_of(pattern)
        yield whole[are_inside(tiles_under(box), whole.x, whole.y)] if box else whole

    is_alive = rendered(viewport, HostCells(tiles).render) > 0
    return np.array([(*colour, 0), (*colour, _CELLS_TO_PASTE)], np.uint8)[is_alive.view(np.uint8)]


_tiles_of = lru_cache(maxsize=1)(PlacedPattern.tiles)
