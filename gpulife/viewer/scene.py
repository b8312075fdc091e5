"""How a world is to be shown, and the defaults for whatever is left unsaid."""

from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Real
from typing import Any, Self

from gpulife.cells.topology import MAX_SIDE
from gpulife.errors import InputError, generation_count, notices, quote, whole_number
from gpulife.render.camera import MAX_ZOOM, Camera, Pair, zoom_to_fit
from gpulife.render.themes import Theme, theme_named
from gpulife.universes.universe import Universe
from gpulife.viewer.framing import CLOSE_UP_ZOOM, DEFAULT_SIZE, Opening

FOLLOWABLE_INTERVAL = 0.05
LONGEST_INTERVAL = 600  # a GIF cannot hold a frame much longer

_SMALLEST_SIDE, _LARGEST_SIDE = 16, 8192
_SHORTEST_INTERVAL = 1e-9
_LARGEST_FOLLOWED_AREA = 1024 * 1024
_LARGEST_WHOLE_SIDE = 4096
_EDITING_ZOOM = Fraction(16)


@dataclass(frozen=True)
class Scene:
    generations: int | None
    interval: float | None
    zoom: Fraction | None
    size: Pair | None
    theme: Theme
    paused: bool
    close_up: bool = False  # fitted, the cells would be a plain square
    is_for_editing: bool = False

    @classmethod
    def checked(cls, generations: Any, interval: Any, zoom: Any, size: Any, theme: str, paused: bool) -> Self:
        return cls(
            None if generations is None else generation_count(generations),
            None if interval is None else _checked_interval(interval),
            None if zoom is None else _checked_zoom(zoom),
            None if size is None else _checked_size(size),
            theme_named(theme),
            bool(paused),
        )

    def interval_for(self, universe: Universe) -> float:
        if self.interval is not None:
            return self.interval
        if self.close_up or (self.zoom and self.zoom >= 1):
            return FOLLOWABLE_INTERVAL
        box = universe.bounding_box()
        return 0 if box and box.width * box.height > _LARGEST_FOLLOWED_AREA else FOLLOWABLE_INTERVAL

    def worth_seeing(self, universe: Universe) -> "Scene":
        """Return the scene as a close-up, if no zoom was asked for and the whole would show nothing."""
        if self.zoom or self.close_up or not Opening.worth_seeing(universe, self.size or DEFAULT_SIZE).zoom:
            return self
        # A run with an end keeps the pace of the whole, or it might take hours.
        interval = self.interval if self.generations is None else self.interval_for(universe)
        return replace(self, close_up=True, interval=interval)

    def opening(self, universe: Universe) -> Opening:
        opening, grid = Opening.fitting(universe), universe.topology.bounds
        if self.zoom or self.close_up:
            return opening._replace(zoom=self.zoom or CLOSE_UP_ZOOM)
        is_too_fine = grid and zoom_to_fit(grid.width, grid.height, self.size or DEFAULT_SIZE) < CLOSE_UP_ZOOM
        return opening._replace(zoom=_EDITING_ZOOM) if self.is_for_editing and is_too_fine else opening

    def still_camera(self, universe: Universe) -> Camera:
        """Return the camera for a picture with no window. It has margins only if a size was asked for."""
        opening = self.opening(universe)
        if self.size:
            return opening.camera(self.size)
        if self.zoom and (grid := universe.topology.bounds):
            if max(grid.width, grid.height) * self.zoom <= _LARGEST_WHOLE_SIDE:
                return opening.camera((_LARGEST_WHOLE_SIDE, _LARGEST_WHOLE_SIDE)).cropped()
            notices.warning(
                "At that zoom only the grid's middle is in the picture. A larger window has more."
            )
        return opening.camera(DEFAULT_SIZE).cropped()

    def terminal_opening(self, universe: Universe) -> Opening:
        """Return a terminal's opening. It ignores the zoom, which would leave it a handful of cells."""
        return replace(self, zoom=None).opening(universe)


def _checked_interval(seconds: Any) -> float:
    if not isinstance(seconds, Real) or seconds < 0 or not seconds <= LONGEST_INTERVAL:
        raise InputError(f"The interval must be from 0 to {LONGEST_INTERVAL} seconds, not {quote(seconds)}.")
    return 0 if seconds < _SHORTEST_INTERVAL else float(seconds)


def _checked_zoom(zoom: Any) -> Fraction:
    if not isinstance(zoom, Real) or zoom < 1 / MAX_SIDE or not zoom <= MAX_ZOOM:
        raise InputError(
            f"The zoom must be from 1/{MAX_SIDE} to {MAX_ZOOM} pixels a cell, not {quote(zoom)}."
        )
    pixels = float(zoom)
    return Fraction(round(pixels)) if pixels >= 1 else Fraction(1, round(1 / pixels))


def _checked_size(size: Any) -> Pair:
    try:
        width, height = size
    except (TypeError, ValueError):
        raise InputError(f"The window must be a width and a height, not {quote(size)}.") from None
    return (
        whole_number("window's width", width, _SMALLEST_SIDE, _LARGEST_SIDE),
        whole_number("window's height", height, _SMALLEST_SIDE, _LARGEST_SIDE),
    )
