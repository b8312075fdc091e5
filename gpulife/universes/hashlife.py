"""The infinite plane as a quadtree. Costs follow its distinct nodes, and no number has a limit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpulife.backends.engine import PlaneEngine, TreeEngine
from gpulife.backends.tree_cells import TreeCells
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box, bands
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.run_lengths import Runs, runs_in_tree
from gpulife.cells.tiles import Tiles
from gpulife.cells.topology import Plane
from gpulife.cells.tree_algebra import combined, tree_of, tree_of_tiles, within, without
from gpulife.cells.tree_reading import bitmap_under
from gpulife.formats.records import Export
from gpulife.rules.rule import Rule
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Snapshot, require_bookmark


class HashLifeUniverse(PlaneUniverse):
    """Its engine holds a tree, except while the subclass for `auto` has put the cells in tiles."""

    reach = None

    def __init__(self, plane: Plane, rule: Rule, engine: PlaneEngine, tree_engine: TreeEngine | None) -> None:
        super().__init__(plane, rule, engine)
        self._tree_engine = tree_engine
        self.leaps = tree_engine is None or tree_engine.algorithm == "hashlife"

    @property
    def _hashlife(self) -> TreeEngine | None:
        return self._tree_engine if self.engine is self._tree_engine else None

    def _on_tree(self) -> TreeEngine:
        """Return HashLife's engine, holding the cells."""
        assert self._hashlife
        return self._hashlife

    @property
    def tree(self) -> Quadtree | None:
        return engine.tree if (engine := self._hashlife) else None

    @property
    def progress(self) -> int:
        return engine.progress if (engine := self._hashlife) else self.generation

    def _block_counts(self, frame: Box, side: int) -> Numbers:
        return (
            TreeCells(tree).block_counts(frame, side)
            if (tree := self.tree)
            else super()._block_counts(frame, side)
        )

    def take_cells(self, other: PlaneUniverse) -> None:
        if other.tree or self.tree:
            self.restore(other.snapshot())
        else:
            super().take_cells(other)

    def _make_room(self, pattern: PackedPattern, box: Box) -> None:
        if self.tree or pattern.suits_a_tree() or not self.topology.holds(box, self.generation):
            pattern.require_expandable()
            self._on_tree()
        else:
            super()._make_room(pattern, box)

    def _place(self, pattern: PackedPattern, box: Box, mode: Mode) -> None:
        if not (engine := self._hashlife):
            return super()._place(pattern, box, mode)

        def placed() -> Quadtree:
            ours = without(engine.tree, box) if mode == "replace" else engine.tree
            theirs = tree_of(pattern, box.x, box.y, engine.forest)
            return combined(ours, theirs, "or" if mode == "replace" else mode)

        return engine.set_tree(placed, self.generation)

    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        for bitmap in bitmaps:
            if bitmap.higher:
                self._place(PackedPattern(bitmap.box, (bitmap,)), bitmap.box, "or")
            else:
                super().add([bitmap])

    def _parts(self, box: Box) -> Iterable[tuple[Box, Box]]:
        return ((band, band) for band in bands(box))

    def bitmap(self, box: Box) -> Bitmap:
        if tree := self.tree:
            return bitmap_under(tree, box)
        is_beyond = min(self.topology.clipped(box)[2:]) < 0
        return Bitmap.empty(box) if is_beyond else super().bitmap(box)

    def pieces(self) -> Iterator[Piece]:
        return iter(self.to_pattern().pieces) if self.tree else super().pieces()

    def to_pattern(self) -> PlacedPattern:
        return (
            PlacedPattern.of_tree(tree.copied_to(Forest())) if (tree := self.tree) else super().to_pattern()
        )

    def cells_in(self, box: Box, most: int) -> PlacedPattern | None:
        if not (tree := self.tree):
            return super().cells_in(box, most)
        found = within(tree, box)
        return PlacedPattern.of_tree(found) if found.population() <= most else None

    def snapshot(self, reusing: Snapshot | None = None) -> Snapshot:
        return Snapshot(self.generation, self.tree) if self.tree else super().snapshot(reusing)

    def restore(self, snapshot: Snapshot) -> None:
        if isinstance(snapshot.cells, Quadtree):
            self._on_tree().set_tree(lambda: snapshot.cells, snapshot.generation)
        else:
            super().restore(snapshot)

    def set_tiles(self, tiles: Tiles, generation: int) -> None:
        if engine := self._hashlife:
            engine.set_tree(lambda: tree_of_tiles([tiles], engine.forest), generation)
        else:
            super().set_tiles(tiles, generation)

    def matches(self, snapshot: Snapshot) -> bool:
        if not (self.tree or isinstance(snapshot.cells, Quadtree)):
            return super().matches(snapshot)
        ours, theirs = (
            PlacedPattern.of_tree(cells) if isinstance(cells, Quadtree) else PlacedPattern.of_tiles(cells)
            for cells in (self.snapshot().cells, snapshot.cells)
        )
        return PlacedPattern.at(ours).has_cells_of(PlacedPattern.at(theirs))

    def _bookmark(self) -> tuple[int, Tiles | Quadtree]:
        if tree := self.tree:  # a copy, or it would keep all the engine's tables alive
            require_bookmark(size := tree.size())
            return size, tree.copied_to(Forest())
        return super()._bookmark()

    def export(self) -> Export:
        return replace(super().export(), tree=self.tree)

    def _runs(self, bounding_box: Box) -> Iterator[Runs]:
        """Tiles have no states, so those are read from the tree itself."""
        tree = self.tree
        return runs_in_tree(tree) if tree and tree.highest_state() > 1 else super()._runs(bounding_box)
