"""Small grids, each run from its soup until it settles, by the thousand and without Python.

A core, or a warp, holds one soup at a time and draws the next when it is done. It compares each generation,
cell for cell, with two others:

- The one two before. That finds the periods 1 and 2, which nearly all soups end in, at the moment they begin.
- One that is saved at ever longer intervals, and last at the limit. That finds any other period, but not
  where it began: for that the soup is run again, beside a copy of itself that is one period ahead.

A soup's rows are dealt out in equal stretches to a vector's lanes, or a warp's, so that the rows above and
below lie in the same lane. Where the height does not come out even, the last lanes go round the torus again.
"""

from typing import NamedTuple, Protocol

from gpulife.cells.bitmap import Numbers, Words
from gpulife.cells.starts import Seeds, Starts

UNSETTLED = -1  # in place of a generation
FROM_BOARDS = 1 << 33  # in place of a threshold, which is at most 2^32
SHORTEST_INTERVAL = 256  # between saves: a glider's period on a torus of 64x64


class Outcomes(NamedTuple):
    """A soup is settled if `stable_at + period` is within the limit. Otherwise its period is 0."""

    stable_at: Numbers
    period: Numbers
    population: Numbers  # at `stable_at`, or else at the limit
    ash: Words  # [soup, generation, row, word]: `stable_at` and the next. It is empty unless it was asked for


class Batches(Protocol):
    name: str
    device: str
    longest: int  # the highest limit that it takes
    wave: int  # so many soups take no longer than one

    def settle(self, starts: Starts, limit: int, keeps_ash: bool) -> Outcomes:
        """Run each soup or board until it settles."""


def kernel_input(starts: Starts) -> tuple[Words, int]:
    """Return the keys and the threshold of `Soup`, or else packed boards and FROM_BOARDS."""
    if isinstance(starts, Seeds):
        return starts.keys, starts.threshold
    return starts.packed(starts.box), FROM_BOARDS
