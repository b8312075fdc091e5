"""Generate the loop that runs soups in an arena, counts what they leave, and hands back the rest."""

import ctypes

from gpulife.backends.arenas import (
    APART,
    COUNTED,
    FIRST_SAVE,
    HALO,
    HANDED_BACK,
    LOOK,
    MOST_SHIPS,
    OUTCOME,
    PIECE,
    TILE,
    UNFINISHED,
    WINDOW,
)
from gpulife.backends.cpu.arenas.clusters import erase, has_cells, some_cluster, take_apart
from gpulife.backends.cpu.arenas.ships import Ships
from gpulife.backends.cpu.arenas.stepping import CHANGES_BYTES, Stepper
from gpulife.backends.cpu.arenas.tiles import ACROSS, ARENA_BYTES, VECTOR, Arena, TileSet, place_of
from gpulife.backends.cpu.arenas.tracing import Tracer
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import I32, Function, Value
from gpulife.backends.cpu.job import shared_words
from gpulife.backends.cpu.target import InstructionSet
from gpulife.rules.rule import ParityRules

_MOST_CLUSTERS = 1 << 14
_ARENAS = 1 + HALO  # the world, the saved copy, and the ash's other generations for tracing
SCRATCH_BYTES = _ARENAS * ARENA_BYTES + CHANGES_BYTES + 4 * _MOST_CLUSTERS
MOST_PIECES_OF_A_SOUP = ACROSS * ACROSS + MOST_SHIPS


class ArenaJob(ctypes.Structure):
    """Soups from `next` up to `count` are run, while another's pieces would fit. `stop` is an address."""

    _fields_ = shared_words(
        "starts first width height slots phases generations cells dying outcomes counts pieces room stop",
        counters="next count used",
    )


def generate_arena_worker(isa: InstructionSet, rules: ParityRules, traces: bool) -> Function:
    """Generate `work(job, scratch)`. The scratch must start as zeros, and is left fit for the next call."""
    code = Function("work", 2, VECTOR, lane_bytes=4)
    code.has_deep_loops = True
    _Worker(
        code, [Logic(code, isa, rule) for rule in rules], traces, max(1, isa.vector_bytes // VECTOR)
    ).work()
    code.give_back(0)
    return code


class _Worker:
    def __init__(self, code: Function, rules: list[Logic], traces: bool, tiles_at_once: int) -> None:
        self._code, self._rules, (self._job, scratch) = code, rules, code.arguments
        self._world, self._saved, *later = (Arena(code, scratch + n * ARENA_BYTES) for n in range(_ARENAS))
        changes = scratch + _ARENAS * ARENA_BYTES
        self._shapes, self._shapes_end = changes + CHANGES_BYTES, code.variable(0)
        self._stepper, self._ships = Stepper(code, rules, self._world, changes, tiles_at_once), Ships(code)
        self._saved_tiles, self._last_ships = TileSet(code), Ships(code)
        self._age, self._active_until, self._period = (code.variable(0) for _ in range(3))
        self._tracer = (
            Tracer(code, self._stepper, [self._saved, *later], self._last_ships, len(rules))
            if traces
            else None
        )

    def _field(self, name: str) -> Value:
        return self._job + int(getattr(ArenaJob, name).offset)

    def _get(self, name: str) -> Value:
        return self._code.load(self._field(name))

    def work(self) -> None:
        code = self._code

        def goes_on() -> Value:
            has_room = self._get("used") + MOST_PIECES_OF_A_SOUP <= self._get("room")
            return (self._get("next") < self._get("count")) & has_room

        with code.repeat_while(goes_on):
            outcome = self._get("outcomes") + self._get("next") * OUTCOME.itemsize
            code.store(outcome, code.scalar(UNFINISHED), I32)
            self._run(self._get("generations"), stops_when_settled=True)
            has_ended = self._period.value.differs(0)
            with code.when(has_ended if self._tracer else has_ended | self._stepper.has_overflowed):
                self._finish(outcome)
            self._stepper.clear()
            code.store(self._field("next"), self._get("next") + 1)
        with self._saved_tiles.each() as (column, row):
            self._saved.erase(place_of(column, row))
        if self._tracer:
            self._tracer.clear()

    def _start(self) -> None:
        code, width, height = self._code, self._get("width"), self._get("height")
        pitch = (width + 63 >> 6) * 8
        rows = self._get("starts") + (self._get("next") - self._get("first")) * height * pitch
        left, top = ((ACROSS + 1) * TILE - side >> 1 for side in (width, height))
        with code.loop(0, width, TILE) as x:
            cells = (1 << code.min(width - x, TILE)) - 1
            self._world.toggle(
                left + x, top, height, lambda y: code.load(rows + y * pitch + (x >> 3), I32) & cells
            )
        self._stepper.wake((left, top, left + width - 1, top + height - 1))
        self._ships.clear()

    def _run(self, until: Value, *, stops_when_settled: bool) -> None:
        """Run the soup from its start. The period is left as 0 unless it has settled."""
        code, stepper, age, period = self._code, self._stepper, self._age, self._period
        saved_at, next_save = code.variable(0), code.variable(FIRST_SAVE)
        age.value = period.value = code.scalar(0)
        self._start()
        with code.repeat_while(
            lambda: (age.value + LOOK <= until) & period.value.equals(0) & ~stepper.has_overflowed
        ):
            with code.when(code.load_acquire(self._get("stop")).differs(0)):
                code.give_back(0)
            age.value += LOOK
            passes = code.variable(LOOK // HALO)
            with code.repeat_while(lambda: (passes.value > 0) & ~stepper.is_asleep & ~stepper.has_overflowed):
                stepper.step()
                passes.value -= 1
                self._active_until.value = age.value
            with code.when(stepper.has_overflowed):
                age.value -= passes.value * HALO
            with code.when(~stepper.has_overflowed):
                with code.when(self._look()):
                    saved_at.value = code.scalar(0)
                if stops_when_settled:
                    self._see_if_settled(saved_at.value)
                    with code.when(age.value >= next_save.value):
                        self._save()
                        saved_at.value, next_save.value = age.value, age.value + (age.value >> 2)

    def _look(self) -> Value:
        """Lift and drop ships, and tell whether any was."""
        code, stepper, ships = self._code, self._stepper, self._ships
        ships.advance_to(self._age.value)
        stepper.survey()
        is_edited = code.variable(
            ships.lift(stepper, self._get("slots"), self._get("phases"), self._age.value)
        )
        goes_on = code.variable(ships.count > 0)
        with code.repeat_while(lambda: goes_on.value):
            stepper.survey()
            goes_on.value = ships.drop_the_threatened(stepper)
            is_edited.value |= goes_on.value
        return is_edited.value

    def _see_if_settled(self, saved_at: Value) -> None:
        code, stepper = self._code, self._stepper
        period = code.variable(code.select(stepper.is_asleep, HALO, 0))
        with code.when(~stepper.is_asleep & saved_at.differs(0)):
            period.value = self._age.value - saved_at
            with code.each_bit(stepper.occupied.rows.value | self._saved_tiles.rows.value) as row:
                period.value = code.select(
                    stepper.occupied[row].equals(self._saved_tiles[row]), period.value, 0
                )
            with code.when(period.value.differs(0)), stepper.occupied.each() as (column, row):
                place = place_of(column, row)
                period.value = code.select(
                    self._saved.differs(place, self._world.planes(place)), 0, period.value
                )
        with code.when(period.value.differs(0) & ~stepper.has_overflowed):
            left, top, right, bottom = stepper.extent
            margin = HALO + APART  # within a pass, cells may stray from the tiles that were awake
            is_clear = self._ships.all_keep_away_from(
                (left - margin, top - margin, right + margin, bottom + margin)
            )
            self._period.value = code.select(is_clear, period.value, 0)

    def _save(self) -> None:
        occupied = self._stepper.occupied
        with self._code.each_bit(occupied.rows.value | self._saved_tiles.rows.value) as row:
            with self._code.each_bit(occupied[row] | self._saved_tiles[row]) as column:
                place = place_of(column, row)
                self._saved.write(place, self._world.planes(place))
            self._saved_tiles[row] = occupied[row]
        self._saved_tiles.rows.value = occupied.rows.value

    def _finish(self, outcome: Value) -> None:
        code, population, facts = self._code, self._code.variable(0), [self._period.value]
        self._stepper.survey()
        self._save()
        self._ships.advance_to(self._age.value)
        self._last_ships.clear()
        with self._ships.each() as entry:
            self._last_ships.append(self._ships.words(entry))
            population.value += self._ships.now(entry).get("population")
        with self._saved_tiles.each() as (column, row):
            population.value += self._saved.population(place_of(column, row))
        is_ordinary = (population.value > 0) | (self._age.value <= self._get("dying"))
        is_ordinary &= population.value <= self._get("cells")
        if self._tracer:
            is_ordinary &= self._stepper.is_asleep
        with code.when(is_ordinary):
            if self._tracer:
                self._tracer.foresee()
            fate = code.variable(code.select(self._look_up_clusters(), COUNTED, HANDED_BACK))
            if self._tracer:
                facts = self._tracer.trace(
                    self._active_until.value,
                    self._ships,
                    lambda until: self._run(until, stops_when_settled=False),
                )
                is_in_time = facts[0].differs(0) & (facts[0] + facts[1] <= self._get("generations"))
                fate.value = code.select(is_in_time, fate.value, UNFINISHED)
            for place, value in enumerate((fate.value, *facts)):
                code.store(outcome + 4 * place, value, I32)
            with code.when(fate.value.equals(COUNTED)):
                self._count()
            with code.when(fate.value.equals(HANDED_BACK)):
                self._hand_back()

    def _look_up_clusters(self) -> Value:
        """List the world's shapes as they are taken out of it, and tell whether all are known.

        No object of a period above 2 is ever known, though its parts may be.
        """
        code, end = self._code, self._shapes_end
        are_known = self._code.variable(
            self._stepper.is_asleep & ~self._stepper.has_overflowed & self._stepper.repeats_in_two()
        )
        end.value = self._shapes

        def note(shape: Value) -> None:
            code.store(end.value, shape, I32)
            end.value += 4

        with (
            self._saved_tiles.each() as (column, row),
            code.repeat_while(lambda: are_known.value & has_cells(code, self._world, column, row)),
        ):
            cluster = some_cluster(code, self._world, column, row, self._get("slots"))
            with code.when(cluster.is_known):
                note(cluster.shape)
            with code.when(~cluster.is_known):
                are_known.value = take_apart(code, self._rules, cluster, self._get("slots"), note)
            are_known.value &= end.value < self._shapes + 4 * (_MOST_CLUSTERS - WINDOW * WINDOW)
            with code.when(are_known.value):
                erase(code, self._world, cluster)
        return are_known.value

    def _count(self) -> None:
        code = self._code

        def count(shape: Value) -> None:
            code.store(self._get("counts") + 8 * shape, code.load(self._get("counts") + 8 * shape) + 1)

        with code.loop(self._shapes, self._shapes_end.value, 4) as address:
            count(code.load(address, I32))
        with self._last_ships.each() as entry:
            count(self._last_ships.now(entry).get("shape"))

    def _hand_back(self) -> None:
        code = self._code

        def new_piece(x: Value, y: Value) -> Value:
            piece = self._get("pieces") + self._get("used") * PIECE.itemsize
            code.store(self._field("used"), self._get("used") + 1)
            for place, value in enumerate((self._get("next"), x, y)):
                code.store(piece + 4 * place, value, I32)
            return piece + 12

        with self._saved_tiles.each() as (column, row):
            rows = new_piece(column * TILE, row * TILE)
            with code.loop(0, TILE) as y:
                code.store(rows + 4 * y, self._saved.row(column, row * TILE + y), I32)
        with self._last_ships.each() as entry:
            ship = self._last_ships.now(entry)
            rows = new_piece(ship.x, ship.y)
            with code.loop(0, TILE) as y:
                code.store(rows + 4 * y, ship.get("rows", y), I32)
