"""Whether ships and what they come near really do affect one another."""

import numpy as np

from gpulife.analysis.escapes.encounters import Encounters
from gpulife.analysis.escapes.side_by_side import SideBySide, tiles_of_cells
from gpulife.analysis.objects.forecast import Forecast
from gpulife.analysis.objects.scatter import Links, owners_that_differ, ranges
from gpulife.engines.plane.oracle import NumpyPlane
from gpulife.integers import distinct_rows
from gpulife.rules.rule import Rule
from gpulife.tiles import Tiles


def disturbances(forecast: Forecast, found: Encounters, rule: Rule, start: int) -> Links:
    """Return the owners and ages at which the forecast breaks the rule. Age 0 is generation `start`."""
    if not len(found.ship):
        return forecast.owner[:0], forecast.age[:0]
    encounter, offset = ranges(np.zeros_like(found.ship), (found.last - found.first + 1).astype(np.int64))
    times, time = np.unique(found.first[encounter] + offset, return_inverse=True)
    # A scene is a ship at one time, with all that is near it then.
    scenes, scene = distinct_rows(np.stack((found.ship[encounter], time), axis=1))
    ship, scene = scenes[:, 0], np.concatenate((np.arange(len(scenes)), scene))
    age, cast = (
        forecast.age[ship] + times[scenes[:, 1]],
        forecast.where(np.append(ship, found.other[encounter])),
    )
    # Each scene is moved to age 0 and to the origin, since its own time and place may not fit 64 bits.
    kinds, elapsed = cast.kinds, age[scene] - cast.age
    laps, phase = elapsed // kinds.period[cast.kind], (elapsed % kinds.period[cast.kind]).astype(np.int64)
    corner = cast.corner + laps[:, None] * kinds.displacement[cast.kind]
    cast = Forecast(kinds, cast.kind, scene, (corner - corner[scene]).astype(np.int64), -phase)
    is_broken, layout = np.zeros(len(scenes), bool), SideBySide(len(scenes))
    for parity in range(len(rule.phases)):
        some, plane = cast.where(age[scene] % len(rule.phases) == parity), NumpyPlane(rule)
        plane.add(tiles_of_cells(some.cells_at(np.zeros_like(some.age))))
        plane.step(1, odd=(start + parity) % 2 == 1)
        after = layout.cells(Tiles.joined(plane.tiles()))
        is_broken |= owners_that_differ(after, some.cells_at(np.ones_like(some.age)), layout.count)
    return forecast.owner[ship[is_broken]], age[is_broken]
