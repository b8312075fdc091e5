"""One bounded grid on one engine: rectangles of any size, which on a torus may cross its seams."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from gpulife.backends.protocol import Copy, Engine
from gpulife.cells.bitmap import Bitmap, Cells
from gpulife.cells.geometry import Box, bands, cut_at_seam, enclosing
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.run_lengths import Runs
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.errors import InputError
from gpulife.universes.universe import check_array, check_copy

_CELLS_OF_RUNS_AT_A_TIME = 1 << 21  # a soup's runs take some 20 bytes a cell
NO_SOUP = Soup.of(density=0, seed=0)


class BoundedSpace:
    def __init__(self, grid: Grid, engine: Engine) -> None:
        self.grid, self.engine, self.area = grid, engine, grid.width * grid.height
        # Until the engine steps on from `_filled_at`, the cells outside `_edited` are that soup's.
        self._soup, self._filled_at = NO_SOUP, engine.generation
        self._edited: Box | None = None
        self.population, self.bounding_box = engine.population, engine.bounding_box
        self.bitmap, self.render = engine.read, engine.render
        self.stats, self.step_with_stats, self.copy = engine.stats, engine.step_with_stats, engine.copy

    @property
    def updates(self) -> int:
        return self.area * self.engine.generation

    def fill(self, soup: Soup) -> None:
        self._edited = self.grid.box  # in case of Ctrl-C
        self.engine.fill(soup)
        self._soup, self._filled_at, self._edited = soup, self.engine.generation, None

    def remember(self) -> Callable[[], None]:
        """A function that brings these cells back. A fresh soup of any size needs no copy."""
        fresh = self.engine.generation == self._filled_at
        soup = self._soup if fresh else NO_SOUP
        box = self._edited if fresh and soup != NO_SOUP else self.engine.bounding_box()
        check_copy(box.width * box.height // 8 if box else 0, self.engine.is_frugal)
        bitmaps = [self.engine.read(band) for band in bands(box)] if box else []

        def restore() -> None:
            self.fill(soup)
            for bitmap in bitmaps:
                self._write(bitmap, merge=False)

        return restore

    def restore(self, copy: Copy) -> None:
        self._edited = self.grid.box
        self.engine.restore(copy)

    def matches(self, copy: Copy) -> bool:
        stats = self.engine.stats(copy)
        return not stats.births and not stats.deaths

    def _require_room(self, box: Box, what: str) -> None:
        grid, size = self.grid, f"{box.width}x{box.height}"
        if box.width > grid.width or box.height > grid.height:
            raise InputError(f"The {what} is {size}, which does not fit the {grid} grid.")
        if any(
            axis.clip(start, start + length) != (start, start + length)
            for axis, start, length in zip(grid.axes, box[:2], box[2:], strict=True)
        ):
            raise InputError(f"A {size} {what} at ({box.x}, {box.y}) crosses a dead edge of the {grid} grid.")

    def rest_from(self, x: int, y: int) -> tuple[int, int]:
        return self.grid.width - x % self.grid.width, self.grid.height - y % self.grid.height

    def read(self, box: Box) -> Cells:
        self._require_room(box, "rectangle")
        check_array(box)
        cells = np.empty((box.height, box.width), np.uint8)
        for part, on_grid in self._parts(box):
            view = cells[part.y - box.y :, part.x - box.x :]
            view[: part.height, : part.width] = self.engine.read(on_grid).unpack()
        return cells

    def runs(self, box: Box) -> Iterator[Runs]:
        """In reading order."""
        return (Runs.of(self.engine.read(band)) for band in bands(box, _CELLS_OF_RUNS_AT_A_TIME))

    def place(self, pattern: PackedPattern, box: Box) -> None:
        self._require_room(box, "pattern")
        is_empty = (self._soup, self._filled_at, self._edited) == (NO_SOUP, self.engine.generation, None)
        for _, on_grid in () if is_empty else self._parts(box):
            self._write(Bitmap.empty(on_grid), merge=False)
        self.add(pattern.bitmaps_at(box.x, box.y))

    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        for bitmap in bitmaps:
            for part, on_grid in self._parts(bitmap.box):
                self._write(Bitmap(on_grid, bitmap.crop(part).words), merge=True)

    def _write(self, bitmap: Bitmap, *, merge: bool) -> None:
        self._edited = enclosing([self._edited, bitmap.box])
        self.engine.write(bitmap, merge=merge)

    def _parts(self, box: Box) -> Iterator[tuple[Box, Box]]:
        """Cut a box at the seams and into bands. Each part comes with its place on the grid."""
        width, height = self.grid.width, self.grid.height
        for (y, rows), (x, columns) in product(
            cut_at_seam(box.y, box.height, height), cut_at_seam(box.x, box.width, width)
        ):
            for part in bands(Box(x, y, columns, rows)):
                yield part, part._replace(x=part.x % width, y=part.y % height)
