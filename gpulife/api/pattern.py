"""Pattern, and the function that makes one."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpulife.backends.selection import Hardware
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Cells, Numbers, any_host_array, bitmaps_of, check_form
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.pickling import pickled_pieces, unpickled_pieces
from gpulife.cells.topology import Plane
from gpulife.cells.tree_algebra import Operation
from gpulife.errors import GpulifeError, InputError, generation_count, quote, shorten, whole_number
from gpulife.formats import hdf5, png, rle
from gpulife.formats.reading import open_source
from gpulife.formats.records import PathLike, Source
from gpulife.formats.writing import write_file
from gpulife.rules.finding import NO_CONTEXT, RuleContext, context_of
from gpulife.rules.parsing import parse_rule_for_plane, parse_stored_rule, without_grid
from gpulife.rules.rule import LIFE, Rule
from gpulife.system.defaults import DEFAULT_LIMIT, DEFAULT_RULE
from gpulife.system.resources import require_converted_array
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.recipe import empty_plane, plane_to_identify
from gpulife.universes.universe import Universe, require_states

if TYPE_CHECKING:
    from gpulife.analysis.identification import Identification

_PICKLE_VERSIONS = 1, 2  # the second is only for many states, or a rule file
_MOST_UPDATES_FOR_NUMPY, _MOST_GENERATIONS_FOR_NUMPY = 20_000, 8  # it is done before a compiler would start
_LONGEST_RULE_IN_A_REPR = 24


class _OwnRule(NamedTuple):
    """The rule that a pattern came with. It is parsed on use, so that one that cannot run can be replaced."""

    spelling: str | None = None
    parity: int = 0  # of the generation, which matters only if the rule's background flashes
    context: RuleContext = NO_CONTEXT

    @classmethod
    def of(cls, rule: Rule, generation: int) -> "_OwnRule":
        return cls(str(rule), generation % rule.period, context_of(rule))

    def parsed(self) -> Rule:
        return parse_stored_rule(self.spelling or DEFAULT_RULE, self.context)


class Pattern:
    """A set of live cells on the infinite plane. Get one from `gpulife.pattern` or `World.to_pattern`.

    A pattern never changes: its methods return new ones. x grows east and y south. An empty pattern is at (0,
    0), and is false.

    `a | b`, `a & b`, `a ^ b` and `a - b` give the cells that are in either, in both, in just one, or in `a`
    alone. With many states, every cell that is not in state 0 is live. One that is in both patterns has the
    state that `b` gives it in `a | b`, and that of `a` in `a & b`. If both have rules, the result keeps that
    of `a`. Under a B0 rule whose background flashes, a pattern remembers whether its generation is odd, and
    an odd one cannot be combined with an even one.

    `==` and `hash` go by the cells and their position. To compare shapes, use `at_origin` first.

    The cost of an operation follows the live cells, so two gliders 10^15 cells apart cost what two close ones
    do. Only arrays follow the bounding box. A vast pattern from a macrocell file or from HashLife stays a
    tree, whose costs follow its distinct squares.

    A pattern can be pickled, and every later release can load it. In a notebook, a pattern at the end of a
    cell shows as a picture.
    """

    __wrapped__: PlacedPattern
    _rule: _OwnRule

    def __init__(self, *arguments: object) -> None:
        raise TypeError("Get a Pattern from gpulife.pattern(), which takes a name, text or an array.")

    def __repr__(self) -> str:
        place = f" at ({self.x}, {self.y})" * bool(self.x or self.y)
        rule = f", {shorten(ascii(spelling := self._rule.spelling)[1:-1], _LONGEST_RULE_IN_A_REPR)}"
        rule *= spelling not in (None, DEFAULT_RULE)
        cells = "1 cell" if self.population == 1 else f"{self.population:,} cells"
        return f"<Pattern {self.width}x{self.height}{place}, {cells}{rule}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pattern):
            return NotImplemented
        return self.__wrapped__.has_cells_of(other.__wrapped__)

    def __hash__(self) -> int:
        return self.__wrapped__.digest()

    def __bool__(self) -> bool:
        return bool(self.width)

    def __or__(self, other: "Pattern") -> "Pattern":
        return _combined(self, other, "or")

    def __and__(self, other: "Pattern") -> "Pattern":
        return _combined(self, other, "and")

    def __xor__(self, other: "Pattern") -> "Pattern":
        return _combined(self, other, "xor")

    def __sub__(self, other: "Pattern") -> "Pattern":
        return _combined(self, other, "erase")

    def __copy__(self) -> "Pattern":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Pattern":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        facts = {"x": self.x, "y": self.y, "rule": self._rule.spelling, "parity": self._rule.parity}
        version = _PICKLE_VERSIONS[self.__wrapped__.highest_state > 1 or bool(self._rule.context.text)]
        facts |= {"rule_text": text} if (text := self._rule.context.text) else {}
        return _unpickle_pattern, (version, facts | {"pieces": pickled_pieces(self.__wrapped__)})

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError(
                "A pattern's cells are packed, so they cannot be had as an array without a copy."
            )
        if (kind := np.dtype(np.uint8 if dtype is None else dtype)) != np.uint8:
            require_converted_array(self.width, self.height, kind.name, kind.itemsize)
        return self.to_numpy().astype(kind, copy=False)

    @property
    def x(self) -> int:
        """The column of the bounding box's top-left corner."""
        return self.__wrapped__.x

    @property
    def y(self) -> int:
        """The row of the bounding box's top-left corner."""
        return self.__wrapped__.y

    @property
    def width(self) -> int:
        """The width of the bounding box."""
        return self.__wrapped__.width

    @property
    def height(self) -> int:
        """The height of the bounding box."""
        return self.__wrapped__.height

    @property
    def population(self) -> int:
        """The number of live cells."""
        return self.__wrapped__.population

    @property
    def rule(self) -> str:
        """The rule that the methods use unless they are given another.

        It is the one given to `pattern`, or that of the pattern's file, its world or its last `advance`, and
        otherwise Life. So `gpulife.pattern("replicator").advance(12)` runs in HighLife.
        """
        return str(self._rule.parsed())

    def shift(self, *, x: int = 0, y: int = 0) -> "Pattern":
        """Return the pattern moved `x` cells east and `y` cells south."""
        return _made(self.__wrapped__.shifted(whole_number("x", x), whole_number("y", y)), self._rule)

    def at_origin(self) -> "Pattern":
        """Return the pattern with its box's corner at (0, 0), so that `==` compares shapes alone."""
        return self.shift(x=-self.x, y=-self.y)

    def rotate(self, turns: int = 1) -> "Pattern":
        """Return the pattern after `turns` quarter turns clockwise about the cell (0, 0).

        One turn takes (x, y) to (-y, x), so a pattern that was at (0, 0) gets negative coordinates.
        """
        turns = whole_number("number of quarter turns", turns)
        if abs(turns) in (90, 180, 270):
            raise InputError(
                f"rotate() takes quarter turns, not degrees: for {turns} degrees, {turns // 90}."
            )
        return _made(self.__wrapped__.turned(turns), self._rule)

    def flip(self, axis: Literal["x", "y"]) -> "Pattern":
        """Return the pattern's mirror image. One that was at (0, 0) gets negative coordinates.

        Args:
            axis: "x" takes each x to -x, which swaps east and west. "y" takes each y to -y.
        """
        if not isinstance(axis, str) or axis not in ("x", "y"):
            raise InputError(
                f"flip() takes 'x' to swap east and west, or 'y' to swap north and south, not {quote(axis)}."
            )
        return _made(self.__wrapped__.mirrored(axis), self._rule)

    def advance(self, generations: int = 1, *, rule: str | None = None) -> "Pattern":
        """Return the pattern as it is so many `generations` later, under `rule` or its own.

        It runs on the infinite plane, and chooses its algorithm as a `World` there does.
        """
        count, (parsed, parity) = generation_count(generations), self._under(rule)
        universe = _on_plane(self.at_origin().__wrapped__, parsed, parity, count)
        universe.step(count)
        after = universe.to_pattern().shifted(self.x, self.y)
        return _made(after, _rule_of(universe) if rule or self._rule.spelling else self._rule)

    def identify(self, *, rule: str | None = None, limit: int = DEFAULT_LIMIT) -> "Identification":
        """Run the pattern on the infinite plane, and return an `Identification` that says what it is.

        With many states or under a Larger than Life rule, there is no apgcode and no census, and a gun or a
        puffer can only be inferred to grow.

        Args:
            rule: The rule to run it under, in place of its own.
            limit: The most generations to run.
        """
        from gpulife.analysis.identification import identify

        limit = generation_count(limit, "limit")
        return identify(plane_to_identify(self.__wrapped__, *self._under(rule)), limit)

    def components(self, *, reach: int = 1) -> "list[Pattern]":
        """Split the pattern into a list of connected parts, in reading order. Each keeps its position.

        Args:
            reach: Cells are connected if they are at most this many rows and columns apart, from 1 to 1,000.
                With 1 they touch. With 2 they may affect one another, under any rule on 3x3 cells.
        """
        from gpulife.analysis.objects.splitting import LONGEST_REACH, components_of

        parts = components_of(self.__wrapped__, whole_number("reach", reach, 1, LONGEST_REACH))
        return [_made(part, self._rule) for part in parts]

    def coordinates(self) -> Numbers:
        """Return an `int64` array with a row of x and y for each live cell, in reading order."""
        return self.__wrapped__.coordinates()

    def to_numpy(self) -> Cells:
        """Return the bounding box as a new `uint8` array, as `numpy.asarray(pattern)` also does."""
        return self.__wrapped__.to_numpy()

    def rle(self, *, rule: str | None = None) -> str:
        """Return the pattern as RLE, ready to paste. It names `rule` or its own, and has no position."""
        export = _on_plane(self.at_origin().__wrapped__, *self._under(rule)).export()
        return rle.as_text(export)

    def save(self, path: PathLike, *, rule: str | None = None) -> None:
        """Write the pattern to `path`, in any format that `World.save` writes.

        A format that can hold them gets the pattern's position, and `rule` or the pattern's own.
        """
        write_file(path, _on_plane(self.__wrapped__, *self._under(rule)).export())

    def _repr_png_(self) -> bytes | None:
        try:
            rule = self._rule.parsed() if self.__wrapped__.highest_state > 1 else LIFE
            return png.for_a_notebook(_on_plane(self.at_origin().__wrapped__, rule, 0).export())
        except GpulifeError:  # it is too large to draw, so the notebook shows its repr
            return None

    def _under(self, rule: str | None) -> tuple[Rule, int]:
        """Return the rule to use, and the parity of the generation that these cells are under it."""
        parsed = self._rule.parsed() if rule is None else parse_rule_for_plane(rule, self._rule.context)
        return parsed, self._rule.parity % parsed.period


def pattern(name: PathLike | Any, *, rule: str | None = None) -> Pattern:
    """Return a `Pattern`, cut to its live cells, with the corner of their box at (0, 0).

    A file's rule is kept, but its grid, comments and generation are not.

    Args:
        name: A built-in name such as "glider", an apgcode, the name of one of Catagolue's soups, a file's
            path, the text of any format such as `bo$2bo$3o!`, or a 2-D array of states.
        rule: A rule to replace the pattern's own. To keep the states of a LifeHistory file, a `.npy` file or
            a matrix, give a rule that has them.
    """
    context = NO_CONTEXT
    if isinstance(name, Pattern):
        if rule is None:
            return name
        cells, (_, generation, context) = name.__wrapped__, vars(name)["_rule"]
    elif not isinstance(name, str | bytes | os.PathLike):
        cells, generation = PlacedPattern.at(_packed(name)), 0
    else:
        source = open_source(os.fsdecode(name) if isinstance(name, bytes) else name, rule)
        cells, generation, context = _cells_of(source), source.generation, source.rule_context
        if rule is None and (spelling := without_grid(source.rule or "")):
            return _made(cells, _own_rule(spelling, generation, context))
    if rule is None:
        return _made(cells, _OwnRule())
    require_states(cells.highest_state, parsed := parse_rule_for_plane(rule, context))
    return _made(cells, _OwnRule.of(parsed, generation))


def _cells_of(source: Source) -> PlacedPattern:
    packed = source.pattern
    if source.format == hdf5.NAME and not packed.quadtree:  # its cells would keep the file open
        packed = PackedPattern.of(piece for each in packed.bitmaps_at(0, 0) for piece in each.trimmed())
    return PlacedPattern.at(packed)


def _packed(cells: Any) -> PackedPattern:
    array = any_host_array(cells)
    if array.ndim == 0:
        raise InputError(f"A pattern is made from a name, a path, text or a 2-D array, not {quote(cells)}.")
    if array.ndim != 2 or array.size:
        check_form(array.shape, array.dtype)
    return PackedPattern.of(piece for bitmap in bitmaps_of(array, MOST_STATES) for piece in bitmap.trimmed())


def _own_rule(spelling: str, generation: int, context: RuleContext) -> _OwnRule:
    try:
        return _OwnRule.of(parse_stored_rule(spelling, context), generation)
    except InputError:
        return _OwnRule(spelling, 0, context)


def pattern_of(universe: Universe) -> Pattern:
    return _made(universe.to_pattern(), _rule_of(universe))


def pattern_of_pieces(pieces: Iterable[Piece]) -> Pattern:
    return _made(PlacedPattern.at(PackedPattern.of(pieces)), _OwnRule())


def _rule_of(universe: Universe) -> _OwnRule:
    return _OwnRule.of(universe.rule, universe.generation)


def _made(cells: PlacedPattern, rule: _OwnRule) -> Pattern:
    result = object.__new__(Pattern)
    vars(result).update(__wrapped__=cells, _rule=rule)
    return result


def _combined(a: Pattern, b: Pattern, operation: Operation) -> Pattern:
    if not isinstance(b, Pattern):
        raise TypeError(f"A Pattern combines with another, such as gpulife.pattern() gives, not {quote(b)}.")
    ours, theirs = (vars(each)["_rule"] for each in (a, b))
    if ours.spelling == theirs.spelling and ours.parity != theirs.parity and a and b:
        raise InputError(
            f"Under {ours.spelling} the background flashes, so the cells of an odd generation cannot be "
            "combined with those of an even one. Advance one of them by 1."
        )
    rule = ours if not theirs.spelling or (ours.spelling and a) else theirs
    return _made(a.__wrapped__.combined(b.__wrapped__, operation), rule)


def _on_plane(cells: PlacedPattern, rule: Rule, parity: int, generations: int = 0) -> PlaneUniverse:
    """Put the cells in a universe that suits a run of that length."""
    updates = cells.population * (generations + 1)
    is_brief = updates <= _MOST_UPDATES_FOR_NUMPY and generations <= _MOST_GENERATIONS_FOR_NUMPY
    universe = empty_plane(
        rule, Hardware("numpy" if is_brief and Plane().holds(cells.box) else "auto"), parity
    )
    universe.place(cells, cells.x, cells.y)
    return universe


def _unpickle_pattern(version: int, facts: dict[str, Any]) -> Pattern:
    """Stored pickles call this as `gpulife._unpickle_pattern`, so its name and arguments can never change."""
    if version not in _PICKLE_VERSIONS:
        raise InputError(
            f"The pattern was pickled in version {quote(version)} of the format, and this release reads "
            f"up to version {_PICKLE_VERSIONS[-1]}. Upgrade gpulife."
        )
    cells = PlacedPattern.at(unpickled_pieces(facts["pieces"]), facts["x"], facts["y"])
    return _made(cells, _OwnRule(facts["rule"], facts["parity"], RuleContext(text=facts.get("rule_text"))))


_unpickle_pattern.__module__ = "gpulife"
