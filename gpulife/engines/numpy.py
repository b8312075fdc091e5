"""The oracle: a byte a cell, and each 3x3 block looked up in a table. It shares no logic with circuits."""

import hashlib

import numpy as np

from gpulife.bitmap import Bitmap, Cells
from gpulife.engines.glow import render_glowing
from gpulife.engines.lookup import Lookup
from gpulife.engines.protocol import Survey
from gpulife.engines.soup import Soup
from gpulife.geometry import BAND_CELLS, Box, Grid, bands, enclosing
from gpulife.memory import require_host_memory
from gpulife.rules.rule import Rule
from gpulife.viewport import Shades, Viewport, shade


class NumpyEngine:
    name = "numpy"
    device = "CPU, 1 thread"
    depth = 1
    is_frugal = False

    def __init__(self, grid: Grid, rule: Rule) -> None:
        cells = grid.width * grid.height
        working = 16 * min(cells, max(BAND_CELLS, 3 * grid.width))
        require_host_memory(
            f"A {grid} grid on the numpy engine, at two bytes a cell,",
            2 * cells + working,
            "Use a smaller grid, or the cpu engine, which needs an eighth of that.",
        )
        self._grid = grid
        self._lookup = Lookup(rule)
        # One attribute, so that Ctrl-C cannot come between the cells and their generation.
        self._state: tuple[int, Cells] = (0, np.zeros((grid.height, grid.width), np.uint8))

    @property
    def generation(self) -> int:
        return self._state[0]

    def prepare(self, generations: int, odd: bool = False) -> None:
        pass

    def step(self, generations: int, odd: bool = False) -> None:
        for age in range(odd, odd + generations):
            generation, cells = self._state
            after = np.empty_like(cells)
            rows = max(1, BAND_CELLS // self._grid.width)  # bands keep memory low and Ctrl-C prompt
            for top in range(0, len(cells), rows):
                after[top : top + rows] = self._next_rows(cells, top, min(top + rows, len(cells)), age % 2)
            self._state = (generation + 1, after)

    def _next_rows(self, cells: Cells, top: int, bottom: int, parity: int) -> Cells:
        height, width = cells.shape
        y = np.arange(top - 1, bottom + 1)
        band = cells[y % height]
        if not self._grid.wraps:
            band[(y < 0) | (y >= height)] = 0
            band = np.pad(band, ((0, 0), (0, 1)))  # one dead column lies past both sides
        threes = (4 * np.roll(band, 1, axis=1) + 2 * band + np.roll(band, -1, axis=1)).astype(np.uint16)
        blocks = 64 * threes[:-2] + 8 * threes[1:-1] + threes[2:]
        return self._lookup.next_cells(blocks[:, :width], parity)

    def fill(self, soup: Soup) -> None:
        for box in bands(self._grid.box):
            self.write(soup.bitmap(box), merge=False)

    def population(self) -> int:
        return int(np.count_nonzero(self._state[1]))

    def bounding_box(self) -> Box | None:
        return enclosing(self.read(box).live_box() for box in bands(self._grid.box))

    def survey(self, against: Cells | None = None) -> Survey:
        cells, births, deaths = self._state[1], 0, 0
        if against is not None:
            for box in bands(self._grid.box):
                now, other = self._view(box), against[box.y : box.y + box.height, box.x : box.x + box.width]
                births += int(np.count_nonzero(now > other))
                deaths += int(np.count_nonzero(now < other))
        fingerprint = int.from_bytes(hashlib.blake2b(cells.data, digest_size=8).digest())
        return Survey(self.population(), self.bounding_box(), births, deaths, fingerprint)

    def step_and_survey(self, odd: bool) -> Survey:
        before = self._state[1]
        self.step(1, odd)
        return self.survey(before)

    def copy(self, into: Cells | None = None) -> Cells:
        if into is None:
            require_host_memory(f"A copy of the {self._grid} grid", self._state[1].nbytes)
            return self._state[1].copy()
        np.copyto(into, self._state[1])
        return into

    def restore(self, copy: Cells) -> None:
        np.copyto(self._state[1], copy)

    def read(self, box: Box) -> Bitmap:
        return Bitmap.pack(self._view(box), box.x, box.y)

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        view = self._view(bitmap.box)
        view[:] = view | bitmap.unpack() if merge else bitmap.unpack()

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows:
            return render_glowing(self.render, self._grid, viewport.blocks, out)
        side = viewport.cells_per_block
        for box, shades in viewport.pieces(self._grid, out):
            cells, lefts = self._view(box), np.arange(0, box.width, side)
            widths = np.minimum(side, box.width - lefts)
            for row, top in enumerate(range(0, box.height, side)):
                band = cells[top : top + side]
                shades[row] = shade(np.add.reduceat(band.sum(axis=0), lefts), widths * len(band))

    def _view(self, box: Box) -> Cells:
        return self._state[1][box.y : box.y + box.height, box.x : box.x + box.width]
