"""Step boards by way of worlds: under any but the plain two-state rules, or on glued surfaces."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.numpy.border import with_border
from gpulife.backends.selection import Hardware
from gpulife.cells.bitmap import Cells, bitmaps_of, describe_states
from gpulife.cells.elements import BFLOAT16, Element
from gpulife.cells.geometry import BAND_CELLS
from gpulife.cells.topology import Grid
from gpulife.errors import InputError
from gpulife.rules.grids import check_surface
from gpulife.rules.rule import Rule
from gpulife.universes.recipe import open_universe
from gpulife.universes.universe import Universe

_LARGEST_BOARD_TO_STACK, _WIDEST_HALO, _MOST_ROUNDS = 1 << 16, 16, 24


class StateStep(NamedTuple):
    """It is to those boards what a BoardStep is to the others."""

    grid: Grid
    rule: Rule
    generations: int
    history: bool
    element: Element


def checked_states(
    boards: NDArray[Any], element: Element, states: int, first: int, shape: tuple[int, ...]
) -> Cells:
    """Return some boards as bytes. For messages, they start at that number in an array of that shape."""
    if element == BFLOAT16:
        boards = (boards.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        cells = boards.astype(np.uint8)
    if (is_wrong := (cells != boards) | (cells > states - 1)).any():
        place = int(is_wrong.argmax())
        index = tuple(map(int, np.unravel_index(first * cells[0].size + place, shape)))
        raise InputError(f"The cell at {index} is {boards.flat[place]}, not {describe_states(states)}.")
    return cells


def require_room_for(states: int, kind: np.dtype[Any]) -> None:
    if kind.kind in "biu" and (1 if kind.kind == "b" else np.iinfo(kind).max) < states - 1:
        raise InputError(f"Boards of type {kind} cannot hold the rule's {states} states. Use uint8.")


def write_states(target: NDArray[Any], states: Cells, element: Element) -> None:
    if element == BFLOAT16:  # which numpy does not know
        target.view(np.uint16)[...] = states.astype(np.float32).view(np.uint32) >> 16
    else:
        target[...] = states


class StateStepper:
    """A world costs a fraction of a millisecond to fill and to read, so small boards share one.

    They lie one above another, each inside a halo of what is past its edges, of which each generation uses
    up the rule's radius. A dead or glued edge must be made again every generation.
    """

    def __init__(self, step: StateStep, hardware: Hardware) -> None:
        check_surface(step.rule, step.grid)
        self._step, self._grid, self._rule, self._hardware = step, step.grid, step.rule, hardware
        self._universe: Universe | None = None

    def fill(self, frames: Cells, boards: Cells) -> None:
        """Step the boards into the only frame, or put each of their generations in one."""
        frames[0] = boards if self._step.history else self._stepped(boards, 0, self._step.generations)
        for age in range(1, len(frames)):
            frames[age] = self._stepped(frames[age - 1], age - 1, 1)

    def _stepped(self, boards: Cells, first: int, generations: int) -> Cells:
        grid, is_torus = self._grid, all(axis.period for axis in self._grid.axes)
        radius = self._rule.radius
        stretch = min(generations, max(1, _WIDEST_HALO // radius) if is_torus else 1)
        halo = stretch * radius
        is_small = grid.width * grid.height <= _LARGEST_BOARD_TO_STACK
        if not (len(boards) > 1 and is_small and 0 < generations <= _MOST_ROUNDS * stretch):
            return np.stack([self._in_a_world(board, grid, first, generations) for board in boards])
        count = max(1, BAND_CELLS // ((grid.width + 2 * halo) * (grid.height + 2 * halo)))
        parts = []
        for some in np.split(boards, range(count, len(boards), count)):
            for done in range(0, generations, stretch):
                padded = with_border(some, grid, 0, grid.height, halo)
                column = padded.reshape(-1, padded.shape[2])
                after = self._in_a_world(
                    column, Grid(*column.shape[::-1], "dead"), first + done, min(stretch, generations - done)
                )
                some = after.reshape(padded.shape)[:, halo:-halo, halo:-halo]
            parts.append(some)
        return np.concatenate(parts)

    def _in_a_world(self, cells: Cells, grid: Grid, first: int, generations: int) -> Cells:
        if not self._universe or self._universe.topology != grid:
            self._universe = open_universe(grid, self._rule, self._hardware)
        self._universe.clear(first)
        self._universe.add(bitmaps_of(cells, self._rule.states))
        self._universe.step(generations)
        return self._universe.read(grid.box)
