"""An OpenGL buffer that kernels can write, through cuda-bindings. CuPy has no graphics calls."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any


class RegisteredBuffer:
    """Every call is for the thread whose OpenGL context is current."""

    def __init__(self, cupy: Any, in_use: Callable[[str], AbstractContextManager[None]], name: int) -> None:
        self._cupy, self._in_use = cupy, in_use
        with in_use("share a buffer with OpenGL"):
            from cuda.bindings import driver

            self._driver = driver
            # On the engine's stream, OpenGL would have to wait for every generation queued since the frame.
            self._stream = cupy.cuda.Stream(non_blocking=True)
            discard = driver.CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD
            (self._resource,) = _results(driver.cuGraphicsGLRegisterBuffer(name, int(discard)))

    def map(self) -> Any:
        driver, cuda = self._driver, self._cupy.cuda
        with self._in_use("take a buffer from OpenGL"):
            _results(driver.cuGraphicsMapResources(1, self._resource, self._stream.ptr))
            self._stream.synchronize()  # OpenGL's last read is ordered only before work on this stream
            address, size = _results(driver.cuGraphicsResourceGetMappedPointer(self._resource))
            memory = cuda.UnownedMemory(int(address), size, self, cuda.runtime.getDevice())
            return cuda.MemoryPointer(memory, 0)

    def unmap(self) -> None:
        with self._in_use("hand a buffer to OpenGL"):
            _results(self._driver.cuGraphicsUnmapResources(1, self._resource, self._stream.ptr))

    def close(self) -> None:
        with self._in_use("stop sharing a buffer with OpenGL"):
            _results(self._driver.cuGraphicsUnregisterResource(self._resource))


def _results(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    status, *results = returned
    if int(status):
        raise RuntimeError(status.name)
    return tuple(results)
