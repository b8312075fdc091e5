"""What a few cells do when they are left alone on the plane."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from gpulife.backends.numpy.lookup import Lookup
from gpulife.cells.bitmap import Cells, Numbers
from gpulife.rules.rule import Rule, TwoStateRule, require_two_states
from gpulife.system.forks import cached_property

# How many generations a shape is given to come back. The short horizon takes in a pentadecathlon.
SHORT_HORIZON, LONG_HORIZON = 16, 1024
LARGEST_AREA = 1 << 16
CACHED_SHAPES = 1 << 16

_MOST_CELL_UPDATES = 1 << 21  # for one shape, since most that never come back keep growing

_lookup = cache(Lookup)


class Shape(NamedTuple):
    """Cells cut to their bounding box, with no position."""

    width: int
    height: int
    packed: bytes

    @property
    def cells(self) -> Cells:
        bits = np.unpackbits(np.frombuffer(self.packed, np.uint8), count=self.width * self.height)
        return bits.reshape(self.height, self.width)


NO_SHAPE = Shape(0, 0, b"")  # of nothing, and of what is too large or goes right round a torus


class Phase(NamedTuple):
    shape: Shape
    x: int
    y: int


def trimmed(cells: Cells, x: int = 0, y: int = 0) -> Phase:
    rows, columns = (np.asarray(cells.any(axis=axis)).nonzero()[0].tolist() for axis in (1, 0))
    if not rows:
        return Phase(NO_SHAPE, x, y)
    cut = cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return Phase(Shape(cut.shape[1], cut.shape[0], np.packbits(cut).tobytes()), x + columns[0], y + rows[0])


@dataclass(frozen=True, eq=False)
class Body:
    """Cells that repeat themselves, perhaps in another place. The first phase is at (0, 0)."""

    phases: tuple[Phase, ...]
    displacement: tuple[int, int]

    @property
    def period(self) -> int:
        return len(self.phases)

    @cached_property
    def places(self) -> list[Numbers]:
        """For each phase, rows of its cells' x and y."""
        return [np.argwhere(shape.cells.T) + np.array((x, y)) for shape, x, y in self.phases]


class Conditions(NamedTuple):
    """All that decides whether a shape counts as a body."""

    rule: TwoStateRule
    parity: int  # of the generation, if the rule's background flashes
    horizon: int

    @classmethod
    def at(cls, rule: Rule, generation: int, horizon: int) -> "Conditions":
        return cls(require_two_states(rule), generation % rule.period, horizon)

    def next_cells(self, cells: Cells, age: int) -> Cells:
        """Return the next generation of all but the outermost cells."""
        threes = (4 * cells[:, :-2] + 2 * cells[:, 1:-1] + cells[:, 2:]).astype(np.uint16)
        blocks = 64 * threes[:-2] + 8 * threes[1:-1] + threes[2:]
        return _lookup(self.rule).next_cells(blocks, (self.parity + age) % 2)

    def after(self, phase: Phase, age: int) -> Phase:
        shape, x, y = phase
        padded = np.zeros((shape.height + 4, shape.width + 4), np.uint8)
        padded[2:-2, 2:-2] = shape.cells
        return trimmed(self.next_cells(padded, age), x - 1, y - 1)


@lru_cache(maxsize=CACHED_SHAPES)
def body_of(shape: Shape, conditions: Conditions) -> Body | None:
    """Run a shape alone, and return its body if it repeats itself within the horizon."""
    phases, seen, updates = [Phase(shape, 0, 0)], set(), 0
    horizon, unit = conditions.horizon, conditions.rule.period
    while len(phases) <= horizon and phases[-1].shape != NO_SHAPE and updates <= _MOST_CELL_UPDATES:
        phase = conditions.after(phases[-1], len(phases) - 1)
        if len(phases) % unit == 0:
            if phase.shape == shape:
                return Body(tuple(phases), (phase.x, phase.y))
            if phase.shape in seen:  # it has become something else
                return None
            seen.add(phase.shape)
        phases.append(phase)
        updates += phase.shape.width * phase.shape.height
    return None
