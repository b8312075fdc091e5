"""Step boards that lie in the host's memory, in an array of any library."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.api import out_arrays
from gpulife.api.state_arrays import StateStep, StateStepper, checked_states, require_room_for, write_states
from gpulife.backends.boards import BoardStep
from gpulife.backends.selection import Hardware, step_boards
from gpulife.cells.bitmap import DLPACK_HOST, Bitmap, Cells, any_host_array
from gpulife.cells.dlpack import export
from gpulife.cells.elements import BFLOAT16, Element, element_of
from gpulife.cells.geometry import bands
from gpulife.errors import InputError
from gpulife.system.resources import require_host_memory
from gpulife.universes.recipe import open_universe

Plan = Callable[[tuple[int, ...], Element], list[tuple[slice, BoardStep | StateStep]]]

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_ADVICE = "Step fewer boards at a time, or pass `out`."
# A board this large leaves a core's cache, and a world steps it faster once that has repaid compiling.
_LARGE_BOARD, _UPDATES_WORTH_A_WORLD, _GENERATIONS_WORTH_A_WORLD = 1 << 22, 1 << 35, 64


def step_on_host(boards: Any, out: Any, plan: Plan, hardware: Hardware) -> Any:
    cells, element = _viewed(boards)
    runs = plan(cells.shape, element)
    step = runs[0][1]
    frames = step.generations + 1 if step.history else 1
    shape = (frames, *cells.shape) if step.history else cells.shape
    result = (
        _new(shape, cells.dtype) if out is None else _viewed_for_writing(out, shape, cells.dtype, element)
    )
    plain = [(part, each) for part, each in runs if isinstance(each, BoardStep)]
    if cells.size and len(plain) == len(runs):
        _step(plain, cells, result, frames, hardware)
    elif cells.size:
        write_states(result, _stepped_as_bytes(runs, cells, frames, hardware).reshape(shape), element)
    return _of_the_same_kind(result, boards) if out is None else out


def _is_bfloat16(array: Any) -> bool:
    return not isinstance(array, np.ndarray) and str(getattr(array, "dtype", "")).endswith("bfloat16")


def _viewed(array: Any) -> tuple[NDArray[Any], Element]:
    """Return a numpy array on the same memory. A type that numpy lacks is seen as integers."""
    if _is_bfloat16(array):
        from array_api_compat import array_namespace

        return any_host_array(array.view(array_namespace(array).int16)), BFLOAT16
    cells = any_host_array(array)
    return cells, element_of(cells.dtype)


def _viewed_for_writing(
    out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], element: Element
) -> NDArray[Any]:
    cells, own_element = _viewed(out) if isinstance(out, np.ndarray) else _viewed_through_a_capsule(out)
    out_arrays.check_shape(cells.shape, shape)
    if (cells.dtype, own_element) != (dtype, element):
        name = "bfloat16" if own_element == BFLOAT16 else cells.dtype
        raise InputError(f"`out` is of type {name}, which is not that of the boards.")
    if not cells.flags.writeable:
        raise InputError("`out` is read-only.")
    if not cells.flags.c_contiguous:
        out_arrays.check_strides(shape, cells.strides, cells.itemsize)
    return cells


def _viewed_through_a_capsule(out: Any) -> tuple[NDArray[Any], Element]:
    """numpy's own view is read-only in its older releases, and for any capsule from before DLPack 1.0."""
    if out.__dlpack_device__()[0] not in DLPACK_HOST:
        raise InputError("These boards are stepped in the host's memory, but `out` is on a device.")
    cells = export(out, stream=None)
    kind = np.dtype(np.int16 if cells.element == BFLOAT16 else cells.dtype)
    if not all(cells.shape):  # its address may be null
        return np.empty(cells.shape, kind), cells.element
    layout = {"shape": cells.shape, "strides": cells.strides, "typestr": kind.str}
    memory = {"data": (cells.address, cells.is_read_only)}
    return np.asarray(SimpleNamespace(__array_interface__=layout | memory, owner=cells)), cells.element


def _of_the_same_kind(result: NDArray[Any], boards: Any) -> Any:
    if isinstance(boards, np.ndarray):
        return result
    from array_api_compat import array_namespace, device, is_array_api_obj, to_device

    if not is_array_api_obj(boards):
        return result
    array = array_namespace(boards).from_dlpack(result)
    if device(array) != device(boards):  # such as an AMD or Apple GPU, from which they were copied
        array = to_device(array, device(boards))
    return array.view(boards.dtype) if _is_bfloat16(boards) else array


def _new(shape: tuple[int, ...], dtype: np.dtype[Any], what: str = "The result") -> NDArray[Any]:
    require_host_memory(f"{what}, of shape {shape},", math.prod(shape) * dtype.itemsize, _ADVICE)
    return np.empty(shape, dtype)


def _as_stack(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any] | None:
    """Return a view of that shape whose rows are contiguous, or None if the strides allow none."""
    if array.strides[-1] != array.itemsize and array.shape[-1] > 1:
        return None
    try:
        return array.reshape(shape, copy=False)
    except ValueError:
        return None


def _step(
    runs: list[tuple[slice, BoardStep]],
    cells: NDArray[Any],
    result: NDArray[Any],
    frames: int,
    hardware: Hardware,
) -> None:
    bits, written = cells.view(unsigned := _UNSIGNED[cells.itemsize]), result.view(unsigned)
    stack = math.prod(cells.shape[:-2]), *cells.shape[-2:]
    source, target = _as_stack(bits, stack), _as_stack(written, (frames, *stack))
    overlaps = np.may_share_memory(cells, result)
    is_in_place = overlaps and bits.__array_interface__ == written.__array_interface__
    if source is None or (overlaps and not is_in_place):
        source = _new(stack, bits.dtype, "A copy of the boards")
        source.reshape(bits.shape)[...] = bits
    if overlaps and (len(runs) > 1 or not is_in_place):  # or a late mistake would find early boards changed
        _check_values(cells, runs[0][1].element)
    staged = _new((frames, *stack), bits.dtype) if target is None else target
    for part, step in runs:
        if _suits_a_world(step):
            _check_values(cells, step.element)
            _step_in_a_world(step, source[part], staged[:, part], hardware)
        elif not step_boards(hardware, step, source[part], staged[:, part]):
            _check_values(cells, step.element)
            raise InputError("The boards were changed while they were being stepped.")
    if target is None:
        written[...] = staged.reshape(written.shape)


def _stepped_as_bytes(
    runs: list[tuple[slice, BoardStep | StateStep]], cells: NDArray[Any], frames: int, hardware: Hardware
) -> Cells:
    """Step boards of which some have many states. Nothing is written until all are known to be right."""
    stack, octet = cells.reshape(-1, *cells.shape[-2:]), np.dtype(np.uint8)
    result = _new((frames, *stack.shape), octet)
    for part, step in runs:
        states = step.rule.states if isinstance(step, StateStep) else 2
        require_room_for(states, cells.dtype)
        boards = checked_states(stack[part], step.element, states, part.start, cells.shape)
        if isinstance(step, StateStep):
            StateStepper(step, hardware).fill(result[:, part], boards)
        else:
            step_boards(
                hardware,
                step._replace(element=element_of(octet)),
                np.ascontiguousarray(boards),
                result[:, part],
            )
    return result


def _check_values(cells: NDArray[Any], element: Element) -> None:
    bits = cells.view(_UNSIGNED[element.size])
    pieces = np.nditer(bits, ["external_loop", "buffered"], order="C", buffersize=1 << 18)
    for piece in map(np.asarray, pieces):
        if (is_other := (piece != element.one) & (piece & ~bits.dtype.type(element.sign) != 0)).any():
            index = tuple(map(int, np.unravel_index(pieces.iterindex + is_other.argmax(), cells.shape)))
            value = (np.uint32(bits[index]) << 16).view(np.float32) if element == BFLOAT16 else cells[index]
            raise InputError(
                f"The cell at {index} is {bits[index] if cells.dtype == bool else value}, not 0 or 1. "
                "If every other value means alive, use `boards != 0`."
            )


def _suits_a_world(step: BoardStep) -> bool:
    area, generations = step.grid.width * step.grid.height, step.generations
    is_long = generations >= _GENERATIONS_WORTH_A_WORLD and area * generations >= _UPDATES_WORTH_A_WORLD
    return area >= _LARGE_BOARD and is_long and not step.history and not isinstance(step.rule, np.ndarray)


def _step_in_a_world(step: BoardStep, source: NDArray[Any], target: NDArray[Any], hardware: Hardware) -> None:
    assert not isinstance(step.rule, np.ndarray)
    universe, one = open_universe(step.grid, step.rule, hardware), source.dtype.type(step.element.one)
    parts = [
        (box, np.s_[box.y : box.y + box.height, box.x : box.x + box.width]) for box in bands(step.grid.box)
    ]
    for board, result in zip(source, target[0], strict=True):
        universe.clear()
        universe.add(Bitmap.pack(board[part] == one, box.x, box.y) for box, part in parts)
        universe.step(step.generations)
        for box, part in parts:
            np.multiply(universe.bitmap(box).unpack(), one, out=result[part])
