"""Given the bodies that worlds end as, find the first generation from which each was those and nothing else.

Once a world equals its forecast it goes on doing so, unless the forecast's own bodies disturb one another,
as ships traced back into the ash soon do. So it is bisected, and the near misses after that point are tried.
"""

from typing import NamedTuple

import numpy as np

from gpulife.analysis.escapes.encounters import disturbances, encounters
from gpulife.analysis.escapes.side_by_side import SideBySide
from gpulife.analysis.objects.cell_list import Flags, owners_that_differ
from gpulife.analysis.objects.forecast import Forecast
from gpulife.cells.bitmap import Numbers
from gpulife.cells.tiles import Tiles
from gpulife.universes.plane import PlaneUniverse


class Past(NamedTuple):
    """Each owner's cells at an even age of its own."""

    ages: Numbers
    tiles: Tiles


class Tracer:
    """It uses the universe for its own stepping, and so overwrites the cells."""

    def __init__(self, universe: PlaneUniverse, start: int, layout: SideBySide, forecast: Forecast) -> None:
        self._universe, self._start, self._layout, self._forecast = universe, start, layout, forecast
        self._last_disturbed = np.full(layout.count, -1)

    def first_ages(self, is_open: Flags, proved_at: Numbers, recent: Past, start: Tiles) -> Numbers:
        """Return the age at which each open owner settled.

        `recent` is a point before that, which saves going back to the start.
        """
        ages, beginning = np.zeros_like(proved_at), Past(np.zeros_like(proved_at), start)
        is_recent = self._differs(is_open, recent)
        ages[is_recent] = self._bisect(is_recent, recent, proved_at)[is_recent]
        from_start = is_open & ~is_recent
        while is_open.any():
            is_later = self._differs(from_start, beginning)
            ages[is_later] = self._bisect(is_later, beginning, proved_at)[is_later]
            from_start = is_open = self._are_disturbed(is_open, ages, proved_at)
        return ages

    def _differs(self, chosen: Flags, past: Past) -> Flags:
        forecast, layout = self._forecast.where(chosen[self._forecast.owner]), self._layout
        # The populations tell most apart, at far less cost than the cells.
        is_close = chosen & (layout.populations(past.tiles) == forecast.populations_at(past.ages))
        forecast = forecast.where(is_close[forecast.owner])
        cells = layout.cells(past.tiles[is_close[layout.owners(past.tiles)]])
        differs = owners_that_differ(cells, forecast.cells_at(past.ages[forecast.owner]), layout.count)
        differs |= ~is_close | (past.ages <= self._last_disturbed)
        return np.logical_and(chosen, differs)

    def _bisect(self, chosen: Flags, past: Past, high: Numbers) -> Numbers:
        """Find where the chosen owners join the forecast, which is after that past and by the `high` ages."""
        low, high, owners = past.ages.copy(), high.copy(), self._layout.owners
        tiles = past.tiles[chosen[owners(past.tiles)]]
        for power in reversed(range(int((high - low - 1)[chosen].max(initial=0)).bit_length())):
            is_tried = chosen & (high - low > 1 << power)
            later = Past(low + (1 << power), self._stepped(tiles[is_tried[owners(tiles)]], 1 << power))
            differs = self._differs(is_tried, later)
            low[differs], high[is_tried & ~differs] = later.ages[differs], later.ages[is_tried & ~differs]
            tiles = Tiles.joined((tiles[~differs[owners(tiles)]], later.tiles[differs[owners(later.tiles)]]))
        return high

    def _stepped(self, tiles: Tiles, generations: int) -> Tiles:
        self._universe.set_tiles(tiles, self._start)
        self._universe.step(generations)
        stepped: Tiles = self._universe.tiles()
        return stepped

    def _are_disturbed(self, chosen: Flags, first: Numbers, last: Numbers) -> Flags:
        """Tell whether the forecast breaks the rule between those ages."""
        forecast = self._forecast.where(chosen[self._forecast.owner])
        is_disturbed = np.zeros_like(chosen)
        for found in encounters(forecast, since=first - last):
            owner, age = disturbances(forecast, found, self._universe.rule, self._start)
            np.maximum.at(self._last_disturbed, owner, age.astype(np.int64))
            is_disturbed[owner] = True
        return is_disturbed
