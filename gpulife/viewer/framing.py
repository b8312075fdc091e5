"""What a camera should look at: first, and as a pattern on the plane moves and grows."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from gpulife.cells.geometry import Box, grown
from gpulife.cells.topology import Topology
from gpulife.render.camera import Camera, Pair, zoom_at_most, zoom_to_fit
from gpulife.render.painting import rendered
from gpulife.universes.universe import Universe

DEFAULT_SIZE = (1280, 720)
CLOSE_UP_ZOOM = Fraction(4)

_CLOSEST_FIT = 16  # points a cell, on the plane
_NEAR_ENOUGH, _SMALL_ENOUGH = 2, 300  # ships are shown at first within so many times the bulk, or cells
_BLOCKS_ACROSS, _EVEN_WITHIN, _FAINTEST_SOUP = 24, 1.6, 20


class Opening(NamedTuple):
    """A camera, before the window's size is known."""

    topology: Topology
    box: Box | None  # what it is centred on. None is all of a grid, or the plane's origin
    zoom: Fraction | None = None  # in points. None fits the box
    is_endless: bool = False

    @classmethod
    def on(cls, universe: Universe, box: Box | None = None) -> Self:
        return cls(universe.topology, box, is_endless=universe.reach is None)

    @classmethod
    def fitting(cls, universe: Universe) -> Self:
        """Return all of a grid, or the plane's live cells without the ships that have gone far."""
        return cls.on(universe, _to_fit_and_bulk(universe)[0])

    @classmethod
    def worth_seeing(cls, universe: Universe, size: Pair) -> Self:
        """Return the same, or a close-up if that would be evenly covered with cells too small to see."""
        to_fit, bulk = _to_fit_and_bulk(universe)
        fitting, box = cls.on(universe, to_fit), universe.topology.bounds or bulk
        if not box or zoom_to_fit(box.width, box.height, size) >= 1:
            return fitting
        zoom = zoom_to_fit(box.width, box.height, (_BLOCKS_ACROSS, _BLOCKS_ACROSS))
        shades = rendered(Camera.showing_just(universe.topology, box, zoom).viewport(), universe.render)
        whole_blocks = shades if universe.topology.bounds or min(shades.shape) < 3 else shades[1:-1, 1:-1]
        low, high = np.percentile(whole_blocks, (5, 95))
        is_even = low >= _FAINTEST_SOUP and high <= _EVEN_WITHIN * low
        return fitting._replace(zoom=CLOSE_UP_ZOOM) if is_even else fitting

    def camera(self, size: Pair, scale: float = 1) -> Camera:
        """`scale` is the pixels in a point."""
        grid, box, pixels = self.topology.bounds, self.box, Fraction(scale).limit_denominator(120)
        zoom = self.zoom or Fraction(_CLOSEST_FIT)
        camera = Camera(
            self.topology,
            size,
            zoom_at_most(max(zoom * pixels, min(zoom, Fraction(1)))),
            is_endless=self.is_endless,
        )
        if self.zoom:
            return camera.centred_on(box) if box else camera
        if grid:
            return replace(camera, zoom=zoom_to_fit(*(box or grid)[2:], size)).centred_on(box or grid)
        return camera.with_room_for(box).centred_on(box) if box else camera


class Follower:
    """It keeps track of the bulk of a pattern on the plane, or of a ship if that is all there is."""

    def __init__(self, box: Box | None = None) -> None:
        self._bulk, self._generation, self._edits = box, 0, -1

    def followed(self, universe: Universe, camera: Camera, may_zoom: bool) -> Camera:
        return camera.following(self.box_to_see(universe, camera), may_zoom)

    def box_to_see(self, universe: Universe, camera: Camera) -> Box | None:
        """Return the bulk, or None if there is surely no need to move."""
        if universe.topology.bounds:
            return None
        reach = abs(universe.generation - self._generation) * universe.rule.radius
        if self._bulk and self._edits == universe.edits and camera.sees(grown(self._bulk, reach)):
            return None
        live, self._generation, self._edits = universe.bounding_box(), universe.generation, universe.edits
        self._bulk = live if not live or camera.sees(live) else _bulk_of(universe, live, self._bulk)
        return self._bulk


def _to_fit_and_bulk(universe: Universe) -> tuple[Box | None, Box | None]:
    live = None if universe.topology.bounds else universe.bounding_box()
    live = live and universe.topology.frame_round(live)
    if not live or max(live[2:]) <= _SMALL_ENOUGH:
        return live, live
    bulk = universe.topology.frame_round(_bulk_of(universe, live, None))
    return live if max(live[2:]) <= _NEAR_ENOUGH * max(bulk[2:]) else bulk, bulk


def _bulk_of(universe: Universe, live: Box, before: Box | None) -> Box:
    from gpulife.analysis.bulk import bulk_of

    return bulk_of(universe, live, before)
