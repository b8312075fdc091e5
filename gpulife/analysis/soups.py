"""Many soups, each run until it settles, and the means over those of one density."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpulife.analysis.batching import BatchSize, SoupKind
from gpulife.analysis.objects.census import require_a_census
from gpulife.analysis.objects.tally import Tally, abridged_census, renumbered
from gpulife.analysis.runners import open_runner
from gpulife.backends.selection import Hardware
from gpulife.cells.soup import Soup, fresh_seed
from gpulife.cells.starts import Boards, Seeds, Starts
from gpulife.cells.topology import Plane, Tube
from gpulife.errors import InputError, generation_count, whole_number
from gpulife.rules.parsing import parse_rule
from gpulife.universes.recipe import resolve_topology

COLUMNS = {"seed": "u8", "density": "f8", "stable_at": "i8", "period": "i8", "population": "i8"}
_ROW_TYPE = list(COLUMNS.items())  # not a dtype, whose fields a caller could rename for good

_DEFAULT_GRID, _DEFAULT_ON_PLANE = (64, 64), (16, 16)
_MOST_SOUPS, _HIGHEST_LIMIT = 10**14, 10**18
_SEED_BITS = 48  # a spreadsheet keeps 15 digits


@dataclass(frozen=True, kw_only=True, eq=False)
class Soups:
    """What became of some soups.

    Attributes:
        rows: A structured array of `seed`, `density`, `stable_at`, `period` and `population`. A soup that
            reached the limit has a `stable_at` of -1, a period of 0, and its population there. For your own
            boards, `seed` is a board's index, and `density` the share of its cells that started alive.
        seed: The number from which the soups' seeds were made, or None for your own boards.
        census: How many of each apgcode the settled soups left, commonest first, if that was asked for.
        first_found: For each of those apgcodes, the index of the first row that has it.
    """

    rows: NDArray[Any]
    seed: int | None
    census: dict[str, int] | None
    first_found: dict[str, int] | None

    def __repr__(self) -> str:
        facts = [f"{len(self.rows):,} rows", f"seed {self.seed}", f"census {abridged_census(self.census)}"]
        return f"<Soups: {', '.join(compress(facts, (True, self.seed is not None, self.census)))}>"


class Batch(NamedTuple):
    rows: NDArray[Any]
    tally: Tally  # its owners are counted from the ensemble's first soup


class Ensemble:
    """The arguments are those of `soups`. They are checked, and the engine opened, before any soup is run."""

    def __init__(
        self,
        count: int,
        *,
        width: int | None,
        height: int | None,
        densities: list[float],
        seed: int | None,
        rule: str,
        edges: str | None,
        limit: int,
        census: bool,
        hardware: Hardware,
        boards: Boards | None = None,
    ) -> None:
        """With boards, the count and the size must be theirs, and the seed and density have no effect."""
        self._boards = boards
        self.count = whole_number("number of soups", count, 1, _MOST_SOUPS // max(1, len(densities)))
        self.limit = generation_count(limit, "limit", high=_HIGHEST_LIMIT)
        self.seed = fresh_seed() if seed is None else whole_number("seed", seed)
        # Scrambled, so that the ensembles of seeds 1 and 2 are not nearly the same soups.
        self._first_seed = Soup.of(0, self.seed).key >> 64 - _SEED_BITS
        for density in densities:
            Soup.of(density, 0)
        self.densities = [float(density) for density in densities]
        if not densities or len(set(self.densities)) < len(densities):
            raise InputError("Give at least one density, and none twice.")
        self.total, self.rule = self.count * len(densities), parse_rule(rule)
        if edges == Plane.edges and width is None and height is None:
            width, height = _DEFAULT_ON_PLANE
        self.topology = resolve_topology(width, height, edges, rule, default_size=_DEFAULT_GRID)
        if isinstance(self.topology, Tube):
            raise InputError(
                f"Soups cannot be run on a {self.topology.surface}: their ships fly apart along it for ever, "
                "and only on the plane is such a world proved to have settled. Give both sides a length."
            )
        if census:
            require_a_census(self.rule, self.topology)
        self.width, self.height = self.topology.soup_box[2:]
        self._runner = open_runner(
            SoupKind(self.topology, self.rule, self.limit, census, hardware, self.total)
        )
        self.hardware = self._runner.hardware

    def soup_at(self, place: int) -> tuple[int, float]:
        """Return the seed and density of the soup at that place in the ensemble."""
        return self._first_seed + place, self.densities[place // self.count]

    def _starts(self, place: int, count: int) -> tuple[Starts, ArrayLike, ArrayLike]:
        """Return so many soups from that place on, with their rows' `seed` and `density`."""
        if self._boards:
            boards = self._boards[place : place + count]
            return boards, np.arange(place, place + count), boards.densities()
        first_seed, density = self.soup_at(place)
        seeds = first_seed + np.arange(count, dtype=np.uint64)
        return Seeds(seeds, density), seeds, density

    def __iter__(self) -> Iterator[Batch]:
        """Yield the soups in order. A batch's size follows the clock, and has no effect on its rows."""
        place = 0
        while place < self.total:
            if place % self.count == 0:
                size = BatchSize(self._runner)
            rows = np.empty(min(size.soups, self.count - place % self.count), _ROW_TYPE)
            starts, rows["seed"], rows["density"] = self._starts(place, len(rows))
            with size.timing():
                rows["stable_at"], rows["period"], rows["population"], tally = self._runner.settle(starts)
            self.hardware = self._runner.hardware
            yield Batch(rows, renumbered(tally, range(place, place + len(rows))))
            place += len(rows)


@dataclass
class Mean:
    """Its sums are exact, so that batching has no effect on them."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, values: list[int]) -> None:
        self.count += len(values)
        self.total += sum(values)
        self.squares += sum(map(operator.mul, values, values))

    def with_error(self, unit: int = 1) -> tuple[float | None, float | None]:
        """Return the mean and its standard error, which needs two values."""
        scaled_variance = self.count * self.squares - self.total**2
        error = math.sqrt(scaled_variance / (self.count - 1)) / self.count / unit if self.count > 1 else None
        return self.total / self.count / unit if self.count else None, error


@dataclass
class Point:
    density: float
    lifetime: Mean = field(default_factory=Mean)  # of the soups that settled
    population: Mean = field(default_factory=Mean)  # of them all
    longest: dict[str, int] | None = None

    @property
    def unsettled(self) -> int:
        return self.population.count - self.lifetime.count

    def add(self, rows: NDArray[Any]) -> None:
        self.lifetime.add(rows["stable_at"][rows["period"] > 0].tolist())
        self.population.add(rows["population"].tolist())
        best = rows[rows["stable_at"].argmax()]
        if best["stable_at"] > (self.longest["stable_at"] if self.longest else -1):
            self.longest = {"seed": int(best["seed"]), "stable_at": int(best["stable_at"])}

    def as_json(self, area: int) -> dict[str, Any]:
        return {
            "density": self.density,
            "count": self.population.count,
            "unsettled": self.unsettled,
            **dict(zip(("lifetime", "lifetime_error"), self.lifetime.with_error(), strict=True)),
            **dict(
                zip(("final_density", "final_density_error"), self.population.with_error(area), strict=True)
            ),
            **dict(
                zip(("final_population", "final_population_error"), self.population.with_error(), strict=True)
            ),
            "longest": self.longest,
        }


def final_figure(on_plane: bool) -> str:
    """Return the key of the mean that says how soups end. The plane has no area to give a density."""
    return "final_population" if on_plane else "final_density"
