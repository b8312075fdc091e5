"""Counting and drawing the plane with numpy. A GPU's kernels must give the same results."""

from collections.abc import Callable, Iterator

import numpy as np

from gpulife.backends.engine import Stats
from gpulife.backends.tiled.reading import StoredTiles, batches, without_empty
from gpulife.cells.geometry import Box, bands, enclosing
from gpulife.cells.tiles import Tiles, assembled, count_in_blocks, remainder
from gpulife.cells.topology import Plane
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing, shade

_BLOCKS_AT_A_TIME = 1 << 20


def hashed_stats(population: int, box: Box, remainder: int) -> Stats:
    """Return the stats of cells whose remainder is counted from the corner of their bounding box."""
    return Stats(population, box, 0, 0, hash((population, box[2:], remainder)))


def bands_of(blocks: Box, out: Shades, most: int = _BLOCKS_AT_A_TIME) -> Iterator[tuple[Box, Shades]]:
    """Cut a viewport's blocks into bands, and yield each with its part of `out`, which is contiguous."""
    for band in bands(blocks, most):
        yield band, out[band.y - blocks.y :, band.x - blocks.x :][: band.height, : band.width]


def cells_under(side: int, blocks: Box) -> Box:
    return Plane().clipped(Box(*(side * each for each in blocks)))


class HostCells:
    """The cells that a function yields: the live tiles that meet a box or, with no box, all of them."""

    def __init__(self, tiles: Callable[[Box | None], Iterator[Tiles]]) -> None:
        self._tiles = tiles

    def population(self) -> int:
        return sum(tiles.population() for tiles in self._tiles(None))

    def bounding_box(self) -> Box | None:
        return enclosing(tiles.live_box() for tiles in self._tiles(None))

    def stats(self) -> Stats:
        tiles = Tiles.joined(self._tiles(None))
        box = tiles.live_box()
        return (
            hashed_stats(tiles.population(), box, remainder(tiles, box)) if box else Stats(0, None, 0, 0, 0)
        )

    def render(self, viewport: Viewport, out: Shades) -> None:
        side, blocks, glows = viewport
        if glows:
            return render_glowing(self.render, Plane(), blocks, out)
        for band, shades in bands_of(blocks, out):
            if side == 1:
                np.multiply(assembled(band, self._tiles(band)).unpack(), np.uint8(FULL), out=shades)
            else:
                counts = count_in_blocks(self._tiles(cells_under(side, band)), side, band)
                seen, shades[:] = np.flatnonzero(counts), 0
                shades.flat[seen] = shade(counts[seen], np.array(float(side) ** 2))
        return None


class StoredHostCells(HostCells):
    def __init__(self, stored: StoredTiles) -> None:
        super().__init__(stored.live)
        self._now, self._before = stored, stored._replace(parity=1 - stored.parity)

    def stats_of_last_step(self) -> Stats:
        population = earlier = survivors = 0
        boxes = []
        for numbers in batches(self._now.occupied(None)):
            now, before = self._now.read(numbers), self._before.read(numbers)
            population, earlier = population + now.population(), earlier + before.population()
            survivors += Tiles(now.x, now.y, now.rows & before.rows).population()
            boxes.append(without_empty(now).live_box())
        return Stats(population, enclosing(boxes), population - survivors, earlier - survivors, 0)
