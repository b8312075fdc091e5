"""What readers give and what writers take."""

from collections.abc import Callable
from dataclasses import dataclass

from gpulife.bitmap import Bitmap
from gpulife.geometry import Box, Grid
from gpulife.patterns.pattern import Pattern
from gpulife.rules.rule import Rule
from gpulife.viewport import Render


@dataclass(frozen=True)
class Source:
    """A pattern, and what its file says about it."""

    name: str  # for messages, already quoted
    pattern: Pattern
    corner: tuple[int, int]  # of the pattern, from the grid's centre: Golly's coordinates
    generation: int = 0
    size: tuple[int, int] | None = None
    # As written, with any grid suffix. It is parsed on use, so that a rule that cannot run can be replaced.
    rule: str | None = None
    rule_line: int = 0


@dataclass(frozen=True)
class Snapshot:
    """A world to be written."""

    grid: Grid
    rule: Rule
    generation: int
    bounding_box: Callable[[], Box | None]
    read: Callable[[Box], Bitmap]
    render: Render


def centred(width: int, height: int) -> tuple[int, int]:
    """Where Golly has the top-left corner of a grid, or of a pattern with no position, of this size."""
    return -(width // 2), -(height // 2)
