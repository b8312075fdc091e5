"""The options that say how a world starts, and the recipe that they make."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from gpulife.cli import options
from gpulife.cli.advice import about_pattern
from gpulife.cli.output import say
from gpulife.cli.progress import activity
from gpulife.errors import InputError, quote
from gpulife.system.defaults import DEFAULT_DENSITY, DEFAULT_RULE, DEFAULT_SOUP_SIZE
from gpulife.system.values import parse_density, parse_size, parse_whole

if TYPE_CHECKING:
    from gpulife.cells.topology import Topology
    from gpulife.formats.records import Source
    from gpulife.universes.recipe import Recipe


@dataclass(frozen=True)
class WorldOptions:
    pattern: Annotated[str | None, options.pattern_argument("Without one, a random soup.")] = None
    size: Annotated[
        str | None,
        typer.Option(
            metavar="WxH",
            help="40x30, 4096 for a square, 64k for 65,536. "
            "Default: the file's; 4096 for a soup; else infinite.",
        ),
    ] = None
    edges: Annotated[
        str | None,
        options.edges_option("the rule's or the file's grid; else torus with a size, infinite without"),
    ] = None
    rule: Annotated[str | None, options.rule_option(f"the file's, or {DEFAULT_RULE}")] = None
    rules_dir: options.RulesDirs = None
    density: Annotated[
        str | None,
        typer.Option(
            metavar="P", help=f"Of the soup: 0.3 or 30%. Default: {DEFAULT_DENSITY}; none with a pattern."
        ),
    ] = None
    seed: Annotated[
        str | None, typer.Option(metavar="N", help="Of the soup. Default: drawn fresh, and reported.")
    ] = None

    def recipe(self, starts_empty: bool = False) -> "Recipe":
        """With `starts_empty`, there is a soup only if a density or a seed asks for one."""
        from gpulife.rules.grids import parse_grid
        from gpulife.universes.recipe import Recipe, resolve_rule

        size = None if self.size is None else parse_size(self.size)
        seed = None if self.seed is None else parse_whole(self.seed, "--seed")
        has_soup = self.pattern is None and not (starts_empty and seed is None)
        usual_density = DEFAULT_DENSITY if has_soup else None
        density = usual_density if self.density is None else parse_density(self.density)
        source = None if self.pattern is None else read_source(self.pattern, self.rule)
        rule, topology = (
            resolve_rule(self.rule, source),
            self._topology(size, source, has_soup=density is not None),
        )
        if seed is not None and density is None:
            say("--seed has no effect: with a pattern, there is a soup only if --density is given.")
        is_endless = topology.edges == "infinite" or (not topology.bounds and parse_grid(self.rule or ""))
        if size and density is None and is_endless:
            say(f"--size has no effect: on the {topology.surface} it is a soup's size, and there is none.")
        recipe = Recipe(topology, rule, density, None if density is None else seed)
        return recipe.with_source(source) if source else recipe

    def _topology(self, size: tuple[int, int] | None, source: "Source | None", has_soup: bool) -> "Topology":
        from gpulife.universes.recipe import NoSizeError, resolve_topology

        (width, height), edges = size or (None, None), self.edges and self.edges.lower()
        try:
            return resolve_topology(
                width, height, edges, self.rule, source, DEFAULT_SOUP_SIZE if has_soup else None
            )
        except NoSizeError:
            if source is None:
                raise InputError(f"A board with {edges} edges needs a size, such as --size 64.") from None
            extent = f"{source.pattern.width}x{source.pattern.height}"
            side = max(256, 2 << max(source.pattern.width, source.pattern.height).bit_length())
            raise InputError(
                f"{source.name} is a {extent} pattern with no grid of its own, and {edges} edges need one. "
                f"Give it one with --size, such as --size {side}."
            ) from None


def read_source(pattern: str, rule: str | None = None) -> "Source":
    from gpulife.formats.reading import MissingSourceError, open_source

    if pattern == "-":  # standard input may be the terminal itself, so nothing is drawn on it
        return open_source(pattern, rule)
    try:
        with activity(lambda: f"Reading {quote(pattern)}"):
            return open_source(pattern, rule)
    except MissingSourceError:
        if advice := about_pattern(pattern):
            raise InputError(advice) from None
        raise
