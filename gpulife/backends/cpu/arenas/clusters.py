"""Cut a cluster out of an arena, and look its shape up."""

from collections.abc import Callable
from typing import NamedTuple

from gpulife.backends.arenas import APART, HALO, SLOT, SLOT_BITS, TILE, WINDOW
from gpulife.backends.cpu.arenas.tiles import OWN_LANES, PLANES, VECTOR, Arena, Sides, any_of, place_of
from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import I32, Function, Value
from gpulife.backends.cpu.square import next_square, with_rows_beside
from gpulife.cells.soup import mix

_RIM = 0b11 << WINDOW - 2 | 0b11  # a cluster that has a cell here may go on outside the window
NO_PHASE = 0xFFFFFFFF


class Cluster(NamedTuple):
    planes: list[Value]
    sides: Sides
    rows: Value  # the address of its top row, as it lay in the window
    shift: Value
    is_whole: Value
    is_known: Value
    shape: Value
    phase: Value


def _live_words(code: Function, planes: list[Value], lanes: int = 0xFF) -> Value:
    """Return a bit for each row that has a live cell, in the order of the planes."""
    return any_of([(code.lanes_with_a_bit(plane) & lanes) << 8 * k for k, plane in enumerate(planes)])


def _row_of(word: Value) -> Value:
    return PLANES * (word & 7) + (word >> 3)


def has_cells(code: Function, arena: Arena, column: Value, row: Value) -> Value:
    return code.any_bit(any_of(arena.planes(place_of(column, row))) & arena.own_cells)


def some_cluster(code: Function, arena: Arena, column: Value, row: Value, slots: Value) -> Cluster:
    """Return a cluster that has a cell in a tile, which must not be empty."""
    word = code.lowest_bit(_live_words(code, arena.planes(place_of(column, row)), OWN_LANES))
    y = row * TILE - HALO + _row_of(word)
    x = column * TILE + code.lowest_bit(arena.row(column, y))
    middle = code.variable(x), code.variable(y)
    with code.repeat() as again:  # one that runs out of the window gets a second, centred on what was seen
        left, top = middle[0].value - WINDOW // 2, middle[1].value - WINDOW // 2 & ~3
        seeds = _only_row(code, [code.splat(1 << x - left)] * PLANES, y - top)
        cluster = _looked_up(
            code, _flooded(code, arena.window_at(left, top), seeds, APART - 1), (left, top), slots
        )
        again.value = ~cluster.is_whole & ~again.value
        for axis, each in enumerate(middle):
            each.value = cluster.sides[axis] + cluster.sides[axis + 2] + 1 >> 1
    return cluster


def erase(code: Function, arena: Arena, cluster: Cluster) -> None:
    left, top, _, bottom = cluster.sides
    arena.toggle(left, top, bottom - top + 1, lambda y: code.load(cluster.rows + 4 * y, I32) >> cluster.shift)


def take_apart(
    code: Function, rules: list[Logic], cluster: Cluster, slots: Value, note: Callable[[Value], None]
) -> Value:
    """Note the shapes of a cluster's islands, and tell whether all are known and leave one another alone."""
    after = next_square(code, rules[0], cluster.planes)
    is_sound = code.variable(
        cluster.is_whole & _are_equal(code, next_square(code, rules[-1], after), cluster.planes)
    )
    either = [a | b for a, b in zip(cluster.planes, after, strict=True)]
    rest = list(map(code.variable, cluster.planes))
    with code.repeat_while(lambda: is_sound.value & code.any_bit(any_of([each.value for each in rest]))):
        planes = [each.value for each in rest]
        first_row = _row_of(code.lowest_bit(_live_words(code, planes)))
        island = _flooded(code, either, _only_row(code, [rows & 0 - rows for rows in planes], first_row), 1)
        now, then = ([a & b for a, b in zip(island, each, strict=True)] for each in (planes, after))
        part = _looked_up(code, now, cluster.sides[:2], slots)
        is_sound.value = (
            part.is_known
            & part.phase.equals(NO_PHASE)
            & _are_equal(code, next_square(code, rules[0], now), then)
        )
        note(part.shape)
        for each, rows in zip(rest, now, strict=True):
            each.value ^= rows
    return is_sound.value


def _are_equal(code: Function, these: list[Value], those: list[Value]) -> Value:
    return ~code.any_bit(any_of([a ^ b for a, b in zip(these, those, strict=True)]))


def _only_row(code: Function, planes: list[Value], y: Value) -> list[Value]:
    numbers = (code.constant(list(range(k, WINDOW, PLANES)), code.vector) for k in range(PLANES))
    return [
        code.select(each.equals(code.splat(y)), rows, code.splat(0))
        for each, rows in zip(numbers, planes, strict=True)
    ]


def _flooded(code: Function, window: list[Value], seeds: list[Value], step: int) -> list[Value]:
    """Return the cells that the seeds reach in steps of up to so many cells."""
    found, has_grown = [code.variable(seed) for seed in seeds], code.variable(code.truth(True))
    with code.repeat_while(lambda: has_grown.value):
        near = before = [each.value for each in found]
        for _ in range(step):
            wide = [
                rows for (rows,) in with_rows_beside(code, [[rows << 1 | rows | rows >> 1] for rows in near])
            ]
            near = [any_of(wide[k : k + 3]) for k in range(PLANES)]
        for each, rows, cells in zip(found, near, window, strict=True):
            each.value = rows & cells
        has_grown.value = ~_are_equal(code, before, [each.value for each in found])
    return [each.value for each in found]


def _looked_up(code: Function, planes: list[Value], corner: tuple[Value, Value], slots: Value) -> Cluster:
    first_two, last_two = (code.shuffle(planes[k], planes[k + 1], list(range(16))) for k in (0, 2))
    rows = code.shuffle(first_two, last_two, [n % PLANES * 8 + n // PLANES for n in range(WINDOW)])
    code.store(memory := code.stack_memory(PLANES * VECTOR), rows)
    across, down = code.any_lane(any_of(planes)), code.lanes_with_a_bit(rows)
    shift, first, last = code.lowest_bit(across), code.lowest_bit(down), code.highest_bit(down)
    total = code.variable(0)
    with code.loop(first, last + 1, at_least_once=True) as index:
        total.value += mix(code.load(memory + 4 * index, I32) >> shift | index - first << 32)
    slot, (left, top) = _slot_of(code, slots, total.value | 1), corner
    sides = left + shift, top + first, left + code.highest_bit(across), top + last
    is_whole = ((across | down) & _RIM).equals(0)
    found = is_whole & code.load(slot).differs(0), code.load(slot + 8, I32), code.load(slot + 12, I32)
    return Cluster(planes, sides, memory + 4 * first, shift, is_whole, *found)


def _slot_of(code: Function, slots: Value, key: Value) -> Value:
    """Return the address of the slot that has the key, or of a free one."""
    index = code.variable(key >> 64 - SLOT_BITS)

    def is_anothers() -> Value:
        found = code.load(slots + index.value * SLOT.itemsize)
        return found.differs(key) & found.differs(0)

    with code.repeat_while(is_anothers):
        index.value = index.value + 1 & (1 << SLOT_BITS) - 1
    return slots + index.value * SLOT.itemsize
