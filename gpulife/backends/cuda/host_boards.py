"""Stepping the host's arrays on a GPU: upload a piece, step it, and download it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.backends.boards import BoardStep
from gpulife.backends.cuda.boards import SCRATCH_BYTES, queue_boards
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.packing import packed_bytes
from gpulife.backends.cuda.stacks import Stack
from gpulife.cells.elements import Element
from gpulife.errors import EngineError, GpulifeError, TooLargeError
from gpulife.system.resources import refuse_if_over

PIECE_BYTES = 1 << 26
# Between downloads, at which Ctrl-C is heard. It is a predicted 50 ms under Life on an H100.
_UPDATES_A_PIECE, _MOST_GENERATIONS, _FEWEST_GENERATIONS = 1 << 40, 1 << 16, 1 << 10


def step_host_boards(gpu: Device, step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
    """Do what `StepBoards` describes."""
    if not source.size:
        return True
    board = source[0].nbytes
    # Rounds of generations are even, so that each starts under the same rule.
    longest = max(2, PIECE_BYTES // board // 2 * 2) if step.history else _MOST_GENERATIONS
    frames = 1 + step.history * min(longest, step.generations)
    together = min(len(source), max(1, PIECE_BYTES // (frames * board)))
    if not step.history:
        fitting = _UPDATES_A_PIECE // (together * source[0].size) // 2 * 2
        longest = min(longest, max(_FEWEST_GENERATIONS, fitting))
    runs = [slice(first, first + together) for first in range(0, len(source), together)]
    if not all(_are_cells(source[run], step.element) for run in runs):
        return False
    if (size := frames * together * board) > PIECE_BYTES:
        needed = size + 2 * max(SCRATCH_BYTES, packed_bytes(step.grid.width, step.grid.height))
        job, place = f"A {step.grid} board", gpu.properties.name
        refuse_if_over(job, needed, gpu.free_bytes(), place, "Use the cpu engine.")
    buffer = gpu.allocate(size)
    for run in runs:
        piece = step._replace(rule=step.rule[run]) if isinstance(step.rule, np.ndarray) else step
        try:
            _step_piece(gpu, buffer, piece, longest, source[run], target[:, run])
        except (EngineError, TooLargeError) as error:
            if run.start and np.may_share_memory(source, target):  # no other back end may start again
                raise GpulifeError(f"{error} Some of the boards have been stepped.") from error
            raise
    return True


def _step_piece(
    gpu: Device, buffer: Buffer, step: BoardStep, longest: int, source: NDArray[Any], target: NDArray[Any]
) -> None:
    gpu.upload(buffer, np.ascontiguousarray(source))
    stack = Stack.contiguous(gpu.address(buffer), source.shape, step.element.size)
    for done in range(0, max(1, step.generations), longest):
        count = min(longest, step.generations - done)
        # A source may be one of the frames here, because a board is read whole before it is written.
        start = stack.from_frame(longest) if done and step.history else stack
        queue_boards(gpu, step._replace(generations=count), start, stack)
        if step.history:
            _download(gpu, buffer, target[done : done + count + 1])
        gpu.synchronize()
    if not step.history:
        _download(gpu, buffer, target)


def _download(gpu: Device, buffer: Buffer, frames: NDArray[Any]) -> None:
    if frames.flags.c_contiguous:
        gpu.download(buffer, frames)
    else:
        gpu.download(buffer, staged := np.empty(frames.shape, frames.dtype))
        frames[...] = staged


def _are_cells(values: NDArray[Any], element: Element) -> bool:
    if element.one == 1:
        return bool(values.max() <= 1)
    return bool(((values == 0) | (values == element.one) | (values == element.sign)).all())
