"""The census of a soup that does not settle: what grows gets a name, and the rest is counted as ash.

A part is what lives in one connected piece of the envelope of the last few hundred generations. So a puffer
is one part with the exhaust that is still burning, and a gun with its blocks.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpulife.analysis.escapes.proof import prove
from gpulife.analysis.escapes.side_by_side import SideBySide, tiles_of_cells
from gpulife.analysis.objects.bodies import LONG_HORIZON, SHORT_HORIZON, Conditions
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.census import census_on_plane
from gpulife.analysis.objects.tally import Find, Tally
from gpulife.analysis.search import history
from gpulife.analysis.search.monitor import Monitor
from gpulife.analysis.search.names import (
    LINEAR_SPAN,
    PATHOLOGICAL,
    growth_period,
    irregular_growth_name,
    linear_growth_code,
)
from gpulife.cells.algebra import united
from gpulife.cells.bitmap import Numbers
from gpulife.cells.tiles import Tiles, changes
from gpulife.system.defaults import DEFAULT_LIMIT
from gpulife.universes.plane import PlaneUniverse

_SHORTEST_ENVELOPE = 288  # generations. It grows with the soup's age, for exhaust that burns long
_LARGEST_ASH = 2000  # cells in one part. Trying all the shapes in an explosion would take seconds
_MOST_ACTIVE_PARTS = 16  # more are one explosion, and are not run one by one
_LONGEST_PERIODS = (600, LINEAR_SPAN)  # the first is enough for nearly all, at a fifth of the cost


class _Parts(NamedTuple):
    ash: CellList
    linear: list[tuple[str, Tiles]]  # each with its code
    irregular: CellList


class UnsettledSoup:
    """A soup, a little after the generation that it stands at. It is studied on a spare plane."""

    def __init__(self, soup: PlaneUniverse, spare: PlaneUniverse) -> None:
        spare.restore(soup.snapshot())
        envelope = history.envelope(spare, max(_SHORTEST_ENVELOPE, soup.generation // 4))
        self._tiles, self._generation, self._spare = spare.tiles(), spare.generation, spare
        self._parts = self._separated(envelope)

    def census_if_linear(self) -> Tally | None:
        """Return the census if the soup is only linear growth and settled ash, which leave each other alone.

        They are followed for as long again as the soup has run, in which a glider catches a switch engine.
        """
        ash, linear, irregular = self._parts
        if not linear or len(irregular.x) or not self._is_settled(ash):
            return None
        worlds = [self._tiles, tiles_of_cells(ash), *(tiles for _, tiles in linear)]
        plane, layout = self._holding(SideBySide.laid_out(worlds)), SideBySide(len(worlds))
        if not Monitor(plane, len(worlds)).run(max(self._generation, LINEAR_SPAN)):
            return None
        is_whole = layout.owners(tiles := plane.tiles()) == 0
        whole, parts = tiles[is_whole], layout.at_home(tiles[~is_whole])
        if whole.population() != parts.population() or any(changes(whole, united([parts]))):
            return None
        return self._census([code for code, _ in linear])

    def census(self, populations: Sequence[int]) -> Tally:
        """Return the census as things stand, given the populations that a `Monitor` saw on the way here.

        All that is neither ash nor linear growth is one object.
        """
        _, linear, irregular = self._parts
        names = [code for code, _ in linear]
        if len(irregular.x) and not linear:
            names.append(irregular_growth_name(populations))
        elif len(irregular.x):  # the soup's populations would only show the linear growth again
            monitor = Monitor(self._holding(tiles_of_cells(irregular)))
            monitor.run(DEFAULT_LIMIT)
            name = irregular_growth_name([int(each[0]) for each in monitor.populations])
            names += [name] * (name != PATHOLOGICAL)  # Catagolue leaves it out beside linear growth
        return self._census(names)

    def _census(self, names: list[str]) -> Tally:
        facts = self._spare.rule, np.array([self._generation]), np.array([LONG_HORIZON])
        tally = census_on_plane(self._parts.ash, *facts) if len(self._parts.ash.x) else {}
        return tally | {name: Find(number, (0,)) for name, number in Counter(names).items()}

    def _holding(self, tiles: Tiles) -> PlaneUniverse:
        self._spare.set_tiles(tiles, self._generation)
        return self._spare

    def _conditions(self, horizon: int) -> Conditions:
        return Conditions.at(self._spare.rule, self._generation, horizon)

    def _is_settled(self, cells: CellList) -> bool:
        return bool(prove(cells, 1, self._conditions(LONG_HORIZON), 0)[0][0])

    def _separated(self, envelope: Tiles) -> _Parts:
        cells, visited = map(SideBySide(1).cells, (self._tiles, envelope))
        part = influence_groups(CellList.joined((cells, visited)))[: len(cells.x)]
        _, part, sizes = np.unique(part, return_inverse=True, return_counts=True)
        is_ash = sizes <= _LARGEST_ASH
        small = cells._replace(owner=part).where(is_ash[part])
        is_ash &= prove(small, len(sizes), self._conditions(SHORT_HORIZON), 0)[0]
        is_irregular, linear = ~is_ash, []
        active = np.flatnonzero(is_irregular).tolist()
        for each in active if len(active) <= _MOST_ACTIVE_PARTS else ():
            tiles = tiles_of_cells(own := cells.where(part == each))
            if not (series := self._regular_populations(tiles)):
                continue
            if code := linear_growth_code(*series):
                linear.append((code, tiles))
            else:
                is_ash[each] = self._is_settled(own)
            is_irregular[each] = not (code or is_ash[each])
        return _Parts(cells.where(is_ash[part]), linear, cells.where(is_irregular[part]))

    def _regular_populations(self, tiles: Tiles) -> tuple[Numbers, int] | None:
        """Run a part alone, and return its populations with their `growth_period`, if they have one."""
        for longest in _LONGEST_PERIODS:
            populations = history.populations(self._holding(tiles), LINEAR_SPAN + 2 * longest)
            if populations is None:
                break
            if period := growth_period(populations):
                return populations, period
        return None
