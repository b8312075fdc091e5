"""The plane's tiles in the host's memory, stepped by generated code."""

import ctypes

import numpy as np

from gpulife.engines.cpu.buffers import aligned_bytes
from gpulife.engines.cpu.plane_worker import PlaneJob, generate_plane_worker
from gpulife.engines.cpu.target import InstructionSet, compiled
from gpulife.engines.cpu.threads import run_together
from gpulife.engines.plane.store import DIRECTIONS, SHEETS, Order, Outcome, require_room
from gpulife.integers import Numbers
from gpulife.rules.rule import Phases
from gpulife.tiles import SIDE

_TILES_PER_CALL = 1 << 16  # Python sees Ctrl-C only between calls
_TILES_PER_THREAD = 1024  # fewer take less time than waking it


class CpuStore:
    name = "cpu"

    def __init__(self, capacity: int, phases: Phases, isa: InstructionSet, threads: int) -> None:
        require_room(capacity)
        self.capacity, self.device, self._threads = capacity, isa.describe(threads), threads
        self._work = compiled(generate_plane_worker, isa, phases)
        self.sheets = aligned_bytes(8 * capacity * SHEETS * SIDE).view(np.uint64).reshape(-1, SIDE)
        self.links = np.zeros(capacity * DIRECTIONS, np.int32)
        self.status, self._is_queued, self._results, self.awake, self._stepped = np.zeros(
            (5, capacity), np.int32
        )
        self._job = PlaneJob(
            *(
                each.ctypes.data
                for each in (self.sheets, self.links, self.status, self._is_queued, self._results)
            )
        )

    def run(self, order: Order) -> Outcome:
        job, address = self._job, ctypes.addressof(self._job)
        job.awake_list, job.spare_list = self.awake.ctypes.data, self._stepped.ctypes.data
        job.awake, job.depth, job.parity, job.phase = order.awake, order.depth, order.parity, order.phase
        job.keeps_awake, job.drawn, job.passes, job.tiles_stepped = order.keeps_awake, 0, 0, 0
        passes = order.passes
        if (threads := min(self._threads, order.awake // _TILES_PER_THREAD)) > 1:
            run_together(lambda thread: self._work(address, 0, 0), lambda: None, threads)
            passes = 1
        self._work(address, passes, _TILES_PER_CALL)
        if job.passes % 2:
            self.awake, self._stepped = self._stepped, self.awake
        return Outcome(job.awake, job.passes, job.tiles_stepped, bool(job.is_blocked))

    def rim(self) -> tuple[Numbers, Numbers]:
        count = self._job.last_awake
        tiles, wakes = self._stepped[:count].astype(np.int64), self._results[:count] % (1 << DIRECTIONS)
        on_rim = (wakes != 0) & ~self.links.reshape(-1, DIRECTIONS)[tiles].all(axis=1)
        return tiles[on_rim], wakes[on_rim].astype(np.int64)
