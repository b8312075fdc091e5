"""How many soups go into a batch, and how a batch is dealt out to ranks."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from gpulife.backends.selection import Hardware
from gpulife.cells.bitmap import Numbers
from gpulife.cells.starts import Starts
from gpulife.cells.topology import Topology
from gpulife.distributed.communicator import Communicator, describe_ranks
from gpulife.rules.rule import Rule

_FIRST_BATCH = 16


@dataclass(frozen=True)
class SoupKind:
    topology: Topology
    rule: Rule
    limit: int
    census: bool
    hardware: Hardware
    total: int


class Batched(Protocol):
    """Anything that takes soups a batch at a time."""

    fewest: int  # soups at a time, to keep the hardware busy
    most: int
    seconds: float  # more are taken until a batch lasts so long. Ctrl-C loses the one under way

    @property
    def hardware(self) -> tuple[str, str]:
        """The engine's name, and its device."""


class BatchSize:
    def __init__(self, taker: Batched) -> None:
        self._taker, self.soups = taker, min(max(_FIRST_BATCH, taker.fewest), taker.most)

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Time a batch, and make the next one larger if it was short."""
        start = time.perf_counter()
        yield
        if (seconds := time.perf_counter() - start) < self._taker.seconds:
            self.soups = min(self.soups * (8 if seconds < self._taker.seconds / 8 else 2), self._taker.most)


class Ranks:
    """Each rank keeps what `open_here` returns, which is a function that can be pickled."""

    def __init__(
        self, communicator: Communicator, open_here: Callable[[SoupKind], Batched], kind: SoupKind
    ) -> None:
        self._communicator = communicator
        answers = communicator.ask_each(partial(_open, open_here, kind))
        fewests, mosts, seconds, hardware = zip(*answers, strict=True)
        self.fewest: int = sum(fewests)
        self.most: int = communicator.size * min(mosts)
        self.seconds: float = max(seconds)
        self.hardware = hardware[0][0], describe_ranks(device for _, device in hardware)

    def deal(self, method: str, starts: Starts) -> tuple[list[Any], list[Numbers]]:
        """Call that method on each rank with its share. Return the answers, and each share's places."""
        shares = np.array_split(np.arange(len(starts)), self._communicator.size)
        places = [each for each in shares if len(each)]
        requests = {rank: partial(_call, method, starts[each]) for rank, each in enumerate(places)}
        return self._communicator.ask(dict(requests)), places


def _open(
    open_here: Callable[[SoupKind], Batched], kind: SoupKind, communicator: Communicator
) -> tuple[int, int, float, tuple[str, str]]:
    communicator.state = taker = open_here(replace(kind, hardware=communicator.own_part_of(kind.hardware)))
    return taker.fewest, taker.most, taker.seconds, taker.hardware


def _call(method: str, starts: Starts, communicator: Communicator) -> Any:
    return getattr(communicator.state, method)(starts)
