"""Find exactly when a world's cells first repeat: on the plane, wherever they have moved to.

The cells are hashed once in a stride of generations. When a hash comes again, its distance is a multiple of
the period, and the cycle began in the stride before its first sighting. From there the world goes back to a
copy and bisects. Hashes only say where to look: the answer comes from comparing cells.

A period that shares no factor with the stride takes long to show that way. So now and then, and at the limit,
each generation of one stride is hashed and looked up, which shows any repeat that there has been.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpulife.cells.geometry import round_up
from gpulife.errors import TooLargeError
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import Snapshot, Universe

# A hash costs a large grid 2 to 5 generations. On a small one or the plane, Python's share makes it dearer.
# The longer stride is a multiple of the periods that are common in ash, so that those show at once.
_FIRST_STRIDE, _FIRST_STRIDE_IF_DEAR = 32, 120
_SMALLEST_CHEAP_GRID = 1 << 22
_FAR_LIMIT = 1 << 15  # a short stride pays for itself in the sweep at the limit, if that is near
_MOST_HASHES = 4096
_FEWEST_HASHES_FOR_A_SWEEP = 240  # so that a sweep costs little beside the run so far
_STRIDES_PER_COPY = 6
_LARGEST_THIRD_COPY = 1 << 26  # in cells

Motion = tuple[int, tuple[int, int] | None]  # a period, and the displacement in it


class Cycle(NamedTuple):
    stable_at: int
    period: int
    displacement: tuple[int, int] | None


def least_period(
    universe: Universe, here: Snapshot, multiple: int, longest: float = math.inf
) -> Motion | None:
    """Step on from `here`, a snapshot of the present, to the first factor at which the cells match again."""
    start, box = universe.generation, None if universe.topology.bounds else universe.bounding_box()
    low = [
        factor for factor in range(1, int(min(math.isqrt(multiple), longest)) + 1) if multiple % factor == 0
    ]
    for period in sorted({*low, *(multiple // factor for factor in low)}):
        # If the background flashes, the generation's parity is part of the state.
        if period % universe.rule.period == 0 and period <= longest:
            universe.step(start + period - universe.generation)
            if universe.matches(here):
                moved = box and universe.bounding_box()
                return period, (moved.x - box.x, moved.y - box.y) if box and moved else (0, 0)
    return None


class CycleSearch:
    def __init__(self, universe: Universe, limit: int) -> None:
        """Take the snapshots now, so that a refusal comes before any step."""
        self._universe, self._start = universe, universe.generation
        is_cheap = universe.topology.bounds and universe.area >= _SMALLEST_CHEAP_GRID and limit < _FAR_LIMIT
        self._stride = (
            round_up(_FIRST_STRIDE, math.lcm(2, universe.engine.depth)) if is_cheap else _FIRST_STRIDE_IF_DEAR
        )
        self.go_to_start = self._way_to_start()
        self._older, self._newer = self._universe.snapshot(), self._universe.snapshot()
        self._first_seen = {self._fingerprint(): self._start}

    def _way_to_start(self) -> Callable[[], None]:
        try:
            return partial(self._universe.go_back, self._universe.bookmark())  # a fresh soup takes no memory
        except TooLargeError:
            start = self._universe.snapshot()
            return lambda: self._go_to(start)

    @property
    def next_look(self) -> int:
        return self._start + round_up(self._universe.generation - self._start + 1, self._stride)

    def look(self) -> Cycle | None:
        """Look for a cycle, at the generation that `next_look` gave. If there is one, go to its start."""
        now = self._universe.generation
        first = self._first_seen.setdefault(self._fingerprint(), now)
        if first != now and (cycle := self._trace_back(first - self._stride, first, now - first)):
            return cycle
        if now - self._newer.generation >= _STRIDES_PER_COPY * self._stride:
            self._mark()
        hashes = (now - self._start) // self._stride
        if hashes < min(2 * self._stride, _MOST_HASHES):
            return None
        cycle = self.sweep() if hashes >= _FEWEST_HASHES_FOR_A_SWEEP else None
        self._stride *= 2
        kept = self._first_seen.items()
        self._first_seen = {key: at for key, at in kept if (at - self._start) % self._stride == 0}
        return cycle

    def sweep(self) -> Cycle | None:
        """Find the cycle for sure if the present cells have been seen before, and otherwise stay here."""
        universe, here, repeats = self._universe, self._mark(), []
        first_seen = {self._fingerprint(): here.generation} | self._first_seen
        try:
            for _ in range(self._stride):
                universe.step()
                first = first_seen.get(self._fingerprint())
                if first is not None and (universe.generation - first) % universe.rule.period == 0:
                    repeats.append((first, universe.generation - first))
        finally:
            self._go_to(here)
        if not repeats:
            return None
        first, multiple = min(repeats)
        return self._trace_back(first - multiple - self._stride, first, multiple)

    def _fingerprint(self) -> int:
        return self._universe.stats().fingerprint

    def _mark(self) -> Snapshot:
        self._older, self._newer = self._newer, self._universe.snapshot(self._older)
        return self._newer

    def _go_to(self, mark: Snapshot, further: int = 0) -> None:
        self._universe.restore(mark)
        self._universe.step(further)

    def _trace_back(self, before: int, within: int, multiple: int) -> Cycle | None:
        """Find a cycle that should begin after `before` and by `within`, and repeat in `multiple`."""
        if self._universe.topology.bounds and self._universe.area > _LARGEST_THIRD_COPY:
            with deferred_signals():  # so large a world has a short period, and this is soon done
                return self._find_beginning(before, within, multiple)
        here = self._universe.snapshot()
        try:
            return self._find_beginning(before, within, multiple)
        except BaseException:
            self._go_to(here)
            raise

    def _find_beginning(self, before: int, within: int, multiple: int) -> Cycle | None:
        universe, before = self._universe, max(before, self._start)
        if self._newer.generation > before:  # then it is the one to give up
            self._older, self._newer = self._newer, self._older
        here = self._mark()
        if not (motion := least_period(universe, here, multiple)):
            self._go_to(here)
            return None
        period, displacement = motion
        if self._lies_before_the_cycle(before, period) or (
            before > self._start and self._lies_before_the_cycle(self._start, period)
        ):
            self._bisect(within, here.generation)
        self._go_to(self._older)
        is_extinct = period == 2 and not self._universe.stats().population
        return Cycle(universe.generation, 1 if is_extinct else period, displacement)

    def _lies_before_the_cycle(self, generation: int, period: int) -> bool:
        """Tell whether that generation fails to repeat. The marks are left there and a period later."""
        if self._older.generation <= generation:
            self._go_to(self._older)
        else:
            self.go_to_start()
        self._universe.step(generation - self._universe.generation)
        self._mark()
        self._universe.step(period)
        self._mark()
        return not self._universe.matches(self._older)

    def _bisect(self, likely: int, certain: int) -> None:
        """Move both marks on until they match, as they will by these generations of the older."""
        while True:
            while (distance := (likely - self._older.generation) // 2) > 0:
                self._go_to(self._older, distance)
                fingerprint = self._fingerprint()
                self._go_to(self._newer, distance)
                if self._fingerprint() == fingerprint:
                    likely = self._older.generation + distance
                else:
                    self._keep_both(distance)
            self._go_to(self._newer, 1)
            self._keep_both(1)
            if self._universe.matches(self._newer):
                return
            likely = certain  # two hashes were equal by chance

    def _keep_both(self, distance: int) -> None:
        """Move both marks on by that distance, which the universe must already be past the newer one."""
        self._newer = self._universe.snapshot(self._newer)
        self._go_to(self._older, distance)
        self._older = self._universe.snapshot(self._older)
