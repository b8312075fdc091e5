"""How a universe starts, settled from the arguments, the rule's suffix, the file and the defaults."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from gpulife.backends.gridded_plane import GriddedPlane
from gpulife.backends.selection import Hardware, open_grid, open_hashlife, open_plane
from gpulife.backends.sleeping import has_tiles
from gpulife.cells.geometry import Box, centred
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.soup import Soup
from gpulife.cells.topology import FARTHEST, Grid, Plane, Topology, Tube, in_words, require_fit
from gpulife.errors import InputError, notices, quote
from gpulife.formats.records import Notes, Source
from gpulife.rules.finding import NO_CONTEXT
from gpulife.rules.grids import check_surface, parse_grid
from gpulife.rules.parsing import parse_rule, parse_stored_rule
from gpulife.rules.rule import LargerRule, Rule, TwoStateRule
from gpulife.system.defaults import DEFAULT_RULE
from gpulife.universes.auto import AutoUniverse
from gpulife.universes.auto_plane import AutoPlaneUniverse
from gpulife.universes.dense import DenseUniverse
from gpulife.universes.hashlife import HashLifeUniverse
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.tiled import TiledUniverse
from gpulife.universes.tube import TubeUniverse
from gpulife.universes.universe import Universe, require_states


class NoSizeError(InputError):
    """Nothing gives the grid a size. The command line has its own way to say so."""


def open_universe(topology: Topology, rule: Rule, hardware: Hardware) -> Universe:
    """Make an empty universe of the kind that suits the topology and the algorithm."""
    universe = _open_universe(topology, rule, hardware)
    universe.hardware = hardware
    return universe


def open_for_analysis(topology: Topology, rule: Rule, hardware: Hardware) -> Universe:
    """Make a universe for work that reads and rewrites the plane's tiles, and so keeps to them."""
    if not isinstance(topology, Plane) or not isinstance(rule, TwoStateRule):
        return open_universe(topology, rule, hardware)
    universe = PlaneUniverse(topology, rule, open_plane(hardware, rule))
    universe.hardware = hardware
    return universe


def empty_plane(
    rule: Rule, hardware: Hardware, generation: int, open_it: Callable[..., Universe] = open_universe
) -> PlaneUniverse:
    universe = open_it(Plane(), rule, hardware)
    assert isinstance(universe, PlaneUniverse)
    if generation:
        universe.clear(generation)
    return universe


def plane_to_identify(pattern: PackedPattern, rule: Rule, generation: int) -> PlaneUniverse:
    """Put a pattern at the origin. The clock has no say in the algorithm, or verdicts could vary."""
    suits_tiles = isinstance(rule, TwoStateRule) and not pattern.suits_a_tree()
    algorithm = "tiled" if suits_tiles and max(pattern.frame[2:]) <= FARTHEST else "hashlife"
    algorithm = "tiled" if isinstance(rule, LargerRule) else algorithm
    universe = empty_plane(rule, Hardware(algorithm=algorithm), generation)
    universe.place(pattern, 0, 0)
    return universe


def copy_of(universe: Universe, rule: Rule | None = None) -> Universe:
    """Make an independent twin, perhaps under another rule.

    Under `auto`, it may land on another engine if the first has no room.
    """
    if rule and rule.states < universe.rule.states:
        present = (state for state, count in enumerate(universe.state_counts(), 1) if count)
        require_states(max(present, default=0), rule, "The world")
    twin = open_universe(universe.topology, rule or universe.rule, universe.hardware)
    twin.take_cells(universe)
    twin.origin, twin.notes, twin.input = universe.origin, universe.notes, universe.input
    return twin


def check_algorithm(topology: Topology, hardware: Hardware) -> None:
    if hardware.algorithm == "dense" and isinstance(topology, Plane):
        raise InputError(
            "The dense algorithm steps every cell, so it cannot run the infinite plane. "
            "Give a size with torus or dead edges, or use the tiled algorithm."
        )
    if hardware.algorithm == "hashlife" and not isinstance(topology, Plane):
        raise InputError(
            f"The hashlife algorithm runs only the infinite plane, and this is a {in_words(topology)}. "
            "Ask for infinite edges, or use another algorithm."
        )


def _open_plane(plane: Plane, rule: Rule, hardware: Hardware) -> PlaneUniverse:
    if isinstance(rule, LargerRule):
        if hardware.algorithm == "hashlife":
            raise InputError(
                f"HashLife runs only rules on 3x3 cells, and {quote(rule)} is a Larger than Life rule. "
                "Leave out the algorithm."
            )
        gridded = GriddedPlane(rule, partial(open_grid, hardware, rule=rule))
        return HashLifeUniverse(plane, rule, gridded, gridded)
    if not isinstance(rule, TwoStateRule):
        if hardware.engine == "cuda":
            raise InputError(
                f"On the infinite plane, {quote(rule)} runs through HashLife, which does not run on a GPU. "
                "Give a size for a grid, or use the cpu engine."
            )
        if hardware.algorithm == "tiled":
            notices.warning("Using HashLife, since the plane's tiles run only plain two-state rules.")
    if hardware.algorithm == "hashlife" or not isinstance(rule, TwoStateRule):
        return HashLifeUniverse(plane, rule, engine := open_hashlife(hardware, rule), engine)
    tiles = open_plane(hardware, rule)
    # An engine that was asked for by name is kept to, and only the CPU's has HashLife.
    if hardware.algorithm == "auto" and hardware.engine in ("auto", "cpu") and tiles.name != "numpy":
        return AutoPlaneUniverse(plane, rule, tiles, partial(open_hashlife, hardware, rule))
    return PlaneUniverse(plane, rule, tiles)


def _open_universe(topology: Topology, rule: Rule, hardware: Hardware) -> Universe:
    check_algorithm(topology, hardware)
    check_surface(rule, topology)
    if isinstance(topology, Plane):
        return _open_plane(topology, rule, hardware)
    if isinstance(topology, Tube):
        return _open_tube(topology, rule, hardware)
    return _open_grid(topology, rule, hardware)


def _open_tube(tube: Tube, rule: Rule, hardware: Hardware) -> TubeUniverse:
    def open_section(grid: Grid) -> DenseUniverse:
        nonlocal hardware
        section = _open_grid(grid, rule, hardware)
        if hardware.algorithm == "tiled":  # if it cannot be had, that is said only once
            hardware = replace(hardware, algorithm=section.algorithm)
        return section

    return TubeUniverse(tube, rule, open_section)


def _open_grid(topology: Grid, rule: Rule, hardware: Hardware) -> DenseUniverse:
    engine = open_grid(hardware, topology, rule)
    if hardware.algorithm != "dense" and has_tiles(engine):
        return (AutoUniverse if hardware.algorithm == "auto" else TiledUniverse)(topology, rule, engine)
    if hardware.algorithm == "tiled":
        why = "the numpy engine has no tiles" if engine.name == "numpy" else "tiles need room for two buffers"
        why = why if isinstance(rule, TwoStateRule) else "tiles run only plain two-state rules"
        why = f"tiles do not wake one another round a {topology.surface}" if topology.is_glued else why
        notices.warning("Stepping every cell, since %s.", why)
    return DenseUniverse(topology, rule, engine)


@dataclass(frozen=True)
class Recipe:
    """A soup, a pattern, or the one stamped over the other. It is checked before any grid is allocated."""

    topology: Topology
    rule: Rule
    density: float | None = None
    seed: int | None = None  # with no density, it is that of the soup that the pattern grew from
    pattern: PackedPattern | None = None
    corner: tuple[int, int] = (0, 0)  # where the pattern's top-left corner goes
    generation: int = 0
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        if self.density is not None:
            Soup.of(self.density, self.seed or 0)

    @classmethod
    def of(cls, universe: Universe) -> "Recipe":
        """Describe a universe as it stands. Unless it is a fresh soup, that takes a copy of its cells."""
        if universe.is_fresh_soup:
            seed = universe.seed if universe.is_seed_chosen else None
            return cls(universe.topology, universe.rule, float(universe.density), seed)
        pattern = PackedPattern.of(universe.pieces())
        corner, generation = (pattern.frame.x, pattern.frame.y), universe.generation
        return cls(universe.topology, universe.rule, None, None, pattern, corner, generation, universe.notes)

    def with_source(self, source: Source) -> "Recipe":
        """Add a file's pattern, generation and notes."""
        require_states(source.pattern.highest_state, self.rule, f"The pattern in {source.name}")
        if not isinstance(self.topology, Plane):
            corner = _corner_between_edges(source, self.topology, has_soup=self.density is not None)
        elif self.density is None:
            corner = _corner_on_plane(source, self.topology)
        else:  # in the middle of the soup, as on a grid of its size
            (x, y), (left, top) = source.corner, centred(*self.topology.soup_size)
            corner = x - left, y - top
        return replace(
            self, pattern=source.pattern, corner=corner, generation=source.generation, notes=source.notes
        )

    def applied_to(self, universe: Universe) -> Universe:
        """Replace all that the universe holds, and return it."""
        if self.density is None:
            universe.clear(self.generation)
            universe.seed = self.seed
        else:
            universe.randomize(self.density, self.seed, self.generation)
        if self.pattern:
            universe.place(self.pattern, *self.corner)
        universe.notes = self.notes
        return universe


def resolve_topology(
    width: int | None,
    height: int | None,
    edges: str | None,
    rule: str | None,
    source: Source | None = None,
    default_size: tuple[int, int] | None = None,
) -> Topology:
    """Return the grid or plane. Arguments must agree with one another, and win over the file."""
    if (width is None) != (height is None):
        raise InputError("Give both a width and a height.")
    size = None if width is None or height is None else (width, height)
    if named := parse_grid(rule or ""):
        return _as_named(named, size, edges, rule)
    if edges == Plane.edges:
        return Plane(size) if size else Plane()
    # A size and a plain name say everything, and may stand in for a suffix that cannot be read.
    own = own_grid(source) if source and not (size and edges in ("torus", "dead")) else None
    if isinstance(own, Tube) and size and edges is None:
        return own.section(Box(0, 0, *size))  # as a size makes a torus of the plane
    if own and edges in (None, own.edges):
        return own.resized(*size) if size else own
    size = size or (own and own.bounds and own.bounds[2:]) or default_size
    if size is None and edges is None:
        return Plane()
    edges = "torus" if edges is None else edges
    if size is None:
        Grid(1, 1, edges)  # wrong edges are the first thing to mend
        cause = (
            f"{source.name} has no {'size' if own else 'grid'} of its own" if source else "There is no size"
        )
        raise NoSizeError(f"{cause}, and {edges} edges need one: give a width and a height.")
    return Grid(*size, edges)


def _as_named(named: Grid | Tube, size: tuple[int, int] | None, edges: str | None, rule: object) -> Topology:
    if edges == Plane.edges:
        raise InputError(f"The rule {quote(rule)} names a grid, so the edges cannot be infinite.")
    sides, edges = size or named.soup_box[2:], named.edges if edges is None else edges
    Grid(*sides, "torus" if edges == named.edges else edges)  # wrong arguments are the first thing to mend
    if edges != named.edges or any(
        axis.length not in (0, side) for axis, side in zip(named.axes, sides, strict=True)
    ):
        what = f"{named} grid with {named.edges} edges" if named.bounds else named
        raise InputError(
            f"The rule {quote(rule)} names a {what}, but the other arguments ask for "
            f"{sides[0]}x{sides[1]} with {edges} edges. Leave out one or the other."
        )
    return named.resized(*sides)


def resolve_rule(rule: str | None, source: Source | None) -> Rule:
    """Return the rule that was asked for, or else the file's, or else the default."""
    if rule is not None or source is None or source.rule is None:
        return parse_rule(
            DEFAULT_RULE if rule is None else rule, source.rule_context if source else NO_CONTEXT
        )
    try:
        return parse_stored_rule(source.rule, source.rule_context)
    except InputError as error:
        raise _on_rule_line(source, error) from None


def _corner_between_edges(source: Source, topology: Grid | Tube, has_soup: bool) -> tuple[int, int]:
    """Put the pattern where Golly would or, if that is off the grid or the tube, in the middle."""
    width, height = source.pattern.width, source.pattern.height
    advice = "Give a larger size." if topology.bounds else ""
    require_fit(topology, width, height, f"The pattern in {source.name}", advice)
    left, top = centred(*topology.soup_box[2:]) if has_soup else topology.origin
    x, y = source.corner[0] - left, source.corner[1] - top
    if topology.holds(Box(x, y, width, height), source.generation):
        return x, y
    if width:
        message = "%s puts its pattern partly or wholly outside the %s, so it has been centred instead."
        notices.warning(message, source.name, in_words(topology))
    x, y = centred(width, height)
    return x - left, y - top


def _corner_on_plane(source: Source, plane: Plane) -> tuple[int, int]:
    width, height = source.pattern.width, source.pattern.height
    if source.pattern.quadtree or plane.holds(Box(*source.corner_on_plane, width, height), source.generation):
        return source.corner_on_plane
    if not plane.holds(Box(*centred(width, height), width, height)):
        raise InputError(f"The pattern in {source.name} is more than 2^62 cells across, which does not fit.")
    notices.warning("%s puts its pattern over 2^61 cells away, so it has been centred instead.", source.name)
    return centred(width, height)


def own_grid(source: Source) -> Grid | Tube | None:
    try:
        return source.grid or parse_grid(source.rule or "")
    except InputError as error:
        raise _on_rule_line(source, error) from None


def _on_rule_line(source: Source, error: InputError) -> InputError:
    return InputError(f"{source.name}{f', line {source.rule_line}' * bool(source.rule_line)}: {error}")
