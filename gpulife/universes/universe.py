"""The interface between the engines and everything that uses a world. Arguments have been checked above."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpulife.backends.engine import Engine, Pause, Stats
from gpulife.backends.selection import Hardware
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Bitmap, Cells, Mode, Numbers
from gpulife.cells.geometry import Box, shape_in_blocks
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.run_lengths import Runs
from gpulife.cells.soup import Soup, fresh_seed
from gpulife.cells.topology import FARTHEST, Topology
from gpulife.errors import InputError, TooLargeError, quote, shorten
from gpulife.formats.records import Export, Notes
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import Rule
from gpulife.system.defaults import DEFAULT_DENSITY
from gpulife.system.resources import describe_bytes, require_array, require_host_memory
from gpulife.system.signals import deferred_signals
from gpulife.system.timing import Pacer

NO_SOUP = Soup.of(density=0, seed=0)

_LARGEST_BOOKMARK, _LARGEST_BOOKMARK_WITHOUT_ROOM = 1 << 30, 1 << 25  # bytes
_LONGEST_RULE_IN_A_REPR = 24


class Snapshot(NamedTuple):
    generation: int
    cells: Any  # in the form of the universe that made it, which alone can use them


class Origin(NamedTuple):
    """What is known of the soup that the cells came from. Pickles store these names."""

    seed: int | None
    is_seed_chosen: bool
    density: float
    is_fresh_soup: bool


class Bookmark(NamedTuple):
    """A state to go back to. Any universe of the same topology and hardware can take it."""

    size: int  # about how many bytes it holds
    snapshot: Snapshot
    origin: Origin
    notes: Notes


class _Stopped(Exception):
    """It ends the step of `step_unless`."""


class Universe(ABC):
    """It starts empty, at generation 0, and is for one thread at a time.

    A subclass holds the cells in one way, on an engine from any back end.
    """

    topology: Topology
    engine: Engine
    leaps = False  # whether a step twice as long may take far less than twice the time
    reach: int | None = FARTHEST  # how far from the origin cells can be put on the plane, if there is a limit

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.hardware = Hardware()  # as it was asked for, so that a copy can ask for the same
        self.seed: int | None = None  # of the last soup
        self.is_seed_chosen = False  # by the user, rather than drawn
        self.density = DEFAULT_DENSITY
        self.notes = Notes()  # of the file that the cells came from
        self.input: str | None = None  # the absolute path of that file, which a run must not overwrite
        self.edits = 0  # how often cells have changed other than by stepping
        self._edits_at_soup: int | None = None
        self._pacer: Pacer | None = None

    def __repr__(self) -> str:
        topology = f"{self.topology} {self.topology.edges}" if self.topology.bounds else self.topology
        rule = shorten(str(self.rule), _LONGEST_RULE_IN_A_REPR)
        return f"<World {topology}, {rule}, generation {self.generation}, on {self.engine.name}>"

    @property
    def generation(self) -> int:
        """Another thread may read this during `step`, to show progress."""
        return self.engine.generation

    @property
    def progress(self) -> int:
        """The generation, plus a guess at how much of a leap is done. Another thread may read it."""
        return self.generation

    @property
    def is_fresh_soup(self) -> bool:
        """Whether `seed` and `density` describe the cells exactly."""
        return (self.generation, self.edits) == (0, self._edits_at_soup)

    @property
    def origin(self) -> Origin:
        return Origin(self.seed, self.is_seed_chosen, float(self.density), self.is_fresh_soup)

    @origin.setter
    def origin(self, origin: Origin) -> None:
        self.seed, self.is_seed_chosen, self.density, is_fresh_soup = origin
        self._edits_at_soup = self.edits if is_fresh_soup else None

    @property
    @abstractmethod
    def algorithm(self) -> str:
        """The name of the one in use, which is never `auto`."""

    @property
    @abstractmethod
    def area(self) -> int:
        """The cells of a grid or, on the plane, about how many the next generation will update."""

    @property
    @abstractmethod
    def updates(self) -> int:
        """How many times one cell has been stepped by one generation. Cells that slept do not count."""

    def prepare(self, generations: int) -> None:
        """Compile what the same call of `step` will need, so that it can be timed alone.

        It also tells `auto` how long the run may be, should it come in shorter steps.
        """
        self.engine.prepare(generations)

    def step(self, generations: int = 1) -> None:
        self.engine.step(generations)

    def step_pausing(self, generations: int, pause: Pause, step: Callable[[int], None] | None = None) -> None:
        """Step, and call `pause` first and then twice a second or more, at a whole generation.

        It may read the cells, or raise. `step` stands in for this universe's own, which it must call.
        """
        pacer = self._pacer = self._pacer or Pacer(self.engine.depth)
        for stretch in pacer.stretches(generations):
            pause()
            pacer.restart_the_clock()
            (step or self.step)(stretch)

    def step_unless(self, generations: int, should_stop: Callable[[], bool]) -> bool:
        """Step, unless the function turns true first, as another thread may make it. Tell whether done."""

        def pause() -> None:
            if should_stop():
                raise _Stopped

        try:
            self.step_pausing(generations, pause)
        except _Stopped:
            return False
        return True

    def prepare_stats(self, generations: int) -> None:
        """Do for `step_with_stats` what `prepare` does for `step`."""
        self.prepare(generations)

    @abstractmethod
    def step_with_stats(self, generations: int) -> Stats:
        """Step at least once, and compare the last generation with the one before. It is not hashed."""

    @abstractmethod
    def stats(self) -> Stats:
        """Count and hash the cells. There are no births or deaths."""

    @abstractmethod
    def population(self) -> int: ...

    @abstractmethod
    def bounding_box(self) -> Box | None: ...

    def state_counts(self) -> list[int]:
        """Count the cells of each state from 1 on."""
        counts = self._state_counts() if self.rule.layers > 1 else [self.population()]
        return (counts + [0] * self.rule.states)[: self.rule.states - 1]

    @abstractmethod
    def _state_counts(self) -> list[int]:
        """The list may stop at the highest state that is there, or go on past the rule's."""

    def frame(self) -> Box:
        """Return what an array shows: all of a bounded axis, and the live cells of another."""
        return self.topology.bounds or self.topology.frame_round(self.bounding_box() or Box(0, 0, 0, 0))

    def block_counts(self, side: int) -> Numbers:
        """Count the live cells in each square of that side, from the frame's corner."""
        rows, columns = shape_in_blocks(frame := self.frame(), side)
        job = f"An array of {columns}x{rows} counts, at 8 bytes each,"
        require_host_memory(job, 8 * rows * columns, "Use larger blocks.")
        # Any larger side gives the same one block, and might not fit a kernel's integers.
        return self._block_counts(frame, min(side, max(frame.width, frame.height, 1)))

    @abstractmethod
    def _block_counts(self, frame: Box, side: int) -> Numbers: ...

    def distance(self, other: "Universe") -> int:
        """Count the cells that differ from those of another universe, on any engine."""
        if [axis.length for axis in self.topology.axes] != [axis.length for axis in other.topology.axes]:
            ours, theirs = (
                each if each.bounds else f"the {each}" for each in (self.topology, other.topology)
            )
            raise InputError(
                f"A distance is between worlds of one size, but this is {ours} and the other is {theirs}."
            )
        return self._distance(other)

    @abstractmethod
    def _distance(self, other: Any) -> int:
        """The other is of this kind: a grid or a tube of this size, or the plane."""

    @abstractmethod
    def take_cells(self, other: Any) -> None:
        """Copy the cells and generation of a universe of the same topology into this one, which is new."""

    def clear(self, generation: int = 0) -> None:
        self.edits += 1
        self._fill(NO_SOUP, generation)
        self.seed, self.notes = None, Notes()

    def randomize(self, density: float, seed: int | None = None, generation: int = 0) -> None:
        """Start again from a soup. With no seed, one is drawn."""
        used = fresh_seed() if seed is None else seed
        soup = Soup.of(density, used, self.rule.soup_states if density else 2)
        self.edits += 1
        self._fill(soup, generation)
        self.seed, self.is_seed_chosen, self.density = int(used), seed is not None, density
        self.notes, self._edits_at_soup = Notes(), self.edits

    @abstractmethod
    def _fill(self, soup: Soup, generation: int) -> None: ...

    def place(self, pattern: PackedPattern, x: int, y: int, mode: Mode = "replace") -> None:
        """Stamp a pattern. One that does not fit is refused before any change."""
        require_states(pattern.highest_state, self.rule)
        self._make_room(pattern, box := Box(x, y, pattern.width, pattern.height))
        self.edits += 1
        self._place(pattern, box, mode)

    @abstractmethod
    def _make_room(self, pattern: PackedPattern, box: Box) -> None:
        """Refuse the pattern, or reserve the memory that it needs."""

    @abstractmethod
    def _place(self, pattern: PackedPattern, box: Box, mode: Mode) -> None: ...

    @abstractmethod
    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        """Bring these cells to life in a universe that is being set up."""

    def read(self, box: Box) -> Cells:
        """Return a rectangle of any size as a byte a cell."""
        parts = self._parts(box)
        require_array(box.width, box.height, "Read a smaller rectangle, or save to a file.")
        cells = np.empty((box.height, box.width), np.uint8)
        for part, source in parts:
            x, y = part.x - box.x, part.y - box.y
            cells[y : y + part.height, x : x + part.width] = self.bitmap(source).unpack()
        return cells

    @abstractmethod
    def _parts(self, box: Box) -> Iterable[tuple[Box, Box]]:
        """Refuse a box that does not fit, or cut it into bands. Each comes with where its cells are held."""

    @abstractmethod
    def bitmap(self, box: Box) -> Bitmap:
        """Return the packed cells of a box that crosses no edge, and is no larger than one band."""

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """Yield copies of all the live cells, each piece cut to its own."""

    def to_pattern(self) -> PlacedPattern:
        """Return a copy of the live cells, where they lie."""
        return PlacedPattern.of_pieces(self.pieces())

    @abstractmethod
    def cells_in(self, box: Box, most: int) -> PlacedPattern | None:
        """Return a copy of the live cells under a box, where they lie, or None if there are more than `most`.

        The box may cross a torus's seams, and the cells' positions then go on past them.
        """

    @abstractmethod
    def rest_from(self, x: int, y: int) -> tuple[int, int]:
        """Return the width and height from that cell to the far edges, or to the last live cells."""

    @abstractmethod
    def render(self, viewport: Viewport, out: Shades) -> None:
        """Fill a contiguous array of the viewport's shape, at a cost that follows what is in view."""

    @abstractmethod
    def snapshot(self, reusing: Snapshot | None = None) -> Snapshot:
        """Copy the cells where they are held, or raise TooLargeError. The reused one may be overwritten."""

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot. This is no edit: it is for searches that move along one history."""

    @abstractmethod
    def matches(self, snapshot: Snapshot) -> bool:
        """Tell whether the cells are the snapshot's. On the plane, they may have moved."""

    def bookmark(self) -> Bookmark:
        """Keep the cells cheaply on the host, with their origin and notes, or raise TooLargeError."""
        size, cells = self._bookmark()
        return Bookmark(size, Snapshot(self.generation, cells), self.origin, self.notes)

    def go_back(self, bookmark: Bookmark) -> None:
        with deferred_signals():
            self.edits += 1
            self._go_back(bookmark.snapshot)
            self.origin, self.notes = bookmark.origin, bookmark.notes

    @abstractmethod
    def _bookmark(self) -> tuple[int, Any]:
        """Return about how many bytes the cells take, and the cells in the form that `_go_back` takes."""

    def _go_back(self, snapshot: Snapshot) -> None:
        self.restore(snapshot)

    def export(self) -> Export:
        """Return what a format needs to write this generation. It is valid until the cells change."""
        facts = self.topology, self.rule, self.generation, self.notes
        return Export(*facts, cache(self.bounding_box), self.bitmap, self.render, self._runs, None)

    @abstractmethod
    def _runs(self, bounding_box: Box) -> Iterator[Runs]:
        """Yield the runs of live cells in reading order."""


def require_states(highest: int, rule: Rule, what: str = "The pattern") -> None:
    if highest >= rule.states:
        raise InputError(
            f"{what} has cells in state {highest}, but the rule {quote(rule)} has only {rule.states} states, "
            f"from 0 to {rule.states - 1}."
        )


def require_bookmark(size: int, has_room: bool = True) -> None:
    if size > (_LARGEST_BOOKMARK if has_room else _LARGEST_BOOKMARK_WITHOUT_ROOM):
        raise TooLargeError(f"A copy of the cells would take {describe_bytes(size)}.")
    require_host_memory("A copy of the cells", size, "")
