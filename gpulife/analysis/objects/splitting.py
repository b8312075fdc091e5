"""Split a pattern into its connected components."""

from collections.abc import Iterator

import numpy as np

from gpulife.analysis.objects.cell_list import Links, components, squeezed
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.run_lengths import Runs
from gpulife.system.resources import require_host_memory

LONGEST_REACH = 1000

_BYTES_PER_CELL, _BYTES_PER_COMPONENT = 250, 1500


def components_of(pattern: PlacedPattern, reach: int) -> list[PlacedPattern]:
    """Return the groups of cells that are linked by steps of at most `reach` rows and columns."""
    count, advice = pattern.population, "Work on a part of it."
    if not count:
        return []
    require_host_memory(f"Splitting {count:,} cells", _BYTES_PER_CELL * count, advice)
    x, y = pattern.offsets().T
    group = np.arange(count)
    for a, b in _links(squeezed(x, reach), squeezed(y, reach), reach):
        group = components(int(group.max()) + 1, [(group[a], group[b])])[group]
    ends, order = np.cumsum(np.bincount(group)), np.argsort(group, kind="stable")
    require_host_memory(f"A list of {len(ends):,} patterns", _BYTES_PER_COMPONENT * len(ends), advice)
    if pattern.highest_state > 1:
        states, groups = _states_in_reading_order(pattern), np.split(order, ends[:-1])
        return [
            PlacedPattern.of_cells(x[each], y[each], states[each]).shifted(pattern.x, pattern.y)
            for each in groups
        ]
    parts = (Runs(y[cells], x[cells], x[cells] + 1).joined() for cells in np.split(order, ends[:-1]))
    return [PlacedPattern.of_pieces([part], pattern.x, pattern.y) for part in parts]


def _states_in_reading_order(pattern: PlacedPattern) -> Cells:
    x, y, states = pattern.listed()
    return states[np.lexsort((x, y))]


def _links(x: Numbers, y: Numbers, reach: int) -> Iterator[Links]:
    """Link each cell to the first and last within reach in each row. Those between link to one of them."""
    pitch = int(x.max()) + 2 * reach + 1
    keys = y * pitch + x
    beside = np.flatnonzero(np.diff(keys) <= reach)
    yield beside, beside + 1
    for drop in range(1, min(reach, int(y[-1])) + 1):
        first = np.searchsorted(keys, keys + (drop * pitch - reach))
        last = np.searchsorted(keys, keys + (drop * pitch + reach), "right") - 1
        near = np.flatnonzero(first <= last)
        yield np.tile(near, 2), np.concatenate((first[near], last[near]))
