"""Step a grid in pieces: in place, where two buffers do not fit, or as one of several processes' strips.

The kernels only step whole grids. Any stretch of rows can be handed to them as one, and then as many rows at
each end as the pass is deep come out as junk. Everything here is built from that and from copying rows.

    rim        the strip's first and last rows, between the halos that come from above and below
    rim, next  the same, stepped
    saved      good rows that a slab's junk is about to land on
    cells      at one of two places, `shift` rows apart

Each pass moves the cells to the other place, slab by slab, starting from the end that they move towards. So
a slab lands on rows that have been read for the last time. With room for two buffers there is just one slab.

Which rows each strip of a grid needs from the others, or from its own other end. Pure arithmetic.
"""

import contextlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from gpulife.backends.protocol import Stats, combined
from gpulife.cells.geometry import ceil_div
from gpulife.cells.topology import Axis, Edge

_SLABS = 20  # so the spare room is 5% of the grid
_RIM_DEPTHS = 6
_SPARE_DEPTHS = 2 * _RIM_DEPTHS + 3
_FREE_BYTES, _ROWS_PER_DEPTH = 64 << 20, 512  # past the first, the spare rows are kept to 3% of the grid

# Steps so many rows, from one place to another.
StepRows = Callable[[int, int, int], None]
Stretch = tuple[int, int]  # a place, and a number of rows


class Memory(Protocol):
    """One allocation of rows, by their numbers."""

    row_bytes: int

    def copy(self, source: int, target: int, count: int) -> None: ...

    def stats(self, now: int, before: int, count: int) -> Stats: ...

    def mailbox(self, place: int) -> int:
        """The address that another process's message about that row of the rim goes to or comes from."""

    def send_out(self, stretches: list[Stretch]) -> None:
        """Have them in their mailboxes, and all earlier work done."""

    def take_in(self, stretches: list[Stretch]) -> None: ...


class Post(Protocol):
    """The processes that share a grid."""

    rank: int
    reaches_gpus: bool  # whether it takes a GPU's addresses

    def swapping(
        self, outgoing: list[tuple[int, int, int]], incoming: list[tuple[int, int, int]]
    ) -> contextlib.AbstractContextManager[None]:
        """Each is a rank, an address and a size. They travel during the block, and have arrived after it."""


class Allowance(NamedTuple):
    """One process's part of the memory of a GPU that several use."""

    size: int
    sharers: int


class Share(NamedTuple):
    """One process's part of a grid."""

    tops: Sequence[int]  # each strip's first row, and then the grid's height
    post: Post | None = None
    allowance: Allowance | None = None

    @property
    def rank(self) -> int:
        return self.post.rank if self.post else 0

    def deepest(self, row_bytes: int) -> int:
        """The same for every process."""
        rows = min(bottom - top for top, bottom in pairwise(self.tops))
        return max(2, rows // _ROWS_PER_DEPTH, _FREE_BYTES // (_SPARE_DEPTHS * row_bytes)) // 2 * 2


class StripPlan(NamedTuple):
    height: int
    depth: int  # at most
    slab_rows: int
    skew: int = 0  # more rows between the two places than there must be

    @classmethod
    def of(cls, height: int, depth: int, in_place: bool) -> "StripPlan":
        return cls(height, depth, ceil_div(height, _SLABS) if in_place else height)

    @property
    def rim_rows(self) -> int:
        return _RIM_DEPTHS * self.depth

    @property
    def places(self) -> tuple[int, int]:
        first = 2 * self.rim_rows + self.depth
        return first, first + min(self.height, self.slab_rows + 2 * self.depth) + self.skew

    @property
    def rows(self) -> int:
        return self.places[1] + self.height

    def describe(self, grid: object, share: Share) -> str:
        cost = "at about one bit a cell" if self.slab_rows < self.height else "in two buffers"
        return f"Its {grid} strip of the grid, {cost}," if share.post else f"A {grid} grid, {cost},"


class Strip:
    def __init__(self, plan: StripPlan, memory: Memory, share: Share, edge: Edge) -> None:
        self._plan, self._memory, self._share, self._edge = plan, memory, share, edge
        self._routes: dict[int, list[Route]] = {}

    def step(self, side: int, depth: int, step_rows: StepRows, surveys: bool = False) -> Stats | None:
        """One pass, from the place of that number to the other. Once begun, it must be finished."""
        plan, memory, height = self._plan, self._memory, self._plan.height
        source, target, found = plan.places[side], plan.places[1 - side], []

        def note(top: int, bottom: int, before: int) -> None:
            """Those rows are done. `before` is where the first of them was."""
            if surveys and top < bottom:
                found.append((top, memory.stats(target + top, before, bottom - top)))

        above, below = halo_rows(self._share.tops, self._share.rank, self._edge, depth)
        is_thin = height <= 4 * depth
        own = height if is_thin else 4 * depth
        ends = (
            [(0, height, above)]
            if is_thin
            else [(0, 2 * depth, above), (height - 2 * depth, height, above + 2 * depth)]
        )
        for top, bottom, place in ends:
            memory.copy(source + top, place, bottom - top)
        with self._swapping_halos(depth, above, own):
            for top, bottom in () if is_thin else self._slabs(upwards=target > source):
                first, last = max(top - depth, 0), min(bottom + depth, height)
                done, count = (bottom, last - bottom) if target > source else (first, top - first)
                memory.copy(target + done, 2 * plan.rim_rows, count)
                step_rows(source + first, target + first, last - first)
                memory.copy(2 * plan.rim_rows, target + done, count)
                note(max(top, depth), min(bottom, height - depth), source + max(top, depth))
        step_rows(0, plan.rim_rows, above + own + below)
        for top, bottom, place in (
            ends if is_thin else [(0, depth, above), (height - depth, height, above + own - depth)]
        ):
            memory.copy(plan.rim_rows + place, target + top, bottom - top)
            note(top, bottom, place)
        return combined(found) if surveys else None

    def _slabs(self, upwards: bool) -> list[tuple[int, int]]:
        height, rows = self._plan.height, self._plan.slab_rows
        return [(top, min(top + rows, height)) for top in range(0, height, rows)][:: -1 if upwards else 1]

    @contextlib.contextmanager
    def _swapping_halos(self, depth: int, above: int, own: int) -> Iterator[None]:
        memory, (tops, post, _), rank = self._memory, self._share, self._share.rank
        if depth not in self._routes:
            self._routes[depth] = [
                each for each in routes(tops, self._edge, depth) if rank in (each.sender, each.receiver)
            ]

        def place(row: int) -> int:
            """In the rim, of one of the strip's own rows or one of its halos'."""
            return above + (row if row < 2 * depth else row - self._plan.height + own)

        outgoing, incoming = [], []
        for sender, sent, receiver, received, count in self._routes[depth]:
            if sender == receiver:
                memory.copy(place(sent), place(received), count)
            elif sender == rank:
                outgoing.append((receiver, place(sent), count))
            else:
                incoming.append((sender, place(received), count))
        if not post:
            yield
            return
        memory.send_out([each[1:] for each in outgoing])
        letters = [
            [(other, memory.mailbox(row), count * memory.row_bytes) for other, row, count in some]
            for some in (outgoing, incoming)
        ]
        with post.swapping(*letters):
            yield
        memory.take_in([each[1:] for each in incoming])


class Route(NamedTuple):
    """Rows are counted from a strip's top, so those of its halos are negative or past its end."""

    sender: int
    sent_row: int
    receiver: int
    received_row: int
    rows: int


def strip_tops(height: int, ranks: int) -> list[int]:
    """Each strip's first row, and then the height. None is empty, so there may be fewer than ranks."""
    ranks = min(ranks, height)
    return [height * rank // ranks for rank in range(ranks + 1)]


def halo_rows(tops: Sequence[int], rank: int, edge: Edge, depth: int) -> tuple[int, int]:
    """Above and below. A halo stops at a dead edge, where the kernel's own wall takes over."""
    low, high = Axis(tops[-1], edge).clip(tops[rank] - depth, tops[rank + 1] + depth)
    return tops[rank] - low, high - tops[rank + 1]


def routes(tops: Sequence[int], edge: Edge, depth: int) -> Iterator[Route]:
    """A halo may span several thin strips, and go round a short torus more than once."""
    for receiver in range(len(tops) - 1):
        top, bottom, (above, below) = (
            tops[receiver],
            tops[receiver + 1],
            halo_rows(tops, receiver, edge, depth),
        )
        for y, end in ((top - above, top), (bottom, bottom + below)):
            while y < end:
                row = y % tops[-1]
                sender = bisect_right(tops, row) - 1
                count = min(end - y, tops[sender + 1] - row)
                yield Route(sender, row - tops[sender], receiver, y - top, count)
                y += count
