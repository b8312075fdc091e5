"""Other libraries' streams as CuPy's, and keeping memory alive until a stream has finished with it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

LEGACY_STREAM = 1  # DLPack's number for the default stream, which CuPy and PyTorch call 0

_wrappers: dict[tuple[int, int], Any] = {}
_wrapping = threading.Lock()


class _Handle(NamedTuple):
    pointer: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.pointer


def wrapped_stream(cupy: Any, device: int, handle: int) -> Any:
    """Return CuPy's object for a stream of that GPU, which must be the current one."""
    if handle in (0, LEGACY_STREAM):
        return cupy.cuda.Stream.null
    with _wrapping:  # a wrapper is never dropped, since its finaliser may destroy the stream
        if (device, handle) not in _wrappers:
            _wrappers[device, handle] = cupy.cuda.Stream.from_external(_Handle(handle))
        return _wrappers[device, handle]


class Keeper:
    """It holds objects until an event, and waits for that in a thread of its own."""

    def __init__(self, device: Any) -> None:
        # The GPU is made current first, or the thread would open a context on GPU 0.
        self._waiter = ThreadPoolExecutor(1, "gpulife-keeper", initializer=device.use)

    def keep(self, owner: object, event: Any) -> None:
        self._waiter.submit(lambda held: event.synchronize(), owner)

    def drain(self) -> None:
        """Wait until everything has been let go."""
        self._waiter.submit(lambda: None).result()
