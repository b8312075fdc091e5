"""A grid in strips, one for each rank, that looks from rank 0 like any other engine's.

One rank's strip of a grid, and what it does with it.
"""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpulife.backends.protocol import Copy, Engine, Stats, combined
from gpulife.backends.selection import checked_options, open_packed, prefers_cpu, unless_the_gpu_fails
from gpulife.backends.strips import Allowance, Share, strip_tops
from gpulife.cells.bitmap import Bitmap, Numbers, low_bits
from gpulife.cells.geometry import Box, bands, ceil_div, overlap
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.distributed.communicator import Communicator, describe_ranks
from gpulife.distributed.halo_exchange import MpiPost
from gpulife.errors import InputError
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing, shade
from gpulife.rules.rule import Rule
from gpulife.system.signals import deferred_signals
from gpulife.system.timing import Pacer

_BLOCKS_AT_A_TIME = 1 << 20


def open_spread(
    communicator: Communicator, name: str, grid: Grid, rule: Rule, threads: int | None, device: int | None
) -> "SpreadEngine":
    """Under `auto`, the ranks use GPUs only if all of them can."""
    checked_options(name, threads, device)
    if name == "numpy":
        raise InputError(
            "The numpy engine runs in one process only. Leave out mpiexec, or use another engine."
        )
    on = partial(SpreadEngine, communicator, grid=grid, rule=rule, threads=threads, device=device)
    if name != "auto":
        return on(name)
    return (not prefers_cpu(grid, device) and unless_the_gpu_fails(lambda: on("cuda"))) or on("cpu")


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
        self,
        communicator: Communicator,
        name: str,
        grid: Grid,
        rule: Rule,
        threads: int | None,
        device: int | None,
    ) -> None:
        self.name, self._communicator, self._grid, self.generation = name, communicator, grid, 0
        self._tops = strip_tops(grid.height, communicator.size)
        self._ranks = range(len(self._tops) - 1)
        gpus = communicator.ask_each(partial(find_gpu, device), self._ranks) if name == "cuda" else []
        opening = partial(open_part, name, grid, rule, self._tops, threads, device, _allowances(gpus))
        ((shape, own_device, depth),) = communicator.ask_each(partial(opening, None), [0])
        others = communicator.ask_each(partial(opening, shape), self._ranks[1:])
        self.device = describe_ranks([own_device, *(each[1] for each in others)])
        self.depth: int = depth
        self._pacer = Pacer(self.depth)
        self._copies = weakref.WeakSet[_Copy]()

    def _each(self, method: str, *arguments: Any, are_joint: bool = False) -> list[Any]:
        return self._communicator.ask_each(partial(on_part, method, arguments), self._ranks, are_joint)

    def prepare(self, generations: int, odd: bool = False) -> None:
        self._each("prepare", generations, odd)

    def step(self, generations: int, odd: bool = False) -> None:
        """In short stretches, so that the progress shows and Ctrl-C is seen."""
        for stretch in self._pacer.stretches(generations):
            with deferred_signals():
                self._each("step", stretch, odd, are_joint=True)
                self.generation, odd = self.generation + stretch, odd != stretch % 2

    def step_with_stats(self, odd: bool) -> Stats:
        with deferred_signals():
            surveys = self._each("step_with_stats", odd, are_joint=True)
            self.generation += 1
        return combined(list(zip(self._tops, surveys, strict=False)))

    def stats(self, against: _Copy | None = None) -> Stats:
        return combined(list(zip(self._tops, self._each("stats", against and against.number), strict=False)))

    def population(self) -> int:
        return self.stats().population

    def bounding_box(self) -> Box | None:
        return self.stats().box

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
        return self._communicator.ask(
            {rank: partial(on_part, method, (box, *others)) for rank, box in boxes.items()}
        )

    def read(self, box: Box) -> Bitmap:
        return Bitmap(box, np.concatenate([each.words for each in self._ask_about(self._parts(box), "read")]))

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        parts = {
            rank: bitmap.crop(part).moved(0, -self._tops[rank])
            for rank, part in self._parts(bitmap.box).items()
        }
        self._communicator.ask(
            {rank: partial(on_part, "write", (part, merge)) for rank, part in parts.items()}
        )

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


def find_gpu(device: int | None, communicator: Communicator) -> tuple[str, int]:
    """Return a name for this rank's GPU that no other in the job has, and its free bytes."""
    from gpulife.backends.cuda.cupy_device import open_gpu

    communicator.work, gpu = None, open_gpu(communicator.take_gpu(device))
    return f"{communicator.mpi.Get_processor_name()} {gpu.identity}", gpu.free_bytes()


def open_part(
    name: str,
    grid: Grid,
    rule: Rule,
    tops: Sequence[int],
    threads: int | None,
    device: int | None,
    allowances: dict[int, Allowance],
    shape: Any,
    communicator: Communicator,
) -> tuple[Any, str, int]:
    """Returns the engine's shape, device and depth."""
    communicator.work, top = None, tops[communicator.rank]
    share = Share(tops, MpiPost(communicator, name == "cuda"), allowances.get(communicator.rank))
    strip = replace(grid, height=tops[communicator.rank + 1] - top)
    gpu = communicator.take_gpu(device) if name == "cuda" else 0
    engine = open_packed(name, strip, rule, threads or communicator.threads, gpu, share, shape)
    communicator.work = Part(engine, top)
    return engine.shape, engine.device, engine.depth


def on_part(method: str, arguments: tuple[Any, ...], communicator: Communicator) -> Any:
    part = communicator.work
    return getattr(part if hasattr(Part, method) else part.engine, method)(*arguments)


class Part:
    """What it does not do differently is left to its engine. Boxes are in the strip's own coordinates."""

    def __init__(self, engine: Engine, top: int) -> None:
        self.engine, self._top = engine, top
        self._copies: dict[int, Copy] = {}

    def fill(self, soup: Soup) -> None:
        self.engine.fill(soup.from_row(self._top))

    def write(self, bitmap: Bitmap, merge: bool) -> None:
        self.engine.write(bitmap, merge=merge)

    def stats(self, against: int | None) -> Stats:
        return self.engine.stats(None if against is None else self._copies[against])

    def copy(self, number: int, wanted: set[int]) -> None:
        self._copies = {each: copy for each, copy in self._copies.items() if each in wanted}
        self._copies[number] = self.engine.copy(self._copies.get(number))

    def restore(self, number: int) -> None:
        self.engine.restore(self._copies[number])

    def count_in_blocks(self, box: Box, side: int) -> Numbers:
        """The box's live cells in each of the grid's blocks. Its west side must be that of a block."""
        first_row, last_row = ((self._top + y) // side for y in (box.y, box.y + box.height - 1))
        counts = np.zeros((last_row - first_row + 1, ceil_div(box.width, side)), np.int64)
        for band in bands(box):
            words = np.pad(self.engine.read(band).words, ((0, 0), (0, 1)))
            edges = np.clip(box.x - band.x + side * np.arange(counts.shape[1] + 1), 0, band.width)
            bits = np.bitwise_count(words)
            before = (np.cumsum(bits, axis=1, dtype=np.int64) - bits)[:, edges // 64]
            before += np.bitwise_count(words[:, edges // 64] & low_bits(edges % 64))
            rows, starts = np.unique((self._top + band.y + np.arange(band.height)) // side, return_index=True)
            counts[rows - first_row] += np.diff(np.add.reduceat(before, starts), axis=1)
        return counts
