"""Look at the start of a stream that may be a pipe."""

import io
from typing import Any, BinaryIO, cast


class Rewound(io.RawIOBase):
    """A stream with its first bytes put back. A pipe cannot seek, and a peek at one may come up short."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start, self._rest = io.BytesIO(start), cast(io.BufferedIOBase, rest)
        self.bytes_given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._start.readinto(buffer) or self._rest.readinto1(buffer)
        self.bytes_given += count
        return count


def peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """The first few bytes, and a stream that still has them."""
    start = stream.read(8)
    return start, io.BufferedReader(Rewound(start, stream), 1 << 16)
