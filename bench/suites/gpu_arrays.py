"""Time one generation of boards that are on a GPU, beside the memory limit, CuPy's `roll` and PyTorch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpulife
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, SEED
from bench.timing.limits import gpu_bandwidth
from bench.timing.requirements import MissingError, first_gpu, optional_module
from bench.timing.samples import Probe, interleave, seconds_for
from bench.timing.scope import Scope

_SIDE, _LARGE_SIDE, _SHARE = 32, 4096, 0.7
_CALLS = 10  # in a timing, so that the first launch's delay counts for little
_CHECKED_CELLS = 1 << 18


def gpu_array_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    if hardware != "gpu":
        return
    gpu, cupy, missing = first_gpu(), optional_module("cupy"), ""
    for side in (_SIDE, min(_LARGE_SIDE, scope.peer_side)):
        shape = max(1, scope.copied_bytes // side**2), side, side
        cells = np.random.default_rng(SEED).integers(256, size=shape, dtype=np.uint8) < 256 * DENSITY
        boards = cupy.asarray(cells.view(np.uint8))
        out, sample = cupy.empty_like(boards), slice(-max(1, _CHECKED_CELLS // side**2), None)
        ours = partial(gpulife.step, boards, out=out)
        steppers: dict[str, Callable[[], Any]] = {"gpulife": ours}
        if side == _SIDE:
            steppers["CuPy's roll"] = partial(rolled, cupy, boards)
            try:
                steppers["a PyTorch convolution"] = _on_pytorch(boards)
            except MissingError as error:
                missing = str(error)
        expected = gpulife.step(cells[sample], engine="numpy")
        probes = {"limit": gpu_bandwidth(gpu, scope.copied_bytes)}
        for name, stepper in steppers.items():
            found = cupy.asnumpy(cupy.from_dlpack(stepper()[sample]))
            checks.require(np.array_equal(found, expected), f"numpy ({name})")
            probes[name] = _bytes_per_second(cupy, stepper, 2 * cells.nbytes)
        rates = interleave(probes, scope.rounds)
        own, limit = rates.pop("gpulife"), rates.pop("limit")
        what = f"cuda, {shape[0]:,} uint8 boards of {side}x{side} at {own.median / 2:.3g} cell updates/s"
        yield Target(
            f"{what}: its share of the memory limit", own.over(limit), _SHARE if side == _SIDE else None
        )
        for name, rate in rates.items():
            yield Target(f"{what}: its rate / that of {name}", own.over(rate))
    if missing:
        raise MissingError(f"only the PyTorch convolution: {missing}")


def rolled(module: Any, boards: Any) -> Any:
    rows = boards + module.roll(boards, 1, -1) + module.roll(boards, -1, -1)
    total = rows + module.roll(rows, 1, -2) + module.roll(rows, -1, -2)
    return ((total == 3) | (total - boards == 3)).view(module.uint8)


def convolved(torch: Any, boards: Any) -> Any:
    """Step boards of half-precision floats, which spares the convolution two conversions."""
    layers = torch.nn.functional
    wrapped = layers.pad(boards[:, None], (1, 1, 1, 1), mode="circular")
    total = layers.conv2d(wrapped, boards.new_ones((1, 1, 3, 3)))[:, 0].round()
    return ((total == 3) | (total - boards == 3)).to(boards.dtype)


def _on_pytorch(boards: Any) -> Callable[[], Any]:
    try:
        torch = optional_module("torch")
    except MissingError:
        raise MissingError("PyTorch is not installed") from None
    if not torch.cuda.is_available():
        raise MissingError("PyTorch cannot use the GPU")
    return partial(convolved, torch, torch.from_dlpack(boards).half())


def _bytes_per_second(cupy: Any, stepper: Callable[[], Any], size: int) -> Probe:
    def run() -> None:
        for _ in range(_CALLS):
            stepper()
        cupy.cuda.Device().synchronize()

    return lambda: _CALLS * size / seconds_for(run)
