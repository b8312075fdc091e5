"""Where the camera is: it opens on something worth seeing, follows the bulk of a pattern, and is steered."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.geometry import Box, overlap
from gpulife.render.camera import Camera, Pair, zoom_to_fit
from gpulife.render.painting import render_frame
from gpulife.render.themes import DENSITY, Theme
from gpulife.universes.universe import Universe
from gpulife.viewer.framing import Follower, Opening
from gpulife.viewer.simulation import Simulation

_ARROW_PRESSES_PER_WINDOW = 10
_STEPPING_PER_FOLLOW, _STEPPING_PER_MAP = 10, 40
_MAP_POINTS, _SHARE_OF_THE_PICTURE = 160, 4


class Map(NamedTuple):
    """A small picture of all of a grid, or of the plane's live cells."""

    cells: Box
    camera: Camera
    pixels: NDArray[np.uint8]  # red, green and blue


class Navigator:
    """The front end's thread moves the camera. The simulation's thread only looks at the cells for it."""

    def __init__(
        self,
        simulation: Simulation,
        opening: Opening,
        size: Pair,
        scale: float,
        reply: Callable[[Callable[[], None]], None],
    ) -> None:
        """`reply` has the front end's thread call a function. `scale` is the pixels in a point."""
        self._simulation, self._reply, self.scale = simulation, reply, scale
        self.universe = simulation.universe  # the one that the camera is for
        self.camera: Camera
        self._open(opening, size)
        self._followed = self.universe.generation
        self.map: Map | None = None
        self._map_theme: Theme | None = None
        simulation.observe(self._follow, _STEPPING_PER_FOLLOW)
        simulation.observe(self._draw_map, _STEPPING_PER_MAP)

    def update(self, size: Pair, map_theme: Theme | None) -> None:
        """Call it before each frame, with no theme if there is to be no map."""
        if (universe := self._simulation.history.universe) is not self.universe:
            is_alike = Opening.on(universe) == Opening.on(self.universe)
            self.universe, self.map = universe, self.map if is_alike else None
            if not is_alike:
                self._open(Opening.on(universe), size)
        if size != self.camera.size:
            is_unmoved = self.camera == self._opening.camera(self.camera.size, self.scale)
            self.camera = self._opening.camera(size, self.scale) if is_unmoved else self.camera.resized(size)
        wanted = None if self._sees_most() else map_theme
        if wanted is not self._map_theme:
            self._map_theme = wanted
            self._simulation.look_again()

    @property
    def shown_map(self) -> Map | None:
        """The map, if it is of something large of which little is in view."""
        if not self._map_theme or not (shown := self.map) or shown.camera.topology != self.camera.topology:
            return None
        seen = overlap(shown.cells, self.camera.seen)
        return None if not shown.camera.topology.bounds and _is_most_of(seen, shown.cells) else shown

    def pan(self, right: int, down: int) -> None:
        if right or down:
            self.camera, self.follows = self.camera.panned(right, down), False

    def scroll(self, right: int, down: int) -> None:
        cell = self.camera.zoom.numerator
        distance = max(1, min(self.camera.size) // _ARROW_PRESSES_PER_WINDOW // cell) * cell
        self.pan(right * distance, down * distance)

    def centre_on(self, box: Box) -> None:
        self.camera, self.follows = self.camera.centred_on(box), False

    def go_to_middle(self) -> None:
        self.camera, self.follows = self.camera.centred(), False

    def zoom_by(self, steps: int, about: Pair | None = None) -> None:
        self.camera, self._may_zoom = self.camera.zoomed_by(steps, about), False

    def zoom_to(self, zoom: int) -> None:
        self.camera, self._may_zoom = self.camera.zoomed_to(Fraction(zoom)), False

    def fit(self) -> None:
        """Fit the grid or, on the plane, the pattern without the ships that have gone far from it."""
        if self.camera.topology.bounds:
            self._open(Opening.on(self.universe), self.camera.size)
        else:
            simulation = self._simulation
            simulation.command(lambda: self.reopen(simulation.universe, Opening.fitting(simulation.universe)))

    def fit_if_following(self) -> None:
        if self.follows and self._may_zoom:
            self.fit()

    def fit_live_cells(self) -> None:
        def find() -> str | None:
            universe = self._simulation.universe
            if box := universe.bounding_box():
                self.reopen(universe, Opening.on(universe, box))
            return None if box else "There are no live cells"

        self._simulation.command(find)

    def switch_following(self) -> None:
        if not self.camera.topology.bounds:
            self.follows, self._followed = not self.follows, -1
            self._simulation.say("Following the pattern" if self.follows else "Not following")
            self._simulation.look_again()

    def _open_on(self, universe: Universe, opening: Opening) -> None:
        self.universe = universe
        self._open(opening, self.camera.size)

    def _open(self, opening: Opening, size: Pair) -> None:
        self._opening, self.camera = opening, opening.camera(size, self.scale)
        self._follower = Follower(opening.box)
        # On the plane the camera keeps the pattern in view, until the user pans. Their zoom is kept too.
        self.follows, self._may_zoom = not opening.topology.bounds, not opening.zoom

    def _sees_most(self) -> bool:
        grid = self.camera.topology.bounds
        return _is_most_of(self.camera.seen, grid) if grid else self.follows and self._may_zoom

    def _keep_in_view(self, universe: Universe, bulk: Box) -> None:
        if self.follows and universe is self.universe:
            self.camera = self.camera.following(bulk, self._may_zoom)

    # These are for the simulation's thread.

    def reopen(self, universe: Universe, opening: Opening) -> None:
        self._reply(partial(self._open_on, universe, opening))

    def _follow(self) -> None:
        universe, camera = self._simulation.universe, self.camera
        if self.follows and universe is self.universe and universe.generation != self._followed:
            self._followed, bulk = universe.generation, self._follower.box_to_see(universe, camera)
            if bulk and camera.following(bulk, self._may_zoom) != camera:
                self._reply(partial(self._keep_in_view, universe, bulk))
                self._simulation.await_camera()

    def _draw_map(self) -> None:
        universe, theme, size = self._simulation.universe, self._map_theme, self.camera.size
        box = theme and (universe.topology.bounds or universe.bounding_box())
        if not theme or not box or zoom_to_fit(box.width, box.height, size) >= 1:
            self.map = None
            return
        side = max(1, min(round(_MAP_POINTS * self.scale), min(size) // _SHARE_OF_THE_PICTURE))
        camera = Camera.showing_just(universe.topology, box, zoom_to_fit(box.width, box.height, (side, side)))
        frame = render_frame(camera, DENSITY if theme.shows_activity else theme, universe.render)
        self.map = Map(box, camera, frame.palette[frame.entries])
        self._simulation.wake()


def _is_most_of(part: Box, whole: Box) -> bool:
    return 2 * max(part.width, 0) * max(part.height, 0) > whole.width * whole.height
