"""One generation of a grid as packed rows in the host's memory. `planner` describes the layout."""

import numpy as np

from gpulife.backends.cpu.fill import generate_fill
from gpulife.backends.cpu.planner import row_words
from gpulife.backends.cpu.render import count_piece, render_piece
from gpulife.backends.cpu.stats import StatsCounter
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import map_unordered
from gpulife.backends.engine import Stats
from gpulife.cells.bitmap import Bitmap, Mode, Numbers, Words, blend, cut_columns, last_word_mask, word_count
from gpulife.cells.geometry import BAND_CELLS, Box, bands, enclosing
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing
from gpulife.system.forks import cached_property
from gpulife.system.resources import require_host_memory

_CELLS_PER_FILL = 1 << 22
_BYTES_PER_COPY = 1 << 22
_ROWS_OF_THE_SIDES, _ROWS_OF_THE_ENDS = 768, 4


class CpuCells:
    def __init__(self, rows: Words, grid: Grid, isa: InstructionSet, threads: int) -> None:
        self.rows, self.address, self._pitch = rows, int(rows.ctypes.data), 8 * rows.shape[1]
        self._grid, self._isa, self._threads = grid, isa, threads

    def fill(self, soup: Soup) -> None:
        fill, words = compiled(generate_fill, self._isa), row_words(self._grid)
        height, band = self._grid.height, max(1, _CELLS_PER_FILL // (64 * words))

        def fill_from(top: int) -> None:
            fill(self.address, self._pitch, words, top, min(top + band, height), soup.key, soup.threshold)

        map_unordered(fill_from, range(0, height, band), self._threads)

    def population(self) -> int:
        return sum(
            map_unordered(lambda box: self._band(box).population(), bands(self._grid.box), self._threads)
        )

    def bounding_box(self) -> Box | None:
        """Look at the rim first, since a busy grid reaches all four sides."""
        width, height = self._grid.width, self._grid.height
        sides = (self.rows[:_ROWS_OF_THE_SIDES, x // 64] >> x % 64 & 1 for x in (0, width - 1))
        if (
            height > 2 * _ROWS_OF_THE_ENDS
            and width <= BAND_CELLS // _ROWS_OF_THE_ENDS
            and all(map(np.any, sides))
        ):
            ends = [
                self._band(Box(0, y, width, _ROWS_OF_THE_ENDS)).live_box()
                for y in (0, height - _ROWS_OF_THE_ENDS)
            ]
            if all(ends) and (box := enclosing(ends)):
                return box._replace(x=0, width=width)
        boxes = map_unordered(lambda box: self._band(box).live_box(), bands(self._grid.box), self._threads)
        return enclosing(boxes)

    @cached_property
    def _counter(self) -> StatsCounter:
        return StatsCounter(self._isa, self._grid, self._pitch, self._threads)

    def stats(self, against: "CpuCells | None" = None) -> Stats:
        return self._counter(self.address, (against or self).address)

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        count_piece(self._isa, self.rows, box, side, counts, self._threads)

    def is_laid_out_like(self, other: object) -> bool:
        return isinstance(other, CpuCells) and other.rows.shape == self.rows.shape

    def copy(self) -> "CpuCells":
        require_host_memory(f"A copy of the {self._grid} grid", self.rows.nbytes)
        twin = CpuCells(np.empty_like(self.rows), self._grid, self._isa, self._threads)
        twin.copy_from(self)
        return twin

    def copy_from(self, other: "CpuCells") -> None:
        band = max(1, _BYTES_PER_COPY // self._pitch)

        def copy_band(top: int) -> None:
            self.rows[top : top + band] = other.rows[top : top + band]

        map_unordered(copy_band, range(0, len(self.rows), band), self._threads)

    def _band(self, box: Box) -> Bitmap:
        """Read a box that starts on a word, without a copy if it also ends on one."""
        assert box.x % BAND_CELLS == 0
        return self.read(box) if box.width % 64 else Bitmap(box, self._words_under(box))

    def _words_under(self, box: Box) -> Words:
        return self.rows[box.y : box.y + box.height, box.x // 64 : word_count(box.x + box.width)]

    def read(self, box: Box) -> Bitmap:
        return Bitmap(box, cut_columns(self._words_under(box), box.x % 64, box.width))

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        words, shift = self._words_under(bitmap.box), bitmap.box.x % 64
        end = shift + bitmap.box.width
        if mode == "replace":
            covered = ~np.zeros_like(words[0])
            covered[0] <<= np.uint64(shift)
            covered[-1] &= last_word_mask(end)
            words &= ~covered
        blend(words, cut_columns(bitmap.words, -shift, end), mode)

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows:
            return render_glowing(self.render, self._grid, viewport.blocks, out)
        side = viewport.cells_per_block
        for cells, shades in viewport.pieces(self._grid, out):
            if side == 1:
                np.multiply(self.read(cells).unpack(), np.uint8(FULL), out=shades)
            else:
                render_piece(self._isa, self.rows, cells, side, shades, self._threads)
