"""Patterns and worlds from files and built-in names."""

from gpulife.engines.soup import Soup
from gpulife.formats.reading import open_source
from gpulife.formats.records import PathLike, Source, centred
from gpulife.geometry import Grid, Surface
from gpulife.patterns.pattern import Pattern
from gpulife.settings import resolve_corner, resolve_corner_on_plane, resolve_grid, resolve_rule
from gpulife.world import World


def pattern(name: PathLike) -> Pattern:
    """A built-in pattern such as "glider", an apgcode, or a file's live cells, cut to their bounding box."""
    return open_source(name).pattern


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
    return build_world(grid, canonical_rule, source, engine=engine, threads=threads, device=device)


def build_world(
    grid: Surface,
    rule: str,
    source: Source | None,
    *,
    engine: str,
    threads: int | None,
    device: int | None,
    density: float | None = None,
    seed: int | None = None,
) -> World:
    """A soup, a pattern, or the one stamped over the other. All is checked before the grid is allocated."""
    if density is not None:
        Soup.of(density, seed or 0)
    width, height = (grid.width, grid.height) if isinstance(grid, Grid) else grid.soup_size
    if source is None:
        x = y = 0
    elif isinstance(grid, Grid):
        x, y = resolve_corner(source, grid)
    elif density is None:
        x, y = resolve_corner_on_plane(source, grid)
    else:  # in the middle of the soup, as on a grid of its size
        x, y = (corner - soup for corner, soup in zip(source.corner, centred(width, height), strict=True))
    world = World(
        width=width,
        height=height,
        rule=rule,
        edges=grid.edges,
        engine=engine,
        threads=threads,
        device=device,
    )
    if density is not None:
        world.randomize(density, seed)
    if source:
        world.place(source.pattern, x=x, y=y)
        world._generation_offset = source.generation
        world._notes = source.notes
    return world
