"""What a format offers. Each format's module ends with one of these records, which `registry` lists."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from gpulife.cells.geometry import Box
from gpulife.formats.head import Claim, Head
from gpulife.formats.records import Export, Source


@dataclass(frozen=True)
class Writer:
    """How a format is written, and what it cannot hold."""

    suffixes: tuple[str, ...]  # the usual one comes first
    write: Callable[[BinaryIO, Export], None]
    holds_notes: bool = False
    holds_generation: bool = False  # and a position
    holds_states: bool = False  # more than two
    holds_trees: bool = False  # as they are, wherever they lie
    spells_grid: bool = False  # after the rule, as Golly does
    is_dense: bool = False  # it spells out every dead cell
    bytes_per_cell: int = 0  # if it holds the whole grid, so that a full disk is found before a run
    # This names the limit that cells in such a box would break, if there is one.
    limit: Callable[[Box], str | None] = lambda box: None
    # This names what the file lacks, if it would not run on as the world does.
    loss: Callable[[Export], str | None] = lambda export: None


@dataclass(frozen=True)
class TextFormat:
    """A format that is told by its first lines, and may be gzipped. A probe's claim has the reader."""

    # This looks for a line that names the format, such as RLE's header. Any such claim beats those below.
    probe_mark: Callable[[Head], Claim | None] = lambda head: None
    # This judges by the cells alone, which would start at the line with that index.
    probe: Callable[[Head, int], Claim | None] = lambda head, start: None
    writer: Writer | None = None


@dataclass(frozen=True)
class BinaryFormat:
    """A format that is told by its first bytes, of which there are at most 8."""

    magic: bytes
    # This takes the stream, its name for messages, its path if it is a plain file, and the number of states
    # of the rule that was asked for.
    read: Callable[[BinaryIO, str, str | None, int], Source]
    writer: Writer | None = None
