"""Say what a pattern is: a still life, an oscillator, a spaceship, a gun, a puffer, or what it comes to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Literal

from gpulife.analysis.cycles import Cycle
from gpulife.analysis.growth import Growth, linear_growth
from gpulife.analysis.objects.common_names import COMMON_NAMES
from gpulife.analysis.objects.tally import abridged_census
from gpulife.analysis.phases import apgcode_on, figures_of
from gpulife.analysis.stability import StabilitySearch
from gpulife.analysis.wide_objects import census_of_world
from gpulife.cells.bitmap import Numbers
from gpulife.errors import shorten
from gpulife.formats.catalogue import name_of
from gpulife.rules.rule import LIFE
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Snapshot

Kind = Literal[
    "still life", "oscillator", "spaceship", "gun", "puffer", "settles", "dies", "grows", "unknown"
]

_EARLY_GENERATIONS, _MOST_EARLY_CELLS = 64, 100
_FIRST_TRY, _LONGEST_WATCH = 240, 1 << 15  # for a proof of growth
# Growth is inferred from the factors by which the peak population rises as the age doubles.
_STEADY, _FASTER_THAN_LINEAR = 1.25, 2.2
# A methuselah can rise so too, but only while it is younger and smaller than this.
_OLDEST_METHUSELAH, _LARGEST_METHUSELAH = 60_000, 10_000
_FEWEST_CELLS_TO_STOP, _AREA_PER_CELL = 100_000, 30


@dataclass(frozen=True, kw_only=True)
class Identification:
    """What a pattern is on the infinite plane. An attribute that does not apply is None.

    Attributes:
        kind: "still life", "oscillator", "spaceship", "gun", "puffer", "settles", "dies", "grows" or
            "unknown".
        inferred: Whether a gun, a puffer or growth was seen but not proved to last. All else is exact.
        rule: The rule that it ran under.
        period: The least period of the pattern, of a gun's or puffer's engine, or of what it settles into.
        displacement: How far the pattern moves in a period, east and south. It is None if ships escape.
        speed: The displacement and period as people write them, such as "c/4 diagonal", if it moves.
        apgcode: The apgcode of the whole pattern, if it repeats itself and is not too large.
        name: Its common name, if it has one that is known.
        stable_at: The generation at which it settles or dies, counted from the pattern as given.
        heat: The mean number of cells that change in a generation.
        volatility: Among the cells that are ever alive, the share that change state.
        min_population, max_population: The extremes over a period, if the pattern repeats itself.
        final_population, census: The number of cells at `stable_at`, and the count of each apgcode there.
    """

    kind: Kind
    inferred: bool = False
    rule: str
    period: int | None = None
    displacement: tuple[int, int] | None = None
    speed: str | None = None
    apgcode: str | None = None
    name: str | None = None
    stable_at: int | None = None
    heat: float | None = None
    volatility: float | None = None
    min_population: int | None = None
    max_population: int | None = None
    final_population: int | None = None
    census: dict[str, int] | None = None

    def __repr__(self) -> str:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        shown = (
            f"{key}={abridged_census(value) if key == 'census' else repr(value)}"
            for key, value in values.items()
            if value is not None and value is not False
        )
        return f"Identification({', '.join(shown)})"


class _Grows(Exception):
    """It ends the search for stability, and carries the Growth that was found."""


def identify(universe: PlaneUniverse, limit: int, check: Callable[[], None] = lambda: None) -> Identification:
    """Identify all the cells of a plane, which is stepped by up to `limit` generations and a period.

    `check` is called now and then, and may raise an exception to give up.
    """
    start, watch = universe.generation, _GrowthWatch(universe, limit, check)
    result = Identification(kind="unknown", rule=str(universe.rule))
    result = replace(result, name=name_of(universe.to_pattern(), universe.rule))
    try:
        cycle = _early_cycle(universe, limit) or StabilitySearch(universe, limit).run(watch.step)
    except _Grows as grows:
        result = _growing(result, grows.args[0])
    else:
        if cycle:
            result = _settled(result, universe, cycle._replace(stable_at=cycle.stable_at - start))
        elif watch.seems_to_grow():
            result = _growing(result, Growth("grows"))
    if result.period and result.displacement and any(result.displacement):
        return replace(result, speed=speed_in_words(result.period, result.displacement))
    return result


def _early_cycle(universe: PlaneUniverse, limit: int) -> Cycle | None:
    """Compare a small pattern's first generations, which beats a search. If one repeats, go there."""
    start, seen = universe.snapshot(), dict[tuple[bytes, int], tuple[Snapshot, Numbers]]()
    for age in range(min(limit, _EARLY_GENERATIONS) + 1):
        universe.step(start.generation + age - universe.generation)
        if not universe.fits_in_tiles() or (tiles := universe.tiles()).population() > _MOST_EARLY_CELLS:
            break
        now, cells = Snapshot(universe.generation, tiles), tiles.listed()
        key = (cells - cells[:1]).tobytes(), age % universe.rule.period
        first, before = seen.setdefault(key, (now, cells))
        if first is not now:
            universe.restore(first)
            dx, dy = (cells[0] - before[0]).tolist() if len(cells) else (0, 0)
            return Cycle(first.generation, now.generation - first.generation, (dx, dy))
    if universe.generation > start.generation:
        universe.restore(start)
    return None


def _growing(result: Identification, growth: Growth) -> Identification:
    kind, period, displacement, is_proved = growth
    return replace(result, kind=kind, period=period, displacement=displacement, inferred=not is_proved)


def _settled(result: Identification, universe: PlaneUniverse, cycle: Cycle) -> Identification:
    (stable_at, period, displacement), population = cycle, universe.population()
    if not population:
        return replace(result, kind="dies", stable_at=stable_at, final_population=0, census={})
    result = replace(result, stable_at=stable_at, period=period, displacement=displacement)
    if stable_at or displacement is None:
        census = census_of_world(universe, period) if universe.fits_in_tiles() else None
        return replace(result, kind="settles", final_population=population, census=census)
    figures = figures_of(universe, period, displacement)
    code = apgcode_on(universe, period, displacement)
    name = COMMON_NAMES.get(code or "") if universe.rule == LIFE else None
    kind: Kind = "spaceship" if any(displacement) else "still life" if period == 1 else "oscillator"
    return replace(result, kind=kind, apgcode=code, name=name or result.name, **figures._asdict())


def speed_in_words(period: int, displacement: tuple[int, int]) -> str:
    """Return a speed in lowest terms, as in "2c/5 orthogonal", "c/4 diagonal" or "(2,1)c/6 oblique"."""
    unit = math.gcd(period, *displacement)
    across, along = sorted(abs(each) // unit for each in displacement)
    time = f"/{period // unit}" * (period > unit)
    if 0 < across < along:
        return f"({along},{across})c{time} oblique"
    return f"{along if along > 1 else ''}c{time} {'diagonal' if across else 'orthogonal'}"


def kind_in_words(result: Identification, limit: int) -> str:
    if result.kind == "unknown":
        return f"unknown: it has neither settled nor grown steadily by generation {limit:,}"
    if result.kind == "dies":
        return f"dies at generation {result.stable_at:,}"
    if result.kind == "settles":
        ships = ", and ships that escape" * (result.displacement is None)
        return f"settles at generation {result.stable_at:,}, with {result.final_population:,} cells{ships}"
    if result.inferred:
        return f"{result.kind} (inferred from the run so far, not proved)"
    return "grows for ever, at a steady rate" if result.kind == "grows" else result.kind


def in_a_sentence(result: Identification, limit: int) -> str:
    period = result.period and result.kind not in ("still life", "settles") and f"period {result.period:,}"
    facts = kind_in_words(result, limit), period, result.speed, result.apgcode and shorten(result.apgcode, 40)
    words = ", ".join(str(each) for each in facts if each)
    return f"{result.name}: {words}" if result.name else words[0].upper() + words[1:]


class _GrowthWatch:
    """It steps a universe for the search for stability, and tries a proof of growth as the age doubles."""

    def __init__(self, universe: PlaneUniverse, limit: int, check: Callable[[], None]) -> None:
        self._universe, self._start, self._limit = universe, universe.generation, limit
        self._populations = {0: universe.population()}  # by age
        self._mean_areas = [0.0, 0.0]  # of the awake tiles, up to each try
        self._next_try, self._check = _FIRST_TRY, check

    def step(self, generations: int) -> None:
        universe = self._universe
        self._check()
        universe.step_pausing(generations, self._check)
        age = universe.generation - self._start
        self._populations[age] = universe.population()
        if age < self._next_try:
            return
        self._next_try = 2 * age
        self._mean_areas.append(universe.updates / age)
        if self._is_exploding():  # it could take hours to reach the limit
            raise _Grows(Growth("grows"))
        last = self._start + self._limit
        if self._rises()[0] > 1 and (growth := linear_growth(universe, min(age, _LONGEST_WATCH), last)):
            raise _Grows(growth)

    def seems_to_grow(self) -> bool:
        is_no_methuselah = self._limit >= _OLDEST_METHUSELAH or self._surplus() > _LARGEST_METHUSELAH
        # Two doublings are taken together, since a replicator's peaks are brief and can be missed.
        rises = pairwise(self._rises(above=self._populations[0]))
        return is_no_methuselah and all(later * earlier >= _STEADY**2 for later, earlier in rises)

    def _is_exploding(self) -> bool:
        """Tell whether it is large and growing faster than linearly. The area shows what counts miss."""
        cells, (latest, earlier, _) = max(self._limit, _FEWEST_CELLS_TO_STOP), self._rises()
        if self._surplus() > cells and latest * earlier >= _FASTER_THAN_LINEAR**2:
            return min(latest, earlier) >= _STEADY
        first, second, third = self._mean_areas[-3:]
        return (
            third > _AREA_PER_CELL * cells
            and 0 < _FASTER_THAN_LINEAR * first < second < third / _FASTER_THAN_LINEAR
        )

    def _surplus(self) -> int:
        return max(self._populations.values()) - 2 * self._populations[0]

    def _rises(self, above: int = 0) -> list[float]:
        """Return the factors by which the peak population rose in the last doublings, the latest first."""
        now, populations = max(self._populations), self._populations.items()
        peaks = [max(count for age, count in populations if age <= now >> n) - above for n in range(4)]
        return [later / max(earlier, 1) for later, earlier in pairwise(peaks)]
