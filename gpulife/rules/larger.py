"""The neighbourhoods and counts of Larger than Life, and its spellings: Golly's, Evans's and HROT."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from gpulife.cells.layers import MOST_STATES
from gpulife.errors import InputError, quote

LARGEST_RANGE = 500

# The counts at which something happens, as inclusive intervals in order, of which no two touch.
Intervals = tuple[tuple[int, int], ...]

# For a range and a distance north or south, each gives how far the neighbourhood reaches east and west.
_SHAPES: dict[str, Callable[[int, int], int]] = {
    "M": lambda radius, dy: radius,
    "N": lambda radius, dy: radius - dy,
    "C": lambda radius, dy: math.isqrt(radius**2 + radius - dy**2),
    "2": lambda radius, dy: math.isqrt(radius**2 - dy**2),
}
_OTHER_SHAPES = {
    **{"+": "cross", "X": "saltire", "*": "star", "#": "hash", "B": "checkerboard"},
    **{"D": "aligned checkerboard", "H": "hexagonal", "A": "asterisk", "3": "tripod"},
    **{"L": "triangular", "G": "Gaussian", "@": "custom", "W": "weighted"},
}
_NUMBER = "([0-9]{1,9})"
_LIST = "((?:[0-9]{1,9}(?:-[0-9]{1,9})?(?:,(?=[0-9]))?)*)"
_GOLLY = re.compile(rf"R{_NUMBER},C{_NUMBER},M([01]),S{_NUMBER}\.\.{_NUMBER},B{_NUMBER}\.\.{_NUMBER},N(.+)")
_EVANS = re.compile(",".join([_NUMBER] * 5))
_HROT = re.compile(rf"R{_NUMBER},C{_NUMBER},S{_LIST},B{_LIST}(?:,N(.+))?")
_LOOKS_LIKE_ONE = re.compile(r"R[0-9]+,.*|[0-9]+(,[0-9]+){4}")


class Fields(NamedTuple):
    """What a spelling says. The counts include the centre, whatever the spelling does."""

    radius: int
    states: int
    shape: str
    births: Intervals
    survivals: Intervals
    spelling: str


@cache
def half_widths(radius: int, shape: str) -> tuple[int, ...]:
    """Return how far each of the neighbourhood's rows reaches to either side, from north to south."""
    return tuple(_SHAPES[shape](radius, abs(dy)) for dy in range(-radius, radius + 1))


def size_of(radius: int, shape: str) -> int:
    """Return the number of cells in the neighbourhood, with its centre."""
    return sum(2 * half + 1 for half in half_widths(radius, shape))


def merged(intervals: Iterable[tuple[int, int]]) -> Intervals:
    found: list[tuple[int, int]] = []
    for low, high in sorted(each for each in intervals if each[0] <= each[1]):
        if found and low <= found[-1][1] + 1:
            found[-1] = found[-1][0], max(found[-1][1], high)
        else:
            found.append((low, high))
    return tuple(found)


def others(intervals: Intervals, low: int, high: int) -> Intervals:
    """Return the counts from `low` to `high` that the intervals leave out."""
    starts, ends = [low, *(end + 1 for _, end in intervals)], [*(start - 1 for start, _ in intervals), high]
    return merged(zip(starts, ends, strict=True))


def inverted(intervals: Intervals, size: int) -> Intervals:
    """Return the same neighbourhoods by their counts of dead cells."""
    return merged((size - high, size - low) for low, high in intervals)


def hrot_spelling(radius: int, states: int, shape: str, births: Intervals, survivals: Intervals) -> str:
    def listed(intervals: Iterable[tuple[int, int]]) -> str:
        return ",".join(f"{low}-{high}" if low < high else f"{low}" for low, high in intervals)

    without_centre = ((low - 1, high - 1) for low, high in survivals)
    ending = f",N{shape}" * (shape != "M")
    return f"R{radius},C{states if states > 2 else 0},S{listed(without_centre)},B{listed(births)}{ending}"


def read_fields(name: str, text: str) -> Fields | None:
    """Read a spelling with no spaces, or return None if it is of another family. `name` is for messages."""
    text = text.upper()
    if match := _EVANS.fullmatch(text):
        text = "R{0},C0,M1,S{3}..{4},B{1}..{2},NM".format(*match.groups())
    if match := _GOLLY.fullmatch(text):
        radius, states, middle, *ends = map(int, match.groups()[:-1])
        fields = _checked(name, radius, states, match[8], [(ends[2], ends[3])], [(ends[0], ends[1])], middle)
        counts = "S{}..{},B{}..{}".format(*ends)
        spelling = f"R{radius},C{states if states > 2 else 0},M{middle},{counts},N{fields.shape}"
        return fields._replace(spelling=spelling)
    if match := _HROT.fullmatch(text):
        survivals, births = (
            [(int(low), int(high or low)) for low, high in re.findall("([0-9]+)-?([0-9]*)", each)]
            for each in (match[3], match[4])
        )
        return _checked(name, int(match[1]), int(match[2]), match[5] or "M", births, survivals, middle=0)
    if _LOOKS_LIKE_ONE.fullmatch(text):
        raise InputError(
            f"{quote(name)} is not a Larger than Life rule. Give its fields in this order: "
            "R5,C0,M1,S34..58,B34..45,NM. Or list the counts, as in R2,C0,S6-9,12,B7-8,NM."
        )
    return None


def _checked(
    name: str,
    radius: int,
    states: int,
    shape: str,
    births: list[tuple[int, int]],
    survivals: list[tuple[int, int]],
    middle: int,
) -> Fields:
    rule = f"The rule {quote(name)}"
    if not 1 <= radius <= LARGEST_RANGE:
        raise InputError(f"{rule} must have a range from 1 to {LARGEST_RANGE}, not {radius}.")
    if states > MOST_STATES:
        raise InputError(f"{rule} can have at most {MOST_STATES} states, not {states}.")
    if shape not in _SHAPES:
        known = _OTHER_SHAPES.get(shape[0])
        has = f"the {known} neighbourhood, which is not supported" if known else "an unknown neighbourhood"
        raise InputError(f"{rule} has {has}. Use NM (a square), NN (a diamond), or NC or N2 (circles).")
    size = size_of(radius, shape)
    for low, high in births + survivals:
        if low > high:
            raise InputError(f"{rule} has counts from {low} down to {high}. Put the lower one first.")
        if high > size - 1 + middle:
            raise InputError(f"{rule} counts {high} cells, but its neighbourhood has {size - 1 + middle}.")
    # A dead cell cannot count the whole neighbourhood, and a live one counts at least itself.
    born = merged((low, min(high, size - 1)) for low, high in births)
    survive = merged((max(low + 1 - middle, 1), high + 1 - middle) for low, high in survivals)
    if states > 2 and born and born[0][0] == 0:
        raise InputError(f"{rule} has B0, which only a rule of two states can have.")
    parts = radius, max(states, 2), shape, born, survive
    return Fields(*parts, hrot_spelling(*parts))
