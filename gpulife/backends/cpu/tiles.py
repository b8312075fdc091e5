"""Generate the code that steps one task: eight tiles, `depth` generations, inside the first-level cache.

The tiles' bits are transposed into planes (`windows`), where a cell's side neighbours are the same bit of
the adjacent planes. West of plane 0 lies plane 7, loaded one byte earlier, and east of plane 7 lies plane
0, one byte later. So the circuit runs with no shifts at all.

Rows go through in chunks. Each chunk is taken through all its generations, ending one row higher each time;
the rows that it leaves behind are the ones that the next chunk needs.
"""

from functools import partial
from typing import ClassVar

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import I8, Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.planner import ROWS_PER_TURN, TILES_PER_TASK, WINDOW_BYTES
from gpulife.backends.cpu.scratch import LEFT, PLANE, ROW, TOP, WALL_ROW, WALL_ROW_MASK, Scratch
from gpulife.backends.cpu.target import InstructionSet
from gpulife.backends.cpu.tile_counts import TileCounts
from gpulife.backends.cpu.windows import Windows
from gpulife.cells.topology import Boundary, Edge
from gpulife.rules.rule import CircuitRule


class TileTask:
    VECTOR_BYTES: ClassVar[int | None] = None
    HAS_GHOST_STAGE: ClassVar[bool] = True

    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        rules: tuple[CircuitRule, ...],
        boundary: Boundary,
        job: JobFields,
        scratch: Value,
    ) -> None:
        self._code, self._rules, self._job = code, [Logic(code, isa, rule) for rule in rules], job
        self._scratch = Scratch(code, scratch, rules[0].layers)
        self._windows = Windows(code, self._rules[0], job, self._scratch)
        self._counts = TileCounts(code, job, self._scratch)
        self._walls = Walls(code, job, self._scratch) if Edge.DEAD in boundary else None

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, depth, windows = self._code, self._job.depth, self._windows
        chunk_rows = self._scratch.chunk_rows
        windows.locate(task, sides_first=bool(self._walls))
        if self._walls:
            self._walls.locate(windows.halo_bytes)
        with code.when(is_counted := self._job.counted_pass.equals(passes_before + 1)):
            self._counts.start(windows.halo_bytes)
        window_rows = self._job.band_rows + 2 * depth
        rows_ahead = (depth + (chunk_rows - 1)) // depth
        with code.loop(0, window_rows, chunk_rows) as chunk:
            end = code.min(chunk + chunk_rows, window_rows)
            self._scratch.start_chunk(chunk, depth)
            windows.load(source, chunk, end)
            with code.loop(0, depth) as age:
                ahead = age * rows_ahead
                next_stored, last = chunk - depth, code.min(ahead + rows_ahead, chunk_rows)
                windows.prefetch(source, target, next_stored, ahead, last)
                if self._walls:
                    self._walls.clear(age, code.max(chunk - age, age), end - age)
                first = code.max(chunk, 2 * age + 2 & -ROWS_PER_TURN)  # skips what is junk by this age
                for parity, logic in enumerate(self._rules):
                    with code.when((first < end) & (age & len(self._rules) - 1).equals(parity)):
                        self._step_rows(logic, age, first - age - 1, end - first)
            windows.store(target, chunk - depth, end - depth)
            with code.when(is_counted):
                self._counts.add(chunk - depth, end - depth)
        with code.when(is_counted):
            self._counts.finish()

    def _step_rows(self, logic: Logic, age: Value, start: Value, rows: Value) -> None:
        """Compute some whole turns of rows of the generation after `age`, a few planes at a time."""
        code, width = self._code, logic.planes_per_sweep * PLANE
        now, after = self._scratch.row(age, start), self._scratch.row(age + 1, start)
        with self._scratch.across_plane() as across:
            first, last = now + across, now + across + (ROW - width)
            west = code.variable(first + (7 * PLANE - 1))
            with code.loop(first, first + ROW, width) as middle:
                east = code.select(middle < last, middle + width, first + 1)
                self._sweep(
                    logic,
                    west.value,
                    middle,
                    east,
                    middle + (after - now),
                    rows * ROW,
                    self._scratch.to_higher(age),
                )
                west.value = middle + (width - PLANE)

    def _sweep(
        self,
        logic: Logic,
        west: Value,
        middle: Value,
        east: Value,
        output: Value,
        length: Value,
        to_higher: list[Value],
    ) -> None:
        code = self._code

        def terms(row: Value) -> list[list[Value]]:
            addresses = [west, *(middle + k * PLANE for k in range(logic.planes_per_sweep)), east]
            return logic.row_terms([code.load(address + row, code.vector) for address in addresses])

        def decayed(lives: Value, row_terms: list[Value], offset: Value) -> Value:
            """Change the higher layers in place, and return the next cells in state 1."""
            higher = [middle + distance + offset for distance in to_higher]
            return self._scratch.change_layers(
                row_terms[logic.cell_term], higher, partial(logic.decay, lives)
            )

        held = [
            [code.variable(term) for term in above + current]
            for above, current in zip(terms(code.scalar(-ROW)), terms(code.scalar(0)), strict=True)
        ]
        with code.loop(0, length, ROWS_PER_TURN * ROW, at_least_once=True) as turn:
            for row in (turn + pair * ROW for pair in range(0, ROWS_PER_TURN, 2)):
                below = zip(held, terms(row + ROW), terms(row + 2 * ROW), strict=True)
                for k, (variables, c, d) in enumerate(below):
                    above = [term.value for term in variables]
                    upper, lower = logic.next_rows(above + c + d)
                    b = above[len(c) :]
                    code.store(output + row + k * PLANE, decayed(upper, b, row + k * PLANE))
                    code.store(output + row + ROW + k * PLANE, decayed(lower, c, row + ROW + k * PLANE))
                    for variable, term in zip(variables, c + d, strict=True):
                        variable.value = term


class Walls:
    """The code that clears dead edges each generation: columns -1 and width, and rows -1 and height."""

    def __init__(self, code: Function, job: JobFields, scratch: Scratch) -> None:
        self._code, self._job, self._scratch = code, job, scratch
        self._sides, self._wall_rows = code.variable(0), code.variable(0)  # a bit for each side, and a count

    def locate(self, halo_bytes: Value) -> None:
        """Find the walls that cross the task's windows."""
        code, job, scratch = self._code, self._job, self._scratch
        self._sides.value = self._wall_rows.value = code.scalar(0)
        with code.loop(0, 2 * PLANE, code.vector_bytes) as offset:
            code.store(scratch.wall_masks + offset, code.splat(-1))
        with code.loop(0, TILES_PER_TASK) as tile:
            others = (1 << tile) ^ 0xFF
            for side, grid_byte in enumerate((code.scalar(-1), job.width // 8)):
                byte = grid_byte - scratch.get(LEFT, tile) + halo_bytes
                with code.when((byte >= 0) & (byte < WINDOW_BYTES)):
                    mask = scratch.wall_masks + side * PLANE + byte
                    code.store(mask, code.load(mask, I8) & others, I8)
                    self._sides.value |= 1 << side
            for y in (code.scalar(-1), job.height):
                row = y - scratch.get(TOP, tile) + job.depth
                with code.when((row >= 0) & (row < job.band_rows + 2 * job.depth)):
                    scratch.set(WALL_ROW, self._wall_rows.value, row)
                    scratch.set(WALL_ROW_MASK, self._wall_rows.value, others * 0x0101010101010101)
                    self._wall_rows.value += 1

    def clear(self, age: Value, start: Value, end: Value) -> None:
        code, scratch = self._code, self._scratch

        def keep(address: Value, mask: Value) -> None:
            code.store(address, code.load(address, code.vector) & mask)

        for side, plane in enumerate((code.scalar(7), self._job.width % 8)):
            with code.when((self._sides.value & 1 << side).differs(0)), scratch.across_plane() as across:
                mask = code.load(scratch.wall_masks + side * PLANE + across, code.vector)
                first = scratch.row(age, start) + plane * PLANE + across
                with code.loop(first, scratch.row(age, end), 2 * ROW) as address:  # an even number of rows
                    keep(address, mask)
                    keep(address + ROW, mask)
        with code.loop(0, self._wall_rows.value) as wall:
            row = scratch.get(WALL_ROW, wall)
            with code.when((row >= start) & (row < end)):
                planes, mask = scratch.row(age, row), code.splat(scratch.get(WALL_ROW_MASK, wall))
                with code.loop(planes, planes + ROW, code.vector_bytes) as address:
                    keep(address, mask)
