"""How many of each object there are, and in which worlds each was first seen."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gpulife.cells.bitmap import Numbers
from gpulife.errors import shorten

SAMPLES = 3  # worlds that are remembered for each object
_KINDS_IN_A_REPR = 3
_NO_OWNER = np.iinfo(np.int64).max


class Find(NamedTuple):
    number: int
    first_owners: tuple[int, ...]  # in order


Tally = dict[str, Find]


def tally_of(kind: Numbers, owner: Numbers, codes: Sequence[Sequence[str]]) -> Tally:
    """Count the objects in some clusters, given the apgcodes in each kind of cluster."""
    numbers, firsts = np.bincount(kind, minlength=len(codes)), np.full((SAMPLES, len(codes)), _NO_OWNER)
    for lowest in firsts:
        np.minimum.at(lowest, kind, owner)
        owner = np.where(owner == lowest[kind], _NO_OWNER, owner)
    owners = (tuple(each for each in some if each != _NO_OWNER) for some in firsts.T.tolist())
    finds = zip(codes, map(Find, numbers.tolist(), owners), strict=True)
    return merged({code: find} for objects, find in finds if find.number for code in objects)


def merged(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for code, find in tally.items():
            if before := total.get(code):
                owners = sorted({*before.first_owners, *find.first_owners})
                find = Find(before.number + find.number, tuple(owners[:SAMPLES]))
            total[code] = find
    return total


def renumbered(tally: Tally, owners: Sequence[int] | Numbers) -> Tally:
    """Give the owners new numbers, which must be in the same order."""
    return {
        code: Find(number, tuple(int(owners[owner]) for owner in firsts))
        for code, (number, firsts) in tally.items()
    }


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
