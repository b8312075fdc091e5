"""When `auto` steps every cell of a grid and when it steps tiles. It is arithmetic on the times it is told.

Work is counted in generations of a long dense step. Trying tiles costs some, so they are tried only where
the work ahead or the work so far makes that cost small. After a try that loses, the next waits until
the loss is small beside the work since, or until the grid has grown much quieter.
"""

from collections import deque
from statistics import median_low

from gpulife.backends.sleeping import TileCosts
from gpulife.cells.geometry import ceil_div

WORK_OF_A_PASS = 4  # beside that of its generations

_WORK_OF_WAKING_ALL = 40
_WORK_PER_LOSS = 25  # so that losses stay within 4%
_SECONDS_BETWEEN_SAMPLES, _PASSES_BETWEEN_SAMPLES = 0.04, 12  # either keeps their cost within 1%
_SECONDS_TO_GET_GOING = 0.003  # on a small grid, the first short stretches are all overhead
_LIVELY_SHARE = 0.02
_RECENT_TIMINGS = 8


class Switch:
    def __init__(self, area: int, depth: int, costs: TileCosts) -> None:
        self._depth, self._costs = depth, costs
        self._guess, self._timings = area / costs.dense_rate, deque[float](maxlen=_RECENT_TIMINGS)
        self._seconds_to_compile, self._dense_work = costs.seconds_to_compile, 0.0
        self._gain = self._credit = 0.0  # in work, since tiles last took over
        self._share_tried = self._work_when_tried = 0.0

    @property
    def _unit(self) -> float:
        """The seconds of a unit of work. It is a median, since some timings include compiling."""
        return median_low(self._timings or [self._guess])

    def work(self, generations: int) -> int:
        """Return the work of a dense step. It is capped, so that it can be a float."""
        return min(generations + WORK_OF_A_PASS * ceil_div(generations, self._depth), 1 << 100)

    def note_dense(self, generations: int, seconds: float) -> None:
        self._timings.append(seconds / self.work(generations))

    def wait(self) -> int:
        """Return the dense work to do before the next sample, and count it as done."""
        work = max(int(_SECONDS_BETWEEN_SAMPLES / self._unit), _PASSES_BETWEEN_SAMPLES * self._depth)
        self._dense_work += work
        return work

    def saving(self, share: float) -> float:
        """Return the part of the dense work that tiles should save, when that share of them is awake."""
        return 1 - share / self._costs.break_even

    def may_favour_tiles(self, generations: int, at_most: int) -> bool:
        """Tell whether a sample is worth taking."""
        return any(self.favours_tiles(share, generations, at_most) for share in (0, _LIVELY_SHARE))

    def favours_tiles(self, share: float, generations: int, at_most: int = 0) -> bool:
        """Tell whether to wake every tile, given a sample's share and the generations that are to come.

        A run that may go on for `at_most` is taken, while it is lively, to be less than half done.
        """
        is_loss_fresh = self._dense_work - self._work_when_tried < -_WORK_PER_LOSS * self._gain
        if self.saving(share) <= 0 or (is_loss_fresh and 2 * share >= self._share_tried):
            return False
        cost = _WORK_OF_WAKING_ALL + self._seconds_to_compile / self._unit
        likely = min(self.work(at_most), self._dense_work / 2) if share >= _LIVELY_SHARE else 0
        is_repaid = self.saving(share) * max(self.work(generations), likely) >= 2 * cost
        return is_repaid or self._dense_work >= _WORK_PER_LOSS * cost

    def favours_tiles_at_first(self, share: float, generations: int) -> bool:
        """Tell the same of a new grid, where only what has been drawn is awake.

        A large one is expected to be stepped again, and first touching its memory costs as much as compiling.
        """
        work = max(self.work(generations), _WORK_OF_WAKING_ALL * self.work(1))
        return self.saving(share) * work * self._unit >= 2 * self._seconds_to_compile

    def start_tiles(self, share: float) -> None:
        self._share_tried, self._work_when_tried = share, self._dense_work
        self._seconds_to_compile = self._gain = 0
        self._credit = 2 * _WORK_OF_WAKING_ALL + _SECONDS_TO_GET_GOING / self._unit

    def keeps_tiles(self, work: int, seconds: float) -> bool:
        """Tell whether to go on, after tiles have done that work. They may lose a little of what they won."""
        gain = work - seconds / self._unit
        self._gain, self._credit = self._gain + gain, self._credit + min(gain, gain / _WORK_PER_LOSS)
        return self._credit >= 0
