"""Bodies that repeat themselves alone may still be parts of one oscillator, as in a shuttle of gliders."""

import numpy as np

from gpulife.analysis.objects.bodies import Conditions, Shape, body_of
from gpulife.analysis.objects.cell_list import CellList, Flags, influence_groups, links_within
from gpulife.analysis.objects.clusters import Clusters, joined_where
from gpulife.analysis.objects.forecast import Forecast
from gpulife.cells.geometry import Box

_FLIGHT = 96  # generations either way, in which a ship may meet what turns it round


def with_partners(
    cells: CellList,
    clusters: Clusters,
    torus: Box | None,
    conditions: Conditions,
    suspects: Flags | bool = True,
) -> Clusters:
    """Join each oscillator of a period above 2 to all that ever comes near, where that makes one body."""

    def is_lively(shape: Shape) -> bool:
        return bool((body := body_of(shape, conditions)) and body.period > 2 and body.displacement == (0, 0))

    if not (lively := clusters.whose_shape(is_lively, suspects)).any():
        return clusters
    is_near = np.isin(clusters.owner, clusters.owner[lively])
    is_body = clusters.whose_shape(lambda shape: body_of(shape, conditions), is_near)
    body, footprints = Forecast.of(clusters, is_body, conditions, 0).footprints(_FLIGHT)
    cell = np.flatnonzero(is_near[clusters.of_cell])
    owner, x, y = CellList.joined((footprints, cells.where(cell)))
    group = influence_groups(
        CellList(owner, *((x % torus.width, y % torus.height) if torus else (x, y))), torus
    )
    cluster = np.concatenate((np.flatnonzero(is_body)[body], clusters.of_cell[cell]))
    is_wanted = np.isin(group, group[lively[cluster]])
    links = links_within(np.unique(group[is_wanted], return_inverse=True)[1], cluster[is_wanted])
    return joined_where(lambda shape: body_of(shape, conditions), cells, clusters, [links], torus)
