"""Find when ships come near other bodies, and whether they then really affect one another.

All the arithmetic is in whole numbers.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpulife.analysis.escapes.side_by_side import SideBySide, tiles_of_cells
from gpulife.analysis.objects.cell_list import (
    INFLUENCE,
    Flags,
    Links,
    Rectangles,
    may_overlap,
    owners_that_differ,
    ranges,
)
from gpulife.analysis.objects.forecast import Forecast
from gpulife.backends.numpy.backend import NumpyPlane
from gpulife.cells.bitmap import Numbers, distinct_rows
from gpulife.cells.tiles import Tiles
from gpulife.rules.rule import Rule, require_two_states

_PAIRS_AT_A_TIME = 1 << 12  # each may become dozens of scenes to step
_FARTHEST_IN_64_BITS = 1 << 32  # it is multiplied by two periods
_NO_END = np.iinfo(np.int64).max
_FASTEST_APPROACH = 2  # cells a generation


class Encounters(NamedTuple):
    """The generations, counted from the forecast's, in which ships are near other bodies.

    Those of far bodies are Python's own integers.
    """

    ship: Numbers
    other: Numbers
    first: Numbers
    last: Numbers
    is_convoy: Flags  # they keep the same distance for ever, so `last` means nothing

    def where(self, which: Flags) -> "Encounters":
        return Encounters._make(each[which] for each in self)


def encounters(forecast: Forecast, since: Numbers | None = None) -> Iterator[Encounters]:
    """Yield each ship with all that it may come near. All of one ship's encounters come together.

    They are those from now on or, given a negative generation for each owner, those from then until now.
    """
    kinds, corner = forecast.kinds, forecast.corner
    if np.abs(corner).max(initial=0) > _FARTHEST_IN_64_BITS:
        corner = corner.astype(object)
    for velocity in np.unique(kinds.velocity[forecast.kind[forecast.is_ship]]).tolist():
        for ship, other in _in_the_way(forecast, corner, velocity, since):
            ship, other = ship[ship != other], other[ship != other]
            yield _times_near(forecast, corner, ship, other, since)


def _in_the_way(
    forecast: Forecast, corner: Numbers, velocity: int, since: Numbers | None
) -> Iterator[tuple[Numbers, Numbers]]:
    """Yield the pairs of a ship of this velocity and a body in the straight lane that it sweeps out."""
    kinds, owner = forecast.kinds, forecast.owner
    count, velocities = len(kinds.velocities), kinds.velocity[forecast.kind]
    (dx, dy, period), headings = kinds.velocities[velocity].tolist(), []
    for other_dx, other_dy, other_period in kinds.velocities.tolist():
        x, y = dx * other_period - other_dx * period, dy * other_period - other_dy * period
        headings.append((x // unit, y // unit) if (unit := math.gcd(x, y)) else (1, 0))

    def turned(body: Numbers, seen_from: Numbers, margin: int) -> Rectangles:
        """Return boxes in coordinates along the heading and across it, in which a unit is about a cell."""
        (x, y), kind = np.array(headings)[seen_from].T, forecast.kind[body]
        low = corner[body] + kinds.low[kind] // kinds.period[kind, None] - margin
        high = corner[body] - -kinds.high[kind] // kinds.period[kind, None] + margin

        def furthest(u: Numbers, v: Numbers) -> Numbers:
            reach = np.maximum(u * low[:, 0], u * high[:, 0]) + np.maximum(v * low[:, 1], v * high[:, 1])
            return np.asarray(-(-reach // (abs(x) + abs(y))), np.int64)

        starts = np.stack((-furthest(-x, -y), -furthest(-y, x)), axis=1)
        ends = np.stack((furthest(x, y), furthest(y, -x)), axis=1)
        return Rectangles(body, owner[body] * count + seen_from, starts, ends)

    ships = np.flatnonzero(velocities == velocity)
    others = np.flatnonzero(np.isin(owner, owner[ships]))
    seen_from = np.tile(np.arange(count), len(ships))
    lanes, moves = turned(ships.repeat(count), seen_from, INFLUENCE), seen_from != velocity
    if since is None:
        lanes.high[moves, 0] = _NO_END
    else:
        lanes.low[moves, 0] += _FASTEST_APPROACH * since[owner[lanes.item[moves]]]
    return may_overlap(lanes, turned(others, velocities[others], 0), _PAIRS_AT_A_TIME)


def _times_near(
    forecast: Forecast, corner: Numbers, ship: Numbers, other: Numbers, since: Numbers | None
) -> Encounters:
    kinds, a, b = forecast.kinds, forecast.kind[ship], forecast.kind[other]
    # Lengths are multiplied by both periods. The ship must have gained from `least` to `most` on the other.
    period_a, period_b = kinds.period[a, None], kinds.period[b, None]
    offset = corner[other] - corner[ship]
    speed = kinds.displacement[a] * period_b - kinds.displacement[b] * period_a
    least = (offset - INFLUENCE) * period_a * period_b + kinds.low[b] * period_a - kinds.high[a] * period_b
    most = (offset + INFLUENCE) * period_a * period_b + kinds.high[b] * period_a - kinds.low[a] * period_b
    is_level = speed == 0
    is_in_reach = (~is_level | (least <= 0) & (most >= 0)).all(axis=1)
    least, most = np.where(speed < 0, -most, least), np.where(speed < 0, -least, most)
    pace = abs(speed) + is_level
    # Along an axis on which they keep level, the other axis decides.
    begins, ends = (np.where(is_level, each[:, ::-1], each) for each in (-(-least // pace), most // pace))
    first, last, is_convoy = begins.max(axis=1), ends.min(axis=1), is_level.all(axis=1)
    earliest = 0 if since is None else since[forecast.owner[ship]]
    first = np.where(is_convoy, earliest, np.maximum(first, earliest))
    last = last if since is None else np.where(is_convoy, -1, np.minimum(last, -1))
    return Encounters(ship, other, first, last, is_convoy).where(is_in_reach & (first <= last))


def disturbances(forecast: Forecast, found: Encounters, rule: Rule, start: int) -> Links:
    """Return the owners and ages at which the forecast breaks the rule. Age 0 is generation `start`."""
    if not len(found.ship):
        return forecast.owner[:0], forecast.age[:0]
    encounter, offset = ranges(np.zeros_like(found.ship), (found.last - found.first + 1).astype(np.int64))
    times, time = np.unique(found.first[encounter] + offset, return_inverse=True)
    # A scene is a ship at one time, with all that is near it then.
    scenes, scene = distinct_rows(np.stack((found.ship[encounter], time), axis=1))
    ship, scene = scenes[:, 0], np.concatenate((np.arange(len(scenes)), scene))
    age = forecast.age[ship] + times[scenes[:, 1]]
    bodies = forecast.where(np.append(ship, found.other[encounter]))
    # Each scene is moved to age 0 and to the origin, since its own time and place may not fit 64 bits.
    kinds, elapsed = bodies.kinds, age[scene] - bodies.age
    laps, phase = elapsed // kinds.period[bodies.kind], (elapsed % kinds.period[bodies.kind]).astype(np.int64)
    corner = bodies.corner + laps[:, None] * kinds.displacement[bodies.kind]
    bodies = Forecast(kinds, bodies.kind, scene, (corner - corner[scene]).astype(np.int64), -phase)
    is_broken, layout = np.zeros(len(scenes), bool), SideBySide(len(scenes))
    for parity in range(rule.period):
        some, plane = bodies.where(age[scene] % rule.period == parity), NumpyPlane(require_two_states(rule))
        plane.clear(generation=start + parity)
        plane.add(tiles_of_cells(some.cells_at(np.zeros_like(some.age))))
        plane.step(1)
        after = layout.cells(Tiles.joined(plane.tiles()))
        is_broken |= owners_that_differ(after, some.cells_at(np.ones_like(some.age)), layout.count)
    return forecast.owner[ship[is_broken]], age[is_broken]
