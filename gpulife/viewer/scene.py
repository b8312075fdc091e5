"""How a world is to be shown, and the defaults for whatever is left unsaid."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any, Self

from gpulife.cells.geometry import Box
from gpulife.cells.topology import MAX_SIDE
from gpulife.errors import InputError, generation_count, notices, quote, whole_number
from gpulife.render.camera import MAX_ZOOM, Camera, Pair, zoom_at_most
from gpulife.render.themes import Theme, theme_named
from gpulife.universes.universe import Universe

DEFAULT_SIZE = (1280, 720)
FOLLOWABLE_INTERVAL = 0.05
LONGEST_INTERVAL = 600  # a GIF cannot hold a frame much longer

_SMALLEST_SIDE, _LARGEST_SIDE = 16, 8192
_SHORTEST_INTERVAL = 1e-9
_LARGEST_FOLLOWED_AREA = 1024 * 1024
_LARGEST_WHOLE_SIDE = 4096
_CLOSE_UP_ZOOM = Fraction(4)


@dataclass(frozen=True)
class Scene:
    generations: int | None
    interval: float | None
    zoom: Fraction | None
    size: Pair | None
    theme: Theme
    paused: bool
    close_up: bool = False  # the grid is a default, far too large for its cells to show if it were fitted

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

    @property
    def fixes_zoom(self) -> bool:
        return bool(self.zoom or self.close_up)

    def camera(self, universe: Universe, size: Pair, pixels_per_point: float = 1) -> Camera:
        zoom = self.zoom or (_CLOSE_UP_ZOOM if self.close_up else None)
        if zoom is None:
            return _fitting(universe, size)
        return _at_zoom(
            universe, size, zoom_at_most(zoom * Fraction(pixels_per_point).limit_denominator(120))
        )

    def still_camera(self, universe: Universe) -> Camera:
        """Return the camera for a picture with no window. It has margins only if a size was asked for."""
        if self.size:
            return self.camera(universe, self.size)
        if self.zoom and (grid := universe.topology.bounds):
            if max(grid.width, grid.height) * self.zoom <= _LARGEST_WHOLE_SIDE:
                return self.camera(universe, (_LARGEST_WHOLE_SIDE, _LARGEST_WHOLE_SIDE)).cropped()
            notices.warning(
                "At that zoom only the grid's middle is in the picture. A larger window has more."
            )
        return self.camera(universe, DEFAULT_SIZE).cropped()

    def terminal_camera(self, universe: Universe, size: Pair) -> Camera:
        """Return a terminal's camera. It ignores the zoom, which would leave it a handful of cells."""
        camera = _at_zoom(universe, size, Fraction(1)) if self.close_up else _fitting(universe, size)
        return (
            _at_zoom(universe, size, Fraction(1))
            if (not camera.topology.bounds) and camera.zoom > 1
            else camera
        )


def live_box_on_plane(universe: Universe) -> Box | None:
    """Return the bounding box, but only on the plane: a grid's camera needs none, and it may take long."""
    return None if universe.topology.bounds else universe.bounding_box()


def _fitting(universe: Universe, size: Pair) -> Camera:
    return Camera.fitting(universe.topology, size, live_box_on_plane(universe))


def _at_zoom(universe: Universe, size: Pair, zoom: Fraction) -> Camera:
    camera, live = Camera(universe.topology, size, zoom), live_box_on_plane(universe)
    return camera.centred_on(live) if live else camera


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
