"""Catagolue's soups in arenas on a GPU, made by seeds.cu and run by arena_soups.cu."""

from collections.abc import Callable

import numpy as np

from gpulife.backends.arenas import LOOK, OUTCOME, PHASE, PIECE, SLOT, SLOT_BITS, Budget, Findings, Shapes
from gpulife.backends.cuda.device import BLOCK_THREADS, Device, ints, self_check_failure
from gpulife.backends.cuda.sources import ARENA_BLOCKS_PER_SM, ARENA_WORDS, arena_source, seeds_source
from gpulife.backends.cuda.tile_store import zeros
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.catagolue import CatagolueSoups
from gpulife.cells.geometry import ceil_div
from gpulife.cells.starts import Starts
from gpulife.cells.topology import Grid
from gpulife.errors import TooLargeError
from gpulife.rules.rule import TwoStateRule

_BYTES_A_BLOCK = BLOCK_THREADS // 32 * 2 * 4 * ARENA_WORDS
_SOUPS_AN_SM = 4096


class CudaArenas:
    name = "cuda"

    def __init__(self, device: Device, rule: TwoStateRule) -> None:
        processors = device.properties.multiprocessors
        self.device, self.wave, self._gpu = device.properties.name, _SOUPS_AN_SM * processors, device
        # Most of the memory is left for other ranks, which may share the GPU.
        self._blocks = min(ARENA_BLOCKS_PER_SM * processors, device.free_bytes() // 4 // _BYTES_A_BLOCK)
        if not self._blocks:
            raise TooLargeError(f"{self.device} has too little free memory for a search.")
        self._seeds = device.compile(seeds_source(), "seeds")
        self._kernel = device.compile(arena_source(rule.by_parity), "arena_soups")
        self._arenas = zeros(device, self._blocks * _BYTES_A_BLOCK)
        self._check(rule)

    def run(self, starts: Starts, shapes: Shapes, budget: Budget, meanwhile: Callable[[], None]) -> Findings:
        assert isinstance(starts, CatagolueSoups)
        gpu, count, root, sources = self._gpu, len(starts), starts.root.encode(), starts.sources
        hashes, numbers = gpu.scratch(32 * count), gpu.send(starts.numbers.astype(np.uint64))
        seeds = gpu.send(np.frombuffer(root + b"\0", np.uint8)), *ints(len(root)), numbers, *ints(count)
        self._seeds(ceil_div(count, BLOCK_THREADS), (*seeds, hashes))

        outcomes, counts = np.empty(count, OUTCOME), np.empty(shapes.size + 1, np.int64)
        drawn, *results = (gpu.scratch(size) for size in (4, outcomes.nbytes, counts.nbytes))
        for buffer in (drawn, *results):
            gpu.zero(buffer)
        height, width, depth = sources.shape
        soups = hashes, *ints(count), gpu.send(sources), *ints(width, height, depth)
        tables = [
            gpu.send(table.view(np.uint8))
            for table in (shapes.slots, np.append(shapes.phases, np.zeros(1, PHASE)))
        ]
        blocks = min(self._blocks, ceil_div(32 * count, BLOCK_THREADS))
        self._kernel(blocks, (*soups, *tables, *ints(*budget), self._arenas, drawn, *results))
        meanwhile()
        gpu.download(results[0], outcomes.view(np.uint8))
        gpu.download(results[1], counts)
        return Findings(outcomes, counts[:-1], np.empty(0, PIECE))

    def _check(self, rule: TwoStateRule) -> None:
        """Run a few soups beside numpy, so that a faulty compiler or GPU is never silent."""
        soups = CatagolueSoups("check", "D8_4", np.arange(2))
        nothing = Shapes(0, np.zeros(1 << SLOT_BITS, SLOT), np.zeros(0, PHASE))
        found = self.run(soups, nothing, Budget(LOOK, 0, 0), lambda: None).outcomes["population"]
        side = soups.box.width + 2 * LOOK + 2
        for words, population in zip(soups.packed(soups.box), found.tolist(), strict=True):
            oracle = NumpyEngine(Grid(side, side, "torus"), rule)
            oracle.cells.write(Bitmap(soups.box, words), mode="replace")
            oracle.step(LOOK)
            if oracle.cells.population() != population:
                raise self_check_failure(self._gpu, f"The kernel for searching under {rule} gave wrong cells")
