"""Generate the change in each count as its neighbourhood moves down a row: its south edge, less its north.

Each shape walks along a row of a tile, and gives the terms of that change for each vector. Its `y` is the
south row of the neighbourhood. Rows before the window's first are zeros, so every running sum starts at 0.
"""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager

from gpulife.backends.cpu.ir import I16, Value
from gpulife.backends.cpu.larger.arithmetic import Arithmetic, Bit, Delay, Term, signed_terms_of, terms_of
from gpulife.backends.cpu.larger.memory import LINE_BYTES, Scratch, constant_table, pitch_for
from gpulife.backends.cpu.larger.window import Window, halo_bytes, widest_row
from gpulife.cells.geometry import round_up
from gpulife.rules.rule import LargerRule

Change = tuple[Value, list[Term]]  # a vector's offset in the row, in bytes, and the terms

_LONGEST_PLAIN_SIDE, _LONGEST_PLAIN_RUN = 11, 3
_MOST_UNROLLED_COLUMNS = 23


class Square:
    """Each row's sums across the square are made once, and wait in a ring until they leave it.

    The sum of 2n cells is that of n, plus the same from n cells back. One more cell is the adder's carry.
    """

    def __init__(
        self, sums: Arithmetic, scratch: Scratch, rule: LargerRule, window: Window, size: Value
    ) -> None:
        self._sums, self._window, self._size, self._radius = sums, window, size, rule.radius
        self._side = 2 * rule.radius + 1
        self._digits = self._side.bit_length()
        self._pitch = self._digits * size
        most = self._side * self._digits * widest_row(rule.radius)
        self._ring, self._slot = scratch.zeroed(most, self._side * self._pitch), sums.code.variable(0)

    @staticmethod
    def rows_seen(radius: int) -> int:
        return 1

    @contextmanager
    def changes(self, y: Value) -> Iterator[Change]:
        sums, code, side = self._sums, self._sums.code, self._side
        row, kept = self._window.row(y), self._ring + self._slot.value * self._pitch
        self._slot.value = code.select(self._slot.value + 1 < side, self._slot.value + 1, 0)
        first, *runs = _runs(side)
        delays = [[Delay(sums, run // 2) for _ in range((run // 2).bit_length())] for run in runs]
        lead = round_up(side, 8 * code.vector_bytes) // 8 if runs else 0
        with code.loop(-lead, self._size, code.vector_bytes, at_least_once=True) as x:

            def cell(back: int) -> Term:
                return sums.cells_at(row + x, self._radius - back), 1

            entering = sums.add(map(cell, range(first)), first.bit_length())
            for run, lines in zip(runs, delays, strict=True):
                earlier = [line.swap(digit) for line, digit in zip(lines, entering, strict=True)]
                odd = [cell(run - 1)] if run % 2 else []
                entering = sums.add(terms_of(entering) + terms_of(earlier) + odd, run.bit_length())
            with code.when(x >= 0):
                leaving = sums.load(kept + self._digits * x, self._digits)
                sums.store(kept + self._digits * x, entering)
                yield x, terms_of(leaving, -1) + terms_of(entering)


def _runs(side: int) -> list[int]:
    """Return the lengths of the sums that lead to a whole side. The first is added cell by cell."""
    runs = [side]
    while side > _LONGEST_PLAIN_SIDE and runs[0] > _LONGEST_PLAIN_RUN:
        runs.insert(0, runs[0] // 2)
    return runs


class Diamond:
    """Its four edges are two running sums, each of which moves a cell sideways as it moves down.

    One has the south-west edge less the north-east, and moves east. The other has the other two. Each starts
    so far outside the tile that it sees only zeros.
    """

    def __init__(
        self, sums: Arithmetic, scratch: Scratch, rule: LargerRule, window: Window, size: Value
    ) -> None:
        self._sums, self._window, self._size, self._radius = sums, window, size, rule.radius
        self._lead = round_up(2 * halo_bytes(rule.radius), sums.code.vector_bytes)
        margin = self._lead + LINE_BYTES
        pitch = pitch_for(widest_row(rule.radius) + 2 * margin)
        lengths = {1: rule.radius + 1, -1: rule.radius}
        self._digits = {
            way: [scratch.zeroed(pitch) + margin for _ in range(length.bit_length() + 1)]
            for way, length in lengths.items()
        }

    @staticmethod
    def rows_seen(radius: int) -> int:
        return 2 * radius + 3

    @contextmanager
    def changes(self, y: Value) -> Iterator[Change]:
        sums, code, r = self._sums, self._sums.code, self._radius
        # The ends of the edges, as dx, rows above y, and whether the cell enters the sum or leaves it.
        self._move(y, 1, [(0, 0, 1), (-r - 1, r + 1, -1), (r, r + 1, -1), (-1, 2 * r + 2, 1)])
        self._move(y, -1, [(1, 1, 1), (r + 1, r + 1, -1), (-r, r + 1, -1), (0, 2 * r + 1, 1)])
        with code.loop(0, self._size, code.vector_bytes, at_least_once=True) as x:
            both = ([sums.cells_at(digit + x, 0) for digit in digits] for digits in self._digits.values())
            yield x, [term for digits in both for term in signed_terms_of(digits)]

    def _move(self, y: Value, way: int, ends: list[tuple[int, int, int]]) -> None:
        """Update a sum in place, going against its way so that nothing is overwritten before it is read."""
        sums, code, digits = self._sums, self._sums.code, self._digits[way]
        cells = [(self._window.row(y - up), dx, sign) for dx, up, sign in ends]
        with code.loop(0, self._size + self._lead, code.vector_bytes, at_least_once=True) as done:
            x = self._size - code.vector_bytes - done if way > 0 else done
            terms = [(sums.cells_at(row + x, dx), sign) for row, dx, sign in cells]
            terms += signed_terms_of([sums.cells_at(digit + x, -way) for digit in digits])
            for digit, bit in zip(digits, sums.add(terms, len(digits)), strict=True):
                sums.store(digit + x, [bit])


class Circle:
    """Each column gains the cell at its south end, and loses the one past its north end."""

    def __init__(
        self, sums: Arithmetic, scratch: Scratch, rule: LargerRule, window: Window, size: Value
    ) -> None:
        self._sums, self._window, self._size, self._radius = sums, window, size, rule.radius
        self._half_heights = rule.half_widths  # by its symmetry

    @staticmethod
    def rows_seen(radius: int) -> int:
        return 2 * radius + 2

    @contextmanager
    def changes(self, y: Value) -> Iterator[Change]:
        code, columns = self._sums.code, len(self._half_heights)
        looped = 0 if columns <= _MOST_UNROLLED_COLUMNS else columns // 8
        ends = {half: self._ends(y, half) for half in self._half_heights[8 * looped :]}
        with code.loop(0, self._size, code.vector_bytes, at_least_once=True) as x:
            terms = self._eight_at_a_time(y, x, looped) if looped else []
            for column in range(8 * looped, columns):
                terms += self._terms(ends[self._half_heights[column]], x, column)
            yield x, terms

    def _ends(self, y: Value, half: Value | int) -> tuple[Value, Value]:
        return self._window.row(y - self._radius + half), self._window.row(y - self._radius - 1 - half)

    def _terms(self, ends: tuple[Value, Value], x: Value, column: int) -> list[Term]:
        south, north = (self._sums.cells_at(row + x, column - self._radius) for row in ends)
        return [(south, 1), (north, -1)]

    def _eight_at_a_time(self, y: Value, x: Value, turns: int) -> list[Term]:
        """Each turn is a byte further east, so all have the same shifts."""
        sums, code = self._sums, self._sums.code
        halves = constant_table(code, array("H", self._half_heights).tobytes())
        total = [code.variable(code.splat(0)) for _ in range((8 * turns).bit_length() + 1)]

        def so_far() -> list[Term]:
            return signed_terms_of([Bit.of(digit.value) for digit in total])

        with code.loop(0, turns, at_least_once=True) as turn:
            terms = []
            for column in range(8):
                half = code.load(halves + 16 * turn + 2 * column, I16)
                terms += self._terms(self._ends(y, half), x + turn, column)
            for digit, bit in zip(total, sums.add(terms + so_far(), len(total)), strict=True):
                digit.value = sums.vector(bit)
        return so_far()


SHAPES: dict[str, type[Square | Diamond | Circle]] = {"M": Square, "N": Diamond, "C": Circle, "2": Circle}
