"""Generate the change in each count as its neighbourhood moves down a row: its south edge, less its north.

`y` is the neighbourhood's south row. Rows before the window's first are zeros, so every sum starts at 0.
"""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable

from gpulife.backends.cpu.ir import I16, Value, Variable
from gpulife.backends.cpu.larger.arithmetic import Sums, Term, signed_terms_of, terms_of
from gpulife.backends.cpu.larger.memory import clear, constant_table
from gpulife.backends.cpu.larger.window import Window, halo_bytes, widest_row
from gpulife.cells.geometry import ceil_div, round_up
from gpulife.rules.rule import LargerRule

# Inside a loop along the row, it gives the terms of the change for the vector at that byte.
Change = Callable[[Value], list[Term]]

_LONGEST_PLAIN_RUN = 15
_LARGEST_SMALL_CIRCLE, _MOST_COLUMNS_AT_A_TIME = 28, 16


class Shape(ABC):
    def __init__(self, rule: LargerRule, window: Window) -> None:
        self._code, self._gates, self._window = window.gates.code, window.gates, window
        self._rule, self._radius, self._side = rule, rule.radius, 2 * rule.radius + 1

    @staticmethod
    def rows_seen(radius: int) -> int:
        """Return how many of the window's rows it reads, up to `y`."""
        return 2 * radius + 3

    @abstractmethod
    def move_down(self, y: Value) -> Change:
        """Emit what comes before the loop that changes a row's counts."""


class Square(Shape):
    """Each row's sums across the square are made once, and wait in a ring until they leave it.

    The sum of a run of 2n cells is that of n, plus the same from n cells back. An odd cell is the carry in.
    """

    def __init__(self, rule: LargerRule, window: Window) -> None:
        super().__init__(rule, window)
        digits = self._side.bit_length()
        self._vector_cells = 8 * self._code.vector_bytes
        self._lead_in = round_up(2 * rule.radius, self._vector_cells) // 8  # in bytes
        self._earlier: dict[int, list[list[Variable]]] = {}  # by the length of a half, and then by digit
        run = self._side
        while run > _LONGEST_PLAIN_RUN:
            run //= 2
            self._earlier[run] = [self._vectors_to_the_west(run) for _ in range(run.bit_length())]
        rows = self._side * digits
        address = window.scratch.take(rows * widest_row(rule.radius))
        clear(self._code, address, rows * window.size)
        self._ring, self._slot = Sums(self._gates, address, window.size, digits), self._code.variable(0)

    def _vectors_to_the_west(self, run: int) -> list[Variable]:
        """Return room for one digit of a run's latest sums, as far back as the run is long."""
        return [self._code.variable(self._code.splat(0)) for _ in range(ceil_div(run, self._vector_cells))]

    @staticmethod
    def rows_seen(radius: int) -> int:
        return 1

    def move_down(self, y: Value) -> Change:
        ring, slot, row = self._ring, self._slot.value, self._window.row(y)
        kept = ring._replace(address=ring.address + slot * ring.digits * ring.pitch)
        self._slot.value = self._code.select(slot + 1 < self._side, slot + 1, 0)
        if self._earlier:
            with self._code.loop(-self._lead_in, 0, self._code.vector_bytes, at_least_once=True) as x:
                self._terms(row, x, self._side)

        def change(x: Value) -> list[Term]:
            entering = self._gates.add(self._terms(row, x, self._side), kept.digits)
            leaving = terms_of(kept.load(x), -1)  # only now, since the sums above need all the registers
            return leaving + terms_of(kept.store(x, terms_of(entering)))

        return change

    def _terms(self, row: Value, x: Value, run: int) -> list[Term]:
        """Return the terms of so many cells, up to the square's east edge. `x` must go from west to east."""
        half, gates = run // 2 if run > _LONGEST_PLAIN_RUN else 0, self._gates
        terms: list[Term] = []
        if half:
            east, west = gates.add(self._terms(row, x, half), half.bit_length()), []
            for digit, earlier in zip(east, self._earlier[half], strict=True):
                vectors = [*(each.value for each in earlier), gates.vector(digit)]
                west.append(gates.cells_among(vectors, -half % self._vector_cells))
                for each, vector in zip(earlier, vectors[1:], strict=True):
                    each.value = vector
            terms = terms_of(east) + terms_of(west)
        return [(gates.cells_at(row + x, self._radius - back), 1) for back in range(2 * half, run)] + terms


class Diamond(Shape):
    """Its four edges are two running sums, each of which moves a cell sideways as it moves down.

    One has the south-west edge less the north-east, and moves east. The other has the other two.
    """

    def __init__(self, rule: LargerRule, window: Window) -> None:
        super().__init__(rule, window)
        self._eastward, self._westward = (
            window.new_sums(length.bit_length() + 1) for length in (rule.radius + 1, rule.radius)
        )

    def move_down(self, y: Value) -> Change:
        r = self._radius
        # The ends of the edges, as dx, rows above y, and whether the cell is added or taken away.
        self._move(self._eastward, 1, y, [(0, 0, 1), (-r - 1, r + 1, -1), (r, r + 1, -1), (-1, 2 * r + 2, 1)])
        self._move(self._westward, -1, y, [(1, 1, 1), (r + 1, r + 1, -1), (-r, r + 1, -1), (0, 2 * r + 1, 1)])
        return lambda x: signed_terms_of(self._eastward.load(x)) + signed_terms_of(self._westward.load(x))

    def _move(self, edges: Sums, way: int, y: Value, ends: list[tuple[int, int, int]]) -> None:
        """Update a sum in place, against its way. It comes from so far outside that it sees only zeros."""
        cells = [(self._window.row(y - up), dx, sign) for dx, up, sign in ends]
        with self._window.each_vector(further=8 * halo_bytes(self._radius) + self._radius) as done:
            x = self._window.size - self._code.vector_bytes - done if way > 0 else done
            terms = [(self._gates.cells_at(row + x, dx), sign) for row, dx, sign in cells]
            edges.store(x, terms + signed_terms_of(edges.load(x, -way)))


class SmallCircle(Shape):
    """Each column gains the cell at its south end, and loses the one past its north end."""

    def move_down(self, y: Value) -> Change:
        rows = [self._window.row(y - up) for up in range(self._side + 1)]
        return lambda x: [
            (self._gates.cells_at(rows[up] + x, dx), sign)
            for dx in range(-self._radius, self._radius + 1)
            for up, sign in zip(self._ends(dx), (1, -1), strict=True)
        ]

    def _ends(self, dx: int) -> tuple[int, int]:
        """Return how far above `y` a column gains a cell and loses one. Outside the circle, they cancel."""
        if abs(dx) > self._radius:
            return 0, 0
        half = self._rule.half_widths[self._radius + dx]  # a column is as long as that row
        return self._radius - half, self._radius + half + 1


class Circle(SmallCircle):
    """It has the same terms as a small one, but adds them in turns, so that the code stays short.

    A turn takes columns that are whole bytes apart, so its cells need no shifts. The total is shifted by one
    cell in each turn instead, as in Horner's method.
    """

    def __init__(self, rule: LargerRule, window: Window) -> None:
        super().__init__(rule, window)
        self._total = window.new_sums(self._side.bit_length() + 1)
        west = -round_up(rule.radius, 8)
        self._turns = round_up(ceil_div(rule.radius + 1 - west, _MOST_COLUMNS_AT_A_TIME), 8)
        self._columns = range(west, rule.radius + 1, self._turns)  # of the last turn
        ends = (self._ends(dx + shift) for shift in reversed(range(self._turns)) for dx in self._columns)
        self._table = constant_table(self._code, array("H", [up for both in ends for up in both]).tobytes())

    def move_down(self, y: Value) -> Change:
        code, window, total = self._code, self._window, self._total
        with window.each_vector(further=self._turns) as x:
            total.store(x, [])
        ends = [(dx, sign) for dx in self._columns for sign in (1, -1)]
        with code.loop(0, self._turns, at_least_once=True) as turn:
            ups = self._table + turn * 2 * len(ends)
            rows = [window.row(y - code.load(ups + 2 * k, I16)) for k in range(len(ends))]
            with window.each_vector(further=self._turns) as x:
                terms = [
                    (self._gates.cells_at(row + x, dx), sign)
                    for row, (dx, sign) in zip(rows, ends, strict=True)
                ]
                total.store(x, terms + signed_terms_of(total.load(x, 1)))
        return lambda x: signed_terms_of(total.load(x))


def shape_for(rule: LargerRule) -> type[Shape]:
    circle = SmallCircle if rule.radius <= _LARGEST_SMALL_CIRCLE else Circle
    return {"M": Square, "N": Diamond}.get(rule.shape, circle)
