"""Where to mark how a surface's edges join: a line along each, and arrows that lie on one another if joined.

As in a textbook's diagram, the edges of one pair have single arrows, and those of the other double ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpulife.cells.geometry import Box, overlap
from gpulife.cells.gluing import copies_under
from gpulife.cells.topology import Edge, Grid, Tube
from gpulife.render.camera import Camera, Pair

_UP, _DOWN, _RIGHT = (0, -1), (0, 1), (1, 0)


class _Joint(NamedTuple):
    """A cell on an edge, the way out of the grid there, and the way that its arrow points."""

    cell: Pair
    outwards: Pair
    heading: Pair


class EdgeMark(NamedTuple):
    pair: int  # 0 or 1
    line: Box  # the pixels of the grid that lie along the edge and are in view
    outwards: Pair
    arrow: Pair | None  # the pixel of that line that it is on, if it is in view
    heading: Pair


def edge_marks(camera: Camera) -> Iterator[EdgeMark]:
    """A plain torus has none, since it can be rolled round, and neither has a dead edge."""
    for pair, joints in enumerate(_joints(camera)):
        for cell, outwards, heading in joints:
            across = abs(outwards[1])  # the axis that crosses the edge
            for pixels in _pixels_across(camera, cell, across):
                place = pixels[across] + (pixels[2 + across] - 1) * (outwards[across] > 0)
                picture = camera.picture
                line = picture._replace(y=place, height=1) if across else picture._replace(x=place, width=1)
                if min(overlap(line, picture)[2:]) > 0:
                    yield EdgeMark(pair, line, outwards, _arrow_on(line, camera, cell), heading)


def _pixels_across(camera: Camera, cell: Pair, across: int) -> list[Box]:
    """Return where the cell's row or column is in view."""
    seen = camera.seen
    return camera.pixels_of(Box(seen.x, cell[1], 1, 1) if across else Box(cell[0], seen.y, 1, 1))


def _arrow_on(line: Box, camera: Camera, cell: Pair) -> Pair | None:
    boxes = (overlap(box, line) for box in camera.pixels_of(Box(*cell, 1, 1)))
    return next(((x + w // 2, y + h // 2) for x, y, w, h in boxes if w > 0 and h > 0), None)


def _joints(camera: Camera) -> list[tuple[_Joint, _Joint]]:
    """Return the two sides of one place on each pair of joined edges."""
    topology = camera.topology
    if isinstance(topology, Grid) and topology.is_glued:
        # A third of the way along, so that a mirrored edge has its arrow somewhere else.
        top = _Joint((topology.width // 3, 0), _UP, _RIGHT)
        right = _Joint((topology.width - 1, topology.height // 3), _RIGHT, _DOWN)
        return [(joint, _other_side(topology, joint)) for joint in (top, right)]
    if isinstance(topology, Tube) and any(axis.edge is Edge.PERIODIC for axis in topology.axes):
        ordered, (start, length) = topology.ordered, topology.along(camera.seen)
        middle = start + length // 2
        first, last = (
            _Joint(ordered(middle, place), ordered(0, way), ordered(1, 0))
            for place, way in ((0, -1), (topology.girth - 1, 1))
        )
        return [(first, last)]
    return []


def _other_side(grid: Grid, joint: _Joint) -> _Joint:
    (x, y), (dx, dy), heading = joint
    ((_, to_grid),) = copies_under(Box(x + dx, y + dy, 1, 1), grid.box, grid.edge_maps)
    return _Joint(to_grid.of(x + dx, y + dy), to_grid.turn.of(-dx, -dy), to_grid.turn.of(*heading))
