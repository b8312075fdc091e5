"""What readers give and what writers take."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, centred
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.run_lengths import Runs
from gpulife.cells.tiles import Tiles
from gpulife.cells.topology import Grid, Topology
from gpulife.formats.notes import Notes
from gpulife.render.viewport import Render
from gpulife.rules.rule import Rule

PathLike = str | os.PathLike[str]

_RUNS_AT_A_TIME = 1 << 14  # few enough that their arrays stay in cache


@dataclass(frozen=True)
class Source:
    """A pattern, and what its file says about it."""

    name: str  # for messages, already quoted
    format: str
    pattern: PackedPattern
    corner_on_plane: tuple[int, int] = (0, 0)  # of the pattern, as the file has it
    extent: tuple[int, int] = (0, 0)  # what is centred on a grid, if the file has no position
    generation: int = 0
    size: tuple[int, int] | None = None
    # As written, with any grid suffix. It is parsed on use, so that a rule that cannot run can be replaced.
    rule: str | None = None
    rule_line: int = 0
    notes: Notes = field(default_factory=Notes)
    run: Any = None  # what a checkpoint says of the run that saved it

    @property
    def corner(self) -> tuple[int, int]:
        """Of the pattern on a grid, from its centre: Golly's coordinates."""
        (left, top), (x, y) = centred(*self.extent), self.corner_on_plane
        return left + x, top + y


@dataclass(frozen=True)
class Export:
    """A world to be written."""

    grid: Topology
    rule: Rule
    generation: int
    notes: Notes
    bounding_box: Callable[[], Box | None]
    read: Callable[[Box], Bitmap]
    render: Render
    all_runs: Callable[[Box], Iterable[Runs]]  # given the bounding box, in reading order
    tiles: Callable[[], Iterator[Tiles]] | None  # of the infinite plane, in whole rows from the top
    run: Any = None  # for a checkpoint

    @property
    def corner(self) -> tuple[int, int]:
        """Cell (0, 0) in Golly's coordinates."""
        return self.grid.origin

    def whole_box(self) -> Box:
        """What an array or a picture shows: all of a grid, or the plane's live cells."""
        return self.grid.bounds or self.bounding_box() or Box(0, 0, 1, 1)

    def runs(self, box: Box) -> Iterator[Runs]:
        """In reading order, some at a time."""
        for runs in self.all_runs(box):
            for first in range(0, len(runs), _RUNS_AT_A_TIME):
                yield runs[first : first + _RUNS_AT_A_TIME]


def whole_grid(name: str, form: str, grid: Grid, bitmaps: Iterable[Bitmap]) -> Source:
    """For a format that holds every cell of a grid, and nothing else."""
    pattern = PackedPattern.of(piece for bitmap in bitmaps for piece in bitmap.trimmed())
    frame = pattern.frame
    size = grid.width, grid.height
    return Source(name, form, pattern, (frame.x, frame.y), extent=size, size=size)
