"""The plane as tiles in a store. The store steps them, and comes back here only for more.

Any allocation may fail. So each piece of bookkeeping is struck off only when done, and can be done again.
"""

import contextlib
import time
from collections.abc import Iterator

import numpy as np

from gpulife.backends.engine import Pause, Stats, carry_on
from gpulife.backends.tiled.index import Index
from gpulife.backends.tiled.reading import StoredTiles, batches
from gpulife.backends.tiled.store import (
    BUFFERS,
    DIRECTIONS,
    OCCUPIED,
    SECOND_SIDE,
    OpenStore,
    PassRequest,
    Store,
    StoredCells,
    around,
    directions_reached,
    in_directions,
)
from gpulife.cells.bitmap import Mode, Numbers, Words, blend, distinct_rows
from gpulife.cells.geometry import Box
from gpulife.cells.tiles import REACH, SIDE, Tiles
from gpulife.errors import TooLargeError
from gpulife.system.signals import deferred_signals

_SMALLEST_CAPACITY = 512
_MOST_PASSES = 1 << 30
_SECONDS_BETWEEN_PAUSES = 0.02
_FEW_TILES = 16  # so few are given a wide ring, since it is the host's turns that cost
_EMPTY_PER_USED = 8
_NO_TILES, _NOWHERE = np.empty(0, np.int64), np.empty((0, 2), np.int64)


class TiledPlane:
    algorithm, depth = "tiled", REACH

    def __init__(self, open_store: OpenStore) -> None:
        self._open_store = open_store
        self.generation = self.updates = 0
        self.pause: Pause = carry_on
        self._start_empty(0)

    def _start_empty(self, room: int) -> None:
        store = self._store_for(1 + room, room)
        self._store, self._index = store, Index(store.capacity)
        self.awake = 0
        # The places of tiles that must be awake in the next pass, and of those that may soon be wanted.
        self._to_wake: list[Numbers] = []
        self._to_make = _NOWHERE
        self._is_edited = self._is_blocked = self._is_half_linked = False
        self._stepped_since_count = 0

    @property
    def name(self) -> str:
        return self._store.name

    @property
    def device(self) -> str:
        return self._store.device

    @property
    def capacity(self) -> int:
        """The tiles that there is room for before the next move."""
        return self._store.capacity

    @property
    def tile_count(self) -> int:
        return self._index.end

    @property
    def area(self) -> int:
        return self.awake * SIDE**2

    def prepare(self, generations: int) -> None:
        """Wake the edited tiles now, since that may open another store, which compiles when it is opened."""
        if generations:
            with deferred_signals(), contextlib.suppress(MemoryError):  # `step` will meet it again
                self._wake()

    def step(self, generations: int) -> None:
        last = self.generation + generations
        while self.generation < last:
            self.pause()
            self._step_for_a_moment(last)

    def _step_for_a_moment(self, last: int) -> None:
        end = time.perf_counter() + _SECONDS_BETWEEN_PAUSES
        with deferred_signals() as deliver_signals:
            while (left := last - self.generation) and time.perf_counter() < end:
                self._wake()
                if self.awake:
                    self._run(left)
                    self._shrink_if_mostly_empty()
                else:  # all is still or of period 2
                    self.generation = last
                deliver_signals()

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations)
        return self.cells.stats_of_last_step()

    def _run(self, generations: int) -> None:
        depth = min(generations, REACH)
        passes = min(generations // depth, _MOST_PASSES)
        # After an edit, the generation before is not this one's parent, so to repeat it proves nothing.
        keeps_awake = self._is_edited and depth == 1
        outcome = self._store.run(PassRequest(self.awake, passes, depth, self.generation % 2, keeps_awake))
        self.awake, self._is_blocked, self._is_edited = outcome.awake, outcome.is_blocked, False
        self.generation += depth * outcome.passes
        self.updates += depth * outcome.tiles_stepped * SIDE**2
        self._stepped_since_count += outcome.tiles_stepped

    def _note_what_is_missing(self) -> None:
        if self._is_blocked:
            tiles, directions = self._store.rim()
            x, y = self._index.x[tiles], self._index.y[tiles]
            woken = in_directions(x, y, directions)
            self._to_make = around(x, y, 3 if self.awake < _FEW_TILES else 1)
            self._to_wake.append(woken[self._index.find(*woken.T) == 0])  # the store has woken the others
            self._is_blocked = False

    def _shrink_if_mostly_empty(self) -> None:
        """Counting is put off until stepping has cost far more."""
        roomy = self._store.capacity // _EMPTY_PER_USED - _SMALLEST_CAPACITY
        if DIRECTIONS * self.awake < roomy and self._stepped_since_count > self._index.end // 4:
            self._stepped_since_count = 0
            if len(self._present.occupied(None)) + DIRECTIONS * self.awake < roomy:
                with contextlib.suppress(TooLargeError):
                    self._move(0)

    def _wake(self) -> None:
        self._note_what_is_missing()
        if self._is_half_linked:
            self._move(0)
        if not self._to_wake:
            return
        self._to_wake = [places := distinct_rows(np.concatenate(self._to_wake))[0]]
        tiles = self._made(np.concatenate((places, self._to_make)))[: len(places)]
        if self._is_edited:
            tiles = np.setdiff1d(tiles, self._store.awake[np.arange(self.awake)], assume_unique=True)
        self._store.awake[np.arange(self.awake, self.awake + len(tiles))] = tiles
        self.awake, self._to_wake, self._to_make = self.awake + len(tiles), [], _NOWHERE

    def _made(self, places: Numbers) -> Numbers:
        """Return the tiles at these places, making any that are missing."""
        self._note_what_is_missing()
        tiles = self._index.find(*places.T)
        new, which = distinct_rows(places[tiles == 0])
        if self._is_half_linked or self._index.end + len(new) > self._store.capacity:
            self._move(len(new), also_kept=tiles)
            return self._made(places)
        tiles[tiles == 0] = self._added(*new.T)[which]
        return tiles

    def _added(self, x: Numbers, y: Numbers) -> Numbers:
        self._is_half_linked = True  # should this fail, a move links all the tiles afresh
        added, directions = self._index.add(x, y), np.arange(DIRECTIONS)
        for some in batches(added):
            beside = around(self._index.x[some], self._index.y[some], 1)
            others = self._index.find(*beside.T).reshape(-1, DIRECTIONS)
            self._store.links[(DIRECTIONS * some[:, None] + directions).ravel()] = others.ravel()
            tile, direction = np.nonzero((others != 0) & (others < added[0]))
            self._store.links[DIRECTIONS * others[tile, direction] + DIRECTIONS - 1 - direction] = some[tile]
        self._is_half_linked = False
        return added

    def _store_for(self, needed: int, busy: int) -> Store:
        with contextlib.suppress(TooLargeError):
            return self._open_store(max(2 * needed, _SMALLEST_CAPACITY), busy)
        return self._open_store(needed + needed // 8, busy)

    def _move(self, more: int, also_kept: Numbers = _NO_TILES) -> None:
        """Move to a store with room for so many more, without the tiles that are empty and asleep."""
        self._note_what_is_missing()
        old, index, awake = self._store, self._index, self._store.awake[np.arange(self.awake)]
        status = old.status[np.arange(index.end)]
        is_kept = status & OCCUPIED != 0
        is_kept[awake] = is_kept[also_kept] = True
        is_kept[0] = False
        kept = np.flatnonzero(is_kept)
        kept = kept[np.lexsort((index.x[kept], index.y[kept]))]  # neighbours lie near one another in memory
        needed, busy = 1 + len(kept) + more, self.awake + max(more, sum(map(len, self._to_wake)))
        store = self._store_for(needed, busy)
        self._store, self._index = store, Index(store.capacity)
        try:
            renumbered = np.zeros(index.end, np.int64)
            renumbered[kept] = self._added(index.x[kept], index.y[kept])
            for some in batches(kept[status[kept] & OCCUPIED != 0]):
                first_buffers = BUFFERS * some + 2 * (status[some] & SECOND_SIDE)
                for parity in (0, 1):
                    store.buffers[BUFFERS * renumbered[some] + parity] = old.buffers[first_buffers + parity]
                store.status[renumbered[some]] = status[some] & OCCUPIED
            store.awake[np.arange(self.awake)] = np.sort(renumbered[awake])
        except BaseException:
            self._store, self._index, self._is_half_linked = old, index, True
            raise

    def reserve(self, count: int) -> None:
        if self._index.end + count > self._store.capacity:
            with deferred_signals():
                self._move(count)

    def add(self, tiles: Tiles, mode: Mode = "or") -> None:
        with deferred_signals():
            numbers = self._made(np.stack((tiles.x, tiles.y), axis=1))
            before = self._present.read(numbers).rows
            blend(after := before.copy(), tiles.rows, mode)
            self._edit(numbers, before, after)

    def clear(self, generation: int, room: int = 0) -> None:
        with deferred_signals():
            self._start_empty(room)
            self.generation = generation

    def erase(self, box: Box) -> None:
        with deferred_signals():
            for numbers in batches(self._present.occupied(box)):
                tiles = self._present.read(numbers)
                self._edit(numbers, tiles.rows, tiles.rows & ~tiles.mask(box))

    def _edit(self, tiles: Numbers, before: Words, after: Words) -> None:
        reached = directions_reached(before ^ after)
        self._is_edited = True
        self._to_wake.append(in_directions(self._index.x[tiles], self._index.y[tiles], reached))
        self._store.status[tiles] = self._store.status[tiles] | OCCUPIED
        self._store.buffers[self._present.buffers(tiles)] = after

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        return self._present.live(box, in_rows)

    @property
    def cells(self) -> StoredCells:
        return self._store.cells(self._index, self.generation % 2)

    @property
    def _present(self) -> StoredTiles:
        return StoredTiles(self._store, self._index, self.generation % 2)
