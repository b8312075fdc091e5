"""Byte streams: a look at the start of a pipe, and gzip with a limit on how far a file may expand."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from gpulife.errors import InputError, TooLargeError

MAGIC = b"\x1f\x8b"

# A file may expand to this size, or by this factor. Soups expand fourfold, and the largest real patterns
# are far smaller; deflate can reach a thousandfold.
_ANY_FACTOR_UP_TO = 512 << 20
_LARGEST_FACTOR = 100
_PIECE = 1 << 20
_LEVEL = 3  # higher ones take several times as long on a soup, and gain little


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


def expanded(file: BinaryIO, name: str) -> BinaryIO:
    """The start is tried first by itself, so that a bomb is refused before any of it is parsed."""
    start = file.read(_ANY_FACTOR_UP_TO // _LARGEST_FACTOR)
    if len(start) > _ANY_FACTOR_UP_TO // 2000:
        trial, piece = _Expanding(Rewound(start, io.BytesIO()), name), bytearray(_PIECE)
        with contextlib.suppress(InputError):
            while trial.readinto(piece):
                pass
    return io.BufferedReader(_Expanding(Rewound(start, file), name))


class _Expanding(io.RawIOBase):
    def __init__(self, packed: Rewound, name: str) -> None:
        self._packed, self._name = packed, name
        self._unpacked = gzip.GzipFile(fileobj=io.BufferedReader(packed), mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._unpacked.readinto(buffer)
        except EOFError:
            raise InputError(f"{self._name} is cut short: its gzip data has no end.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self._name} is damaged: its gzip data is wrong ({error}).") from None
        if self._unpacked.tell() > max(_ANY_FACTOR_UP_TO, _LARGEST_FACTOR * self._packed.bytes_given):
            raise TooLargeError(
                f"{self._name} expands more than {_LARGEST_FACTOR} times, to over {_ANY_FACTOR_UP_TO >> 20} "
                "MiB, which is too large. If it is truly a pattern, unpack it first."
            )
        return count


@contextlib.contextmanager
def compressing(file: BinaryIO) -> Iterator[BinaryIO]:
    with _Compressing(file) as packer:
        yield cast(BinaryIO, packer)
        packer.finish()


class _Compressing(io.RawIOBase):
    """Where the text would pack too well to be read back, a piece is stored as it is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._taken = file, 0
        self._packer = zlib.compressobj(_LEVEL, wbits=31)

    def write(self, data: Any) -> int:
        data = memoryview(data).cast("B")
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            self._taken += len(piece)
            if 2 * self._taken > max(_ANY_FACTOR_UP_TO, _LARGEST_FACTOR * self._file.tell()):
                self.finish()
                self._file.write(gzip.compress(piece, compresslevel=0, mtime=0))
            else:
                self._file.write(self._packer.compress(piece))
        return len(data)

    def finish(self) -> None:
        """End one of the file's members."""
        self._file.write(self._packer.flush())
        self._packer = zlib.compressobj(_LEVEL, wbits=31)
