"""Tiles in the memory of a processor or a GPU, and the passes that step them there.

A tile has two sides, and a side has its cells at the latest even and the latest odd generation. A pass takes
each tile that is awake up to REACH generations on, from one side into the other, and notes where its cells
differ from those of two generations before. The tiles within REACH of any such cell are awake for the next
pass. The others would only repeat themselves, so their two generations stay right while they sleep.

Directions are numbered 0 to 8 in reading order, with a tile itself as 4. Tile 0 is always empty, and stands
in for any that is missing. A pass that wants to wake a missing tile is the last until the host has made it.

Places are rows of a tile's x and y, and directions are sets of bits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.engine import PlaneCells, Stats
from gpulife.backends.tiled.index import Index
from gpulife.cells.bitmap import Numbers, Words
from gpulife.cells.tiles import REACH, ROW_MASK, SIDE
from gpulife.system.resources import WORKING_ROOM, refuse_if_over, require_host_memory

DIRECTIONS, ITSELF = 9, 4
STEPS_X, STEPS_Y = np.arange(DIRECTIONS) % 3 - 1, np.arange(DIRECTIONS) // 3 - 1

# A tile's status.
SECOND_SIDE, OCCUPIED = 1, 2

BUFFERS = 4  # side 0 even, side 0 odd, side 1 even, side 1 odd

_BYTES_PER_TILE = 8 * SIDE * BUFFERS + 4 * (DIRECTIONS + 11)
_INDEX_BYTES_PER_TILE = 200  # and for moving
_SPARE_FOR_SAVING = 128 << 20


class Table(Protocol):
    """An array that starts as zeros, wherever it is."""

    def __getitem__(self, indices: Numbers, /) -> NDArray[Any]: ...

    def __setitem__(self, indices: Numbers, values: NDArray[Any], /) -> None: ...


class PassRequest(NamedTuple):
    awake: int  # how many tiles
    passes: int  # at most
    depth: int
    parity: int  # of the present generation. With more than one pass, the depth is even
    keeps_awake: bool  # whether every tile that is stepped stays awake


class Outcome(NamedTuple):
    awake: int
    passes: int
    tiles_stepped: int
    is_blocked: bool  # whether a missing tile is wanted


class StoredCells(PlaneCells, Protocol):
    def stats_of_last_step(self) -> Stats:
        """Compare each tile's two generations, without hashing. There must be no edit since the last pass."""


class Store(Protocol):
    name: str
    device: str
    capacity: int

    @property
    def buffers(self) -> Table:
        """The cells: BUFFERS entries for each tile, of SIDE words each."""

    @property
    def links(self) -> Table:
        """The neighbours: for each tile, the one in each direction."""

    @property
    def status(self) -> Table: ...

    @property
    def awake(self) -> Table:
        """The tiles for the next pass."""

    def run(self, request: PassRequest) -> Outcome:
        """Run at least one pass, and no more than take a few hundredths of a second."""

    def rim(self) -> tuple[Numbers, Numbers]:
        """Return the last pass's changed tiles that lack a neighbour, and the directions that they wake."""

    def cells(self, index: Index, parity: int) -> StoredCells:
        """Return the latest generation of that parity. A store is always given the same index."""


# Given a capacity and the number of tiles awake. It raises TooLargeError before it allocates.
OpenStore = Callable[[int, int], Store]


def require_room(capacity: int, on_gpu: tuple[int, str] | None = None) -> None:
    """Refuse a store that will not fit. `on_gpu` has the free bytes and name of its GPU, if it has one."""
    job, advice = f"Room for {capacity:,} tiles of {SIDE}x{SIDE} cells", "The pattern is too large."
    on_host = capacity * (_INDEX_BYTES_PER_TILE + _BYTES_PER_TILE * (not on_gpu))
    if on_gpu:
        refuse_if_over(job, capacity * _BYTES_PER_TILE + WORKING_ROOM, *on_gpu, advice)
    require_host_memory(job, on_host + min(on_host, _SPARE_FOR_SAVING), advice)


def directions_reached(changes: Words) -> Numbers:
    """Return for each tile, as bits, the directions in which a tile is within reach of a changed cell."""
    bands = [
        np.bitwise_or.reduce(rows, axis=1) for rows in (changes[:, :REACH], changes, changes[:, -REACH:])
    ]
    columns = np.array([ROW_MASK >> SIDE - REACH, ROW_MASK, ROW_MASK ^ ROW_MASK >> REACH], np.uint64)
    is_woken = (np.stack(bands, axis=1)[..., None] & columns != 0).reshape(-1, DIRECTIONS)
    wakes: Numbers = is_woken @ (1 << np.arange(DIRECTIONS))
    return wakes


def in_directions(x: Numbers, y: Numbers, directions: Numbers) -> Numbers:
    tile, direction = np.nonzero(directions[:, None] >> np.arange(DIRECTIONS) & 1)
    return np.stack((x[tile] + STEPS_X[direction], y[tile] + STEPS_Y[direction]), axis=1)


def around(x: Numbers, y: Numbers, radius: int) -> Numbers:
    """Return the square about each place, in reading order: with a radius of 1, that of the directions."""
    steps_y, steps_x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    return np.stack(((x[:, None] + steps_x).ravel(), (y[:, None] + steps_y).ravel()), axis=1)
