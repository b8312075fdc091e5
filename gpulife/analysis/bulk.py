"""Where the bulk of a pattern on the plane lies, without the ships that are leaving it.

It is a guide for a camera, so it is quick rather than exact.
"""

from functools import cache
from itertools import takewhile

import numpy as np

from gpulife.analysis.objects.bodies import SHORT_HORIZON, Conditions, Shape, body_of
from gpulife.analysis.objects.cell_list import CellList, Flags, influence_groups
from gpulife.analysis.objects.clusters import SQUARE, Clusters, cut_out
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, are_inside, ceil_div, grown, moved, overlap
from gpulife.render.painting import rendered
from gpulife.render.viewport import Viewport
from gpulife.rules.rule import TwoStateRule
from gpulife.universes.universe import Universe

_MOST_CELLS_TO_LIST, _WIDEST_LIST = 150_000, 1 << 60
_LEAST_MARGIN, _LEAST_GAP = 64, 100
_LARGEST_SHIP = 32  # cells along a side
_LIGHT_SHARE = 0.25  # of the cells. A part that is lighter than this, and far off, is leaving
_BLOCKS_ACROSS, _FRINGE = 128, 0.01
_MOST_BLOCKS_TO_COUNT, _A_FEW_SHIPS = 24, 1000


def bulk_of(universe: Universe, live: Box, before: Box | None = None) -> Box:
    """Return the box around the bulk, given that of all the live cells. If all are ships, some are the bulk.

    The search spreads out from where the bulk was before, so a long stream of ships costs little.
    """
    before = before or live
    margin = max(_LEAST_MARGIN, before.width // 4, before.height // 4)
    while overlap(region := grown(before, margin), live) != live:
        found = _bulk_in(universe, region, is_all=False)
        if found and overlap(found, grown(before, margin // 2)) == found:
            return found
        margin <<= max(2, margin.bit_length() // 4)
    return _bulk_in(universe, live, is_all=True) or live


def _bulk_in(universe: Universe, region: Box, is_all: bool) -> Box | None:
    region = universe.topology.frame_round(region)
    cells = universe.cells_in(region, _MOST_CELLS_TO_LIST) if max(region[2:]) < _WIDEST_LIST else None
    if cells is None:
        return _dense_part(universe, region)
    if not cells.width:
        return None
    x, y = cells.tiles().cells()
    listed = CellList(np.zeros_like(x), x, y)
    clusters = cut_out(listed, influence_groups(listed))
    stays = _without_outer_ships(universe, clusters, _are_whole(clusters, cells, region) | is_all)
    if stays is None and not is_all:
        return None
    chosen = slice(None) if stays is None else stays[clusters.of_cell]
    x, y = _heavier_side(x[chosen], y[chosen], 0.5 if stays is None else _LIGHT_SHARE)
    left, top = int(x.min()), int(y.min())
    return Box(cells.x + left, cells.y + top, int(x.max()) - left + 1, int(y.max()) - top + 1)


def _are_whole(clusters: Clusters, cells: PlacedPattern, region: Box) -> Flags:
    """Tell which clusters are not scraps of something that the region's edge may have cut."""
    inner = grown(region, -SQUARE)
    is_inside: Flags = are_inside(moved(inner, -cells.x, -cells.y), clusters.x, clusters.y)
    return is_inside | ~clusters.whose_shape(_is_small)


def _is_small(shape: Shape) -> bool:
    return 0 < max(shape.width, shape.height) <= _LARGEST_SHIP


def _without_outer_ships(universe: Universe, clusters: Clusters, stays: Flags) -> Flags | None:
    """Drop ships from the outside inwards, until each side has something else. Return None if none has."""
    if not isinstance(universe.rule, TwoStateRule):  # its ships are known only by being light and far off
        return stays if stays.any() else None
    conditions = Conditions.at(universe.rule, universe.generation, SHORT_HORIZON)

    @cache
    def is_ship(kind: int) -> bool:
        body = _is_small(shape := clusters.shapes[kind]) and body_of(shape, conditions)
        return bool(body and any(body.displacement))

    for places in (clusters.x, -clusters.x, clusters.y, -clusters.y):
        order = np.flatnonzero(stays)[np.argsort(places[stays])]
        ships = sum(1 for _ in takewhile(is_ship, clusters.kind[order].tolist()))
        if ships == len(order):
            return None
        stays[order[:ships]] = False
    return stays


def _heavier_side(x: Numbers, y: Numbers, light_share: float) -> tuple[Numbers, Numbers]:
    """Drop light parts that lie far from the rest, such as ships that are too slow or large to be known."""
    for places in (x, y):
        ordered = np.sort(places)
        gaps = np.diff(ordered, prepend=ordered[0])
        cut = int(gaps.argmax())
        is_first_heavier = 2 * cut >= len(ordered)
        heavier = ordered[:cut] if is_first_heavier else ordered[cut:]
        is_light = len(ordered) - len(heavier) <= light_share * len(ordered)
        if is_light and gaps[cut] > max(_LEAST_GAP, 2 * int(heavier[-1] - heavier[0])):
            kept = (places < ordered[cut]) == is_first_heavier
            return _heavier_side(x[kept], y[kept], light_share)
    return x, y


def _dense_part(universe: Universe, region: Box) -> Box | None:
    """Return the box that holds all but a fringe of the cells, judged from a coarse picture."""
    side = ceil_div(max(region.width, region.height), _BLOCKS_ACROSS)
    blocks = Box(region.x // side, region.y // side, region.width // side + 2, region.height // side + 2)
    weights = rendered(Viewport(side, blocks), universe.render).astype(np.int64) ** 2
    if not weights.any():
        return None
    if weights.max() == 1 and np.count_nonzero(weights) <= _MOST_BLOCKS_TO_COUNT:
        # The blocks are too large to differ in shade.
        for y, x in np.argwhere(weights).tolist():
            block = Box(side * (blocks.x + x), side * (blocks.y + y), side, side)
            cells = universe.cells_in(universe.topology.frame_round(block), _A_FEW_SHIPS)
            weights[y, x] = cells.population if cells else _MOST_CELLS_TO_LIST
    (left, right), (top, bottom) = (
        np.searchsorted(sums, (_FRINGE * sums[-1], (1 - _FRINGE) * sums[-1])).tolist()
        for sums in (weights.sum(axis=axis).cumsum() for axis in (0, 1))
    )
    part = Box(
        *(side * each for each in (blocks.x + left, blocks.y + top, right - left + 1, bottom - top + 1))
    )
    is_blurred = max(right - left, bottom - top) < _BLOCKS_ACROSS // 8 and side > 1
    return _bulk_in(universe, grown(part, side), is_all=True) if is_blurred else part
