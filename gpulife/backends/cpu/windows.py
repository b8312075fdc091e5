"""Generate the code that moves rows between the grid and a task's eight windows.

A row of each window is loaded, and the 8x8 bits at every byte position are transposed:

    window j, byte b, bit k   ->   plane k, byte b, bit j          (cell 8b + k of that window)

Rows are counted from the top of the window, which is `depth` rows above the tile.
"""

from collections.abc import Iterator

from gpulife.backends.cpu.gates import Change, Logic
from gpulife.backends.cpu.ir import Function, Operand, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.planner import MAX_DEPTH, TILES_PER_TASK, WINDOW_BYTES
from gpulife.backends.cpu.scratch import (
    CORNER,
    LEFT,
    NEXT_OFFSET,
    NEXT_ROW,
    OWN_LEFT,
    OWN_TOP,
    PLANE,
    ROW,
    TOP,
    Scratch,
)
from gpulife.rules.circuits.netlist import SELECT

_TILES = range(TILES_PER_TASK)


class Windows:
    def __init__(self, code: Function, logic: Logic, job: JobFields, scratch: Scratch) -> None:
        self._code, self._logic, self._job, self._scratch = code, logic, job, scratch
        self.halo_bytes = (WINDOW_BYTES - job.tile_bytes) // 2

    def locate(self, task: Value, sides_first: bool) -> None:
        """Find the task's tiles. Any that would stick out of the grid moves back over its neighbour."""
        code, job, scratch = self._code, self._job, self._scratch
        last_left = code.max((job.width + 7) // 8 - job.tile_bytes, 0)
        last_top = code.max(job.height - job.band_rows, 0)
        bands = (job.height + job.band_rows - 1) // job.band_rows
        with code.loop(0, TILES_PER_TASK) as tile:
            band, column = self._place_of(number := task * TILES_PER_TASK + tile, bands, sides_first)
            scratch.set(OWN_LEFT, tile, column * job.tile_bytes)
            scratch.set(OWN_TOP, tile, code.select(number < bands * job.columns, band, bands) * job.band_rows)
            left, top = code.min(column * job.tile_bytes, last_left), code.min(band * job.band_rows, last_top)
            scratch.set(LEFT, tile, left)
            scratch.set(TOP, tile, top)
            scratch.set(CORNER, tile, top * job.pitch + left - self.halo_bytes)
            self._go_to(tile, (top + MAX_DEPTH * job.height - job.depth) % job.height)

    def _place_of(self, number: Value, bands: Value, sides_first: bool) -> tuple[Value, Value]:
        """Return a tile's band and column. Reading order suits memory, but walls cost least in few tasks."""
        code, job = self._code, self._job
        if not sides_first:
            return number // job.columns, number % job.columns
        inner, inner_columns = code.max(number - 2 * bands, 0), code.max(job.columns - 2, 1)
        return (
            code.select(number < 2 * bands, number % bands, inner // inner_columns),
            code.select(number < 2 * bands, number // bands * (job.columns - 1), 1 + inner % inner_columns),
        )

    def _go_to(self, tile: Value, y: Value) -> None:
        scratch = self._scratch
        scratch.set(NEXT_ROW, tile, y)
        scratch.set(NEXT_OFFSET, tile, y * self._job.pitch + scratch.get(LEFT, tile) - self.halo_bytes)

    def load(self, source: Value, start: Value, end: Value) -> None:
        """Load the windows' next rows, in stretches that end where any window wraps to the grid's top."""
        code, job, scratch = self._code, self._job, self._scratch
        row = code.variable(start)
        with code.repeat_while(lambda: row.value < end):
            rows = end - row.value
            for tile in _TILES:
                rows = code.min(rows, job.height - scratch.get(NEXT_ROW, tile))
            for layer in self._higher_layers():
                self._load_stretch(
                    source + layer * job.layer_pitch, scratch.higher_row(layer, row.value), rows
                )
            self._load_stretch(source, scratch.row(0, row.value), rows)
            self._convert(0, row.value, rows, self._logic.enter_pass)
            row.value += rows
            with code.loop(0, TILES_PER_TASK) as each:
                below = scratch.get(NEXT_ROW, each) + rows
                self._go_to(each, code.select(below < job.height, below, 0))

    def _higher_layers(self) -> Iterator[Value]:
        """Give the body of a loop over them once, if there are any."""
        if self._scratch.layers > 1:
            with self._code.loop(1, self._scratch.layers) as layer:
                yield layer

    def _convert(self, age: Operand, start: Value, rows: Value, change: Change) -> None:
        """Change some rows between their forms in memory and in a pass, which `circuits.decay` describes."""
        code, scratch = self._code, self._scratch
        if to_higher := scratch.to_higher(age):
            first = scratch.row(age, start)
            with code.loop(first, first + rows * ROW, code.vector_bytes) as at:
                cells, higher = code.load(at, code.vector), [at + each for each in to_higher]
                code.store(at, scratch.change_layers(cells, higher, change))

    def _load_stretch(self, source: Value, first: Value, rows: Value) -> None:
        code, line = self._code, self._code.variable(source)
        offsets = [self._scratch.get(NEXT_OFFSET, tile) for tile in _TILES]
        with code.loop(first, first + rows * ROW, ROW) as planes:
            with self._scratch.across_plane() as across:
                windows = [code.load(line.value + across + offset, code.vector) for offset in offsets]
                for k, plane in enumerate(self._transpose(windows)):
                    code.store(planes + across + k * PLANE, plane)
            line.value += self._job.pitch

    def store(self, target: Value, start: Value, end: Value) -> None:
        """Store those of these rows that belong to the tiles, at their last generation."""
        code, job, scratch = self._code, self._job, self._scratch
        start, end = code.max(start, job.depth), code.min(end, job.depth + job.height)
        line, rows = target + (start - job.depth) * job.pitch, end - start
        self._convert(job.depth, start, rows, self._logic.leave_pass)
        self._store_layer(line, scratch.row(job.depth, start), rows)
        for layer in self._higher_layers():
            self._store_layer(line + layer * job.layer_pitch, scratch.higher_row(layer, start), rows)

    def _store_layer(self, target: Value, first: Value, rows: Value) -> None:
        code, job, scratch, size = self._code, self._job, self._scratch, self._code.vector_bytes
        line = code.variable(target)
        corners = [scratch.get(CORNER, tile) for tile in _TILES]
        inside = (1 << job.tile_bytes) - 1 << self.halo_bytes
        with code.loop(first, first + rows * ROW, ROW) as planes:

            def windows(offset: Operand) -> list[Value]:
                return self._transpose(
                    [code.load(planes + offset + k * PLANE, code.vector) for k in range(8)]
                )

            if size == WINDOW_BYTES:
                for corner, window in zip(corners, windows(0), strict=True):
                    code.store_bytes(line.value + corner, window, inside)
            else:
                with code.loop(0, job.tile_bytes, size) as unclipped:
                    offset = code.min(unclipped, job.tile_bytes - size) + self.halo_bytes
                    for corner, window in zip(corners, windows(offset), strict=True):
                        code.store(line.value + offset + corner, window)
            line.value += job.pitch

    def prefetch(self, source: Value, target: Value, next_stored: Value, start: Value, end: Value) -> None:
        """Ask for some rows that will next be loaded and stored, so that memory works during the gates."""
        self._prefetch_layer(source, target, next_stored, start, end)
        for layer in self._higher_layers():
            offset = layer * self._job.layer_pitch
            self._prefetch_layer(source + offset, target + offset, next_stored, start, end)

    def _prefetch_layer(
        self, source: Value, target: Value, next_stored: Value, start: Value, end: Value
    ) -> None:
        code, job, scratch = self._code, self._job, self._scratch
        with code.loop(start, end) as row:
            reads, writes = source + row * job.pitch, target + (next_stored + row - job.depth) * job.pitch
            for line, column in ((reads, NEXT_OFFSET), (writes, CORNER)):
                # A window lies on two lines of the cache, but the first is the last of the window before.
                code.prefetch(line + scratch.get(column, 0))
                for tile in _TILES:
                    code.prefetch(line + scratch.get(column, tile) + (WINDOW_BYTES - 1))

    def _transpose(self, vectors: list[Value]) -> list[Value]:
        """Swap bit k of each byte of vector j with bit j of that byte of vector k."""
        vectors, gate = list(vectors), self._logic.gate
        for shift, low_bits in ((1, 0x55), (2, 0x33), (4, 0x0F)):
            mask = self._code.splat(low_bits * 0x0101010101010101)
            for j in (j for j in range(8) if not j & shift):
                a, b = vectors[j], vectors[j + shift]
                vectors[j] = gate(SELECT, mask, a, self._logic.newest(b << shift))
                vectors[j + shift] = gate(SELECT, mask, self._logic.newest(a >> shift), b)
        return vectors
