"""Byte streams: a look at the start of a pipe, and gzip with a limit on how far a file may expand."""

import contextlib
import gzip
import io
import zlib
from typing import Any, BinaryIO, cast

from gpulife.errors import InputError, TooLargeError

MAGIC = b"\x1f\x8b"

# A file may expand to this size, or by this factor. Deflate can reach a thousandfold, and bombs do.
_ANY_FACTOR_UP_TO = 512 << 20
_LARGEST_FACTOR = 250
# Up to this level, the quick search cannot pack more than 230 times, so whatever is written reads back.
# Higher levels also take several times as long on a soup, and gain little.
_LEVEL = 1 if "zlib-ng" in zlib.ZLIB_RUNTIME_VERSION else 3
_TRIAL_PIECE = 1 << 20


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek and a peek may come up short."""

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
    """Return the first few bytes, and a stream that still has them."""
    start = stream.read(8)
    return start, io.BufferedReader(_Rewound(start, stream), 1 << 16)


def expanded(file: BinaryIO, name: str) -> BinaryIO:
    """Return the unpacked stream. Its start is tried first, so that a bomb is refused unparsed."""
    start = file.read(_ANY_FACTOR_UP_TO // _LARGEST_FACTOR)
    if len(start) > _ANY_FACTOR_UP_TO // 2000:
        trial, piece = _Expanding(_Rewound(start, io.BytesIO()), name), bytearray(_TRIAL_PIECE)
        with contextlib.suppress(InputError):
            while trial.readinto(piece):
                pass
    return io.BufferedReader(_Expanding(_Rewound(start, file), name))


class _Expanding(io.RawIOBase):
    def __init__(self, packed: _Rewound, name: str) -> None:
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


def compressing(file: BinaryIO) -> BinaryIO:
    """Return a stream that packs into `file`. It records no name or time, so equal cells give equal bytes."""
    return cast(BinaryIO, gzip.GzipFile("", "wb", _LEVEL, file, mtime=0))
