"""The quick way with ash of period 1 or 2, where nearly every island is a small object that stands alone."""

from functools import lru_cache

import numpy as np

from gpulife.analysis.objects.bodies import CACHED_SHAPES, Setting, body_of, trimmed
from gpulife.analysis.objects.clusters import SQUARE, square_cells, within
from gpulife.analysis.objects.identifying import codes_in
from gpulife.analysis.objects.scatter import INFLUENCE, Scatter, pairs_of_one_owner, ranges
from gpulife.analysis.objects.tally import Tally, tally_of
from gpulife.bitmap import Words
from gpulife.engines.selection.common import loading_llvmlite
from gpulife.errors import UnavailableError
from gpulife.geometry import Grid
from gpulife.integers import distinct_rows


def sieve(ash: Words, grid: Grid, setting: Setting) -> tuple[Tally, Scatter]:
    """Counts those islands, and returns the other cells. `ash` is as in the engines' `Outcomes`."""
    try:
        with loading_llvmlite():
            from gpulife.engines.cpu.islands import find_islands
        islands = find_islands(ash, grid)
    except UnavailableError:
        return {}, Scatter.of_grids(ash[:, 0])
    width, height = islands.size.T
    is_small = (width <= min(SQUARE, grid.width - grid.wraps)) & (
        height <= min(SQUARE, grid.height - grid.wraps)
    )
    squares, kind = distinct_rows(islands.squares * is_small[:, None])
    codes = [_codes_if_alone(now, either, setting) for now, either in squares.tolist()]
    is_left = ~np.array(list(map(bool, codes)), bool)[kind]
    # An island that cannot stand alone may lean on one that can, as a table does on a block.
    for pair in pairs_of_one_owner(islands.owner, np.flatnonzero(is_left), np.arange(len(kind))):
        is_left[within(INFLUENCE, pair, islands.corner, islands.size, grid if grid.wraps else None)[1]] = True

    island, cell = ranges(islands.first_cell[is_left], islands.cell_count[is_left])
    owner, (x, y) = islands.owner[is_left][island], (islands.cells[cell] % (grid.width, grid.height)).T
    is_alive = ash[owner, 0, y, x // 64] >> (x % 64).astype(np.uint64) & 1 != 0
    return tally_of(kind[~is_left], islands.owner[~is_left], codes), Scatter(owner, x, y).where(is_alive)


@lru_cache(maxsize=CACHED_SHAPES)
def _codes_if_alone(now: int, either: int, setting: Setting) -> tuple[str, ...]:
    shape, x, y = trimmed(square_cells(now))
    if not (body := body_of(shape, setting)) or body.displacement != (0, 0):
        return ()
    own = {(x + dx, y + dy) for places in body.places for dx, dy in places.tolist()}
    return (
        codes_in(shape, setting)
        if own == set(map(tuple, np.argwhere(square_cells(either).T).tolist()))
        else ()
    )
