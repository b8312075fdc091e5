"""Where bodies would be at any generation if nothing ever disturbed them, and when they would come near."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.objects.bodies import Body, Setting, body_of
from gpulife.analysis.objects.clusters import Clusters
from gpulife.analysis.objects.scatter import INFLUENCE, Flags, Scatter, pairs_of_one_owner, ranges
from gpulife.integers import Numbers

Reals = NDArray[np.float64]

_SLACK = 1e-3  # far more than rounding can take from a distance


class Kinds:
    """Some bodies, as arrays. Pairs of numbers are x and y."""

    def __init__(self, bodies: Sequence[Body]) -> None:
        self.bodies = bodies
        self.period = np.array([body.period for body in bodies], np.int64)
        self.displacement = np.array([body.displacement for body in bodies], np.int64).reshape(-1, 2)
        self.velocity = self.displacement / self.period[:, None]
        self.first_phase = np.cumsum(self.period) - self.period
        phases = [places for body in bodies for places in body.places]
        self.population = np.array(list(map(len, phases)), np.int64)
        self.first_cell = np.cumsum(self.population) - self.population
        self.places = np.concatenate([np.empty((0, 2), np.int64), *phases])
        # A box that moves at the body's velocity and always holds it.
        kind, age = ranges(np.zeros_like(self.period), self.period)
        drifted = self.places - np.repeat(self.velocity[kind] * age[:, None], self.population, axis=0)
        self.low, self.high = (
            end.reduceat(drifted, self.first_cell[self.first_phase]) for end in (np.minimum, np.maximum)
        )


class _Boxes(NamedTuple):
    corner: Numbers
    low: Reals
    high: Reals
    velocity: Reals

    def where(self, which: Numbers) -> "_Boxes":
        return _Boxes(self.corner[which], self.low[which], self.high[which], self.velocity[which])


class Encounters(NamedTuple):
    ship: Numbers
    other: Numbers
    first: Reals  # the generations between which they may be near, counted from the forecast's
    last: Reals


@dataclass(frozen=True, eq=False)
class Forecast:
    """An entry for each body. Those of one owner were all seen at the same age."""

    kinds: Kinds
    kind: Numbers
    owner: Numbers
    corner: Numbers
    age: Numbers

    def where(self, which: Any) -> "Forecast":
        return Forecast(self.kinds, self.kind[which], self.owner[which], self.corner[which], self.age[which])

    @classmethod
    def of(cls, clusters: Clusters, is_kept: Flags, setting: Setting, age: int) -> "Forecast":
        """Those that are kept must be bodies."""
        used, kind = np.unique(clusters.kind[is_kept], return_inverse=True)
        bodies = [body for each in used.tolist() if (body := body_of(clusters.shapes[each], setting))]
        corner = np.stack((clusters.x[is_kept], clusters.y[is_kept]), axis=1)
        return cls(Kinds(bodies), kind, clusters.owner[is_kept], corner, np.full(len(kind), age))

    @classmethod
    def joined(cls, parts: Sequence["Forecast"]) -> "Forecast":
        bodies = list(dict.fromkeys(body for part in parts for body in part.kinds.bodies))
        numbers = {body: number for number, body in enumerate(bodies)}
        kind = [
            np.array([numbers[body] for body in part.kinds.bodies], np.int64)[part.kind] for part in parts
        ]
        others = zip(*((part.owner, part.corner, part.age) for part in parts), strict=True)
        return cls(Kinds(bodies), np.concatenate(kind), *map(np.concatenate, others))

    @cached_property
    def is_ship(self) -> Flags:
        return np.asarray(self.kinds.displacement.any(axis=1))[self.kind]

    def _laps_and_phases(self, ages: Numbers) -> tuple[Numbers, Numbers]:
        laps, phase = np.divmod(ages - self.age, self.kinds.period[self.kind])
        return laps, self.kinds.first_phase[self.kind] + phase

    def populations_at(self, ages: Numbers) -> Numbers:
        """At an age for each owner."""
        populations = np.zeros_like(ages)
        np.add.at(populations, self.owner, self.kinds.population[self._laps_and_phases(ages[self.owner])[1]])
        return populations

    def cells_at(self, ages: Numbers) -> Scatter:
        """At an age for each body."""
        kinds, (laps, phase) = self.kinds, self._laps_and_phases(ages)
        body, cell = ranges(kinds.first_cell[phase], kinds.population[phase])
        corner = self.corner + laps[:, None] * kinds.displacement[self.kind]
        x, y = (corner[:, axis][body] + kinds.places[:, axis][cell] for axis in (0, 1))
        return Scatter(self.owner[body], x, y)

    def footprints(self, flight: int = 0) -> tuple[Numbers, Scatter]:
        """Every cell of every phase, and whose it is. Ships are followed for so long either way."""
        body, age = ranges(
            self.age - flight * self.is_ship, self.kinds.period[self.kind] + 2 * flight * self.is_ship
        )
        phases = self.where(body)
        cells = Forecast(self.kinds, phases.kind, body, phases.corner, phases.age).cells_at(age)
        return cells.owner, cells._replace(owner=self.owner[cells.owner])

    def encounters(self, first: Reals, last: Reals) -> Iterator[Encounters]:
        """Each ship with all that it may come near, between generations that are given for each owner."""
        kinds, ships, still = self.kinds, np.flatnonzero(self.is_ship), np.flatnonzero(~self.is_ship)
        boxes = _Boxes(self.corner, kinds.low[self.kind], kinds.high[self.kind], kinds.velocity[self.kind])

        def meeting(ship: Numbers, other: Numbers, others: _Boxes) -> Encounters:
            begins, ends = _times_near(boxes.where(ship), others.where(other))
            begins, ends = (
                np.maximum(begins, first[self.owner[ship]]),
                np.minimum(ends, last[self.owner[ship]]),
            )
            meets = np.flatnonzero(begins <= ends)
            return Encounters(ship[meets], other[meets], begins[meets], ends[meets])

        # Most ships have left the box around all that stands still, and need not be tried with each.
        at_home = meeting(
            ships, self.owner[ships], _hulls(boxes.where(still), self.owner[still], len(first))
        ).ship
        for these, those in ((ships, ships), (at_home, still)):
            for ship, other in pairs_of_one_owner(self.owner, these, those):
                yield meeting(ship[ship != other], other[ship != other], boxes)


def _hulls(boxes: _Boxes, owner: Numbers, count: int) -> _Boxes:
    corner, (low, high, velocity) = np.zeros((count, 2), np.int64), np.zeros((3, count, 2))
    corner[owner] = boxes.corner
    offsets = boxes.corner - corner[owner]
    for axis in (0, 1):
        np.minimum.at(low[:, axis], owner, (offsets + boxes.low)[:, axis])
        np.maximum.at(high[:, axis], owner, (offsets + boxes.high)[:, axis])
    rounding = 1e-12 * (high - low)  # of distances beyond 2^53
    return _Boxes(corner, low - rounding, high + rounding, velocity)


def _times_near(a: _Boxes, b: _Boxes) -> tuple[Reals, Reals]:
    offset, speed = b.corner - a.corner, a.velocity - b.velocity
    # How far a must have gained on b.
    least, most = (
        offset + b.low - a.high - (INFLUENCE + _SLACK),
        offset + b.high - a.low + (INFLUENCE + _SLACK),
    )
    with np.errstate(divide="ignore"):  # with no speed, they are near always or never
        one, other = least / speed, most / speed
    begins, ends = np.minimum(one, other), np.maximum(one, other)
    begins, ends = np.maximum(begins[:, 0], begins[:, 1]), np.minimum(ends[:, 0], ends[:, 1])
    return begins, np.where(begins == np.inf, -np.inf, ends)
