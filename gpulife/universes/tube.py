"""A tube or a strip, of which only a section round the live cells is held, as a grid on any back end.

No cell spreads further than the rule's radius in a generation. So the section is stepped for as long as
none can reach its ends, and is then moved or lengthened. Costs follow the span of the live cells.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gpulife.backends.engine import Engine, Stats
from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Bitmap, Mode, Numbers
from gpulife.cells.geometry import (
    Box,
    bands,
    ceil_div,
    cut_at_seam,
    enclosing,
    moved,
    overlap,
    round_up,
    shape_in_blocks,
)
from gpulife.cells.pattern import PackedPattern, Piece
from gpulife.cells.run_lengths import Runs
from gpulife.cells.soup import Soup
from gpulife.cells.topology import MAX_SIDE, Grid, Tube, require_straight
from gpulife.errors import InputError, TooLargeError
from gpulife.render.viewport import FULL, Shades, Viewport, render_glowing, render_states, shade
from gpulife.rules.rule import Rule
from gpulife.system.resources import require_host_memory
from gpulife.system.signals import deferred_signals
from gpulife.universes.dense import CELLS_OF_RUNS_AT_A_TIME, DenseUniverse
from gpulife.universes.universe import Snapshot, Universe, require_bookmark

_LEAST_MARGIN, _SPAN_PER_MARGIN = 256, 8
_SHORTEST_STRETCH = 64  # generations between two looks at the bounding box
_LENGTHS_PER_DOUBLING = 4  # a GPU times its kernels once for each size


class _Section(NamedTuple):
    cells: DenseUniverse
    box: Box  # where it lies on the tube

    def local(self, box: Box) -> Box:
        return moved(box, -self.box.x, -self.box.y)

    def placed(self, box: Box | None) -> Box | None:
        return box and moved(box, self.box.x, self.box.y)

    def part_of(self, box: Box) -> Box | None:
        return part if min((part := overlap(box, self.box))[2:]) > 0 else None


class TubeUniverse(Universe):
    topology: Tube

    def __init__(self, tube: Tube, rule: Rule, open_section: Callable[[Grid], DenseUniverse]) -> None:
        super().__init__(rule)
        self.topology, self._open_section = tube, open_section
        box = self._section_round(None)
        self._section = _Section(open_section(tube.section(box)), box)
        self._earlier_updates = 0
        self._safe_until = 0  # no cell can pass the section's ends before this generation

    @property
    def engine(self) -> Engine:  # type: ignore[override]
        return self._section.cells.engine

    @property
    def algorithm(self) -> str:
        return self._section.cells.algorithm

    @property
    def area(self) -> int:
        return self._section.cells.area

    @property
    def updates(self) -> int:
        return self._earlier_updates + self._section.cells.updates

    def _section_round(self, box: Box | None) -> Box:
        start, span = self.topology.along(box) if box else (0, 0)
        length = span + 2 * max(_LEAST_MARGIN * self.rule.radius, span // _SPAN_PER_MARGIN)
        length = round_up(length, (1 << length.bit_length() - 1) // _LENGTHS_PER_DOUBLING)
        if length > MAX_SIDE:
            raise TooLargeError(
                f"The cells would span {span:,} along the {self.topology.surface}, which holds every cell "
                f"between its first and its last. With margins, that can be at most {MAX_SIDE:,}."
            )
        return self.topology.between(start - (length - span) // 2, length)

    def _hold(self, box: Box | None, generation: int, bitmaps: Iterable[Bitmap]) -> None:
        """Start again from these cells, in a section round that box. A refusal changes nothing."""
        old, box = self._section, self._section_round(box)
        is_alike = box[2:] == old.box[2:]
        cells = old.cells if is_alike else self._open_section(self.topology.section(box))
        with deferred_signals():
            cells.clear(generation)
            cells.add(bitmap.moved(-box.x, -box.y) for bitmap in bitmaps)
            self._earlier_updates += 0 if is_alike else old.cells.updates
            self._section, self._safe_until = _Section(cells, box), 0

    def _reserve(self, box: Box) -> None:
        """Get ready for the cells under a box to be changed."""
        if self.topology.along(overlap(box, self._section.box)) != self.topology.along(box):
            self._hold(enclosing([self.bounding_box(), box]), self.generation, self._copy())
        self._safe_until = 0

    def _copy(self) -> list[Bitmap]:
        if not (box := self.bounding_box()):
            return []
        require_host_memory("A copy of the cells", self._bytes_in(box), "")
        return [self.bitmap(band) for band in bands(box)]

    def _bytes_in(self, box: Box) -> int:
        return round_up(box.width, 64) * box.height * self.rule.layers // 8

    def _room(self, wanted: int) -> int:
        """Return how many of so many generations can be stepped, after moving the section if need be."""
        if self._safe_until - self.generation >= wanted or not (live := self.bounding_box()):
            return wanted

        def generations() -> int:
            (start, span), (first, length) = map(self.topology.along, (live, self._section.box))
            return min(start - first, first + length - start - span) // self.rule.radius

        if generations() < _SHORTEST_STRETCH:
            self._hold(live, self.generation, self._copy())
        self._safe_until = self.generation + generations()
        return min(wanted, generations())

    def prepare(self, generations: int) -> None:
        self._section.cells.prepare(generations)

    def step(self, generations: int = 1) -> None:
        last = self.generation + generations
        while left := last - self.generation:
            stretch = self._room(left)
            # Whole passes, so that there are few kernels to compile.
            stretch -= stretch % self.engine.depth if stretch < left else 0
            self._section.cells.step(stretch)

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        self._room(1)
        stats = self._section.cells.step_with_stats(1)
        return stats._replace(box=self._section.placed(stats.box))

    def stats(self) -> Stats:
        """Count and hash the cells. The fingerprint does not depend on how far along they lie."""
        box, digest, population = self.bounding_box(), hashlib.blake2b(digest_size=8), 0
        for bitmap in map(self.bitmap, bands(box) if box else ()):
            population += bitmap.population()
            for layer in range(self.rule.layers):
                digest.update(bitmap.layer(layer).words.tobytes())
        return Stats(population, box, 0, 0, hash((box and self._slid_to_zero(box), digest.digest())))

    def _slid_to_zero(self, box: Box) -> Box:
        tube = self.topology
        return tube.box_of((0, tube.along(box)[1]), tube.across(box))

    def population(self) -> int:
        return self._section.cells.population()

    def bounding_box(self) -> Box | None:
        return self._section.placed(self._section.cells.bounding_box())

    def _state_counts(self) -> list[int]:
        return self._section.cells.state_counts()

    def _block_counts(self, frame: Box, side: int) -> Numbers:
        counts = np.zeros(shape_in_blocks(frame, side), np.int64)
        if counts.size:
            self._section.cells.engine.cells.count_in_blocks(self._section.local(frame), side, counts)
        return counts

    def _distance(self, other: "TubeUniverse") -> int:
        return self.to_pattern().combined(other.to_pattern(), "differ").population

    def take_cells(self, other: "TubeUniverse") -> None:
        self.restore(other.snapshot())

    def _fill(self, soup: Soup, generation: int) -> None:
        box = self.topology.soup_box if soup.threshold else None
        self._hold(box, generation, map(soup.bitmap, bands(box) if box else ()))

    def _make_room(self, pattern: PackedPattern, box: Box) -> None:
        self._parts(box, "pattern")
        if not self.topology.holds(self.topology.frame_round(box), self.generation):
            raise InputError(f"The pattern reaches more than 2^61 cells along the {self.topology.surface}.")
        self._reserve(box)

    def _place(self, pattern: PackedPattern, box: Box, mode: Mode) -> None:
        self._section.cells.place(pattern, *self._section.local(box)[:2], mode)

    def add(self, bitmaps: Iterable[Bitmap]) -> None:
        for bitmap in bitmaps:
            self._reserve(bitmap.box)
            self._section.cells.add([bitmap.at(self._section.local(bitmap.box))])

    def _parts(self, box: Box, what: str = "rectangle") -> Iterable[tuple[Box, Box]]:
        require_straight(tube := self.topology, box, what)

        def on_tube(part: Box) -> Box:
            first, breadth = tube.across(part)
            return tube.box_of(tube.along(part), (first % tube.girth, breadth))

        return (
            (part, on_tube(part))
            for across in cut_at_seam(*tube.across(box), tube.girth)
            for part in bands(tube.box_of(tube.along(box), across))
        )

    def bitmap(self, box: Box) -> Bitmap:
        if not (part := self._section.part_of(box)):
            return Bitmap.empty(box)
        held = self._section.cells.bitmap(self._section.local(part))
        if part == box:
            return held.at(box)
        cells = np.zeros((box.height, box.width), np.uint8)
        cells[part.y - box.y :, part.x - box.x :][: part.height, : part.width] = held.unpack()
        return Bitmap.of_states(cells, box.x, box.y)

    def pieces(self) -> Iterator[Piece]:
        if box := self.bounding_box():
            for band in bands(box):
                yield from self.bitmap(band).trimmed()

    def cells_in(self, box: Box, most: int) -> PlacedPattern | None:
        self._parts(box)
        section, tube = self._section, self.topology
        along = tube.along(overlap(box, section.box))
        if along[1] <= 0:
            return PlacedPattern.of_pieces([])
        held = tube.box_of(along, tube.across(box))
        found = section.cells.cells_in(section.local(held), most)
        return found and found.shifted(section.box.x, section.box.y)

    def rest_from(self, x: int, y: int) -> tuple[int, int]:
        tube, (along, across) = self.topology, self.topology.ordered(x, y)
        end = sum(tube.along(box)) if (box := self.bounding_box()) else along
        return tube.ordered(max(0, end - along), tube.girth - across % tube.girth)

    def render(self, viewport: Viewport, out: Shades) -> None:
        if viewport.glows and self.rule.states == 2:
            return render_glowing(self.render, self.topology, viewport.blocks, out)
        out[:], side = 0, viewport.cells_per_block
        for cells, shades in self._pieces_in_view(viewport, out):
            if viewport.glows:
                render_states(self.bitmap, [(cells, shades)])
            elif side == 1:
                np.multiply(self.bitmap(cells).layer(0).unpack(), np.uint8(FULL), out=shades)
            else:
                self._shade(cells, side, shades)
        return None

    def _pieces_in_view(self, viewport: Viewport, out: Shades) -> Iterator[tuple[Box, Shades]]:
        """Yield the section's cells in view. Along the tube, each piece starts on a block or is in one."""
        side, blocks, _ = viewport
        spans = []  # for each axis: the first cell, the number of cells and the first place in `out`
        for n, axis in enumerate(self.topology.axes):
            if axis.length:
                count = ceil_div(axis.length, side)
                ranges = cut_at_seam(blocks[n], min(blocks[2 + n], count), count)[: 2 if axis.period else 1]
                starts = [
                    (first % count * side, number * side, first - blocks[n]) for first, number in ranges
                ]
                spans.append([(first, min(length, axis.length - first), at) for first, length, at in starts])
            else:
                seen = overlap(Box(*(side * each for each in blocks)), self._section.box)
                start, length = self.topology.along(seen)
                ranges = cut_at_seam(start, length, side) if length > 0 else []
                spans.append([(first, number, first // side - blocks[n]) for first, number in ranges])
        for (x, width, left), (y, height, top) in product(*spans):
            if width and height:
                rows, columns = shape_in_blocks(cells := Box(x, y, width, height), side)
                yield cells, out[top : top + rows, left : left + columns]

    def _shade(self, cells: Box, side: int, out: Shades) -> None:
        """Only a block at the tube's edge is cut short. One at the section's end goes on, empty."""
        alive = self._block_counts(cells, min(side, max(cells.width, cells.height)))
        _, breadth = self.topology.across(cells)
        areas = np.diff([*range(0, breadth, side), breadth]) * float(side)
        out[:] = shade(alive, areas if self.topology.endless else areas[:, None])

    def snapshot(self, reusing: Snapshot | None = None) -> Snapshot:
        return Snapshot(self.generation, self._copy())

    def restore(self, snapshot: Snapshot) -> None:
        self._hold(enclosing(bitmap.box for bitmap in snapshot.cells), snapshot.generation, snapshot.cells)

    def matches(self, snapshot: Snapshot) -> bool:
        """The cells may have moved along the tube, but not round it."""
        ours, theirs = self.bounding_box(), enclosing(bitmap.box for bitmap in snapshot.cells)
        if not ours or not theirs:
            return ours == theirs
        return self._slid_to_zero(ours) == self._slid_to_zero(theirs) and not any(
            self.bitmap(band).differences(bitmap).population()
            for band, bitmap in zip(bands(ours), snapshot.cells, strict=True)
        )

    def _bookmark(self) -> tuple[int, list[Bitmap]]:
        require_bookmark(size := self._bytes_in(box) if (box := self.bounding_box()) else 0)
        return size, self._copy()

    def _runs(self, bounding_box: Box) -> Iterator[Runs]:
        return (Runs.of(self.bitmap(band)) for band in bands(bounding_box, CELLS_OF_RUNS_AT_A_TIME))
