"""A bounded grid whose settled areas sleep. Every cell is still held, so only stepping and edits differ."""

from collections.abc import Iterator
from itertools import product

from gpulife.backends.engine import Stats
from gpulife.backends.sleeping import DEEPEST, REACH, GridTiles, TiledGridEngine
from gpulife.cells.geometry import Box, cut_at_seam
from gpulife.cells.topology import Grid
from gpulife.rules.rule import Rule
from gpulife.universes.dense import DenseUniverse

_MOST_EDITS = 1 << 16  # past this, waking every tile is quicker


class TiledUniverse(DenseUniverse):
    engine: TiledGridEngine

    def __init__(self, grid: Grid, rule: Rule, engine: TiledGridEngine) -> None:
        """The engine must be new."""
        super().__init__(grid, rule, engine)
        self._tiles: GridTiles | None = None
        # What has changed since tiles were last stepped, or None if anything may have.
        self._changed: list[Box] | None = []
        self._is_spare_the_parent = False

    @property
    def algorithm(self) -> str:
        return "tiled"

    @property
    def updates(self) -> int:
        return self._tiles.updates if self._tiles else 0

    def _note_change(self, box: Box) -> None:
        super()._note_change(box)
        self._is_spare_the_parent = False
        if self._changed is None or box == self.topology.box or len(self._changed) == _MOST_EDITS:
            self._changed = None
        else:
            self._changed.append(box)

    def _opened_tiles(self) -> GridTiles:
        self._tiles = self._tiles or self.engine.open_tiles()
        return self._tiles

    def _woken_tiles(self) -> GridTiles:
        tiles = self._opened_tiles()
        for box in [self.topology.box] if self._changed is None else self._changed:
            for part in self._within_reach_of(box):
                tiles.wake(part)
        self._changed = []
        return tiles

    def _within_reach_of(self, box: Box) -> Iterator[Box]:
        spans = []
        for axis, start, length in zip(self.topology.axes, box[:2], box[2:], strict=True):
            low, high = axis.clip(start - REACH, start + length + REACH)
            pieces = cut_at_seam(low, min(high - low, axis.length), axis.length)
            spans.append([(first % axis.length, count) for first, count in pieces if count])
        return (Box(x, y, width, height) for (x, width), (y, height) in product(*spans))

    def prepare(self, generations: int) -> None:
        self._opened_tiles()

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations)

    def step(self, generations: int = 1) -> None:
        last = self.generation + generations
        while left := last - self.generation:
            self._step_tiles(left)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        return self._step_tiles_with_stats()

    def _step_tiles(self, most: int) -> None:
        """Step at least one generation, and no more than take a moment."""
        tiles, depth = self._woken_tiles(), min(DEEPEST, most - 1 | 1)
        keeps_awake = depth == 1 and not self._is_spare_the_parent
        self._changed, self._is_spare_the_parent = None, False  # in case of Ctrl-C
        tiles.step(depth, 1 if keeps_awake else most // depth, keeps_awake)
        self._changed, self._is_spare_the_parent = [], depth == 1

    def _step_tiles_with_stats(self) -> Stats:
        self._step_tiles(1)
        return self.engine.cells.stats(self.engine.spare)
