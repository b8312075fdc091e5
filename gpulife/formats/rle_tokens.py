"""Turn RLE's counts and tags into cells and back, an array at a time.

The tokens are first laid end to end, as if there were one row. Row ends then cut that line into stretches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Cells, Numbers, Words, word_count
from gpulife.cells.geometry import Box
from gpulife.cells.layers import MOST_STATES
from gpulife.cells.run_lengths import Runs

# The codes of characters. A digit's is its value.
DEAD, ALIVE, NEW_ROW, INVALID = 10, 11, 12, 13
# With many states, A to X have the codes after _LETTER. A prefix adds 24 for each code past _PREFIX.
_LETTER, _PREFIX, LETTERS = 32, 64, 24
UNFINISHED = bytes([*range(10), *range(_PREFIX, 256)])  # the codes that need another after them
COUNT_DIGITS = 12
LINE_LENGTH = 70

_MOST_CELLS_PER_CHARACTER = 16  # of a busy pattern, which is quicker to draw than to list

Codes = NDArray[np.uint8]


class LongCountError(Exception):
    pass


class NoSuchStateError(Exception):
    """A prefix has no letter after it, or the two give a state past the last."""


class _Stretches(NamedTuple):
    """The parts of rows: where each begins and ends on the line, and where it lies in the pattern."""

    start: Numbers
    end: Numbers
    x: Numbers
    y: Numbers


def code_table(dead: bytes, alive: bytes, prefixes: bytes = b"") -> bytes:
    """Return a table for `bytes.translate` that gives each character's code.

    With prefixes, it is for many states, and its codes must go through `split_states`.
    """
    table = np.full(256, INVALID, np.uint8)
    table[list(b"0123456789$")] = [*range(10), NEW_ROW]
    table[list(dead)], table[list(alive)] = DEAD, _LETTER + 1 if prefixes else ALIVE
    if prefixes:
        table[ord("A") :][:LETTERS] = _LETTER + 1 + np.arange(LETTERS)
        table[list(prefixes)] = _PREFIX + 1 + np.arange(len(prefixes))
    return table.tobytes()


def split_states(codes: Codes) -> tuple[Codes, Cells]:
    """Return whole tokens as if there were two states, and the state that goes with each code."""
    is_letter = (codes > _LETTER) & (codes < _PREFIX)
    states = (codes - np.uint8(_LETTER)) * is_letter
    plain = np.where(is_letter, np.uint8(ALIVE), codes)
    if not len(prefixes := np.flatnonzero(codes > _PREFIX)):
        return plain, states
    higher = LETTERS * (codes[prefixes].astype(np.int64) - _PREFIX) + states[prefixes + 1]
    if not is_letter[prefixes + 1].all() or higher.max() >= MOST_STATES:
        raise NoSuchStateError
    states[prefixes + 1], kept = higher, codes < _PREFIX
    return plain[kept], states[kept]


def decode(codes: Codes, x: int, y: int, states: Cells | None = None) -> tuple[list[Bitmap | Runs], int, int]:
    """Return the cells of some whole tokens that start at (x, y), and the position at which they end."""
    places = np.empty(len(codes) + 1, np.int64)
    places[0], counts = 0, places[1:]
    _count(codes, counts)
    row_ends = np.flatnonzero(codes == NEW_ROW)
    rows = y + np.concatenate(([0], np.cumsum(counts[row_ends])))
    counts[row_ends] = 0
    np.cumsum(counts, out=counts)
    cuts = np.concatenate(([0], places[row_ends], places[-1:]))
    stretches = _Stretches(cuts[:-1], cuts[1:], np.concatenate(([x], np.zeros_like(row_ends))), rows)

    words = word_count(int(np.diff(cuts).max())) * int(rows[-1] - y + 1)
    is_busy = places[-1] <= _MOST_CELLS_PER_CHARACTER * len(codes) and words <= len(codes)
    if is_busy and states is None:
        pieces = _drawn(codes, places, stretches)
    else:
        pieces = _listed(codes, states, places, row_ends, stretches)
    return pieces, int(stretches.x[-1] + cuts[-1] - cuts[-2]), int(rows[-1])


def _count(codes: Codes, counts: Numbers) -> None:
    """Fill `counts` with each tag's count, and with 0 for each digit."""
    is_tag = codes >= DEAD
    digits = codes * ~is_tag
    small = is_tag.astype(np.uint8)
    np.maximum(small[1:], digits[:-1] * is_tag[1:], out=small[1:])
    counts[:] = small
    if len(long := 2 + np.flatnonzero(is_tag[2:] & ~(is_tag[1:-1] | is_tag[:-2]))):
        totals, going = np.zeros(len(long), np.int64), np.arange(len(long))
        for place in range(COUNT_DIGITS):
            totals[going] += digits[long[going] - 1 - place].astype(np.int64) * 10**place
            # Before the first character comes the last, a tag.
            going = going[~is_tag[long[going] - 2 - place]]
            if not len(going):
                break
        else:
            raise LongCountError
        counts[long] = np.maximum(totals, 1)


def _listed(
    codes: Codes, states: Cells | None, places: Numbers, row_ends: Numbers, stretches: _Stretches
) -> list[Bitmap | Runs]:
    alive = np.flatnonzero(codes == ALIVE)
    runs_per_stretch = np.diff(np.searchsorted(alive, row_ends), prepend=0, append=len(alive))
    shifts = np.repeat(stretches.x - stretches.start, runs_per_stretch)
    y, states = np.repeat(stretches.y, runs_per_stretch), None if states is None else states[alive]
    runs = Runs(y, places[alive] + shifts, places[alive + 1] + shifts, states)
    return list(runs.compacted())


def _drawn(codes: Codes, places: Numbers, stretches: _Stretches) -> list[Bitmap | Runs]:
    # A token's tag comes last of all that start at its place, so it is the one left there.
    starts = np.zeros(places[-1] + 1, np.uint8)
    starts[places[:-1]] = codes
    live_starts, dead_starts = (
        int.from_bytes(np.packbits(starts == code, bitorder="little").tobytes(), "little")
        for code in (ALIVE, DEAD)
    )
    # Adding a live start sends a carry through all the cells up to the next dead start.
    others = dead_starts ^ (1 << len(starts)) - 1
    cells = (others + live_starts ^ others | live_starts) & others
    line = np.frombuffer(cells.to_bytes(8 * word_count(len(starts)), "little"), np.uint64)
    first, later = (_Stretches(*(each[part] for each in stretches)) for part in (slice(1), slice(1, None)))
    return [piece for some in (first, later) for piece in _cut(line, some)]


def _cut(line: Words, stretches: _Stretches) -> list[Bitmap]:
    """Return the cells of some stretches of the line, which must all begin at one x."""
    start, end, x, y = stretches
    if not (width := int((end - start).max(initial=0))):
        return []
    columns = np.arange(word_count(width) + 1)
    words = line.take(start[:, None] // 64 + columns, mode="clip")
    shifts = (start[:, None] % 64).astype(np.uint64)
    kept = np.clip((end - start)[:, None] - 64 * columns[:-1], 0, 64).astype(np.uint64)
    bitmap = Bitmap.empty(Box(int(x[0]), int(y[0]), width, int(y[-1] - y[0]) + 1))
    # numpy gives 0 for a shift by 64.
    bitmap.words[y - y[0]] = (words[:, :-1] >> shifts | words[:, 1:] << 64 - shifts) & (1 << kept) - 1
    return bitmap.trimmed()


def encode(counts: Numbers, tags: Codes, column: int, prefixes: Codes | None = None) -> tuple[Codes, int]:
    """Return the tokens as text that carries on from `column`, and the column at which it ends.

    A token has a prefix before its tag unless that is 0.
    """
    most_digits = len(str(counts.max()))
    lengths = 1 + (counts > 1).astype(np.int64)
    if prefixes is not None:
        lengths += prefixes > 0
    for place in range(1, most_digits):
        lengths += counts >= 10**place
    # A token goes on the line in which it ends, on a ruler shortened by the most that one can stick out.
    ends = np.cumsum(lengths)
    lines = (ends + (column - 1)) // (LINE_LENGTH - most_digits - (prefixes is not None))
    ends += lines
    text = np.full(ends[-1], ord("\n"), np.uint8)
    text[ends - 1] = tags
    if prefixes is not None:
        ends -= prefixes > 0
        text[ends[prefixes > 0] - 1] = prefixes[prefixes > 0]
    counted = np.flatnonzero(counts > 1)
    places, remaining = ends[counted] - 2, counts[counted]
    while len(places):
        higher = remaining // 10
        text[places] = remaining - 10 * higher + ord("0")
        more = np.flatnonzero(higher > 0)
        places, remaining = places[more] - 1, higher[more]
    last_line = int(lengths[np.searchsorted(lines, lines[-1]) :].sum())
    return text, last_line + (0 if lines[-1] else column)
