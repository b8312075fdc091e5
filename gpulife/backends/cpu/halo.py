"""Fill the halo round a glued surface, as `backends.surfaces` lays it out, with generated code."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from gpulife.backends.cpu.cells import CpuCells
from gpulife.backends.cpu.ir import I64, Function, Value
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import map_unordered
from gpulife.backends.engine import GridCells, GridEngine
from gpulife.backends.layered import LayeredCells, stacked
from gpulife.backends.surfaces import COPY_FIELDS, HaloPlan, halo_copies
from gpulife.cells.gluing import Isometry

_FEWEST_CELLS_TO_SHARE, _ROWS_BESIDE, _ROWS_BELOW = 1 << 19, 1024, 16


class CpuHalo:
    def __init__(self, torus: GridEngine, plan: HaloPlan, isa: InstructionSet, threads: int) -> None:
        self._torus, self._plan, self._isa, self._threads = torus, plan, isa, threads
        self._fill, self._bands = compiled(generate_fill_halo, isa), _bands_of(plan)
        self._tables: dict[int, tuple[int, int, object]] = {}

    def inside(self, cells: GridCells) -> GridCells:
        grid = self._plan.grid
        return stacked(
            grid,
            [CpuCells(each.rows[: grid.height], grid, self._isa, self._threads) for each in _layers(cells)],
        )

    def step(self, stretches: Iterator[int]) -> None:
        for generations in stretches:
            if (reach := self._plan.reach(generations)) not in self._tables:
                copies = halo_copies(self._plan, reach)
                self._tables[reach] = copies.ctypes.data, len(copies), copies
            address, count, _ = self._tables[reach]
            for layer in _layers(self._torus.cells):
                self._in_bands(partial(self._fill, layer.address, layer.rows.strides[0], address, count))
            self._torus.step(generations)

    def _in_bands(self, fill: Callable[[int, int], int]) -> None:
        if len(self._bands) == 1:  # a small grid would feel the pool
            fill(*self._bands[0])
        else:
            map_unordered(lambda band: fill(*band), self._bands, self._threads)


def _bands_of(plan: HaloPlan) -> list[tuple[int, int]]:
    """Cut the torus's rows into tasks. Those below the grid are halo from end to end, and so take longer."""
    height, end = plan.grid.height, plan.torus.height
    if (plan.grid.width + height) * plan.depth < _FEWEST_CELLS_TO_SHARE:
        return [(0, end)]
    return list(pairwise([*range(0, height, _ROWS_BESIDE), *range(height, end, _ROWS_BELOW), end]))


def _layers(cells: Any) -> list[CpuCells]:
    return list(cells.layers) if isinstance(cells, LayeredCells) else [cells]


def generate_fill_halo(isa: InstructionSet) -> Function:
    """Generate `fill_halo(cells, pitch, copies, count, first_row, end_row)`, for a table of `halo_copies`.

    One thread may read a row's last cells while another rewrites their word, which leaves them as they were.
    """
    code = Function("fill_halo", 6, isa.vector_bytes)
    cells, pitch, copies, count, first_row, end_row = code.arguments
    with code.loop(0, count) as number:
        fields: list[Any] = [code.load(copies + 8 * (COPY_FIELDS * number + n)) for n in range(COPY_FIELDS)]
        left, top, width, height = fields[:4]
        rows = code.max(top, first_row), code.min(top + height, end_row)
        source, first_word, end_word = Isometry(*fields[4:]), left >> 6, left + width + 63 >> 6

        def bits_of(word: Value) -> tuple[Value, Value]:
            """Return the first bit of a word that is in the box, and the one after its last."""
            return code.max(left - 64 * word, 0), code.min(left + width - 64 * word, 64)

        def put(y: Value, word: Value, new: Value) -> None:
            (first, end), address = bits_of(word), cells + y * pitch + 8 * word
            covered = code.scalar(-1) >> 64 - (end - first) << first
            code.store(address, code.load(address) & ~covered | new & covered)

        with code.either(fields[4].differs(0)) as (from_rows, from_columns):
            with from_rows, code.loop(*rows) as y, code.loop(first_word, end_word) as word:
                from_x, from_y = source.of(64 * word, y)
                put(y, word, _along_row(code, cells + from_y * pitch, from_x, fields[4] < 0))
            # Down the box, so that the 64 rows that supply a word stay in the cache.
            with from_columns, code.loop(first_word, end_word) as word, code.loop(*rows) as y:
                gathered = code.variable(0)
                with code.loop(*bits_of(word)) as bit:
                    from_x, from_y = source.of(64 * word + bit, y)
                    cell = code.load(cells + from_y * pitch + 8 * (from_x >> 6)) >> (from_x & 63) & 1
                    gathered.value |= cell << bit
                put(y, word, gathered.value)
    code.give_back(0)
    return code


def _along_row(code: Function, row: Value, x: Value, is_backwards: Value) -> Value:
    """Return 64 cells from x, eastwards or westwards. They may start or end in a row's spare words."""
    west = code.select(is_backwards, x - 63, x) + 64  # counted from the spare word, so never negative
    address, shift = row - 8 + 8 * (west >> 6), west & 63
    word = code.intrinsic("llvm.fshr.i64", code.load(address + 8), code.load(address), shift, returns=I64)
    return code.select(is_backwards, code.intrinsic("llvm.bitreverse.i64", word, returns=I64), word)
