"""Which rows each strip of a grid needs from the others, or from its own other end. Pure arithmetic."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Route(NamedTuple):
    """Rows are counted from a strip's top, so those of its halos are negative or past its end."""

    sender: int
    sent_row: int
    receiver: int
    received_row: int
    rows: int


def strip_tops(height: int, ranks: int) -> list[int]:
    """Each strip's first row, and then the height. None is empty, so there may be fewer than ranks."""
    ranks = min(ranks, height)
    return [height * rank // ranks for rank in range(ranks + 1)]


def halo_rows(tops: Sequence[int], rank: int, wraps: bool, depth: int) -> tuple[int, int]:
    """Above and below. A halo stops at a dead edge, where the kernel's own wall takes over."""
    return (depth, depth) if wraps else (min(depth, tops[rank]), min(depth, tops[-1] - tops[rank + 1]))


def routes(tops: Sequence[int], wraps: bool, depth: int) -> Iterator[Route]:
    """A halo may span several thin strips, and go round a short torus more than once."""
    for receiver in range(len(tops) - 1):
        top, bottom, (above, below) = (
            tops[receiver],
            tops[receiver + 1],
            halo_rows(tops, receiver, wraps, depth),
        )
        for y, end in ((top - above, top), (bottom, bottom + below)):
            while y < end:
                row = y % tops[-1]
                sender = bisect_right(tops, row) - 1
                count = min(end - y, tops[sender + 1] - row)
                yield Route(sender, row - tops[sender], receiver, y - top, count)
                y += count
