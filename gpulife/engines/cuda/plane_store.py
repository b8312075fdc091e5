"""The plane's tiles on a card, stepped by plane.cu."""

from functools import cache

import numpy as np

from gpulife.engines.cuda.device import BLOCK_THREADS, Device, Kernel, ints, self_check_failure
from gpulife.engines.cuda.sources import plane_source
from gpulife.engines.cuda.tables import DeviceTable, Staging, zeros
from gpulife.engines.plane.oracle import NumpyPlane
from gpulife.engines.plane.store import DIRECTIONS, SHEETS, Order, Outcome, require_room
from gpulife.engines.plane.tiled import TiledPlane
from gpulife.engines.soup import Soup
from gpulife.geometry import Box, ceil_div
from gpulife.integers import Numbers
from gpulife.rules.rule import Rule
from gpulife.tiles import SIDE, Tiles, assembled

_TILES_PER_BATCH = 1 << 24  # some hundredths of a second, and all that Ctrl-C has to wait for
_MOST_PASSES = 32  # in a batch. Those after one that is blocked are launched for nothing
_BLOCKS_PER_SM = 16
_TURN = np.dtype([("awake", "i4"), ("is_blocked", "i4"), ("rim", "i4")])


class CudaStore:
    name = "cuda"

    def __init__(self, capacity: int, device: Device, kernels: tuple[Kernel, ...]) -> None:
        require_room(capacity, (device.free_bytes(), device.card.name))
        self.capacity, self.device, self._gpu = capacity, device.card.name, device
        self._step, self._settle = kernels
        staging = Staging(device)
        self.sheets = DeviceTable(staging, (capacity * SHEETS, SIDE), np.uint64)
        self.links = DeviceTable(staging, (capacity * DIRECTIONS,), np.int32)
        self.status, self.awake, self._spare = (DeviceTable(staging, (capacity,), np.int32) for _ in range(3))
        self._is_queued, self._results, self._rim = (zeros(device, n * capacity) for n in (4, 4, 8))
        self._turns = device.allocate(_TURN.itemsize * (_MOST_PASSES + 1))
        self._on_rim = 0

    def run(self, order: Order) -> Outcome:
        passes = max(1, min(order.passes, _MOST_PASSES, _TILES_PER_BATCH // order.awake))
        turns = np.zeros(passes + 1, _TURN)
        turns["awake"][0] = order.awake
        self._gpu.upload(self._turns, turns)
        self._launch(order, passes)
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

    def _launch(self, order: Order, passes: int) -> None:
        # Only the card knows how many tiles later passes have. Its threads take more than one if they must.
        most = _BLOCKS_PER_SM * self._gpu.card.multiprocessors
        step_blocks, settle_blocks = (min(ceil_div(2 * n * order.awake, BLOCK_THREADS), most) for n in (8, 1))
        shared, lists = (
            (self.links.buffer, self.status.buffer, self._is_queued),
            (self.awake.buffer, self._spare.buffer),
        )
        for turn in range(passes):
            now = (*shared, lists[turn % 2], self._results)
            self._step(
                step_blocks,
                (self.sheets.buffer, *now, self._turns, *ints(turn, order.depth, order.parity, order.phase)),
            )
            self._settle(
                settle_blocks,
                (*now, lists[1 - turn % 2], self._rim, self._turns, *ints(turn, order.keeps_awake)),
            )


@cache
def checked_kernels(device: Device, rule: Rule) -> tuple[Kernel, ...]:
    """Compile, then step a small soup beside numpy, so that a faulty compiler or card is never silent."""
    kernels = tuple(device.compile(plane_source(rule.phases), name) for name in ("step_tiles", "settle"))
    soup, found = Tiles.of_bitmap(Soup.of(density=0.4, seed=1).bitmap(Box(0, 0, 90, 60))), []
    for engine in (TiledPlane(lambda capacity, _: CudaStore(capacity, device, kernels)), NumpyPlane(rule)):
        engine.add(soup)
        engine.step(17)
        found.append(assembled(around := Box(-SIDE, -SIDE, 4 * SIDE, 4 * SIDE), engine.tiles(around)).words)
    if not np.array_equal(found[0], found[1]):
        raise self_check_failure(device, f"The infinite plane's kernel for {rule} gave wrong cells")
    return kernels
