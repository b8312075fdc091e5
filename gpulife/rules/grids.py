"""Read and write the grid that follows a rule, as in `B3/S23:T30,20`, by Golly's conventions."""

import contextlib
import os
import re
from functools import cache
from typing import NamedTuple

from gpulife.cells.topology import Grid, Plane, Topology, Tube, has_plain_edges
from gpulife.errors import InputError, notices, quote
from gpulife.rules.larger import read_fields
from gpulife.rules.names import spelled_out
from gpulife.rules.rule import LargerRule, Rule

PATH = re.compile(r"(.*\.rule)\s*(?::([^:]*))?", re.IGNORECASE | re.DOTALL)

_EDGES = {"T": "torus", "P": "dead", "K": "klein", "C": "cross-surface", "S": "sphere"}
_ENDLESS_EDGES = {"T": "tube", "P": "strip"}
_LETTERS = {edges: letter for letter, edges in (*_EDGES.items(), *_ENDLESS_EDGES.items())}
_LETTERS["shifted-torus"] = "T"
_SIDE = r"([0-9]{0,18})(\*?)([+-][0-9]{0,18})?"
_SUFFIX = re.compile(rf"([TPKCS]){_SIDE}(?:,(?=.){_SIDE}|,)?")


class _Side(NamedTuple):
    length: int
    is_twisted: bool
    shift: int  # less than the length, and of either sign

    @classmethod
    def of(cls, digits: str, star: str, shift: str | None) -> "_Side":
        length, size = int(digits or 0), int((shift or "")[1:] or 0)
        size = size % length if length else size
        return cls(length, bool(star), -size if shift and shift[0] == "-" else size)


def split(spelling: str) -> tuple[str, str]:
    """Return the rule and the grid. A path may have colons of its own."""
    if path := PATH.fullmatch(spelling):
        return path[1].strip(), path[2] or ""
    name, _, grid = spelling.partition(":")
    return name.strip(), grid


def parse_grid(spelling: str | os.PathLike[str]) -> Grid | Tube | None:
    """Read the grid in a rule's suffix. Return None if it names none."""
    rule, suffix = split(os.fspath(spelling))
    if not (suffix := "".join(suffix.split())):
        return None
    name = f"The grid {quote(':' + suffix)}"
    if not (match := _SUFFIX.fullmatch(suffix.upper())):
        raise InputError(
            f"{name} is not one that can be read. Give T for a torus, P for dead edges, K for a Klein "
            "bottle, C for a cross-surface or S for a sphere, and then the size, as in :T30,20."
        )
    letter, across = match[1], _Side.of(*match.groups()[1:4])
    down = _Side(across.length, False, 0) if match[5] is None else _Side.of(*match.groups()[4:])
    if least := _least_side(rule) * (letter in _ENDLESS_EDGES and len(suffix) > 1):
        if min(across.length, down.length) < least:
            _say_that_sides_are_raised(name, least)
        across, down = (side._replace(length=max(side.length, least)) for side in (across, down))
    if mistake := _mistake(letter, across, down):
        raise InputError(f"{name} {mistake}.")
    return _topology(letter, across, down)


def _least_side(rule: str) -> int:
    """Golly makes each side of a Larger than Life grid at least twice the range, even one of 0."""
    with contextlib.suppress(InputError):  # a wrong rule is explained where it is read
        if fields := read_fields(rule, spelled_out(rule)):
            return 2 * fields.radius
    return 0


@cache  # since one command may read a spelling several times
def _say_that_sides_are_raised(name: str, least: int) -> None:
    notices.warning("%s has a side under twice the rule's range, so it is %d, as in Golly.", name, least)


def is_too_small_to_spell(rule: Rule, grid: Topology) -> bool:
    """Tell whether `parse_grid` would make a larger grid of what `spell` returns."""
    return isinstance(rule, LargerRule) and isinstance(grid, Grid) and min(grid.box[2:]) < 2 * rule.radius


def check_surface(rule: Rule, topology: Topology) -> None:
    if isinstance(rule, LargerRule) and not has_plain_edges(topology):
        raise InputError(
            f"The edges of a {topology.surface} are joined only for rules on 3x3 cells, and {quote(rule)} is "
            "a Larger than Life rule. As in Golly, it runs on a torus, with dead edges or on the plane."
        )


def _mistake(letter: str, across: _Side, down: _Side) -> str | None:
    is_shifted, is_bounded = bool(across.shift or down.shift), bool(across.length and down.length)
    if (across.is_twisted or down.is_twisted) and letter != "K":
        return "has a *, which marks the twisted edges of a Klein bottle, as in :K30*,20"
    if across.is_twisted and down.is_twisted:
        return "has two twists, and a Klein bottle has one. With two it is a cross-surface, as in :C30,20"
    if not is_bounded and letter not in _ENDLESS_EDGES:
        return "needs both its sides. Only a torus (T) or dead edges (P) can have an endless side of 0"
    if letter == "S" and across.length != down.length:
        return "is a sphere, which must be square, as in :S30"
    if is_shifted and (letter not in "TK" or not is_bounded):
        return "has a shift, which only a bounded torus or a Klein bottle can have"
    if letter == "K" and (down if across.is_twisted else across).shift:
        return "has a shift on the side with no twist. A Klein bottle's follows the *, as in :K30*+1,20"
    if across.shift and down.shift:
        return "has two shifts, and a torus can have one, as in :T30+7,20"
    return None


def _topology(letter: str, across: _Side, down: _Side) -> Grid | Tube | None:
    width, height, shift = across.length, down.length, across.shift or down.shift
    if width == height == 0:  # Golly's way to say unbounded
        return None
    if not (width and height):
        return Tube(width or height, _ENDLESS_EDGES[letter], endless=1 if width else 0)
    if letter == "K":
        return Grid(width, height, "klein", 0 if across.is_twisted else 1, shift).resized(width, height)
    if shift:
        return Grid(width, height, "shifted-torus", 0 if across.shift else 1, shift)
    return Grid(width, height, _EDGES[letter])


def surface_of(topology: Topology) -> str | None:
    """Return what follows a rule's colon on that topology, such as `K30*,20`. The plane has nothing."""
    if isinstance(topology, Plane):
        return None
    sides = [str(axis.length) for axis in topology.axes]
    if isinstance(topology, Grid):
        twist = "*" if topology.edges == "klein" else ""
        sides[topology.side] += f"{twist}{topology.shift:+}" if topology.shift else twist
    return f"{_LETTERS[topology.edges]}{sides[0] if topology.edges == 'sphere' else ','.join(sides)}"


def spell(rule: Rule, grid: Topology) -> str:
    """Return the rule with its grid, as Golly writes them."""
    return f"{rule}:{surface}" if (surface := surface_of(grid)) else str(rule)
