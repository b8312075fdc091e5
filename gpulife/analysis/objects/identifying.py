"""Name the objects among any cells that repeat themselves."""

from functools import lru_cache, partial

from gpulife.analysis.objects.bodies import CACHED_SHAPES, NO_SHAPE, SHORT_HORIZON, Setting, Shape, body_of
from gpulife.analysis.objects.clusters import cut_out, mended
from gpulife.analysis.objects.entanglement import with_partners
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
    clusters = mended(cells, clusters, grid, partial(_is_explained, setting=setting))
    if setting.horizon > SHORT_HORIZON:
        suspects = clusters.whose_shape(lambda shape: not _are_quiet(codes_in(shape, setting)))
        clusters = with_partners(cells, clusters, torus, setting, suspects)
    codes = [codes_in(shape, setting) or (UNIDENTIFIED,) for shape in clusters.shapes]
    return tally_of(clusters.kind, clusters.owner, codes)


@lru_cache(maxsize=CACHED_SHAPES)
def codes_in(shape: Shape, setting: Setting) -> tuple[str, ...]:
    """Of the objects in a cluster. There are none if any of it would not repeat itself alone on the plane."""
    if shape == NO_SHAPE:
        return ()
    briefly = setting._replace(horizon=min(setting.horizon, SHORT_HORIZON))
    body = body_of(shape, briefly)
    # With no short period, it is most likely a ship that is passing something still or of period 2.
    passing = () if body else _codes_of_pieces(shape, setting, briefly.horizon)
    if _are_quiet(passing):
        return passing
    if not (body := body or body_of(shape, setting)):
        return passing
    return _codes_of_pieces(shape, setting, body.period) or (apgcode_of(body, setting),)


def _are_quiet(codes: tuple[str, ...]) -> bool:
    """Whether there are some, and none could be part of a larger oscillator."""
    return bool(codes) and all(code.startswith(("xs", "xp2_", "xq")) for code in codes)


def _is_explained(shape: Shape, setting: Setting) -> bool:
    return _are_quiet(codes_in(shape, setting)) or bool(body_of(shape, setting))


def _codes_of_pieces(shape: Shape, setting: Setting, generations: int) -> tuple[str, ...]:
    codes = [codes_in(piece, setting) for piece in pieces_of(shape, setting, generations)]
    return tuple(code for some in codes for code in some) if all(codes) else ()
