"""What readers give and what writers take."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box, centred
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.run_lengths import Runs
from gpulife.cells.tiles import Tiles
from gpulife.cells.topology import Grid, Topology, has_plain_edges
from gpulife.errors import quote
from gpulife.render.viewport import Render
from gpulife.rules.finding import NO_CONTEXT, RuleContext
from gpulife.rules.grids import surface_of
from gpulife.rules.parsing import built_in_rule, unstored_table
from gpulife.rules.rule import Rule

_SPACE = re.compile(r"\s")  # line breaks too
# Controls, the marks that reorder what follows them, and halves of characters.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_NOTE = 2000  # Golly takes the rest of a line of 10,000 bytes for cells
_LONGEST_MARK = 12

PathLike = str | os.PathLike[str]

_RUNS_AT_A_TIME = 1 << 14  # few enough that their arrays stay in cache


@dataclass(frozen=True)
class Notes:
    """What a file says in words. It is made safe here for terminals, and for writing to other files."""

    name: str | None = None
    author: str | None = None
    comments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key in ("name", "author"):
            object.__setattr__(self, key, printable(getattr(self, key) or "").strip() or None)
        object.__setattr__(self, "comments", tuple(printable(comment).rstrip() for comment in self.comments))

    def within(self, most_lines: int, most_bytes: int) -> "Notes":
        """Return these notes without whatever would be written past those limits."""
        name, author = (text and text[: most_bytes // 16] for text in (self.name, self.author))
        lines = size = kept = 0
        for text in (name or "", author or "", *self.comments):
            lines += (pieces := len(text) // _LONGEST_NOTE + 1)
            size += len(text.encode()) + pieces * _LONGEST_MARK
            if lines > most_lines or size > most_bytes:
                break
            kept += 1
        return Notes(name, author, self.comments[: kept - 2])

    def encoded(self, name_mark: str, author_mark: str, comment_mark: str) -> bytes:
        """Return the notes as lines of a file. Whatever is too long for one line goes on in comments."""
        marked = [(mark, text) for mark, text in ((name_mark, self.name), (author_mark, self.author)) if text]
        marked += [(comment_mark, comment) for comment in self.comments]
        return "".join(line for mark, text in marked for line in _lines(mark, text, comment_mark)).encode()


def printable(text: str) -> str:
    return _UNSAFE.sub("\ufffd", _SPACE.sub(" ", text))


def _lines(mark: str, text: str, later_mark: str) -> Iterator[str]:
    for start in range(0, len(text) or 1, _LONGEST_NOTE):
        yield ((later_mark if start else mark) + text[start : start + _LONGEST_NOTE]).rstrip() + "\n"


@dataclass(frozen=True)
class Source:
    """A pattern, and what its file says about it."""

    name: str  # for messages, already quoted
    format: str
    pattern: PackedPattern
    corner_on_plane: tuple[int, int] = (0, 0)  # of the pattern, as the file has it
    extent: tuple[int, int] = (0, 0)  # what is centred on a grid, if the file has no position
    generation: int = 0
    # As written, with any grid suffix. It is parsed on use, so that a rule that cannot run can be replaced.
    rule: str | None = None
    rule_line: int = 0
    notes: Notes = field(default_factory=Notes)
    grid: Grid | None = None  # if the file holds every cell of one. It wins over the rule's suffix
    run: Any = None  # what a checkpoint says of the run that saved it
    rule_context: RuleContext = NO_CONTEXT

    @property
    def corner(self) -> tuple[int, int]:
        """The pattern's top-left corner on a grid, in Golly's coordinates, which start at its centre."""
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
    tree: Quadtree | None = None  # if the cells are held as one, and so may be too many to expand

    @property
    def corner(self) -> tuple[int, int]:
        """The position of cell (0, 0) in Golly's coordinates."""
        return self.grid.origin

    def whole_box(self) -> Box:
        """Return what an array or a picture shows: all of a bounded axis, or else the live cells."""
        return self.grid.bounds or self.grid.frame_round(self.bounding_box() or Box(0, 0, 1, 1))

    def runs(self, box: Box) -> Iterator[Runs]:
        """Yield the runs of live cells in reading order, some at a time."""
        for runs in self.all_runs(box):
            for first in range(0, len(runs), _RUNS_AT_A_TIME):
                yield runs[first : first + _RUNS_AT_A_TIME]


def table_loss(export: Export) -> str | None:
    """Return the loss of a format that holds only a rule's name."""
    if not (table := unstored_table(export.rule)):
        return None
    if built_in_rule(table.name):
        return "the table of its rule, which has a built-in rule's name, so give its path again to open it"
    return f"the table of its rule, so keep {quote(table.name + '.rule')} beside it"


def states_loss(export: Export) -> str | None:
    """Return the loss of a format that holds states, but not the rule that it takes to read them."""
    return f"a rule, so give {quote(export.rule)} again to open it" if export.rule.states > 2 else None


def surface_loss(export: Export) -> str | None:
    """Return the loss of a format that holds cells, but not how their edges join."""
    if has_plain_edges(export.grid):
        return None
    return (
        f"the edges of a {export.grid.surface}, so put :{surface_of(export.grid)} after the rule to open it"
    )


def whole_grid(name: str, form: str, grid: Grid, bitmaps: Iterable[Bitmap]) -> Source:
    """Return the source for a format that holds every cell of a grid, and nothing else."""
    pattern = PackedPattern.of(piece for bitmap in bitmaps for piece in bitmap.trimmed())
    corner, size = (pattern.frame.x, pattern.frame.y), (grid.width, grid.height)
    return Source(name, form, pattern, corner, extent=size, grid=Grid(*size, "torus"))
