"""Prove that worlds on the plane are nothing but bodies that will never affect one another."""

from functools import partial
from itertools import islice

import numpy as np

from gpulife.analysis.escapes.encounters import disturbances, encounters
from gpulife.analysis.objects.bodies import SHORT_HORIZON, Conditions, body_of
from gpulife.analysis.objects.cell_list import CellList, Flags, components, influence_groups, links_within
from gpulife.analysis.objects.clusters import Clusters, cut_out, mended
from gpulife.analysis.objects.forecast import Forecast
from gpulife.analysis.objects.separation import with_partners
from gpulife.cells.topology import Plane

_MOST_UNKNOWN_SHAPES = 12  # a world with more is still busy, and is not worth a long horizon


def prove(cells: CellList, count: int, conditions: Conditions, age: int) -> tuple[Flags, Forecast]:
    """Return which of so many owners are settled, and their bodies. A long horizon needs a single owner."""
    is_settled, group = np.ones(count, bool), influence_groups(cells)
    is_body, is_thorough = partial(body_of, conditions=conditions), conditions.horizon > SHORT_HORIZON
    while True:
        # Every cluster must repeat itself alone.
        clusters = cut_out(cells, group)
        if count == 1 and _is_busy(clusters, conditions):
            return ~is_settled, Forecast.of(clusters, np.zeros(len(clusters.kind), bool), conditions, age)
        if is_thorough:
            clusters = with_partners(cells, mended(cells, clusters, Plane(), is_body), None, conditions)
        is_settled[clusters.owner[~clusters.whose_shape(is_body)]] = False
        forecast = Forecast.of(clusters, is_kept := is_settled[clusters.owner], conditions, age)

        # Bodies that keep near one another are tried again as one.
        still = np.flatnonzero(~forecast.is_ship)
        body, footprints = forecast.where(still).footprints()
        links = [links_within(influence_groups(footprints), still[body])]
        for found in encounters(forecast):
            links.append((found.ship[found.is_convoy], found.other[found.is_convoy]))
            # A ship that will pass something must be shown to leave it alone. It is cheaper to wait and see.
            passing = found.where(~found.is_convoy)
            if is_thorough:
                disturbed, _ = disturbances(forecast, passing, conditions.rule, conditions.parity - age)
                is_settled[disturbed] = False
            else:
                is_settled[forecast.owner[passing.ship]] = False
            if not is_settled.any():
                break
        if not any(is_settled[forecast.owner[a]].any() for a, _ in links):
            return is_settled, forecast.where(is_settled[forecast.owner])
        joined = components(len(forecast.kind), links)[(np.cumsum(is_kept) - 1)[clusters.of_cell]]
        cells, joined = cells.where(is_left := is_settled[cells.owner]), joined[is_left]
        group = np.unique(joined, return_inverse=True)[1]


def _is_busy(clusters: Clusters, conditions: Conditions) -> bool:
    """Return whether a world has too many unknown shapes to try them all, as a huge busy one does."""
    briefly = conditions._replace(horizon=SHORT_HORIZON)
    unknown = (shape for shape in clusters.shapes if not body_of(shape, briefly))
    return len(list(islice(unknown, _MOST_UNKNOWN_SHAPES + 1))) > _MOST_UNKNOWN_SHAPES
