"""Packed rectangles of cells: the one form in which cells pass between engines, patterns and files.

A row is a whole number of little-endian 64-bit words. Cell x of the rectangle is bit x % 64 of word
x // 64, and the bits past its width are zero. Many states take more such arrays, as `layers` describes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.geometry import Box, bands, ceil_div, moved
from gpulife.cells.layers import highest_state, layers_of, state_counts, states_of
from gpulife.errors import InputError

Words = NDArray[np.uint64]
Cells = NDArray[np.uint8]
Numbers = NDArray[np.int64]

# How cells that are written meet those that are there. Only the first heeds the dead ones among them.
Mode = Literal["replace", "or", "xor", "erase"]
MODES: tuple[Mode, ...] = get_args(Mode)

DLPACK_HOST = 1, 3  # ordinary memory, and pinned

_MOST_LAYERS_TO_COUNT_PACKED = 6  # each doubles the work


def word_count(width: int) -> int:
    return ceil_div(width, 64)


def last_word_mask(width: int) -> np.uint64:
    """Return the bits of a row's last word that are cells."""
    return np.uint64((1 << (width % 64 or 64)) - 1)


def low_bits(counts: Numbers) -> Words:
    """Return words with that many low bits set. The counts may lie outside 0 to 64."""
    return (np.uint64(1) << np.clip(counts, 0, 64).astype(np.uint64)) - np.uint64(1)  # a shift by 64 gives 0


def blend(cells: NDArray[Any], live: NDArray[Any], mode: Mode) -> None:
    """Write live cells into others, packed alike, in place. To replace, clear the rectangle first."""
    if mode == "xor":
        cells ^= live
    elif mode == "erase":
        cells &= ~live
    else:
        cells |= live


def set_bits(words: Words) -> Numbers:
    """Return the positions of the bits that are set in a row of words, in order."""
    octets = words.view(np.uint8)
    live = np.flatnonzero(octets != 0)
    bits = np.flatnonzero(np.unpackbits(octets[live], bitorder="little").view(bool))
    places: Numbers = live[bits >> 3] << 3 | bits & 7
    return places


def cut_columns(words: Words, start: int, width: int) -> Words:
    """Copy `width` columns from bit `start` on. `start` may be as low as -63; bits off the ends are zero."""
    first, shift = divmod(start, 64)
    count = word_count(width)
    source = np.zeros((len(words), count + 1), np.uint64)
    present = words[:, max(first, 0) : first + count + 1]
    source[:, max(-first, 0) :][:, : present.shape[1]] = present
    cut = source[:, :-1] >> np.uint64(shift)
    if shift:
        cut |= source[:, 1:] << np.uint64(64 - shift)
    cut[:, -1] &= last_word_mask(width)
    return cut


@dataclass(frozen=True, eq=False)
class Bitmap:
    """The cells of `box`, one bit each in every layer. `words` is layer 0."""

    box: Box
    words: Words
    higher: tuple[Words, ...] = ()

    @classmethod
    def of_layers(cls, box: Box, layers: Iterable[Words]) -> Self:
        words, *higher = layers
        return cls(box, words, tuple(higher))

    @property
    def layers(self) -> tuple[Words, ...]:
        return self.words, *self.higher

    def layer(self, number: int) -> "Bitmap":
        return Bitmap(self.box, self.layers[number]) if number <= len(self.higher) else Bitmap.empty(self.box)

    @classmethod
    def empty(cls, box: Box) -> Self:
        return cls(box, np.zeros((box.height, word_count(box.width)), np.uint64))

    @classmethod
    def pack(cls, cells: NDArray[Any], x: int = 0, y: int = 0) -> Self:
        """Pack an array of booleans, or of 0 and 1, whose top-left cell is at (x, y)."""
        bitmap = cls.empty(Box(x, y, cells.shape[1], cells.shape[0]))
        packed = np.packbits(cells, axis=1, bitorder="little")
        bitmap.words.view(np.uint8)[:, : packed.shape[1]] = packed
        return bitmap

    @classmethod
    def of_states(cls, cells: Cells, x: int = 0, y: int = 0) -> Self:
        """Do as `pack` does for an array of any states."""
        layers = [cls.pack(layer, x, y) for layer in layers_of(cells)]
        return cls.of_layers(layers[0].box, (layer.words for layer in layers))

    def unpack(self) -> Cells:
        octets, width = (words.view(np.uint8) for words in self.layers), self.box.width
        return states_of([np.unpackbits(each, axis=1, count=width, bitorder="little") for each in octets])

    def at(self, box: Box) -> "Bitmap":
        """Return the same cells in another box of the same size."""
        return Bitmap(box, self.words, self.higher)

    def moved(self, dx: int, dy: int) -> "Bitmap":
        return self.at(moved(self.box, dx, dy))

    def crop(self, box: Box) -> "Bitmap":
        """Return the part of this bitmap under `box`, which must lie inside it."""
        if box == self.box:
            return self
        rows = (words[box.y - self.box.y :][: box.height] for words in self.layers)
        return Bitmap.of_layers(box, (cut_columns(each, box.x - self.box.x, box.width) for each in rows))

    def trimmed(self) -> "list[Bitmap]":
        """Return a list of this bitmap cut to its live cells, or an empty list if it has none."""
        return [self.crop(live)] if (live := self.live_box()) else []

    def population(self) -> int:
        return int(np.bitwise_count(self.words).sum(dtype=np.int64))

    def highest_state(self) -> int:
        return highest_state(self.layers)

    def state_counts(self) -> Numbers:
        """Count the cells of each state from 1 on."""
        if len(self.higher) > _MOST_LAYERS_TO_COUNT_PACKED:
            return np.bincount(self.unpack().ravel())[1:]
        return state_counts([words.ravel() for words in self.layers])

    def differences(self, other: "Bitmap") -> "Bitmap":
        """Return the cells whose states are not those in another bitmap of the same size."""
        words = self.words ^ other.words
        for number in range(1, max(len(self.layers), len(other.layers))):
            words |= self.layer(number).words ^ other.layer(number).words
        return Bitmap(self.box, words)

    def live_box(self) -> Box | None:
        """Return the bounding box of the live cells, or None if there are none."""
        rows = np.flatnonzero(self.words.any(axis=1))
        if not len(rows):
            return None
        columns = int.from_bytes(np.bitwise_or.reduce(self.words, axis=0).tobytes(), "little")
        left, top = (columns & -columns).bit_length() - 1, int(rows[0])
        return Box(self.box.x + left, self.box.y + top, columns.bit_length() - left, int(rows[-1]) - top + 1)


def distinct_rows(rows: Numbers) -> tuple[Numbers, Numbers]:
    """Return the different rows of an array, sorted by the last column first, and each row's index there.

    `np.unique` with an axis is several times slower.
    """
    order = np.lexsort(rows.T)
    ordered, is_new = rows[order], np.zeros(len(rows), bool)
    is_new[:1] = True
    for column in ordered.T:
        is_new[1:] |= column[1:] != column[:-1]
    which = np.empty(len(rows), np.int64)
    which[order] = np.cumsum(is_new) - 1
    return ordered[is_new], which


def host_array(cells: Any) -> NDArray[Any]:
    """Return `cells` as a numpy array that can hold a grid. An array on a GPU is copied."""
    array = any_host_array(cells)
    check_form(array.shape, array.dtype)
    return array


def any_host_array(cells: Any) -> NDArray[Any]:
    cells = cells.detach() if getattr(cells, "requires_grad", False) else cells
    try:
        if hasattr(cells, "cpu"):  # PyTorch exports only from its current GPU
            cells = cells.cpu()
        if isinstance(cells, np.ndarray) or not hasattr(cells, "__dlpack__"):
            array = np.asarray(cells)
        elif cells.__dlpack_device__()[0] in DLPACK_HOST:
            array = np.from_dlpack(cells)
        else:
            array = np.from_dlpack(cells, device="cpu")
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"The cells cannot be read as an array: {error}") from error
    return array


def check_form(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"The cells must be a 2-D array of rows and columns, not one of shape {shape}.")
    if dtype.kind not in "biuf":
        raise InputError(f"The cells must be booleans or the numbers 0 and 1, not of type {dtype.name}.")


def pack_checked(cells: NDArray[Any], x: int, y: int, states: int = 2) -> Bitmap:
    """Pack the part of an array that starts at (x, y), refusing values that are not among so many states."""
    if np.count_nonzero(alive := cells == 1) == np.count_nonzero(cells):
        return Bitmap.pack(alive, x, y)
    with np.errstate(invalid="ignore"):
        octets = cells.astype(np.uint8)
    if (is_wrong := (octets != cells) | (octets > states - 1)).any():
        row, column = np.argwhere(is_wrong)[0]
        raise InputError(
            f"The cell at row {y + row}, column {x + column} is {cells[row, column]}, "
            f"not {describe_states(states)}. If every other value means alive, use `cells != 0`."
        )
    return Bitmap.of_states(octets, x, y)


def describe_states(states: int) -> str:
    return "0 or 1" if states == 2 else f"a state from 0 to {states - 1}"


def bitmaps_of(cells: NDArray[Any], states: int = 2) -> Iterator[Bitmap]:
    for x, y, width, height in bands(Box(0, 0, cells.shape[1], cells.shape[0])):
        yield pack_checked(cells[y : y + height, x : x + width], x, y, states)
