"""When `auto` steps the plane in tiles and when as a tree. It is arithmetic on the times that it is told.

Tiles keep a steady pace, so the time that they would need can be foreseen. HashLife starts slowly and may
then speed up without limit, so it must be allowed to lose for a while. Its losses against the tiles' pace
are kept to a share of the whole run: the time so far, and what the tiles would still need. Where that is
vast, the tiles still get a part of the time, since it is they that take a soup through its chaos.
"""

from collections import deque
from statistics import median_low

_SHARE_TO_LOSE, _SECONDS_OF_GRACE = 0.08, 0.1
# What the tiles would need counts for at most a multiple of their time so far, plus some seconds.
_FORESIGHT_PER_SECOND, _SECONDS_OF_FORESIGHT, _MOST_SECONDS_OF_FORESIGHT = 25, 3.0, 40.0
_SECONDS_TO_COMPILE, _SECONDS_PER_TILE_MOVED = 0.05, 1e-5
_CALMED_DOWN = 1 / 3  # of the tiles' time for a generation
_SHORTEST_LAP, _RECENT_LAPS = 0.02, 5
_SECONDS_PER_TILE_STEPPED, _FEW_AWAKE = 8e-9, 0.05  # a generation on one core, and a share of the tiles
_SHARES_FOR_TIMING = {True: 1 / 4, False: 1 / 50}
_LARGEST = 1 << 200  # of a count, so that it can be a float


class Race:
    def __init__(self) -> None:
        self._pace: float | None = None  # the tiles' seconds for a generation
        self._paces = deque[float](maxlen=_RECENT_LAPS)  # some laps include growing the store
        self._tile_seconds = self._tree_seconds = self._losses = self._pace_when_tried = 0.0
        self._since_timing, self._seconds_to_compile = (0.0, 0), _SECONDS_TO_COMPILE
        self._lap_seconds, self._lap_generations = 0.0, 0

    def note(self, seconds: float, generations: int) -> None:
        self._lap_seconds += seconds
        self._lap_generations += generations

    @property
    def is_lap_over(self) -> bool:
        return self._lap_seconds >= _SHORTEST_LAP

    def _end_lap(self) -> tuple[float, int]:
        lap = self._lap_seconds, max(-_LARGEST, min(self._lap_generations, _LARGEST))
        self._lap_seconds, self._lap_generations = 0.0, 0
        return lap

    def _allowance(self, generations_left: int) -> float:
        """Return the seconds that the tree may still lose."""
        ahead = (self._pace or 0) * min(generations_left, _LARGEST)
        seconds = min(_SECONDS_OF_FORESIGHT + ahead / 50, _MOST_SECONDS_OF_FORESIGHT)
        ahead = min(ahead, _FORESIGHT_PER_SECOND * self._tile_seconds + seconds)
        grace = min(_SECONDS_OF_GRACE, self._tile_seconds, ahead)  # growth leaves more ahead than shows
        return grace + _SHARE_TO_LOSE * (self._tile_seconds + self._tree_seconds + ahead) - self._losses

    def favours_the_tree(self, generations_left: int, tiles: int) -> bool:
        """End a lap of so many tiles, and tell whether to try the tree. Each try is longer than the last."""
        seconds, generations = self._end_lap()
        self._tile_seconds += seconds
        self._paces.append(seconds / max(generations, 1))
        self._pace, self._since_timing = median_low(self._paces), (0.0, 0)
        if self._pace < _CALMED_DOWN * self._pace_when_tried:  # what the tree lost to chaos says nothing now
            self._losses = self._pace_when_tried = 0
        cost = self._seconds_to_compile + 2 * tiles * _SECONDS_PER_TILE_MOVED
        # The first try comes early, since a pattern that grows may never be so cheap to move again.
        margin = 1.5 if self._tree_seconds else 1
        is_favoured = self._allowance(generations_left) >= max(margin * cost, self._losses)
        self._pace_when_tried = self._pace if is_favoured else self._pace_when_tried
        return is_favoured

    def keeps_the_tree(self, generations_left: int) -> bool:
        """End a lap of the tree, and tell whether to go on with it."""
        seconds, generations = self._end_lap()
        self._tree_seconds += seconds
        self._since_timing = self._since_timing[0] + seconds, self._since_timing[1] + generations
        self._seconds_to_compile = 0
        self._paces.clear()
        if self._pace is None:
            return True
        self._losses = max(0, self._losses + seconds - self._pace * generations)
        return self._allowance(generations_left) > 0

    def can_afford_moving(self, tiles: int) -> bool:
        """Tell whether so many tiles can be made in less time than the run has taken."""
        seconds = self._tile_seconds + self._tree_seconds + self._losses
        return min(tiles, _LARGEST) * _SECONDS_PER_TILE_MOVED < seconds

    def lose(self, seconds: float, generations: int = 0) -> None:
        """Count the time of a move against the tree, and the generations of a leap that was given up."""
        self._losses += min(
            seconds + (self._pace or 0) * min(generations, _LARGEST), seconds + self._tree_seconds
        )

    def wants_tiles_timed(self, tiles: int) -> bool:
        """Tell whether the tree has run long enough to pay for timing a copy of so many tiles.

        That takes far longer if the tiles could win only with nearly all of them asleep.
        """
        tiles, (seconds, generations) = min(tiles, _LARGEST), self._since_timing
        if self._pace is not None and seconds > self._pace * generations:  # it is losing as it is
            return False
        could_win = seconds > _FEW_AWAKE * tiles * _SECONDS_PER_TILE_STEPPED * generations
        cost = tiles * _SECONDS_PER_TILE_MOVED + 2 * _SHORTEST_LAP
        return seconds > max(cost / _SHARES_FOR_TIMING[could_win], self._tree_seconds / 2)

    def time_tiles(self, seconds: float, generations: int) -> None:
        """Take the tiles' pace. With no generations it is not known, and then the tree cannot lose."""
        self._pace, self._since_timing = seconds / generations if generations > 0 else None, (0.0, 0)

    def note_lack_of_room(self, *, in_tiles: bool) -> None:
        """Put off the next try of the algorithm that could not take the cells."""
        if in_tiles:
            self.time_tiles(0, 0)
        else:
            self._losses += self._tile_seconds + _SECONDS_OF_FORESIGHT
