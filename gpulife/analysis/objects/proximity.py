"""Find the rectangles that may overlap by sorting them, at a cost that follows the pairs that are found."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpulife.analysis.objects.cell_list import Flags, Links, ranges
from gpulife.cells.bitmap import Numbers, distinct_rows

_STRIP = 16  # cells across


class Rectangles(NamedTuple):
    """Each has rows of two coordinates, along and across, and meets only those of its own group."""

    item: Numbers
    group: Numbers
    low: Numbers
    high: Numbers


def may_overlap(these: Rectangles, those: Rectangles, pairs_at_a_time: int) -> Iterator[Links]:
    """Yield pairs of items that include all that overlap, each once. Only `these` may be long.

    Their items must be in order, and all the pairs of one of them come together.
    """
    if not len(these.item) or not len(those.item):
        return
    (a, a_strips, a_first), (b, b_strips, b_first) = _in_strips(these), _in_strips(those)
    strip = distinct_rows(np.concatenate((a_strips, b_strips)))[1]
    places, place = np.unique(those.low[:, 0], return_inverse=True)
    keys = strip[len(a) :] * (len(places) + 1) + place[b]
    order = np.argsort(keys)
    longest = int((those.high[:, 0] - those.low[:, 0]).max())
    bounds = (
        np.searchsorted(places, these.low[:, 0] - longest),
        np.searchsorted(places, these.high[:, 0], "right"),
    )
    starts, ends = (
        np.searchsorted(keys[order], strip[: len(a)] * (len(places) + 1) + each[a]) for each in bounds
    )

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
