"""What the `out` of `step` must be, on the host and on a GPU alike."""

from typing import Any

import numpy as np

from gpulife.errors import InputError


def check_kind(out: Any) -> None:
    if isinstance(out, np.ndarray):
        return
    from array_api_compat import is_jax_array

    if not hasattr(out, "__dlpack__"):
        raise InputError(f"`out` must be an array, not a {type(out).__name__}.")
    if is_jax_array(out):
        raise InputError("`out` is read-only, as all JAX arrays are. Leave it out.")
    if getattr(out, "requires_grad", False):
        raise InputError("`out` requires a gradient, and a step has none. Detach it.")


def check_shape(shape: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if shape != wanted:
        raise InputError(f"`out` has the shape {shape}, but the result has {wanted}.")


def check_strides(shape: tuple[int, ...], strides: tuple[int, ...], item_size: int) -> None:
    """Refuse a layout in which two cells may be at one address. The strides are in bytes."""
    extent = item_size
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)) if all(shape) else ():
        if length > 1 and stride < extent:
            raise InputError(
                "`out` is broadcast or overlaps itself, so some of its cells share a place in memory."
            )
        extent += stride * (length - 1)


def mark_as_changed(out: Any) -> None:
    """Tell PyTorch's autograd, which may have kept the old cells, that they are gone."""
    if hasattr(out, "is_inference") and not out.is_inference():  # autograd never sees the other kind
        out[..., :0].zero_()
