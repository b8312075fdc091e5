"""Passes that step only the tiles of a grid in which something is happening, in the grid's own two buffers.

A pass reads the present buffer and writes the tiles that are awake into the other, which then becomes the
present one. Its depth is odd, so one buffer is always for even generations and the other for odd ones. A
tile that sleeps is still or of period 2, and has both its phases in place. So the present buffer is always
a whole generation, which is read, counted, drawn and saved like any other.

A tile that has been stepped to generation T wakes, for the next pass:

- each tile within REACH of one of its cells that differs from generation T - 2. It may wake more.
- itself, if its generation T - 1 differs from the one that the pass read, which is now the other phase.

A pass of one generation finds T - 2 in the buffer that it overwrites. That is true only after another such
pass. So after a deeper one, or an edit, it also keeps awake every tile that it steps. That is enough,
since those tiles were woken for REACH generations, and no pass takes more than REACH - 1.
"""

from typing import NamedTuple, Protocol, TypeGuard

from gpulife.backends.engine import GridCells, GridEngine
from gpulife.cells.geometry import Box

REACH = 8
DEEPEST = REACH - 1


class GridTiles(Protocol):
    """Which of a grid's tiles are awake. They start asleep, as is right if the engine is new.

    The size of a tile is the back end's choice.
    """

    @property
    def updates(self) -> int:
        """How many times one cell of the grid has been stepped by one generation. Halos do not count."""

    def wake(self, box: Box) -> None:
        """Wake the tiles that meet a box, which lies inside the grid."""

    def step(self, depth: int, passes: int, keeps_awake: bool) -> None:
        """Move the engine on by some of these passes: at least one, and no more than take about 0.05 s.

        The depth is odd and at most DEEPEST. With `keeps_awake`, there is one pass. If no tile is awake, any
        number of passes take no time. After Ctrl-C the engine has a whole generation, and the caller must
        wake every tile, as it must after the engine has stepped by itself.
        """


class TileCosts(NamedTuple):
    """A back end's guesses, which `auto` goes by until it has timed the real thing."""

    dense_rate: float  # in cell updates a second. Too high is better than too low
    break_even: float  # the share of the tiles that can be stepped in the time of a dense step
    seconds_to_compile: float


class TiledGridEngine(GridEngine, Protocol):
    """An engine with two buffers, both of which start empty, and in which tiles can sleep."""

    tile_costs: TileCosts

    @property
    def spare(self) -> GridCells:
        """The other buffer. After a pass of one generation, of either kind, it has the one before."""

    def open_tiles(self) -> GridTiles:
        """Compile the pass and allocate its lists, or raise TooLargeError. The engine does not keep them."""


def has_tiles(engine: GridEngine) -> TypeGuard[TiledGridEngine]:
    """Tiles sleep only in a grid of two states."""
    return getattr(engine, "tile_costs", None) is not None
