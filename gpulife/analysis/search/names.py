"""Catagolue's names for what does not repeat itself, and its notes on whole soups."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from gpulife.analysis.objects.common_names import COMMON_NAMES
from gpulife.analysis.objects.tally import Tally, tally_of
from gpulife.cells.bitmap import Numbers
from gpulife.cells.catagolue import is_symmetric
from gpulife.rules.rule import LIFE, Rule

PATHOLOGICAL = "PATHOLOGICAL"
NOTES = ("methuselah_", "messless_", "megasized_")  # how the names start that are not those of objects

# Linear growth must keep its period for so many generations, and the period must be shorter than that.
LINEAR_SPAN = 4800

_NAMES_BELOW = {1.15: PATHOLOGICAL, 1.65: "zz_REPLICATOR", 2.1: "zz_LINEAR", 2.9: "zz_EXPLOSIVE"}
_METHUSELAH, MESSLESS, MEGASIZED = 25_000, 500, 3000
_EVERYDAY = {"glider", "LWSS", "MWSS", "HWSS", "pulsar"}
_LARGE_STILL_LIFE = 30  # cells, in Life


def growth_period(populations: Numbers) -> int | None:
    """Return the least p for which P(t + p) - P(t) has period p, if the populations are enough to show it."""
    periods = np.arange(1, min(LINEAR_SPAN, (len(populations) - LINEAR_SPAN) // 2 + 1))
    for start in range(0, LINEAR_SPAN, LINEAR_SPAN // 8):  # nearly all fail at one of these
        now, next_, last = (populations[start + laps * periods] for laps in range(3))
        periods = periods[last - next_ == next_ - now]
    for period in map(int, periods):
        gains = populations[period:] - populations[:-period]
        if np.array_equal(gains[period:][:LINEAR_SPAN], gains[:LINEAR_SPAN]):
            return period
    return None


def linear_growth_code(populations: Numbers, period: int) -> str | None:
    """Return the `yl` code of populations that have that `growth_period`, or None if they do not grow."""
    gains = populations[period : 2 * period] - populations[:period]
    shifts = (shift for shift in range(1, period + 1) if period % shift == 0)
    shift = next(shift for shift in shifts if np.array_equal(np.roll(gains, shift), gains))
    changes = (populations[shift : shift + period] - populations[:period]).tolist()
    total, squares, cubes = (sum(change**power for change in changes) for power in (1, 2, 3))
    digest = hashlib.md5(f"{squares}#{cubes}".encode(), usedforsecurity=False).hexdigest()
    return f"yl{period}_{shift}_{total}_{digest}" if total else None


def irregular_growth_name(populations: Sequence[int]) -> str:
    """Name growth by the power of time that its summed population follows.

    There must be at least two populations, at even intervals, the first of them one interval from the start.
    Catagolue fits that power to a million generations. Here it comes from the last doubling of the time.
    """
    count, half = len(populations), len(populations) // 2
    ratio = (1 + sum(populations)) / (1 + sum(populations[:half]))
    # Each population stands for the half interval on either side of it.
    power = math.log(ratio) / math.log((count + 0.5) / (half + 0.5))
    return next((name for bound, name in _NAMES_BELOW.items() if power < bound), "zz_QUADRATIC")


def notes_on_life(stable_at: Numbers, population: Numbers, owner: Numbers) -> Tally:
    """Count the soups of Life that settled very late, died out late, or left very many cells."""
    tally: Tally = {}
    for name, is_noted, figure in (
        ("methuselah_{}k", stable_at >= _METHUSELAH, stable_at // 1000),
        ("messless_{}h", (stable_at >= MESSLESS) & (population == 0), stable_at // 100),
        ("megasized_{}h", population >= MEGASIZED, population // 100),
    ):
        figures, kind = np.unique(figure[is_noted], return_inverse=True)
        tally |= tally_of(kind, owner[is_noted], [[name.format(each)] for each in figures.tolist()])
    return tally


def is_rare(code: str, rule: Rule, symmetry: str) -> bool:
    """Tell whether the first sight of an object is worth announcing."""
    if code.startswith("xs"):
        is_large = int(code[2:].partition("_")[0]) >= _LARGE_STILL_LIFE
        return is_large and rule == LIFE and not is_symmetric(symmetry)
    return not code.startswith("xp2_") and COMMON_NAMES.get(code) not in _EVERYDAY
