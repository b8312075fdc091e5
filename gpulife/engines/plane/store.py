"""Tiles in the memory of a processor or a card, and the passes that step them there.

A tile has two sides, and a side has its cells at the latest even and the latest odd generation. A pass takes
each tile that is awake up to REACH generations on, from one side into the other, and notes where its cells
differ from those of two generations before. The tiles within REACH of any such cell are awake for the next
pass. The others would only repeat themselves, so their two generations stay right while they sleep.

Directions are numbered 0 to 8 in reading order, with a tile itself as 4. Tile 0 is always empty, and stands
in for any that is missing. A pass that wants to wake a missing tile is the last until the host has made it.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.integers import Numbers
from gpulife.memory import WORKING_ROOM, refuse_if_over, require_host_memory
from gpulife.tiles import SIDE

DIRECTIONS, ITSELF = 9, 4
STEPS_X, STEPS_Y = np.arange(DIRECTIONS) % 3 - 1, np.arange(DIRECTIONS) // 3 - 1

# A tile's status.
SECOND_SIDE, OCCUPIED = 1, 2

SHEETS = 4  # side 0 even, side 0 odd, side 1 even, side 1 odd

_BYTES_PER_TILE = 8 * SIDE * SHEETS + 4 * (DIRECTIONS + 7)
_INDEX_BYTES_PER_TILE = 200  # and for moving
_SPARE_FOR_SAVING = 128 << 20


class Table(Protocol):
    """An array that starts as zeros, wherever it is."""

    def __getitem__(self, indices: Numbers, /) -> NDArray[Any]: ...

    def __setitem__(self, indices: Numbers, values: NDArray[Any], /) -> None: ...


class Order(NamedTuple):
    awake: int  # how many tiles
    passes: int  # at most
    depth: int
    parity: int  # of the sheets that hold the present. With more than one pass, the depth is even
    phase: int  # of the rule
    keeps_awake: bool  # whether every tile that is stepped stays awake


class Outcome(NamedTuple):
    awake: int
    passes: int
    tiles_stepped: int
    is_blocked: bool  # whether a missing tile is wanted


class Store(Protocol):
    name: str
    device: str
    capacity: int

    @property
    def sheets(self) -> Table:
        """SHEETS for each tile, of SIDE words."""

    @property
    def links(self) -> Table:
        """For each tile, the one in each direction."""

    @property
    def status(self) -> Table: ...

    @property
    def awake(self) -> Table:
        """The tiles for the next pass."""

    def run(self, order: Order) -> Outcome:
        """At least one pass, and no more than take a few hundredths of a second."""

    def rim(self) -> tuple[Numbers, Numbers]:
        """The tiles of the last pass that changed and lack a neighbour, and the directions that they wake."""


def require_room(capacity: int, on_card: tuple[int, str] | None = None) -> None:
    """`on_card` is a card's free bytes and name, if that is where the tiles will be."""
    job, advice = f"Room for {capacity:,} tiles of {SIDE}x{SIDE} cells", "The pattern is too large."
    on_host = capacity * (_INDEX_BYTES_PER_TILE + _BYTES_PER_TILE * (not on_card))
    if on_card:
        refuse_if_over(job, capacity * _BYTES_PER_TILE + WORKING_ROOM, *on_card, advice)
    require_host_memory(job, on_host + min(on_host, _SPARE_FOR_SAVING), advice)
