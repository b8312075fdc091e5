"""The plane's tiles on a GPU, stepped by plane.cu."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.cuda.device import BLOCK_THREADS, Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.plane_cells import CudaPlaneCells, Scratch, TileTables, check_counting
from gpulife.backends.cuda.sources import helper_source, plane_source
from gpulife.backends.numpy.backend import NumpyPlane
from gpulife.backends.tiled.engine import TiledPlane
from gpulife.backends.tiled.index import Index
from gpulife.backends.tiled.store import BUFFERS, DIRECTIONS, Outcome, PassRequest, require_room
from gpulife.cells.bitmap import Numbers
from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.soup import Soup
from gpulife.cells.tiles import SIDE, Tiles, assembled
from gpulife.rules.rule import TwoStateRule

_TILES_PER_BATCH = 1 << 24  # some hundredths of a second, and all that Ctrl-C has to wait for
_MOST_PASSES = 32  # in a batch. Those after one that is blocked are launched for nothing
_BLOCKS_PER_SM = 16
_STAGING_BYTES = 1 << 22
_PLACE_BYTES = 16
_TURN = np.dtype([("awake", "i4"), ("is_blocked", "i4"), ("rim", "i4")])


class CudaStore:
    name = "cuda"

    def __init__(self, capacity: int, device: Device, kernels: tuple[Kernel, ...]) -> None:
        require_room(capacity, (device.free_bytes(), device.properties.name))
        self.capacity, self.device, self._gpu = capacity, device.properties.name, device
        self._step, self._settle = kernels
        staging = Staging(device)
        self.buffers = DeviceTable(staging, (capacity * BUFFERS, SIDE), np.uint64)
        self.links = DeviceTable(staging, (capacity * DIRECTIONS,), np.int32)
        self.status, self.awake, self._spare = (DeviceTable(staging, (capacity,), np.int32) for _ in range(3))
        self._is_queued, self._results, self._rim = (zeros(device, n * capacity) for n in (4, 4, 8))
        self._turns = device.allocate(_TURN.itemsize * (_MOST_PASSES + 1))
        self._places, self._scratch = device.allocate(_PLACE_BYTES * capacity), Scratch(device)
        self._on_rim = self._placed = 0

    def run(self, request: PassRequest) -> Outcome:
        passes = max(1, min(request.passes, _MOST_PASSES, _TILES_PER_BATCH // request.awake))
        turns = np.zeros(passes + 1, _TURN)
        turns["awake"][0] = request.awake
        self._gpu.upload(self._turns, turns)
        self._launch(request, passes)
        self._gpu.download(self._turns, turns)
        done = int(turns["is_blocked"].argmax()) or passes
        if done % 2:
            self.awake, self._spare = self._spare, self.awake
        awake, is_blocked, self._on_rim = turns[done].item()
        return Outcome(awake, done, sum(turns["awake"][:done].tolist()), bool(is_blocked))

    def rim(self) -> tuple[Numbers, Numbers]:
        self._gpu.download(self._rim, entries := np.empty((self._on_rim, 2), np.int32))
        tiles, wakes = entries.T.astype(np.int64)
        return tiles, wakes

    def cells(self, index: Index, parity: int) -> CudaPlaneCells:
        if (first := self._placed) < index.end:  # stepping needs no places, so they are sent only now
            places = np.stack((index.x[first : index.end], index.y[first : index.end]), axis=1)
            self._gpu.upload(self._gpu.view(self._places, _PLACE_BYTES * first, places.nbytes), places)
            self._placed = index.end
        tables = TileTables(self.buffers.buffer, self.status.buffer, self._places, *ints(index.end, parity))
        return CudaPlaneCells(self._scratch, tables)

    def _launch(self, request: PassRequest, passes: int) -> None:
        # Only the GPU knows how many tiles later passes have. Its threads take more than one if they must.
        most = _BLOCKS_PER_SM * self._gpu.properties.multiprocessors
        step_blocks, settle_blocks = (
            min(ceil_div(2 * n * request.awake, BLOCK_THREADS), most) for n in (8, 1)
        )
        shared = self.links.buffer, self.status.buffer, self._is_queued
        lists = self.awake.buffer, self._spare.buffer
        for turn in range(passes):
            now = (*shared, lists[turn % 2], self._results)
            self._step(
                step_blocks,
                (self.buffers.buffer, *now, self._turns, *ints(turn, request.depth, request.parity)),
            )
            self._settle(
                settle_blocks,
                (*now, lists[1 - turn % 2], self._rim, self._turns, *ints(turn, request.keeps_awake)),
            )


@cache
def checked_kernels(device: Device, rule: TwoStateRule) -> tuple[Kernel, ...]:
    """Compile, then step a small soup beside numpy, so that a faulty compiler or GPU is never silent."""
    kernels = tuple(device.compile(plane_source(rule.by_parity), name) for name in ("step_tiles", "settle"))
    soup, found = Tiles.of_bitmap(Soup.of(density=0.4, seed=1).bitmap(Box(0, 0, 90, 60))), []
    for engine in (TiledPlane(lambda capacity, _: CudaStore(capacity, device, kernels)), NumpyPlane(rule)):
        engine.add(soup)
        engine.step(17)
        found.append(assembled(around := Box(-SIDE, -SIDE, 4 * SIDE, 4 * SIDE), engine.tiles(around)).words)
    if not np.array_equal(found[0], found[1]):
        raise self_check_failure(device, f"The infinite plane's kernel for {rule} gave wrong cells")
    check_counting(device)  # now, so that `auto` can still pass over a GPU that fails
    return kernels


@cache
def _kernel(device: Device) -> Kernel:
    return device.compile(helper_source("table", 2), "copy_entries")


class Staging:
    """Where indices and entries wait on their way. One store's tables share it."""

    def __init__(self, device: Device) -> None:
        self.device, self.kernel = device, _kernel(device)
        self.indices, self.entries = (device.allocate(_STAGING_BYTES) for _ in range(2))


def zeros(device: Device, size: int) -> Buffer:
    device.zero(buffer := device.allocate(size))
    return buffer


class DeviceTable:
    """An array on a GPU that is read and written as numpy's are, by arrays of indices."""

    def __init__(self, staging: Staging, shape: tuple[int, ...], dtype: type[np.integer]) -> None:
        self._staging, self._entry, self._dtype = staging, shape[1:], dtype
        self._entry_bytes = math.prod(self._entry) * np.dtype(dtype).itemsize
        self.buffer = zeros(staging.device, shape[0] * self._entry_bytes)

    def __getitem__(self, indices: Numbers) -> NDArray[Any]:
        values = np.empty((len(indices), *self._entry), self._dtype)
        for some in self._batches(len(indices)):
            self._copy(indices[some], into_table=False)
            self._staging.device.download(self._staging.entries, values[some])
        return values

    def __setitem__(self, indices: Numbers, values: NDArray[Any]) -> None:
        for some in self._batches(len(indices)):
            self._staging.device.upload(
                self._staging.entries, np.ascontiguousarray(values[some], self._dtype)
            )
            self._copy(indices[some], into_table=True)

    def _batches(self, count: int) -> Iterator[slice]:
        size = _STAGING_BYTES // max(8, self._entry_bytes)
        return (slice(first, first + size) for first in range(0, count, size))

    def _copy(self, indices: Numbers, into_table: bool) -> None:
        staging, width = self._staging, self._entry_bytes // 4
        staging.device.upload(staging.indices, np.ascontiguousarray(indices, np.int64))
        arguments = self.buffer, staging.indices, staging.entries, *ints(len(indices), width, into_table)
        staging.kernel(ceil_div(len(indices) * width, BLOCK_THREADS), arguments)
