"""Step boards that lie on a GPU, in an array of any library, on the caller's stream."""

from typing import Any

from gpulife.api import gpu_libraries, out_arrays
from gpulife.api.host_arrays import Plan
from gpulife.api.state_arrays import StateStep
from gpulife.backends.boards import BoardStep
from gpulife.backends.cuda.boards import queue_boards
from gpulife.backends.cuda.stacks import Stack
from gpulife.cells.dlpack import Exported, gpu_holding
from gpulife.errors import InputError, quote


def step_on_gpu(boards: Any, number: int, out: Any, plan: Plan) -> Any:
    """Queue the work on the GPU of that number, which holds the boards."""
    gpu = gpu_libraries.gpu_numbered(number)
    if out is not None:
        _check_place(out, number)
    with gpu_libraries.on_stream_of(boards, gpu) as stream:
        cells = gpu_libraries.exported(boards, stream)
        runs = [(run, _of_two_states(step)) for run, step in plan(cells.shape, cells.element)]
        history, generations = runs[0][1].history, runs[0][1].generations
        shape = (generations + 1, *cells.shape) if history else cells.shape
        result = gpu_libraries.new_like(boards, cells, shape, gpu) if out is None else out
        written = cells if result is boards else gpu_libraries.exported(result, stream)
        if out is not None:
            _check_layout(written, cells, shape)
        source = Stack.of(cells.address, cells.shape, cells.strides)
        frame_stride = written.strides[0] if history and generations else 0
        target = Stack.of(written.address, cells.shape, written.strides[history:], frame_stride)
        try:
            for run, step in runs if source.boards else ():
                queue_boards(gpu, step, source.part(run), target.part(run))
        finally:
            is_in_order = gpu_libraries.share_a_stream(gpu, boards, result)
            if not is_in_order:
                gpu.keep((cells, written))
        if out is None:
            return gpu_libraries.of_the_same_kind(result, boards, gpu)
        if not is_in_order:  # DLPack has no way to make the owner of `out` wait for a stream
            gpu.synchronize()
        return out


def _of_two_states(step: BoardStep | StateStep) -> BoardStep:
    if step.grid.is_glued:
        raise InputError(
            f"The kernels for arrays on a GPU have only torus and dead edges, and no {step.grid.surface}. "
            "Pass an array that is on the host, or use a World, which runs that surface on the GPU."
        )
    if isinstance(step, StateStep):
        raise InputError(
            f"The kernels for arrays on a GPU run only plain two-state rules, and not {quote(step.rule)}. "
            "Pass an array that is on the host, or use a World, which runs that rule on the GPU."
        )
    return step


def _check_place(out: Any, number: int) -> None:
    if (other := gpu_holding(out)) != number:
        place = "not on a GPU" if other is None else f"on GPU {other}"
        raise InputError(f"The boards are on GPU {number}, but `out` is {place}.")


def _check_layout(out: Exported, cells: Exported, shape: tuple[int, ...]) -> None:
    out_arrays.check_shape(out.shape, shape)
    if out.dtype != cells.dtype:
        raise InputError(f"`out` is of type {out.dtype}, but the boards are of {cells.dtype}.")
    if out.is_read_only:
        raise InputError("`out` is read-only.")
    out_arrays.check_strides(shape, out.strides, out.element.size)
    if all(shape) and not out.is_same_as(cells) and out.may_overlap(cells):
        raise InputError("`out` overlaps the boards. On a GPU it must be the same array, or a separate one.")
