"""Generates the code that steps one task: eight tiles, `depth` generations, inside the first-level cache.

A row of each of the eight windows is loaded, and the 8x8 bits at every byte position are transposed:

    window j, byte b, bit k   ->   plane k, byte b, bit j          (cell 8b + k of that window)

Now a cell's side neighbours are the same bit of the adjacent planes. West of plane 0 lies plane 7, loaded
one byte earlier, and east of plane 7 lies plane 0, one byte later. So the circuit runs with no shifts at all.

Rows go through in chunks. Each chunk is taken through all its generations, back and forth between two
rings, ending one row higher each time; the rows that it leaves behind are the ones that the next chunk needs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from gpulife.engines.cpu.gates import gate_emitter
from gpulife.engines.cpu.ir import I1, I8, I32, Function, Operand, Value
from gpulife.engines.cpu.job import JobFields
from gpulife.engines.cpu.planner import HALO_BYTES, MAX_DEPTH, TILE_BYTES, TILES_PER_TASK, WINDOW_BYTES
from gpulife.engines.cpu.target import InstructionSet
from gpulife.rules.circuit import Circuit

_PLANE = WINDOW_BYTES
_ROW = 8 * _PLANE
_CHUNK_ROWS = 16
_RING_ROWS = 64
assert _CHUNK_ROWS + MAX_DEPTH + 2 <= _RING_ROWS
_RING_BYTES = _RING_ROWS * _ROW
_SELECT = 0xCA  # a ? b : c

# A thread's scratch memory, by offset. The rings are apart by an amount that keeps a store to one from
# looking, in its low 12 bits, like the loads that follow from the other.
_RING = _PLANE
_RING_SPACING = _RING_BYTES + 2048
_WALL_MASKS = _RING + 2 * _RING_SPACING  # the west wall's, then the east's
_DISCARD = _WALL_MASKS + 2 * _PLANE + _PLANE  # rows past the grid's bottom are stored here
_TILE_TABLE = _DISCARD + 2 * _PLANE
_LEFT, _TOP, _LOAD_OFFSET, _WALL_ROW, _WALL_ROW_MASK = range(5)  # its columns, each with 16 entries
SCRATCH_BYTES = _TILE_TABLE + 5 * 16 * 8


class TileTask:
    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        circuit: Circuit,
        wraps: bool,
        job: JobFields,
        scratch: Value,
    ) -> None:
        self._code, self._isa, self._circuit, self._wraps = code, isa, circuit, wraps
        self._job, self._scratch = job, scratch
        self._gate = gate_emitter(code, isa)
        self._has_side_walls, self._wall_rows = code.variable(0), code.variable(0)

    def emit(self, task: Value, source: Value, target: Value) -> None:
        """Rows are counted from the top of the window, which is `depth` rows above the tile."""
        code, depth = self._code, self._job.depth
        self._locate_tiles(task)
        window_rows = self._job.band_rows + 2 * depth
        rows_ahead = (depth + (_CHUNK_ROWS - 1)) // depth
        with code.loop(0, window_rows, _CHUNK_ROWS) as chunk:
            end = code.min(chunk + _CHUNK_ROWS, window_rows)
            self._load_rows(source, chunk, end)
            with code.loop(0, depth) as age:
                ahead = age * rows_ahead
                self._prefetch(source, target, chunk, ahead, code.min(ahead + rows_ahead, _CHUNK_ROWS))
                if not self._wraps:
                    self._clear_walls(age, code.max(chunk - age, age), end - age)
                self._step_rows(age, code.max(chunk - age, age + 2) - 1, end - age - 1)
            self._store_rows(target, code.max(chunk - depth, depth), end - depth)

    def _entry(self, column: int, tile: Operand) -> Value:
        return self._scratch + (_TILE_TABLE + 128 * column) + 8 * tile

    def _ring(self, age: Value) -> Value:
        return self._scratch + _RING + (age & 1) * _RING_SPACING

    @staticmethod
    def _slot(row: Value) -> Value:
        return row * _ROW & _RING_BYTES - 1

    @contextmanager
    def _across_plane(self) -> Iterator[Value]:
        with self._code.loop(0, _PLANE, self._isa.vector_bytes) as offset:
            yield offset if self._isa.vector_bytes < _PLANE else offset.like(0)

    def _locate_tiles(self, task: Value) -> None:
        """Tiles are numbered in reading order. Those past the last one are stepped too, but never stored."""
        code, job = self._code, self._job
        if not self._wraps:
            self._has_side_walls.value = self._wall_rows.value = code.scalar(0)
            with code.loop(0, 2 * _PLANE, self._isa.vector_bytes) as offset:
                code.store(self._scratch + _WALL_MASKS + offset, code.splat(-1))
        last_left = code.max((job.width + 7) // 8 - TILE_BYTES, 0)  # the last tile overlaps the one before
        with code.loop(0, TILES_PER_TASK) as tile:
            number = task * TILES_PER_TASK + tile
            left = code.min(number % job.columns * TILE_BYTES, last_left)
            top = number // job.columns * job.band_rows
            first_row = (top + MAX_DEPTH * job.height - job.depth) % job.height
            code.store(self._entry(_LEFT, tile), left)
            code.store(self._entry(_TOP, tile), top)
            code.store(self._entry(_LOAD_OFFSET, tile), first_row * job.pitch + left)
            if not self._wraps:
                self._locate_walls(tile, left, top)

    def _locate_walls(self, tile: Value, left: Value, top: Value) -> None:
        """Dead edges are columns -1 and width and rows -1 and height, cleared before each generation."""
        code, job = self._code, self._job
        others = (1 << tile) ^ 0xFF
        for side, grid_byte in enumerate((code.scalar(-1), job.width // 8)):
            byte = grid_byte - left + HALO_BYTES
            with code.when((byte >= 0) & (byte < WINDOW_BYTES)):
                mask = self._scratch + (_WALL_MASKS + side * _PLANE) + byte
                code.store(mask, code.load(mask, I8) & others, I8)
                self._has_side_walls.value = code.scalar(1)
        for y in (code.scalar(-1), job.height):
            row = y - top + job.depth
            with code.when((row >= 0) & (row < job.band_rows + 2 * job.depth)):
                code.store(self._entry(_WALL_ROW, self._wall_rows.value), row)
                code.store(self._entry(_WALL_ROW_MASK, self._wall_rows.value), others * 0x0101010101010101)
                self._wall_rows.value += 1

    def _clear_walls(self, age: Value, start: Value, end: Value) -> None:
        code, ring = self._code, self._ring(age)

        def keep(address: Value, mask: Value) -> None:
            code.store(address, code.load(address, code.vector) & mask)

        with code.when(self._has_side_walls.value.differs(0)), self._across_plane() as offset:
            west, east = (
                code.load(self._scratch + _WALL_MASKS + at + offset, code.vector) for at in (0, _PLANE)
            )
            with code.loop(start, end) as row:
                keep(ring + self._slot(row) + offset + 7 * _PLANE, west)
                keep(ring + self._slot(row) + offset + self._job.width % 8 * _PLANE, east)
        with code.loop(0, self._wall_rows.value) as wall:
            row = code.load(self._entry(_WALL_ROW, wall))
            with (
                code.when((row >= start) & (row < end)),
                code.loop(0, _ROW, self._isa.vector_bytes) as offset,
            ):
                keep(
                    ring + self._slot(row) + offset, code.splat(code.load(self._entry(_WALL_ROW_MASK, wall)))
                )

    def _transpose(self, vectors: list[Value]) -> list[Value]:
        """Swap bit k of each byte of vector j with bit j of that byte of vector k."""
        vectors = list(vectors)
        for shift, low_bits in ((1, 0x55), (2, 0x33), (4, 0x0F)):
            mask = self._code.splat(low_bits * 0x0101010101010101)
            for j in (j for j in range(8) if not j & shift):
                a, b = vectors[j], vectors[j + shift]
                vectors[j] = self._gate(_SELECT, mask, a, b << shift)
                vectors[j + shift] = self._gate(_SELECT, mask, a >> shift, b)
        return vectors

    def _load_rows(self, source: Value, start: Value, end: Value) -> None:
        code, job = self._code, self._job
        grid_bytes = job.height * job.pitch
        offsets = [
            code.variable(code.load(self._entry(_LOAD_OFFSET, tile))) for tile in range(TILES_PER_TASK)
        ]
        with code.loop(start, end) as row:
            with self._across_plane() as across:
                windows = [code.load(source - HALO_BYTES + across + at.value, code.vector) for at in offsets]
                for k, plane in enumerate(self._transpose(windows)):
                    code.store(self._ring(code.scalar(0)) + self._slot(row) + across + k * _PLANE, plane)
            for offset in offsets:
                below = offset.value + job.pitch
                offset.value = code.select(below < grid_bytes, below, below - grid_bytes)
        for tile, offset in enumerate(offsets):
            code.store(self._entry(_LOAD_OFFSET, tile), offset.value)

    def _store_rows(self, target: Value, start: Value, end: Value) -> None:
        code, job, size = self._code, self._job, self._isa.vector_bytes
        grid_end = target + job.height * job.pitch
        corners = [target + self._corner(tile) for tile in range(TILES_PER_TASK)]
        with code.loop(start, end) as row:
            planes = self._ring(job.depth) + self._slot(row)
            lines = [corner + (row - job.depth) * job.pitch for corner in corners]
            lines = [code.select(line < grid_end, line, self._scratch + _DISCARD) for line in lines]

            def windows(offset: Operand) -> list[Value]:
                return self._transpose(
                    [code.load(planes + offset + k * _PLANE, code.vector) for k in range(8)]
                )

            if size == WINDOW_BYTES:
                for line, window in zip(lines, windows(0), strict=True):
                    self._store_without_halo(line - HALO_BYTES, window)
            else:
                with code.loop(0, TILE_BYTES, size) as unclipped:
                    offset = code.min(unclipped, TILE_BYTES - size)
                    for line, window in zip(lines, windows(offset + HALO_BYTES), strict=True):
                        code.store(line + offset, window)

    def _store_without_halo(self, address: Value, window: Value) -> None:
        code = self._code
        inside = [int(HALO_BYTES <= byte < HALO_BYTES + TILE_BYTES) for byte in range(WINDOW_BYTES)]
        code.intrinsic(
            f"llvm.masked.store.v{WINDOW_BYTES}i8.p0",
            code.wrap(code.builder.bitcast(window.raw, ir.VectorType(I8, WINDOW_BYTES))),
            code.pointer(address),
            code.constant(1, I32),
            code.constant(inside, ir.VectorType(I1, WINDOW_BYTES)),
        )

    def _corner(self, tile: int) -> Value:
        top, left = (self._code.load(self._entry(column, tile)) for column in (_TOP, _LEFT))
        return top * self._job.pitch + left

    def _prefetch(self, source: Value, target: Value, chunk: Value, start: Value, end: Value) -> None:
        """Some rows of the next chunk's input and of this one's output, so that memory works during gates."""
        code, job = self._code, self._job
        with code.loop(start, end) as row:
            reads, writes = source + row * job.pitch, target + (chunk + row - 2 * job.depth) * job.pitch
            # A window lies on two lines, but the first is the last of the window before.
            for tile, byte in ((0, -HALO_BYTES), *((tile, TILE_BYTES + 1) for tile in range(TILES_PER_TASK))):
                code.prefetch(reads + code.load(self._entry(_LOAD_OFFSET, tile)) + byte)
                code.prefetch(writes + self._corner(tile) + byte)

    def _step_rows(self, age: Value, start: Value, end: Value) -> None:
        """Rows start to end, an even number, of the generation after `age`: a few planes at a time."""
        code, circuit, count = self._code, self._circuit, self._isa.planes_per_sweep
        with (
            code.when(start < end),
            code.loop(0, _ROW, count * _PLANE) as first,
            self._across_plane() as across,
        ):
            middle, output = self._ring(age) + first + across, self._ring(age + 1) + first + across
            west = middle + code.select(first.equals(0), 7 * _PLANE - 1, -_PLANE)
            east = middle + code.select(first.equals(_ROW - count * _PLANE), 1 - first, count * _PLANE)

            def terms(slot: Value) -> list[list[Value]]:
                addresses = [west + slot, *(middle + slot + k * _PLANE for k in range(count)), east + slot]
                planes = [code.load(address, code.vector) for address in addresses]
                return [circuit.row.apply(planes[k : k + 3], self._gate) for k in range(count)]

            slot = code.variable(self._slot(start))
            held = [
                [code.variable(term) for term in above + current]
                for above, current in zip(terms(self._slot(start - 1)), terms(slot.value), strict=True)
            ]
            with code.loop(start, end, 2):
                upper_slot = slot.value
                lower_slot = upper_slot + _ROW & _RING_BYTES - 1
                slot.value = upper_slot + 2 * _ROW & _RING_BYTES - 1
                for k, (variables, c, d) in enumerate(
                    zip(held, terms(lower_slot), terms(slot.value), strict=True)
                ):
                    upper, lower = circuit.pair.apply([term.value for term in variables] + c + d, self._gate)
                    code.store(output + upper_slot + k * _PLANE, upper)
                    code.store(output + lower_slot + k * _PLANE, lower)
                    for variable, term in zip(variables, c + d, strict=True):
                        variable.value = term
