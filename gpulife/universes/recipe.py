"""Settle a world's grid and rule from the arguments, the rule's suffix, the file and the defaults."""

from gpulife.cells.geometry import Box, centred
from gpulife.cells.topology import Grid, Plane, Topology
from gpulife.errors import InputError, notices, quote
from gpulife.formats.records import Source
from gpulife.rules.parsing import parse_grid, parse_rule
from gpulife.system.defaults import DEFAULT_RULE


class NoSizeError(InputError):
    """Nothing gives the grid a size. The command line has its own way to say so."""


def resolve_grid(
    width: int | None,
    height: int | None,
    edges: str | None,
    rule: str | None,
    source: Source | None = None,
    default_size: tuple[int, int] | None = None,
) -> Topology:
    """Arguments must agree with one another, and win over the file."""
    if (width is None) != (height is None):
        raise InputError("Give both a width and a height.")
    size = None if width is None or height is None else (width, height)
    if named := parse_grid(rule or ""):
        if edges == Plane.edges:
            raise InputError(f"The rule {quote(rule)} names a grid, so the edges cannot be infinite.")
        asked = Grid(*size or (named.width, named.height), named.edges if edges is None else edges)
        if asked != named:
            raise InputError(
                f"The rule {quote(rule)} names a {named} grid with {named.edges} edges, but the other "
                f"arguments ask for {asked} with {asked.edges} edges. Leave out one or the other."
            )
        return named
    if edges == Plane.edges:
        return Plane(size) if size else Plane()
    own = own_grid(source) if source and (size is None or edges is None) else None
    size = size or (own and (own.width, own.height)) or default_size
    if size is None and edges is None:
        return Plane()
    edges = (own.edges if own else "torus") if edges is None else edges
    if size is None:
        Grid(1, 1, edges)  # wrong edges are the first thing to mend
        cause = f"{source.name} has no grid of its own" if source else "There is no size"
        raise NoSizeError(f"{cause}, and {edges} edges need one: give a width and a height.")
    return Grid(*size, edges)


def resolve_rule(rule: str | None, source: Source | None) -> str:
    """The canonical spelling, without a grid."""
    if rule is not None or source is None or source.rule is None:
        return str(parse_rule(DEFAULT_RULE if rule is None else rule))
    try:
        return str(parse_rule(source.rule))
    except InputError as error:
        raise _on_rule_line(source, error) from None


def resolve_corner(source: Source, grid: Grid) -> tuple[int, int]:
    """Where the pattern goes: where Golly would put it or, if that is off this grid, in the middle."""
    width, height = source.pattern.width, source.pattern.height
    if width > grid.width or height > grid.height:
        raise InputError(
            f"The pattern in {source.name} is {width}x{height}, which does not fit the {grid} grid. "
            "Give a larger size."
        )
    left, top = centred(grid.width, grid.height)
    x, y = source.corner[0] - left, source.corner[1] - top
    if grid.holds(Box(x, y, width, height)):
        return x, y
    if width:
        message = "%s puts its pattern partly or wholly outside the %s grid, so it has been centred instead."
        notices.warning(message, source.name, grid)
    x, y = centred(width, height)
    return x - left, y - top


def resolve_corner_on_plane(source: Source, plane: Plane) -> tuple[int, int]:
    width, height = source.pattern.width, source.pattern.height
    if plane.holds(Box(*source.corner_on_plane, width, height), source.generation):
        return source.corner_on_plane
    if not plane.holds(Box(*centred(width, height), width, height)):
        raise InputError(f"The pattern in {source.name} is more than 2^62 cells across, which does not fit.")
    notices.warning("%s puts its pattern over 2^61 cells away, so it has been centred instead.", source.name)
    return centred(width, height)


def own_grid(source: Source) -> Grid | None:
    try:
        return Grid(*source.size, "torus") if source.size else parse_grid(source.rule or "")
    except InputError as error:
        raise _on_rule_line(source, error) from None


def _on_rule_line(source: Source, error: InputError) -> InputError:
    return InputError(f"{source.name}, line {source.rule_line}: {error}")
