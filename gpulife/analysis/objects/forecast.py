"""Where bodies would be at any generation if nothing ever disturbed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulife.analysis.objects.bodies import Body, Conditions, body_of
from gpulife.analysis.objects.cell_list import CellList, Flags, ranges
from gpulife.analysis.objects.clusters import Clusters
from gpulife.cells.bitmap import Numbers, distinct_rows
from gpulife.system.forks import cached_property


class Kinds:
    """The properties of some bodies, as arrays. Pairs of numbers are x and y."""

    def __init__(self, bodies: Sequence[Body]) -> None:
        self.bodies = bodies
        self.period = np.array([body.period for body in bodies], np.int64)
        self.displacement = np.array([body.displacement for body in bodies], np.int64).reshape(-1, 2)
        # The different velocities, each as x, y and a period in lowest terms, and which each body has.
        motions = np.column_stack((self.displacement, self.period))
        self.velocities, self.velocity = distinct_rows(motions // np.gcd.reduce(motions, axis=1)[:, None])
        self.first_phase = np.cumsum(self.period) - self.period
        phases = [places for body in bodies for places in body.places]
        self.population = np.array(list(map(len, phases)), np.int64)
        self.first_cell = np.cumsum(self.population) - self.population
        self.places = np.concatenate([np.empty((0, 2), np.int64), *phases])
        # A box that moves at the body's velocity and always holds it, in cells times the period.
        kind, age = ranges(np.zeros_like(self.period), self.period)
        kind, age = kind.repeat(self.population), age.repeat(self.population)
        drifted = self.places * self.period[kind, None] - self.displacement[kind] * age[:, None]
        self.low, self.high = (
            end.reduceat(drifted, self.first_cell[self.first_phase]) for end in (np.minimum, np.maximum)
        )


@dataclass(frozen=True, eq=False)
class Forecast:
    """Bodies with their positions. All of one owner's were seen at the same age."""

    kinds: Kinds
    kind: Numbers
    owner: Numbers
    corner: Numbers
    age: Numbers

    def where(self, which: Any) -> "Forecast":
        return Forecast(self.kinds, self.kind[which], self.owner[which], self.corner[which], self.age[which])

    @classmethod
    def of(cls, clusters: Clusters, is_kept: Flags, conditions: Conditions, age: int) -> "Forecast":
        """Make a forecast from the clusters that are kept, which must all be bodies."""
        used, kind = np.unique(clusters.kind[is_kept], return_inverse=True)
        bodies = [body for each in used.tolist() if (body := body_of(clusters.shapes[each], conditions))]
        corner = np.stack((clusters.x[is_kept], clusters.y[is_kept]), axis=1)
        return cls(Kinds(bodies), kind, clusters.owner[is_kept], corner, np.full(len(kind), age))

    @classmethod
    def joined(cls, parts: Sequence["Forecast"]) -> "Forecast":
        bodies = list(dict.fromkeys(body for part in parts for body in part.kinds.bodies))
        numbers = {body: number for number, body in enumerate(bodies)}
        kind = [np.array([numbers[b] for b in part.kinds.bodies], np.int64)[part.kind] for part in parts]
        others = zip(*((part.owner, part.corner, part.age) for part in parts), strict=True)
        return cls(Kinds(bodies), np.concatenate(kind), *map(np.concatenate, others))

    @cached_property
    def is_ship(self) -> Flags:
        return np.asarray(self.kinds.displacement.any(axis=1))[self.kind]

    def _laps_and_phases(self, ages: Numbers) -> tuple[Numbers, Numbers]:
        laps, phase = np.divmod(ages - self.age, self.kinds.period[self.kind])
        return laps, self.kinds.first_phase[self.kind] + phase

    def populations_at(self, ages: Numbers) -> Numbers:
        """Return each owner's population, given an age for each owner."""
        populations = np.zeros_like(ages)
        np.add.at(populations, self.owner, self.kinds.population[self._laps_and_phases(ages[self.owner])[1]])
        return populations

    def cells_at(self, ages: Numbers) -> CellList:
        """Return the cells, given an age for each body."""
        kinds, (laps, phase) = self.kinds, self._laps_and_phases(ages)
        body, cell = ranges(kinds.first_cell[phase], kinds.population[phase])
        corner = self.corner + laps[:, None] * kinds.displacement[self.kind]
        x, y = (corner[:, axis][body] + kinds.places[:, axis][cell] for axis in (0, 1))
        return CellList(self.owner[body], x, y)

    def footprints(self, flight: int = 0) -> tuple[Numbers, CellList]:
        """Return the body of every cell of every phase, and the cells. Ships fly so long either way."""
        extra = flight * self.is_ship
        body, age = ranges(self.age - extra, self.kinds.period[self.kind] + 2 * extra)
        phases = self.where(body)
        cells = Forecast(self.kinds, phases.kind, body, phases.corner, phases.age).cells_at(age)
        return cells.owner, cells._replace(owner=self.owner[cells.owner])
