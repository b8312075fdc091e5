"""The plane as a quadtree, stepped by HashLife in leaps that double.

One leap would be no faster than all those that lead up to it, since they meet the same squares, and Ctrl-C
would leave nothing of it. A leap that is cut short changes no cell, and its results serve the next.
"""

from collections.abc import Callable, Iterator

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
from gpulife.backends.engine import Pause, Stats, carry_on
from gpulife.backends.tree_cells import TreeCells
from gpulife.cells.bitmap import Mode
from gpulife.cells.forest import LEAF_SIDE, Rows
from gpulife.cells.geometry import Box
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.cells.tree_algebra import combined, tree_of_tiles, without
from gpulife.errors import TooLargeError, notices
from gpulife.rules.rule import ParityRules
from gpulife.system.resources import describe_bytes, require_host_memory

_WORK_BETWEEN_PAUSES = 1 << 17  # lookups, which take a hundredth of a second or so
_FIRST_LEAP = 64
_MOST_JOBS, _LAST_JOB = 1 << 14, UNKNOWN >> 2
_COLLECTIONS_TO_WARN = 3
_LEVELS_OF_PROGRESS = 200


class HashLife:
    name, algorithm, depth = "cpu", "hashlife", BASE_GENERATIONS

    def __init__(self, rules: ParityRules, isa: InstructionSet, memory: int | None) -> None:
        self._rules, self._isa, self.device = rules, isa, isa.describe(1)
        self.forest = Tables(isa, memory)
        self.pause: Pause = carry_on
        # One attribute, so that Ctrl-C cannot come between the cells and their generation.
        self._present = 0, Quadtree(self.forest)
        self._state = np.zeros(stepping.GENERATIONS_STEPPED + 1, np.int64)
        self._scratch = np.zeros(stepping.SCRATCH_WORDS, np.uint32)
        self._frames: Rows = np.zeros((0, stepping.FRAME_WORDS), np.uint32)
        self._leap, self._jobs, self._last_job = _FIRST_LEAP, dict[tuple[int, int], int](), FULL
        self._under_way: tuple[int, int] | None = None  # a leap's first generation and its length
        self._has_warned = False

    @property
    def generation(self) -> int:
        return self._present[0]

    @property
    def tree(self) -> Quadtree:
        return self._present[1]

    @property
    def cells(self) -> TreeCells:
        return TreeCells(self.tree)

    @property
    def tile_count(self) -> int:
        return self.tree.fewest_tiles()

    @property
    def area(self) -> int:
        return self.tile_count * SIDE**2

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

    def set_tree(self, make: Callable[[], Quadtree], generation: int) -> None:
        self._present = generation, self._made(lambda: make().copied_to(self.forest))

    def _made(self, make: Callable[[], Quadtree]) -> Quadtree:
        """Call something that adds nodes. If they do not fit, collect the garbage and call it again."""
        try:
            return make()
        except TooLargeError:
            pass  # the error would keep the trees that were half made
        self.forest.collect([], shrinks=True)
        return make()

    def reserve(self, count: int) -> None:
        """Equal tiles take no room, so nothing can be refused beforehand."""

    def add(self, tiles: Tiles, mode: Mode = "or") -> None:
        operation = "or" if mode == "replace" else mode
        self.set_tree(
            lambda: combined(self.tree, tree_of_tiles([tiles], self.forest), operation), self.generation
        )

    def erase(self, box: Box) -> None:
        self.set_tree(lambda: without(self.tree, box), self.generation)

    def clear(self, generation: int, room: int = 0) -> None:
        self.forest.require_leaves(room * SIDE**2 // LEAF_SIDE**2)
        self._present, self._leap = (generation, Quadtree(self.forest)), _FIRST_LEAP

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        return self.cells.tiles(box)

    def prepare(self, generations: int) -> None:
        if generations:
            compiled(stepping.generate_stepping, self._isa, self._rules)
            for table in self.forest.both:
                table.prepare()

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        before = self.tree
        self.step(1)
        try:
            now, kept = self.tree, self._made(lambda: combined(self.tree, before, "and")).population()
        except MemoryError:  # whoever takes over must step that generation again, to count its changes
            self._present = self.generation - 1, before
            raise
        return Stats(
            now.population(),
            self.cells.bounding_box(),
            now.population() - kept,
            before.population() - kept,
            0,
        )

    def step(self, generations: int) -> None:
        last = self.generation + generations
        while left := last - self.generation:
            if not self.tree.root:
                self._present = last, self.tree
                return
            # Results are remembered for even generations, so a flashing background is first brought to one.
            count = 1 if self.generation % len(self._rules) else min(left, self._leap)
            is_quick = self._take_leap(count) == 1
            if count == self._leap:
                self._leap <<= max(2, count.bit_length() // 8) if is_quick else 1

    def _take_leap(self, generations: int) -> int:
        """Return how many pauses it had."""
        tree, forest, state = self._made(lambda: self._with_margins(generations)), self.forest, self._state
        advance, top = (
            compiled(stepping.generate_stepping, self._isa, self._rules),
            self._plan(tree, generations),
        )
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
        frames, parity, rest = self._frames[: tree.level + 2], self.generation % len(self._rules), generations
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
