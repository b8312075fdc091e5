"""The ships that have been lifted out of an arena."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpulife.backends.arenas import APART, MOST_SHIPS, PHASE, TILE
from gpulife.backends.cpu.arenas.clusters import NO_PHASE, erase, has_cells, some_cluster
from gpulife.backends.cpu.arenas.stepping import Stepper
from gpulife.backends.cpu.arenas.tiles import Arena, Sides, any_of, columns_between, is_inside
from gpulife.backends.cpu.ir import Function, Value

# A ship's phase, x and y at the last look; the same when it was lifted; and the generation then.
_WORDS = 7
_BYTES = 8 * _WORDS
_MIDDLE = 32  # of a word, with room for a ship on either side
_LAPS = 1 << 24  # added before dividing, since a ship is also traced back to before it was lifted


class Ship(NamedTuple):
    """A ship at one generation."""

    code: Function
    phase: Value  # an address
    x: Value
    y: Value

    def get(self, name: str, index: Value | int = 0) -> Value:
        assert PHASE.fields
        return self.code.load(self.phase + PHASE.fields[name][1] + 8 * index)

    def box(self, name: str) -> Sides:
        left, top, right, bottom = (at + self.get(name, side) for side, at in enumerate((self.x, self.y) * 2))
        return left, top, right, bottom

    def after(self, generations: Value) -> "Ship":
        period, number = self.get("period"), self.get("number")
        age = generations + number + period * _LAPS
        later = self._replace(phase=self.phase + (age % period - number) * PHASE.itemsize)
        x, y = (
            at
            + later.get("corner", axis)
            - self.get("corner", axis)
            + (age // period - _LAPS) * self.get("displacement", axis)
            for axis, at in enumerate((self.x, self.y))
        )
        return later._replace(x=x, y=y)

    def keeps_away_from(self, sides: Sides, speeds: tuple[Value | int, Value | int]) -> Value:
        """Tell whether it is apart from a moving box on some side, and can never close the gap."""
        own, ways = self.box("envelope"), []
        for axis, speed in enumerate(speeds):
            ways.append((own[axis] - sides[axis + 2] >= APART) & (self.get("speed", axis) >= speed))
            ways.append((sides[axis] - own[axis + 2] >= APART) & (self.get("speed", axis) <= speed))
        return any_of(ways)

    def never_meets(self, other: "Ship") -> Value:
        """Where ships of one heading and period are too close for their boxes to tell, their cells do."""
        code, speeds = self.code, (other.get("speed", 0), other.get("speed", 1))
        is_apart = code.variable(self.keeps_away_from(other.box("envelope"), speeds))
        motion = ("period", 0), ("displacement", 0), ("displacement", 1)
        with code.when(
            ~is_apart.value & any_of([self.get(*each) ^ other.get(*each) for each in motion]).equals(0)
        ):
            contacts = code.variable(0)
            with code.loop(0, self.get("period")) as age:
                a, b = self.after(age), other.after(age)
                with code.loop(0, a.get("height")) as i, code.loop(0, b.get("height")) as j:
                    gap, row = a.y + i - b.y - j, b.get("rows", j) << _MIDDLE
                    near = any_of([row >> APART - 1 << step for step in range(2 * APART - 1)])
                    cells = a.get("rows", i) << _MIDDLE + a.x - b.x
                    contacts.value |= code.select((gap < APART) & (gap > -APART), cells & near, 0)
            is_apart.value = contacts.value.equals(0)
        return is_apart.value

    def toggle_in(self, arena: Arena) -> Value:
        return arena.toggle(self.x, self.y, self.get("height"), lambda y: self.get("rows", y))


class Ships:
    def __init__(self, code: Function) -> None:
        self._code, self._first = code, code.stack_memory(MOST_SHIPS * _BYTES)
        self._end = code.variable(self._first)

    @property
    def count(self) -> Value:
        return (self._end.value - self._first) // _BYTES

    def clear(self) -> None:
        self._end.value = self._first

    @contextmanager
    def each(self) -> Iterator[Value]:
        """Loop over the entries from the last, so that the current one can be removed."""
        entry = self._code.variable(self._end.value)
        with self._code.repeat_while(lambda: entry.value > self._first):
            entry.value -= _BYTES
            yield entry.value

    def words(self, entry: Value) -> list[Value]:
        return [self._code.load(entry + 8 * word) for word in range(_WORDS)]

    def _put(self, entry: Value, words: list[Value]) -> None:
        for word, value in enumerate(words):
            self._code.store(entry + 8 * word, value)

    def append(self, words: list[Value]) -> None:
        self._put(self._end.value, words)
        self._end.value += _BYTES

    def remove(self, entry: Value) -> None:
        self._end.value -= _BYTES
        self._put(entry, self.words(self._end.value))

    def now(self, entry: Value) -> Ship:
        return Ship(self._code, *self.words(entry)[:3])

    def at(self, entry: Value, generation: Value) -> Ship:
        *_, phase, x, y, lifted_at = self.words(entry)
        return Ship(self._code, phase, x, y).after(generation - lifted_at)

    def advance_to(self, generation: Value) -> None:
        with self.each() as entry:
            self._put(entry, list(self.at(entry, generation)[1:]))

    def lift(self, stepper: Stepper, slots: Value, phases: Value, generation: Value) -> Value:
        """Lift what can be from the sparse tiles that have no other kind near, and tell whether any was."""
        code, arena, sparse, before = self._code, stepper.arena, stepper.sparse, self._end.value
        with code.each_bit(sparse.rows.value) as row:
            busy = any_of([stepper.occupied[row + step] & ~sparse[row + step] for step in (-1, 0, 1)])
            with code.each_bit(sparse[row] & ~(busy << 1 | busy | busy >> 1)) as column:
                goes_on = code.variable(code.truth(True))
                with code.repeat_while(lambda: goes_on.value & has_cells(code, arena, column, row)):
                    cluster = some_cluster(code, arena, column, row, slots)
                    goes_on.value = (
                        cluster.is_known & cluster.phase.differs(NO_PHASE) & (self.count < MOST_SHIPS)
                    )
                    with code.when(goes_on.value):
                        ship = Ship(code, phases + cluster.phase * PHASE.itemsize, *cluster.sides[:2])
                        goes_on.value = is_inside(cluster.sides) & self._all(ship.never_meets)
                        with code.when(goes_on.value):
                            erase(code, arena, cluster)
                            stepper.wake(cluster.sides)
                            self.append([*ship[1:], *ship[1:], generation])
        return self._end.value.differs(before)

    def _all(self, test: Callable[[Ship], Value]) -> Value:
        do_all = self._code.variable(self._code.truth(True))
        with self.each() as entry:
            do_all.value &= test(self.now(entry))
        return do_all.value

    def all_keep_away_from(self, sides: Sides) -> Value:
        return self._all(lambda ship: ship.keeps_away_from(sides, (0, 0)))

    def drop_the_threatened(self, stepper: Stepper) -> Value:
        """Drop each ship that has an occupied tile within its reach, and tell whether any was."""
        code, extent, before = self._code, stepper.extent, self._end.value
        with self.each() as entry:
            reach = self.now(entry).box("reach")
            left, top = (code.max(reach[side], extent[side]) for side in (0, 1))
            right, bottom = (code.min(reach[side], extent[side]) for side in (2, 3))
            with code.when((left <= right) & (top <= bottom)):
                near = code.variable(0)
                with code.loop(top // TILE, bottom // TILE + 1, at_least_once=True) as row:
                    near.value |= stepper.occupied[row]
                with code.when((near.value & columns_between(left // TILE, right // TILE)).differs(0)):
                    self.drop(entry, stepper)
        return self._end.value.differs(before)

    def drop(self, entry: Value, stepper: Stepper) -> None:
        ship = self.now(entry)
        with self._code.when(fits := is_inside(sides := ship.box("envelope"))):
            ship.toggle_in(stepper.arena)
            stepper.wake(sides)
            self.remove(entry)
        with self._code.when(~fits):
            stepper.overflow()
