"""Run one world until it settles."""

from collections.abc import Callable
from dataclasses import dataclass

from gpulife.analysis.cycles import Cycle, CycleSearch
from gpulife.analysis.escapes.search import EscapeSearch
from gpulife.analysis.objects.census import census_of_world
from gpulife.analysis.objects.tally import counts_of
from gpulife.api.world import World
from gpulife.errors import whole_number
from gpulife.system.defaults import DEFAULT_LIMIT


@dataclass(frozen=True, kw_only=True)
class Stability:
    """How a world has settled.

    Attributes:
        stable_at: The first generation of its cycle. With escaping ships, the first from which it is nothing
            but objects that repeat themselves and never affect one another.
        period: The least one. With escaping ships, that of what stays behind, if anything does.
        displacement: How far it moves in a period, east and south. None if there are escaping ships.
        census: Its objects' numbers by apgcode, commonest first, if they were asked for.
    """

    stable_at: int
    period: int
    displacement: tuple[int, int] | None
    census: dict[str, int] | None = None


class StabilitySearch:
    def __init__(self, world: World, limit: int) -> None:
        """Compiles, and takes its memory, so that a refusal comes before any step."""
        self._world, self._last = world, world.generation + whole_number("limit", limit, 0)
        self._cycles = CycleSearch(world, limit)
        self._escapes = EscapeSearch(world) if (not world._grid.bounds) else None
        self.go_to_start = self._cycles.go_to_start
        self.first_repeated: int | None = None  # known even if the period runs past the limit

    def prepare(self) -> None:
        """Compile the short passes that going back will need."""
        for generations in (1, 2 * self._world._engine.depth - 1):
            self._world._prepare(generations)

    def run(self, step: Callable[[int], None]) -> Cycle | None:
        """`step` takes the world through each generation once, in order, and perhaps past `stable_at`."""
        world, cycles, escapes, last = self._world, self._cycles, self._escapes, self._last
        cycle = None
        while cycle is None:
            cycle_due, escape_due = cycles.next_look, escapes.next_look if escapes else last
            step(min(cycle_due, escape_due, last) - world.generation)
            if (now := world.generation) == last:
                cycle = cycles.sweep() or (escapes and escapes.look_at_one(insist=True))
                break
            if now == cycle_due:
                cycle = cycles.look()
            if escapes and now == escape_due and cycle is None:
                cycle = escapes.look_at_one(insist=False)
        self.first_repeated = cycle.stable_at if cycle else None
        if cycle and cycle.stable_at + cycle.period <= last:
            return cycle
        self._return_to(now)
        step(last - now)
        return None

    def _return_to(self, generation: int) -> None:
        """From where a cycle begins. On the plane, that may be just past the limit."""
        if self._world.generation > generation:
            self.go_to_start()
        self._world.step(generation - self._world.generation)


def until_stable(world: World, *, limit: int = DEFAULT_LIMIT, census: bool = False) -> Stability | None:
    """Step a world until it settles, and leave it at the first generation of its cycle.

    If its first period has not ended within `limit` generations, it is left there, and the result is None.
    """
    cycle = StabilitySearch(world, limit).run(world.step)
    if cycle is None:
        return None
    objects = counts_of(census_of_world(world, cycle.period)) if census else None
    return Stability(**cycle._asdict(), census=objects)
