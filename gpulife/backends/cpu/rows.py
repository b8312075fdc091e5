"""Generate the code that steps one wide tile by one generation, straight from buffer to buffer.

A single generation is bound by memory, and cannot repay the transposition that `tiles` makes. So cells
stay as they lie, and shifts line each one up with its neighbours.
"""

from typing import ClassVar

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.planner import WIDE_TILE_BYTES
from gpulife.cells.topology import Boundary, Edge

# Rows stepped side by side. More share more sums, but a processor follows only so many streams of memory.
_STRIP_ROWS = 4

# A thread's scratch memory, by offset. It starts zeroed, and `_ZEROS` is never written: it stands in for a
# row past a dead edge, spare words and all.
_ZEROS = 64
_DISCARD = _ZEROS + WIDE_TILE_BYTES + 64
SCRATCH_BYTES = _DISCARD + WIDE_TILE_BYTES


class RowTask:
    VECTOR_BYTES: ClassVar[int | None] = None
    GHOSTS: ClassVar[tuple[Edge, ...]] = (Edge.PERIODIC, Edge.DEAD)

    def __init__(
        self, code: Function, rules: list[Logic], boundary: Boundary, job: JobFields, scratch: Value
    ) -> None:
        self._code, self._edge, self._job, self._scratch = code, boundary.y, job, scratch
        (self._logic,) = rules

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, job, size = self._code, self._job, self._code.vector_bytes
        # The last tile of a row, and the last vector of a tile, overlap the one before.
        left = code.min(task % job.columns * job.tile_bytes, job.pitch - 8 - job.tile_bytes)
        top = task // job.columns * job.band_rows
        with code.loop(top, code.min(top + job.band_rows, job.height), _STRIP_ROWS) as y:
            inputs = [self._input_line(source + left, y + row) for row in range(-1, _STRIP_ROWS + 1)]
            outputs = [
                code.select(
                    y + row < job.height, target + left + (y + row) * job.pitch, self._scratch + _DISCARD
                )
                for row in range(_STRIP_ROWS)
            ]
            with code.loop(0, job.tile_bytes, size) as unclipped:
                across = code.min(unclipped, job.tile_bytes - size)
                for line in (*inputs[2:], *outputs):  # for the next strip
                    code.prefetch(line + _STRIP_ROWS * job.pitch + across)
                above = self._terms(inputs[0] + across) + self._terms(inputs[1] + across)
                for row in range(0, _STRIP_ROWS, 2):
                    below = self._terms(inputs[row + 2] + across) + self._terms(inputs[row + 3] + across)
                    upper, lower = self._logic.next_rows(above + below)
                    code.store(outputs[row] + across, upper)
                    code.store(outputs[row + 1] + across, lower)
                    above = below

    def _input_line(self, cells: Value, y: Value) -> Value:
        code, job = self._code, self._job
        if self._edge is Edge.PERIODIC:  # rows below the first one past the bottom feed only discarded ones
            return cells + code.select(y < 0, job.height - 1, code.select(y < job.height, y, 0)) * job.pitch
        return code.select((y >= 0) & (y < job.height), cells + y * job.pitch, self._scratch + _ZEROS)

    def _terms(self, address: Value) -> list[Value]:
        before, cells, after = (self._code.load(address + at, self._code.vector) for at in (-8, 0, 8))
        west, east = cells << 1 | before >> 63, cells >> 1 | after << 63
        return self._logic.row_terms([self._logic.newest(west), cells, east])[0]
