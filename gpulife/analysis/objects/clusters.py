"""Groups of cells as shapes with positions. Millions of groups have few shapes, so each is studied once."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpulife.analysis.objects.bodies import CACHED_SHAPES, LARGEST_AREA, NO_SHAPE, Shape, trimmed
from gpulife.analysis.objects.cell_list import (
    PAIRS_AT_A_TIME,
    CellList,
    Flags,
    Links,
    Rectangles,
    components,
    may_overlap,
    pairs_of_one_owner,
)
from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Topology

SQUARE = 8  # a shape of this side fits one word
# How far apart the pieces of one object may lie: a pentadecathlon's halves, or a shuttle and its blocks.
_REACHES = (4, 8, 16)


class Clusters(NamedTuple):
    owner: Numbers
    x: Numbers
    y: Numbers
    kind: Numbers  # which of the shapes
    shapes: list[Shape]
    of_cell: Numbers

    def whose_shape(self, test: Callable[[Shape], object], among: Flags | bool = True) -> Flags:
        kinds = np.flatnonzero(np.bincount(self.kind[np.broadcast_to(among, self.kind.shape)]))
        passes = np.zeros(len(self.shapes), bool)
        passes[kinds] = [bool(test(self.shapes[kind])) for kind in kinds.tolist()]
        return np.logical_and(passes[self.kind], among)


def as_torus(topology: Topology) -> Box | None:
    """Return the grid's box if distances must be measured round both of its axes."""
    return topology.bounds if all(axis.period for axis in topology.axes) else None


def cut_out(cells: CellList, group: Numbers, torus: Box | None = None) -> Clusters:
    count = int(group.max(initial=-1)) + 1
    member = np.empty(count, np.int64)
    member[group] = np.arange(len(group))
    rings = (torus.width, torus.height) if torus else (0, 0)
    x, width, dx = _spans(cells.x, group, member, rings[0])
    y, height, dy = _spans(cells.y, group, member, rings[1])
    widest, tallest = (min(SQUARE, ring // 2) if ring else SQUARE for ring in rings)
    is_small, words = (width <= widest) & (height <= tallest), np.zeros(count, np.int64)
    np.add.at(words, group, 1 << (SQUARE * dy + dx & 63))
    distinct, kind = np.unique(words * is_small, return_inverse=True)
    kinds = {_small_shape(word): number for number, word in enumerate(distinct.tolist())}

    of_large = np.flatnonzero(~is_small[group])
    of_large = of_large[np.argsort(group[of_large], kind="stable")]
    large, starts = np.unique(group[of_large], return_index=True)
    for cluster, members in zip(large.tolist(), np.split(of_large, starts)[1:], strict=True):
        x[cluster], y[cluster], shape = _large_shape(cells.x[members], cells.y[members], rings)
        kind[cluster] = kinds.setdefault(shape, len(kinds))
    return Clusters(cells.owner[member], x, y, kind, list(kinds), group)


def square_cells(word: int) -> Cells:
    return np.unpackbits(np.array([word], np.int64).view(np.uint8), bitorder="little").reshape(SQUARE, SQUARE)


@lru_cache(maxsize=CACHED_SHAPES)
def _small_shape(word: int) -> Shape:
    return trimmed(square_cells(word)).shape


def _spans(places: Numbers, group: Numbers, member: Numbers, ring: int) -> tuple[Numbers, Numbers, Numbers]:
    """Return each group's start and length on one axis, and each cell's offset, up to half a ring."""
    offsets = places - places[member][group]
    if ring:
        offsets -= (offsets + ring // 2) // ring * ring
    low, high = np.zeros((2, len(member)), np.int64)
    np.minimum.at(low, group, offsets)
    np.maximum.at(high, group, offsets)
    return places[member] + low, high - low + 1, offsets - low[group]


def _large_shape(x: Numbers, y: Numbers, rings: tuple[int, int]) -> tuple[int, int, Shape]:
    left, top = _start(x, rings[0]), _start(y, rings[1])
    x, y = (each % ring if ring else each for each, ring in zip((x - left, y - top), rings, strict=True))
    width, height = int(x.max()) + 1, int(y.max()) + 1
    if width * height > LARGEST_AREA or width == rings[0] or height == rings[1]:
        return left, top, NO_SHAPE
    cells = np.zeros((height, width), np.uint8)
    cells[y, x] = 1
    return left, top, Shape(width, height, np.packbits(cells).tobytes())


def _start(places: Numbers, ring: int) -> int:
    """Return the lowest coordinate or, on a ring, the one after the widest gap."""
    if not ring:
        return int(places.min())
    taken: list[int] = sorted(set(places.tolist()))
    return max(pairwise([taken[-1] - ring, *taken]), key=lambda ends: ends[1] - ends[0])[1]


def mended(
    cells: CellList, clusters: Clusters, topology: Topology, is_known: Callable[[Shape], object]
) -> Clusters:
    """Join each unknown cluster to those around it, wherever that makes a known one."""
    torus = as_torus(topology)
    for reach in _REACHES:
        corner = np.stack((clusters.x, clusters.y), axis=1)
        size = np.array([shape[:2] for shape in clusters.shapes], np.int64).reshape(-1, 2)[clusters.kind]
        is_broken = ~clusters.whose_shape(is_known) & size.all(axis=1)
        if (grid := topology.bounds) and not torus:  # what leans on a dead edge is no object
            is_broken &= ((corner > 0) & (corner + size < (grid.width, grid.height))).all(axis=1)
        if not is_broken.any():
            break
        broken, others = np.flatnonzero(is_broken), np.flatnonzero(size.all(axis=1))
        if torus:
            pairs = pairs_of_one_owner(clusters.owner, broken, others)
        else:
            these, those = (
                Rectangles(some, clusters.owner[some], corner[some] - margin, (corner + size)[some] + margin)
                for some, margin in ((broken, reach), (others, 0))
            )
            pairs = may_overlap(these, those, PAIRS_AT_A_TIME)
        links = [within(reach, pair, corner, size, torus) for pair in pairs]
        clusters = joined_where(is_known, cells, clusters, links, torus)
    return clusters


def joined_where(
    is_whole: Callable[[Shape], object],
    cells: CellList,
    clusters: Clusters,
    links: list[Links],
    torus: Box | None,
) -> Clusters:
    joined = components(len(clusters.kind), links)
    unions = cut_out(cells, joined[clusters.of_cell], torus)
    is_kept = unions.whose_shape(is_whole, np.bincount(joined) > 1)[joined]
    kept = components(len(clusters.kind), [(a[is_kept[a]], b[is_kept[a]]) for a, b in links])
    return cut_out(cells, kept[clusters.of_cell], torus)


def within(reach: int, pair: Links, corner: Numbers, size: Numbers, torus: Box | None) -> Links:
    """Return those pairs of boxes whose cells may be within reach of each other."""
    a, b = pair
    # From where b would first be within reach of a.
    along = corner[b] - corner[a] + size[b] - 1 + reach
    if torus:
        along %= (torus.width, torus.height)
    is_near = ((along >= 0) & (along <= size[a] + size[b] - 2 + 2 * reach)).all(axis=1)
    return a[is_near], b[is_near]
