"""Generate the code that writes the ghost cells at both ends of a row, as `planner` describes them."""

from gpulife.backends.cpu.ir import I8, I32, Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.planner import MAX_DEPTH
from gpulife.cells.topology import Edge


class Ghosts:
    """Two threads may write the same row's at once, since they depend only on its cells."""

    def __init__(self, code: Function, job: JobFields, edge: Edge) -> None:
        self._code, self._edge = code, edge
        # A row narrower than its ghosts goes round more than once: multiplying by `copies` repeats it.
        self._head_mask = (1 << code.min(job.width, MAX_DEPTH)) - 1
        copies = code.variable(0)
        with code.loop(0, MAX_DEPTH) as _:
            copies.value = copies.value << code.min(job.width, MAX_DEPTH) | 1
        self._copies, self._last_byte = copies.value, (job.width - 1) // 8
        self._last_bits = job.width - 8 * self._last_byte
        self._tail = (job.width - 1) * MAX_DEPTH % job.width  # -MAX_DEPTH, round the torus

    def write(self, row: Value) -> None:
        code, last, bits, tail = self._code, row + self._last_byte, self._last_bits, self._tail
        is_periodic = self._edge is Edge.PERIODIC
        head = (code.load(row, I32) & self._head_mask) * self._copies if is_periodic else code.scalar(0)
        end = code.load(last, I8) & (1 << bits) - 1 | head << bits
        # Where the tail runs into the east ghosts, `end` has them: a load would wait for the stores below.
        before_end = 8 * self._last_byte - tail
        west = code.load(row + tail // 8) >> tail % 8 & (1 << code.max(before_end, 0)) - 1
        west |= end << code.max(before_end, 0) >> code.max(0 - before_end, 0)
        code.store(last, end, I8)
        code.store(last + 1, end >> 8, I32)
        code.store(row - MAX_DEPTH // 8, west if is_periodic else head, I32)
