"""When `auto` steps the plane in tiles and when as a tree. It is arithmetic on the times that it is told.

Tiles keep a steady pace, so the time that they would need can be foreseen. HashLife starts slowly and may
then speed up without limit, so it must be allowed to lose for a while. Its losses against the tiles' pace
are kept to a share of the whole run: the time so far, and what the tiles would still need. Where that is
vast, the tiles still get a part of the time, since it is they that take a soup through its chaos.
"""

_SHARE_TO_LOSE = 0.12
_MOST_FORESIGHT, _SECONDS_OF_FORESIGHT = (
    25,
    3.0,
)  # a multiple of the tiles' time so far, and what is added to it
_SECONDS_TO_COMPILE, _SECONDS_PER_TILE_MOVED = 0.06, 8e-6
_SHORTEST_LAP = 0.02
_SECONDS_PER_SECOND_OF_TIMING = 8
_MOST_GENERATIONS = 1 << 200  # so that they can be a float


class Race:
    def __init__(self) -> None:
        self._pace: float | None = None  # the tiles' seconds for a generation
        self._tile_seconds = self._tree_seconds = self._losses = 0.0
        self._seconds_since_timing, self._seconds_to_compile = 0.0, _SECONDS_TO_COMPILE
        self._lap_seconds, self._lap_generations = 0.0, 0

    def note(self, seconds: float, generations: int) -> None:
        self._lap_seconds += seconds
        self._lap_generations += generations

    @property
    def is_lap_over(self) -> bool:
        return self._lap_seconds >= _SHORTEST_LAP

    def _end_lap(self) -> tuple[float, int]:
        lap = self._lap_seconds, max(-_MOST_GENERATIONS, min(self._lap_generations, _MOST_GENERATIONS))
        self._lap_seconds, self._lap_generations = 0.0, 0
        return lap

    def _allowance(self, generations_left: int) -> float:
        """Return the seconds that the tree may still lose."""
        ahead = (self._pace or 0) * min(generations_left, _MOST_GENERATIONS)
        ahead = min(ahead, _MOST_FORESIGHT * self._tile_seconds + _SECONDS_OF_FORESIGHT)
        return _SHARE_TO_LOSE * (self._tile_seconds + self._tree_seconds + ahead) - self._losses

    def favours_the_tree(self, generations_left: int, tiles: int) -> bool:
        """End a lap of so many tiles, and tell whether to try the tree. Each try is longer than the last."""
        seconds, generations = self._end_lap()
        self._tile_seconds += seconds
        self.time_tiles(seconds, generations)
        cost = self._seconds_to_compile + 2 * tiles * _SECONDS_PER_TILE_MOVED
        return self._allowance(generations_left) >= max(2 * cost, self._losses)

    def keeps_the_tree(self, generations_left: int) -> bool:
        """End a lap of the tree, and tell whether to go on with it."""
        seconds, generations = self._end_lap()
        self._tree_seconds += seconds
        self._seconds_since_timing += seconds
        self._seconds_to_compile = 0
        if self._pace is None:
            return True
        self._losses = max(0, self._losses + seconds - self._pace * generations)
        return self._allowance(generations_left) > 0

    def lose(self, seconds: float, generations: int = 0) -> None:
        """Count the time of a move against the tree, and the generations of a leap that was given up."""
        self._losses += min(
            seconds + (self._pace or 0) * min(generations, _MOST_GENERATIONS), seconds + self._tree_seconds
        )

    def wants_tiles_timed(self, tiles: int) -> bool:
        """Tell whether the tree has run long enough to pay for timing a copy of so many tiles."""
        cost = min(tiles, _MOST_GENERATIONS) * _SECONDS_PER_TILE_MOVED + 2 * _SHORTEST_LAP
        return self._seconds_since_timing > max(_SECONDS_PER_SECOND_OF_TIMING * cost, self._tree_seconds / 2)

    def time_tiles(self, seconds: float, generations: int) -> None:
        """Take the tiles' pace. With no generations it is not known, and then the tree cannot lose."""
        self._pace, self._seconds_since_timing = seconds / generations if generations > 0 else None, 0.0

    def note_lack_of_room(self, *, in_tiles: bool) -> None:
        """Put off the next try of the algorithm that could not take the cells."""
        if in_tiles:
            self.time_tiles(0, 0)
        else:
            self._losses += self._tile_seconds + _SECONDS_OF_FORESIGHT
