"""Prove that worlds on the plane are nothing but bodies that will never affect one another."""

from functools import partial
from itertools import islice

import numpy as np

from gpulife.analysis.escapes.forecast import Forecast, Kinds
from gpulife.analysis.objects.bodies import SHORT_HORIZON, Setting, body_of
from gpulife.analysis.objects.clusters import Clusters, cut_out, mended
from gpulife.analysis.objects.scatter import Flags, Scatter, components, influence_groups, links_within

_MOST_PUZZLES = 12  # shapes that are worth a long horizon. A world with more is still busy


def prove(cells: Scatter, count: int, setting: Setting, age: int) -> tuple[Flags, Forecast]:
    """Which of so many owners are settled, and their bodies. A long horizon is for one owner alone."""
    is_settled, group = np.ones(count, bool), influence_groups(cells)
    is_body = partial(body_of, setting=setting)
    while True:
        clusters = cut_out(cells, group)
        if count == 1 and _is_busy(clusters, setting):
            return ~is_settled, _forecast(clusters, np.zeros(len(clusters.kind), bool), setting, age)
        if setting.horizon > SHORT_HORIZON:
            clusters = mended(cells, clusters, None, is_body)
        is_settled[clusters.owner[~clusters.whose_shape(is_body)]] = False
        forecast = _forecast(clusters, is_kept := is_settled[clusters.owner], setting, age)

        # Bodies that keep near one another are tried again as one.
        still = np.flatnonzero(~forecast.is_ship)
        body, footprints = forecast.where(still).footprints()
        links = [links_within(influence_groups(footprints), still[body])]
        will_meet = np.zeros(count, bool)
        for ship, other, *_ in forecast.encounters(np.zeros(count), np.full(count, np.inf)):
            ours, theirs = (forecast.kinds.velocity[forecast.kind[each]] for each in (ship, other))
            is_convoy = (ours == theirs).all(axis=1)
            links.append((ship[is_convoy], other[is_convoy]))
            will_meet[forecast.owner[ship[~is_convoy]]] = True
        is_settled &= ~will_meet
        if not any(is_settled[forecast.owner[a]].any() for a, _ in links):
            return is_settled, forecast.where(is_settled[forecast.owner])
        joined = components(len(forecast.kind), links)[(np.cumsum(is_kept) - 1)[clusters.of_cell]]
        cells, joined = cells.where(is_left := is_settled[cells.owner]), joined[is_left]
        group = np.unique(joined, return_inverse=True)[1]


def _is_busy(clusters: Clusters, setting: Setting) -> bool:
    """A huge busy world has too many shapes to try them all."""
    briefly = setting._replace(horizon=SHORT_HORIZON)
    puzzles = (shape for shape in clusters.shapes if not body_of(shape, briefly))
    return len(list(islice(puzzles, _MOST_PUZZLES + 1))) > _MOST_PUZZLES


def _forecast(clusters: Clusters, is_kept: Flags, setting: Setting, age: int) -> Forecast:
    used, kind = np.unique(clusters.kind[is_kept], return_inverse=True)
    bodies = [body for each in used.tolist() if (body := body_of(clusters.shapes[each], setting))]
    corner = np.stack((clusters.x[is_kept], clusters.y[is_kept]), axis=1)
    return Forecast(Kinds(bodies), kind, clusters.owner[is_kept], corner, np.full(len(kind), age))
