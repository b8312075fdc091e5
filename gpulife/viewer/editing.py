"""Edits, as commands for the simulation's thread. Each is made whole or refused, and can be undone."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.geometry import Box, bands, enclosing
from gpulife.cells.soup import Soup, fresh_seed
from gpulife.cells.topology import Plane, Tube, require_fit
from gpulife.distributed.engine import DistributedEngine
from gpulife.errors import EngineError, InputError, TooLargeError, quote, shorten
from gpulife.formats import rle
from gpulife.formats.reading import open_source, open_text
from gpulife.render.camera import Pair
from gpulife.rules.finding import context_of
from gpulife.rules.grids import parse_grid, surface_of
from gpulife.rules.parsing import parse_rule, parse_stored_rule, without_grid
from gpulife.system.defaults import DEFAULT_DENSITY
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.recipe import Recipe, open_universe, plane_to_identify, resolve_rule, resolve_topology
from gpulife.universes.universe import Universe, require_states
from gpulife.viewer.simulation import Simulation

# These keep an edit to a second or two, and its RLE to what a clipboard takes.
MOST_CELLS, LARGEST_AREA, LARGEST_FILL = 1 << 22, 1 << 28, 1 << 23
_MOST_TILES, _LONGEST_TEXT = 1 << 16, 1 << 25
_MOST_CELLS_TO_IDENTIFY, _GENERATIONS_TO_IDENTIFY = 100_000, 100_000
_LEAST_GIRTH = 256  # a narrower tube costs about as much, since its rows are padded
_SHORTEST_LIMIT = 4096  # along a tube, so that even the broadest can be drawn on
_SMALL_SOUP = Box(0, 0, 128, 128)
_LONGEST_NAME = 60


@dataclass(eq=False)
class Stroke:
    """As in Golly, it draws a state, or erases if the first cell that it touches has that state already."""

    state: int = 1
    ink: int | None = None


class Editor:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._history = simulation, simulation.history
        universe = simulation.universe
        # A plane's soup is 4096x4096 by default. That suits only a user who began with one.
        self._wants_large_soups = universe.seed is not None and bool(universe.density)

    @property
    def _universe(self) -> Universe:
        return self._history.universe

    @property
    def _density(self) -> float:
        return self._universe.density or DEFAULT_DENSITY

    def _soup(self, seed: int) -> Soup:
        return Soup.of(self._density, seed, self._universe.rule.soup_states)

    def draw(self, stroke: Stroke, cells: list[Pair]) -> None:
        with _refusing("Not drawn"):
            states = np.array([self._universe.read(Box(x, y, 1, 1))[0, 0] for x, y in cells])
            stroke.ink = stroke.state * (states[0] != stroke.state) if stroke.ink is None else stroke.ink
            (left, top), changes = cells[0], states != stroke.ink
            x, y = np.array([(x - left, y - top) for x, y in cells])[changes].T
            old, new = (
                PlacedPattern.of_cells(x, y, each).shifted(left, top)
                for each in (states[changes], np.full(len(x), stroke.ink, np.uint8))
            )
            self._exchange(old, new, stroke)

    def copied(self, box: Box) -> str:
        """Return the live cells under the box as RLE."""
        with _refusing("Not copied"):
            return rle.as_text(self._alone(self._some_cells_in(box, MOST_CELLS)).export())

    def clear(self, box: Box) -> None:
        with _refusing("Not cleared"):
            self._exchange(self._cells_in(box, LARGEST_AREA), PlacedPattern.of_pieces([]))

    def fill(self, box: Box) -> str:
        with _refusing("Not filled"):
            _require_at_most(box.width * box.height, LARGEST_FILL, "The selection has")
            self._exchange(self._cells_in(box, LARGEST_FILL), _cells_of(self._soup(fresh_seed()), box))
        return f"Filled at random, {self._density:.0%} alive"

    def to_paste(self, text: str) -> tuple[PlacedPattern, str]:
        """Return the pattern in a text, and anything that the user should know about it."""
        with _refusing("Not pasted"), self._simulation.messages.gathering_notices() as remarks:
            if not text.strip():
                raise InputError("The clipboard holds no text.")
            _require_at_most(len(text), _LONGEST_TEXT, "The clipboard has", "characters")
            source = open_text(text, "The clipboard", self._universe.rule.states)
            pattern = source.pattern
            if not pattern.width:
                raise InputError("The pattern has no live cells.")
            require_fit(self._universe.topology, pattern.width, pattern.height, "The pattern")
            _require_at_most(pattern.population, MOST_CELLS, "The pattern has", "live cells")
            _require_at_most(pattern.fewest_tiles(), _MOST_TILES, "The pattern covers", "tiles")
            if (rule := without_grid(source.rule or "")) and not self._is_the_rule(rule):
                remarks.append(f"It is meant for the rule {quote(rule)}.")
            require_states(
                pattern.highest_state, self._universe.rule, f"The pattern{f' for {quote(rule)}' * bool(rule)}"
            )
            held = PlacedPattern.at(pattern)
            return held if held.highest_state > 1 else PlacedPattern.of_tiles(held.tiles()), " ".join(remarks)

    def paste(self, pattern: PlacedPattern) -> None:
        """Bring its live cells to life, and leave the others as they are, as Golly does."""
        with _refusing("Not pasted"):
            self._exchange(self._cells_in(pattern.box, LARGEST_AREA).combined(pattern, "and"), pattern)

    def identify(self, box: Box | None) -> str:
        """Say what the cells under the box, or all the cells, would do alone on the plane."""
        from gpulife.analysis.identification import identify, in_a_sentence

        with _refusing("Not identified"), self._simulation.long_command() as may_go_on:
            box = box or self._universe.bounding_box() or Box(0, 0, 1, 1)
            plane = self._alone(self._some_cells_in(box, _MOST_CELLS_TO_IDENTIFY))

            def check() -> None:
                if not may_go_on("Identifying"):
                    raise InputError("It was stopped.")

            return in_a_sentence(identify(plane, _GENERATIONS_TO_IDENTIFY, check), _GENERATIONS_TO_IDENTIFY)

    def new_soup(self) -> str:
        topology, density, seed = self._universe.topology, self._density, fresh_seed()
        is_small = topology == Plane() and not self._wants_large_soups

        def fill(universe: Universe) -> Universe:
            if is_small:
                universe.clear()
                universe.add(map(self._soup(seed).bitmap, bands(_SMALL_SOUP)))
            else:
                universe.randomize(density, seed)
                universe.is_seed_chosen = False
            return universe

        with _refusing("No new soup"):
            warning = _unless_undoable(self._history.refill(fill))
        return (
            f"A new {f'{_SMALL_SOUP.width}x{_SMALL_SOUP.height} ' * is_small}soup, from seed {seed}{warning}"
        )

    def clear_all(self) -> str:
        def clear(universe: Universe) -> Universe:
            universe.clear()
            return universe

        self._simulation.pause()
        return "Cleared" + _unless_undoable(self._history.refill(clear))

    def open(self, path: str) -> str:
        """Show a file on its own grid and under its own rule, as `gpulife view` would."""
        name = quote(Path(path).name)
        self._simulation.say(f"Opening {name}", lasting=True)
        with _refusing("Not opened"), self._simulation.messages.gathering_notices() as remarks:
            self._refuse_if_shared()
            source, hardware = open_source(path), self._universe.hardware
            rule, topology = resolve_rule(None, source), resolve_topology(None, None, None, None, source)
            recipe = Recipe(topology, rule).with_source(source)
            if type(topology) is not type(self._universe.topology):
                hardware = replace(hardware, algorithm="auto")
            universe = recipe.applied_to(open_universe(topology, rule, hardware))
        universe.input, self._wants_large_soups = os.path.realpath(path), False
        self._simulation.pause()
        warning = _unless_undoable(self._history.refill(lambda _: universe))
        return " ".join((f"Opened {shorten(source.notes.name or name, _LONGEST_NAME)}{warning}.", *remarks))

    def change_rule(self, spelling: str) -> None:
        with _refusing("The rule is unchanged"):
            folder = Path(self._universe.input).parent if self._universe.input else None
            rule = parse_rule(spelling, context_of(self._universe.rule)._replace(folder=folder))
            if (named := parse_grid(spelling)) and surface_of(named) != surface_of(self._universe.topology):
                advice = "Leave out the colon and what follows it."
                raise InputError(f"{quote(spelling)} names another grid. {advice}")
            if rule != self._universe.rule:
                self._refuse_if_shared()
                self._history.change_rule(rule)
                self._simulation.announce_rule()

    def _exchange(self, old: PlacedPattern, new: PlacedPattern, stroke: Stroke | None = None) -> None:
        if isinstance(tube := self._universe.topology, Tube) and new.width:
            _require_near(tube, new.box, self._universe.bounding_box())
        self._history.exchange(old, new, stroke)

    def _refuse_if_shared(self) -> None:
        if isinstance(self._universe.engine, DistributedEngine):
            raise InputError("A grid that ranks share keeps its size and its rule.")

    def _is_the_rule(self, spelling: str) -> bool:
        try:
            return str(self._universe.rule) == spelling or parse_stored_rule(spelling) == self._universe.rule
        except InputError:
            return False

    def _cells_in(self, box: Box, most: int) -> PlacedPattern:
        if self._universe.topology.bounds:
            _require_at_most(box.width * box.height, LARGEST_AREA, "The rectangle has")
        if (cells := self._universe.cells_in(box, most)) is None:
            raise InputError(f"There are more than {most:,} live cells there, which is the limit.")
        return cells

    def _some_cells_in(self, box: Box, most: int) -> PlacedPattern:
        if not (cells := self._cells_in(box, most)).width:
            raise InputError("There are no live cells there.")
        return cells

    def _alone(self, cells: PlacedPattern) -> PlaneUniverse:
        rule = self._universe.rule
        return plane_to_identify(cells, rule, self._universe.generation % rule.period)


def _cells_of(soup: Soup, box: Box) -> PlacedPattern:
    bitmaps = map(soup.bitmap, bands(Box(0, 0, box.width, box.height)))
    return PlacedPattern.of_pieces((piece for bitmap in bitmaps for piece in bitmap.trimmed()), box.x, box.y)


def _require_near(tube: Tube, box: Box, live: Box | None) -> None:
    """Refuse an edit that would lengthen the part of a tube that is held by more than LARGEST_AREA."""
    longest = max(_SHORTEST_LIMIT, LARGEST_AREA // max(tube.girth, _LEAST_GIRTH))
    held = tube.along(live)[1] if live else 0
    if tube.along(enclosing([live, box]) or box)[1] - held > longest:
        raise InputError(
            f"That is too far from the live cells. A {tube.surface} holds every cell between its first and "
            f"its last, and one edit can lengthen this one by {longest:,} at most."
        )


def _require_at_most(count: int, most: int, subject: str, things: str = "cells") -> None:
    if count > most:
        raise InputError(f"{subject} {count:,} {things}, and the limit is {most:,}.")


def _unless_undoable(can_be_undone: bool) -> str:
    return "" if can_be_undone else ". What was there is too large to be kept for undo"


@contextlib.contextmanager
def _refusing(outcome: str) -> Iterator[None]:
    """Turn a lack of memory or of an engine into a message, since the world itself is as it was."""
    try:
        yield
    except (InputError, TooLargeError, EngineError) as error:
        raise InputError(f"{outcome}. {error}") from None
