"""Prove that a pattern grows steadily for ever, and tell whether it is a gun or a puffer.

Look at it once a period P, from a frame that moves with it or stands still. A gun's stream or a puffer's
debris is then the same each time, and only its far end changes. So the difference between one look and the
next is a few parts, each of which moves steadily. If that goes on, look k is the first look XORed with a
trail of k copies of each part.

The next difference near a part depends only on the cells within 2P of it. Once the parts are that far from
the first look's cells and from one another's trails, those cells are the same at every look. If a part runs
along another's trail, they are the same every so many looks. So it is enough to check each look until then.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from typing import Literal, NamedTuple

import numpy as np

from gpulife.analysis.motion import (
    Part,
    Shift,
    box_of,
    difference,
    likely_periods,
    parts_by_shift,
    population_period,
    spare_plane,
    tiles_of,
)
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.clusters import cut_out
from gpulife.cells.algebra import united
from gpulife.cells.bitmap import Numbers, distinct_rows
from gpulife.cells.geometry import Box, are_inside, ceil_div, overlap
from gpulife.cells.tiles import Tiles
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Snapshot

_STILL = 0, 0
_LOOKS_FOR_A_GUESS = 4
_MOST_FRAMES = 8
_MARGIN = 64  # cells round a part, for its other phases
_MOST_TILES = 1 << 14  # dozens of generations are kept
_LONGEST_PERIOD_OF_DEBRIS = 12  # in Life, no stream of ships repeats so soon


class Growth(NamedTuple):
    kind: Literal["gun", "puffer", "grows"]
    period: int | None = None
    displacement: Shift | None = None
    is_proved: bool = False


class _Guess(NamedTuple):
    first: Tiles
    generation: int
    period: int
    frame: Shift  # how far the frame moves in a period
    parts: list[Part]  # with their shifts in that frame


def linear_growth(universe: PlaneUniverse, watch: int, last: int) -> Growth | None:
    """Find how a world grows, if its population's gains repeat for `watch` generations from now.

    It works on a copy, and not past generation `last`. If that cuts the proof short, the result says so.
    """
    if not universe.fits_in_tiles() or len(tiles := universe.tiles()) > _MOST_TILES:
        return None
    spare, start = spare_plane(universe, tiles, universe.generation), Snapshot(universe.generation, tiles)
    found = population_period(spare, min(watch, last - start.generation))
    if not found or found[1] <= 0:
        return None
    spare.restore(start)
    longest, fallback = (last - start.generation) // _LOOKS_FOR_A_GUESS, None
    for period, looks in likely_periods(spare, found[0], _LOOKS_FOR_A_GUESS, longest):
        for frame in _frames(looks[0], looks[1], period):
            if guess := _guess(looks, start.generation, period, frame):
                if source := _source(guess, spare):
                    return _checked(guess, source, spare, last)
                fallback = fallback or guess
    return _checked(fallback, None, spare, last) if fallback else None


def _frames(now: Tiles, later: Tiles, period: int) -> Iterator[Shift]:
    """Yield no shift, and then those of the shapes whose number stays the same, as in an engine."""
    yield _STILL
    looks = (CellList(np.full(each.population(), n), *each.cells()) for n, each in enumerate((now, later)))
    cells = CellList.joined(looks)
    owner, x, y, kind, shapes, _ = cut_out(cells, influence_groups(cells))
    is_steady = np.equal(*(np.bincount(kind[owner == n], minlength=len(shapes)) for n in (0, 1)))
    order = np.lexsort((y, x, kind, owner))
    before, after = np.split(np.stack((x, y), axis=1)[order[is_steady[kind[order]]]], 2)
    shifts = ((dx, dy) for dx, dy in (after - before).tolist() if 0 < max(abs(dx), abs(dy)) <= period)
    yield from (shift for shift, _ in Counter(shifts).most_common(_MOST_FRAMES))


def _guess(looks: list[Tiles], generation: int, period: int, frame: Shift) -> _Guess | None:
    changes, before = list[Tiles](), looks[0]
    for laps, cells in enumerate(looks[1:], 1):
        changes.append(difference(before, before := Part(cells, frame).after(-laps)))
        if changes[-1].population() != changes[0].population():
            return None
    parts = parts_by_shift(changes)
    if not parts or any(part.shift == _STILL for part in parts):
        return None
    has_trail = any(len(_trail(part)) for part in parts)
    return _Guess(looks[0], generation, period, frame, parts) if has_trail else None


def _trail(part: Part) -> Numbers:
    """Return the cells that repeat along a part's trail. A lone ship's copies cancel, and leave none."""
    cells, axis = np.stack(part.cells.cells(), axis=1), _main_axis(part.shift)
    places, which = distinct_rows(cells - (cells[:, axis, None] // part.shift[axis]) * part.shift)
    return np.compress(np.bincount(which) % 2 == 1, places, axis=0)


def _main_axis(shift: Shift) -> int:
    return int(abs(shift[1]) > abs(shift[0]))


def _source(guess: _Guess, spare: PlaneUniverse) -> Shift | None:
    """Return the shift in the frame of what makes all the trails, if they are ships and debris from one."""
    sources = set()
    for part in (part for part in guess.parts if len(_trail(part))):
        motion = part.shift[0] + guess.frame[0], part.shift[1] + guess.frame[1]
        spare.set_tiles(part.cells, guess.generation)
        spare.step(guess.period)
        is_ships = motion != _STILL and not len(difference(spare.tiles(), part.cells.moved(*motion)))
        if is_ships:
            sources.add(_STILL)
        elif _STILL in (motion, guess.frame) and _is_debris(part, guess.generation, spare):
            sources.add(_STILL if motion == _STILL else part.shift)
        else:
            return None
    return sources.pop() if len(sources) == 1 else None


def _is_debris(part: Part, generation: int, spare: PlaneUniverse) -> bool:
    """Tell whether an endless trail would soon repeat itself where it lies."""
    unit, axis = _trail(part), _main_axis(part.shift)
    copies = ceil_div(_LONGEST_PERIOD_OF_DEBRIS, length := abs(part.shift[axis])) + 1
    strip = np.concatenate([unit + np.multiply(n, part.shift) for n in range(-copies, copies + 1)])
    spare.set_tiles(first := tiles_of(*strip.T), generation)
    for _ in range(_LONGEST_PERIOD_OF_DEBRIS // spare.rule.period):
        spare.step(spare.rule.period)
        if not (abs(difference(first, spare.tiles()).cells()[axis]) < length).any():
            return True
    return False


def _looks_for_a_proof(guess: _Guess) -> int:
    """Return the number of looks after which each part's surroundings can only repeat themselves."""
    _, _, width, height = box_of(guess.first, *(part.cells for part in guess.parts))
    reach = math.hypot(width + 2 * guess.period, height + 2 * guess.period)
    shifts = [part.shift for part in guess.parts]
    slowest, repeat = min(math.hypot(*shift) for shift in shifts), 1
    for (x, y), (u, v) in permutations(shifts, 2):
        along = min(max((x * u + y * v) / (u * u + v * v), 0), 1)
        if x * v == y * u and 0 < along < 1:  # it runs along the other's trail, and must only clear its end
            along, repeat = 1, math.lcm(repeat, math.gcd(u, v) // math.gcd(u, v, x, y))
        slowest = min(slowest, math.hypot(x - along * u, y - along * v))
    return math.ceil(reach / slowest) + repeat + 2


def _checked(guess: _Guess, source: Shift | None, spare: PlaneUniverse, last: int) -> Growth | None:
    needed = _looks_for_a_proof(guess)
    looks = min(needed, (last - guess.generation) // guess.period - 1)
    spare.set_tiles(before := guess.first, guess.generation)
    for laps in range(looks):
        spare.step(guess.period)
        changes = difference(before, before := Part(spare.tiles(), guess.frame).after(-laps - 1))
        if len(difference(changes, united(part.after(laps) for part in guess.parts))):
            return None
    if source is None:
        return Growth("grows", is_proved=looks == needed)
    motion = source[0] + guess.frame[0], source[1] + guess.frame[1]
    if not (zone := _around_source(guess, source, looks)):
        return None
    period = _least_period(spare, zone, guess.period, motion)
    displacement = motion[0] * period // guess.period, motion[1] * period // guess.period
    return Growth("puffer" if any(motion) else "gun", period, displacement, looks == needed)


def _around_source(guess: _Guess, source: Shift, looks: int) -> Box | None:
    """Return a box that holds the source at that look, if nothing of another velocity is near it."""
    boxes = {}
    for cells, shift in (Part(guess.first, _STILL), *guess.parts):
        (x, y, width, height), margin = box_of(cells), _MARGIN + max(map(abs, shift))
        x, y = x + looks * (shift[0] + guess.frame[0]), y + looks * (shift[1] + guess.frame[1])
        boxes[shift] = Box(x - margin, y - margin, width + 2 * margin, height + 2 * margin)
    zone = boxes.pop(source)
    return None if any(min(overlap(zone, box)[2:]) > 0 for box in boxes.values()) else zone


def _least_period(universe: PlaneUniverse, zone: Box, multiple: int, motion: Shift) -> int:
    start = universe.snapshot()
    for period in range(universe.rule.period, multiple, universe.rule.period):
        if multiple % period == 0 and all(each * period % multiple == 0 for each in motion):
            universe.step(start.generation + period - universe.generation)
            later = universe.tiles().moved(*(-each * period // multiple for each in motion))
            if not are_inside(zone, *difference(start.cells, later).cells()).any():
                return period
    return multiple
