"""Find the generation at which a soup settled: the one after the last that differs from its forecast.

The forecast is the ash in each generation of a pass, with the ships flown back from where they were lifted.
The soup is run again to shortly before its end, and from there each generation is compared. If none differs,
it is run again to an earlier point.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpulife.backends.arenas import HALO, LOOK
from gpulife.backends.cpu.arenas.ships import Ships
from gpulife.backends.cpu.arenas.stepping import Stepper
from gpulife.backends.cpu.arenas.tiles import ACROSS, ARENA_BYTES, Arena, TileSet, any_of, is_inside, place_of
from gpulife.backends.cpu.ir import Function, Value

_FIRST_SPAN = 16 * LOOK  # a last glider takes most of this to get far enough away to be lifted


class Tracer:
    def __init__(
        self, code: Function, stepper: Stepper, forecast: list[Arena], ships: Ships, unit: int
    ) -> None:
        """The forecast's arenas lie in a row, the first with the ash. Periods are multiples of `unit`."""
        self._code, self._stepper, self._forecast = code, stepper, forecast
        self._ships, self._unit = ships, unit
        self._tiles, self._coming = TileSet(code), Ships(code)
        self._last_different = code.variable(0)

    def foresee(self) -> None:
        """Fill in the ash's other generations, from the sleeping world."""
        code, occupied = self._code, self._stepper.occupied

        def keep(place: Value, windows: list[list[Value]]) -> Value:
            for arena, window in zip(self._forecast[1:], windows[1:], strict=True):
                arena.write(place, [plane & arena.own_cells for plane in window])
            return code.truth(False)

        self.clear()
        with code.each_bit(occupied.rows.value) as row:
            self._add_neighbours(self._tiles, row, occupied[row])
        self._wake(self._tiles)
        self._stepper.step(keep)

    def _add_neighbours(self, tiles: TileSet, row: Value, columns: Value) -> None:
        """Leave out the arena's edge. Nothing has come near that, or it would have overflowed."""
        with self._code.loop(self._code.max(row - 1, 1), self._code.min(row + 2, ACROSS - 1)) as near:
            tiles.add(near, (columns << 1 | columns | columns >> 1) & (1 << ACROSS - 1) - 2)

    def _wake(self, tiles: TileSet) -> None:
        with self._code.each_bit(tiles.rows.value) as row:
            self._stepper.awake.add(row, tiles[row])

    def clear(self) -> None:
        with self._tiles.each() as (column, row):
            for arena in self._forecast[1:]:
                arena.erase(place_of(column, row))
        self._tiles.clear()

    def trace(self, end: Value, lifted: Ships, run_until: Callable[[Value], None]) -> list[Value]:
        """Return the period, `stable_at` and the population then. The period is 0 if they cannot be found."""
        code, stepper, last = self._code, self._stepper, self._last_different
        start, span = code.variable(end), code.variable(_FIRST_SPAN)
        last.value = code.scalar(-1)
        with code.repeat_while(lambda: (last.value < 0) & (start.value > 0) & ~stepper.has_overflowed):
            start.value, span.value = code.max(end - span.value, 0), 4 * span.value
            stepper.clear()
            run_until(start.value)
            self._sort_ships(lifted)
            stepper.survey()
            self._wake(self._tiles)
            with code.each_bit(stepper.occupied.rows.value) as row:
                self._add_neighbours(stepper.awake, row, stepper.occupied[row])
            age = code.variable(start.value)
            with code.repeat_while(lambda: (age.value < end) & ~stepper.has_overflowed):
                self._compare_a_pass(age.value)
                age.value += HALO
        stable_at, population = last.value + 1, code.variable(0)
        ash = self._forecast_at(stable_at)
        with self._tiles.each() as (column, row):
            population.value += ash.population(place_of(column, row))
        period = self._period(population.value > 0)
        with self._ships.each() as entry:
            population.value += self._ships.at(entry, stable_at).get("population")
        return [code.select(stepper.has_overflowed, 0, period), stable_at, population.value]

    def _forecast_at(self, generation: Value) -> Arena:
        return Arena(self._code, self._forecast[0].address + generation % HALO * ARENA_BYTES)

    def _sort_ships(self, lifted: Ships) -> None:
        """Ships that are already lifted for good are left out of both worlds. The others are put in both."""
        code, ships = self._code, self._ships
        self._coming.clear()
        with ships.each() as entry:
            words, is_lifted = ships.words(entry), code.variable(code.truth(False))
            with lifted.each() as other:
                differences = [a ^ b for a, b in zip(words[3:], lifted.words(other)[3:], strict=True)]
                with code.when(any_of(differences).equals(0)):
                    lifted.remove(other)
                    is_lifted.value = code.truth(True)
            with code.when(~is_lifted.value):
                self._coming.append(words)
        with lifted.each() as entry:
            lifted.drop(entry, self._stepper)

    def _compare_a_pass(self, age: Value) -> None:
        code, last = self._code, self._last_different

        def note(generation: Value, differs: Value) -> None:
            last.value = code.select(differs, code.max(last.value, generation), last.value)

        def compare(place: Value, windows: list[list[Value]]) -> Value:
            differences = [
                arena.differs(place, window) for arena, window in zip(self._forecast, windows, strict=True)
            ]
            for step, differs in enumerate(differences):
                note(age + step, differs)
            return any_of(differences)

        with self._ships_in_the_forecast(age, note):
            self._stepper.step(compare)

    @contextmanager
    def _ships_in_the_forecast(self, age: Value, note: Callable[[Value, Value], None]) -> Iterator[None]:
        code = self._code
        with code.loop(0, 2) as is_leaving:
            with self._coming.each() as entry, code.loop(0, HALO) as step:
                ship = self._coming.at(entry, age + step)
                with code.when(fits := is_inside(sides := ship.box("envelope"))):
                    overlaps = ship.toggle_in(self._forecast_at(step))
                    note(age + step, overlaps & is_leaving.equals(0))
                    self._stepper.awake.add_around(sides)
                with code.when(~fits):
                    self._stepper.overflow()
            with code.when(is_leaving.equals(0) & ~self._stepper.has_overflowed):
                yield

    def _period(self, has_ash: Value) -> Value:
        """Return that of the ash or, with none, of the ships, so long as they all have the same."""
        code, (first, *later) = self._code, self._forecast
        of_ash, of_ships = code.variable(self._unit), code.variable(1)
        with self._tiles.each() as (column, row):
            planes = first.planes(place := place_of(column, row))
            for arena, period in zip(later, (2, 4), strict=False):
                of_ash.value = code.max(of_ash.value, code.select(arena.differs(place, planes), period, 1))
        is_first = code.variable(code.truth(True))
        with self._ships.each() as entry:
            own = self._ships.now(entry).get("period")
            of_ships.value = code.select(is_first.value | own.equals(of_ships.value), own, 0)
            is_first.value = code.truth(False)
        return code.select(has_ash, of_ash.value, of_ships.value)
