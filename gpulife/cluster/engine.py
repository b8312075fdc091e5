"""A grid in strips, one for each rank, that looks from rank 0 like any other engine's."""

import itertools
import weakref
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from gpulife.bitmap import Bitmap
from gpulife.cluster.part import find_gpu, on_part, open_part
from gpulife.cluster.team import Team, describe_ranks
from gpulife.engines.glow import render_glowing
from gpulife.engines.halos import strip_tops
from gpulife.engines.protocol import Survey, combined
from gpulife.engines.selection.common import checked_options, unless_the_card_fails
from gpulife.engines.selection.grids import prefers_cpu
from gpulife.engines.soup import Soup
from gpulife.engines.strips import Allowance
from gpulife.errors import InputError
from gpulife.geometry import Box, Grid, bands, overlap
from gpulife.pacing import Pacer
from gpulife.rules.rule import Rule
from gpulife.signals import deferred_signals
from gpulife.viewport import FULL, Shades, Viewport, shade

_BLOCKS_AT_A_TIME = 1 << 20


def open_spread(
    team: Team, name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None
) -> "SpreadEngine":
    """Under `auto`, the ranks use cards only if all of them can."""
    checked_options(name, threads, device)
    if name == "numpy":
        raise InputError(
            "The numpy engine runs in one process only. Leave out mpiexec, or use another engine."
        )
    on = partial(SpreadEngine, team, grid=grid, rule=rule, threads=threads, device=device)
    if name != "auto":
        return on(name)
    return (not prefers_cpu(grid, device) and unless_the_card_fails(lambda: on("cuda"))) or on("cpu")


def _allowances(gpus: list[tuple[str, int]]) -> dict[int, Allowance]:
    """Divide each GPU's memory before any rank allocates, or the first might take nearly all of it."""
    free = defaultdict[str, list[int]](list)
    for gpu, size in gpus:
        free[gpu].append(size)
    return {
        rank: Allowance(min(free[gpu]) // len(free[gpu]), len(free[gpu]))
        for rank, (gpu, _) in enumerate(gpus)
    }


class _Copy:
    """The ranks keep their parts of it for as long as this lives."""

    _numbers = itertools.count()

    def __init__(self) -> None:
        self.number = next(self._numbers)


class SpreadEngine:
    is_frugal = True

    def __init__(
        self, team: Team, name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None
    ) -> None:
        self.name, self._team, self._grid, self.generation = name, team, grid, 0
        self._tops = strip_tops(grid.height, team.size)
        self._ranks = range(len(self._tops) - 1)
        gpus = team.ask_each(partial(find_gpu, device), self._ranks) if name == "cuda" else []
        opening = partial(open_part, name, grid, rule, self._tops, threads, device, _allowances(gpus))
        ((shape, own_device, depth),) = team.ask_each(partial(opening, None), [0])
        others = team.ask_each(partial(opening, shape), self._ranks[1:])
        self.device = describe_ranks([own_device, *(each[1] for each in others)])
        self.depth: int = depth
        self._pacer = Pacer(self.depth)
        self._copies = weakref.WeakSet[_Copy]()

    def _each(self, method: str, *arguments: Any, are_joint: bool = False) -> list[Any]:
        return self._team.ask_each(partial(on_part, method, arguments), self._ranks, are_joint)

    def prepare(self, generations: int, odd: bool = False) -> None:
        self._each("prepare", generations, odd)

    def step(self, generations: int, odd: bool = False) -> None:
        """In short stretches, so that the progress shows and Ctrl-C is seen."""
        for stretch in self._pacer.stretches(generations):
            with deferred_signals():
                self._each("step", stretch, odd, are_joint=True)
                self.generation, odd = self.generation + stretch, odd != stretch % 2

    def step_and_survey(self, odd: bool) -> Survey:
        with deferred_signals():
            surveys = self._each("step_and_survey", odd, are_joint=True)
            self.generation += 1
        return combined(list(zip(self._tops, surveys, strict=False)))

    def survey(self, against: _Copy | None = None) -> Survey:
        return combined(list(zip(self._tops, self._each("survey", against and against.number), strict=False)))

    def population(self) -> int:
        return self.survey().population

    def bounding_box(self) -> Box | None:
        return self.survey().box

    def fill(self, soup: Soup) -> None:
        self._each("fill", soup)

    def copy(self, into: _Copy | None = None) -> _Copy:
        self._copies.add(into := into or _Copy())
        self._each("copy", into.number, {each.number for each in self._copies})
        return into

    def restore(self, copy: _Copy) -> None:
        self._each("restore", copy.number)

    def _parts(self, box: Box) -> dict[int, Box]:
        """By rank."""
        strips = {
            rank: Box(0, top, self._grid.width, bottom - top)
            for rank, (top, bottom) in enumerate(itertools.pairwise(self._tops))
        }
        return {rank: part for rank, strip in strips.items() if (part := overlap(box, strip)).height > 0}

    def _ask_about(self, parts: dict[int, Box], method: str, *others: Any) -> list[Any]:
        boxes = {rank: part._replace(y=part.y - self._tops[rank]) for rank, part in parts.items()}
        return self._team.ask({rank: partial(on_part, method, (box, *others)) for rank, box in boxes.items()})

    def read(self, box: Box) -> Bitmap:
        return Bitmap(box, np.concatenate([each.words for each in self._ask_about(self._parts(box), "read")]))

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        parts = {
            rank: bitmap.crop(part).moved(0, -self._tops[rank])
            for rank, part in self._parts(bitmap.box).items()
        }
        self._team.ask({rank: partial(on_part, "write", (part, merge)) for rank, part in parts.items()})

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows:
            return render_glowing(self.render, self._grid, viewport.blocks, out)
        side = viewport.cells_per_block
        for cells, shades in viewport.pieces(self._grid, out):
            for x, y, width, height in bands(Box(0, 0, *shades.shape[::-1]), _BLOCKS_AT_A_TIME):
                box = overlap(cells, Box(cells.x + side * x, cells.y + side * y, side * width, side * height))
                shades[y : y + height, x : x + width] = (
                    self._shades(box, side) if side > 1 else FULL * self.read(box).unpack()
                )
        return None

    def _shades(self, box: Box, side: int) -> Shades:
        """A block may lie in several strips."""
        heights, widths = (
            np.minimum(side, length - np.arange(0, length, side)) for length in (box.height, box.width)
        )
        alive, parts = np.zeros((len(heights), len(widths)), np.int64), self._parts(box)
        for part, counts in zip(parts.values(), self._ask_about(parts, "count_in_blocks", side), strict=True):
            alive[(part.y - box.y) // side :][: len(counts)] += counts
        return shade(alive, np.outer(heights, widths))
