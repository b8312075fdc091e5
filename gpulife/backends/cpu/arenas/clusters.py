"""Cut a cluster out of an arena, and look its shape up."""

from typing import NamedTuple

from gpulife.backends.arenas import HALO, SLOT, SLOT_BITS, TILE, WINDOW
from gpulife.backends.cpu.arenas.tiles import OWN_LANES, PLANES, VECTOR, Arena, Sides, any_of, place_of
from gpulife.backends.cpu.ir import I32, Function, Value
from gpulife.cells.soup import mix

_RIM = 0b11 << WINDOW - 2 | 0b11  # a cluster that has a cell here may go on outside the window
NO_PHASE = 0xFFFFFFFF


class Cluster(NamedTuple):
    sides: Sides
    rows: Value  # the address of its top row, as it lay in the window
    shift: Value
    is_known: Value
    shape: Value
    phase: Value


def live_words(code: Function, arena: Arena, column: Value, row: Value) -> Value:
    """Return a bit for each of a tile's rows that has a live cell, in the order of the planes."""
    planes = arena.planes(place_of(column, row))
    return any_of([(code.lanes_with_a_bit(plane) & OWN_LANES) << 8 * k for k, plane in enumerate(planes)])


def some_cluster(code: Function, arena: Arena, column: Value, row: Value, slots: Value) -> Cluster:
    """Return a cluster that has a cell in a tile, which must not be empty."""
    word = code.lowest_bit(live_words(code, arena, column, row))
    y = row * TILE - HALO + PLANES * (word & 7) + (word >> 3)
    left, top = column * TILE + code.lowest_bit(arena.row(column, y)) - WINDOW // 2, y - WINDOW // 2 & ~3
    seed = code.constant([0, 0, 0, 0, 1 << WINDOW // 2, 0, 0, 0], code.vector)
    seeds = [code.select((y & 3).equals(k), seed, code.splat(0)) for k in range(PLANES)]
    planes = _flooded(code, arena.window_at(left, top), seeds)

    pairs = (code.shuffle(planes[k], planes[k + 1], list(range(16))) for k in (0, 2))
    rows = code.shuffle(*pairs, [n % PLANES * 8 + n // PLANES for n in range(WINDOW)])  # type: ignore[call-arg]
    code.store(memory := code.stack_memory(PLANES * VECTOR), rows)
    across, down = code.any_lane(any_of(planes)), code.lanes_with_a_bit(rows)
    shift, first, last = code.lowest_bit(across), code.lowest_bit(down), code.highest_bit(down)
    total = code.variable(0)
    with code.loop(first, last + 1, at_least_once=True) as index:
        total.value += mix(code.load(memory + 4 * index, I32) >> shift | index - first << 32)
    slot = _slot_of(code, slots, total.value | 1)
    return Cluster(
        (left + shift, top + first, left + code.highest_bit(across), top + last),
        memory + 4 * first,
        shift,
        code.load(slot).differs(0) & ((across | down) & _RIM).equals(0),
        code.load(slot + 8, I32),
        code.load(slot + 12, I32),
    )


def erase(code: Function, arena: Arena, cluster: Cluster) -> None:
    left, top, _, bottom = cluster.sides
    arena.toggle(left, top, bottom - top + 1, lambda y: code.load(cluster.rows + 4 * y, I32) >> cluster.shift)


def _flooded(code: Function, window: list[Value], seeds: list[Value]) -> list[Value]:
    """Return the cells that the seeds reach in steps of up to two cells."""
    found, has_grown = [code.variable(seed) for seed in seeds], code.variable(1)
    with code.repeat_while(lambda: has_grown.value.differs(0)):
        wide = [each.value for each in found]
        for _ in range(2):
            wide = [rows << 1 | rows | rows >> 1 for rows in wide]
        above, below = (
            [code.shuffle(rows, rows, [(lane + step) % 8 for lane in range(8)]) for rows in some]
            for some, step in ((wide[2:], -1), (wide[:2], 1))
        )
        near = [*above, *wide, *below]
        grown = [any_of(near[k : k + 5]) & cells for k, cells in enumerate(window)]
        has_grown.value = code.lanes_with_a_bit(
            any_of([a ^ b.value for a, b in zip(grown, found, strict=True)])
        )
        for each, rows in zip(found, grown, strict=True):
            each.value = rows
    return [each.value for each in found]


def _slot_of(code: Function, slots: Value, key: Value) -> Value:
    """Return the address of the slot that has the key, or of a free one."""
    index = code.variable(key >> 64 - SLOT_BITS)

    def is_anothers() -> Value:
        found = code.load(slots + index.value * SLOT.itemsize)
        return found.differs(key) & found.differs(0)

    with code.repeat_while(is_anothers):
        index.value = index.value + 1 & (1 << SLOT_BITS) - 1
    return slots + index.value * SLOT.itemsize
