"""Run soups in arenas, name what those hand back, and give the unfinished ones to an exact path."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.arenas.shapes import KnownShapes
from gpulife.analysis.batching import SoupKind
from gpulife.analysis.escapes.proof import prove
from gpulife.analysis.objects.bodies import SHORT_HORIZON, Conditions
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.census import census_on_plane
from gpulife.analysis.objects.clusters import cut_out
from gpulife.analysis.objects.identifying import UNIDENTIFIED
from gpulife.analysis.objects.tally import Tally, merged, renumbered
from gpulife.backends.arenas import HANDED_BACK, TILE, UNFINISHED, Arenas, Budget, Findings
from gpulife.backends.selection import open_arenas
from gpulife.cells.bitmap import Numbers, set_bits
from gpulife.cells.starts import Starts
from gpulife.errors import EngineError
from gpulife.rules.rule import TwoStateRule, require_two_states

_FEWEST_SOUPS = 1000  # the exact path settles fewer in the time that an arena takes to compile
LONGEST = 20_000  # generations
_FIRST_ROUND = 16  # nothing is known at first, so the host does most of the work
_ROUNDS_IN_A_BATCH = 8
_LARGEST_ROUND_TO_CHECK = 1024

# It is given some soups and their places among all, and counts them. Its owners are places in those soups.
Finish = Callable[[Starts, Numbers], Tally]


def open_counter(kind: SoupKind, budget: Budget, *, traces: bool) -> "ArenaCounter | None":
    """Return None if the soups had better all take the exact path."""
    open_on = partial(
        open_arenas, box=kind.topology.soup_box, rule=kind.rule, soups=kind.total, traces=traces
    )
    if kind.total < _FEWEST_SOUPS or not (first := open_on(kind.hardware)):
        return None
    on_host = first if first.name == "cpu" else open_on(replace(kind.hardware, engine="cpu", device=None))
    return ArenaCounter(first, on_host, require_two_states(kind.rule), budget) if on_host else None


class ArenaCounter:
    """Soups must come in order, since only the first finds of each object are given owners.

    If the first arenas are a GPU's, those of the host run what they leave.
    """

    def __init__(self, first: Arenas, on_host: Arenas, rule: TwoStateRule, budget: Budget) -> None:
        self._first, self._on_host, self._rule, self._budget = first, on_host, rule, budget
        self._shapes, self._seen = KnownShapes(rule), 0
        self.hardware, self.most = (first.name, first.device), _ROUNDS_IN_A_BATCH * first.wave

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
            size = min(max(_FIRST_ROUND, 3 * self._seen), self._first.wave)
            if size <= _LARGEST_ROUND_TO_CHECK:
                waiting()
                waiting = _nothing
            some = starts[first : first + size]
            found = self._first.run(some, self._shapes.table(), self._budget, waiting)
            if self._first is not self._on_host and size <= _LARGEST_ROUND_TO_CHECK:
                self._check(some, found)
            waiting = partial(complete, some, first, found)
            outcomes.append(found.outcomes)
            first, self._seen = first + len(some), self._seen + len(some)
        waiting()
        return merged(tallies), np.concatenate(outcomes)

    def _run_on_host(self, starts: Starts) -> Findings:
        return self._on_host.run(starts, self._shapes.table(), self._budget, _nothing)

    def _check(self, starts: Starts, found: Findings) -> None:
        """Count on the host what a GPU has counted, so that a faulty compiler or GPU is never silent."""
        again = self._run_on_host(starts[found.outcomes["fate"] != UNFINISHED])
        if not len(again.pieces) and not np.array_equal(again.counts, found.counts):
            raise EngineError(
                f"The census on {self._first.device} differs from the CPU's in its self-check. "
                "Use the cpu engine, and please report this with the output of `gpulife doctor`."
            )

    def _completed(self, starts: Starts, found: Findings, places: Numbers, finish: Finish) -> Tally:
        counted, left = self._shapes.tally(found.counts), np.arange(len(starts))
        if self._first is not self._on_host:
            left = np.flatnonzero(found.outcomes["fate"] == UNFINISHED)
            found = self._run_on_host(starts[left])
            counted = merged((counted, self._shapes.tally(found.counts)))
        tallies = []
        if len(found.pieces):
            cells = self._settled(_cells_of(found.pieces), found.outcomes)
            tallies.append(renumbered(self._named(cells, found.outcomes), left))
            self._shapes.learn(tallies[-1], cut_out(cells, influence_groups(cells)).shapes)
        if len(missing := left[found.outcomes["fate"] == UNFINISHED]):
            tallies.append(renumbered(finish(starts[missing], places[missing]), missing))
            self._shapes.learn(tallies[-1])
        return merged((counted, *tallies))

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
            periods = np.maximum(outcomes["period"][owners], SHORT_HORIZON)  # it is unknown at the edge
            tally = census_on_plane(cells._replace(owner=owner), self._rule, 0 * owners, periods)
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
