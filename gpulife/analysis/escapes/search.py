"""Watch worlds that lie side by side, and try a proof on each whose population has stopped changing."""

from collections import deque
from itertools import pairwise

import numpy as np

from gpulife.analysis.cycles import Cycle, Motion
from gpulife.analysis.escapes.proof import prove
from gpulife.analysis.escapes.side_by_side import SideBySide, tiles_of_cells
from gpulife.analysis.escapes.tracing import Past, Tracer
from gpulife.analysis.objects.bodies import LONG_HORIZON, SHORT_HORIZON, Conditions
from gpulife.analysis.objects.cell_list import Flags
from gpulife.analysis.objects.forecast import Forecast
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import round_up
from gpulife.cells.tiles import Tiles
from gpulife.universes.plane import PlaneUniverse

_FIRST_INTERVAL = 120  # a multiple of all the common periods
_LOOKS_PER_INTERVAL = 32  # then it doubles
_BRUSH = 50


class EscapeSearch:
    def __init__(self, universe: PlaneUniverse, count: int = 1) -> None:
        self._universe, self._start, self.layout = universe, universe.generation, SideBySide(count)
        self.is_open, self.proved_at = np.ones(count, bool), np.zeros(count, np.int64)
        self._beginning: Tiles = universe.tiles()
        self.latest = self._beginning
        self._age = 0
        self._populations = deque([self.layout.populations(self.latest)], _LOOKS_PER_INTERVAL)
        # For each owner, the last look that its population moved on from. The proved are put aside.
        self._recent = Past(np.zeros(count, np.int64), self.latest)
        self._put_aside: list[Tiles] = []
        self._forecasts: list[Forecast] = []

    @property
    def next_look(self) -> int:
        age = self._universe.generation - self._start
        interval = _FIRST_INTERVAL << (age // (2 * _LOOKS_PER_INTERVAL * _FIRST_INTERVAL)).bit_length()
        return self._start + round_up(age + 1, interval)

    def look(self, insist: bool = False) -> None:
        """Try proofs at the generation that `next_look` gave or, with `insist`, for every owner at any."""
        universe, owners, tiles = self._universe, self.layout.owners, self._universe.tiles()
        age, is_due = universe.generation - self._start, self.is_open
        if not insist:
            self._populations.append(self.layout.populations(tiles))
            is_due = self.is_open & (self._populations[-1] == self._populations[-2])
            (ages, recent), has_moved = self._recent, self.is_open & ~is_due
            parts = recent[~has_moved[owners(recent)]], self.latest[has_moved[owners(self.latest)]]
            self._recent = Past(np.where(has_moved, self._age, ages), Tiles.joined(parts))
            self.latest, self._age = tiles, age
        self._try(is_due, tiles, SHORT_HORIZON)

    def _try(self, is_due: Flags, tiles: Tiles, horizon: int) -> None:
        if not is_due.any():
            return
        universe, owners, age = self._universe, self.layout.owners, self._universe.generation - self._start
        conditions = Conditions.at(universe.rule, universe.generation, horizon)
        is_settled, forecast = prove(
            self.layout.cells(tiles[is_due[owners(tiles)]]), self.layout.count, conditions, age
        )
        is_settled &= is_due
        self.is_open, self.proved_at[is_settled] = self.is_open & ~is_settled, age
        if is_settled.any():
            self._forecasts.append(forecast)
            is_done = is_settled[owners(recent := self._recent.tiles)]
            self._put_aside.append(recent[is_done])
            self._recent = self._recent._replace(tiles=recent[~is_done])

    def look_at_one(self, insist: bool) -> Cycle | None:
        """Look at a lone world, which is worth a longer proof. If it has settled, go back to there."""
        universe, now = self._universe, self._universe.generation
        self.look(insist)
        *earlier, latest = pairwise([-1, *(int(each[0]) for each in self._populations)])
        if self.is_open[0] and not insist and latest not in earlier:
            return None
        here = universe.tiles()
        try:
            self._try(self.is_open, here, LONG_HORIZON)
            if self.is_open[0] and insist:  # a ship may be brushing past something just now
                universe.step(_BRUSH)
                self._try(self.is_open, universe.tiles(), LONG_HORIZON)
            if self.is_open[0]:
                return None
            ages, forecast = self.trace_back()
        finally:
            if universe.generation != now or not self.is_open[0]:
                universe.set_tiles(here, now)
        universe.set_tiles(
            tiles_of_cells(forecast.cells_at(ages[forecast.owner])), self._start + int(ages[0])
        )
        return Cycle(universe.generation, *motion_of(forecast))

    def trace_back(self) -> tuple[Numbers, Forecast]:
        """Return the ages at which the proved owners settled. There must be some, and the cells are lost."""
        forecast = Forecast.joined(self._forecasts)
        recent = self._recent._replace(tiles=Tiles.joined(self._put_aside))
        tracer = Tracer(self._universe, self._start, self.layout, forecast)
        return tracer.first_ages(~self.is_open, self.proved_at, recent, self._beginning), forecast


def periods_of(forecast: Forecast, count: int) -> Numbers:
    """Return each owner's period: that of what stands still, or else that of its ships."""
    periods, has_ash = np.ones(count, np.int64), np.zeros(count, bool)
    has_ash[forecast.owner[~forecast.is_ship]] = True
    counted = forecast.where(forecast.is_ship != has_ash[forecast.owner])
    np.lcm.at(periods, counted.owner, counted.kinds.period[counted.kind])
    return periods


def motion_if_settled(universe: PlaneUniverse, is_thorough: bool) -> Motion | None:
    """Return the motion of a settled plane, judged from the current generation only."""
    conditions = Conditions.at(
        universe.rule, universe.generation, LONG_HORIZON if is_thorough else SHORT_HORIZON
    )
    is_settled, forecast = prove(SideBySide(1).cells(universe.tiles()), 1, conditions, 0)
    return motion_of(forecast) if is_settled[0] else None


def motion_of(forecast: Forecast) -> Motion:
    """Return the period and displacement of a forecast that has one owner."""
    kinds, period = forecast.kinds, int(periods_of(forecast, 1)[0])
    if not forecast.is_ship.any():
        return period, (0, 0)
    if len(np.unique(kinds.velocity[forecast.kind])) > 1:
        return period, None
    dx, dy = (kinds.displacement[forecast.kind[0]] * period // kinds.period[forecast.kind[0]]).tolist()
    return period, (dx, dy)
