"""The live cells of many worlds as one list, and which cells or rectangles lie near one another."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Numbers, Words, distinct_rows, set_bits
from gpulife.cells.geometry import Box

INFLUENCE = 2  # cells that are further apart than this share no neighbour

Flags = NDArray[np.bool_]
Links = tuple[Numbers, Numbers]

PAIRS_AT_A_TIME = 1 << 18

_STRIP = 16  # cells across


class CellList(NamedTuple):
    owner: Numbers  # which world
    x: Numbers
    y: Numbers

    @classmethod
    def of_grids(cls, words: Words) -> "CellList":
        """List the cells of packed rows, which are indexed [world, row, word]."""
        places = set_bits(words.ravel())
        word, bit = places >> 6, places & 63
        row = word // words.shape[2]
        owner = row // words.shape[1]
        return cls(owner, 64 * (word - row * words.shape[2]) + bit, row - owner * words.shape[1])

    @classmethod
    def joined(cls, parts: Iterable["CellList"]) -> "CellList":
        return cls(*map(np.concatenate, zip([np.empty(0, np.int64)] * 3, *parts, strict=True)))

    def where(self, which: Any) -> "CellList":
        return CellList(self.owner[which], self.x[which], self.y[which])

    def keys(self) -> tuple[Numbers, int]:
        """Return a key for each cell in reading order, and the amount by which keys grow from row to row.

        Along a row, keys differ as x does. Distances are kept only as far as INFLUENCE.
        """
        x, y = (each - each.min(initial=0) for each in (self.x, self.y))
        if (int(self.owner.max(initial=0)) + 1) * _extent(x) * _extent(y) >= 1 << 62:
            x, y = squeezed(x, INFLUENCE), squeezed(y, INFLUENCE)
        return (self.owner * _extent(y) + y) * _extent(x) + x, _extent(x)


def _extent(places: Numbers) -> int:
    return int(places.max(initial=0)) + 2 * INFLUENCE + 1


def squeezed(places: Numbers, reach: int) -> Numbers:
    """Shorten the gaps that are out of reach, so that x and y fit one number."""
    distinct, which = np.unique(places, return_inverse=True)
    closer: Numbers = np.cumsum(np.minimum(np.diff(distinct, prepend=distinct[0]), reach + 1))[which]
    return closer


def owners_that_differ(a: CellList, b: CellList, count: int) -> Flags:
    differs: Flags = np.bincount(a.owner, minlength=count) != np.bincount(b.owner, minlength=count)
    a, b = (cells.where(~differs[cells.owner]) for cells in (a, b))
    ours, theirs = np.sort(CellList.joined((a, b)).keys()[0].reshape(2, -1))
    differs[np.sort(a.owner)[ours != theirs]] = True
    return differs


def components(count: int, links: Iterable[Links]) -> Numbers:
    """Return the connected component of each of so many nodes, numbered in order of first members."""
    parent = np.arange(count)
    a, b = map(np.concatenate, zip((parent[:0], parent[:0]), *links, strict=True))
    while len(a):
        parent[np.maximum(a, b)] = np.minimum(a, b)  # of several links, one wins, and the others come again
        while not np.array_equal(grandparent := parent[parent], parent):
            parent = grandparent
        a, b = parent[a], parent[b]
        apart = np.flatnonzero(a != b)
        a, b = a[apart], b[apart]
    groups: Numbers = (np.cumsum(parent == np.arange(count)) - 1)[parent]
    return groups


def influence_groups(cells: CellList, torus: Box | None = None) -> Numbers:
    """Return each cell's group, such that no group's next generation depends on another."""
    stretch, links = _stretches(cells)
    if torus:
        x, y = cells.x + INFLUENCE, cells.y + INFLUENCE
        at_sides = (x < 2 * INFLUENCE) | (x >= torus.width)
        at_ends = (y < 2 * INFLUENCE) | (y >= torus.height)
        # Rolled, the cells at a seam lie together.
        shifts = (INFLUENCE, 0), (0, INFLUENCE), (INFLUENCE, INFLUENCE)
        for chosen, (dx, dy) in zip((at_sides, at_ends, at_sides & at_ends), shifts, strict=True):
            owner, x, y = cells.where(index := np.flatnonzero(chosen))
            rolled = influence_groups(CellList(owner, (x + dx) % torus.width, (y + dy) % torus.height))
            links.append(links_within(rolled, stretch[index]))
    return components(int(stretch.max(initial=-1)) + 1, links)[stretch]


def links_within(group: Numbers, members: Numbers) -> Links:
    """Return enough links to join the members that are in one group."""
    leader = np.empty_like(members)
    leader[group] = members
    others = np.flatnonzero(leader[group] != members)
    return members[others], leader[group[others]]


def _stretches(cells: CellList) -> tuple[Numbers, list[Links]]:
    """Return each cell's stretch of a row, which has no gap wider than one, and the links between them."""
    keys, pitch = cells.keys()
    order = np.argsort(keys) if (keys[1:] < keys[:-1]).any() else slice(None)
    keys, stretch = keys[order], np.empty_like(keys)
    is_left = np.diff(keys, prepend=-INFLUENCE - 1) > INFLUENCE
    stretch[order] = np.cumsum(is_left) - 1
    starts = np.flatnonzero(is_left)
    lefts, rights = np.append(keys[starts], np.iinfo(np.int64).max), np.roll(keys[starts - 1], -1)
    links = []
    for drop in range(pitch, INFLUENCE * pitch + 1, pitch):
        upper, lower = np.arange(len(starts)), np.searchsorted(rights, lefts[:-1] + (drop - INFLUENCE))
        while len(near := np.flatnonzero(lefts[lower] <= rights[upper] + (drop + INFLUENCE))):
            links.append((upper[near], lower[near]))
            upper, lower = links[-1][0], links[-1][1] + 1
    return stretch, links


def ranges(starts: Numbers, lengths: Numbers) -> Links:
    """List all the numbers in some ranges. Return the range that each is in, and the numbers."""
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (starts + lengths - np.cumsum(lengths))[which]


def pairs_of_one_owner(owner: Numbers, these: Numbers, those: Numbers) -> Iterator[Links]:
    """Yield each of `these` paired with each of `those` in the same world, some at a time."""
    those = those[np.argsort(owner[those], kind="stable")]
    starts, ends = (np.searchsorted(owner[those], owner[these], side) for side in ("left", "right"))
    size = max(1, PAIRS_AT_A_TIME // int((ends - starts).max(initial=1) or 1))
    for first in range(0, len(these), size):
        some = slice(first, first + size)
        which, place = ranges(starts[some], ends[some] - starts[some])
        yield these[some][which], those[place]


class Rectangles(NamedTuple):
    """Rectangles with rows of two coordinates, along and across. Each meets only those of its group."""

    item: Numbers
    group: Numbers
    low: Numbers
    high: Numbers


def may_overlap(these: Rectangles, those: Rectangles, pairs_at_a_time: int) -> Iterator[Links]:
    """Yield pairs of items that include all that overlap, each once, at a cost that follows their number.

    Only `these` may be long. Their items must be in order, and all the pairs of one of them come together.
    """
    if not len(these.item) or not len(those.item):
        return
    (a, a_strips, a_first), (b, b_strips, b_first) = _in_strips(these), _in_strips(those)
    strip = distinct_rows(np.concatenate((a_strips, b_strips)))[1]
    places, place = np.unique(those.low[:, 0], return_inverse=True)
    keys = strip[len(a) :] * (len(places) + 1) + place[b]
    order = np.argsort(keys)
    longest = int((those.high[:, 0] - those.low[:, 0]).max())
    first = np.searchsorted(places, these.low[:, 0] - longest)
    last = np.searchsorted(places, these.high[:, 0], "right")
    strip_keys = strip[: len(a)] * (len(places) + 1)
    starts, ends = (np.searchsorted(keys[order], strip_keys + each[a]) for each in (first, last))

    batch = (np.cumsum(ends - starts) // pairs_at_a_time)[np.searchsorted(these.item[a], these.item[a])]
    for some in np.split(np.arange(len(a)), np.flatnonzero(np.diff(batch)) + 1):
        which, found = ranges(starts[some], ends[some] - starts[some])
        ours, theirs = some[which], order[found]
        is_new = a_first[ours] | b_first[theirs]  # otherwise they have met in the strip before
        yield these.item[a[ours[is_new]]], those.item[b[theirs[is_new]]]


def _in_strips(rectangles: Rectangles) -> tuple[Numbers, Numbers, Flags]:
    """List each rectangle once for each strip that it lies in, with whether that strip is its first."""
    first, last = rectangles.low[:, 1] // _STRIP, rectangles.high[:, 1] // _STRIP
    which, strip = ranges(first, last - first + 1)
    return which, np.stack((strip, rectangles.group[which]), axis=1), strip == first[which]
