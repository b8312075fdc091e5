"""Memory that is placed to suit the cache."""

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Words

_PAGE_BYTES, _LINE_BYTES = 4096, 64
_LARGEST_SKEW = 32 << 20  # bytes


def buffer_pair(words: int) -> list[Words]:
    """Return two zeroed buffers, half a page out of step so that their rows use different cache sets."""
    spaces = [np.zeros(words + _PAGE_BYTES // 8, np.uint64) for _ in range(2)]
    starts = [(k * _PAGE_BYTES // 2 - space.ctypes.data) % _PAGE_BYTES // 8 for k, space in enumerate(spaces)]
    return [space[start : start + words] for space, start in zip(spaces, starts, strict=True)]


def rows_to_skew(distance: int, pitch: int) -> int:
    """Return how many more rows would put two places in one buffer nearest to half a page out of step."""
    choices = range(min(_PAGE_BYTES // 8, _LARGEST_SKEW // pitch + 1))
    return min(choices, key=lambda rows: abs((distance + rows) * pitch % _PAGE_BYTES - _PAGE_BYTES // 2))


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    """Return zeroed bytes that start on a cache line, as the widest vectors need."""
    space = np.zeros(size + _LINE_BYTES, np.uint8)
    return space[-space.ctypes.data % _LINE_BYTES :][:size]
