"""How many generations to run, and when. Pure arithmetic on the times that it is told."""

from collections import deque
from typing import NamedTuple

from gpulife.system.timing import describe_rate

FRAME_SECONDS = 1 / 60

_LONGEST_DEBT = 1.0  # seconds made up after a hold-up; any more would be a rush that nobody asked for
_RATE_SECONDS = 1.0
_LARGEST_BATCH = 1 << 24  # a plane that has settled takes no time at all
_LARGEST_STEP = 1 << 960  # so that a rate can be a float
_LONGEST_PASS = 0.45  # seconds that full speed waits for a whole pass. Shorter ones wait for memory
_SHARE_OF_A_FRAME = 0.9  # the rest is for counting, and for Python


class Pace(NamedTuple):
    interval: float  # 0 is full speed
    frame_seconds: float = FRAME_SECONDS
    step: int = 0  # the generations in each frame, if that is fixed. It is a power of two

    def __str__(self) -> str:
        if self.step:
            return f"2^{self.step.bit_length() - 1} a frame"
        if self.interval:
            return describe_rate(1 / self.interval, "generations")
        return "Full speed" if self == Pace(0) else f"Full, {self.frame_seconds:g} s a frame"


# The slower and faster keys go along these. Past full speed, frames are given up for deeper passes.
_INTERVALS = (2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0)
PACES = (*map(Pace, _INTERVALS), Pace(0, 0.5), Pace(0, 2))


def nearest_pace(pace: Pace) -> int:
    """Return the index in PACES of the first that is at least as fast."""
    return next((index for index, each in enumerate(PACES) if _speed(each) >= _speed(pace)), len(PACES) - 1)


def _speed(pace: Pace) -> tuple[float, int, float]:
    return -pace.interval, pace.step, pace.frame_seconds


class Meter:
    """Things a second, lately. It measures from event to event, so a slow, steady pace reads exactly."""

    def __init__(self) -> None:
        self._totals: deque[tuple[float, int]] = deque()

    def add(self, now: float, things: int = 1) -> None:
        self._totals.append((now, things + (self._totals[-1][1] if self._totals else 0)))
        while len(self._totals) > 2 and self._totals[1][0] < now - _RATE_SECONDS:
            self._totals.popleft()

    @property
    def rate(self) -> float:
        if len(self._totals) < 2:
            return 0
        (start, before), (end, after) = self._totals[0], self._totals[-1]
        return (after - before) / max(end - start, 1e-9)


class Clock:
    def __init__(self, interval: float, depth: int, now: float, leaps: bool = False) -> None:
        """If the universe `leaps`, there is no fastest pace: past full speed, the step goes on doubling."""
        self.pace, self._depth, self._leaps = Pace(interval), depth, leaps
        self._batch = 1  # the most generations that fit between two frames
        self.restart(now)

    def restart(self, now: float) -> None:
        self._next_due = self._rest_until = now + self.pace.interval
        self.meter = Meter()
        self.meter.add(now, 0)

    def faster(self, now: float) -> None:
        if self._leaps and not self.pace.interval:
            step = self.pace.step or 1 << self._batch.bit_length() - 1
            self.pace = Pace(0, step=min(2 * step, _LARGEST_STEP))
        else:
            self.pace = next((each for each in PACES if _speed(each) > _speed(self.pace)), self.pace)
        self.restart(now)

    def slower(self, now: float) -> None:
        """Slower than the pace achieved, which on a huge grid may be far from the pace asked for."""
        if step := self.pace.step:
            self.pace = Pace(0, step=step // 2 if step // 2 > self._batch else 0)
            return self.restart(now)
        achieved = 0.9 / self.meter.rate if self.meter.rate else 0
        slower = [each for each in PACES if _speed(each) < _speed(self.pace)]
        slower = [each for each in slower if not each.interval or each.interval > achieved]
        self.pace = slower[-1] if slower else min(self.pace, PACES[0], key=_speed)
        self.restart(now)

    def seconds_to_wait(self, now: float) -> float:
        is_paced = self.pace.interval or self.pace.step
        return max(0, self._next_due - now, self._rest_until - now) if is_paced else 0

    def due(self, now: float) -> int:
        if self.seconds_to_wait(now):
            return 0
        if not self.pace.interval:
            return self.pace.step or self._batch
        self._next_due = max(self._next_due, now - _LONGEST_DEBT)
        return min(self._batch, 1 + int((now - self._next_due) / self.pace.interval))

    def stepped(self, generations: int, start: float, end: float, other_work: float) -> None:
        """`other_work` is the seconds that a frame takes from the engine. Stepping keeps two thirds."""
        self.meter.add(end, generations)
        if self.pace.step:
            self._rest_until = start + FRAME_SECONDS
            return
        self._next_due += generations * self.pace.interval
        # A quick pace gathers its generations into one batch a frame, unless batches are what holds it back.
        self._rest_until = start + FRAME_SECONDS * (generations < self._batch)
        budget = max(_SHARE_OF_A_FRAME * self.pace.frame_seconds - other_work, 2 * other_work)
        seconds = max(end - start, 1e-9)
        fitting = max(1, min(int(generations * min(4, budget / seconds)), _LARGEST_BATCH))
        if not self.pace.interval:
            fitting = max(fitting, min(self._depth, int(generations * min(4, _LONGEST_PASS / seconds))))
        if self._leaps and not self.pace.interval:
            # HashLife is slow at first with each new size of step, so the size changes reluctantly.
            factor = 2 if fitting >= 2 * self._batch else 1
            self._batch = max(1, self._batch // 2) if seconds > _LONGEST_PASS / 2 else factor * self._batch
            self._batch = 1 << self._batch.bit_length() - 1
        elif generations >= self._batch or fitting < generations:
            # Whole passes are the fastest, and a GPU compiles a kernel for each power of two below them.
            whole = fitting - fitting % self._depth
            self._batch = whole or 1 << fitting.bit_length() - 1
