"""Generate the code that packs boards from an array, steps them in the cache, and unpacks them."""

import ctypes
from typing import NamedTuple

from gpulife.backends.cpu.columns import Columns, StackedColumns, Width
from gpulife.backends.cpu.gates import DataLogic, Logic
from gpulife.backends.cpu.ir import I32, Function, Value, vector_type
from gpulife.backends.cpu.small_grid import VECTOR
from gpulife.backends.cpu.target import InstructionSet
from gpulife.cells.topology import Boundary
from gpulife.rules.rule import ParityRules

STACK = 8

_PREFETCH_BYTES = 2048
_FIELDS = (
    "source source_board source_row target target_frame target_board target_row "  # addresses and strides
    "rules rules_board width height generations history one sign"
)


class BoardsJob(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in _FIELDS.split())


class Form(NamedTuple):
    """What the code depends on. A row is read in chunks, the last of which may overlap the one before."""

    width: Width
    element_bytes: int
    chunk: int  # in cells: the largest power of 2 that fits both the row and a word
    has_two_chunks_a_word: bool
    is_stacked: bool  # whether STACK boards are stepped at once


def generate_boards(
    isa: InstructionSet, rules: ParityRules | None, boundary: Boundary, form: Form
) -> Function:
    """Generate `work(job, scratch, first_board, end_board, first_age, end_age)`. Rules not given are data.

    At age -1 a board is packed, and at each later age it is brought to that generation. Only a lone board or
    stack can be left part of the way. The result is 0 if a cell was neither 0 nor 1.
    """
    code = Function("work", 6, VECTOR)
    address, scratch, first_board, end_board, first_age, end_age = code.arguments
    job = {name: code.load(address + 8 * place) for place, name in enumerate(_FIELDS.split())}
    layout, at_once = (StackedColumns, STACK) if form.is_stacked else (Columns, 1)
    columns = layout(code, job["width"], job["height"], boundary, form.width)
    rows = _ArrayRows(code, job, form)

    def cells_at(age: Value) -> Value:
        return scratch + VECTOR + (age & 1) * columns.size

    with code.loop(first_board, end_board, at_once) as first:
        # A short stack repeats its last board.
        boards = [code.min(first + lane, end_board - 1) for lane in range(at_once)]
        sources, targets, rule_bits = (
            [job[name] + board * job[f"{name}_board"] for board in boards]
            for name in ("source", "target", "rules")
        )
        with code.when(first_age < 0):
            columns.read(
                scratch + VECTOR,
                lambda y, column: [rows.pack(each + y * job["source_row"], column) for each in sources],
            )
            with code.when(rows.has_met_other_values()):
                code.give_back(0)
        with code.loop(code.max(first_age, 0), end_age) as age:
            for parity, rule in enumerate(rules or ()):
                with code.when((age > 0) & (age - 1 & len(rules or ()) - 1).equals(parity)):
                    columns.step(Logic(code, isa, rule), cells_at(age - 1), cells_at(age))
            if rules is None:
                with code.when(age > 0):
                    bits = [code.load(each + 4 * (age - 1 & 1), I32) for each in rule_bits]
                    logic = DataLogic(code, isa, code.vector_of(bits * (STACK // at_once)))
                    columns.step(logic, cells_at(age - 1), cells_at(age))
            with (
                code.when(job["history"].differs(0) | age.equals(job["generations"])),
                columns.each_word(cells_at(age)) as (y, column, place),
            ):
                row = job["history"] * age * job["target_frame"] + y * job["target_row"]
                before = place - code.min(column, 1) * columns.stride
                for lane, target in enumerate(targets):
                    rows.unpack(
                        target + row, column, code.load(before + 8 * lane), code.load(place + 8 * lane)
                    )
    code.give_back(1)
    return code


class _ArrayRows:
    """The code that turns the elements of a row into words, and back."""

    def __init__(self, code: Function, job: dict[str, Value], form: Form) -> None:
        self._code, self._form, self._job, self._width = code, form, job, job["width"]
        self._kind = vector_type(form.element_bytes, form.chunk)
        self._zero, self._one, self._unsigned = (
            code.splat(bits, self._kind) for bits in (0, job["one"], ~job["sign"])
        )
        self._others = code.variable(self._zero)

    def has_met_other_values(self) -> Value:
        return self._code.any_bit(self._others.value)

    def _chunks(self, row: Value, column: Value) -> list[tuple[Value, Value]]:
        """Return the address of each of a word's chunks, and how far east of the word it starts."""
        code, (width, size, chunk, has_two, _) = self._code, self._form
        if chunk < 64:
            return [(row + x * size, x) for x in (code.scalar(0), self._width - chunk)[: 1 + has_two]]
        x = code.min(64 * column, self._width - 64) if width is Width.RAGGED else 64 * column
        return [(row + x * size, x - 64 * column)]

    def _prefetch(self, chunk: Value, stride: str) -> None:
        ahead = 2 * STACK * self._job[stride] if self._form.is_stacked else _PREFETCH_BYTES
        for line in range(0, self._form.chunk * self._form.element_bytes, 64):
            self._code.prefetch(chunk + line + ahead)

    def pack(self, row: Value, column: Value) -> Value:
        code, word = self._code, self._code.scalar(0)
        for address, east in self._chunks(row, column):
            self._prefetch(address, "source_board")
            cells = code.load(address, self._kind)
            self._others.value |= code.select(cells.equals(self._one), self._zero, cells & self._unsigned)
            bits = code.bits_of(cells.equals(self._one))
            word |= bits << east if self._form.chunk < 64 else bits >> 0 - east
        return word

    def unpack(self, row: Value, column: Value, word_before: Value, word: Value) -> None:
        code = self._code
        for address, east in self._chunks(row, column):
            self._prefetch(address, "target_board")
            bits = word >> east if self._form.chunk < 64 else word << 0 - east | word_before >> 1 >> east + 63
            code.store(
                address, code.select(code.conditions_of(bits, self._form.chunk), self._one, self._zero)
            )
