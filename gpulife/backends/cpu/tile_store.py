"""The plane's tiles in the host's memory, and the generated code that steps them as `tiled.store` describes.

A tile's window of 64 rows is loaded as eight vectors, and transposed into the form that `square` steps.
"""

import ctypes
from functools import reduce
from operator import or_

import numpy as np

from gpulife.backends.cpu.buffers import aligned_bytes
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import I32, Function, Operand, Value
from gpulife.backends.cpu.job import shared_words
from gpulife.backends.cpu.square import VECTOR, directions_woken, next_square
from gpulife.backends.cpu.target import InstructionSet, compiled
from gpulife.backends.cpu.threads import run_together
from gpulife.backends.tiled.host_cells import StoredHostCells
from gpulife.backends.tiled.index import Index
from gpulife.backends.tiled.reading import StoredTiles
from gpulife.backends.tiled.store import (
    BUFFERS,
    DIRECTIONS,
    ITSELF,
    OCCUPIED,
    SECOND_SIDE,
    Outcome,
    PassRequest,
    require_room,
)
from gpulife.cells.bitmap import Numbers
from gpulife.cells.tiles import REACH, ROW_MASK, SIDE
from gpulife.rules.rule import ParityRules

_TILES_PER_CALL = 1 << 16  # Python sees Ctrl-C only between calls
_TILES_PER_THREAD = 1024  # fewer take less time than waking it
_BUFFER_BYTES = 8 * SIDE
_GROUPS = SIDE // 8  # of eight rows
_TILES_PER_TICKET = 32
_SOUTH = ITSELF + 3
_FIELDS = (
    "buffers links status is_queued results awake_list spare_list "
    "awake depth parity keeps_awake passes tiles_stepped last_awake is_blocked"
)


class CpuStore:
    name = "cpu"

    def __init__(self, capacity: int, rules: ParityRules, isa: InstructionSet, threads: int) -> None:
        require_room(capacity)
        self.capacity, self.device, self._threads = capacity, isa.describe(threads), threads
        self._work = compiled(generate_plane_worker, isa, rules)
        self.buffers = aligned_bytes(8 * capacity * BUFFERS * SIDE).view(np.uint64).reshape(-1, SIDE)
        self.links = np.zeros(capacity * DIRECTIONS, np.int32)
        self.status, self._is_queued, self._results, self.awake, self._stepped = np.zeros(
            (5, capacity), np.int32
        )
        self._job = PlaneJob(
            *(
                each.ctypes.data
                for each in (self.buffers, self.links, self.status, self._is_queued, self._results)
            )
        )

    def run(self, request: PassRequest) -> Outcome:
        job, address = self._job, ctypes.addressof(self._job)
        job.awake_list, job.spare_list = self.awake.ctypes.data, self._stepped.ctypes.data
        job.awake, job.depth, job.parity = request.awake, request.depth, request.parity
        job.keeps_awake, job.drawn, job.passes, job.tiles_stepped = request.keeps_awake, 0, 0, 0
        passes = request.passes
        if (threads := min(self._threads, request.awake // _TILES_PER_THREAD)) > 1:
            run_together(lambda thread: self._work(address, 0, 0), lambda: None, threads)
            passes = 1
        self._work(address, passes, _TILES_PER_CALL)
        if job.passes % 2:
            self.awake, self._stepped = self._stepped, self.awake
        return Outcome(job.awake, job.passes, job.tiles_stepped, bool(job.is_blocked))

    def rim(self) -> tuple[Numbers, Numbers]:
        count = self._job.last_awake
        tiles, wakes = self._stepped[:count].astype(np.int64), self._results[:count] % (1 << DIRECTIONS)
        on_rim = (wakes != 0) & ~self.links.reshape(-1, DIRECTIONS)[tiles].all(axis=1)
        return tiles[on_rim], wakes[on_rim].astype(np.int64)

    def cells(self, index: Index, parity: int) -> StoredHostCells:
        return StoredHostCells(StoredTiles(self, index, parity))


class PlaneJob(ctypes.Structure):
    """A tile's result is the directions that it wakes, and above them its new status."""

    _fields_ = shared_words(_FIELDS, counters="drawn")


def generate_plane_worker(isa: InstructionSet, rules: ParityRules) -> Function:
    """work(job, passes, tile_limit). With no passes, it only helps to step the tiles of the next one."""
    code = Function("work", 3, VECTOR)
    address, passes, tile_limit = code.arguments
    worker = _Worker(code, [Logic(code, isa, rule) for rule in rules], address)
    with code.repeat_while(lambda: code.scalar(0).equals(0)):
        worker.step_tiles()
        with code.when(passes.equals(0)):
            code.give_back(0)
        worker.settle()
        is_spent = (worker.get("passes") >= passes) | (worker.get("tiles_stepped") >= tile_limit)
        with code.when(is_spent | worker.get("is_blocked").differs(0) | worker.get("awake").equals(0)):
            code.give_back(0)
    code.give_back(0)
    return code


class _Worker:
    def __init__(self, code: Function, rules: list[Logic], job: Value) -> None:
        self._code, self._rules, self._job = code, rules, job
        self._fixed = {name: self.get(name) for name in _FIELDS.split()}
        self._history = code.stack_memory(2 * 8 * VECTOR)

    def _field(self, name: str) -> Value:
        return self._job + int(getattr(PlaneJob, name).offset)

    def get(self, name: str) -> Value:
        return self._code.load(self._field(name))

    def _set(self, name: str, value: Operand) -> None:
        self._code.store(self._field(name), self._code.scalar(value))

    def _entry(self, table: str | Value, index: Value) -> Value:
        return self._code.load((self._fixed[table] if isinstance(table, str) else table) + 4 * index, I32)

    def _put(self, table: str | Value, index: Value, value: Operand) -> None:
        address = (self._fixed[table] if isinstance(table, str) else table) + 4 * index
        self._code.store(address, self._code.scalar(value), I32)

    def _buffer(self, tile: Value, side: Value, parity: Value) -> Value:
        return self._fixed["buffers"] + (BUFFERS * tile + 2 * side + parity) * _BUFFER_BYTES

    def _side(self, tile: Value) -> Value:
        return self._entry("status", tile) & SECOND_SIDE

    def step_tiles(self) -> None:
        code, count, tiles = self._code, self.get("awake"), self.get("awake_list")
        first = code.variable(0)

        def draw() -> Value:
            first.value = code.add_atomically(self._field("drawn"), 1) * _TILES_PER_TICKET
            return first.value < count

        with (
            code.repeat_while(draw),
            code.loop(first.value, code.min(first.value + _TILES_PER_TICKET, count)) as place,
        ):
            tile = self._entry(tiles, place)
            self._put("is_queued", tile, 0)
            self._prefetch(self._entry(tiles, code.min(place + 2, count - 1)))
            self._put("results", place, self._step(tile))

    def _prefetch(self, tile: Value) -> None:
        """Prefetch what the tile will write, and the tile to its south.

        The rest was read for the row above.
        """
        south = self._entry("links", DIRECTIONS * tile + _SOUTH)
        reads = self._buffer(south, self._side(south), self._fixed["parity"])
        writes = self._buffer(tile, self._side(tile) ^ 1, self._code.scalar(0))
        for first, size in ((reads, _BUFFER_BYTES), (writes, 2 * _BUFFER_BYTES)):
            for offset in range(0, size, 64):
                self._code.prefetch(first + offset)

    def _step(self, tile: Value) -> Value:
        code, depth, parity, side = self._code, self._fixed["depth"], self._fixed["parity"], self._side(tile)

        def history(age: Operand) -> list[Value]:
            return [self._history + ((age & 1) * 8 + k) * VECTOR for k in range(8)]

        with code.when(depth.equals(1)):  # two generations before the next is the one before this
            before = self._buffer(tile, side, parity ^ 1)
            groups = [code.load(before + k * VECTOR, code.vector) << REACH for k in range(_GROUPS)]
            for address, rows in zip(
                history(1), self._transposed([groups[0], *groups, groups[0]]), strict=True
            ):
                code.store(address, rows)
        window = [code.variable(rows) for rows in self._transposed(self._window(tile))]
        with code.loop(0, depth, at_least_once=True) as age:
            now = [rows.value for rows in window]
            for address, rows in zip(history(age), now, strict=True):
                code.store(address, rows)
            for phase, logic in enumerate(self._rules):
                with code.when((age + parity & len(self._rules) - 1).equals(phase)):
                    for variable, rows in zip(window, next_square(code, logic, now), strict=True):
                        variable.value = rows
        last = [rows.value for rows in window]
        previous, earlier = ([code.load(at, code.vector) for at in history(depth - n)] for n in (1, 2))
        occupied = [
            self._store(self._buffer(tile, side ^ 1, parity + depth - n & 1), rows)
            for n, rows in enumerate((last, previous))
        ]
        status = side ^ 1 | code.select(code.any_bit(occupied[0] | occupied[1]), OCCUPIED, 0)
        changes = reduce(or_, (a ^ b for a, b in zip(last, earlier, strict=True)))
        return directions_woken(code, changes) | status << DIRECTIONS

    def _window(self, tile: Value) -> list[Value]:
        code = self._code
        others = [self._entry("links", DIRECTIONS * tile + direction) for direction in range(DIRECTIONS)]
        buffers = [self._buffer(other, self._side(other), self._fixed["parity"]) for other in others]
        groups = []
        for group in range(-1, _GROUPS + 1):
            band = 3 * (1 + group // _GROUPS)
            west, middle, east = (
                code.load(buffer + group % _GROUPS * VECTOR, code.vector)
                for buffer in buffers[band : band + 3]
            )
            groups.append(west >> SIDE - REACH | middle << REACH | east << SIDE + REACH)
        return groups

    def _store(self, buffer: Value, window: list[Value]) -> Value:
        """Store the rows, and return them all ORed together."""
        groups = [rows >> REACH & ROW_MASK for rows in self._transposed(window)[1:-1]]
        for k, rows in enumerate(groups):
            self._code.store(buffer + k * VECTOR, rows)
        return reduce(or_, groups)

    def _transposed(self, vectors: list[Value]) -> list[Value]:
        vectors = list(vectors)
        for bit in (1, 2, 4):
            low = [8 + lane - bit if lane & bit else lane for lane in range(8)]
            for k in (k for k in range(8) if not k & bit):
                a, b = vectors[k], vectors[k + bit]
                vectors[k] = self._code.shuffle(a, b, low)
                vectors[k + bit] = self._code.shuffle(a, b, [lane + bit for lane in low])
        return vectors

    def settle(self) -> None:
        """Turn over the tiles that have been stepped, and list those that they wake."""
        code, count, stepped, woken = self._code, *map(self.get, ("awake", "awake_list", "spare_list"))
        awake, is_blocked = code.variable(0), code.variable(0)
        with code.loop(0, count) as place:
            tile, result = self._entry(stepped, place), self._entry("results", place)
            self._put("status", tile, result >> DIRECTIONS)
            directions = result % (1 << DIRECTIONS) | self._fixed["keeps_awake"] << ITSELF
            with code.each_bit(directions) as direction:
                other = self._entry("links", DIRECTIONS * tile + direction)
                is_blocked.value |= code.select(other.equals(0), 1, 0)
                # It is written in any case and kept if it is new, since a branch would be mispredicted.
                self._put(woken, awake.value, other)
                awake.value += code.select(other.differs(0) & self._entry("is_queued", other).equals(0), 1, 0)
                self._put("is_queued", other, 1)
        self._set("awake", awake.value)
        self._set("last_awake", count)
        self._set("is_blocked", is_blocked.value)
        self._set("awake_list", woken)
        self._set("spare_list", stepped)
        self._set("drawn", 0)
        self._set("passes", self.get("passes") + 1)
        self._set("tiles_stepped", self.get("tiles_stepped") + count)
