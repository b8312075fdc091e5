"""A case is the grid, rule and soup that every contender in a comparison steps."""

from dataclasses import dataclass

from gpulife import World
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.errors import shorten

DENSITY, SEED = 0.3, 1
SOUP = Soup.of(DENSITY, SEED)
ENGINES = {"cpu": "cpu", "gpu": "cuda"}  # by kind of hardware


@dataclass(frozen=True)
class Case:
    grid: Grid
    rule: str = "B3/S23"
    singly: bool = False  # whether each call steps just one generation

    @classmethod
    def square(cls, side: int, *, singly: bool = False) -> "Case":
        return cls(Grid(side, side, "torus"), singly=singly)

    @property
    def cells(self) -> int:
        return self.grid.width * self.grid.height

    def __str__(self) -> str:
        return f"{self.grid} {self.grid.edges}" + f" {shorten(self.rule, 13)}" * (self.rule != Case.rule)

    def soup_on(self, engine: str, threads: int | None = None, algorithm: str = "dense") -> World:
        grid = self.grid
        world = World(
            width=grid.width,
            height=grid.height,
            edges=grid.edges,
            rule=self.rule,
            engine=engine,
            threads=threads,
            algorithm=algorithm,
        )
        world.randomize(DENSITY, SEED)
        return world
