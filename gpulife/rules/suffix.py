"""The grid that Golly names after a rule: `:T30,20` or `:P8`."""

import re

from gpulife.errors import InputError, quote
from gpulife.geometry import Grid, Plane, Surface
from gpulife.rules.rule import Rule

_OTHER_SURFACES = {"k": "a Klein bottle", "c": "a cross-surface", "s": "a sphere"}
_SIDE = r"([0-9]{0,18})(?:[+-]0+)?"  # a shift of nothing is no shift


def parse_grid(spelling: str) -> Grid | None:
    """Read the grid in a rule's suffix, or None if it names none."""
    suffix = "".join(spelling.partition(":")[2].split())
    if not suffix:
        return None
    if match := re.fullmatch(rf"([tp]){_SIDE}(?:,{_SIDE})?", suffix.lower()):
        width, height = int(match[2] or 0), int(match[3] or match[2] or 0)
        if width == height == 0:  # Golly's way to say unbounded
            return None
        if width and height:
            return Grid(width, height, "torus" if match[1] == "t" else "dead")
        surface = f"a {'tube' if match[1] == 't' else 'strip'}, unbounded in one direction"
    elif re.fullmatch(r"t[0-9,]*[+-][0-9,]*", suffix.lower()):
        surface = "a shifted torus"
    else:
        surface = _OTHER_SURFACES.get(suffix[0].lower(), "not one that can be read")
    raise InputError(
        f"The grid {quote(':' + suffix)} is {surface}. "
        "The supported ones are a torus, as in :T30,20, and a plane with dead edges, as in :P30,20."
    )


def spell(rule: Rule, grid: Surface) -> str:
    """The rule with its grid, as Golly writes it."""
    if isinstance(grid, Plane):
        return str(rule)
    return f"{rule}:{'T' if grid.wraps else 'P'}{grid.width},{grid.height}"
