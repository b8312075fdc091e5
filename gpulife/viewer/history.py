"""Undo, redo and going back in time, by replaying from snapshots within a budget of memory.

History is a tree. A branch is a stretch of generations with no edit in it, and each edit starts a new branch.
An edit is kept as the cells that it flipped, so flipping them again undoes it. A cell that changed state is
flipped twice: out of the old one, and into the new. To reach any other moment, the last snapshot before it is
restored, and the steps and edits since then are made again.
"""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from gpulife.backends.selection import Hardware
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.geometry import round_up
from gpulife.cells.topology import Topology
from gpulife.errors import InputError, TooLargeError
from gpulife.rules.rule import Rule
from gpulife.system.resources import describe_bytes, free_host_memory
from gpulife.universes.recipe import copy_of, open_universe
from gpulife.universes.universe import Bookmark, Universe

LARGEST_BUDGET, _SHARE_OF_FREE_MEMORY = 2 << 30, 4
MOST_UNDO_STEPS = 1000

_MOST_SNAPSHOTS = 32  # besides those without which something could not be reached at all
_STEPPING_PER_SNAPSHOT, _QUICK_REPLAY_SECONDS = 40, 0.1
_CELLS_COPIED_A_SECOND = 8e9  # a guess, until a copy has been timed
_BYTES_PER_LONE_CELL, _BYTES_PER_BRANCH = 400, 1000
_STRETCH_SECONDS = 0.25


class _Setting(NamedTuple):
    """What it takes to open a universe again. Only the present one is kept, since they are large."""

    topology: Topology
    rule: Rule
    hardware: Hardware
    input: str | None

    @classmethod
    def of(cls, universe: Universe) -> "_Setting":
        return cls(universe.topology, universe.rule, universe.hardware, universe.input)


@dataclass(frozen=True, eq=False)
class Beginning:
    """A soup, a file or an empty world, from which branches grow."""

    generation: int


class _Snapshot(NamedTuple):
    bookmark: Bookmark
    is_base: bool  # there was none before it to replay from


@dataclass(eq=False)
class _Branch:
    setting: _Setting
    start: int
    beginning: Beginning
    parent: "_Branch | None" = None  # which it leaves at `start`
    flipped: Sequence[PlacedPattern] = ()  # in turn. There are none if what changed was the rule
    snapshots: dict[int, _Snapshot] = field(default_factory=dict)

    def lineage(self) -> Iterator["_Branch"]:
        branch: _Branch | None = self
        while branch:
            yield branch
            branch = branch.parent

    @property
    def size(self) -> int:
        edit_size = (
            sum(
                min(each.width * each.height // 8, _BYTES_PER_LONE_CELL * each.population)
                for each in self.flipped
            )
            * self.setting.rule.layers
        )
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
        self.universe = universe
        self.budget = budget or min(LARGEST_BUDGET, free_host_memory()[0] // _SHARE_OF_FREE_MEMORY)
        self._undo = deque[_Moment](maxlen=MOST_UNDO_STEPS)
        self._redo = deque[_Moment](maxlen=MOST_UNDO_STEPS)
        self._gestures = deque[object](maxlen=2)  # two, so that a stroke on a running world is one step
        self._snapshot_seconds, self._snapshot_size, self._excuse = 0.0, 0, "The history ran out of room."
        self.forget()

    @property
    def beginning(self) -> Beginning:
        return self._branch.beginning

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    @property
    def _now(self) -> _Moment:
        return _Moment(self._branch, self.universe.generation)

    def forget(self) -> None:
        """Make the present the start. Call it if anything else has changed the universe."""
        self._undo.clear()
        self._redo.clear()
        self._gestures.clear()
        self._start_anew()

    def step(
        self, generations: int, gesture: object = None, stops: Callable[[], bool] | None = None
    ) -> float:
        """Step, and return the seconds that the stepping itself took. A long one ends if it `stops`."""
        self._begin(gesture, self._now)
        return self._step(generations, _STEPPING_PER_SNAPSHOT, stops)

    def exchange(self, old: PlacedPattern, new: PlacedPattern, gesture: object = None) -> None:
        """Kill some live cells, given with their states, and then bring some dead ones to life."""
        if not old.has_cells_of(new):
            self._edit(self._branch.setting, [each for each in (old, new) if each.width], gesture)

    def change_rule(self, rule: Rule) -> None:
        self._edit(self._branch.setting._replace(rule=rule), (), None)

    def refill(self, fill: Callable[[Universe], Universe]) -> bool:
        """Start again from what `fill` returns, given the universe. Tell whether that can be undone."""
        self._prepare_to_leave(1)
        here, self.universe = self._now, fill(self.universe)
        self._begin(None, here)
        self._start_anew()
        self._make_room()
        return bool(self._undo and self._route(here, None))

    def undo(self, progress: Progress) -> None:
        self._move(self._undo, self._redo, "undo", progress)

    def redo(self, progress: Progress) -> None:
        self._move(self._redo, self._undo, "redo", progress)

    def go_to(self, generation: int, progress: Progress) -> None:
        """Go back along the history that led here, or on from here. Edits at that generation are included."""
        branch = next((each for each in self._branch.lineage() if each.start <= generation), None)
        if branch is None:
            raise InputError(f"The history starts at generation {self.beginning.generation:,}.")
        if generation != self.universe.generation:
            here, stops = self._now, self._set_out_for(_Moment(branch, generation))
            self._begin(None, here)
            self._replay(stops, progress)

    def _begin(self, gesture: object, here: _Moment) -> bool:
        """Note where undo is to come back to, unless a gesture is going on. Tell whether it is a new step."""
        if is_new := gesture is None or gesture not in self._gestures:
            self._undo.append(here)
            self._redo.clear()
            self._gestures.append(gesture) if gesture else self._gestures.clear()
        return is_new

    def _start_anew(self) -> None:
        generation = self.universe.generation
        self._branch = _Branch(_Setting.of(self.universe), generation, Beginning(generation))
        self._replay_seconds = math.inf  # to come back here, if the cells were lost

    def _edit(self, setting: _Setting, flipped: Sequence[PlacedPattern], gesture: object) -> None:
        if math.isinf(self._replay_seconds):  # a soup or an empty world is free to keep until it is edited
            self._prepare_to_leave(1)
        here = self._now
        self._cross_to(_Branch(setting, here.generation, self.beginning, here.branch, flipped), flipped)
        if self._begin(gesture, here):
            self._make_room()

    def _cross_to(self, branch: _Branch, flipped: Sequence[PlacedPattern]) -> None:
        """Make or take back the edit that lies between the present branch and that one."""
        if flipped:
            with contextlib.ExitStack() as unless_whole:
                for cells in flipped:
                    (flip := partial(self.universe.place, cells, cells.x, cells.y, "xor"))()
                    unless_whole.callback(flip)
                unless_whole.pop_all()
        else:
            self.universe = copy_of(self.universe, branch.setting.rule)
        self._branch = branch

    def _move(self, source: deque[_Moment], other: deque[_Moment], word: str, progress: Progress) -> None:
        if not source:
            raise InputError(f"There is nothing to {word}.")
        here, target = self._now, source[-1]
        stops = [] if self._undid_edits_since(target) else self._set_out_for(target)
        self._gestures.clear()
        other.append(here)
        self._replay(stops, progress)
        if source and source[-1] == self._now:  # a replay that was given up can be tried again
            source.pop()

    def _undid_edits_since(self, target: _Moment) -> bool:
        """Take back the edits since the target, if nothing else lies between, and tell whether it did."""
        branch, generation = self._now
        while branch is not target.branch and branch.start == generation and branch.parent:
            branch = branch.parent
        if (branch, generation) != target:
            return False
        while self._branch is not branch and self._branch.parent:
            self._cross_to(self._branch.parent, self._branch.flipped[::-1])
        return True

    def _set_out_for(self, target: _Moment) -> list[_Moment]:
        """Go back to the snapshot that the way there starts from, if any, and return the stops after it."""
        route = self._route(target, self._now)
        if route is None:
            raise InputError(f"Generation {target.generation:,} was not kept. {self._excuse}")
        if route.bookmark:
            self._prepare_to_leave(_STEPPING_PER_SNAPSHOT)
            branch, universe = route.stops[0].branch, self.universe
            if (setting := branch.setting) != self._branch.setting:
                universe = open_universe(setting.topology, setting.rule, setting.hardware)
                universe.input = setting.input
            universe.go_back(route.bookmark)
            self.universe, self._branch, self._replay_seconds = universe, branch, 0
        return route.stops

    def _route(self, target: _Moment, here: _Moment | None) -> _Route | None:
        stops = [target]
        while True:
            branch, generation = stops[-1]
            kept = max((each for each in branch.snapshots if each <= generation), default=-1)
            if here and here.branch is branch and kept <= here.generation <= generation:
                return _Route(None, stops[::-1])
            if kept >= 0:
                return _Route(branch.snapshots[kept].bookmark, stops[::-1])
            if not branch.parent:
                return None
            stops.append(_Moment(branch.parent, branch.start))

    def _replay(self, stops: list[_Moment], progress: Progress) -> None:
        if not self._route(self._now, None):
            self._replay_seconds = math.inf
        is_near = False
        for branch, generation in stops:
            if branch is not self._branch:
                self._cross_to(branch, branch.flipped)
            universe, last = self.universe, stops[-1].generation
            while left := generation - universe.generation:
                if not progress(last):
                    return
                # Snapshots come closer together near the end, so that the next step back is quick.
                half = round_up((last - universe.generation + 1) // 2, universe.engine.depth)
                goal = universe.generation + (left if universe.leaps else min(left, half))
                self._step(goal - universe.generation, 2 if is_near else _STEPPING_PER_SNAPSHOT, lambda: True)
                is_near = universe.generation == goal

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
            branch, generation = here = self._now
            if generation not in branch.snapshots:
                branch.snapshots[generation] = _Snapshot(bookmark, is_base=not self._route(here, None))
            self._snapshot_size = bookmark.size
            self._make_room()
        self._snapshot_seconds = time.perf_counter() - start

    def _branches(self) -> set[_Branch]:
        found: set[_Branch] = set()
        for moment in (self._now, *self._undo, *self._redo):
            for branch in moment.branch.lineage():
                if branch in found:
                    break
                found.add(branch)
        return found

    def _total_size(self) -> int:
        return sum(each.size for each in self._branches())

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
