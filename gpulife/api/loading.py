"""Patterns and worlds from files and built-in names."""

from dataclasses import dataclass

from gpulife.api.world import World
from gpulife.cells.geometry import centred
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid, Topology
from gpulife.formats.reading import open_source
from gpulife.formats.records import PathLike, Source
from gpulife.system.forks import cached_property
from gpulife.universes.recipe import resolve_corner, resolve_corner_on_plane, resolve_grid, resolve_rule


def load(
    path: PathLike,
    *,
    width: int | None = None,
    height: int | None = None,
    rule: str | None = None,
    edges: str | None = None,
    engine: str = "auto",
    threads: int | None = None,
    device: int | None = None,
) -> World:
    """A world from a file in any format, a built-in pattern's name, or an apgcode.

    The file's grid, rule, position and generation hold wherever the arguments, which are those of `World`,
    say nothing. With no grid from either, the world is the infinite plane.
    """
    source = open_source(path)
    canonical_rule = resolve_rule(rule, source)
    grid = resolve_grid(width, height, edges, rule, source)
    return Recipe(grid, canonical_rule, source).build(World, engine, threads, device)


@dataclass(frozen=True)
class Recipe:
    """How a world starts: as a soup, a pattern, or the one stamped over the other."""

    grid: Topology
    rule: str
    source: Source | None
    density: float | None = None
    seed: int | None = None

    @cached_property
    def corner(self) -> tuple[int, int]:
        """Where the pattern's top-left corner goes."""
        if self.source is None:
            return 0, 0
        if isinstance(self.grid, Grid):
            return resolve_corner(self.source, self.grid)
        if self.density is None:
            return resolve_corner_on_plane(self.source, self.grid)
        # In the middle of the soup, as on a grid of its size.
        (x, y), (left, top) = self.source.corner, centred(*self.grid.soup_size)
        return x - left, y - top

    def build(self, kind: type[World], engine: str, threads: int | None, device: int | None) -> World:
        """All is checked before the grid is allocated."""
        if self.density is not None:
            Soup.of(self.density, self.seed or 0)
        grid, _ = self.grid, self.corner
        width, height = (grid.width, grid.height) if isinstance(grid, Grid) else grid.soup_size
        world = kind(
            width=width,
            height=height,
            rule=self.rule,
            edges=grid.edges,
            engine=engine,
            threads=threads,
            device=device,
        )
        self._populate(world)
        return world

    def start_again(self, world: World) -> None:
        world._clear()
        self._populate(world)

    def _populate(self, world: World) -> None:
        if self.density is not None:
            world.randomize(self.density, self.seed)
        if self.source:
            world._carry_on_from(self.source)
            world.place(self.source.pattern, x=self.corner[0], y=self.corner[1])
