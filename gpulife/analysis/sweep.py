"""Means over the soups of one density. The sums are exact, so that batching has no effect on them."""

import math
import operator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass
class Mean:
    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, values: list[int]) -> None:
        self.count += len(values)
        self.total += sum(values)
        self.squares += sum(map(operator.mul, values, values))

    def with_error(self, unit: int = 1) -> tuple[float | None, float | None]:
        """The standard error needs two values."""
        spread = self.count * self.squares - self.total**2
        error = math.sqrt(spread / (self.count - 1)) / self.count / unit if self.count > 1 else None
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
