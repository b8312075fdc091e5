"""Plans for march.cu: its shape, and the bands that it cuts a grid into."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, NamedTuple

from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.problem import (
    INSTRUCTIONS_TO_COUNT_A_WORD,
    LAUNCH_SECONDS,
    Launch,
    Problem,
    groups_per_row,
    resident_blocks,
    row_bytes,
)
from gpulife.cells.geometry import ceil_div, round_up

_ENTRIES_PER_BLOCK = BLOCK_THREADS // 32 * 31
_LONGEST_BAND = 4096  # a block cannot be split between launches
_RIM_SLOWDOWN = 1.3

# Words and depth. Four words need the fewest instructions. Two leave registers for twice the depth, which
# halves the memory traffic: the better trade on GPUs with little bandwidth per gate.
SHAPES = ((4, 8), (4, 6), (4, 4), (2, 16), (2, 12), (2, 8))
_MOST_REGISTERS = 255

# How far ahead of their use the assembler leaves a shape's loads, as a share of the work on a pair of rows.
# `python -m bench.sass` reads these from the disassembly. The source asks for 1, which shallow passes keep.
_LOAD_DISTANCES = {(4, 8): 0.47, (4, 6): 0.59, (4, 4): 0.8, (2, 16): 0.35, (2, 12): 0.41, (2, 8): 0.23}
_LOAD_DISTANCE_OF_LAYERS = 0.3  # it is 0.15 to 0.45, by the rule more than by the shape
_ASYNC_LOAD_DISTANCE = 1.15
_FIRST_WITH_ASYNC_LOADS = 80


class Bands(NamedTuple):
    """One pass over a grid. The fields are the kernel's arguments of the same names."""

    groups: int
    interior_top: int
    interior_rows: int
    band_rows: int
    rim_rows: int
    rim_bands: int

    @property
    def interior_bands(self) -> int:
        return ceil_div(self.interior_rows, self.band_rows)

    @property
    def interior_blocks(self) -> int:
        return _blocks(self.interior_bands, self.groups)

    @property
    def rim_blocks(self) -> int:
        return _blocks(self.rim_bands, self.groups)

    @property
    def blocks(self) -> int:
        return self.interior_blocks + self.rim_blocks


@dataclass(frozen=True)
class March:
    words: int  # 32-bit words a lane holds of each row; it fixes the layout in memory
    depth: int  # generations a pass
    blocks_per_sm: int = 1
    async_loads: bool = False  # through cp.async and shared memory, rather than straight into registers
    short_loop: bool = False  # two rows a turn rather than four, for a small instruction cache
    counts: bool = False  # whether it counts its last generation

    kernel: ClassVar[str] = "march"
    files: ClassVar[tuple[str, ...]] = ("lanes.cuh", "totals.cuh", "tally.cuh", "ring.cuh", "march.cu")
    trial_height: ClassVar[int] = 75

    @property
    def constants(self) -> dict[str, int]:
        switches = {"ASYNC_LOADS": int(self.async_loads), "COUNTS": int(self.counts)}
        return {"DEPTH": self.depth, "TURN_ROWS": self.turn_rows, **switches}

    @property
    def turn_rows(self) -> int:
        """The rows that one turn of the hot loop takes."""
        return 2 if self.short_loop else 4

    def load_distance(self, layers: int = 1) -> float:
        if self.async_loads:
            return _ASYNC_LOAD_DISTANCE
        return _LOAD_DISTANCE_OF_LAYERS if layers > 1 else _LOAD_DISTANCES.get((self.words, self.depth), 1)

    @property
    def trial(self) -> "March":
        return replace(self, blocks_per_sm=1)

    def remainder(self, work: Problem, generations: int) -> list["March"]:
        """Plan fewer generations than a pass. Each depth is compiled apart, so they go in powers of two."""
        depths = [1 << bit for bit in reversed(range(generations.bit_length())) if generations >> bit & 1]
        return [best_march(work, self.words, depth) for depth in depths]

    def counting(self, work: Problem, generations: int) -> list["March"]:
        """Plan up to a pass of generations, of which the last is counted. It is one pass if that fits."""
        if self.words * generations <= _most_with_room_to_spare(work):
            options = [replace(each, counts=True) for each in marches(work, self.words, generations)]
            return [min(options, key=lambda march: march.seconds(work))]
        first = 1 << (generations - 1).bit_length() - 1
        return self.remainder(work, first) + self.counting(work, generations - first)

    def seconds(self, work: Problem) -> float:
        return self._seconds(work, self.bands(work))

    def launches(self, work: Problem) -> list[Launch]:
        """Cut a pass into launches, each of as many whole waves of blocks as fit in LAUNCH_SECONDS."""
        bands = self.bands(work)
        count = self._seconds(work, bands) / LAUNCH_SECONDS
        wave = work.gpu.multiprocessors * self.resident(work)
        blocks = bands.blocks if count <= 1 else wave * max(1, int(bands.interior_blocks / count / wave))
        arguments = (
            *(bands.groups, work.grid.width, work.grid.height, bands.interior_top, bands.interior_rows),
            *(bands.band_rows, bands.interior_bands, bands.interior_blocks, bands.rim_rows, bands.rim_bands),
        )
        return [
            Launch(min(blocks, bands.blocks - first), (*arguments, first))
            for first in range(0, bands.blocks, blocks)
        ]

    def registers(self, work: Problem) -> float:
        """Predict a thread's registers, by a fit to the compiler's counts."""
        held = 2.1 * work.terms * self.words * self.depth
        if higher := work.layers - 1:  # a row of each in a stage, with a margin, and the rows on their way
            held += self.words * (work.layers * self.depth + 5 * higher)
        return held + 50 + 7 * self.counts * self.words + work.registers_for_gates

    def resident(self, work: Problem) -> int:
        return resident_blocks(self.registers(work))

    def bands(self, work: Problem) -> Bands:
        groups, height = groups_per_row(work.grid, self.words), work.grid.height
        rim = round_up(
            self.depth + (4 if self.async_loads else 2), 2
        )  # the interior loop reads this far past its band
        interior = height - 2 * rim
        if interior < 4:
            return Bands(groups, 0, 0, 2, 2, ceil_div(height, 2))
        options = []
        for rim_rows, leave_room in product((rim, 2), (False, True)):
            rim_bands = 2 * rim // rim_rows
            blocks = self.blocks_per_sm * work.gpu.multiprocessors - leave_room * _blocks(rim_bands, groups)
            count = max(1, blocks * _ENTRIES_PER_BLOCK // (groups + 1))
            rows = min(ceil_div(interior, count), _LONGEST_BAND)
            rows += -(rows + 2 * self.depth) % 4  # the loop takes four rows a turn
            if rows > interior:
                rows -= 4
            options.append(Bands(groups, rim, interior, rows, rim_rows, rim_bands))
        return min(options, key=lambda bands: self._seconds(work, bands))

    def _seconds(self, work: Problem, bands: Bands) -> float:
        """Predict a pass's time, as the longer of memory traffic, and arithmetic with its stalls."""
        words, depth, multiprocessors = self.words, self.depth, work.gpu.multiprocessors
        counting = self.counts * words * INSTRUCTIONS_TO_COUNT_A_WORD
        moving = work.layers * (words + 4) + words * work.gates_to_convert
        instructions_per_pair = 2 * (depth * (words * work.gates_per_word + 2) + moving + counting)

        def busy(blocks: int, rows: int) -> float:
            if not (per_sm := ceil_div(blocks, multiprocessors)):
                return 0
            issue = work.seconds_to_compute(instructions_per_pair, per_sm)
            warps = min(per_sm, self.resident(work))
            share = work.busy_share(issue / per_sm, self.load_distance(work.layers), warps)
            return (rows + 2 * depth) / 2 * issue / share

        interior = busy(bands.interior_blocks, bands.band_rows)
        rim = busy(bands.rim_blocks, bands.rim_rows) * _RIM_SLOWDOWN
        rim_has_room = bands.blocks <= round_up(bands.interior_blocks, multiprocessors)
        arithmetic = max(interior, rim) if rim_has_room else interior + rim
        rows_moved = 2 * work.grid.height + 2 * depth * bands.interior_bands
        traffic = work.seconds_to_move(rows_moved * work.layers * row_bytes(work.grid))
        return work.with_launches(max(arithmetic, traffic), depth)


def shapes_for(work: Problem) -> list[tuple[int, int]]:
    """Return the shapes that do not spill. The deepest leave registers for Life's 8 gates alone.

    A long circuit needs no deep pipeline to be bound by its gates, and would take seconds to compile in one.
    Layers multiply the memory traffic and take registers, so they get the deepest shapes of two words.
    """
    if work.tree or work.radius:
        return []
    shapes = [(2, 4)] if work.is_long else [shape for shape in SHAPES if math.prod(shape) <= _most(work)]
    if work.layers == 1:
        return shapes
    depths = range(max(depth for words, depth in shapes if words == 2), 2, -2)
    fitting = [(2, depth) for depth in depths if March(2, depth).registers(work) <= _MOST_REGISTERS]
    return fitting[:2] or [(2, 2)]


def _most(work: Problem) -> int:
    """Return the largest product of words and depth whose pipeline fits in registers."""
    return 16 if work.is_wide else 24 if work.base_gates > 8 else 32


def _most_with_room_to_spare(work: Problem) -> int:
    """Return the same for a kernel that also counts, or that rotates its pipeline by moving registers."""
    return 8 if work.is_long else _most(work) - 8


def variants(work: Problem) -> list[March]:
    """Return the best march with cp.async and the best with a short loop, for a timing to judge.

    The short loop fits the deepest shapes only with the registers that cp.async frees.
    """
    every = [march for shape in shapes_for(work) for march in marches(work, *shape)]
    has_async_loads = work.gpu.architecture >= _FIRST_WITH_ASYNC_LOADS
    if not has_async_loads:
        every = [march for march in every if march.words * march.depth <= _most_with_room_to_spare(work)]
    options = [replace(march, async_loads=has_async_loads) for march in every]
    best = sorted(options, key=lambda march: march.seconds(work) / march.depth)[:1]
    return [march for march in best if has_async_loads] + [replace(march, short_loop=True) for march in best]


def marches(work: Problem, words: int, depth: int) -> list[March]:
    """Return plans with the fewest waves that keep bands short, twice that and, if small, a part-full GPU."""
    multiprocessors = work.gpu.multiprocessors
    fewest_blocks = _blocks(ceil_div(work.grid.height, _LONGEST_BAND), groups_per_row(work.grid, words))
    fewest = round_up(ceil_div(fewest_blocks, multiprocessors), March(words, depth).resident(work))
    loads = {fewest, 2 * fewest} | ({1, 2} if fewest_blocks <= multiprocessors else set())
    return [March(words, depth, load) for load in sorted(loads)]


def best_march(work: Problem, words: int, depth: int) -> March:
    return min(marches(work, words, depth), key=lambda march: march.seconds(work))


def _blocks(bands: int, groups: int) -> int:
    return ceil_div(bands * (groups + 1), _ENTRIES_PER_BLOCK)
