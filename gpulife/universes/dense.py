"""A bounded grid of which every cell is held. Rectangles may cross a torus's seams."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from gpulife.backends.engine import CountsStates, GridCells, GridEngine, Stats
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.geometry import Box, bands, cut_at_seam, enclosing, shape_in_blocks
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.run_lengths import Runs
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid, require_straight
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import Rule
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import NO_SOUP, Snapshot, Universe, require_bookmark

CELLS_OF_RUNS_AT_A_TIME = 1 << 21  # a soup's runs take some 20 bytes a cell
_SHARE_COPIED_IN_BANDS = 16  # one cell in so many


class DenseUniverse(Universe):
    topology: Grid
    engine: GridEngine

    def __init__(self, grid: Grid, rule: Rule, engine: GridEngine) -> None:
        super().__init__(rule)
        self.topology, self.engine = grid, engine
        # Until the engine steps on from `_set_at`, the cells outside `_edited` are that soup's.
        self._soup, self._set_at, self._earlier_updates = NO_SOUP, 0, 0
        self._edited: Box | None = None

    @property
    def algorithm(self) -> str:
        return "dense"

    @property
    def area(self) -> int:
        return self.topology.width * self.topology.height

    @property
    def updates(self) -> int:
        return self._earlier_updates + self.area * (self.generation - self._set_at)

    def prepare_stats(self, generations: int) -> None:
        self.engine.prepare_stats(generations)

    def step_with_stats(self, generations: int) -> Stats:
        return self.engine.step_with_stats(generations)

    def stats(self) -> Stats:
        return self.engine.cells.stats()

    def population(self) -> int:
        return self.engine.cells.population()

    def bounding_box(self) -> Box | None:
        return self.engine.cells.bounding_box()

    def _state_counts(self) -> list[int]:
        if isinstance(cells := self.engine.cells, CountsStates):
            return list(map(int, cells.state_counts()))
        counts = np.zeros(MOST_STATES, np.int64)
        for band in bands(self.topology.box):
            found = self.bitmap(band).state_counts()
            counts[: len(found)] += found
        return list(map(int, counts))

    def _block_counts(self, frame: Box, side: int) -> Numbers:
        counts = np.zeros(shape_in_blocks(frame, side), np.int64)
        self.engine.cells.count_in_blocks(frame, side, counts)
        return counts

    def _distance(self, other: "DenseUniverse") -> int:
        if self.engine.cells.is_laid_out_like(other.engine.cells):
            stats = self.engine.cells.stats(other.engine.cells)
            if not stats.higher_layers_differ:
                return stats.births + stats.deaths
        return sum(
            self.bitmap(band).differences(other.bitmap(band)).population()
            for band in bands(self.topology.box)
        )

    def take_cells(self, other: "DenseUniverse") -> None:
        box = None if other.is_untouched else other.bounding_box()
        # Writing only a small pattern's box leaves the other pages untouched, and the other tiles asleep.
        is_large = box and box.width * box.height > self.area // _SHARE_COPIED_IN_BANDS
        if is_large and self.engine.cells.is_laid_out_like(other.engine.cells):
            self.restore(Snapshot(other.generation, other.engine.cells))
        else:
            self._set_generation(other.generation)
            self.add(map(other.bitmap, bands(box)) if box else ())

    def _set_generation(self, generation: int) -> None:
        self._earlier_updates, self._set_at = self.updates, generation
        self.engine.set_generation(generation)

    def _fill(self, soup: Soup, generation: int) -> None:
        if not (soup == NO_SOUP and self.is_untouched):
            self._note_change(self.topology.box)  # in case of Ctrl-C
            self.engine.cells.fill(soup)
        self._set_generation(generation)
        self._soup, self._edited = soup, None

    @property
    def is_untouched(self) -> bool:
        """Whether it is known to be empty. Then a huge grid's pages need not be touched to clear them."""
        return (self._soup, self._set_at, self._edited) == (NO_SOUP, self.generation, None)

    def _make_room(self, pattern: PackedPattern, box: Box) -> None:
        self._parts(box, "pattern")

    def _place(self, pattern: PackedPattern, box: Box, mode: Mode) -> None:
        if mode == "replace" and not self.is_untouched:
            for _, on_grid in self._parts(box):
                self._write(Bitmap.empty(on_grid), mode="replace")
        # The boxes of a pattern's pieces may overlap, so one must not clear what another has written.
        self._blend(pattern.bitmaps_at(box.x, box.y), "or" if mode == "replace" else mode)

    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        self._blend(bitmaps, "or")

    def _blend(self, bitmaps: Iterable[Bitmap], mode: Mode) -> None:
        for bitmap in bitmaps:
            for part, on_grid in self._parts(bitmap.box):
                self._write(bitmap.crop(part).at(on_grid), mode=mode)

    def _write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        self._note_change(bitmap.box)
        self.engine.cells.write(bitmap, mode=mode)

    def edit(self, box: Box, write: Callable[[Box, Box], None]) -> None:
        """Place a pattern that the caller writes to the engine itself, given each band and where it goes."""
        parts = self._parts(box, "pattern")
        self.edits += 1
        for part, on_grid in parts:
            self._note_change(on_grid)
            write(part, on_grid)

    def _note_change(self, box: Box) -> None:
        """Call it before the cells under the box change in any way but by stepping."""
        self._edited = enclosing([self._edited, box])

    def _parts(self, box: Box, what: str = "rectangle") -> Iterable[tuple[Box, Box]]:
        require_straight(grid := self.topology, box, what)
        across, down = cut_at_seam(box.x, box.width, grid.width), cut_at_seam(box.y, box.height, grid.height)
        return (
            (part, part._replace(x=part.x % grid.width, y=part.y % grid.height))
            for (y, height), (x, width) in product(down, across)
            for part in bands(Box(x, y, width, height))
        )

    def bitmap(self, box: Box) -> Bitmap:
        return self.engine.cells.read(box)

    def pieces(self) -> Iterator[Piece]:
        if box := self.bounding_box():
            for band in bands(box):
                yield from self.bitmap(band).trimmed()

    def cells_in(self, box: Box, most: int) -> PlacedPattern | None:
        pieces = []
        for part, on_grid in self._parts(box):
            bitmap = self.bitmap(on_grid).at(part)
            if (most := most - bitmap.population()) < 0:
                return None
            pieces += bitmap.trimmed()
        return PlacedPattern.of_pieces(pieces)

    def rest_from(self, x: int, y: int) -> tuple[int, int]:
        grid = self.topology
        return grid.width - x % grid.width, grid.height - y % grid.height

    def render(self, viewport: Viewport, out: Shades) -> None:
        self.engine.cells.render(viewport, out)

    def snapshot(self, reusing: Snapshot | None = None) -> Snapshot:
        if reusing is None:
            return Snapshot(self.generation, self.engine.cells.copy())
        cells: GridCells = reusing.cells
        cells.copy_from(self.engine.cells)
        return Snapshot(self.generation, cells)

    def restore(self, snapshot: Snapshot) -> None:
        with deferred_signals():
            self._note_change(self.topology.box)
            self.engine.cells.copy_from(snapshot.cells)
            self._set_generation(snapshot.generation)

    def matches(self, snapshot: Snapshot) -> bool:
        stats = self.engine.cells.stats(snapshot.cells)
        return not (stats.births or stats.deaths or stats.higher_layers_differ)

    def _bookmark(self) -> tuple[int, tuple[Soup, list[Bitmap]]]:
        """Keep only what differs from a soup, so that a fresh one of any size needs no copy."""
        generation, soup, box = self.generation, self._soup, self._edited
        if generation != self._set_at or soup == NO_SOUP or box == self.topology.box:
            soup, box = NO_SOUP, self.bounding_box()
        size = box.width * box.height * self.rule.layers // 8 if box else 0
        require_bookmark(size, self.engine.has_room_for_copies)
        return size, (soup, [self.bitmap(band) for band in bands(box)] if box else [])

    def _go_back(self, snapshot: Snapshot) -> None:
        soup, bitmaps = snapshot.cells
        self._fill(soup, snapshot.generation)
        for bitmap in bitmaps:
            self._write(bitmap, mode="replace")

    def _runs(self, bounding_box: Box) -> Iterator[Runs]:
        return (Runs.of(self.bitmap(band)) for band in bands(bounding_box, CELLS_OF_RUNS_AT_A_TIME))
