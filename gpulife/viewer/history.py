"""Undo, redo and going back in time, by replaying from snapshots within a budget of memory.

History is a tree. A branch is a stretch of generations with no edit in it, and each edit starts a new branch.
An edit is kept as the cells that it flipped, so flipping them again undoes it. To reach any other moment, the
last snapshot before it is restored, and the steps and edits since then are made again.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.geometry import round_up
from gpulife.errors import InputError, TooLargeError
from gpulife.system.resources import describe_bytes, free_host_memory
from gpulife.universes.universe import Bookmark, Universe

LARGEST_BUDGET, _SHARE_OF_FREE_MEMORY = 2 << 30, 4
MOST_UNDO_STEPS = 1000

_MOST_SNAPSHOTS = 32  # besides those without which something could not be reached at all
_STEPPING_PER_SNAPSHOT, _QUICK_REPLAY_SECONDS = 40, 0.1
_CELLS_COPIED_A_SECOND = 8e9  # a guess, until a copy has been timed
_BYTES_PER_LONE_CELL, _BYTES_PER_BRANCH = 400, 1000
_STRETCH_SECONDS = 0.25


@dataclass(eq=False)
class _Holder:
    """A universe, and the branch that its cells are on. Another rule or grid takes another universe."""

    universe: Universe
    branch: "_Branch" = field(init=False)
    size: int = 0  # in bytes, as of when it was last left

    @property
    def moment(self) -> "_Moment":
        return _Moment(self.branch, self.universe.generation)


@dataclass(frozen=True, eq=False)
class Beginning:
    """A soup, a file or an empty world, from which branches grow."""

    generation: int


class _Snapshot(NamedTuple):
    bookmark: Bookmark
    is_base: bool  # there was none before it to replay from


@dataclass(eq=False)
class _Branch:
    holder: _Holder
    start: int
    beginning: Beginning
    parent: "_Branch | None" = None  # which it leaves at `start`
    flipped: PlacedPattern | None = None  # None if it cannot be made from its parent
    snapshots: dict[int, _Snapshot] = field(default_factory=dict)

    def lineage(self) -> Iterator["_Branch"]:
        branch: _Branch | None = self
        while branch:
            yield branch
            branch = branch.parent

    @property
    def size(self) -> int:
        edit = self.flipped
        edit_size = min(edit.width * edit.height // 8, _BYTES_PER_LONE_CELL * edit.population) if edit else 0
        return _BYTES_PER_BRANCH + edit_size + sum(each.bookmark.size for each in self.snapshots.values())


class _Moment(NamedTuple):
    branch: _Branch
    generation: int


class _Route(NamedTuple):
    bookmark: Bookmark | None  # None to go on from the cells as they are
    stops: list[_Moment]  # the last generation on each branch, in order


# It is told how far a long replay has come, and answers whether to go on.
Progress = Callable[[int], bool]


class History:
    """All changes to the universe go through it. What cannot be done raises InputError, and changes nothing.

    Consecutive changes with the same `gesture`, such as a run or a stroke, are undone together.
    """

    def __init__(self, universe: Universe, budget: int | None = None) -> None:
        self.budget = budget or min(LARGEST_BUDGET, free_host_memory()[0] // _SHARE_OF_FREE_MEMORY)
        self._holder = _Holder(universe)
        self._undo, self._redo = (
            deque[_Moment](maxlen=MOST_UNDO_STEPS),
            deque[_Moment](maxlen=MOST_UNDO_STEPS),
        )
        self._gestures = deque[object](maxlen=2)  # two, so that a stroke on a running world is one step
        self._snapshot_seconds, self._snapshot_size, self._excuse = 0.0, 0, ""
        self.forget()

    @property
    def universe(self) -> Universe:
        return self._holder.universe

    @property
    def beginning(self) -> Beginning:
        return self._holder.branch.beginning

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def forget(self) -> None:
        """Make the present the start. Call it if anything else has changed the universe."""
        self._undo.clear()
        self._redo.clear()
        self._gestures.clear()
        self._start_branch(self._holder, None)

    def step(
        self, generations: int, gesture: object = None, stops: Callable[[], bool] | None = None
    ) -> float:
        """Step, and return the seconds that the stepping itself took. A long one ends if it `stops`."""
        self._begin(gesture)
        return self._step(generations, _STEPPING_PER_SNAPSHOT, stops)

    def flip(self, cells: PlacedPattern, gesture: object = None) -> None:
        if cells.width:
            here = self._holder.moment
            self.universe.place(cells, cells.x, cells.y, "xor")
            self._holder.branch = _Branch(self._holder, here.generation, self.beginning, here.branch, cells)
            if self._begin(gesture, here):
                self._make_room()

    def refill(self, fill: Callable[[Universe], None]) -> bool:
        """Start again from whatever `fill` puts in the universe, and tell whether that can be undone."""
        self._prepare_to_leave(1)
        here = self._holder.moment
        fill(self.universe)
        self._begin(None, here)
        self._start_branch(self._holder, None)
        return self._can_return()

    def replace(self, universe: Universe, continues: bool = False) -> bool:
        """Change to another universe, which may carry on from this one. Tell whether that can be undone."""
        here = self._holder.moment
        self._begin(None)
        self._switch_to(holder := _Holder(universe))
        self._start_branch(holder, here.branch if continues else None)
        return self._can_return()

    def undo(self, progress: Progress) -> None:
        self._move(self._undo, self._redo, "undo", progress)

    def redo(self, progress: Progress) -> None:
        self._move(self._redo, self._undo, "redo", progress)

    def go_to(self, generation: int, progress: Progress) -> None:
        """Go back along the history that led here, or on from here. Edits at that generation are included."""
        here = self._holder.moment
        branch = next((each for each in here.branch.lineage() if each.start <= generation), None)
        if branch is None:
            raise InputError(f"The history starts at generation {self.beginning.generation:,}.")
        if generation != here.generation:
            route = self._planned(_Moment(branch, generation))
            self._begin(None)
            self._follow(route, progress)

    def _begin(self, gesture: object, here: _Moment | None = None) -> bool:
        """Note where undo is to come back to, unless a gesture is going on. Tell whether it is a new step."""
        if is_new := gesture is None or gesture not in self._gestures:
            self._undo.append(here or self._holder.moment)
            self._redo.clear()
            self._gestures.append(gesture) if gesture else self._gestures.clear()
        return is_new

    def _start_branch(self, holder: _Holder, parent: _Branch | None) -> None:
        generation = holder.universe.generation
        holder.branch = _Branch(
            holder, generation, parent.beginning if parent else Beginning(generation), parent
        )
        self._replay_seconds = math.inf  # to come back here, if the cells were lost

    def _switch_to(self, holder: _Holder) -> None:
        if holder is not self._holder:
            self._holder.size, self._holder = self.universe.memory_held(), holder
            self._snapshot_seconds, self._snapshot_size = 0, 0

    def _can_return(self) -> bool:
        self._make_room()
        if not self._undo:
            return False
        last = self._undo[-1]
        return last.branch.holder is not self._holder or bool(self._route(last, None))

    def _move(self, source: deque[_Moment], other: deque[_Moment], word: str, progress: Progress) -> None:
        if not source:
            raise InputError(f"There is nothing to {word}.")
        here, target = self._holder.moment, source[-1]
        route = None if self._unflipped_to(target) else self._planned(target)
        self._gestures.clear()
        other.append(here)
        if route:
            self._follow(route, progress)
        if source and source[-1] == self._holder.moment:  # a replay that was given up can be tried again
            source.pop()

    def _unflipped_to(self, target: _Moment) -> bool:
        """Take back the edits since the target, if nothing else lies between, and tell whether it did."""
        edits, (branch, generation) = [], self._holder.moment
        while branch is not target.branch and branch.start == generation and branch.flipped and branch.parent:
            edits.append(branch.flipped)
            branch = branch.parent
        if (branch, generation) != target:
            return False
        for cells in edits:
            self.universe.place(cells, cells.x, cells.y, "xor")
        self._holder.branch = branch
        self._note_base()
        return True

    def _planned(self, target: _Moment) -> _Route:
        route = self._route(target, target.branch.holder.moment)
        if route is None:
            raise InputError(f"Generation {target.generation:,} was not kept. {self._excuse}")
        if route.bookmark and target.branch.holder is self._holder:
            self._prepare_to_leave(_STEPPING_PER_SNAPSHOT)
        return route

    def _route(self, target: _Moment, here: _Moment | None) -> _Route | None:
        stops = [target]
        while True:
            branch, generation = stops[-1]
            kept = max((each for each in branch.snapshots if each <= generation), default=-1)
            if here and here.branch is branch and kept <= here.generation <= generation:
                return _Route(None, stops[::-1])
            if kept >= 0:
                return _Route(branch.snapshots[kept].bookmark, stops[::-1])
            if not (branch.flipped and branch.parent):
                return None
            stops.append(_Moment(branch.parent, branch.start))

    def _follow(self, route: _Route, progress: Progress) -> None:
        self._switch_to(holder := route.stops[0].branch.holder)
        if route.bookmark:
            route.bookmark.restore()
            holder.branch, self._replay_seconds = route.stops[0].branch, 0
        self._note_base()
        last, is_near = route.stops[-1].generation, False
        for branch, generation in route.stops:
            if branch is not holder.branch and (cells := branch.flipped):
                self.universe.place(cells, cells.x, cells.y, "xor")
                holder.branch = branch
            while left := generation - self.universe.generation:
                if not progress(last):
                    return
                # Snapshots come closer together near the end, so that the next step back is quick.
                half = round_up((last - self.universe.generation + 1) // 2, self.universe.engine.depth)
                goal = self.universe.generation + (left if self.universe.leaps else min(left, half))
                self._step(
                    goal - self.universe.generation, 2 if is_near else _STEPPING_PER_SNAPSHOT, lambda: True
                )
                is_near = self.universe.generation == goal

    def _note_base(self) -> None:
        if not self._route(self._holder.moment, None):
            self._replay_seconds = math.inf

    def _step(self, generations: int, stepping_per_snapshot: int, stops: Callable[[], bool] | None) -> float:
        self._prepare_to_leave(stepping_per_snapshot)
        self.universe.prepare(generations)
        start = time.perf_counter()
        if stops:
            self.universe.step_unless(
                generations, lambda: time.perf_counter() > start + _STRETCH_SECONDS and stops()
            )
        else:
            self.universe.step(generations)
        self._replay_seconds += (seconds := time.perf_counter() - start)
        return seconds

    def _prepare_to_leave(self, stepping_per_snapshot: int) -> None:
        """Take a snapshot, if replaying to here would take that many times as long."""
        area = self.universe.area if self.universe.topology.bounds else 0
        cost = max(self._snapshot_seconds, area / _CELLS_COPIED_A_SECOND)
        if self._replay_seconds <= max(_QUICK_REPLAY_SECONDS, stepping_per_snapshot * cost):
            return
        start, self._replay_seconds = time.perf_counter(), 0
        while self._total_size() + self._snapshot_size > self.budget and self._thin_out():
            pass
        try:
            bookmark = self.universe.bookmark()
            if bookmark.size > self.budget // 2:
                raise TooLargeError(f"A copy of the cells would take {describe_bytes(bookmark.size)}.")
        except TooLargeError as error:
            self._excuse = str(error)
        else:
            branch, generation = here = self._holder.moment
            if generation not in branch.snapshots:
                branch.snapshots[generation] = _Snapshot(bookmark, is_base=not self._route(here, None))
            self._snapshot_size = bookmark.size
            self._make_room()
        self._snapshot_seconds = time.perf_counter() - start

    def _branches(self) -> set[_Branch]:
        found: set[_Branch] = set()
        for moment in (self._holder.moment, *self._undo, *self._redo):
            for branch in moment.branch.lineage():
                if branch in found:
                    break
                found.add(branch)
        return found

    def _total_size(self) -> int:
        branches = self._branches()
        others = {each.holder for each in branches} - {self._holder}
        return sum(each.size for each in branches) + sum(each.size for each in others)

    def _make_room(self) -> None:
        """Give up spare snapshots first, then the oldest steps of undo, and last the start itself."""
        while len(self._spare_snapshots()) > _MOST_SNAPSHOTS:
            self._thin_out()
        while self._total_size() > self.budget:
            if self._thin_out():
                continue
            if self._undo:
                self._undo.popleft()
            elif self._redo:
                self._redo.popleft()
            else:
                return self.forget()

    def _spare_snapshots(self) -> list[_Moment]:
        return [
            _Moment(branch, generation)
            for branch in self._branches()
            for generation, snapshot in branch.snapshots.items()
            if not snapshot.is_base
        ]

    def _thin_out(self) -> bool:
        """Drop the spare snapshot that saves the least stepping for its distance from now, if any."""

        def worth(moment: _Moment) -> Fraction:
            branch, generation = moment
            before = max((each for each in branch.snapshots if each < generation), default=branch.start)
            return Fraction(generation - before, 1 + abs(self.universe.generation - generation))

        if least := min(self._spare_snapshots(), key=worth, default=None):
            del least.branch.snapshots[least.generation]
        return bool(least)
