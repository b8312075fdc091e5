"""How the edges of a shifted torus, a Klein bottle, a cross-surface or a sphere are glued together.

Each of these surfaces unrolls into a plane that is tiled with copies of its grid. The copies that touch
the grid are moved, mirrored or turned, and an edge map takes each back onto the grid itself:

    shifted torus       Klein bottle        cross-surface       sphere
      +--a->--+           +--a->--+           +--a->--+         +--a->--+
      b       b           b       b           b       ^         a       b
      v       v           v       v           v       b         v       v
      +->---a-+           +--<-a--+           +--<-a--+         +--b->--+
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gpulife.cells.geometry import Box, overlap


class Isometry(NamedTuple):
    """It takes cell (x, y) to (xx * x + xy * y + dx, yx * x + yy * y + dy). Kernels read these fields."""

    xx: int = 1
    xy: int = 0
    dx: int = 0
    yx: int = 0
    yy: int = 1
    dy: int = 0

    def of(self, x: Any, y: Any) -> tuple[Any, Any]:
        return self.xx * x + self.xy * y + self.dx, self.yx * x + self.yy * y + self.dy

    def of_box(self, box: Box) -> Box:
        (x, y), (far_x, far_y) = self.of(box.x, box.y), self.of(box.x + box.width - 1, box.y + box.height - 1)
        return Box(min(x, far_x), min(y, far_y), abs(far_x - x) + 1, abs(far_y - y) + 1)

    @property
    def turn(self) -> "Isometry":
        """What it does to directions."""
        return self._replace(dx=0, dy=0)

    @property
    def inverse(self) -> "Isometry":
        back = Isometry(self.xx, self.yx, 0, self.xy, self.yy, 0)
        dx, dy = back.of(-self.dx, -self.dy)
        return back._replace(dx=dx, dy=dy)

    def after(self, first: "Isometry") -> "Isometry":
        (xx, yx), (xy, yy) = self.turn.of(first.xx, first.yx), self.turn.of(first.xy, first.yy)
        dx, dy = self.of(first.dx, first.dy)
        return Isometry(xx, xy, dx, yx, yy, dy)


class EdgeMaps(NamedTuple):
    """For each edge, where the cells past it come from."""

    top: Isometry
    bottom: Isometry
    left: Isometry
    right: Isometry

    @classmethod
    def of_opposite_edges(cls, bottom: Isometry, right: Isometry) -> "EdgeMaps":
        return cls(bottom.inverse, bottom, right.inverse, right)

    @classmethod
    def of_sphere(cls, side: int) -> "EdgeMaps":
        """The top edge meets the left, and the bottom the right, by a quarter turn round their corner."""
        top, bottom = Isometry(0, -1, -1, 1, 0, 0), Isometry(0, -1, 2 * side - 1, 1, 0, 0)
        return cls(top, bottom, top.inverse, bottom.inverse)


def copies_under(box: Box, grid: Box, maps: EdgeMaps) -> Iterator[tuple[Box, Isometry]]:
    """Cut a box of the unrolled surface into parts that each lie on one copy, with its map to the grid."""
    waiting = [(box, Isometry())]
    while waiting:
        part, so_far = waiting.pop()
        seen = so_far.of_box(part)
        right, bottom = seen.x + seen.width, seen.y + seen.height
        regions = [
            (grid, None),
            (Box(seen.x, seen.y, seen.width, -seen.y), maps.top),
            (Box(seen.x, grid.height, seen.width, bottom - grid.height), maps.bottom),
            (Box(seen.x, 0, -seen.x, grid.height), maps.left),
            (Box(grid.width, 0, right - grid.width, grid.height), maps.right),
        ]
        for region, edge_map in regions:
            if min((shared := overlap(seen, region))[2:]) > 0:
                piece = so_far.inverse.of_box(shared)
                if edge_map:
                    waiting.append((piece, edge_map.after(so_far)))
                else:
                    yield piece, so_far
