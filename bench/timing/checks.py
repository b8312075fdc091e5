"""Compare a contender's final cells with those of other stepping code.

The cpu engine is the reference for whole grids. It has one kernel for single generations and one for several,
and each is checked against the other. numpy is a thousand times slower, so on a large grid it checks patches.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

import gpulife
from bench.timing.case import SOUP, Case
from gpulife import World
from gpulife.api.world import universe_of
from gpulife.cells.bitmap import Bitmap, Cells, Words
from gpulife.cells.geometry import Box, bands, round_up
from gpulife.cells.topology import Grid

# Once a soup has settled, its cells no longer show that generations were skipped. Up to here it has not.
UNSETTLED_GENERATIONS = 192

_PATCH = 64
_CELLS_IN_FULL = 512 * 512


class WrongCellsError(Exception):
    """Two ways of stepping gave different cells, so the timings of neither count."""


def require(same: bool, other: str) -> str:
    """Return the name of the reference, or raise WrongCellsError if the cells were not the same as its."""
    if not same:
        raise WrongCellsError(f"its cells differ from those of {other}")
    return other


def require_same_rle(ours: Path, gollys: Path) -> None:
    require(all(our == their for our, their in zip_longest(_rows_of(ours), _rows_of(gollys))), "bgolly")


def _rows_of(path: Path) -> Iterator[bytes]:
    """Yield the text of each row of an RLE file, however its lines are broken."""
    row = b""
    with path.open("rb") as file:
        for line in file:
            if not line.startswith((b"#", b"x")):
                *whole, row = (row + line.rstrip()).split(b"$")
                yield from whole
    yield row


def are_same(grid: Grid, read: Callable[[Box], Bitmap], read_other: Callable[[Box], Bitmap]) -> bool:
    """Compare two grids band by band, so that neither is copied whole."""
    return all(np.array_equal(read(box).words, read_other(box).words) for box in bands(grid.box))


def against_cpu_engine(
    case: Case, generations: int, read: Callable[[Box], Bitmap], *, singly: bool = False
) -> str:
    reference = case.soup_on("cpu")
    for length in [1] * generations if singly else [generations]:
        reference.step(length)
    same = are_same(case.grid, read, universe_of(reference).bitmap)
    return require(same, "the cpu engine" + ", a generation at a time" * singly)


def array_against_cpu_engine(case: Case, generations: int, cells: Cells | Words) -> str:
    """Check a whole grid that is held in one array, as a byte a cell or as packed words."""

    def read(box: Box) -> Bitmap:
        rows: Any = cells[box.y : box.y + box.height]
        return Bitmap(box, rows) if cells.dtype == np.uint64 else Bitmap.pack(rows)

    return against_cpu_engine(case, generations, read)


def against_numpy(case: Case, generations: int, world: World) -> str:
    grid = case.grid
    if case.cells <= _CELLS_IN_FULL or min(grid.width, grid.height) < 2 * (_PATCH + generations):
        oracle = case.soup_on("numpy")
        oracle.step(generations)
        return require(np.array_equal(world.to_numpy(), oracle.to_numpy()), "numpy")
    # On a torus the corner patch straddles both seams. The other is where no seam or edge is.
    corner = -_PATCH // 2 if grid.edges == "torus" else 0
    places = ((corner, corner), ((grid.width - _PATCH) // 2, (grid.height - _PATCH) // 2))
    same = (
        np.array_equal(world.read(x=x, y=y, width=_PATCH, height=_PATCH), _patch(case, generations, x, y))
        for x, y in places
    )
    return require(all(same), "numpy, in patches")


def step_against_numpy(world: World, generations: int, radius: int = 1) -> None:
    """Step a square torus, which compiles the step, and compare a patch across both seams with numpy's."""
    assert world.width
    side = min(_PATCH // 2 + 2 * generations * radius, world.width)
    corner, margin = -(side // 2), generations * radius * (side < world.width)
    read = partial(world.read, x=corner, y=corner, width=side, height=side)
    expected = gpulife.step(read(), generations, rule=world.rule, engine="numpy")
    world.step(generations)
    inside = np.s_[margin : side - margin, margin : side - margin]
    require(np.array_equal(read()[inside], expected[inside]), "numpy")


def _patch(case: Case, generations: int, x: int, y: int) -> Cells:
    """Step a patch with numpy. It depends only on the cells within `generations` of it."""
    grid = case.grid
    left, top = (
        start - generations if grid.edges == "torus" else max(0, start - generations) for start in (x, y)
    )
    cells = _soup_cells(case, left, top, x + _PATCH + generations, y + _PATCH + generations)
    oracle = World.from_array(cells, rule=case.rule, edges="dead", engine="numpy")
    oracle.step(generations)
    return oracle.read(x=x - left, y=y - top, width=_PATCH, height=_PATCH)


def _soup_cells(case: Case, left: int, top: int, right: int, bottom: int) -> Cells:
    """Compute cells from the soup's definition, so that a wrong fill is noticed. Negative places wrap."""
    cells = np.empty((bottom - top, right - left), np.uint8)
    for (x0, x1), (y0, y1) in product(((left, 0), (max(left, 0), right)), ((top, 0), (max(top, 0), bottom))):
        if x0 < x1 and y0 < y1:
            x, y = x0 % case.grid.width, y0 % case.grid.height
            box = Box(x - x % 64, y, round_up(x % 64 + x1 - x0, 64), y1 - y0)
            part = SOUP.bitmap(box).unpack()[:, x % 64 :][:, : x1 - x0]
            cells[y0 - top : y1 - top, x0 - left : x1 - left] = part
    return cells
