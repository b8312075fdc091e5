"""The plane counted and drawn on the GPU that holds it. Only totals and shades come back to the host."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpulife.backends.cuda import rendering
from gpulife.backends.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.planning.problem import groups_per_row, row_bytes
from gpulife.backends.cuda.sources import plane_cells_source
from gpulife.backends.engine import Stats
from gpulife.backends.tiled.host_cells import HostCells, bands_of, hashed_stats
from gpulife.backends.tiled.store import BUFFERS, OCCUPIED, SECOND_SIDE
from gpulife.cells.geometry import Box, are_inside, ceil_div, moved
from gpulife.cells.soup import Soup
from gpulife.cells.tiles import PRIME, ROW_FACTOR, SIDE, Tiles, changes, tiles_under
from gpulife.cells.topology import Grid
from gpulife.render.viewport import GLOW_REACH, Shades, Viewport

_TOTALS = np.dtype("u8, u8, u8, u8, i8, i8, i8, i8")  # as in plane_stats.cu
_FAR = (1 << 63) - 1
_WORDS = 2  # the layout that plane_render.cu copies to
_TRIAL_CORNER = -(10**12) - 7, 3 * 10**15


class TileTables(NamedTuple):
    """The arguments that every kernel starts with, as plane_tiles.cuh lists them."""

    buffers: Buffer
    status: Buffer
    places: Buffer
    tiles: np.int32
    parity: np.int32


class Scratch:
    """Buffers that are kept from one frame to the next, since allocating waits for the whole GPU."""

    def __init__(self, gpu: Device) -> None:
        self.gpu = gpu
        self._buffers: dict[str, tuple[Buffer, int]] = {}

    def get(self, purpose: str, size: int) -> Buffer:
        if purpose not in self._buffers or self._buffers[purpose][1] < size:
            self._buffers[purpose] = self.gpu.allocate(size), size
        return self.gpu.view(self._buffers[purpose][0], 0, size)

    def zeros(self, size: int) -> Buffer:
        self.gpu.zero(buffer := self.get("zeros", size))
        return buffer


class CudaPlaneCells:
    def __init__(self, scratch: Scratch, tables: TileTables) -> None:
        self._gpu, self._scratch, self._tables = scratch.gpu, scratch, tables

    def population(self) -> int:
        return self._counted().population

    def bounding_box(self) -> Box | None:
        return self._counted().box

    def stats(self) -> Stats:
        population, box, _, _, from_origin, _ = stats = self._counted(hashes=True)
        if not box:
            return stats
        remainder = from_origin * pow(2, -box.x, PRIME) * pow(ROW_FACTOR, -box.y, PRIME) % PRIME
        return hashed_stats(population, box, remainder)

    def stats_of_last_step(self) -> Stats:
        return self._counted(compares=True)

    def _counted(self, compares: bool = False, hashes: bool = False) -> Stats:
        """Return stats whose fingerprint is the kernel's own sum."""
        totals = np.array([(0, 0, 0, 0, _FAR, _FAR, -_FAR, -_FAR)], _TOTALS)
        self._gpu.upload(buffer := self._scratch.get("totals", totals.nbytes), totals)
        kernel = _kernel(self._gpu, "plane_stats", "plane_stats")
        kernel(self._blocks(1), (*self._tables, *ints(compares, hashes), buffer))
        self._gpu.download(buffer, totals)
        population, births, deaths, remainder, left, top, right, bottom = totals.item()
        box = Box(left, top, right - left + 1, bottom - top + 1) if population else None
        return Stats(population, box, births, deaths, remainder)

    def render(self, viewport: Viewport, out: Shades) -> None:
        _check_drawing(self._gpu, is_close=viewport.cells_per_block == 1)
        self.render_unchecked(viewport, out)

    def render_unchecked(self, viewport: Viewport, out: Shades) -> None:
        draw = self._draw_cells if viewport.cells_per_block == 1 else self._draw_blocks
        for band, part in bands_of(viewport.blocks, out):
            draw(viewport._replace(blocks=band), shades := self._scratch.get("shades", part.size))
            self._gpu.download(shades, part)

    def _draw_cells(self, viewport: Viewport, shades: Buffer) -> None:
        box, reach = viewport.blocks, GLOW_REACH * viewport.glows
        under = tiles_under(Box(box.x - reach, box.y - reach, box.width + 2 * reach, box.height + 2 * reach))
        grid = Grid(SIDE * under.width, SIDE * under.height, "dead")
        cells = self._scratch.zeros(row_bytes(grid) * grid.height)
        view = *_wide(under.x, under.y), *ints(under.width, under.height)
        kernel = _kernel(self._gpu, "plane_render", "copy_to_grid")
        kernel(self._blocks(SIDE // 16), (*self._tables, *view, cells, *ints(groups_per_row(grid, _WORDS))))
        on_grid = moved(box, -SIDE * under.x, -SIDE * under.y)
        rendering.render(self._gpu, grid, _WORDS, cells, viewport._replace(blocks=on_grid), shades)

    def _draw_blocks(self, viewport: Viewport, shades: Buffer) -> None:
        side, box, _ = viewport
        counts, across = self._scratch.zeros(8 * viewport.size), ceil_div(SIDE - 1, side) + 1
        view = *_wide(side, box.x, box.y), *ints(box.width, box.height, across)
        count, shade = (_kernel(self._gpu, "plane_render", name) for name in ("count_blocks", "shade_blocks"))
        count(self._blocks(across), (*self._tables, *view, counts))
        shade(ceil_div(viewport.size, BLOCK_THREADS), (counts, *ints(viewport.size), *_wide(side), shades))

    def _blocks(self, threads_per_tile: int) -> int:
        return ceil_div(int(self._tables.tiles) * threads_per_tile, BLOCK_THREADS)


def _wide(*values: int) -> tuple[np.uint64, ...]:
    return tuple(np.uint64(value % (1 << 64)) for value in values)


@cache
def _kernel(device: Device, file: str, name: str) -> Kernel:
    return device.compile(plane_cells_source(file), name)


def _trial(device: Device) -> tuple[CudaPlaneCells, HostCells, tuple[int, int]]:
    """Return a soup far from the origin on the GPU and on the host, and its births and deaths."""
    soups = (Soup.of(density=0.3, seed=seed).bitmap(Box(0, 0, 150, 100)) for seed in (1, 2))
    now, before = (Tiles.of_bitmap(soup).moved(*_TRIAL_CORNER) for soup in soups)
    buffers = np.zeros((len(now), BUFFERS, SIDE), np.uint64)
    buffers[:, 2], buffers[:, 3] = before.rows, now.rows
    tables = []
    for array in (buffers, np.full(len(now), SECOND_SIDE | OCCUPIED, np.int32), np.stack((now.x, now.y), 1)):
        tables.append(device.allocate(array.nbytes))
        device.upload(tables[-1], array)
    on_gpu = CudaPlaneCells(Scratch(device), TileTables(tables[0], tables[1], tables[2], *ints(len(now), 1)))
    on_host = HostCells(lambda box: iter([now[are_inside(tiles_under(box), now.x, now.y)] if box else now]))
    return on_gpu, on_host, changes(now, before)


@cache
def check_counting(device: Device) -> None:
    """Count a small soup beside numpy, so that a faulty compiler or GPU is never silent."""
    on_gpu, on_host, births_and_deaths = _trial(device)
    if on_gpu.stats() != on_host.stats() or on_gpu.stats_of_last_step()[2:4] != births_and_deaths:
        raise self_check_failure(device, "The kernel that counts the infinite plane gave wrong figures")


@cache
def _check_drawing(device: Device, is_close: bool) -> None:
    on_gpu, on_host, _ = _trial(device)
    for side in (1,) if is_close else (7, 100):
        x, y = (start // side for start in _TRIAL_CORNER)
        viewport = Viewport(side, Box(x + 1, y - 1, 120 // side, 140 // side + 1))
        expected, found = np.empty((2, *viewport.shape), np.uint8)
        on_host.render(viewport, expected)
        on_gpu.render_unchecked(viewport, found)
        if not np.array_equal(found, expected):
            raise self_check_failure(device, "The kernels that draw the infinite plane gave wrong pixels")
