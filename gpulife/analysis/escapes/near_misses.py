"""Whether ships and what they come near really do affect one another."""

import numpy as np

from gpulife.analysis.escapes.side_by_side import SideBySide, tiles_of_cells
from gpulife.analysis.objects.forecast import Encounters, Forecast
from gpulife.analysis.objects.scatter import Links, owners_that_differ, ranges
from gpulife.engines.plane.oracle import NumpyPlane
from gpulife.integers import distinct_rows
from gpulife.rules.rule import Rule
from gpulife.tiles import Tiles


def disturbances(forecast: Forecast, found: list[Encounters], rule: Rule, start: int) -> Links:
    """The owners and ages at which the forecast breaks the rule. Age 0 is generation `start`."""
    if not sum(len(each.ship) for each in found):
        return forecast.owner[:0], forecast.age[:0]
    ship, other, begins, ends = Encounters(*map(np.concatenate, zip(*found, strict=True)))
    earliest, latest = np.ceil(begins).astype(np.int64), np.floor(ends).astype(np.int64)
    encounter, age = ranges(forecast.age[ship] + earliest, latest - earliest + 1)
    # A scene is a ship at one age, with all that is near it then.
    scenes, scene = distinct_rows(np.stack((ship[encounter], age), axis=1))
    (ship, age), scene = scenes.T, np.concatenate((np.arange(len(scenes)), scene))
    cast = forecast.where(np.concatenate((ship, other[encounter])))
    laps = (age - forecast.age[ship]) // forecast.kinds.period[forecast.kind[ship]]
    middle = forecast.corner[ship] + laps[:, None] * forecast.kinds.displacement[forecast.kind[ship]]
    cast = Forecast(cast.kinds, cast.kind, scene, cast.corner - middle[scene], cast.age)
    is_broken, layout = np.zeros(len(scenes), bool), SideBySide(len(scenes))
    for parity in range(len(rule.phases)):
        some, plane = cast.where(age[scene] % len(rule.phases) == parity), NumpyPlane(rule)
        plane.add(tiles_of_cells(some.cells_at(age[some.owner])))
        plane.step(1, odd=(start + parity) % 2 == 1)
        after = layout.cells(Tiles.joined(plane.tiles()))
        is_broken |= owners_that_differ(after, some.cells_at(age[some.owner] + 1), layout.count)
    return forecast.owner[ship[is_broken]], age[is_broken]
