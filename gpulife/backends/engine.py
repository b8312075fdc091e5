"""The engines that a back end makes. Nothing outside a back end knows how it lays out its bits."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, Self, TypeVar, runtime_checkable

from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box, enclosing
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.soup import Soup
from gpulife.cells.tiles import Tiles
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import Rule

Family = TypeVar("Family", bound=Rule)

_LOAN = 8  # generations. The halos of the CPU's passes are whole bytes


# It is called during a long step, where the cells are a whole generation. It may read them, or raise.
Pause = Callable[[], None]


def carry_on() -> None:
    """This is the pause that does nothing."""


class Stats(NamedTuple):
    population: int
    box: Box | None
    births: int  # cells that are alive, and are dead in what they were compared with
    deaths: int
    fingerprint: int  # a hash of the cells, which means nothing to another engine
    higher_layers_differ: bool = False  # so cells may have changed state though none was born or died


def combined(parts: Sequence[tuple[int, Stats]]) -> Stats:
    """Add up the stats of bands of a grid's rows. Each comes with the y of its first row."""
    population, _, births, deaths, fingerprints, differ = zip(*(stats for _, stats in parts), strict=True)
    box = enclosing(each.box and each.box._replace(y=each.box.y + top) for top, each in parts)
    return Stats(sum(population), box, sum(births), sum(deaths), hash(fingerprints), any(differ))


class GridCells(Protocol):
    """One generation of a grid, in a back end's own layout and memory.

    Boxes lie inside the grid, and are no larger than `geometry.bands` makes them.
    """

    def fill(self, soup: Soup) -> None: ...

    def population(self) -> int: ...

    def bounding_box(self) -> Box | None: ...

    def stats(self, against: Self | None = None) -> Stats: ...

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        """Count the live cells in each square of that side, from the corner of a box of any size.

        The last column and row of blocks may be cut short. `counts` is contiguous, and starts as zeros.
        """

    def is_laid_out_like(self, other: object) -> bool:
        """Tell whether `stats` and `copy_from` can take those cells, of another grid of the same size."""

    def copy(self) -> Self:
        """Return a new copy, or raise TooLargeError if it does not fit."""

    def copy_from(self, other: Self) -> None: ...

    def read(self, box: Box) -> Bitmap: ...

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        """Replace the cells under the bitmap, or else set, flip or clear those under its live ones.

        A cell that is set, or flipped to life, takes the bitmap's state.
        """

    def render(self, viewport: Viewport, out: Shades) -> None:
        """Fill a contiguous array of the viewport's shape, reading only the cells in view."""


@runtime_checkable
class CountsStates(Protocol):
    """A grid's cells that are better counted where they lie than read."""

    def state_counts(self) -> Numbers:
        """Count the cells of each state from 1 on. The array may go on past the rule's states."""


class PlaneCells(Protocol):
    """One generation of the plane, which is counted and drawn by the hardware that holds it."""

    def population(self) -> int: ...

    def bounding_box(self) -> Box | None: ...

    def stats(self) -> Stats:
        """Count and hash the cells. Every engine gives the same fingerprint, wherever the cells lie."""

    def render(self, viewport: Viewport, out: Shades) -> None:
        """Fill a contiguous array of the viewport's shape, reading only the cells in view."""


class Engine(Protocol):
    """What the engines of grids and of the plane have in common. They start empty, at generation 0."""

    @property
    def name(self) -> str:
        """The name of its back end."""

    @property
    def device(self) -> str:
        """A description of the hardware, such as `NVIDIA H100`."""

    @property
    def depth(self) -> int:
        """The generations in one pass over memory. Steps of a multiple of it are the fastest."""

    @property
    def generation(self) -> int:
        """The generation of the cells. Another thread may read it during `step`."""

    def prepare(self, generations: int) -> None:
        """Do any compiling that the same call of `step` would do, so that the step can be timed alone."""

    def step(self, generations: int) -> None:
        """Return when done. Ctrl-C must stop it promptly, and leave the cells of `generation`."""


class GridEngine(Engine, Protocol):
    has_room_for_copies: bool  # false if the cells take most of the memory, or lie in other processes

    @property
    def cells(self) -> GridCells:
        """The present generation. It is valid until the next step."""

    def set_generation(self, generation: int) -> None:
        """Call the present cells that generation."""

    def prepare_stats(self, generations: int) -> None:
        """Do for `step_with_stats` what `prepare` does for `step`."""

    def step_with_stats(self, generations: int) -> Stats:
        """Step at least once, and compare the last generation with the one before. It is not hashed."""


class PlaneEngine(Engine, Protocol):
    """If the plane cannot grow, `step` raises TooLargeError and leaves a whole generation."""

    pause: Pause  # `step` calls it first, and then every few hundredths of a second

    @property
    def algorithm(self) -> str: ...

    @property
    def tile_count(self) -> int:
        """About how many tiles the cells take."""

    @property
    def updates(self) -> int:
        """The updates of one cell by one generation, so far."""

    @property
    def area(self) -> int:
        """About how many cells the next generation will update."""

    @property
    def cells(self) -> PlaneCells:
        """The present generation. It is valid until the next step or edit."""

    def step_with_stats(self, generations: int) -> Stats:
        """Step at least once, and compare the last generation with the one before. It is not hashed."""

    def reserve(self, count: int) -> None:
        """Refuse now if so many more tiles will not fit."""

    def add(self, tiles: Tiles, mode: Mode = "or") -> None:
        """Set, flip or clear the cells under these live ones. To replace cells, `erase` them first."""

    def erase(self, box: Box) -> None: ...

    def clear(self, generation: int, room: int = 0) -> None:
        """Start empty at that generation, with room for so many tiles. A refusal changes nothing."""

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        """Yield the live tiles that meet the box. With `in_rows`, batches are whole rows, from the top."""


class TreeEngine(PlaneEngine, Protocol):
    """The plane as a quadtree, which HashLife steps. Its coordinates and counts are of any size."""

    @property
    def forest(self) -> Forest:
        """Where its nodes are. A tree that is made there keeps its cells for as long as it is held."""

    @property
    def tree(self) -> Quadtree: ...

    @property
    def progress(self) -> int:
        """The generation, plus a guess at how much of the next leap is done. Another thread may read it."""

    def set_tree(self, make: Callable[[], Quadtree], generation: int) -> None:
        """Take the cells that a function makes. It is called again if garbage must first be collected."""


def schedule(
    rules: tuple[Family, ...], depth: int, first: int, generations: int, evens_out: bool = False
) -> list[tuple[int, int, tuple[Family, ...]]]:
    """Cut a step from generation `first` into passes: their depth, their number and the rules of each.

    Only one pass of several generations is compiled, so it must begin on an even generation. With
    `evens_out`, a short last pass, which would wait for memory, borrows from those before it.
    """
    passes: list[tuple[int, int, tuple[Family, ...]]] = []
    if first % len(rules) and generations:
        passes.append((1, 1, rules[1:]))
        generations -= 1
    count, rest = divmod(generations, depth)
    lenders = min(count, (depth - rest - 1) // _LOAN) if evens_out and rest else 0
    assert not count or depth % len(rules) == 0
    passes += [each for each in ((depth, count - lenders, rules), (depth - _LOAN, lenders, rules)) if each[1]]
    rest += _LOAN * lenders
    if rest:
        passes.append((rest, 1, rules[:rest]))
    return passes
