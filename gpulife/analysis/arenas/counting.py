"""Run soups in arenas, name what those hand back, and give the unfinished ones to an exact path."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.arenas.shapes import KnownShapes
from gpulife.analysis.escapes.proof import prove
from gpulife.analysis.objects.bodies import SHORT_HORIZON, Conditions
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.census import census_on_plane
from gpulife.analysis.objects.clusters import cut_out
from gpulife.analysis.objects.identifying import UNIDENTIFIED
from gpulife.analysis.objects.tally import Tally, merged, renumbered
from gpulife.backends.arenas import HANDED_BACK, TILE, UNFINISHED, Arenas, Budget, Findings
from gpulife.cells.bitmap import Numbers, set_bits
from gpulife.cells.starts import Starts
from gpulife.rules.rule import TwoStateRule

_FIRST_ROUND = 12  # no ship is known at first, so most of these take the exact path

# It is given some soups and their places among all, and counts them. Its owners are places in those soups.
Finish = Callable[[Starts, Numbers], Tally]


class ArenaCounter:
    """Soups must come in order, since only the first finds of each object are given owners."""

    def __init__(self, arenas: Arenas, shapes: KnownShapes, rule: TwoStateRule, budget: Budget) -> None:
        self._arenas, self._shapes, self._rule, self._budget = arenas, shapes, rule, budget
        self._seen = 0

    def count(self, starts: Starts, finish: Finish) -> tuple[Tally, NDArray[Any]]:
        """Return the tally of all the soups, and their outcomes in the arenas."""
        tallies: list[Tally] = []
        outcomes, first = [], 0

        def complete(some: Starts, first: int, found: Findings) -> None:
            places = np.arange(first, first + len(some))
            tallies.append(renumbered(self._completed(some, found, places, finish), places))

        # Each round's Python goes on beside the next round's stepping, once that has little left to learn.
        waiting: Callable[[], None] = _nothing
        while first < len(starts):
            size = min(max(_FIRST_ROUND, self._seen), self._arenas.wave)
            if size < self._arenas.wave // 8:
                waiting()
                waiting = _nothing
            some = starts[first : first + size]
            found = self._arenas.run(some, self._shapes.table(), self._budget, waiting)
            waiting = partial(complete, some, first, found)
            outcomes.append(found.outcomes)
            first, self._seen = first + len(some), self._seen + len(some)
        waiting()
        return merged(tallies), np.concatenate(outcomes)

    def _completed(self, starts: Starts, found: Findings, places: Numbers, finish: Finish) -> Tally:
        fates, tallies = found.outcomes["fate"], [self._shapes.tally(found.counts)]
        if len(found.pieces):
            cells = self._settled(_cells_of(found.pieces), found.outcomes)
            tallies.append(self._named(cells, found.outcomes))
            self._shapes.learn(tallies[-1], cut_out(cells, influence_groups(cells)).shapes)
        if len(missing := np.flatnonzero(fates == UNFINISHED)):
            tallies.append(renumbered(finish(starts[missing], places[missing]), missing))
            self._shapes.learn(tallies[-1])
        return merged(tallies)

    def _settled(self, cells: CellList, outcomes: NDArray[Any]) -> CellList:
        """Try a proof on the soups that reached the edge. Those that fail it are marked as unfinished."""
        at_edge = cells.where(outcomes["period"][cells.owner] == 0)
        owners, owner = np.unique(at_edge.owner, return_inverse=True)
        if len(owners):
            conditions = Conditions(self._rule, 0, SHORT_HORIZON)
            is_settled, _ = prove(at_edge._replace(owner=owner), len(owners), conditions, 0)
            outcomes["fate"][owners[~is_settled]] = UNFINISHED
        return cells.where(outcomes["fate"][cells.owner] == HANDED_BACK)

    def _named(self, cells: CellList, outcomes: NDArray[Any]) -> Tally:
        """Name the objects. A soup with one that has no name is marked as unfinished, and left out."""
        while True:
            owners, owner = np.unique(cells.owner, return_inverse=True)
            tally = census_on_plane(
                cells._replace(owner=owner), self._rule, 0 * owners, outcomes["period"][owners]
            )
            if UNIDENTIFIED not in tally:
                return renumbered(tally, owners)
            outcomes["fate"][owners[list(tally[UNIDENTIFIED].first_owners)]] = UNFINISHED
            cells = cells.where(outcomes["fate"][cells.owner] == HANDED_BACK)


def _nothing() -> None:
    pass


def _cells_of(pieces: NDArray[Any]) -> CellList:
    row, column = np.divmod(set_bits(np.ascontiguousarray(pieces["rows"]).view(np.uint64).ravel()), 32)
    piece, row = np.divmod(row, TILE)
    return CellList(
        pieces["soup"][piece].astype(np.int64), pieces["x"][piece] + column, pieces["y"][piece] + row
    )
