"""Step boards from array to array, as `backends.boards` describes: each is packed, stepped and unpacked."""

import ctypes
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.boards import BoardStep, RuleBits
from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.columns import Columns, Width
from gpulife.backends.cpu.gates import DataLogic, Logic
from gpulife.backends.cpu.ir import I32, Function, Value, vector_type
from gpulife.backends.cpu.passes import ThreadMemory
from gpulife.backends.cpu.small_grid import VECTOR, buffer_bytes
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_together
from gpulife.cells.topology import Boundary
from gpulife.rules.rule import LIFE, ParityRules, TwoStateRule
from gpulife.rules.totalistic import BITS, bits_of, by_parity
from gpulife.system.resources import require_host_memory

# Work is in bytes of packed cells that are stepped once. A core does about 5e10 a second.
_WORK_PER_CALL = 1 << 26  # Python sees Ctrl-C only between calls
_WORK_WORTH_A_THREAD, _WORK_WORTH_COMPILING = 1 << 23, 1 << 31
_WORK_OF_AN_ARRAY_BYTE = 2
_USUAL_SCRATCH_BYTES = 1 << 16
_SCRATCH = ThreadMemory(_USUAL_SCRATCH_BYTES)
_PREFETCH_BYTES = 2048

_FIELDS = (
    "source source_board source_row target target_frame target_board target_row "  # addresses and strides
    "rules rules_board width height generations history one sign"
)


class BoardsJob(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in _FIELDS.split())


class RowForm(NamedTuple):
    """What the code depends on. A row is read in chunks, the last of which may overlap the one before."""

    width: Width
    element_bytes: int
    chunk: int  # in cells: the largest power of 2 that fits both the row and a word
    has_two_chunks_a_word: bool


@lru_cache(maxsize=256)
def _as_data(rule: TwoStateRule) -> RuleBits | None:
    """Life is always compiled, since its own code is as quick to make as that for data."""
    bits = None if rule == LIFE else bits_of(rule)
    return None if bits is None else by_parity(np.array([bits], np.uint32))


def step_boards(
    step: BoardStep, source: NDArray[Any], target: NDArray[Any], isa: InstructionSet, threads: int
) -> bool:
    (grid, rule, generations, history, element), count = step, len(source)
    size, array_bytes = buffer_bytes(grid), grid.width * grid.height * element.size
    generation_work = size + _WORK_OF_AN_ARRAY_BYTE * array_bytes * history
    board_work = generation_work * generations + 2 * _WORK_OF_AN_ARRAY_BYTE * array_bytes
    if isinstance(rule, TwoStateRule) and count * board_work < _WORK_WORTH_COMPILING:
        rule = rule if (bits := _as_data(rule)) is None else bits
    chunk = min(64, 1 << grid.width.bit_length() - 1)
    form = RowForm(Width.of(grid), element.size, chunk, chunk < grid.width < 64)
    kernel = compiled(
        generate_boards, isa, None if isinstance(rule, np.ndarray) else rule.by_parity, grid.boundary, form
    )
    job = BoardsJob(
        *(source.ctypes.data, *source.strides[:2], target.ctypes.data, *target.strides[:3]),
        *((rule.ctypes.data, rule.strides[0] * (len(rule) > 1)) if isinstance(rule, np.ndarray) else (0, 0)),
        *(grid.width, grid.height, generations, history, element.one, element.sign),
    )
    threads = max(1, min(threads, count, count * board_work // _WORK_WORTH_A_THREAD))
    require_host_memory(f"Stepping {grid} boards", 2 * size * threads, "Use fewer threads.")
    boards_per_call = max(1, min(_WORK_PER_CALL // board_work, -(-count // threads)))
    generations_per_call = max(1, _WORK_PER_CALL // generation_work)

    def run(ages: range) -> bool:
        """Return whether all the cells were 0 or 1."""
        firsts, failures = iter(range(0, count, boards_per_call)), list[int]()

        def work(thread: int) -> None:
            own = aligned_bytes(2 * size) if 2 * size > _USUAL_SCRATCH_BYTES else None
            scratch = _SCRATCH.address if own is None else own.ctypes.data
            for first in firsts:
                for age in ages:
                    if failures:
                        return
                    boards = first, min(first + boards_per_call, count)
                    if not kernel(
                        ctypes.addressof(job), scratch, *boards, age, min(age + ages.step, ages.stop)
                    ):
                        failures.append(first)

        run_together(work, lambda: failures.append(-1), threads)
        return not failures

    is_in_place = job.source == job.target
    return (not is_in_place or run(range(-1, 0))) and run(
        range(-1, generations + 1, generations_per_call + 2)
    )


def generate_boards(
    isa: InstructionSet, rules: ParityRules | None, boundary: Boundary, form: RowForm
) -> Function:
    """Generate `work(job, scratch, first_board, end_board, first_age, end_age)`. Rules not given are data.

    At age -1 a board is packed, and at each later age it is brought to that generation. Only a lone board
    can be left part of the way. The result is 0 if a cell was neither 0 nor 1.
    """
    code = Function("work", 6, VECTOR)
    address, scratch, first_board, end_board, first_age, end_age = code.arguments
    job = {name: code.load(address + 8 * place) for place, name in enumerate(_FIELDS.split())}
    columns = Columns(code, job["width"], job["height"], boundary, form.width)
    rows, rule_words = _ArrayRows(code, job, form), code.stack_memory(2 * 8 * BITS)

    def cells_at(age: Value) -> Value:
        return scratch + VECTOR + (age & 1) * columns.size

    with code.loop(first_board, end_board) as board:
        with code.when(first_age < 0):
            source = job["source"] + board * job["source_board"]
            columns.read(
                scratch + VECTOR, lambda y, column: rows.pack(source + y * job["source_row"], column)
            )
            with code.when(rows.has_met_other_values()):
                code.give_back(0)
        if rules is None:
            for parity in range(2):
                bits = code.load(job["rules"] + board * job["rules_board"] + 4 * parity, I32)
                with code.loop(0, BITS) as bit:
                    code.store(rule_words + 8 * (BITS * parity + bit), 0 - (bits >> bit & 1))
        with code.loop(code.max(first_age, 0), end_age) as age:
            for parity, rule in enumerate(rules or [None]):
                with code.when((age > 0) & (age - 1 & len(rules or [None]) - 1).equals(parity)):
                    words = rule_words + 8 * BITS * (age - 1 & 1)
                    logic = Logic(code, isa, rule) if rule else DataLogic(code, isa, words)
                    columns.step(logic, cells_at(age - 1), cells_at(age))
            with code.when(job["history"].differs(0) | age.equals(job["generations"])):
                target = (
                    job["target"] + job["history"] * age * job["target_frame"] + board * job["target_board"]
                )
                with columns.each_word(cells_at(age)) as (y, column, place):
                    before = place - code.min(column, 1) * columns.stride
                    rows.unpack(target + y * job["target_row"], column, code.load(before), code.load(place))
    code.give_back(1)
    return code


class _ArrayRows:
    """The code that turns the elements of a row into words, and back."""

    def __init__(self, code: Function, job: dict[str, Value], form: RowForm) -> None:
        self._code, self._form, self._width = code, form, job["width"]
        self._kind = vector_type(form.element_bytes, form.chunk)
        self._zero, self._one, self._unsigned = (
            code.splat(bits, self._kind) for bits in (0, job["one"], ~job["sign"])
        )
        self._others = code.variable(self._zero)

    def has_met_other_values(self) -> Value:
        return self._code.any_bit(self._others.value)

    def _chunks(self, row: Value, column: Value) -> list[tuple[Value, Value]]:
        """Return the address of each of a word's chunks, and how far east of the word it starts."""
        code, (width, size, chunk, has_two) = self._code, self._form
        if chunk < 64:
            return [(row + x * size, x) for x in (code.scalar(0), self._width - chunk)[: 1 + has_two]]
        x = code.min(64 * column, self._width - 64) if width is Width.RAGGED else 64 * column
        return [(row + x * size, x - 64 * column)]

    def _prefetch(self, chunk: Value) -> None:
        for line in range(0, self._form.chunk * self._form.element_bytes, 64):
            self._code.prefetch(chunk + line + _PREFETCH_BYTES)

    def pack(self, row: Value, column: Value) -> Value:
        code, word = self._code, self._code.scalar(0)
        for address, east in self._chunks(row, column):
            self._prefetch(address)
            cells = code.load(address, self._kind)
            self._others.value |= code.select(cells.equals(self._one), self._zero, cells & self._unsigned)
            bits = code.bits_of(cells.equals(self._one))
            word |= bits << east if self._form.chunk < 64 else bits >> 0 - east
        return word

    def unpack(self, row: Value, column: Value, word_before: Value, word: Value) -> None:
        code = self._code
        for address, east in self._chunks(row, column):
            self._prefetch(address)
            bits = word >> east if self._form.chunk < 64 else word << 0 - east | word_before >> 1 >> east + 63
            code.store(
                address, code.select(code.conditions_of(bits, self._form.chunk), self._one, self._zero)
            )
