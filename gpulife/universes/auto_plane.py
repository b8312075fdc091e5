"""The infinite plane, in tiles while it is chaotic and as a tree while it is regular."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from gpulife.backends.engine import PlaneEngine, Stats, TreeEngine, carry_on
from gpulife.backends.tree_cells import TreeCells
from gpulife.cells.bitmap import Mode
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.soup import Soup
from gpulife.cells.tiles import Tiles
from gpulife.cells.topology import Plane
from gpulife.cells.tree_algebra import tree_of_tiles
from gpulife.errors import TooLargeError
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import Rule
from gpulife.system.signals import deferred_signals
from gpulife.universes.hashlife import HashLifeUniverse
from gpulife.universes.racing import Race

Result = TypeVar("Result")

_TILES_PER_FEWEST = 6  # about, in real patterns
_GENERATIONS_TO_FALL_ASLEEP, _SECONDS_OF_TIMING = 16, 0.02


class _Overtaken(Exception):
    """It ends a step, so that the other algorithm can take over."""


class AutoPlaneUniverse(HashLifeUniverse):
    def __init__(
        self, plane: Plane, rule: Rule, tiles: PlaneEngine, open_tree: Callable[[], TreeEngine]
    ) -> None:
        super().__init__(plane, rule, tiles, None)
        self._tiles, self._open_tree = tiles, open_tree
        self._race = Race()
        self._horizon = 0  # the furthest generation that has been prepared for
        self._noted_at, self._noted_generation = 0.0, 0
        self._size: int | None = None  # about how many tiles the tree was, when it was last measured

    @property
    def updates(self) -> int:
        return self._tiles.updates + (self._tree_engine.updates if self._tree_engine else 0)

    def _opened_tree(self) -> TreeEngine:
        """Return HashLife's engine. It is kept while the cells are in tiles, for the sake of its results."""
        self._tree_engine = self._tree_engine or self._open_tree()
        return self._tree_engine

    def _on_tree(self) -> TreeEngine:
        if self.engine is not (tree := self._opened_tree()):
            tree.clear(self.generation)
            tree.set_tree(lambda: tree_of_tiles(self._tiles.tiles(), tree.forest), self.generation)
            self.engine, self._size = tree, None
            self._tiles.clear(0)
        return tree

    def _copy_to_tiles(self) -> bool:
        """Tell whether they had room."""
        if not self.topology.holds(self.bounding_box() or Box(0, 0, 0, 0), self.generation):
            return False
        with contextlib.suppress(MemoryError):
            batches = list(self.engine.tiles())
            self._tiles.clear(self.generation, room=sum(map(len, batches)))
            for tiles in batches:
                self._tiles.add(tiles)
            return True
        self._tiles.clear(0)
        return False

    def _fill(self, soup: Soup, generation: int) -> None:
        with deferred_signals():
            self._tiles.clear(generation, room=self._room_for(soup))  # a refusal changes nothing
            self.engine, self._race, self._horizon = self._tiles, Race(), 0
        super()._fill(soup, generation)

    def place(self, pattern: PackedPattern, x: int, y: int, mode: Mode = "replace") -> None:
        try:
            return super().place(pattern, x, y, mode)
        except TooLargeError:
            box = Box(x, y, pattern.width, pattern.height)
            if not (self.tree and self.topology.holds(box, self.generation) and self._copy_to_tiles()):
                raise
        self.engine = self._tiles
        self._make_room_in_tiles(pattern, box)
        self.edits += 1
        return self._place(pattern, box, mode)

    def render(self, viewport: Viewport, out: Shades) -> None:
        cells = Box(*(viewport.cells_per_block * each for each in viewport.blocks))
        if self.tree or self.topology.clipped(cells) == cells:
            super().render(viewport, out)
        else:  # the tiles' numbers have 64 bits
            TreeCells(tree_of_tiles(self._tiles.tiles(), Forest())).render(viewport, out)

    def prepare(self, generations: int) -> None:
        self._horizon = max(self._horizon, self.generation + generations)
        super().prepare(generations)

    def step(self, generations: int = 1) -> None:
        self._raced(generations, lambda left: self.engine.step(left))

    def step_with_stats(self, generations: int) -> Stats:
        return self._raced(generations, lambda left: self.engine.step_with_stats(left))

    # A search for a cycle spends more on these than on stepping, so they count in the race.
    def stats(self) -> Stats:
        with self._timed():
            return super().stats()

    def tiles(self) -> Tiles:
        with self._timed():
            return super().tiles()

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._race.note(time.perf_counter() - start, 0)

    def _raced(self, generations: int, step: Callable[[int], Result]) -> Result:
        last = self.generation + generations

        def pause() -> None:
            self._note()
            self._pause()
            if self._race.is_lap_over and self._is_overtaken(max(last, self._horizon) - self.progress):
                raise _Overtaken
            self._noted_at = time.perf_counter()

        while True:
            engine, self._noted_at, self._noted_generation = self.engine, time.perf_counter(), self.generation
            try:
                engine.pause = pause
                return step(last - self.generation)
            except _Overtaken:
                self._change_algorithm()
            except TooLargeError:
                if not (self.tree and self._change_algorithm()):
                    raise
                self._race.lose(time.perf_counter() - self._noted_at, last)
            finally:
                engine.pause = carry_on
                if engine is self.engine:
                    self._note()

    def _note(self) -> None:
        now, generation = time.perf_counter(), self.progress
        self._race.note(now - self._noted_at, generation - self._noted_generation)
        self._noted_at, self._noted_generation = now, generation

    def _is_overtaken(self, generations_left: int) -> bool:
        if not (tree := self.tree):
            return self._race.favours_the_tree(generations_left, self._tiles.tile_count)
        if self._size is None or self._race.wants_tiles_timed(self._size):
            self._size = _TILES_PER_FEWEST * tree.fewest_tiles()
            if self._race.wants_tiles_timed(self._size):
                self._time_tiles()
        if self._race.keeps_the_tree(generations_left):
            return False
        return self._race.can_afford_moving(_TILES_PER_FEWEST * tree.fewest_tiles())

    def _time_tiles(self) -> None:
        """Step a copy for a moment, since the pattern may have changed since they last had it."""
        seconds, generations, tiles, began = 0.0, 0, self._tiles, time.perf_counter()
        with contextlib.suppress(MemoryError):
            if self._copy_to_tiles():
                tiles.step(count := _GENERATIONS_TO_FALL_ASLEEP)
                start = time.perf_counter()
                while (seconds := time.perf_counter() - start) < _SECONDS_OF_TIMING and count < 1 << 60:
                    tiles.step(count)
                    generations, count = generations + count, 2 * count
        tiles.clear(0)
        self._race.time_tiles(seconds, generations)
        self._race.lose(time.perf_counter() - began)

    def _change_algorithm(self) -> bool:
        """Tell whether the other one had room for the cells."""
        if not self.tree:
            self._opened_tree().prepare(1)  # compiling is done once, and so is no part of the race
        start, given_up, before = time.perf_counter(), self._noted_generation - self.generation, self.engine
        if not self.tree:
            with contextlib.suppress(MemoryError):
                self._on_tree()
        elif self._copy_to_tiles():
            self.engine = self._tiles
        self._race.lose(time.perf_counter() - start, given_up)
        if self.engine is before:
            self._race.note_lack_of_room(in_tiles=bool(self.tree))
        self._noted_at, self._noted_generation = time.perf_counter(), self.generation
        return self.engine is not before
