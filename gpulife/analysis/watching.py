"""Notice that a world has settled, from glimpses of it at whatever generations someone else steps it to."""

import contextlib
import time
from collections import deque
from typing import NamedTuple

from gpulife.analysis.cycles import least_period
from gpulife.backends.engine import Stats
from gpulife.rules.rule import TwoStateRule
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Universe

_MOST_HASHES = 4096
_LARGEST_COPY = 1 << 28  # in cells
_MOST_CELLS_TO_TRY, _COMMON_PERIODS = 100_000, 60
_RECENT_POPULATIONS = 32
_LONGEST_PAUSE = 0.2  # in seconds, to find a period
_LONGEST_PERIOD = 1 << 20  # since it is sought among the factors of a leap
_WAIT_PER_PROOF = 30  # as a multiple of the time that the last one took


class Verdict(NamedTuple):
    period: int | None  # if it could be found quickly
    displacement: tuple[int, int] | None  # None with escaping ships


class Watch:
    def __init__(self, universe: Universe) -> None:
        self._universe = universe
        self._forget()

    def _forget(self) -> None:
        self._edits, self._generation = self._universe.edits, -1
        self._verdict: Verdict | None = None
        self._seen: dict[tuple[int, int], int] = {}
        self._populations = deque[int](maxlen=_RECENT_POPULATIONS)
        self._recurrences, self._next_proof = 0, 0.0

    def glimpse(self, stats: Stats, generation_seconds: float, is_last: bool) -> Verdict | None:
        """Tell whether the universe has settled, given its stats, and leave it as it was.

        With `is_last`, no more glimpses will come, so it steps ahead to see for itself.
        """
        universe = self._universe
        if universe.edits != self._edits:
            self._forget()
        longest = min(_LONGEST_PAUSE / max(generation_seconds, 1e-9), _LONGEST_PERIOD)
        with contextlib.suppress(MemoryError):
            if self._verdict is None and universe.generation != self._generation:
                self._generation = universe.generation
                self._verdict = self._if_seen_before(stats, longest) or self._if_escaping(stats)
            if self._verdict is None and is_last and stats.population <= _MOST_CELLS_TO_TRY:
                self._verdict = (
                    self._if_proved(universe, False)
                    if isinstance(universe, PlaneUniverse) and isinstance(universe.rule, TwoStateRule)
                    else self._if_repeating(_COMMON_PERIODS, longest)
                )
        return self._verdict

    def _if_seen_before(self, stats: Stats, longest: float) -> Verdict | None:
        key = stats.fingerprint, self._generation % self._universe.rule.period
        if key not in self._seen:
            if len(self._seen) == _MOST_HASHES:  # the older that they are, the sparser they get
                self._seen = dict(list(self._seen.items())[::2])
            self._seen[key] = self._generation
            return None
        self._verdict = Verdict(None, (0, 0))  # it stands, should there be no room for a copy
        return self._if_repeating(self._generation - self._seen[key], longest) or self._verdict

    def _if_repeating(self, multiple: int, longest: float) -> Verdict | None:
        universe = self._universe
        if universe.topology.bounds and universe.area > _LARGEST_COPY:
            return None
        here = universe.snapshot()
        try:
            found = least_period(universe, here, multiple, longest)
        finally:
            universe.restore(here)
        return Verdict(*found) if found else None

    def _if_escaping(self, stats: Stats) -> Verdict | None:
        self._recurrences = self._recurrences + 1 if stats.population in self._populations else 0
        self._populations.append(stats.population)
        if (
            not isinstance(self._universe, PlaneUniverse)
            or self._recurrences < 2
            or time.perf_counter() < self._next_proof
        ):
            return None
        return self._if_proved(self._universe, is_thorough=self._recurrences > _RECENT_POPULATIONS)

    def _if_proved(self, universe: PlaneUniverse, is_thorough: bool) -> Verdict | None:
        from gpulife.analysis.escapes.search import motion_if_settled

        if not universe.fits_in_tiles():
            return None
        start, motion = time.perf_counter(), motion_if_settled(universe, is_thorough)
        self._next_proof = (end := time.perf_counter()) + _WAIT_PER_PROOF * (end - start)
        return Verdict(*motion) if motion else None
