"""What DLPack leaves to each library of GPU arrays: its current stream, and making an array of its kind."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

from array_api_compat import array_namespace, is_array_api_obj, is_torch_array

from gpulife.backends.cuda.backend import CudaBackend
from gpulife.backends.cuda.device import Device
from gpulife.backends.selection import Hardware
from gpulife.cells.dlpack import Exported, export
from gpulife.errors import TooLargeError
from gpulife.system.resources import describe_bytes

_MORE_THAN_ANY_GPU = 1 << 48  # bytes. Far above this, allocators overflow instead of refusing


def gpu_numbered(number: int) -> Device:
    backend = Hardware("cuda", device=number).backend("cuda")
    assert isinstance(backend, CudaBackend)
    return backend.gpu


@contextlib.contextmanager
def on_stream_of(array: Any, gpu: Device) -> Iterator[int]:
    """Work on PyTorch's current stream for its tensors, and otherwise on CuPy's. JAX shows none."""
    is_torch = is_torch_array(array)
    handle = sys.modules["torch"].cuda.current_stream(array.device).cuda_stream if is_torch else None
    with gpu.on_stream(handle) as stream:
        yield stream


def share_a_stream(gpu: Device, *arrays: Any) -> bool:
    """Tell whether they are all CuPy's or all PyTorch's.

    Then whatever their library does to them next, reusing their memory included, comes after our work.
    """
    return all(map(gpu.is_own_array, arrays)) or all(map(is_torch_array, arrays))


def exported(array: Any, stream: int) -> Exported:
    return export(array.detach() if getattr(array, "requires_grad", False) else array, stream)


def new_like(array: Any, cells: Exported, shape: tuple[int, ...], gpu: Device) -> Any:
    """Return an uninitialised array that can be written: PyTorch's for its tensors, and otherwise CuPy's."""
    is_torch, size = is_torch_array(array), math.prod(shape) * cells.element.size
    if size < _MORE_THAN_ANY_GPU:
        with contextlib.suppress(sys.modules["torch"].cuda.OutOfMemoryError if is_torch else TooLargeError):
            return array.new_empty(shape) if is_torch else gpu.new_array(shape, cells.dtype)
    raise TooLargeError(
        f"The result, of shape {shape}, needs {describe_bytes(size)}, which {gpu.properties.name} does not "
        "have free. Step fewer boards at a time."
    )


def of_the_same_kind(result: Any, array: Any, gpu: Device) -> Any:
    """Hand over what `new_like` made, once its work is queued. The library's stream will wait for that."""
    if share_a_stream(gpu, result, array) or not is_array_api_obj(array):
        return result
    return array_namespace(array).from_dlpack(result)
