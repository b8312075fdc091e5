"""A bounded grid that is stepped densely while it is busy, and in tiles while it is quiet."""

import contextlib
import time
from typing import NamedTuple

import numpy as np

from gpulife.backends.engine import Stats
from gpulife.backends.sleeping import DEEPEST, REACH, TiledGridEngine
from gpulife.cells.bitmap import Words
from gpulife.cells.geometry import Box, round_up
from gpulife.cells.topology import Grid
from gpulife.errors import TooLargeError
from gpulife.rules.rule import Rule
from gpulife.universes.switching import WORK_OF_A_PASS, Switch
from gpulife.universes.tiled import TiledUniverse

_PATCHES, _PATCH_WIDTH, _PATCH_HEIGHT = 12, 2048, 64
_STRIDES = 0.7548777, 0.5698403  # steps of these fractions of its sides cover a square evenly


class _Sample(NamedTuple):
    generation: int
    patches: Words


class _Count(NamedTuple):
    """Dense generations: those so far, and the one from which more are being stepped, if any are."""

    generations: int
    since: int | None


class AutoUniverse(TiledUniverse):
    def __init__(self, grid: Grid, rule: Rule, engine: TiledGridEngine) -> None:
        super().__init__(grid, rule, engine)
        self._switch = Switch(self.area, engine.depth, engine.tile_costs)
        self._dense = _Count(0, None)
        self._work_before_sampling = 0  # it stays 0 while tiles are stepped
        self._horizon = 0  # the furthest generation that has been prepared for
        self._sample: _Sample | None = None
        self._samples = self._stretch = 0  # the second is the most generations of tiles between two timings

    @property
    def algorithm(self) -> str:
        return "tiled" if self._stretch else "dense"

    @property
    def updates(self) -> int:
        return super().updates + self.area * self._dense_generations()

    def _dense_generations(self) -> int:
        generations, since = self._dense
        return generations if since is None else generations + self.generation - since

    def _set_generation(self, generation: int) -> None:
        count = _Count(self._dense_generations(), None if self._dense.since is None else generation)
        super()._set_generation(generation)
        self._dense, self._sample = count, None

    def prepare(self, generations: int) -> None:
        self._horizon = max(self._horizon, self.generation + generations)
        if generations and self._dense.since is None:
            self._choose_after_edits(generations)
        if not self._stretch:
            self.engine.prepare(generations)

    def prepare_stats(self, generations: int) -> None:
        if not self._stretch:
            self.engine.prepare_stats(generations)

    def step(self, generations: int = 1) -> None:
        if generations < self._work_before_sampling:
            self._work_before_sampling -= generations + WORK_OF_A_PASS
            self.engine.step(generations)
        else:
            self._advance(generations, with_stats=False)

    def step_with_stats(self, generations: int) -> Stats:
        if generations < self._work_before_sampling:
            self._work_before_sampling -= generations + WORK_OF_A_PASS
            return self.engine.step_with_stats(generations)
        stats = self._advance(generations, with_stats=True)
        assert stats
        return stats

    def _advance(self, generations: int, with_stats: bool) -> Stats | None:
        last, stats = self.generation + generations, None
        while left := last - self.generation:
            if self._dense.since is None:
                self._choose_after_edits(left)
            if self._stretch:
                stats = self._advance_tiles(left, with_stats)
            else:
                stats = self._advance_densely(
                    left, with_stats, is_a_remnant=left < min(generations, self.engine.depth)
                )
        return stats

    def _choose_after_edits(self, generations: int) -> None:
        """Choose for a new grid, or for one whose tiles are being stepped."""
        if self._stretch and self._changed == []:
            return
        boxes = [self.topology.box] if self._changed is None else self._changed
        share = sum((box.width + 2 * REACH) * (box.height + 2 * REACH) for box in boxes) / self.area
        if self._stretch:
            if self._switch.saving(share) <= 0:
                self._go_dense()
        elif not (self._switch.favours_tiles_at_first(share, generations) and self._go_to_tiles(share)):
            self._go_dense()

    def _go_dense(self) -> None:
        # In this order, so that Ctrl-C cannot let a dense step pass unnoticed by the tiles.
        self._changed, self._is_spare_the_parent = None, False
        self._dense, self._stretch = _Count(self._dense_generations(), self.generation), 0
        self._work_before_sampling = self._switch.wait()

    def _go_to_tiles(self, share: float) -> bool:
        with contextlib.suppress(TooLargeError):
            self._woken_tiles()
            self._switch.start_tiles(share)
            self._work_before_sampling, self._stretch = 0, DEEPEST
            self._dense = _Count(self._dense_generations(), None)
        return bool(self._stretch)

    def _advance_tiles(self, left: int, with_stats: bool) -> Stats | None:
        first, start, stats = self.generation, time.perf_counter(), None
        if with_stats and left == 1:
            stats = self._step_tiles_with_stats()
        else:
            self._step_tiles(min(left - with_stats, self._stretch))
        stepped = self.generation - first
        self._stretch = max(self._stretch, round_up(2 * stepped, DEEPEST))
        work = self._switch.work(left) - self._switch.work(left - stepped) or self._switch.work(stepped)
        if not self._switch.keeps_tiles(work, time.perf_counter() - start):
            self._go_dense()
        return stats

    def _advance_densely(self, left: int, with_stats: bool, is_a_remnant: bool) -> Stats | None:
        """Step up to the next sample, or through the one pass that a sample spans."""
        if self._work_before_sampling <= 0 and not self._sample:
            if self._switch.may_favour_tiles(left, self._generations_prepared()):
                self._sample = _Sample(self.generation, self._patches())
            else:
                self._work_before_sampling = self._switch.wait()
        generations = min(left, round_up(max(1, self._work_before_sampling), self.engine.depth))
        start, stats = time.perf_counter(), None
        if with_stats and generations == left:
            stats = self.engine.step_with_stats(generations)
        else:
            self.engine.step(generations)
        if not is_a_remnant:  # which would say little of the steps that are being asked for
            self._switch.note_dense(generations, time.perf_counter() - start)
        self._work_before_sampling -= generations
        if self._sample and (self.generation - self._sample.generation) % 2 == 0:
            self._choose_by(self._sample, left - generations)
        return stats

    def _choose_by(self, sample: _Sample, generations: int) -> None:
        # A word by 64 rows is about a tile and its halo.
        share = float((self._patches() != sample.patches).any(axis=1).mean())
        self._sample, self._samples = None, self._samples + 1
        self._changed = None  # as it already is, unless Ctrl-C has cut a change to tiles short
        is_favoured = self._switch.favours_tiles(share, generations, self._generations_prepared())
        if not (is_favoured and self._go_to_tiles(share)):
            self._work_before_sampling = self._switch.wait()

    def _generations_prepared(self) -> int:
        return max(0, self._horizon - self.generation)

    def _patches(self) -> Words:
        """Read some rectangles that are spread over the grid, and that differ from sample to sample."""
        grid = self.topology
        width, height = min(_PATCH_WIDTH, grid.width), min(_PATCH_HEIGHT, grid.height)
        count = min(_PATCHES, self.area // (width * height))
        numbers = np.arange(self._samples * count, (self._samples + 1) * count)
        corners = numbers[:, None] * _STRIDES % 1 * (grid.width - width, grid.height - height)
        boxes = (Box(x // 64 * 64, y, width, height) for x, y in corners.astype(np.int64).tolist())
        return np.stack([self.bitmap(box).words for box in boxes])
