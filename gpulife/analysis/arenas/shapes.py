"""The shapes that arenas may count by themselves, learnt from the exact census as a search goes on.

Arenas do not note where they found a shape. So one is taught only when its objects have all their samples.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.objects.bodies import Body, Conditions, Shape, body_of, trimmed
from gpulife.analysis.objects.census import LONGEST_LIKELY_SHIP
from gpulife.analysis.objects.forecast import Kinds
from gpulife.analysis.objects.identifying import are_quiet, codes_in, symmetries, views
from gpulife.analysis.objects.tally import SAMPLES, Find, Tally
from gpulife.backends.arenas import (
    APART,
    LARGEST_CLUSTER,
    LOOK,
    MOST_SHAPES,
    PHASE,
    SLOT,
    SLOT_BITS,
    TILE,
    Shapes,
    key_of,
)
from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.geometry import ceil_div
from gpulife.formats.apgcode import decode
from gpulife.rules.rule import TwoStateRule

_SPEED_UNIT = LONGEST_LIKELY_SHIP**2  # two different speeds are at least one of these apart


class KnownShapes:
    def __init__(self, rule: TwoStateRule) -> None:
        self._conditions = Conditions(rule, 0, LONGEST_LIKELY_SHIP)
        self._samples: Counter[str] = Counter()
        self._known: set[Shape] = set()
        self._codes: list[tuple[str, ...]] = []
        self._slots, self._phases = np.zeros(1 << SLOT_BITS, SLOT), np.zeros(0, PHASE)

    def table(self) -> Shapes:
        """Return a copy, so that more can be learnt while it is in use."""
        return Shapes(len(self._codes), self._slots.view(np.uint8).copy().view(SLOT), self._phases)

    def tally(self, counts: Numbers) -> Tally:
        numbers: Counter[str] = Counter()
        for codes, count in compress(zip(self._codes, counts.tolist(), strict=False), counts):
            for code in codes:
                numbers[code] += count
        return {code: Find(number, ()) for code, number in numbers.items()}

    def learn(self, tally: Tally, clusters: Iterable[Shape] = ()) -> None:
        """Learn from soups that no earlier tally had, and from the clusters that those left."""
        for code, find in tally.items():
            before = self._samples[code]
            self._samples[code] += len(find.first_owners)
            if code.startswith("xq") and before < SAMPLES <= self._samples[code]:
                self._learn_ship(code)
        for shape in clusters:
            if shape not in self._known and max(shape[:2]) <= LARGEST_CLUSTER:
                codes = codes_in(shape, self._conditions)
                if are_quiet(codes) and all(
                    self._samples[code] >= SAMPLES and code[1] != "q" for code in codes
                ):
                    number = self._number_for(codes)
                    for turned in self._turned(shape.cells):
                        self._enter(turned, number, -1)

    def _turned(self, cells: Cells) -> list[Shape]:
        """Return the different ways to turn and mirror some cells that make no difference to the rule."""
        allowed = compress(views(cells), symmetries(self._conditions.rule))
        return list(dict.fromkeys(trimmed(view).shape for view in allowed))

    def _number_for(self, codes: tuple[str, ...]) -> int:
        self._codes.append(codes)
        return len(self._codes) - 1

    def _enter(self, shape: Shape, number: int, phase: int) -> None:
        if len(self._known) < MOST_SHAPES:
            key, keys = key_of(shape.cells), self._slots["key"]
            index = key >> 64 - SLOT_BITS
            while keys[index]:
                index = (index + 1) % len(keys)
            self._slots[index] = key, number, phase
        self._known.add(shape)

    def _learn_ship(self, code: str) -> None:
        pattern, rule = decode(code), self._conditions.rule
        if max(pattern.width, pattern.height) > TILE:
            return
        for shape in self._turned(pattern.to_numpy()):
            if shape in self._known or not (body := body_of(shape, self._conditions)):
                continue
            if (phases := _phases_of(body, len(self._codes))) is not None:
                number, first = self._number_for((code,)), len(self._phases)
                self._phases = np.concatenate((self._phases, phases))
                for index in range(0, body.period, rule.period):
                    self._enter(body.phases[index].shape, number, first + index)


def _phases_of(body: Body, shape_number: int) -> NDArray[Any] | None:
    """Return None for a ship that does not fit a tile."""
    phases, kinds, period = np.zeros(body.period, PHASE), Kinds([body]), body.period
    displacement, ages = np.array(body.displacement), np.arange(period)
    phases["period"], phases["number"], phases["shape"] = period, ages, shape_number
    phases["population"], phases["displacement"] = kinds.population, displacement
    phases["speed"] = displacement * _SPEED_UNIT // period
    phases["corner"] = [phase[1:] for phase in body.phases]
    drift = ages[:, None] * displacement - phases["corner"] * period
    low, high = (kinds.low + drift) // period, -(-(kinds.high + drift) // period)
    if (high - low).max() >= TILE:
        return None
    for phase, (shape, _, _) in zip(phases, body.phases, strict=True):
        phase["height"] = shape.height
        phase["rows"][: shape.height] = shape.cells @ (1 << np.arange(shape.width))
    phases["envelope"] = np.hstack((low, high))
    # Whatever is in the arena spreads by at most a cell in a generation.
    travel = np.array([ceil_div(abs(way) * LOOK, period) for way in body.displacement])
    margin = LOOK + APART - 1
    phases["reach"] = np.hstack(
        (low - travel * (displacement < 0) - margin, high + travel * (displacement > 0) + margin)
    )
    return phases
