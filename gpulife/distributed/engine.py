"""A grid in strips, one for each rank. From rank 0 it looks like any other engine."""

import contextlib
import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Concatenate, ParamSpec

import numpy as np

from gpulife.backends.engine import GridCells, GridEngine, Stats, combined
from gpulife.backends.selection import Backend, Hardware, grid_workload, select
from gpulife.backends.strips import DeviceMemory, StripEngine, StripRequest, strip_tops
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.geometry import Box, bands_of_blocks, overlap, shape_in_blocks
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid, Topology
from gpulife.distributed.communicator import (
    Communicator,
    Request,
    Result,
    describe_ranks,
    joined_communicator,
)
from gpulife.distributed.halo_exchange import MpiExchange
from gpulife.errors import InputError, TooLargeError, notices
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing, render_states, shade_by_counting
from gpulife.rules.rule import Rule
from gpulife.system.signals import deferred_signals
from gpulife.system.timing import Pacer
from gpulife.universes.dense import DenseUniverse
from gpulife.universes.recipe import check_algorithm, open_universe
from gpulife.universes.universe import Universe

Arguments = ParamSpec("Arguments")

_PRESENT = 0  # the number of the cells that are stepped. Copies have the others


def open_across_ranks(topology: Topology, rule: Rule, hardware: Hardware) -> Universe:
    """Share a grid among the ranks, if there are any. Under `auto`, they use GPUs only if all of them can."""
    if not (communicator := joined_communicator()):
        return open_universe(topology, rule, hardware)
    if not isinstance(topology, Grid):
        notices.warning("The %s runs on rank 0 alone. The other ranks are idle.", topology.surface)
        return open_universe(topology, rule, hardware)
    if topology.is_glued:
        raise InputError(
            f"Ranks cannot share a {topology.surface}: they pass one another whole rows as they are, and its "
            "edges join with a shift, a twist or a turn. Leave out mpiexec."
        )
    check_algorithm(topology, hardware)
    if hardware.algorithm == "tiled":
        notices.warning("Stepping every cell, since tiles do not sleep on a grid that ranks share.")

    def open_on(backend: Backend) -> GridEngine:
        if hardware.engine == "numpy":
            raise InputError(
                "The numpy engine runs in one process only. Leave out mpiexec, or use another engine."
            )
        name = "cpu" if backend.name == "numpy" else backend.name  # no fallback: let the cpu say why it fails
        return DistributedEngine(communicator, replace(hardware, engine=name), topology, rule)

    engine = select(communicator.own_part_of(hardware), grid_workload(topology, open_on))
    return DenseUniverse(topology, rule, engine)


class Strip:
    """What one rank does with its strip when rank 0 asks. Boxes are in the whole grid's coordinates."""

    def __init__(self, engine: StripEngine, top: int) -> None:
        self.engine, self._top = engine, top
        self._copies: dict[int, GridCells] = {}

    def _cells(self, number: int) -> GridCells:
        return self.engine.cells if number == _PRESENT else self._copies[number]

    def prepare(self, generation: int, generations: int) -> None:
        self.engine.set_generation(generation)
        self.engine.prepare(generations)

    def step(self, generation: int, generations: int) -> None:
        self.engine.set_generation(generation)
        self.engine.step(generations)

    def step_with_stats(self, generation: int) -> tuple[int, Stats]:
        self.engine.set_generation(generation)
        return self._top, self.engine.step_with_stats(1)

    def fill(self, number: int, soup: Soup) -> None:
        self._cells(number).fill(soup.from_row(self._top))

    def stats(self, number: int, against: int) -> tuple[int, Stats]:
        return self._top, self._cells(number).stats(self._cells(against))

    def copy(self, number: int, new: int, wanted: set[int]) -> None:
        self._copies = {each: cells for each, cells in self._copies.items() if each in wanted}
        self._copies[new] = self._cells(number).copy()

    def copy_from(self, number: int, other: int) -> None:
        self._cells(number).copy_from(self._cells(other))

    def read(self, number: int, box: Box) -> Bitmap:
        return self._cells(number).read(box._replace(y=box.y - self._top))

    def write(self, number: int, bitmap: Bitmap, mode: Mode) -> None:
        self._cells(number).write(bitmap.moved(0, -self._top), mode=mode)

    def count_in_blocks(self, number: int, box: Box, side: int, rows_above: int) -> Numbers:
        """Count the box in blocks. So many rows of its first blocks lie above it, in other strips."""
        cells, top, first = self._cells(number), box.y - self._top, min(side - rows_above, box.height)
        counts = np.zeros(shape_in_blocks(box._replace(height=rows_above + box.height), side), np.int64)
        cells.count_in_blocks(box._replace(y=top, height=first), side, counts[:1])
        if first < box.height:
            cells.count_in_blocks(box._replace(y=top + first, height=box.height - first), side, counts[1:])
        return counts


def _request(
    method: Callable[Concatenate[Strip, Arguments], Result],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Request[Result]:
    """Make a request that calls one of Strip's methods on the rank that receives it."""
    return partial(_call_on_strip, method, arguments, options)


def _call_on_strip(
    method: Callable[..., Result],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    communicator: Communicator,
) -> Result:
    return method(communicator.state, *arguments, **options)


def _device_memory(hardware: Hardware, communicator: Communicator) -> DeviceMemory | None:
    communicator.state = None  # frees an earlier grid
    memory = communicator.own_part_of(hardware).backend(hardware.engine).device_memory()
    return memory and memory._replace(identity=f"{communicator.mpi.Get_processor_name()} {memory.identity}")


def _divided(memories: Sequence[DeviceMemory | None]) -> list[DeviceMemory | None]:
    """Divide each GPU's memory before any rank allocates, or the first might take nearly all of it."""
    free = defaultdict[str, list[int]](list)
    for memory in filter(None, memories):
        free[memory.identity].append(memory.free_bytes)
    shares = {gpu: DeviceMemory(gpu, min(sizes) // len(sizes), len(sizes)) for gpu, sizes in free.items()}
    return [memory and shares[memory.identity] for memory in memories]


def _open_strip(
    hardware: Hardware, request: StripRequest, communicator: Communicator
) -> tuple[Hashable, int, str]:
    """Open this rank's strip, in two buffers if they fit. Return its tuning, depth and device."""
    backend, rows = communicator.own_part_of(hardware).backend(hardware.engine), None
    request = request._replace(exchange=MpiExchange(communicator, is_for_gpus=request.memory is not None))
    with contextlib.suppress(TooLargeError):
        rows = backend.row_buffer(request)
    rows = rows or backend.row_buffer(request._replace(in_place=True))
    communicator.state = Strip(StripEngine(rows), request.tops[communicator.rank])
    return rows.tuning, rows.depth, rows.device


class DistributedEngine:
    has_room_for_copies = False

    def __init__(self, communicator: Communicator, hardware: Hardware, grid: Grid, rule: Rule) -> None:
        tops = strip_tops(grid.height, communicator.size)
        self.name, self.generation = hardware.engine, 0
        self._ask = partial(communicator.ask_each, ranks=range(len(tops) - 1))
        memories = _divided(self._ask(partial(_device_memory, hardware)))

        def opening(rank: int, tuning: Hashable) -> Request[tuple[Hashable, int, str]]:
            strip = replace(grid, height=tops[rank + 1] - tops[rank])
            request = StripRequest(strip, rule, tops, in_place=False, memory=memories[rank], tuning=tuning)
            return partial(_open_strip, hardware, request)

        ((tuning, self.depth, own_device),) = communicator.ask({0: opening(0, None)})
        others = communicator.ask({rank: opening(rank, tuning) for rank in range(1, len(tops) - 1)})
        self.device = describe_ranks([own_device, *(device for *_, device in others)])
        self.cells = DistributedCells(communicator, grid, tops, _PRESENT, rule.states)
        self._pacer = Pacer(self.depth)

    def set_generation(self, generation: int) -> None:
        self.generation = generation

    def prepare(self, generations: int) -> None:
        self._ask(_request(Strip.prepare, self.generation, generations))

    def step(self, generations: int) -> None:
        """Step in short stretches, so that the progress shows and Ctrl-C is seen."""
        for stretch in self._pacer.stretches(generations):
            with deferred_signals():
                self._ask(_request(Strip.step, self.generation, stretch), are_collective=True)
                self.generation += stretch

    def prepare_stats(self, generations: int) -> None:
        self.prepare(generations - 1)
        self.prepare(1)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        with deferred_signals():
            parts = self._ask(_request(Strip.step_with_stats, self.generation), are_collective=True)
            self.generation += 1
        return combined(parts)


class DistributedCells:
    """Rank 0's handle on one generation. The ranks keep a copy's strips for as long as its handle lives."""

    _numbers = itertools.count(_PRESENT + 1)
    _handles: ClassVar[weakref.WeakSet["DistributedCells"]] = weakref.WeakSet()

    def __init__(
        self, communicator: Communicator, grid: Grid, tops: Sequence[int], number: int, states: int
    ) -> None:
        self._communicator, self._grid, self._tops, self.number = communicator, grid, tops, number
        self._states = states
        self._handles.add(self)

    def _ask_all(self, request: Request[Result]) -> list[Result]:
        return self._communicator.ask_each(request, range(len(self._tops) - 1))

    def _parts(self, box: Box) -> dict[int, Box]:
        """Return the part of the box that each rank holds."""
        strips = (
            Box(0, top, self._grid.width, bottom - top) for top, bottom in itertools.pairwise(self._tops)
        )
        return {rank: part for rank, strip in enumerate(strips) if (part := overlap(box, strip)).height > 0}

    def _ask_about(self, box: Box, request_for: Callable[[Box], Request[Result]]) -> list[Result]:
        return self._communicator.ask({rank: request_for(part) for rank, part in self._parts(box).items()})

    def fill(self, soup: Soup) -> None:
        self._ask_all(_request(Strip.fill, self.number, soup))

    def population(self) -> int:
        return self.stats().population

    def bounding_box(self) -> Box | None:
        return self.stats().box

    def stats(self, against: "DistributedCells | None" = None) -> Stats:
        return combined(self._ask_all(_request(Strip.stats, self.number, (against or self).number)))

    def copy(self) -> "DistributedCells":
        twin = DistributedCells(self._communicator, self._grid, self._tops, next(self._numbers), self._states)
        self._ask_all(_request(Strip.copy, self.number, twin.number, {each.number for each in self._handles}))
        return twin

    def copy_from(self, other: "DistributedCells") -> None:
        self._ask_all(_request(Strip.copy_from, self.number, other.number))

    def read(self, box: Box) -> Bitmap:
        parts = self._ask_about(box, lambda part: _request(Strip.read, self.number, part))
        return Bitmap.of_layers(box, map(np.concatenate, zip(*(part.layers for part in parts), strict=True)))

    def write(self, bitmap: Bitmap, *, mode: Mode) -> None:
        self._ask_about(bitmap.box, lambda part: _request(Strip.write, self.number, bitmap.crop(part), mode))

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows and self._states > 2:
            return render_states(self.read, viewport.pieces(self._grid, out))
        if viewport.glows:
            return render_glowing(self.render, self._grid, viewport.blocks, out)
        side = viewport.cells_per_block
        for cells, shades in viewport.pieces(self._grid, out):
            if side > 1:
                shade_by_counting(self.count_in_blocks, cells, side, shades)
            else:
                for band, index in bands_of_blocks(cells, 1):
                    shades[index] = FULL * self.read(band).layer(0).unpack()
        return None

    def count_in_blocks(self, box: Box, side: int, counts: Numbers) -> None:
        for band, index in bands_of_blocks(box, side):
            self._add_strips(band, side, counts[index])

    def _add_strips(self, box: Box, side: int, counts: Numbers) -> None:
        """Add up what the ranks count, since a block may lie in several strips."""
        answers = self._ask_about(
            box,
            lambda part: _request(Strip.count_in_blocks, self.number, part, side, (part.y - box.y) % side),
        )
        for part, found in zip(self._parts(box).values(), answers, strict=True):
            counts[(part.y - box.y) // side :][: len(found)] += found

    def is_laid_out_like(self, other: object) -> bool:
        return False  # the ranks hold one grid at a time
