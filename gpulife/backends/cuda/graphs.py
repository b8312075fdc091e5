"""Short passes, several to a CUDA graph, so that the GPU waits less between them."""

from functools import partial

from gpulife.backends.cuda.cells import GpuCells, cells_in
from gpulife.backends.cuda.device import Graph
from gpulife.backends.cuda.passes import Pass
from gpulife.backends.cuda.planning.problem import (
    LONGEST_PASS_IN_A_GRAPH,
    PASSES_IN_A_GRAPH,
    layer_bytes,
    needs_ghosts,
    passes_per_refresh,
)
from gpulife.errors import EngineError, TooLargeError, notices
from gpulife.system.resources import WORKING_ROOM


class PassGraphs:
    """The two graphs that repeat one pass from either of a grid's buffers into the other.

    Like a pass, a graph must leave the cells that it starts from, since Ctrl-C may come before its launch is
    noted. So it takes turns with a third buffer, which is small because only short passes have graphs.
    """

    def __init__(self, one_pass: Pass, sides: tuple[GpuCells, GpuCells]) -> None:
        self._pass, self._layout, self._sides = one_pass, sides[0].layout, sides
        self._is_due = one_pass.seconds <= LONGEST_PASS_IN_A_GRAPH
        self._graphs: list[Graph] = []
        self._third: GpuCells | None = None

    def repeating(self, one_pass: Pass, now: GpuCells) -> Graph | None:
        """Return the graph of PASSES_IN_A_GRAPH such passes from those cells, if there is one.

        It refreshes the ghost cells as it goes, and leaves them stale.
        """
        if one_pass is not self._pass:
            return None
        if self._is_due:
            self._capture()
            self._is_due = False
        return self._graphs[now is self._sides[1]] if self._graphs else None

    def _capture(self) -> None:
        gpu, layers = self._layout.device, len(self._sides[0].layers)
        if (size := layers * layer_bytes(self._layout.grid)) + WORKING_ROOM > gpu.free_bytes():
            return
        try:
            third = cells_in(self._layout, gpu.allocate(size), layers)
            orders = self._sides, self._sides[::-1]
            graphs = [gpu.capture(partial(self._queue, now, third, last)) for now, last in orders]
            self._third, self._graphs = third, graphs  # a graph does not keep its buffers alive
        except (EngineError, TooLargeError) as error:  # as when another thread waits for the whole GPU
            notices.warning("Stepping without CUDA graphs: %s", str(error))

    def _queue(self, now: GpuCells, third: GpuCells, last: GpuCells) -> None:
        for turn in range(PASSES_IN_A_GRAPH):
            if needs_ghosts(self._layout.grid) and turn % passes_per_refresh(self._pass.depth) == 0:
                for layer in now.layers:  # nothing runs yet, so their own record of ghosts stays as it is
                    self._layout.refresh_ghosts(layer.buffer)
            after = last if (PASSES_IN_A_GRAPH - turn) % 2 else third
            self._pass.run(now.buffer, after.buffer)
            now = after
