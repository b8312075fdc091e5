"""Name the objects among any cells that repeat themselves."""

from functools import lru_cache, partial

from gpulife.analysis.objects.bodies import CACHED_SHAPES, NO_SHAPE, SHORT_HORIZON, Setting, Shape, body_of
from gpulife.analysis.objects.clusters import cut_out, mended
from gpulife.analysis.objects.naming import apgcode_of
from gpulife.analysis.objects.scatter import Scatter, influence_groups
from gpulife.analysis.objects.separation import pieces_of
from gpulife.analysis.objects.tally import Tally, tally_of
from gpulife.geometry import Grid

UNIDENTIFIED = "unidentified"


def identify(cells: Scatter, grid: Grid | None, setting: Setting) -> Tally:
    """With no grid, they are on the plane."""
    torus = grid if grid and grid.wraps else None
    clusters = cut_out(cells, influence_groups(cells, torus), torus)
    clusters = mended(cells, clusters, grid, partial(codes_in, setting=setting))
    codes = [codes_in(shape, setting) or (UNIDENTIFIED,) for shape in clusters.shapes]
    return tally_of(clusters.kind, clusters.owner, codes)


@lru_cache(maxsize=CACHED_SHAPES)
def codes_in(shape: Shape, setting: Setting) -> tuple[str, ...]:
    """Of the objects in a cluster. There are none if any of it would not repeat itself alone on the plane."""
    if shape == NO_SHAPE:
        return ()
    briefly = setting._replace(horizon=min(setting.horizon, SHORT_HORIZON))
    body = body_of(shape, briefly)
    # With no period as a whole, it may be a ship that is passing something.
    pieces = pieces_of(shape, setting, body.period if body else briefly.horizon)
    codes = [codes_in(piece, setting) for piece in pieces]
    if codes and all(codes):
        return tuple(code for some in codes for code in some)
    body = body or body_of(shape, setting)
    return (apgcode_of(body, setting),) if body else ()
