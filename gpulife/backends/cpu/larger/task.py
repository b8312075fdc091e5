"""Generate the code that steps one tile, from its top row down.

The counts of one row are kept, a vector for each binary digit. For each new row, the shape says how they
change, and then the rule is tested on them. No cell is ever unpacked.
"""

from typing import ClassVar

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.job import JobFields
from gpulife.backends.cpu.larger.arithmetic import Arithmetic, terms_of
from gpulife.backends.cpu.larger.intervals import next_alive
from gpulife.backends.cpu.larger.memory import Scratch, pitch_for
from gpulife.backends.cpu.larger.plan import TALLEST_BAND
from gpulife.backends.cpu.larger.shapes import shape_for
from gpulife.backends.cpu.larger.window import ROWS_PREFETCHED, Buffer, Tile, Window, halo_bytes, widest_row
from gpulife.backends.cpu.target import InstructionSet
from gpulife.cells.topology import Boundary, Edge
from gpulife.rules.rule import LIFE, GenerationsRule, LargerRule


class LargerTask:
    """A pass is a generation for each of `rules`. There are two if the background flashes."""

    VECTOR_BYTES: ClassVar[int | None] = None
    HAS_GHOST_STAGE: ClassVar[bool] = False

    def __init__(
        self,
        code: Function,
        isa: InstructionSet,
        rules: tuple[LargerRule, ...],
        boundary: Boundary,
        job: JobFields,
        scratch: Value,
    ) -> None:
        self._code, self._rules, self._boundary = code, rules, boundary
        self._job, self._scratch = job, scratch
        states = rules[0].states
        # Only its gates and its decay are used, which are the same for any base rule.
        self._logic = Logic(code, isa, GenerationsRule(LIFE, states) if states > 2 else LIFE)
        code.has_deep_loops = True

    def emit(self, task: Value, source: Value, target: Value, passes_before: Value) -> None:
        code, job, scratch = self._code, self._job, Scratch(self._code, self._scratch)
        # A narrow last tile overlaps the one before, so that no vector runs past the end of a row.
        left = code.min(task % job.columns * job.tile_bytes, job.pitch - 8 - code.vector_bytes)
        top = task // job.columns * job.band_rows
        width = code.min(8 * job.tile_bytes, job.width - 8 * left)
        height = code.min(job.band_rows, job.height - top)
        tile = Tile(left, top, width, height)
        cells = Buffer(source, job.pitch, job.layer_pitch, job.width, job.height)
        if len(self._rules) == 2:
            cells, tile = self._step_into_scratch(scratch, cells, tile)
        self._step(scratch, self._rules[-1], cells, tile, target + top * job.pitch + left, job.pitch)

    def _step_into_scratch(self, scratch: Scratch, source: Buffer, tile: Tile) -> tuple[Buffer, Tile]:
        """Step the tile and its halos once. Return those as a grid, and the tile's place in it."""
        code, rule = self._code, self._rules[0]
        left, right = tile.left - halo_bytes(rule.radius), 8 * tile.left + tile.width + rule.radius
        top, bottom = tile.top - rule.radius, tile.top + tile.height + rule.radius
        if self._boundary.x is Edge.DEAD:
            left, right = code.max(left, 0), code.min(right, source.width)
        if self._boundary.y is Edge.DEAD:
            top, bottom = code.max(top, 0), code.min(bottom, source.height)
        larger = Tile(left, top, right - 8 * left, bottom - top)
        pitch = pitch_for(widest_row(rule.radius) + 8)
        address = scratch.take(pitch * (TALLEST_BAND + 2 * rule.radius))
        rest = Scratch(code, self._scratch, scratch.used)  # the second generation uses it again
        self._step(rest, rule, source, larger, address, code.scalar(pitch))
        between = Buffer(address, code.scalar(pitch), code.scalar(0), larger.width, larger.height)
        return between, tile._replace(left=tile.left - left, top=tile.top - top)

    def _step(
        self, scratch: Scratch, rule: LargerRule, source: Buffer, tile: Tile, target: Value, pitch: Value
    ) -> None:
        """Step a tile once. `target` is where its first cell goes."""
        code, radius, kind = self._code, rule.radius, shape_for(rule)
        gates, rows = Arithmetic(code, self._logic), 1 + max(kind.rows_seen(radius), radius + 1)
        window = Window(gates, scratch, rule, self._boundary, source, tile, rows)
        shape, counts = kind(rule, window), window.new_sums(rule.size.bit_length())
        last = tile.row_bytes(code) - code.vector_bytes
        with code.loop(window.first_row - 1, tile.top + tile.height + radius) as y:
            window.read_row(y + 1)  # early, since a load across two recent stores would wait for both
            change = shape.move_down(y)
            with window.each_vector() as x:
                counts.store(x, terms_of(counts.load(x)) + change(x))
            centres, before = window.row(y - radius), source.address + (y - radius) * source.pitch + tile.left
            after = target + (y - radius - tile.top) * pitch
            with code.when(y - radius >= tile.top), window.each_vector() as x:
                at = code.min(x, last)
                lives = next_alive(gates, rule, counts.load(at), gates.cells_at(centres + at))
                self._write(gates.vector(lives), before + at, after + at, pitch)

    def _write(self, lives: Value, before: Value, after: Value, pitch: Value) -> None:
        """Write a vector of each layer. With many states, the cells that do not live decay."""
        code, logic, layers = self._code, self._logic, [lives]
        offsets = [layer * self._job.layer_pitch for layer in range(self._rules[0].layers)]
        if len(offsets) > 1:
            old = logic.enter_pass([code.load(before + offset, code.vector) for offset in offsets])
            layers = logic.leave_pass(logic.decay(lives, old))
        for offset, layer in zip(offsets, layers, strict=True):
            code.store(after + offset, layer)
            code.prefetch(after + offset + ROWS_PREFETCHED * pitch)
