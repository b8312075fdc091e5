"""From a universe to the shades and colours of a view. It runs on whichever thread owns the universe."""

from functools import partial
from typing import NamedTuple, Self

from gpulife.render.camera import Camera
from gpulife.render.painting import Frame, render_frame
from gpulife.render.themes import Palette, Theme, levels_of
from gpulife.render.viewport import Render, Shades, Viewport, moved
from gpulife.universes.universe import Universe
from gpulife.viewer.activity import Activity


class View(NamedTuple):
    """All that a frame depends on, besides the cells."""

    universe: Universe
    viewport: Viewport  # what is rendered, which may have a border
    seen: Viewport
    theme: Theme
    has_gaps: bool
    is_paused: bool

    @classmethod
    def of(cls, universe: Universe, camera: Camera, theme: Theme, border: float, is_paused: bool) -> Self:
        theme = theme.for_rule(universe.rule)
        viewport, seen = (camera.viewport(each, glow=bool(theme.glow)) for each in (border, 0))
        return cls(universe, viewport, seen, theme, camera.has_gaps, is_paused)

    @property
    def stretches(self) -> bool:
        return self.theme.stretches(self.viewport)

    def palette(self, shades: Shades | None) -> Palette:
        """Return the colours. They need the shades only if the view stretches."""
        levels = None
        if self.stretches and shades is not None:
            levels = levels_of(moved(shades, self.viewport, self.seen, self.universe.topology))
        return self.theme.palette(self.viewport.glows, self.has_gaps, levels)


class Renderer:
    """It remembers the frames before, for the theme that shows activity."""

    def __init__(self) -> None:
        self._activity: Activity | None = None

    def render(self, view: View, out: Shades) -> Palette:
        self._source(view.universe, view.theme, view.is_paused)(view.viewport, out)
        return view.palette(out)

    def frame(self, universe: Universe, camera: Camera, theme: Theme) -> Frame:
        return render_frame(
            camera, theme.for_rule(universe.rule), self._source(universe, theme, is_paused=False)
        )

    def _source(self, universe: Universe, theme: Theme, is_paused: bool) -> Render:
        if not theme.shows_activity:
            self._activity = None
            return universe.render
        if not self._activity or self._activity.universe is not universe:
            self._activity = Activity(universe)
        return partial(self._activity.render, is_paused=is_paused)
