"""Stepping a stack of boards that is in a GPU's memory. The work is queued, and nothing waits for it.

Boards that fit shared memory take one pass of small_boards.cu. Larger ones are packed into scratch buffers,
stepped there by large_boards.cu, and unpacked.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from gpulife.backends.boards import BoardStep
from gpulife.backends.cuda.device import Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.packing import Packing, checked_packing, packed_bytes
from gpulife.backends.cuda.planning.board_plan import (
    WINDOW_DEPTH,
    Strips,
    generations_per_launch,
    strips_for,
    windows_over,
)
from gpulife.backends.cuda.sources import large_boards_source, small_boards_source
from gpulife.backends.cuda.stacks import Access, Stack, access_for, as_unsigned
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import word_count
from gpulife.cells.geometry import ceil_div
from gpulife.cells.topology import Grid
from gpulife.rules.rule import TwoStateRule
from gpulife.rules.totalistic import by_parity, rule_of

SCRATCH_BYTES = 1 << 27  # for each of two buffers, unless one board needs more

_TRIAL_GENERATIONS = 3
_TRIAL_SIZE = 464, 130  # two windows each way
_TRIAL_RULES = 0x01808, 0x0A5A7, 0x35A58  # Life, one whose background flashes, and the bits that those lack

_Queue = Callable[[BoardStep, Stack, Stack], None]


def queue_boards(gpu: Device, step: BoardStep, source: Stack, target: Stack) -> None:
    """Queue the step. Any nonzero cell is alive, and a target without history may be the source."""
    access = access_for(step.element, step.grid.width, source, target)
    grid = step.grid if strips_for(step.grid) else None
    rule = step.rule if isinstance(step.rule, TwoStateRule) else None
    _checked(gpu, grid, step.grid.edges, rule, access)(step, source, target)


def _rules(gpu: Device, step: BoardStep, run: slice = slice(None)) -> Buffer:
    return gpu.pointer(0) if isinstance(step.rule, TwoStateRule) else gpu.send(step.rule[run])


def _queue_small(
    gpu: Device, kernel: Kernel, strips: Strips, access: Access, step: BoardStep, source: Stack, target: Stack
) -> None:
    blocks = ceil_div(source.boards, strips.boards)
    longest = generations_per_launch(strips, blocks)
    shared = as_unsigned(target.frame_stride), _rules(gpu, step), np.uint64(source.boards)
    for done in range(0, max(1, step.generations), longest):
        frames = target.from_frame(done * step.history)
        stacks = *(frames if done else source).arguments(gpu, access), *frames.arguments(gpu, access)
        kernel(blocks, (*stacks, *shared, *ints(min(longest, step.generations - done), step.history)))


def _queue_large(
    gpu: Device, kernel: Kernel, packing: Packing, step: BoardStep, source: Stack, target: Stack
) -> None:
    width, height = step.grid.width, step.grid.height
    size, deepest = packed_bytes(width, height), 1 if step.history else WINDOW_DEPTH
    together = min(source.boards, max(1, SCRATCH_BYTES // size))
    now, spare = gpu.scratch(together * size), gpu.scratch(together * size)
    for first in range(0, source.boards, together):
        run = slice(first, first + together)
        frames, rules = target.part(run), _rules(gpu, step, run)
        packing.pack(source.part(run), width, height, now)
        for done in range(0, step.generations, deepest):
            if step.history:
                packing.unpack(now, width, height, frames.from_frame(done))
            across, down = windows_over(step.grid, depth := min(deepest, step.generations - done))
            numbers = ints(width, height, 2 * word_count(width), across, down, done % 2, depth)
            kernel(frames.boards * across * down, (now, spare, rules, *numbers))
            now, spare = spare, now
        packing.unpack(now, width, height, frames.from_frame(step.generations * step.history))


@cache
def _large_kernel(gpu: Device, edges: str, rule: TwoStateRule | None) -> Kernel:
    return gpu.compile(large_boards_source(rule.by_parity if rule else None, edges), "large_boards")


@lru_cache(maxsize=4096)
def _checked(gpu: Device, grid: Grid | None, edges: str, rule: TwoStateRule | None, access: Access) -> _Queue:
    """Compile for one small grid or for all large ones, and for one rule or for all that are data."""
    queue: _Queue
    if grid and (strips := strips_for(grid)):
        kernel = gpu.compile(
            small_boards_source(rule.by_parity if rule else None, grid, access), "small_boards"
        )
        queue = partial(_queue_small, gpu, kernel, strips, access)
    else:
        queue = partial(_queue_large, gpu, _large_kernel(gpu, edges, rule), checked_packing(gpu, access))
    _check(gpu, queue, grid or Grid(*_TRIAL_SIZE, edges), rule, access)
    return queue


def _check(gpu: Device, queue: _Queue, grid: Grid, rule: TwoStateRule | None, access: Access) -> None:
    """Step a few soups beside numpy, so that a faulty compiler or GPU is never silent."""
    rules, element = [rule, rule] if rule else [*map(rule_of, _TRIAL_RULES)], access.element
    soups = np.random.default_rng(1).random((len(rules), grid.height, grid.width)) < 0.45
    cells = soups * np.array(element.one, f"u{element.size}")
    buffer = gpu.send(cells)
    stack = Stack.contiguous(gpu.address(buffer), cells.shape, element.size)
    bits = by_parity(np.array(_TRIAL_RULES, np.uint32))
    queue(BoardStep(grid, rule or bits, _TRIAL_GENERATIONS, False, element), stack, stack)
    gpu.download(buffer, cells)
    for soup, each, found in zip(soups, rules, cells, strict=True):
        oracle = NumpyEngine(grid, each)
        oracle.cells.array[:] = soup
        oracle.step(_TRIAL_GENERATIONS)
        if not np.array_equal(found, oracle.cells.array * np.array(element.one, found.dtype)):
            raise self_check_failure(gpu, f"The kernel for {grid} boards under {each} gave wrong cells")
