"""Generate the code that steps one tile by a decision tree: unpack its window, step the bytes, and pack them.

The window is the tile and 8 cells on either side, with `depth` rows above and below. It goes from one buffer
of a thread's scratch memory to the other, a row shorter at each end every generation.
"""

from typing import ClassVar

from gpulife.backends.cpu.ir import I8, I16, I32, Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.planner import DEPTH_IN_BYTES, TALLEST_BAND_OF_BYTES, WINDOW_BYTES
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.cpu.tree_walk import RUN, STATES, TreeWalk
from gpulife.cells.topology import Boundary, Edge
from gpulife.rules.decision_tree import TreeShape

_HALO = 8
_MARGIN = 64  # before each row. It is never written, so it stays in state 0
_PITCH = _MARGIN + 8 * WINDOW_BYTES + 64
_BUFFER_BYTES = _PITCH * (TALLEST_BAND_OF_BYTES + 2 * DEPTH_IN_BYTES)
SCRATCH_BYTES = 2 * _BUFFER_BYTES


class ByteTask:
    VECTOR_BYTES: ClassVar[int | None] = None
    HAS_GHOST_STAGE: ClassVar[bool] = True

    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        rules: TreeShape,
        boundary: Boundary,
        job: JobFields,
        scratch: Value,
    ) -> None:
        self._code, self._boundary, self._job, self._scratch = code, boundary, job, scratch
        self._walk = TreeWalk(code, rules, job.table, 8 * WINDOW_BYTES)

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, job, depth = self._code, self._job, self._job.depth
        left, top = task % job.columns * job.tile_bytes, task // job.columns * job.band_rows
        # Whole pairs of bytes, so the last tile of a row may run on into its padding.
        own_bytes = code.min(job.tile_bytes, (job.width + 15) // 16 * 2 - left)
        length = 8 * own_bytes + 2 * _HALO + RUN - 1 & -RUN
        rows = code.min(job.band_rows, job.height - top) + 2 * depth
        east_wall = code.min(job.width - 8 * left + _HALO, length)

        def finish_row(row: Value, y: Value) -> None:
            """Clear dead edges, and the cell past the row's end, which another rule may have left."""
            code.store(row + length, code.scalar(0), I8)
            if self._boundary.x is Edge.DEAD:
                for x in (code.select(left.equals(0), _HALO - 1, length), east_wall):
                    code.store(row + x, code.scalar(0), I8)
            if self._boundary.y is Edge.DEAD:
                with (
                    code.when((top + y - depth < 0) | (top + y - depth >= job.height)),
                    code.loop(0, length, RUN) as x,
                ):
                    code.store(row + x, code.splat(0, STATES))

        with code.loop(0, rows) as y:
            line = source + (top + y + depth * (job.height - 1)) % job.height * job.pitch + left - _HALO // 8
            with code.loop(0, length, RUN) as x:
                layers = [code.load(line + layer + x // 8, I32) for layer in self._layer_offsets()]
                code.store(self._row(0, y) + x, self._walk.unpacked(layers))
            finish_row(self._row(0, y), y)
        with code.loop(0, depth) as age, code.loop(age + 1, rows - age - 1) as y:
            self._walk.step_row(self._row(age, y), _PITCH, self._row(age + 1, y), length)
            finish_row(self._row(age + 1, y), y)
        with code.loop(depth, rows - depth) as y:
            self._pack(self._row(depth, y) + _HALO, target + (top + y - depth) * job.pitch + left, own_bytes)

    def _layer_offsets(self) -> list[Value]:
        return [layer * self._job.layer_pitch for layer in range(self._walk.layers)]

    def _row(self, age: Value | int, y: Value) -> Value:
        return self._scratch + (age & 1) * _BUFFER_BYTES + y * _PITCH + _MARGIN

    def _pack(self, row: Value, line: Value, size: Value) -> None:
        code = self._code
        for start, stop, kind in ((0, size - 2, I32), (size & -4, size, I16)):
            with code.loop(start, stop, RUN // 8) as at:
                layers = self._walk.packed(code.load(row + 8 * at, STATES))
                for offset, bits in zip(self._layer_offsets(), layers, strict=True):
                    code.store(line + offset + at, bits, kind)
