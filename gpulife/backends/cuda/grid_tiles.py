"""A grid's sleeping tiles on a GPU. grid_tiles.cu steps them and lists those for the next pass."""

from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.problem import groups_per_row, row_bytes
from gpulife.backends.cuda.planning.sleeping_plan import LANES_PER_TILE, TILE_HEIGHT, tile_width, tiles_under
from gpulife.backends.cuda.sources import grid_tiles_source, waking_source
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.rules.rule import TwoStateRule
from gpulife.system.resources import WORKING_ROOM, refuse_if_over

_TILES_PER_BATCH = 1 << 21  # some hundredths of a second, and all that Ctrl-C has to wait for
_MOST_PASSES = 64  # in a batch
_BLOCKS_PER_SM = 16
_TURN = np.dtype([("cut_off", "u8"), ("awake", "i4")], align=True)  # as in awake_tiles.cuh


class TwoBuffers(Protocol):
    """What the tiles need of an engine."""

    @property
    def generation(self) -> int: ...

    @property
    def buffers(self) -> tuple[Buffer, Buffer]:
        """The present buffer and the spare one."""

    def note_tiled_step(self, generations: int) -> None:
        """Move on by that many generations. If they are odd, the spare buffer becomes the present one."""


class CudaGridTiles:
    def __init__(self, engine: TwoBuffers, layout: Layout, kernels: tuple[Kernel, Kernel]) -> None:
        gpu, grid = layout.device, layout.grid
        self._engine, self._gpu, self._grid, self._words = engine, gpu, grid, layout.words
        self._step, self._wake = kernels
        _, _, columns, rows = tiles_under(grid.box, layout.words)
        list_bytes, bits_bytes = 4 * columns * rows, 4 * ceil_div(columns * rows, 32)
        refuse_if_over(
            f"Listing the tiles of the {grid} grid",
            2 * (list_bytes + bits_bytes) + WORKING_ROOM,
            gpu.free_bytes(),
            gpu.properties.name,
            "Use the dense algorithm or a smaller grid.",
        )
        # Each is a list and its bits. The first has the tiles that are awake, and the second is empty.
        self._lists = [(gpu.allocate(list_bytes), gpu.allocate(bits_bytes)) for _ in range(2)]
        self._turns, self.updates = gpu.allocate(_TURN.itemsize * (_MOST_PASSES + 1)), 0
        # The size of the first list. It is None while the GPU changes the lists, and so after Ctrl-C.
        self._next_turn: NDArray[np.void] | None = self._emptied()

    def _emptied(self) -> NDArray[np.void]:
        for _, bits in self._lists:
            self._gpu.zero(bits)
        return np.zeros(1, _TURN)

    def _turn(self) -> NDArray[np.void]:
        return self._woken(self._emptied(), self._grid.box) if self._next_turn is None else self._next_turn

    def _cells_in(self, turns: NDArray[np.void]) -> int:
        return int(turns["awake"].sum()) * tile_width(self._words) * TILE_HEIGHT - int(turns["cut_off"].sum())

    def wake(self, box: Box) -> None:
        self._woken(self._turn(), box)

    def _woken(self, turn: NDArray[np.void], box: Box) -> NDArray[np.void]:
        tiles, self._next_turn = tiles_under(box, self._words), None
        arguments = *self._lists[0], self._turns, *ints(self._grid.width, self._grid.height, *tiles)
        self._gpu.upload(self._turns, turn)
        self._wake(ceil_div(tiles.width * tiles.height, BLOCK_THREADS), arguments)
        self._gpu.download(self._turns, turn)
        self._next_turn = turn
        return turn

    def step(self, depth: int, passes: int, keeps_awake: bool) -> None:
        first = self._turn()
        if not (awake := int(first["awake"][0])):
            return self._engine.note_tiled_step(depth * passes)
        passes = max(1, min(passes, _MOST_PASSES, _TILES_PER_BATCH // awake))
        turns, self._next_turn = np.zeros(passes + 1, _TURN), None
        turns[:1] = first
        self._gpu.upload(self._turns, turns)
        self._launch(awake, depth, passes, keeps_awake)
        self._gpu.download(self._turns, turns)
        self._next_turn, self.updates = turns[-1:], self.updates + depth * self._cells_in(turns[:-1])
        return None

    def _launch(self, awake: int, depth: int, passes: int, keeps_awake: bool) -> None:
        # Only the GPU knows how many tiles later passes have. Its threads take more than one if they must.
        most = _BLOCKS_PER_SM * self._gpu.properties.multiprocessors
        blocks = min(ceil_div(min(passes, 2) * LANES_PER_TILE * awake, BLOCK_THREADS), most)
        shape = ints(groups_per_row(self._grid, self._words), self._grid.width, self._grid.height)
        for turn in range(passes):
            lists = *self._lists[0], *self._lists[1], self._turns
            details = ints(turn, depth, self._engine.generation % 2, keeps_awake)
            self._step(blocks, (*self._engine.buffers, *lists, *shape, *details))
            self._engine.note_tiled_step(depth)  # at once, since the next pass overwrites what this one read
            self._lists.reverse()


def open_tiles(engine: TwoBuffers, layout: Layout, rule: TwoStateRule) -> CudaGridTiles:
    return CudaGridTiles(
        engine, layout, _checked_kernels(layout.device, rule, layout.grid.edges, layout.words)
    )


class _TrialEngine:
    def __init__(self, layout: Layout) -> None:
        size = row_bytes(layout.grid) * layout.grid.height
        self.generation, self.buffers = 0, (layout.device.allocate(size), layout.device.allocate(size))
        for buffer in self.buffers:
            layout.device.zero(buffer)

    def note_tiled_step(self, generations: int) -> None:
        self.generation += generations
        self.buffers = self.buffers[::-1] if generations % 2 else self.buffers


@cache
def _checked_kernels(device: Device, rule: TwoStateRule, edges: str, words: int) -> tuple[Kernel, Kernel]:
    """Compile, then step a small soup beside numpy, so that a faulty compiler or GPU is never silent."""
    grid = Grid(389, 147, edges)  # a soup in its corner crosses the narrow last tiles, and wakes others
    step = device.compile(grid_tiles_source(rule.by_parity, grid, words), "step_grid_tiles")
    kernels = step, device.compile(waking_source(words), "wake_tiles")
    layout, oracle = Layout(device, grid, words), NumpyEngine(grid, rule)
    engine, soup = _TrialEngine(layout), Soup.of(density=0.4, seed=1).bitmap(Box(0, 0, 86, 38))
    tiles = CudaGridTiles(engine, layout, kernels)
    oracle.cells.write(soup, mode="replace")
    layout.write(engine.buffers[0], soup, mode="replace")
    tiles.wake(grid.box)
    for depth, passes, keeps_awake in ((7, 5, False), (1, 1, True), (1, 2, False), (3, 1, False)):
        tiles.step(depth, passes, keeps_awake)
    oracle.step(engine.generation)
    if not np.array_equal(layout.read(engine.buffers[0], grid.box).words, oracle.cells.read(grid.box).words):
        raise self_check_failure(device, f"The kernel that steps a grid's tiles for {rule} gave wrong cells")
    return kernels
