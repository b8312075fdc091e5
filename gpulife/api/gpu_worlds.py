"""Copy cells between a world and an array on a GPU. For a grid on that GPU, they never leave it."""

from functools import partial
from typing import Any

from gpulife.api import gpu_libraries
from gpulife.backends.cuda.cells import CudaCells, CudaLayers
from gpulife.backends.cuda.cupy_device import count_gpus, import_cupy
from gpulife.backends.cuda.packing import checked_packing
from gpulife.backends.cuda.stacks import Stack, access_for
from gpulife.cells.bitmap import Mode
from gpulife.cells.dlpack import Exported
from gpulife.cells.geometry import Box, bands, moved
from gpulife.errors import TooLargeError
from gpulife.system.resources import describe_bytes
from gpulife.universes.dense import DenseUniverse
from gpulife.universes.gpu_cells import cells_on_a_gpu
from gpulife.universes.universe import Universe


def _under(array: Exported, box: Box) -> Stack:
    down, across = array.strides
    return Stack.of(array.address + box.y * down + box.x * across, (box.height, box.width), array.strides)


def place_from_gpu(universe: Universe, array: Any, number: int, x: int, y: int, mode: Mode) -> bool:
    """Place an array that is on the GPU of that number, or return False and leave it to the host.

    The host also gets every array with a mistake in it, so that there is one set of messages.
    """
    cells = cells_on_a_gpu(universe)
    if not isinstance(cells, CudaCells) or cells.gpu.identity != gpu_libraries.gpu_numbered(number).identity:
        return False
    assert isinstance(universe, DenseUniverse)
    (gpu := cells.gpu).synchronize()  # the world's own stream may still have edits on it
    with gpu_libraries.on_stream_of(array, gpu) as stream:
        source = gpu_libraries.exported(array, stream)
        if len(source.shape) != 2 or not min(source.shape):
            return False
        height, width = source.shape
        whole = _under(source, Box(0, 0, width, height))
        if not checked_packing(gpu, access_for(source.element, width, whole)).are_cells(whole, width, height):
            return False

        def write(part: Box, on_grid: Box) -> None:
            stack = _under(source, moved(part, -x, -y))
            packing = checked_packing(gpu, access_for(source.element, part.width, stack))
            cells.write_on_gpu(on_grid, partial(packing.pack, stack, part.width, part.height), mode)

        try:
            universe.edit(Box(x, y, width, height), write)
        finally:
            gpu.synchronize()
    return True


def read_to_gpu(universe: Universe, box: Box) -> Any:
    """Return a grid's whole box, or any box of the plane, as a CuPy array of bytes."""
    if not (cells := cells_on_a_gpu(universe)):
        count_gpus()  # it explains whatever is missing
        return import_cupy().asarray(universe.read(box))
    (gpu := cells.gpu).synchronize()
    with gpu.on_stream(None) as stream:
        try:
            array = gpu.new_array((box.height, box.width), "uint8")
        except TooLargeError:
            raise TooLargeError(
                f"A {box.width}x{box.height} array, at a byte a cell, needs "
                f"{describe_bytes(box.width * box.height)}, which {gpu.properties.name} does not have free."
            ) from None
        target = gpu_libraries.exported(array, stream)
        try:
            for band in bands(box):
                stack = _under(target, band)
                if isinstance(cells, CudaLayers):  # a band is whole rows or part of one, so it is contiguous
                    cells.read_on_gpu(band, gpu.pointer(stack.address))
                    continue
                packing = checked_packing(gpu, access_for(target.element, band.width, stack))
                packing.unpack(cells.layout.read_on_gpu(cells.buffer, band), band.width, band.height, stack)
        finally:
            gpu.synchronize()  # the world's next step is on another stream
    return array
