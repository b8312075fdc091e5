"""Deal soups out to arenas on all cores."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.arenas import OUTCOME, PIECE, Budget, Findings, Shapes
from gpulife.backends.cpu.arenas.worker import (
    MOST_PIECES_OF_A_SOUP,
    SCRATCH_BYTES,
    ArenaJob,
    generate_arena_worker,
)
from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_aside
from gpulife.cells.geometry import Box
from gpulife.cells.starts import Starts
from gpulife.rules.rule import TwoStateRule

_FEWEST_AT_A_TIME, _MOST_AT_A_TIME = 32, 2048
_SOUPS_A_THREAD = 8192


class CpuArenas:
    name = "cpu"

    def __init__(self, box: Box, rule: TwoStateRule, traces: bool, isa: InstructionSet, threads: int) -> None:
        self.device, self.wave = isa.describe(threads), _SOUPS_A_THREAD * threads
        self._box, self._threads = box, threads
        self._work = compiled(generate_arena_worker, isa, rule.by_parity, traces)

    def run(self, starts: Starts, shapes: Shapes, budget: Budget, meanwhile: Callable[[], None]) -> Findings:
        outcomes, stop, lock = np.zeros(len(starts), OUTCOME), ctypes.c_int64(), threading.Lock()
        counts, pieces, dealt = [np.zeros(shapes.size, np.int64)], [np.empty(0, PIECE)], 0

        def deal() -> range:
            """Deal fewer as the end nears, so that the threads finish together."""
            nonlocal dealt
            with lock:
                share = min(
                    max((len(starts) - dealt) // (2 * self._threads), _FEWEST_AT_A_TIME), _MOST_AT_A_TIME
                )
                some = range(len(starts))[dealt : dealt + share]
                dealt += share
            return some

        def work() -> None:
            scratch, room = aligned_bytes(SCRATCH_BYTES), np.empty(4 * MOST_PIECES_OF_A_SOUP, PIECE)
            counts.append(own := np.zeros(shapes.size, np.int64))
            arrays = {
                "slots": shapes.slots,
                "phases": shapes.phases,
                "outcomes": outcomes,
                "counts": own,
                "pieces": room,
            }
            job = ArenaJob(**{name: array.ctypes.data for name, array in arrays.items()}, **budget._asdict())
            job.width, job.height, job.room, job.stop = *self._box[2:], len(room), ctypes.addressof(stop)
            while not stop.value and (some := deal()):
                words = self._rows_of(starts[some.start : some.stop])
                job.starts, job.first, job.next = words.ctypes.data, some.start, some.start
                job.count = some.stop
                while job.next < job.count and not stop.value:
                    job.used = 0
                    self._work(ctypes.addressof(job), scratch.ctypes.data)
                    pieces.append(room[: job.used].copy())

        def halt() -> None:
            stop.value = 1

        if self._threads == 1:  # whoever asks for one thread gets no second
            meanwhile()
        run_aside(work, halt, self._threads, meanwhile if self._threads > 1 else None)
        return Findings(outcomes, np.sum(counts, axis=0), np.concatenate(pieces))

    def _rows_of(self, starts: Starts) -> NDArray[Any]:
        """Add a word, since the rows are read four bytes at a time."""
        return np.append(starts.packed(self._box), np.uint64(0))
