"""The plane as a quadtree, stepped by HashLife in leaps that double.

One leap would be no faster than all those that lead up to it, since they meet the same squares, and Ctrl-C
would leave nothing of it. A leap that is cut short changes no cell, and its results serve the next.
"""

from collections.abc import Callable

import numpy as np

from gpulife.backends.cpu.hashlife import stepping
from gpulife.backends.cpu.hashlife.hashing import RESULT, UNKNOWN
from gpulife.backends.cpu.hashlife.stepping import (
    BASE_GENERATIONS,
    CENTRE,
    CURSOR,
    FULL,
    JOB,
    LEVEL,
    NODE_COUNT,
    NODES,
    PLAN,
    SQUARE_COUNT,
    SQUARE_JOB,
    SQUARES,
    STAGE,
    TAKEN,
)
from gpulife.backends.cpu.hashlife.tables import Roots, Tables
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.tree_plane import TreePlane
from gpulife.cells.forest import LEAF_SIDE, Rows
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE
from gpulife.errors import TooLargeError, notices
from gpulife.rules.decision_tree import TreeShape
from gpulife.rules.rule import CircuitRule, LargerRule, Rule, TreeRule
from gpulife.system.resources import describe_bytes, require_host_memory

_WORK_BETWEEN_PAUSES = 1 << 17  # lookups, which take a hundredth of a second or so
_FIRST_LEAP = 64
_MOST_JOBS, _LAST_JOB = 1 << 14, UNKNOWN >> 2
_COLLECTIONS_TO_WARN = 3
_LEVELS_OF_PROGRESS = 200


class HashLife(TreePlane):
    name, depth = "cpu", BASE_GENERATIONS

    def __init__(self, rule: Rule, isa: InstructionSet, memory: int | None) -> None:
        self._rule, self._isa, self.device = rule, isa, isa.describe(1)
        self._tables = Tables(isa, memory, rule.layers)
        super().__init__(self._tables)
        self._state = np.zeros(len(stepping.STATE), np.int64)
        self._logic: CircuitRule | TreeShape
        if isinstance(rule, TreeRule):
            self._table, self._logic = rule.tree.table, rule.tree.shape
            self._state[stepping.TABLE] = self._table.ctypes.data
        else:
            assert not isinstance(rule, LargerRule)
            self._logic = rule
        self._scratch = np.zeros(stepping.scratch_words(rule.layers), np.uint32)
        self._frames: Rows = np.zeros((0, stepping.FRAME_WORDS), np.uint32)
        self._leap, self._jobs, self._last_job = _FIRST_LEAP, dict[tuple[int, int], int](), FULL
        self._under_way: tuple[int, int] | None = None  # a leap's first generation and its length
        self._has_warned = False

    @property
    def forest(self) -> Tables:
        return self._tables

    @property
    def updates(self) -> int:
        return int(self._state[stepping.GENERATIONS_STEPPED]) * LEAF_SIDE**2

    @property
    def progress(self) -> int:
        if not (under_way := self._under_way):
            return self.generation
        # A stage that takes time has half of its frame's share, and a batch has its part of the stage's.
        done, share, (level, top) = 0.0, 1.0, self._state[[LEVEL, stepping.TOP]].tolist()
        for at in range(top, max(level, top - _LEVELS_OF_PROGRESS) - 1, -1):
            frame = self._frames[at, :NODES].tolist()
            if FULL in (frame[JOB], frame[PLAN]):
                share /= 2 if frame[JOB] == FULL or frame[PLAN + 1] != CENTRE else 1
                done += share * frame[STAGE]
            if frame[SQUARE_JOB] == CENTRE or not frame[SQUARE_COUNT]:
                break
            first = frame[CURSOR if at == level else TAKEN]
            done += share * first / frame[SQUARE_COUNT]
            share *= max(0, frame[CURSOR] - first) / frame[SQUARE_COUNT]
        return under_way[0] + (under_way[1] * int(min(done, 0.999) * 2**30) >> 30)

    def _made(self, make: Callable[[], Quadtree]) -> Quadtree:
        """Call something that adds nodes. If they do not fit, collect the garbage and call it again."""
        try:
            return make()
        except TooLargeError:
            pass  # the error would keep the trees that were half made
        self.forest.collect([], shrinks=True)
        return make()

    def clear(self, generation: int, room: int = 0) -> None:
        self.forest.require_leaves(room * SIDE**2 // LEAF_SIDE**2)
        self._present, self._leap = (generation, Quadtree(self.forest)), _FIRST_LEAP

    def prepare(self, generations: int) -> None:
        if generations:
            compiled(stepping.generate_stepping, self._isa, self._logic)
            for table in self.forest.both:
                table.prepare()

    def step(self, generations: int) -> None:
        last = self.generation + generations
        while left := last - self.generation:
            if not self.tree.root:
                self._present = last, self.tree
                return
            # Results are remembered for even generations, so a flashing background is first brought to one.
            count = 1 if self.generation % self._rule.period else min(left, self._leap)
            is_quick = self._take_leap(count) == 1
            if count == self._leap:
                self._leap <<= max(2, count.bit_length() // 8) if is_quick else 1

    def _take_leap(self, generations: int) -> int:
        """Return how many pauses it had."""
        tree, forest, state = self._made(lambda: self._with_margins(generations)), self.forest, self._state
        advance = compiled(stepping.generate_stepping, self._isa, self._logic)
        top = self._plan(tree, generations)
        addresses = [table.address for table in forest.both]
        addresses += [array.ctypes.data for array in (state, self._frames, self._scratch)]
        pauses = 0
        try:
            self._under_way = self.generation, generations
            while state[LEVEL] <= tree.level or not top[CURSOR]:
                self.pause()
                for table in forest.both:
                    if table.room < stepping.MOST_NEW_ROWS and not forest.grow(table):
                        self._collect()
                for table in forest.both:
                    table.index(self.pause)
                advance(*addresses, _WORK_BETWEEN_PAUSES)
                pauses += 1
            margin, root = 1 << tree.level - 2, forest.node_table.rows[tree.root, RESULT]
            after = Quadtree(forest, root, tree.level - 1, tree.x + margin, tree.y + margin)
            self._present = self.generation + generations, after
        finally:
            self._under_way = None
        return pauses

    def _with_margins(self, generations: int) -> Quadtree:
        """Return the cells in a root whose middle half will hold them, even at the speed of light."""
        tree = self.tree.trimmed().padded().padded()
        while generations > 1 << tree.level - 3:
            tree = tree.padded()
        return tree

    def _plan(self, tree: Quadtree, generations: int) -> Rows:
        """Set up the frames and the state for a leap, and return the frame above the root's."""
        if len(self._jobs) > _MOST_JOBS:
            self._jobs.clear()
            if self._last_job > _LAST_JOB:
                self.forest.forget_results()
                self._last_job = FULL
        if len(self._frames) < tree.level + 2:
            shape = 2 * tree.level, stepping.FRAME_WORDS
            require_host_memory(
                f"A tree of {tree.level:,} levels", 4 * shape[0] * shape[1], "It is too deep."
            )
            self._frames = np.zeros(shape, np.uint32)
        frames = self._frames[: tree.level + 2]
        parity = self.generation % self._rule.period
        rest = generations
        frames[:, :NODES], frames[:, PLAN : PLAN + 2] = 0, CENTRE
        while rest:  # bit n of the count is the first stage at level n + 3
            bit = rest & -rest
            rest, level = rest - bit, bit.bit_length() + 2
            if (key := (generations - rest, parity)) not in self._jobs:
                self._last_job += 1
                self._jobs[key] = self._last_job
            frames[level, PLAN], frames[level + 1 :, PLAN + 1] = FULL, self._jobs[key]
        frames[-1, [SQUARE_JOB, SQUARE_COUNT, SQUARES]] = self._jobs[key], 1, tree.root
        self._state[: stepping.GENERATIONS_STEPPED] = (
            *[tree.level + 1] * 2,
            parity,
            generations % BASE_GENERATIONS,
        )
        top: Rows = frames[-1]
        return top

    def _collect(self) -> None:
        roots = Roots()
        for level in range(self._state[LEVEL], self._state[stepping.TOP] + 1):
            frame = self._frames[level]
            nodes, squares = frame[NODES:][: frame[NODE_COUNT]], frame[SQUARES:][: frame[SQUARE_COUNT]]
            results = self.forest.node_table.rows[squares, RESULT]
            roots += [(level, nodes), (level - 1, squares), (level - 2, results)]
        self.forest.collect(roots, self.pause)
        if self.forest.collections >= _COLLECTIONS_TO_WARN and not self._has_warned:
            self._has_warned = True
            notices.warning(
                "HashLife keeps filling the %s that it may use, which can slow it down. "
                "Allow it more with --memory or memory=.",
                describe_bytes(self.forest.memory),
            )
