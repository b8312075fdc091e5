"""Outer-totalistic rules and Golly's ways of spelling them, grid suffix included."""

import re
from dataclasses import dataclass

from gpulife.errors import InputError, quote
from gpulife.geometry import Grid


@dataclass(frozen=True)
class Rule:
    """The numbers of live neighbours, out of eight, at which a cell is born and at which it survives."""

    births: frozenset[int]
    survivals: frozenset[int]

    def __str__(self) -> str:
        births, survivals = ("".join(map(str, sorted(counts))) for counts in (self.births, self.survivals))
        return f"B{births}/S{survivals}"

    def lives(self, alive: bool, neighbours: int) -> bool:
        return neighbours in (self.survivals if alive else self.births)


LIFE = Rule(frozenset({3}), frozenset({2, 3}))

_SPELLINGS = [
    r"b(?P<births>[0-9]*)(?:[/_]?s(?P<survivals>[0-9]*)|/)?",
    r"s(?P<survivals>[0-9]*)(?:[/_]?b(?P<births>[0-9]*)|/)?",
    r"(?P<survivals>[0-9]*)/b?(?P<births>[0-9]*)",
    r"b(?P<births>[0-9]*)/(?P<survivals>[0-9]*)",
    r"s(?P<survivals>[0-9]*)/(?P<births>[0-9]*)",
    r"(?P<births>[0-9]*)/s(?P<survivals>[0-9]*)",
]
_OTHER_FAMILIES = {
    r"[bs]?[0-9]*/[bs]?[0-9]*/[cg]?[0-9]+|life(history|super)": "a multi-state rule",
    r"[bs0-9/]*[0-9s/]v": "a von Neumann rule",
    r"[bs0-9/]*[0-9s/]h": "a hexagonal rule",
    r"map.{6,}": "a MAP rule",
    r"w[0-9]+": "a one-dimensional rule",
    r"(?=.*[0-8]-?[aceijknqrtwyz])[bs][-0-8/bsaceijknqrtwyz]+": "an isotropic rule",
}
_OTHER_SURFACES = {"k": "a Klein bottle", "c": "a cross-surface", "s": "a sphere"}


def parse_rule(spelling: str) -> Rule:
    """Read the rule in `spelling`. A grid suffix is left to `parse_grid`."""
    if not isinstance(spelling, str):
        raise InputError(f"The rule must be text such as 'B3/S23', not {quote(spelling)}.")
    name = spelling.partition(":")[0].strip()
    text = name.replace(" ", "").lower()
    if text == "life":
        return LIFE
    match = next(filter(None, (re.fullmatch(form, text) for form in _SPELLINGS)), None)
    if match is None:
        for form, family in _OTHER_FAMILIES.items():
            if re.fullmatch(form, text):
                raise InputError(
                    f"{quote(name)} is {family}, which is not supported. "
                    "gpulife runs two-state rules that count eight neighbours, such as B3/S23."
                )
        raise InputError(f"{quote(name)} is not a rule. Give birth and survival counts, as in B3/S23.")
    rule = Rule(*(frozenset(map(int, match[part] or "")) for part in ("births", "survivals")))
    if 9 in rule.births | rule.survivals:
        raise InputError(f"The rule {quote(name)} counts 9 neighbours, but a cell has only 8.")
    if 0 in rule.births:
        raise InputError(f"The rule {quote(name)} has B0 (birth with no neighbours), which is not supported.")
    return rule


def parse_grid(spelling: str) -> Grid | None:
    """Read the grid that a rule's suffix names (`:T30,20`, `:P8`), or None if it has no suffix."""
    suffix = spelling.partition(":")[2].replace(" ", "").strip()
    if not suffix:
        return None
    match = re.fullmatch(r"([tp])([0-9]{1,18})(?:,([0-9]{1,18})?)?", suffix.lower())
    if match:
        width, height = int(match[2]), int(match[3] or match[2])
        if width == height == 0:  # Golly's way to say unbounded
            return None
        if width and height:
            return Grid(width, height, "torus" if match[1] == "t" else "dead")
        surface = "unbounded in one direction"
    elif re.fullmatch(r"t[0-9,]*[+-][0-9,]*", suffix.lower()):
        surface = "a shifted torus"
    else:
        surface = _OTHER_SURFACES.get(suffix[0].lower(), "not one that can be read")
    raise InputError(
        f"The grid {quote(':' + suffix)} is {surface}. "
        "The supported ones are a torus, as in :T30,20, and a plane with dead edges, as in :P30,20."
    )


def spell(rule: Rule, grid: Grid) -> str:
    """The rule with its grid, as Golly writes it."""
    return f"{rule}:{'T' if grid.wraps else 'P'}{grid.width},{grid.height}"
