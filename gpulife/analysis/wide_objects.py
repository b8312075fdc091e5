"""The census of one settled world, in which a Cordership or a loop of gliders counts as one object."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpulife.analysis.convoys import LONGEST_WATCH, SHORTEST_WATCH, Convoy, convoys_of
from gpulife.analysis.cycles import least_period
from gpulife.analysis.escapes.search import motion_if_settled
from gpulife.analysis.motion import spare_plane, tiles_of
from gpulife.analysis.objects.bodies import LONG_HORIZON, Conditions
from gpulife.analysis.objects.cell_list import CellList, components, influence_groups
from gpulife.analysis.objects.census import census_of_universe
from gpulife.analysis.objects.identifying import UNIDENTIFIED, identify
from gpulife.analysis.objects.tally import counts_of
from gpulife.analysis.phases import apgcode_on
from gpulife.cells.bitmap import Numbers
from gpulife.cells.topology import Plane
from gpulife.universes.plane import PlaneUniverse
from gpulife.universes.universe import Universe

_MOST_CELLS = 1 << 18
_BRUSH = 64  # generations, in which a ship gets clear of what it was passing
_LARGEST_CHANCE_GROUP = 256  # cells


def census_of_world(universe: Universe, period: int) -> dict[str, int]:
    """Count the objects of a universe that stands at its `stable_at`, with the commonest first."""
    # The usual census would miss a loop's gliders, and take minutes over the parts of a large machine.
    if period > 2 and (counts := _by_convoys(universe)):
        return counts
    counts = counts_of(census_of_universe(universe, period))
    return (period <= 2 and UNIDENTIFIED in counts and _by_convoys(universe)) or counts


def _by_convoys(universe: Universe) -> dict[str, int] | None:
    """If the usual proof cannot cut the world into objects, run a copy on, and count those of each convoy."""
    if not isinstance(universe, PlaneUniverse) or universe.population() > _MOST_CELLS:
        return None
    spare, watch = spare_plane(universe, universe.tiles(), universe.generation), SHORTEST_WATCH
    spare.step(_BRUSH)
    while watch <= 2 * LONGEST_WATCH and not motion_if_settled(spare, is_thorough=True):
        start = spare.snapshot()
        if convoys := convoys_of(spare, watch):
            found = sum((_objects_in(convoy, spare) for convoy in convoys), Counter[str]())
            return dict(sorted(found.items(), key=lambda item: (-item[1], item[0])))
        spare.restore(start)
        spare.step(watch)
        watch *= 2
    return None


def _objects_in(convoy: Convoy, spare: PlaneUniverse) -> Counter[str]:
    found, known = Counter[str](), dict[bytes, dict[str, int]]()
    for cells in _interacting_groups(convoy, spare):
        if (shape := (cells - cells[0]).tobytes()) not in known:
            spare.set_tiles(tiles_of(*cells.T), convoy.generation)
            known[shape] = _codes(spare, convoy.period)
        found.update(known[shape])
    return found


def _codes(universe: PlaneUniverse, multiple: int) -> dict[str, int]:
    """Name a group's pieces if they account for its motion, and otherwise the whole."""
    x, y = universe.tiles().cells()
    conditions = Conditions.at(universe.rule, universe.generation, LONG_HORIZON)
    period, displacement = least_period(universe, universe.snapshot(), multiple) or (multiple, None)
    assert displacement
    if period <= 2 or len(x) <= _LARGEST_CHANCE_GROUP:
        pieces = counts_of(
            identify(CellList(np.zeros_like(x), x, y), Plane(), conditions, np.array([period]))
        )
        if UNIDENTIFIED not in pieces and all(code.startswith("xq") == any(displacement) for code in pieces):
            periods = (1 if code.startswith("xs") else int(code[2 : code.index("_")]) for code in pieces)
            if math.lcm(*periods) == period:
                return pieces
    # Catagolue's name for what is oversized.
    stand_in = (
        f"ov_s{len(x)}" if period == 1 and not any(displacement) else f"ov_{'pq'[any(displacement)]}{period}"
    )
    return {apgcode_on(universe, period, displacement) or stand_in: 1}


def _interacting_groups(convoy: Convoy, spare: PlaneUniverse) -> Iterator[Numbers]:
    """Yield the cells that come near one another at any time, by following them through a period."""
    spare.set_tiles(convoy.cells, convoy.generation)
    first = now = convoy.cells.listed()
    group = ancestor = np.arange(len(first))  # of each first cell; and one of those for each present cell
    for _ in range(convoy.period):
        spare.step()
        x, y = np.concatenate((now, later := spare.tiles().listed())).T
        near, near_later = np.split(influence_groups(CellList(np.zeros_like(x), x, y)), [len(now)])
        leader = np.empty(len(x), np.int64)
        leader[near] = ancestor
        group = components(len(first), [(group[ancestor], group[leader[near]])])[group]
        now, ancestor = later, leader[near_later]
    group = components(len(first), [(group[ancestor], group)])[group]
    order = np.argsort(group, kind="stable")
    yield from np.split(first[order], np.flatnonzero(np.diff(group[order])) + 1)
