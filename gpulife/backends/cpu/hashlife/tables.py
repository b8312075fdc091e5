"""HashLife's two hash tables, their growth within a limit on memory, and the collection of their garbage."""

import contextlib
import mmap
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cpu.hashlife import hashing
from gpulife.backends.cpu.hashlife.hashing import LABEL, LEAF_WORDS, NODE_WORDS, RESULT, SLOTS, UNKNOWN
from gpulife.backends.cpu.hashlife.stepping import BASE_LEVEL, MOST_NEW_ROWS
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.engine import Pause, carry_on
from gpulife.cells.forest import LEAF_LEVEL, Forest, Nodes, Rows, with_layers
from gpulife.cells.quadtree import Quadtree
from gpulife.errors import TooLargeError
from gpulife.system.resources import WORKING_ROOM, describe_bytes, free_host_memory, require_host_memory
from gpulife.system.signals import deferred_signals

_ROWS_PER_BUCKET = 12
_FEWEST_ROWS, _MOST_ROWS = 2 * MOST_NEW_ROWS, 1 << 31
_HUGE_PAGE = 1 << 21
_ROWS_AT_A_TIME, _ROWS_TO_INDEX_AT_A_TIME = 1 << 16, 1 << 21
_MOST_ROWS_FOR_RESULTS = 1 << 22  # moving more would keep Ctrl-C waiting
_FEWEST_TREES = 64
_FULLEST = 0.8  # after a collection. Any fuller, and there would be little but collecting

Roots = list[tuple[int, Rows]]  # levels, each with an array of nodes that a collection renumbers in place


def _mapped(size: int) -> mmap.mmap:
    """Return zeros that take no memory until they are touched. A forked child gets a copy."""
    try:
        memory = mmap.mmap(-1, size) if sys.platform == "win32" else mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError as error:
        raise TooLargeError(f"HashLife cannot have {describe_bytes(size)} more: {error.strerror}.") from None
    _ask_for_huge_pages(memory)
    return memory


def _resized(memory: mmap.mmap, size: int, used: int) -> mmap.mmap:
    if sys.platform == "linux":
        with contextlib.suppress(BufferError, OSError):  # the first, if an array still shows the memory
            memory.resize(size)  # which copies nothing
            _ask_for_huge_pages(memory)
            return memory
    copy = _mapped(size)
    copy[:used] = memoryview(memory)[:used]
    return copy


def _ask_for_huge_pages(memory: mmap.mmap) -> None:
    if len(memory) >= _HUGE_PAGE:
        with contextlib.suppress(AttributeError, OSError):  # only Linux has them
            memory.madvise(mmap.MADV_HUGEPAGE)


def _whole_pages(size: int) -> int:
    """Linux aligns a mapping to huge pages only if its size is a multiple of theirs."""
    return size + -size % _HUGE_PAGE if size >= _HUGE_PAGE else size


class Table:
    """Rows, of which the first is zeros, and the buckets that find them. hashing.py has the layout."""

    def __init__(self, isa: InstructionSet, row_words: int) -> None:
        self._isa, self._row_words = isa, row_words
        self.bytes_per_row = 4 * row_words + 4 * SLOTS / _ROWS_PER_BUCKET
        self._header = np.zeros(hashing.CAPACITY + 1, np.int64)
        self.address, self._memory = self._header.ctypes.data, _mapped(4 * row_words)
        self.rows: Rows = np.zeros((1, row_words), np.uint32)
        self.count = 1
        self.resize(_FEWEST_ROWS)

    @property
    def count(self) -> int:
        return int(self._header[hashing.COUNT])

    @count.setter
    def count(self, count: int) -> None:
        self._header[hashing.COUNT] = count

    @property
    def capacity(self) -> int:
        return int(self._header[hashing.CAPACITY])

    @property
    def room(self) -> int:
        return self.capacity - self.count

    @property
    def size(self) -> int:
        return round(self.capacity * self.bytes_per_row)

    def prepare(self) -> None:
        for generate in (hashing.generate_adding, hashing.generate_indexing):
            compiled(generate, self._isa, self._row_words)

    def drop_buckets(self) -> None:
        """Free them, until `index` makes them again."""
        self._buckets: Rows | None = None
        self._indexed: int | None = 1

    def resize(self, capacity: int) -> None:
        size = _whole_pages(4 * self._row_words * capacity)
        with deferred_signals():
            self.drop_buckets()
            del self.rows  # or the memory could not move
            try:
                self._memory = _resized(self._memory, size, 4 * self._row_words * self.count)
            finally:
                words = np.frombuffer(self._memory, np.uint32)
                self.rows = words[: len(words) - len(words) % self._row_words].reshape(-1, self._row_words)
                self._header[hashing.ROWS] = self.rows.ctypes.data
            self._header[hashing.CAPACITY] = capacity

    def index(self, pause: Pause = carry_on) -> None:
        """Give slots to the rows that have none. If it is cut short, the next call goes on from there."""
        while self._indexed is not None:
            with deferred_signals():
                if self._buckets is None:
                    count = self.capacity // _ROWS_PER_BUCKET + 1
                    self._buckets = np.frombuffer(_mapped(_whole_pages(4 * SLOTS * count)), np.uint32)
                    mask = (1 << (self.capacity - 1).bit_length()) - 1
                    self._header[hashing.BUCKETS : hashing.COUNT] = self._buckets.ctypes.data, count, mask
                end = min(self._indexed + _ROWS_TO_INDEX_AT_A_TIME, self.count)
                if end > self._indexed:
                    compiled(hashing.generate_indexing, self._isa, self._row_words)(
                        self.address, self._indexed, end
                    )
                self._indexed = end if end < self.count else None
            pause()

    def add(self, level: int, rows: Rows, numbers: Rows) -> int:
        """Fill in the numbers of as many of these rows as there is room for, and return how many."""
        self.index()
        add, count = compiled(hashing.generate_adding, self._isa, self._row_words), min(len(rows), self.room)
        add(self.address, rows.ctypes.data, count, level == BASE_LEVEL, numbers.ctypes.data)
        return count


class Tables(Forest):
    """A forest in which equal squares are one node. A tree that is still held survives collection."""

    def __init__(self, isa: InstructionSet, memory: int | None, layers: int = 1) -> None:
        self.memory = free_host_memory()[0] // 2 if memory is None else memory
        self.both = self.node_table, self.leaf_table = Table(isa, NODE_WORDS), Table(isa, LEAF_WORDS * layers)
        # A WeakSet would run Python code as each tree died, and Ctrl-C would be lost in it.
        self._trees, self._most_trees = list[weakref.ref[Quadtree]](), _FEWEST_TREES
        self.collections = 0

    @property
    def quarters(self) -> Rows:
        return self.node_table.rows[:, :4]

    @property
    def leaves(self) -> Rows:
        return self.leaf_table.rows

    @property
    def size(self) -> int:
        return sum(table.size for table in self.both)

    def keep(self, tree: Quadtree) -> None:
        self._trees.append(weakref.ref(tree))
        if len(self._trees) > self._most_trees:
            self._trees = list(map(weakref.ref, self._held()))
            self._most_trees = _FEWEST_TREES + 2 * len(self._trees)

    def _held(self) -> list[Quadtree]:
        return [tree for each in self._trees if (tree := each()) is not None]

    def add(self, level: int, rows: NDArray[Any]) -> Nodes:
        """It never collects, since its caller holds numbers. When it has no room, it raises TooLargeError."""
        rows = with_layers(rows, self.layers) if level == LEAF_LEVEL else rows
        table, rows = self.both[level == LEAF_LEVEL], np.ascontiguousarray(rows, np.uint32)
        numbers, done = np.empty(len(rows), np.uint32), 0
        while (done := done + table.add(level, rows[done:], numbers[done:])) < len(rows):
            if table.room < MOST_NEW_ROWS and not self.grow(table):
                raise self._too_large()
        return numbers

    def _too_large(self) -> TooLargeError:
        return TooLargeError(
            f"The pattern needs more than the {describe_bytes(self.memory)} that HashLife may use. "
            "Allow it more with --memory or memory=, or use the tiled algorithm."
        )

    def require_leaves(self, count: int) -> None:
        if count * self.leaf_table.bytes_per_row > self.memory:
            raise self._too_large()

    def grow(self, table: Table) -> bool:
        """Give a table more room, unless the limit leaves it hardly any."""
        # Growing rebuilds the buckets, so a small table takes long strides.
        more = table.size * (3 if table.size < 8 * _HUGE_PAGE else 1)
        if more > WORKING_ROOM:  # another program may have taken what was free
            self.memory = min(self.memory, self.size + max(0, free_host_memory()[0] - 2 * WORKING_ROOM))
        more = min(more, (self.memory - self.size) * 3 // 4)  # the other table may need some too
        capacity = min(table.capacity + int(more / table.bytes_per_row), _MOST_ROWS)
        if capacity < table.capacity * 9 // 8:
            return False
        table.resize(capacity)
        return True

    def collect(self, roots: Roots, pause: Pause = carry_on, *, shrinks: bool = False) -> None:
        """Drop what the trees and the roots do not need, and share the memory out by the tables' use of it.

        The results of the nodes that stay are kept too, unless they would take half of the room.
        If it `shrinks`, nothing is shared out, and either table can grow into all that is free.
        """
        held = [(tree.level, np.array([tree.root], np.uint32)) for tree in self._held()]
        for links in (RESULT + 1, RESULT):
            kept = self._reached(roots + held, links, pause)
            needed = sum(len(rows) * table.bytes_per_row for rows, table in zip(kept, self.both, strict=True))
            if needed < self.memory / 2 and sum(map(len, kept)) < _MOST_ROWS_FOR_RESULTS:
                break
        made = [table.count - len(rows) + _FEWEST_ROWS for table, rows in zip(self.both, kept, strict=True)]
        with deferred_signals():
            self._compact(kept, roots)
            self.collections += 1
            if needed > _FULLEST * self.memory:
                raise self._too_large()
            room = (self.memory - needed) / np.dot(made, [table.bytes_per_row for table in self.both])
            for table, count in zip(self.both, made, strict=True):
                table.resize(
                    min(
                        table.count + max(0 if shrinks else int(min(room, 2) * count), _FEWEST_ROWS),
                        _MOST_ROWS,
                    )
                )

    def _reached(self, roots: Roots, links: int, pause: Pause) -> list[Nodes]:
        """Return, for each table, the rows that the roots lead to by so many words of each row."""
        marks = [np.zeros(table.count, bool) for table in self.both]
        by_level: dict[int, list[Rows]] = {}
        for level, nodes in roots:
            by_level.setdefault(level, []).append(nodes)
        for level in range(max(by_level, default=0), LEAF_LEVEL - 1, -1):
            is_marked = marks[level == LEAF_LEVEL]
            is_marked[0] = True
            for nodes in _in_batches(by_level.pop(level, [])):
                nodes = nodes[nodes != UNKNOWN]
                nodes = np.sort(nodes[~is_marked[nodes]])
                is_marked[nodes] = True
                if level > LEAF_LEVEL and len(nodes):
                    rows = self.node_table.rows[nodes[np.append(True, nodes[1:] != nodes[:-1])]]
                    by_level.setdefault(level - 1, []).append(rows[:, :links].ravel())
                pause()
        marks[0][0] = marks[1][0] = True
        return [np.flatnonzero(is_marked) for is_marked in marks]

    def _compact(self, kept: list[Nodes], roots: Roots) -> None:
        for table in self.both:
            table.drop_buckets()  # which makes room for the new numbers
        # Running out half way would lose the cells.
        size = 4 * sum(table.count for table in self.both) + 16 * sum(map(len, kept))
        require_host_memory("Collecting HashLife's garbage", size, "Allow it less with --memory or memory=.")
        # The leaves' numbers follow the nodes'. A row that goes has 0, and the last entry stands for UNKNOWN.
        first_leaf = self.node_table.count
        numbers = np.zeros(first_leaf + self.leaf_table.count + 1, np.uint32)
        numbers[kept[0]], numbers[first_leaf + kept[1]] = (np.arange(len(rows)) for rows in kept)

        def renumbered(old: Rows, are_leaves: Any) -> Rows:
            new = numbers.take(old + np.multiply(are_leaves, first_leaf, dtype=np.int64), mode="clip")
            return np.where((new == 0) & (old != 0), np.uint32(UNKNOWN), new)

        for table, rows in zip(self.both, kept, strict=True):
            for first in range(0, len(rows), _ROWS_AT_A_TIME):
                some = table.rows[rows[first : first + _ROWS_AT_A_TIME]]
                if table is self.node_table:
                    some[:, :LABEL] = renumbered(some[:, :LABEL], some[:, LABEL:] & 1)
                    some[some[:, RESULT] == UNKNOWN, LABEL] &= 1
                table.rows[first : first + len(some)] = some
            table.count = len(rows)
        for level, nodes in roots:
            nodes[:] = renumbered(nodes, level == LEAF_LEVEL)
        for tree in self._held():
            tree.root = int(numbers[tree.root])

    def forget_results(self) -> None:
        self.node_table.rows[: self.node_table.count, LABEL] &= 1


def _in_batches(arrays: list[Rows]) -> Iterator[Rows]:
    while arrays:
        nodes = arrays.pop()
        while arrays and len(nodes) < _ROWS_AT_A_TIME:
            nodes = np.concatenate((nodes, arrays.pop()))
        yield from np.split(nodes, range(_ROWS_AT_A_TIME, len(nodes), _ROWS_AT_A_TIME))
