"""The soups of one root, counted a batch at a time and in order, here or across ranks."""

import secrets
import string
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gpulife.analysis.batching import Batched, BatchSize, Ranks, SoupKind
from gpulife.analysis.objects.tally import Tally, merged, renumbered
from gpulife.analysis.search.fast import quickest_census
from gpulife.backends.selection import Hardware
from gpulife.cells.catagolue import CatagolueSoups
from gpulife.cells.starts import Starts
from gpulife.cells.topology import Plane
from gpulife.distributed.communicator import joined_communicator
from gpulife.rules.rule import Rule
from gpulife.system.defaults import DEFAULT_LIMIT

_ROOT_LETTERS = 12


class Census(Batched, Protocol):
    def count(self, starts: Starts) -> Tally:
        """Count the objects of some soups. The tally's owners are places in `starts`."""


class _CensusAcrossRanks(Ranks):
    def count(self, starts: Starts) -> Tally:
        tallies, places = self.deal("count", starts)
        return merged(map(renumbered, tallies, places))


def fresh_root() -> str:
    """Draw a root of the form that apgsearch gives its own."""
    return "k_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_ROOT_LETTERS))


class Batch(NamedTuple):
    end: int  # the number of the soup after its last
    tally: Tally  # its owners are the soups' numbers


class Batches:
    """The soups with those numbers. The hardware is opened before any of them is run."""

    def __init__(self, root: str, symmetry: str, rule: Rule, numbers: range, hardware: Hardware) -> None:
        self._root, self._symmetry, self._numbers = root, symmetry, numbers
        plane = Plane(self._soups(numbers[:0]).box[2:])
        kind = SoupKind(plane, rule, DEFAULT_LIMIT, census=True, hardware=hardware, total=len(numbers))
        communicator = joined_communicator()
        self.census: Census = (
            _CensusAcrossRanks(communicator, quickest_census, kind) if communicator else quickest_census(kind)
        )

    def _soups(self, numbers: range) -> CatagolueSoups:
        return CatagolueSoups(self._root, self._symmetry, np.arange(numbers.start, numbers.stop))

    def __iter__(self) -> Iterator[Batch]:
        """A batch's size follows the clock, and has no effect on what is found."""
        left, size = self._numbers, BatchSize(self.census)
        while left:
            numbers, left = left[: size.soups], left[size.soups :]
            with size.timing():
                tally = self.census.count(self._soups(numbers))
            yield Batch(numbers.stop, renumbered(tally, numbers))
