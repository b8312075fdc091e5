"""How many of each object there are, and in which world each was first seen."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.errors import shorten

_KINDS_IN_A_REPR = 3


class Find(NamedTuple):
    number: int
    first_owner: int


Tally = dict[str, Find]


def tally_of(kind: Numbers, owner: Numbers, codes: Sequence[Sequence[str]]) -> Tally:
    """Count the objects in some clusters, given the apgcodes in each kind of cluster."""
    numbers = np.bincount(kind, minlength=len(codes))
    first_owners = np.full(len(codes), np.iinfo(np.int64).max)
    np.minimum.at(first_owners, kind, owner)
    finds = zip(codes, map(Find, numbers.tolist(), first_owners.tolist()), strict=True)
    return merged({code: find} for objects, find in finds if find.number for code in objects)


def merged(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for code, (number, owner) in tally.items():
            before = total.get(code) or Find(0, owner)
            total[code] = Find(before.number + number, min(before.first_owner, owner))
    return total


def renumbered(tally: Tally, owners: Sequence[int] | Numbers) -> Tally:
    return {code: Find(number, int(owners[owner])) for code, (number, owner) in tally.items()}


def counts_of(tally: Tally) -> dict[str, int]:
    """Return the number of each object, with the commonest first."""
    return {code: tally[code].number for code in sorted(tally, key=lambda code: (-tally[code].number, code))}


def abridged_census(census: dict[str, int] | None) -> str:
    """Write a census for a repr: its commonest objects, and the number of other kinds."""
    if census is None:
        return "None"
    shown = [f"{shorten(code, 20)!r}: {count}" for code, count in islice(census.items(), _KINDS_IN_A_REPR)]
    others = len(census) - len(shown)
    return "{" + ", ".join(shown + [f"and {others:,} more"] * bool(others)) + "}"
