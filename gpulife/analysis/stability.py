"""Run one world until it settles."""

from collections.abc import Callable
from dataclasses import dataclass

from gpulife.analysis.convoys import ConvoySearch
from gpulife.analysis.cycles import Cycle, CycleSearch
from gpulife.analysis.escapes.search import EscapeSearch
from gpulife.analysis.objects.tally import abridged_census
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Universe


@dataclass(frozen=True, kw_only=True)
class Stability:
    """How a world has settled.

    Attributes:
        stable_at: The first generation of its cycle. With escaping ships, the first from which it is nothing
            but objects that repeat themselves and never affect one another.
        period: The least period. With escaping ships, it is the period of whatever stays behind.
        displacement: How far the world moves in a period, east and south. It is None if ships escape.
        census: The count of each apgcode among its objects, commonest first, if that was asked for.
    """

    stable_at: int
    period: int
    displacement: tuple[int, int] | None
    census: dict[str, int] | None = None

    def __repr__(self) -> str:
        return (
            f"Stability(stable_at={self.stable_at}, period={self.period}, "
            f"displacement={self.displacement}, census={abridged_census(self.census)})"
        )


class StabilitySearch:
    def __init__(self, universe: Universe, limit: int) -> None:
        """Take the search's memory now, so that a refusal comes before any step."""
        self._universe, self._last = universe, universe.generation + limit
        self._cycles = CycleSearch(universe, limit)
        self._escapes: EscapeSearch | None = None
        if isinstance(universe, PlaneUniverse) and universe.fits_in_tiles():
            self._escapes = EscapeSearch(universe)
            self._convoys = ConvoySearch(universe, self._escapes.latest)
        self.go_to_start = self._cycles.go_to_start
        self.first_repeated: int | None = None  # known even if the period runs past the limit

    def prepare(self) -> None:
        """Compile the short passes that going back will need."""
        for generations in (1, 2 * self._universe.engine.depth - 1):
            self._universe.prepare(generations)

    def run(self, step: Callable[[int], None]) -> Cycle | None:
        """Search until the limit. `step` goes through each generation once, perhaps past `stable_at`."""
        universe, cycles, escapes, last = self._universe, self._cycles, self._escapes, self._last
        cycle = None
        while cycle is None:
            cycle_due, escape_due = cycles.next_look, escapes.next_look if escapes else last
            step(min(cycle_due, escape_due, last) - universe.generation)
            if (now := universe.generation) == last:
                cycle = cycles.sweep() or self._look_for_escapes(insist=True)
                break
            if now == cycle_due:
                cycle = cycles.look()
            if escapes and now == escape_due and cycle is None:
                cycle = self._look_for_escapes(insist=False)
        self.first_repeated = cycle.stable_at if cycle else None
        if cycle and cycle.stable_at + cycle.period <= last:
            return cycle
        self._return_to(now)
        step(last - now)
        return None

    def _look_for_escapes(self, insist: bool) -> Cycle | None:
        # It may have grown. Under `auto` it is expanded anyway, or the verdict would depend on the clock.
        universe = self._universe
        if universe.hardware.algorithm == "hashlife" and isinstance(universe, PlaneUniverse):
            self._escapes = self._escapes if universe.fits_in_tiles() else None
        return (self._escapes.look_at_one(insist) or self._convoys.look(insist)) if self._escapes else None

    def _return_to(self, generation: int) -> None:
        """Go there from where a cycle begins, which on the plane may be just past the limit."""
        if self._universe.generation > generation:
            self.go_to_start()
        self._universe.step(generation - self._universe.generation)
