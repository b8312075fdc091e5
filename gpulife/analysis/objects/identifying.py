"""Name the objects among any cells that repeat themselves, by their canonical apgcodes."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import compress

import numpy as np

from gpulife.analysis.objects.bodies import (
    CACHED_SHAPES,
    NO_SHAPE,
    SHORT_HORIZON,
    Body,
    Conditions,
    Shape,
    body_of,
)
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.clusters import as_torus, cut_out, mended
from gpulife.analysis.objects.separation import (
    pieces_of,
    pieces_that_draw_apart,
    with_partners,
    with_those_disturbed,
)
from gpulife.analysis.objects.tally import Tally, tally_of
from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.topology import Topology
from gpulife.formats.apgcode import encode
from gpulife.rules.rule import TwoStateRule

UNIDENTIFIED = "unidentified"


def identify(cells: CellList, topology: Topology, conditions: Conditions, periods: Numbers) -> Tally:
    """Count the objects. `periods` has a multiple of each owner's, leaving out its ships."""
    torus = as_torus(topology)
    clusters = cut_out(cells, influence_groups(cells, torus), torus)
    clusters = with_those_disturbed(cells, clusters, torus, conditions, periods[clusters.owner] > 2)
    clusters = mended(cells, clusters, topology, partial(_is_explained, conditions=conditions))
    if conditions.horizon > SHORT_HORIZON:
        # What is still in pieces may be a ship that is passing an oscillator of a longer period.
        clusters = mended(cells, clusters, topology, partial(codes_in, conditions=conditions))
        suspects = clusters.whose_shape(lambda shape: not are_quiet(codes_in(shape, conditions)))
        clusters = with_partners(cells, clusters, torus, conditions, suspects)
    codes = [codes_in(shape, conditions) or (UNIDENTIFIED,) for shape in clusters.shapes]
    return tally_of(clusters.kind, clusters.owner, codes)


@lru_cache(maxsize=CACHED_SHAPES)
def codes_in(shape: Shape, conditions: Conditions) -> tuple[str, ...]:
    """Return the apgcodes of a cluster's objects, or none if any of it would not repeat itself alone."""
    if shape == NO_SHAPE:
        return ()
    briefly = conditions._replace(horizon=min(conditions.horizon, SHORT_HORIZON))
    body = body_of(shape, briefly)
    # With no short period, it is most likely a ship that is passing something still or of period 2.
    passing = () if body else _codes_of_all(pieces_of(shape, conditions, briefly.horizon), conditions)
    if are_quiet(passing):
        return passing
    if not (body := body or body_of(shape, conditions)):
        return passing
    return (
        _codes_of_all(pieces_of(shape, conditions, body.period), conditions)
        or _codes_of_all(*pieces_that_draw_apart(body, conditions))
        or (apgcode_of(body, conditions),)
    )


def are_quiet(codes: tuple[str, ...]) -> bool:
    """Return whether there are some objects, and none of them could be part of a larger oscillator."""
    return bool(codes) and all(code.startswith(("xs", "xp2_", "xq")) for code in codes)


def _is_explained(shape: Shape, conditions: Conditions) -> bool:
    return are_quiet(codes_in(shape, conditions)) or bool(body_of(shape, conditions))


def _codes_of_all(pieces: list[Shape], conditions: Conditions) -> tuple[str, ...]:
    codes = [codes_in(piece, conditions) for piece in pieces]
    return tuple(code for some in codes for code in some) if all(codes) else ()


def apgcode_of(body: Body, conditions: Conditions) -> str:
    """Return the shortest, then first, of the spellings that run as the body does from generation 0."""
    phases = [phase.shape.cells for phase in body.phases[conditions.parity :: conditions.rule.period]]
    allowed = (view for cells in phases for view in compress(views(cells), symmetries(conditions.rule)))
    spelling = min(map(encode, allowed), key=lambda code: (len(code), code))
    if body.displacement != (0, 0):
        return f"xq{body.period}_{spelling}"
    return f"xs{phases[0].sum()}_{spelling}" if body.period == 1 else f"xp{body.period}_{spelling}"


def views(cells: Cells) -> Iterator[Cells]:
    """Yield the array with its last two axes turned and mirrored in all eight ways."""
    for view in (cells, cells.swapaxes(-1, -2)):
        yield from (view, view[..., ::-1], view[..., ::-1, :], view[..., ::-1, ::-1])


@cache
def symmetries(rule: TwoStateRule) -> list[bool]:
    """Return, for each of the eight views, whether the rule looks the same in it."""
    bits, table = 1 << np.arange(9).reshape(3, 3), np.array([rule.lives(block) for block in range(512)])
    blocks = (np.arange(512)[:, None, None] & bits != 0).view(np.uint8)
    return [np.array_equal(table[(view * bits).sum(axis=(1, 2))], table) for view in views(blocks)]
