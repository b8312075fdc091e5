"""The infinite plane on one engine. Costs follow the tiles that are occupied, not the boxes asked about."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from gpulife.backends.protocol import PlaneEngine, Stats
from gpulife.cells.bitmap import Bitmap, Cells, Numbers, distinct_rows, low_bits
from gpulife.cells.geometry import Box, bands, enclosing
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.run_lengths import Runs
from gpulife.cells.soup import DIGITS, Soup
from gpulife.cells.tiles import SIDE, Tiles, assembled, changes, in_whole_rows, remainder, tiles_under
from gpulife.cells.topology import Plane
from gpulife.errors import InputError
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing, shade
from gpulife.universes.universe import check_array, check_copy

_TILES_OF_RUNS_AT_A_TIME = 1 << 8
_BLOCKS_AT_A_TIME = 1 << 20
_FEW_TILES = 256


class PlaneSpace:
    def __init__(self, plane: Plane, engine: PlaneEngine) -> None:
        self._plane, self._engine, self.tiles = plane, engine, engine.tiles

    @property
    def updates(self) -> int:
        return self._engine.updates

    @property
    def area(self) -> int:
        return self._engine.area

    def fill(self, soup: Soup) -> None:
        box = self._plane.soup_box
        under, half_the_cells = tiles_under(box), box.width * box.height * soup.threshold >> DIGITS + 1
        self._engine.clear(room=min(under.width * under.height, half_the_cells))
        if soup.threshold:
            self.add(map(soup.bitmap, bands(box)))

    def remember(self) -> Callable[[], None]:
        """A function that brings these cells back."""
        check_copy(sum(tiles.rows.nbytes for tiles in self._engine.tiles()))
        return partial(self.restore, self.copy())

    def copy(self, into: Tiles | None = None) -> Tiles:
        """`into` is ignored: the number of tiles changes, so a new copy is always made."""
        return Tiles.joined(self._engine.tiles())

    def restore(self, copy: Tiles) -> None:
        self._engine.clear()  # first, since there may be no room for both
        self._engine.reserve(len(copy))
        self._engine.add(copy)

    def matches(self, copy: Tiles) -> bool:
        """Wherever on the plane they lie."""
        return not any(changes(self.copy().at_origin(), copy.at_origin()))

    def stats(self, against: Tiles | None = None) -> Stats:
        """The fingerprint does not depend on where the cells lie. A comparison has none."""
        tiles = self.copy()
        population, box = tiles.population(), tiles.live_box()
        if against is not None:
            return Stats(population, box, *changes(tiles, against), fingerprint=0)
        return Stats(population, box, 0, 0, hash((population, box[2:], remainder(tiles, box))) if box else 0)

    def step_with_stats(self, odd: bool) -> Stats:
        before = self.copy()
        self._engine.step(1, odd)
        return self.stats(before)

    def place(self, pattern: PackedPattern, box: Box) -> None:
        self._reserve_for(pattern, box)
        self._engine.erase(box)
        for tiles in pattern.tiles_at(box.x, box.y):
            self._engine.add(tiles)

    def _reserve_for(self, pattern: PackedPattern, box: Box) -> None:
        """So that a refusal comes before any change."""
        under = tiles_under(box)
        if (count := under.width * under.height) > _FEW_TILES:
            self._engine.reserve(pattern.fewest_tiles())
            places = [np.stack((tiles.x, tiles.y), axis=1) for tiles in pattern.tiles_at(box.x, box.y)]
            count = len(distinct_rows(np.concatenate(places))[0]) if places else 0
        self._engine.reserve(count)

    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        for bitmap in bitmaps:
            self._engine.add(Tiles.of_bitmap(bitmap))

    def population(self) -> int:
        return sum(tiles.population() for tiles in self._engine.tiles())

    def bounding_box(self) -> Box | None:
        return enclosing(tiles.live_box() for tiles in self._engine.tiles())

    def bitmap(self, box: Box) -> Bitmap:
        return assembled(box, self._engine.tiles(box))

    def rest_from(self, x: int, y: int) -> tuple[int, int]:
        box = self.bounding_box() or Box(x, y, 0, 0)
        return max(0, box.x + box.width - x), max(0, box.y + box.height - y)

    def read(self, box: Box) -> Cells:
        if self._plane.clipped(box) != box:
            raise InputError(
                "The rectangle reaches far more than 2^61 cells from the origin, past the plane's end."
            )
        check_array(box)
        cells = np.empty((box.height, box.width), np.uint8)
        for band in bands(box):
            view = cells[band.y - box.y :, band.x - box.x :]
            view[: band.height, : band.width] = self.bitmap(band).unpack()
        return cells

    def runs(self, box: Box) -> Iterator[Runs]:
        """In reading order. The box must hold all the live cells."""
        for tiles in self._engine.tiles(in_rows=True):
            x, y, words = tiles.words()
            order = np.lexsort((x, y))
            # Some whole rows at a time, or a soup's runs would take far more memory than its tiles.
            for some in in_whole_rows(order, y[order], SIDE * _TILES_OF_RUNS_AT_A_TIME):
                runs = Runs.of(Bitmap(Box(0, 0, SIDE, len(some)), words[some, None]))
                word = some[runs.y]
                yield Runs(y[word], x[word] + runs.start, x[word] + runs.end).joined()

    def render(self, viewport: Viewport, out: Shades) -> None:
        side, blocks, glows = viewport
        if glows:
            return render_glowing(self.render, self._plane, blocks, out)
        for band in bands(blocks, _BLOCKS_AT_A_TIME):
            shades = out[band.y - blocks.y :, band.x - blocks.x :][: band.height, : band.width]
            if side == 1:
                np.multiply(self.bitmap(band).unpack(), np.uint8(FULL), out=shades)
            else:
                counts = self._count_in_blocks(side, band)
                seen, shades[:] = np.flatnonzero(counts), 0
                shades.flat[seen] = shade(counts[seen], np.array(float(side) ** 2))
        return None

    def _count_in_blocks(self, side: int, blocks: Box) -> Numbers:
        counts = np.zeros(blocks.width * blocks.height, np.int64)
        for tiles in self._engine.tiles(self._plane.clipped(Box(*(side * each for each in blocks)))):
            x, y, words = tiles.words()
            column, row = x // side - blocks.x, y // side - blocks.y
            words[(row < 0) | (row >= blocks.height)] = 0
            cells = side - x % side  # of each word, in the block that it starts in
            while len(live := np.flatnonzero(words)):
                words, column, row, cells = words[live], column[live], row[live], cells[live]
                alive = np.bitwise_count(words & low_bits(cells)) * ((column >= 0) & (column < blocks.width))
                np.add.at(
                    counts, row * blocks.width + column.clip(0, blocks.width - 1), alive.astype(np.int64)
                )
                words, column = words >> np.minimum(cells, SIDE).astype(np.uint64), column + 1
                cells = np.full_like(cells, side)
        return counts
