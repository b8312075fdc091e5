"""The options that describe a world, and the world that they describe."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from gpulife.cli.output import say
from gpulife.cli.progress import activity
from gpulife.cli.values import parse_density, parse_size
from gpulife.cluster.launch import launch
from gpulife.errors import InputError, quote

if TYPE_CHECKING:
    from gpulife.formats.records import Source
    from gpulife.loading import Recipe
    from gpulife.world import World

PatternArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="PATTERN",
        help="A file, - for standard input, a built-in name or an apgcode. Without one, a random soup.",
    ),
]
Size = Annotated[
    str | None,
    typer.Option(
        metavar="WxH",
        help="40x30, 4096 for a square, 64k for 65,536. Default: the file's; 4096 for a soup; else infinite.",
    ),
]
Edges = Annotated[
    str | None,
    typer.Option(
        metavar="torus|dead|infinite", help="Default: the file's; else torus with a size, infinite without."
    ),
]
RuleText = Annotated[
    str | None,
    typer.Option(
        "--rule", metavar="RULE", help="Such as B36/S23 or HighLife. Default: the file's, or B3/S23."
    ),
]
Density = Annotated[
    str | None,
    typer.Option(metavar="P", help="Of the soup: 0.3 or 30%. Default: 0.3, or no soup with a pattern."),
]
Seed = Annotated[
    int | None, typer.Option(metavar="N", help="Of the soup. Default: drawn fresh, and reported.")
]
EngineName = Annotated[
    str,
    typer.Option(
        metavar="auto|cuda|cpu|numpy", help="auto takes the card if it can, except for a small grid."
    ),
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="CPU threads. Default: all usable cores.")]
Device = Annotated[int | None, typer.Option(metavar="N", help="Which card, from 0. Default: the first.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def read_source(pattern: str) -> "Source":
    from gpulife.formats.reading import open_source

    if pattern == "-":  # standard input may be the terminal itself, so nothing is drawn on it
        return open_source(pattern)
    with activity(lambda: f"Reading {quote(pattern)}"):
        return open_source(pattern)


def recipe_from_options(
    *,
    pattern: str | None,
    size: str | None,
    edges: str | None,
    rule: str | None,
    density: str | None,
    seed: int | None,
    outputs: Sequence[str],
) -> "Recipe":
    """It makes sure that the world can be written to each of `outputs`."""
    from gpulife.formats.writing import check_output
    from gpulife.geometry import DEFAULT_SOUP_SIZE, Plane
    from gpulife.loading import Recipe
    from gpulife.settings import DEFAULT_DENSITY, NoSizeError, resolve_grid, resolve_rule

    width, height = (None, None) if size is None else parse_size(size)
    soup_density = (
        parse_density(density) if density is not None else DEFAULT_DENSITY if pattern is None else None
    )
    for path in outputs:
        check_output(path)
    source = None if pattern is None else read_source(pattern)
    canonical_rule = resolve_rule(rule, source)
    try:
        default_size = None if soup_density is None else DEFAULT_SOUP_SIZE
        grid = resolve_grid(width, height, edges and edges.lower(), rule, source, default_size)
    except NoSizeError:
        assert source is not None
        extent = f"{source.pattern.width}x{source.pattern.height}"
        side = max(256, 2 << max(source.pattern.width, source.pattern.height).bit_length())
        raise InputError(
            f"{source.name} is a {extent} pattern with no grid of its own, and {edges} edges need one. "
            f"Give it one with --size, such as --size {side}."
        ) from None
    for path in outputs:
        check_output(path, grid)
    if seed is not None and soup_density is None:
        say("--seed has no effect: with a pattern, there is a soup only if --density is given.")
    if size is not None and soup_density is None and isinstance(grid, Plane):
        say("--size has no effect: with infinite edges it is the size of a soup, and there is none.")
    return Recipe(grid, canonical_rule, source, soup_density, seed)


class Hardware(NamedTuple):
    engine: str
    threads: int | None
    device: int | None

    def build(self, recipe: "Recipe") -> "World":
        from gpulife.geometry import Plane
        from gpulife.world import World

        grid, kind = recipe.grid, World
        if launch() and isinstance(grid, Plane):
            say("The infinite plane runs on rank 0 alone. The other ranks are idle.")
        elif launch():
            from gpulife.cluster.world import SpreadWorld

            kind = SpreadWorld
        with activity(
            lambda: f"Preparing the {grid}" if isinstance(grid, Plane) else f"Preparing a {grid} grid"
        ):
            return recipe.build(kind, self.engine.lower(), self.threads, self.device)
