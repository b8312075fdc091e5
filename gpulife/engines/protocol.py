"""What every engine does. Nothing outside an engine knows how it lays out its bits."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from gpulife.bitmap import Bitmap
from gpulife.engines.soup import Soup
from gpulife.geometry import Box, enclosing
from gpulife.viewport import Shades, Viewport

# All of an engine's cells, in its own layout and memory.
Copy = Any


class Survey(NamedTuple):
    population: int
    box: Box | None
    births: int  # cells that are alive, and are dead in what they were compared with
    deaths: int
    fingerprint: int  # a hash of the cells, which means nothing to another engine


def combined(parts: Sequence[tuple[int, Survey]]) -> Survey:
    """Of stretches of a grid's rows, each with its first row's y."""
    population, _, births, deaths, fingerprints = zip(*(survey for _, survey in parts), strict=True)
    box = enclosing(each.box and each.box._replace(y=each.box.y + top) for top, each in parts)
    return Survey(sum(population), box, sum(births), sum(deaths), hash(fingerprints))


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

        `odd` says that the world stands at an odd generation, which matters to a rule with two phases.
        """


class Engine(Stepper, Protocol):
    """A grid that starts empty. Boxes lie inside it and are no larger than `geometry.bands` makes them."""

    is_frugal: bool  # whether the cells are too many for this process to hold a copy of them

    def fill(self, soup: Soup) -> None: ...

    def population(self) -> int: ...

    def bounding_box(self) -> Box | None: ...

    def survey(self, against: Copy | None = None) -> Survey: ...

    def step_and_survey(self, odd: bool) -> Survey:
        """One generation, compared with the one before."""

    def copy(self, into: Copy | None = None) -> Copy:
        """Raises TooLargeError if a new one does not fit."""

    def restore(self, copy: Copy) -> None: ...

    def read(self, box: Box) -> Bitmap: ...

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        """Set the cells under the bitmap. With `merge`, cells that are alive stay alive."""

    def render(self, viewport: Viewport, out: Shades) -> None:
        """Fill a contiguous array of the viewport's shape, reading only the cells in view."""
