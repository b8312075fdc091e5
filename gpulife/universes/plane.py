"""The infinite plane on one engine. Costs follow the tiles that are occupied, not the boxes asked about."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gpulife.backends.engine import Pause, PlaneEngine, Stats, carry_on
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Bitmap, Mode, Numbers, distinct_rows
from gpulife.cells.geometry import Box, bands, shape_in_blocks
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.run_lengths import Runs, runs_in_words
from gpulife.cells.soup import DIGITS, Soup
from gpulife.cells.tiles import Tiles, assembled, changes, count_in_blocks, tiles_under
from gpulife.cells.topology import Plane
from gpulife.errors import InputError
from gpulife.formats.records import Export
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import Rule, TwoStateRule
from gpulife.system.signals import deferred_signals
from gpulife.universes.universe import Snapshot, Universe, require_bookmark

_FEW_TILES = 256
_MOST_TILES_TO_ANALYSE = 1 << 17  # of a tree, by its lower bound


class PlaneUniverse(Universe):
    topology: Plane
    engine: PlaneEngine

    def __init__(self, plane: Plane, rule: Rule, engine: PlaneEngine) -> None:
        super().__init__(rule)
        self.topology, self.engine = plane, engine
        self._pause: Pause = carry_on

    @property
    def algorithm(self) -> str:
        return self.engine.algorithm

    @property
    def tree(self) -> Quadtree | None:
        """The cells, while they are held as a quadtree."""
        return None

    def fits_in_tiles(self) -> bool:
        """Tell whether `tiles` is affordable and has the whole world, as the proofs about ships need."""
        tree = self.tree
        if not isinstance(self.rule, TwoStateRule):
            return False
        return not tree or (
            self.topology.holds(tree.box, self.generation) and tree.fewest_tiles() <= _MOST_TILES_TO_ANALYSE
        )

    @property
    def area(self) -> int:
        return self.engine.area

    @property
    def updates(self) -> int:
        return self.engine.updates

    def tiles(self) -> Tiles:
        """Return a copy of all the live tiles."""
        return Tiles.joined(self.engine.tiles())

    def step_pausing(self, generations: int, pause: Pause, step: Callable[[int], None] | None = None) -> None:
        """The engine pauses by itself, since HashLife would be far slower in stretches of one length."""
        try:
            self._pause = self.engine.pause = pause
            (step or self.step)(generations)
        finally:
            self._pause = self.engine.pause = carry_on

    def step_with_stats(self, generations: int) -> Stats:
        return self.engine.step_with_stats(generations)

    def stats(self) -> Stats:
        """Count and hash the cells. The fingerprint does not depend on where they lie."""
        return self.engine.cells.stats()

    def population(self) -> int:
        return self.engine.cells.population()

    def bounding_box(self) -> Box | None:
        return self.engine.cells.bounding_box()

    def _state_counts(self) -> list[int]:
        return tree.state_counts() if (tree := self.tree) else [self.population()]

    def _block_counts(self, frame: Box, side: int) -> Numbers:
        rows, columns = shape_in_blocks(frame, side)
        counts = count_in_blocks(self.engine.tiles(), side, Box(0, 0, columns, rows), (frame.x, frame.y))
        return counts.reshape(rows, columns)

    def _distance(self, other: "PlaneUniverse") -> int:
        if self.tree or other.tree:
            return self.to_pattern().combined(other.to_pattern(), "differ").population
        return sum(changes(self.tiles(), other.tiles()))

    def take_cells(self, other: "PlaneUniverse") -> None:
        self.engine.clear(other.generation, room=sum(map(len, other.engine.tiles())))
        for tiles in other.engine.tiles():
            self.engine.add(tiles)

    def _fill(self, soup: Soup, generation: int) -> None:
        self.engine.clear(generation, room=self._room_for(soup))
        if soup.threshold:
            self.add(map(soup.bitmap, bands(self.topology.soup_box)))

    def _room_for(self, soup: Soup) -> int:
        box = self.topology.soup_box
        under, half_the_cells = tiles_under(box), box.width * box.height * soup.threshold >> DIGITS + 1
        return min(under.width * under.height, half_the_cells)

    def _make_room(self, pattern: PackedPattern, box: Box) -> None:
        if not self.topology.holds(box, self.generation):
            raise InputError(
                "The pattern reaches more than 2^61 cells from the origin, past the plane's end. "
                "With the hashlife algorithm it has none."
            )
        self._make_room_in_tiles(pattern, box)

    def _make_room_in_tiles(self, pattern: PackedPattern, box: Box) -> None:
        under = tiles_under(box)
        if (count := under.width * under.height) > _FEW_TILES:
            self.engine.reserve(pattern.fewest_tiles())
            places = [np.stack((tiles.x, tiles.y), axis=1) for tiles in pattern.tiles_at(box.x, box.y)]
            count = len(distinct_rows(np.concatenate(places))[0]) if places else 0
        self.engine.reserve(count)

    def _place(self, pattern: PackedPattern, box: Box, mode: Mode) -> None:
        if mode == "replace":
            self.engine.erase(box)
        for tiles in pattern.tiles_at(box.x, box.y):
            self.engine.add(tiles, "or" if mode == "replace" else mode)

    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        for bitmap in bitmaps:
            self.engine.add(Tiles.of_bitmap(bitmap))

    def _parts(self, box: Box) -> Iterable[tuple[Box, Box]]:
        if self.topology.clipped(box) != box:
            raise InputError(
                "The rectangle reaches far more than 2^61 cells from the origin, past the plane's end."
            )
        return ((band, band) for band in bands(box))

    def bitmap(self, box: Box) -> Bitmap:
        return assembled(box, self.engine.tiles(box))

    def pieces(self) -> Iterator[Piece]:
        return (bitmap for tiles in self.engine.tiles() for bitmap in tiles.bitmaps())

    def to_pattern(self) -> PlacedPattern:
        return PlacedPattern.of_tiles(self.tiles())

    def cells_in(self, box: Box, most: int) -> PlacedPattern | None:
        box, batches = self.topology.clipped(box), []
        for tiles in self.engine.tiles(box) if min(box.width, box.height) > 0 else ():
            rows = tiles.rows & tiles.mask(box)
            batches.append(Tiles(tiles.x, tiles.y, rows)[rows.any(axis=1)])
            if (most := most - batches[-1].population()) < 0:
                return None
        return PlacedPattern.of_tiles(Tiles.joined(batches))

    def rest_from(self, x: int, y: int) -> tuple[int, int]:
        box = self.bounding_box() or Box(x, y, 0, 0)
        return max(0, box.x + box.width - x), max(0, box.y + box.height - y)

    def snapshot(self, reusing: Snapshot | None = None) -> Snapshot:
        return Snapshot(self.generation, self.tiles())

    def restore(self, snapshot: Snapshot) -> None:
        self.set_tiles(snapshot.cells, snapshot.generation)

    def set_tiles(self, tiles: Tiles, generation: int) -> None:
        """Make these the only cells, as that generation. Like `restore`, it is no edit."""
        with deferred_signals():
            self.engine.clear(generation)  # first, since there may be no room for both
            self.engine.reserve(len(tiles))
            self.engine.add(tiles)

    def matches(self, snapshot: Snapshot) -> bool:
        return not any(changes(self.tiles().at_origin(), snapshot.cells.at_origin()))

    def _bookmark(self) -> tuple[int, Tiles | Quadtree]:
        require_bookmark(size := sum(tiles.rows.nbytes for tiles in self.engine.tiles()))
        return size, self.tiles()

    def export(self) -> Export:
        return replace(super().export(), tiles=partial(self.engine.tiles, in_rows=True))

    def _runs(self, bounding_box: Box) -> Iterator[Runs]:
        for tiles in self.engine.tiles(in_rows=True):
            x, y, words = tiles.words()
            yield from runs_in_words(x, y, [words])

    def render(self, viewport: Viewport, out: Shades) -> None:
        self.engine.cells.render(viewport, out)
