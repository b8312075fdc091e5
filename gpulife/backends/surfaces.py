"""A surface whose edges are glued with a shift or a twist, stepped by the kernels of a plain torus.

The grid lies in the corner of a somewhat larger torus. The rest of that is a halo, which is filled with the
cells that lie past each edge. What lies above and to the left of the grid wraps round to the far ends:

    +-----------------+-------+---+------+
    |      grid       | right |   | left |
    +-----------------+-------+---+------+
    |      below      |       |   |      |
    |                 |       |   |      |
    |      above      |       |   |      |
    +-----------------+-------+---+------+

Junk eats into the halo by a cell a generation, so one that is n cells deep lasts n generations. But Golly
copies cells across a twisted edge without turning the rule. So the mirrored or turned cells of a halo go on
as their originals do only under a rule with that symmetry. Any other gets a new halo each generation.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.engine import GridCells, GridEngine, Stats
from gpulife.cells.geometry import Box, round_up
from gpulife.cells.gluing import Isometry, copies_under
from gpulife.cells.topology import MAX_SIDE, Grid
from gpulife.errors import InputError
from gpulife.rules.rule import Rule
from gpulife.rules.symmetry import is_symmetric

COPY_FIELDS = len(Box._fields + Isometry._fields)

_WIDTH_UNIT = 128  # a GPU's torus of any other width needs ghost cells of its own
_DEPTH_UNIT = 32  # the deepest pass


class RefillCost(NamedTuple):
    """What stopping to fill a halo costs besides the copying, in the cells that could have been stepped."""

    fixed: float
    per_row: float


class HaloPlan(NamedTuple):
    grid: Grid
    depth: int  # in cells, and so in generations
    torus: Grid

    @classmethod
    def of(cls, grid: Grid, depth: int) -> Self:
        width, height = round_up(grid.width + 2 * depth, _WIDTH_UNIT), grid.height + 2 * depth
        if max(width, height) > MAX_SIDE:
            longest = MAX_SIDE - 2 * depth
            raise InputError(f"A side of this {grid.surface} must be at most {longest:,}, to leave a halo.")
        return cls(grid, depth, Grid(width, height, "torus"))

    def reach(self, generations: int) -> int:
        """Return how deep to fill the halo for so many generations. Few depths mean few tables to keep."""
        return min(self.depth, 1 << (generations - 1).bit_length())


def plan_halo(grid: Grid, rule: Rule, cost: RefillCost) -> HaloPlan:
    """Choose the depth at which stepping the halo costs about as much as refilling it."""
    if not all(is_symmetric(rule, edge_map.turn) for edge_map in grid.edge_maps):
        return HaloPlan.of(grid, 1)
    best = math.sqrt((cost.fixed + cost.per_row * grid.height) / (2 * (grid.width + grid.height)))
    depth = _DEPTH_UNIT * max(1, round(best / _DEPTH_UNIT))
    return HaloPlan.of(grid, min(depth, grid.width, grid.height))  # a deeper one would take many copies


@lru_cache(maxsize=64)
def halo_copies(plan: HaloPlan, reach: int) -> NDArray[np.int64]:
    """Return a row for each part of the halo: its box on the torus, and the isometry to its cells' source."""
    grid, _, torus = plan
    across, down = ([(-reach, reach), (0, side + reach)] for side in (grid.width, grid.height))
    rows = []
    for (x, width), (y, height) in product(across, down):  # what is before cell 0 lies at the torus's far end
        unwrap = Isometry(dx=-torus.width * (x < 0), dy=-torus.height * (y < 0))
        for box, to_grid in copies_under(Box(x, y, width, height), grid.box, grid.edge_maps):
            if box != grid.box:
                rows.append((*unwrap.inverse.of_box(box), *to_grid.after(unwrap)))
    return np.array(rows, np.int64)


class Halo(Protocol):
    """A back end's part of the work, on the two buffers of one torus."""

    def inside(self, cells: GridCells) -> GridCells:
        """Return the grid's own cells in one of the buffers. They share its memory."""

    def step(self, stretches: Iterator[int]) -> None:
        """For each number of generations, fill the halo and then step the torus. Return when done."""


class TorusEngine(GridEngine, Protocol):
    """An engine of two buffers that can carry a surface."""

    @property
    def spare(self) -> GridCells:
        """The other buffer. After a step of one generation, it has the one before."""

    def open_halo(self, plan: HaloPlan) -> Halo: ...


class SurfaceEngine:
    """Every step begins by filling the halo, so neither an edit nor Ctrl-C can leave it out of date."""

    has_room_for_copies = True

    def __init__(self, torus: TorusEngine, plan: HaloPlan) -> None:
        self.name, self.device, self.depth = torus.name, torus.device, min(torus.depth, plan.depth)
        self._torus, self._halo = torus, torus.open_halo(plan)
        self._stretch = plan.depth - plan.depth % self.depth
        self._insides = {side: self._halo.inside(side) for side in (torus.cells, torus.spare)}

    @property
    def generation(self) -> int:
        return self._torus.generation

    @property
    def cells(self) -> GridCells:
        return self._insides[self._torus.cells]

    def set_generation(self, generation: int) -> None:
        self._torus.set_generation(generation)

    def prepare(self, generations: int) -> None:
        for stretch in {min(generations, self._stretch), generations % self._stretch}:
            self._torus.prepare(stretch)

    def step(self, generations: int) -> None:
        self._halo.step(min(left, self._stretch) for left in range(generations, 0, -self._stretch))

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations - 1)
        self.prepare(1)

    def step_with_stats(self, generations: int) -> Stats:
        """Count in a second reading, since a pass that counts would count the halo too."""
        self.step(generations - 1)
        self.step(1)
        return self.cells.stats(self._insides[self._torus.spare])
