"""Generate the code that steps one wide tile by one generation, straight from buffer to buffer.

A single generation is bound by memory, and cannot repay the transposition that `tiles` makes. So cells
stay as they lie, and shifts line each one up with its neighbours. A task writes the ghosts of the rows
that it reads just before it needs them, since a stage for that would fetch both ends of each row twice.
"""

from typing import ClassVar

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ghosts import Ghosts
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.planner import WIDE_TILE_BYTES
from gpulife.backends.cpu.target import InstructionSet
from gpulife.cells.topology import Boundary, Edge
from gpulife.rules.rule import ParityRules

# Rows stepped side by side. More share more sums, but a processor follows only so many streams of memory.
_STRIP_ROWS = 4

# A thread's scratch memory, by offset. It starts zeroed, and `_ZEROS` is never written: it stands in for a
# row past a dead edge, spare words and all. A strip is staged if it is to be streamed, or is past the bottom.
_ZEROS = _LINE = 64
_STAGING, _STAGING_PITCH = _ZEROS + WIDE_TILE_BYTES + _LINE, WIDE_TILE_BYTES + 1024
SCRATCH_BYTES = _STAGING + _STRIP_ROWS * _STAGING_PITCH


class RowTask:
    VECTOR_BYTES: ClassVar[int | None] = None
    HAS_GHOST_STAGE: ClassVar[bool] = False

    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        rules: ParityRules,
        boundary: Boundary,
        job: JobFields,
        scratch: Value,
    ) -> None:
        self._code, self._edge, self._job, self._scratch = code, boundary.y, job, scratch
        self._logic, self._ghosts = Logic(code, isa, *rules), Ghosts(code, job, boundary.x)

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, job, size = self._code, self._job, self._code.vector_bytes
        # The last tile of a row, and the last vector of a tile, overlap the one before.
        left = code.min(task % job.columns * job.tile_bytes, job.pitch - 8 - job.tile_bytes)
        top = task // job.columns * job.band_rows
        bottom, unready = code.min(top + job.band_rows, job.height), code.variable(top - 1)
        with code.loop(top, bottom, _STRIP_ROWS) as y:
            # A strip ahead, so that no vector waits for these narrow stores.
            with code.loop(unready.value, code.min(y + 2 * _STRIP_ROWS, bottom) + 1) as ahead:
                row_start = source + self._wrapped(ahead) * job.pitch
                code.prefetch(row_start + (_STRIP_ROWS + 1) * job.pitch - 8)
                self._ghosts.write(row_start)
                unready.value = ahead + 1
            inputs = [self._input_line(source + left, y + row) for row in range(-1, _STRIP_ROWS + 1)]
            lines = [target + left + (y + row) * job.pitch for row in range(_STRIP_ROWS)]
            is_streamed = job.streams.differs(0)
            outputs = [
                code.select(
                    is_streamed | (y + row >= job.height),
                    self._scratch + _STAGING + row * _STAGING_PITCH,
                    line,
                )
                for row, line in enumerate(lines)
            ]
            with code.loop(0, job.tile_bytes, size) as unclipped:
                across = code.min(unclipped, job.tile_bytes - size)
                for line in inputs[2:]:  # for the next strip
                    code.prefetch(line + _STRIP_ROWS * job.pitch + across)
                for line in outputs:
                    code.prefetch(line + code.select(is_streamed, 0, _STRIP_ROWS * job.pitch) + across)
                above = self._terms(inputs[0] + across) + self._terms(inputs[1] + across)
                for row in range(0, _STRIP_ROWS, 2):
                    below = self._terms(inputs[row + 2] + across) + self._terms(inputs[row + 3] + across)
                    upper, lower = self._logic.next_rows(above + below)
                    code.store(outputs[row] + across, upper)
                    code.store(outputs[row + 1] + across, lower)
                    above = below
            with code.loop(0, code.min(job.height - y, _STRIP_ROWS)) as done:
                staged, line = self._scratch + _STAGING + done * _STAGING_PITCH, lines[0] + done * job.pitch
                with code.when(is_streamed):
                    self._stream(staged, line)
                self._note_row(y + done, code.select(is_streamed, staged, line), inputs[1] + done * job.pitch)

    def _note_row(self, y: Value, cells: Value, before: Value) -> None:
        """A subclass may look at each new row, and the one that it came from, while both are in the cache."""

    def _stream(self, staged: Value, line: Value) -> None:
        """Copy a row. Its whole lines go straight to memory, so that they need not be fetched first."""
        code, length = self._code, self._job.tile_bytes
        first = 0 - line & _LINE - 1
        end = length - (line + length & _LINE - 1)
        code.prefetch(line + _STRIP_ROWS * self._job.pitch)
        for start, stop in ((0, first), (end, length)):
            with code.loop(start, stop, 8) as at:
                code.store(line + at, code.load(staged + at))
        with code.loop(first, end, code.vector_bytes) as at:
            code.store_past_the_cache(line + at, code.load(staged + at, code.vector))

    def _wrapped(self, y: Value) -> Value:
        """Rows below the first one past the bottom feed only discarded ones, so any will do for them."""
        return self._code.select(y < 0, self._job.height - 1, self._code.select(y < self._job.height, y, 0))

    def _input_line(self, cells: Value, y: Value) -> Value:
        code, job = self._code, self._job
        if self._edge is Edge.PERIODIC:
            return cells + self._wrapped(y) * job.pitch
        return code.select((y >= 0) & (y < job.height), cells + y * job.pitch, self._scratch + _ZEROS)

    def _terms(self, address: Value) -> list[Value]:
        before, cells, after = (self._code.load(address + at, self._code.vector) for at in (-8, 0, 8))
        west, east = cells << 1 | before >> 63, cells >> 1 | after << 63
        return self._logic.row_terms([self._logic.newest(west), cells, east])[0]
