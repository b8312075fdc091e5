"""Generate the code that counts a task's last generation while it and the one before are in the cache.

Each cell of the grid is counted by one tile. Where a tile has moved back over its neighbour, the cells that
they share are the neighbour's.
"""

from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import COUNTS, JobFields
from gpulife.backends.cpu.planner import TILES_PER_TASK
from gpulife.backends.cpu.scratch import LEFT, OWN_LEFT, OWN_TOP, PLANE, ROW, TOP, Scratch

_EACH_BYTE = 0x0101010101010101


class TileCounts:
    def __init__(self, code: Function, job: JobFields, scratch: Scratch) -> None:
        self._code, self._job, self._scratch = code, job, scratch
        self._totals = [code.variable(0) for _ in COUNTS]
        # The first rows of a window may be shared. These are how many, and a bit for each such window.
        self._shared_rows, self._sharers = code.variable(0), code.variable(0)

    def start(self, halo_bytes: Value) -> None:
        """Make a row of planes in which the cells of the tiles' own columns are set."""
        code, job, scratch = self._code, self._job, self._scratch
        for variable in (*self._totals, self._shared_rows, self._sharers):
            variable.value = code.scalar(0)
        with code.loop(0, ROW, code.vector_bytes) as offset:
            code.store(scratch.own_cells + offset, code.splat(0))

        def bytes_below(count: Value) -> Value:
            return code.select(count < 8, (1 << 8 * code.min(code.max(count, 0), 7)) - 1, -1)

        with code.loop(0, TILES_PER_TASK) as tile, code.when(scratch.get(OWN_TOP, tile) < job.height):
            with code.when((shared := scratch.get(OWN_TOP, tile) - scratch.get(TOP, tile)) > 0):
                self._shared_rows.value, self._sharers.value = shared, self._sharers.value | 1 << tile
            own = scratch.get(OWN_LEFT, tile)
            with code.loop(0, ROW, 8) as offset:
                byte = scratch.get(LEFT, tile) - halo_bytes + offset % PLANE  # of the grid's row
                end = code.min(own + job.tile_bytes, (job.width + 7 - offset // PLANE) // 8)
                bits = bytes_below(end - byte) & ~bytes_below(own - byte) & _EACH_BYTE << tile
                code.store(scratch.own_cells + offset, code.load(scratch.own_cells + offset) | bits)

    def add(self, start: Value, end: Value) -> None:
        """Count those of these rows of the windows that belong to the tiles."""
        code, depth, scratch = self._code, self._job.depth, self._scratch
        start, end = code.max(start, depth), code.min(end, depth + self._job.height)
        middle = code.min(code.max(depth + self._shared_rows.value, start), end)
        sums = [code.variable(code.splat(0)) for _ in COUNTS]
        to_before = scratch.row(depth - 1, start) - scratch.row(depth, start)
        with code.loop(code.select(start < middle, 0, 1), 2) as part:
            is_shared = part.equals(0)
            first = code.select(is_shared, start, code.max(middle, start))
            last = code.select(is_shared, middle, end)
            windows = code.splat(~code.select(is_shared, self._sharers.value * _EACH_BYTE, 0))
            with code.loop(0, ROW, code.vector_bytes) as offset:
                own = code.load(scratch.own_cells + offset, code.vector) & windows
                with code.loop(scratch.row(depth, first), scratch.row(depth, last), ROW) as row:
                    now, before = (code.load(row + offset + at, code.vector) for at in (0, to_before))
                    for total, cells in zip(sums, (now, now & ~before, before & ~now), strict=True):
                        total.value += code.count_bits(cells & own)
        for total, lanes in zip(self._totals, sums, strict=True):
            total.value += code.sum_lanes(lanes.value)

    def finish(self) -> None:
        for name, total in zip(COUNTS, self._totals, strict=True):
            self._code.add_atomically(self._job.address_of(name), total.value)
