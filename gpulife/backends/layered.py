"""A grid of many states as a stack of any back end's two-state grids, one for each of `cells.layers`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from gpulife.backends.engine import GridCells, Stats
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.geometry import Box, bands
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.render.viewport import Shades, Viewport, render_states
from gpulife.system.signals import deferred_signals

Layer = TypeVar("Layer", bound=GridCells)

_CELLS_OF_SOUP_AT_A_TIME = 1 << 19  # few enough to stay in the cache


def stacked(grid: Grid, layers: Sequence[Any]) -> GridCells:
    return layers[0] if len(layers) == 1 else LayeredCells(grid, layers)


class LayeredCells(Generic[Layer]):
    def __init__(self, grid: Grid, layers: Sequence[Layer]) -> None:
        self._grid, self.layers, self._live, self._higher = grid, layers, layers[0], layers[1:]

    def fill(self, soup: Soup) -> None:
        for layer in self._higher:  # first, so that Ctrl-C leaves none where layer 0 has no cell
            layer.fill(Soup(0, 0))
        self._live.fill(replace(soup, states=2))
        if soup.states > 2 and soup.threshold:
            for box in bands(self._grid.box, _CELLS_OF_SOUP_AT_A_TIME):
                self._write_higher(soup.bitmap(box))

    def population(self) -> int:
        return self._live.population()

    def bounding_box(self) -> Box | None:
        return self._live.bounding_box()

    def stats(self, against: "LayeredCells[Layer] | None" = None) -> Stats:
        live, *higher = every = [
            a.stats(b) for a, b in zip(self.layers, (against or self).layers, strict=True)
        ]
        return live._replace(
            fingerprint=hash(tuple(stats.fingerprint for stats in every)),
            higher_layers_differ=any(stats.births or stats.deaths for stats in higher),
        )

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        self._live.count_in_blocks(box, side, counts)

    def is_laid_out_like(self, other: object) -> bool:
        layers = other.layers if isinstance(other, LayeredCells) else ()
        return len(layers) == len(self.layers) and self._live.is_laid_out_like(layers[0])

    def copy(self) -> "LayeredCells[Layer]":
        return LayeredCells(self._grid, [layer.copy() for layer in self.layers])

    def copy_from(self, other: "LayeredCells[Layer]") -> None:
        for ours, theirs in zip(self.layers, other.layers, strict=True):
            ours.copy_from(theirs)

    def read(self, box: Box) -> Bitmap:
        return Bitmap.of_layers(box, (layer.read(box).words for layer in self.layers))

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        live = bitmap.layer(0)
        with deferred_signals():  # between two layers, a cell may be in no state at all
            for layer in self._higher:
                if mode == "replace":
                    layer.write(Bitmap.empty(bitmap.box), mode="replace")
                else:
                    layer.write(live, mode="erase")
            self._live.write(live, mode=mode)
            if bitmap.higher and mode != "erase":
                lives = self._live.read(bitmap.box).words if mode == "xor" else live.words
                self._write_higher(Bitmap.of_layers(bitmap.box, (lives & words for words in bitmap.layers)))

    def _write_higher(self, bitmap: Bitmap) -> None:
        for layer, words in zip(self._higher, bitmap.higher, strict=False):
            layer.write(Bitmap(bitmap.box, words), mode="or")

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows:
            render_states(self.read, viewport.pieces(self._grid, out))
        else:
            self._live.render(viewport, out)
