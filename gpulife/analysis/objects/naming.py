"""An object's canonical apgcode."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from gpulife.analysis.objects.bodies import Body, Setting
from gpulife.bitmap import Cells
from gpulife.formats.apgcode import encode
from gpulife.rules.rule import Rule


def apgcode_of(body: Body, setting: Setting) -> str:
    """Of the spellings that would run as the body does from generation 0, the shortest, then the first."""
    phases = [phase.shape.cells for phase in body.phases[setting.parity :: len(setting.rule.phases)]]
    views = (
        view
        for cells in phases
        for view, is_same in zip(_views(cells), _symmetries(setting.rule), strict=True)
        if is_same
    )
    spelling = min(map(encode, views), key=lambda code: (len(code), code))
    if body.displacement != (0, 0):
        return f"xq{body.period}_{spelling}"
    return f"xs{phases[0].sum()}_{spelling}" if body.period == 1 else f"xp{body.period}_{spelling}"


def _views(cells: Cells) -> Iterator[Cells]:
    """The last two axes, turned and mirrored in all eight ways."""
    for view in (cells, cells.swapaxes(-1, -2)):
        yield from (view, view[..., ::-1], view[..., ::-1, :], view[..., ::-1, ::-1])


@cache
def _symmetries(rule: Rule) -> list[bool]:
    """For each view, whether the rule looks the same in it."""
    bits, table = 1 << np.arange(9).reshape(3, 3), np.array([rule.lives(block) for block in range(512)])
    blocks = (np.arange(512)[:, None, None] & bits != 0).view(np.uint8)
    return [np.array_equal(table[(view * bits).sum(axis=(1, 2))], table) for view in _views(blocks)]
