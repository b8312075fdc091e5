"""Short passes, several to a CUDA graph, so that the GPU waits less between them."""

import math

from gpulife.backends.cuda.device import Buffer, Graph
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.passes import Pass
from gpulife.backends.cuda.planning.problem import (
    LONGEST_PASS_IN_A_GRAPH,
    PASSES_IN_A_GRAPH,
    needs_ghosts,
    passes_per_refresh,
)
from gpulife.cells.geometry import round_up
from gpulife.errors import EngineError, notices


class PassGraphs:
    """The graphs that repeat one pass between two buffers. Each is captured when it is first needed.

    A graph leaves the cells in the buffer where it found them, and needs no good ghost cells to start with.
    """

    def __init__(self, one_pass: Pass, layout: Layout, buffers: tuple[Buffer, Buffer]) -> None:
        self._pass, self._layout, self._buffers = one_pass, layout, buffers
        self._per_refresh = passes_per_refresh(one_pass.depth) if needs_ghosts(layout.grid) else 0
        self.passes = round_up(PASSES_IN_A_GRAPH, math.lcm(2, self._per_refresh or 1))
        self._graphs: dict[int, Graph] = {}
        self._is_wanted = one_pass.seconds <= LONGEST_PASS_IN_A_GRAPH

    def launches_for(self, one_pass: Pass, count: int) -> int:
        """Return how many graphs to launch for so many passes.

        At least one pass is left to go ahead of them, so that the GPU has work while they are made ready.
        """
        return (count - 1) // self.passes if self._is_wanted and one_pass is self._pass else 0

    def starting_from(self, now: Buffer) -> Graph | None:
        """Return the graph for cells in that buffer, or None if CUDA will not capture it."""
        side = int(now is self._buffers[1])
        if side not in self._graphs:
            try:
                self._graphs[side] = self._layout.device.capture(lambda: self._queue(side))
            except EngineError as error:  # as when another thread waits for the whole GPU meanwhile
                notices.warning("Stepping without CUDA graphs: %s", str(error))
                self._is_wanted = False
        return self._graphs.get(side)

    def _queue(self, side: int) -> None:
        now, spare = self._buffers[side], self._buffers[1 - side]
        for turn in range(self.passes):
            if self._per_refresh and turn % self._per_refresh == 0:
                self._layout.refresh_ghosts(now)
            self._pass.run(now, spare)
            now, spare = spare, now
