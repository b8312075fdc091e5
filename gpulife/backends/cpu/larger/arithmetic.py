"""Generate logic and sums on vectors that have a bit for each cell."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Operand, Value
from gpulife.rules.circuits.netlist import MAJORITY, XOR3, evaluate

_INPUTS, _ALL = (0xF0, 0xCC, 0xAA), 0xFF


class Bit(NamedTuple):
    """A gate on up to three vectors. It is not emitted until it must be, so that others can merge with it."""

    inputs: tuple[Value, ...]
    table: int = _INPUTS[0]

    @classmethod
    def of(cls, vector: Value) -> "Bit":
        return cls((vector,))

    def __invert__(self) -> "Bit":
        return Bit(self.inputs, self.table ^ _ALL)

    def table_on(self, inputs: Sequence[Value]) -> int:
        """Return the same gate's table for other inputs, among which are its own."""
        tables = [_INPUTS[inputs.index(each)] for each in self.inputs]
        return evaluate(self.table, *[*tables, 0, 0, 0][:3]) & _ALL


ZERO, ONE = Bit((), 0), Bit((), _ALL)
Term = tuple[Bit, int]  # with its weight, which is a power of two or the negative of one


def terms_of(digits: Sequence[Bit], sign: int = 1) -> list[Term]:
    """Return the terms of a number whose lowest digit comes first."""
    return [(digit, sign << place) for place, digit in enumerate(digits)]


def signed_terms_of(digits: Sequence[Bit]) -> list[Term]:
    """Return the terms of a number in two's complement."""
    return [*terms_of(digits[:-1]), (digits[-1], -1 << len(digits) - 1)]


class Arithmetic:
    def __init__(self, code: Function, logic: Logic) -> None:
        self.code, self._logic = code, logic
        self._emitted: dict[Bit, Value] = {}

    def gate(self, table: int, *operands: Bit) -> Bit:
        bits = [
            self._plain(bit) if bit in self._emitted or ~bit in self._emitted else bit for bit in operands
        ]
        while len(inputs := tuple(dict.fromkeys(each for bit in bits for each in bit.inputs))) > 3:
            widest = max(bits, key=lambda bit: len(bit.inputs))
            bits[bits.index(widest)] = self._plain(widest)
        return Bit(inputs, evaluate(table, *(bit.table_on(inputs) for bit in bits)) & _ALL)

    def _plain(self, bit: Bit) -> Bit:
        """Emit a gate. A final NOT is left for the next one, since few instruction sets have it for free."""
        return ~Bit.of(self.vector(~bit)) if bit.table & 1 else Bit.of(self.vector(bit))

    def vector(self, bit: Bit) -> Value:
        if bit.table in (0, _ALL):
            return self.code.splat(-1 if bit.table else 0)
        if bit.table in _INPUTS:
            return bit.inputs[_INPUTS.index(bit.table)]
        if bit not in self._emitted:
            self._emitted[bit] = self._logic.gate(bit.table, *[*bit.inputs, *bit.inputs[-1:] * 2][:3])
        return self._emitted[bit]

    def add(self, terms: Iterable[Term], digits: int) -> list[Bit]:
        """Return so many of the lowest digits of a sum. Full adders reduce each column to one bit."""
        columns: list[list[Bit]] = [[] for _ in range(digits + 1)]
        constant = 0
        for bit, weight in terms:
            columns[abs(weight).bit_length() - 1].append(bit if weight > 0 else ~bit)
            constant += min(weight, 0)  # because -b is ~b - 1
        for place in range(digits):
            column = columns[place] = [ONE] * (constant >> place & 1) + columns[place]
            while len(column) > 1:
                # A half adder goes first, where it can take the constant and cost nothing.
                taken = 2 + len(column) % 2
                operands = [*column[:taken], ZERO][:3]
                column[:] = [*column[taken:], self.gate(XOR3, *operands)]
                columns[place + 1].append(self.gate(MAJORITY, *operands))
        return [column[0] if column else ZERO for column in columns[:digits]]

    def cells_at(self, address: Value, dx: int = 0) -> Bit:
        """Load the cells that lie so far east of those at an address."""
        code, (words, bits) = self.code, divmod(dx, 64)
        if bits % 8 == 0:
            return Bit.of(code.load(address + dx // 8, code.vector))
        low, high = (code.load(address + 8 * word, code.vector) for word in (words, words + 1))
        return self._funnel(low, high, bits)

    def cells_among(self, vectors: Sequence[Value], first: int) -> Bit:
        """Return a vector's worth of the cells that lie side by side in these, from that one on."""
        count, (words, bits) = self.code.vector.count, divmod(first, 64)

        def from_word(word: int) -> Value:
            index, lane = divmod(word, count)
            lanes = list(range(lane, lane + count))
            return self.code.shuffle(vectors[index], vectors[index + 1], lanes) if lane else vectors[index]

        return (
            self._funnel(from_word(words), from_word(words + 1), bits) if bits else Bit.of(from_word(words))
        )

    def _funnel(self, low: Value, high: Value, bits: int) -> Bit:
        code = self.code
        name, shift = f"llvm.fshr.v{code.vector.count}i64", code.constant(bits, code.vector)
        return Bit.of(code.intrinsic(name, high, low, shift, returns=code.vector))


class Sums(NamedTuple):
    """A number for each cell of a row, as a packed row for each binary digit. `x` is in bytes."""

    gates: Arithmetic
    address: Value
    pitch: Operand
    digits: int

    def load(self, x: Value, dx: int = 0) -> list[Bit]:
        """Load whole vectors and shift them, since a load across two recent stores would wait for both."""
        code = self.gates.code
        before, first = divmod(dx, 8 * code.vector_bytes)
        places = [x + (before + n) * code.vector_bytes for n in range(1 + bool(first))]
        rows = (self.address + digit * self.pitch for digit in range(self.digits))
        return [
            self.gates.cells_among([code.load(row + at, code.vector) for at in places], first) for row in rows
        ]

    def store(self, x: Value, terms: Iterable[Term]) -> list[Bit]:
        """Store the sum of some terms, and return its digits."""
        digits = self.gates.add(terms, self.digits)
        for place, digit in enumerate(digits):
            self.gates.code.store(self.address + place * self.pitch + x, self.gates.vector(digit))
        return digits
