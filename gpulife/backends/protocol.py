"""What every engine does. Nothing outside an engine knows how it lays out its bits.

What every engine of the infinite plane does.

Cut a number of generations into passes over memory.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.soup import Soup
from gpulife.cells.tiles import Tiles
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import ParityRules

# All of an engine's cells, in its own layout and memory.
Copy = Any


class Stats(NamedTuple):
    population: int
    box: Box | None
    births: int  # cells that are alive, and are dead in what they were compared with
    deaths: int
    fingerprint: int  # a hash of the cells, which means nothing to another engine


def combined(parts: Sequence[tuple[int, Stats]]) -> Stats:
    """Of stretches of a grid's rows, each with its first row's y."""
    population, _, births, deaths, fingerprints = zip(*(stats for _, stats in parts), strict=True)
    box = enclosing(each.box and each.box._replace(y=each.box.y + top) for top, each in parts)
    return Stats(sum(population), box, sum(births), sum(deaths), hash(fingerprints))


class Stepper(Protocol):
    """What the engines of grids and of the plane have in common."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> str: ...

    @property
    def depth(self) -> int:
        """Generations in a pass over memory: steps of a multiple of it are the fastest."""

    @property
    def generation(self) -> int:
        """Generations stepped so far. Another thread may read it during `step`."""

    def prepare(self, generations: int, odd: bool = False) -> None:
        """Do any compiling that the same call of `step` would do, so that the step can be timed alone."""

    def step(self, generations: int, odd: bool = False) -> None:
        """Return when done. Ctrl-C must stop it promptly, with the cells those of `generation`.

        `odd` says that the world stands at an odd generation, which matters to a rule with two rules.
        """


class Engine(Stepper, Protocol):
    """A grid that starts empty. Boxes lie inside it and are no larger than `geometry.bands` makes them."""

    is_frugal: bool  # whether the cells are too many for this process to hold a copy of them

    def fill(self, soup: Soup) -> None: ...

    def population(self) -> int: ...

    def bounding_box(self) -> Box | None: ...

    def stats(self, against: Copy | None = None) -> Stats: ...

    def step_with_stats(self, odd: bool) -> Stats:
        """One generation, compared with the one before."""

    def copy(self, into: Copy | None = None) -> Copy:
        """Raises TooLargeError if a new one does not fit."""

    def restore(self, copy: Copy) -> None: ...

    def read(self, box: Box) -> Bitmap: ...

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        """Set the cells under the bitmap. With `merge`, cells that are alive stay alive."""

    def render(self, viewport: Viewport, out: Shades) -> None:
        """Fill a contiguous array of the viewport's shape, reading only the cells in view."""


class PlaneEngine(Stepper, Protocol):
    """A plane that starts empty. `step` raises TooLargeError, at a whole generation, if it cannot grow."""

    updates: int  # of one cell by one generation, so far

    @property
    def area(self) -> int:
        """About how many cells the next generation will take."""

    def reserve(self, count: int) -> None:
        """Refuse now if so many more tiles will not fit."""

    def add(self, tiles: Tiles) -> None:
        """Cells that are alive stay alive."""

    def erase(self, box: Box) -> None: ...

    def clear(self, room: int = 0) -> None:
        """Erase all, and `reserve` so many tiles. A refusal leaves the cells as they were."""

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        """Those with live cells, that meet the box. With `in_rows`, batches are whole rows, from the top."""


def schedule(
    rules: ParityRules, depth: int, generations: int, odd: bool, evens_out: bool = False
) -> list[tuple[int, int, ParityRules]]:
    """The depth of some passes, their number, and the rules that take turns in each, from the first.

    Only one pass of several generations is compiled, so it must begin on an even generation. With
    `evens_out`, a short last pass, which would wait for memory, takes half of the one before.
    """
    passes: list[tuple[int, int, ParityRules]] = []
    if odd and generations and len(rules) == 2:
        passes.append((1, 1, rules[1:]))
        generations -= 1
    count, rest = divmod(generations, depth)
    half = depth // 4 * 2 if evens_out and count and 0 < rest < depth // 4 else 0
    if count - bool(half):
        assert depth % len(rules) == 0
        passes.append((depth, count - bool(half), rules))
    if half:
        passes.append((depth - half, 1, rules))
        rest += half
    if rest:
        passes.append((rest, 1, rules[:rest]))
    return passes
