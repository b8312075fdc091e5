"""One bounded grid on one engine: rectangles of any size, which on a torus may cross its seams."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np

from gpulife.bitmap import Bitmap, Cells
from gpulife.engines.protocol import Engine
from gpulife.engines.soup import Soup
from gpulife.errors import InputError, TooLargeError
from gpulife.geometry import Box, Grid, bands, cut_at_seam, enclosing
from gpulife.memory import describe_bytes, require_host_memory

_LARGEST_COPY = 1 << 30  # bytes
NO_SOUP = Soup.of(density=0, seed=0)


class BoundedSpace:
    def __init__(self, grid: Grid, engine: Engine) -> None:
        self.grid, self.engine = grid, engine
        # Until the engine steps on from `_filled_at`, the cells outside `_edited` are that soup's.
        self._soup, self._filled_at = NO_SOUP, engine.generation
        self._edited: Box | None = None

    def fill(self, soup: Soup) -> None:
        self._edited = self.grid.box  # in case of Ctrl-C
        self.engine.fill(soup)
        self._soup, self._filled_at, self._edited = soup, self.engine.generation, None

    def remember(self) -> Callable[[], None]:
        """A function that brings these cells back. A fresh soup of any size needs no copy."""
        fresh = self.engine.generation == self._filled_at
        soup = self._soup if fresh else NO_SOUP
        box = self._edited if fresh and soup != NO_SOUP else self.engine.bounding_box()
        size = box.width * box.height // 8 if box else 0
        if size > _LARGEST_COPY:
            raise TooLargeError(f"A copy of the cells would take {describe_bytes(size)}.")
        require_host_memory("A copy of the cells", size, "")
        bitmaps = [self.engine.read(band) for band in bands(box)] if box else []

        def restore() -> None:
            self.fill(soup)
            for bitmap in bitmaps:
                self._write(bitmap, merge=False)

        return restore

    def require_room(self, box: Box, what: str) -> None:
        grid, size = self.grid, f"{box.width}x{box.height}"
        if box.width > grid.width or box.height > grid.height:
            raise InputError(f"The {what} is {size}, which does not fit the {grid} grid.")
        if not grid.wraps and not grid.holds(box):
            raise InputError(f"A {size} {what} at ({box.x}, {box.y}) crosses a dead edge of the {grid} grid.")

    def read(self, box: Box) -> Cells:
        self.require_room(box, "rectangle")
        job = f"A {box.width}x{box.height} array, at a byte a cell,"
        require_host_memory(job, box.width * box.height, "Read a smaller rectangle, or save to a file.")
        cells = np.empty((box.height, box.width), np.uint8)
        for part, on_grid in self._parts(box):
            view = cells[part.y - box.y :, part.x - box.x :]
            view[: part.height, : part.width] = self.engine.read(on_grid).unpack()
        return cells

    def clear(self, box: Box) -> None:
        for _, on_grid in self._parts(box):
            self._write(Bitmap.empty(on_grid), merge=False)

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
