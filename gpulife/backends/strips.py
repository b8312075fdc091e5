"""Step a grid in pieces: in place, where two buffers do not fit, or as one of several ranks' strips.

The kernels only step whole grids. Any range of rows can be handed to them as one, and then a halo's worth of
rows at each end comes out as junk. Everything here is built from that and from copying rows, in one buffer:

    rim        the strip's first and last rows, between the halos that come from above and below
    rim, next  the same, stepped
    saved      good rows that a slab's junk is about to land on
    cells      at one of two places

Each pass moves the cells to the other place, slab by slab, starting from the end that they move towards. So
a slab lands on rows that have been read for the last time. With room for two buffers there is just one slab.
"""

import contextlib
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from gpulife.backends.engine import GridCells, Stats, combined
from gpulife.cells.geometry import ceil_div
from gpulife.cells.topology import Axis, Edge, Grid
from gpulife.rules.rule import Rule
from gpulife.system.signals import deferred_signals

_SLABS = 20  # so the spare room is 5% of the grid
_RIM_HALOS = 6
_SPARE_HALOS = 2 * _RIM_HALOS + 3
_FREE_BYTES, _ROWS_PER_HALO_ROW = 64 << 20, 512  # past the first, the spare rows are kept to 3% of the grid

RowRange = tuple[int, int]  # the first row in the buffer, and a number of rows
Message = tuple[int, int, int]  # the other rank, an address, and a size in bytes


class HaloExchange(Protocol):
    """The connection between the ranks that share a grid."""

    rank: int
    reaches_gpus: bool  # whether it takes a GPU's addresses

    def exchanging(
        self, outgoing: list[Message], incoming: list[Message]
    ) -> contextlib.AbstractContextManager[None]:
        """Let the messages travel during the block, and wait at its end until all have arrived."""


class DeviceMemory(NamedTuple):
    identity: str  # the same in every process of a machine
    free_bytes: int
    sharers: int = 1  # if several ranks use it, `free_bytes` is the part that each may take


class StripPlan(NamedTuple):
    """Where things lie in the buffer, in rows."""

    height: int
    halo: int  # of the deepest pass
    slab_rows: int
    skew: int = 0  # more rows between the two places than there must be

    @property
    def rim_rows(self) -> int:
        return _RIM_HALOS * self.halo

    @property
    def places(self) -> tuple[int, int]:
        first = 2 * self.rim_rows + self.halo
        return first, first + min(self.height, self.slab_rows + 2 * self.halo) + self.skew

    @property
    def rows(self) -> int:
        return self.places[1] + self.height


class StripRequest(NamedTuple):
    """One strip of a grid, as it is asked of a back end. `grid` has the strip's own height."""

    grid: Grid
    rule: Rule
    tops: Sequence[int]  # each strip's first row, and then the whole grid's height
    in_place: bool
    exchange: HaloExchange | None = None
    memory: DeviceMemory | None = None
    tuning: Hashable = None  # that of the first strip's RowBuffer, since ranks swap rows as they lie

    @classmethod
    def in_one_buffer(cls, grid: Grid, rule: Rule) -> "StripRequest":
        return cls(grid, rule, (0, grid.height), in_place=True)

    def deepest(self, row_bytes: int) -> int:
        """Return the most generations in a pass whose halos take little memory. All ranks get the same."""
        rows = min(bottom - top for top, bottom in pairwise(self.tops))
        halo = max(rows // _ROWS_PER_HALO_ROW, _FREE_BYTES // (_SPARE_HALOS * row_bytes * self.rule.layers))
        return max(2, halo // self.rule.radius) // 2 * 2

    def plan(self, depth: int) -> StripPlan:
        height = self.grid.height
        return StripPlan(
            height, self.rule.radius * depth, ceil_div(height, _SLABS) if self.in_place else height
        )

    def describe(self) -> str:
        bits = f"{self.rule.layers} bits" if self.rule.layers > 1 else "one bit"
        cost = f"at about {bits} a cell" if self.in_place else "in two buffers"
        return (
            f"Its {self.grid} strip of the grid, {cost}," if self.exchange else f"A {self.grid} grid, {cost},"
        )


class RowPass(NamedTuple):
    depth: int
    run: Callable[[int, int, int], None]  # from a source row to a target row, for a number of rows


class RowBuffer(Protocol):
    """One allocation of rows on a back end, laid out by `plan`. The cells start empty, at its first place.

    With many states it has such rows for each layer, and every call works on all the layers.
    """

    name: str
    device: str
    depth: int
    request: StripRequest
    plan: StripPlan
    row_bytes: int

    @property
    def tuning(self) -> Hashable:
        """Whatever the back end has chosen that the other strips must share."""

    def passes(self, first: int, generations: int) -> Iterable[tuple[RowPass, int]]:
        """Compile the passes of a step from generation `first`, and say how many times each is run."""

    def cells(self, place: int, count: int) -> GridCells:
        """Return a view of so many rows as a grid."""

    def copy(self, source: int, target: int, count: int) -> None: ...

    def message_addresses(self, place: int) -> list[int]:
        """Return, for each layer, where a message about that row of the rim is sent from or received."""

    def stage_out(self, ranges: list[RowRange]) -> None:
        """Finish all earlier work, and bring these rows to their message addresses."""

    def stage_in(self, ranges: list[RowRange]) -> None:
        """Take these rows from their message addresses."""

    def synchronize(self) -> None: ...


class StripEngine:
    """A grid or a strip in one back end's row buffer. A pass, once begun, is always finished."""

    has_room_for_copies = False

    def __init__(self, rows: RowBuffer) -> None:
        self.rows, self.name, self.device, self.depth = rows, rows.name, rows.device, rows.depth
        self.generation = self._side = 0
        self._request, self._plan, self._edge = rows.request, rows.plan, rows.request.grid.boundary.y
        self._rank = self._request.exchange.rank if self._request.exchange else 0
        self._sides = [rows.cells(place, self._plan.height) for place in self._plan.places]
        self._routes: dict[int, list[Route]] = {}

    @property
    def cells(self) -> GridCells:
        return self._sides[self._side]

    def set_generation(self, generation: int) -> None:
        self.generation = generation

    def prepare(self, generations: int) -> None:
        self.rows.passes(self.generation, generations)

    def step(self, generations: int) -> None:
        with deferred_signals() as deliver_signals:
            for one_pass, count in self.rows.passes(self.generation, generations):
                for _ in range(count):
                    self._run(one_pass)
                    deliver_signals()
            self.rows.synchronize()

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations - 1)
        self.prepare(1)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        ((one_pass, _),) = self.rows.passes(self.generation, 1)
        with deferred_signals():
            return combined(self._run(one_pass, with_stats=True))

    def _run(self, one_pass: RowPass, with_stats: bool = False) -> list[tuple[int, Stats]]:
        """Step the cells from one place to the other. Stats are taken before the old rows are overwritten."""
        plan, rows, height = self._plan, self.rows, self._plan.height
        halo = self._request.rule.radius * one_pass.depth
        source, target, stats = plan.places[self._side], plan.places[1 - self._side], []

        def note_done(top: int, bottom: int, old_place: int) -> None:
            if with_stats and top < bottom:
                now, before = (rows.cells(place, bottom - top) for place in (target + top, old_place))
                stats.append((top, now.stats(before)))

        above, below = halo_rows(self._request.tops, self._rank, self._edge, halo)
        is_thin = height <= 4 * halo  # then all of it goes through the rim
        own = height if is_thin else 4 * halo
        whole = [(0, height, above)]
        for top, bottom, place in (
            whole if is_thin else [(0, 2 * halo, above), (height - 2 * halo, height, above + 2 * halo)]
        ):
            rows.copy(source + top, place, bottom - top)
        with self._exchanging_halos(halo, above, own):
            for top, bottom in () if is_thin else self._slabs(upwards=target > source):
                first, last = max(top - halo, 0), min(bottom + halo, height)
                done, count = (bottom, last - bottom) if target > source else (first, top - first)
                rows.copy(target + done, 2 * plan.rim_rows, count)
                one_pass.run(source + first, target + first, last - first)
                rows.copy(2 * plan.rim_rows, target + done, count)
                note_done(max(top, halo), min(bottom, height - halo), source + max(top, halo))
        one_pass.run(0, plan.rim_rows, above + own + below)
        for top, bottom, place in (
            whole if is_thin else [(0, halo, above), (height - halo, height, above + own - halo)]
        ):
            rows.copy(plan.rim_rows + place, target + top, bottom - top)
            note_done(top, bottom, place)
        self.generation, self._side = self.generation + one_pass.depth, 1 - self._side
        return stats

    def _slabs(self, upwards: bool) -> list[tuple[int, int]]:
        height, rows = self._plan.height, self._plan.slab_rows
        return [(top, min(top + rows, height)) for top in range(0, height, rows)][:: -1 if upwards else 1]

    @contextlib.contextmanager
    def _exchanging_halos(self, halo: int, above: int, own: int) -> Iterator[None]:
        rows, rank = self.rows, self._rank
        if halo not in self._routes:
            every = routes(self._request.tops, self._edge, halo)
            self._routes[halo] = [route for route in every if rank in (route.sender, route.receiver)]

        def in_rim(row: int) -> int:
            return above + (row if row < 2 * halo else row - self._plan.height + own)

        outgoing, incoming = [], []
        for sender, sent, receiver, received, count in self._routes[halo]:
            if sender == receiver:
                rows.copy(in_rim(sent), in_rim(received), count)
            elif sender == rank:
                outgoing.append((receiver, in_rim(sent), count))
            else:
                incoming.append((sender, in_rim(received), count))
        if not (exchange := self._request.exchange):
            yield
            return
        rows.stage_out([each[1:] for each in outgoing])
        messages = [
            [
                (other, address, count * rows.row_bytes)
                for other, row, count in some
                for address in rows.message_addresses(row)
            ]
            for some in (outgoing, incoming)
        ]
        with exchange.exchanging(*messages):
            yield
        rows.stage_in([each[1:] for each in incoming])


class Route(NamedTuple):
    """Rows are counted from a strip's top, so those of its halos are negative or past its end."""

    sender: int
    sent_row: int
    receiver: int
    received_row: int
    rows: int


def strip_tops(height: int, ranks: int) -> list[int]:
    """Return each strip's first row, and then the height. No strip is empty, so some ranks may have none."""
    ranks = min(ranks, height)
    return [height * rank // ranks for rank in range(ranks + 1)]


def halo_rows(tops: Sequence[int], rank: int, edge: Edge, halo: int) -> tuple[int, int]:
    """Return the rows above and below a strip. They stop at a dead edge, which the kernel sees to."""
    low, high = Axis(tops[-1], edge).clip(tops[rank] - halo, tops[rank + 1] + halo)
    return tops[rank] - low, high - tops[rank + 1]


def routes(tops: Sequence[int], edge: Edge, halo: int) -> Iterator[Route]:
    """Yield where each halo comes from. It may span several thin strips, or circle a short torus."""
    for receiver in range(len(tops) - 1):
        top, bottom = tops[receiver : receiver + 2]
        above, below = halo_rows(tops, receiver, edge, halo)
        for y, end in ((top - above, top), (bottom, bottom + below)):
            while y < end:
                row = y % tops[-1]
                sender = bisect_right(tops, row) - 1
                count = min(end - y, tops[sender + 1] - row)
                yield Route(sender, row - tops[sender], receiver, y - top, count)
                y += count
