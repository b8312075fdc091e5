"""Catagolue's soups: the 256 bits of a seed's SHA-256, laid out in one of its symmetries."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Words, word_count
from gpulife.cells.geometry import Box, ceil_div
from gpulife.errors import InputError, either, quote

HASH_BITS = 256
NO_BIT = -1

_MOST_DOUBLINGS = 3
_LONGEST = {"root": 200, "seed": 220}
_CELLS_AT_A_TIME = 1 << 18  # few enough to stay in the cache at a byte each

Sources = NDArray[np.int16]
_Place = tuple[int, int]
_Map = Callable[[int, int], _Place]


def _same(x: int, y: int) -> _Place:
    return x, y


def _transposed(x: int, y: int) -> _Place:
    return y, x


class _Symmetry(NamedTuple):
    maps: tuple[_Map, ...] = ()  # the soup is closed under these
    row_bits: int = 16
    # Where the bits above the diagonal of the hash's rectangle go, and those below. Those on it go to both.
    upper: _Map = _same
    lower: _Map | None = _same


def _quarter_turn(offset: int) -> _Map:
    return lambda x, y: (y, offset - x)


SYMMETRIES = {
    "C1": _Symmetry(),
    "8x32": _Symmetry(row_bits=32),
    "4x64": _Symmetry(row_bits=64),
    "2x128": _Symmetry(row_bits=128),
    "1x256": _Symmetry(row_bits=256),
    "C2_1": _Symmetry((lambda x, y: (-x, -y),)),
    "C2_2": _Symmetry((lambda x, y: (-1 - x, -y),), upper=_transposed, lower=_transposed),
    "C2_4": _Symmetry((lambda x, y: (-1 - x, -1 - y),)),
    "C4_1": _Symmetry((_quarter_turn(0),)),
    "C4_4": _Symmetry((_quarter_turn(-1),)),
    "D2_+1": _Symmetry((lambda x, y: (x, -y),)),
    "D2_+2": _Symmetry((lambda x, y: (x, -1 - y),)),
    "D2_x": _Symmetry((_transposed,), lower=None),
    "D4_+1": _Symmetry((lambda x, y: (x, -y), lambda x, y: (-x, y))),
    "D4_+2": _Symmetry((lambda x, y: (x, -y), lambda x, y: (-1 - x, y))),
    "D4_+4": _Symmetry((lambda x, y: (x, -1 - y), lambda x, y: (-1 - x, y))),
    "D4_x1": _Symmetry((_transposed, lambda x, y: (-y, -x)), lower=_quarter_turn(0)),
    "D4_x4": _Symmetry((_transposed, lambda x, y: (-1 - y, -1 - x)), lower=_quarter_turn(-1)),
    "D8_1": _Symmetry((_transposed, _quarter_turn(0)), lower=None),
    "D8_4": _Symmetry((_transposed, _quarter_turn(-1)), lower=None),
}
# Catagolue files the searches made on GPUs apart, under G for C and H for D. The soups are the same.
_GPU_NAMES = {name.translate(str.maketrans("CD", "GH")): name for name in SYMMETRIES}


def checked_seed(seed: object, role: str = "seed") -> str:
    """Return a seed or a root, if it is text that can be shown and typed again."""
    if not isinstance(seed, str) or not seed.isprintable():
        raise InputError(f"The {role} must be printable text, such as k_abc, not {quote(seed)}.")
    if len(seed) > _LONGEST[role]:
        raise InputError(f"The {role} must have at most {_LONGEST[role]} characters, not {len(seed):,}.")
    return seed


def checked_symmetry(symmetry: str) -> str:
    _parse(symmetry)
    return symmetry


def is_symmetric(symmetry: str) -> bool:
    return bool(SYMMETRIES[_parse(symmetry)[0]].maps)


def _parse(symmetry: object) -> tuple[str, int]:
    """Return the key of a symmetry in `SYMMETRIES`, and how many times its cells are doubled."""
    if (
        not isinstance(symmetry, str)
        or (name := _GPU_NAMES.get(base := symmetry.lstrip("i"), base)) not in SYMMETRIES
    ):
        raise InputError(f"There is no symmetry named {quote(symmetry)}. Use {either(list(SYMMETRIES))}.")
    if (doublings := len(symmetry) - len(base)) > _MOST_DOUBLINGS:
        raise InputError(f"A symmetry may start with at most {_MOST_DOUBLINGS} i's, not {doublings:,}.")
    return name, doublings


def _sources_for(symmetry: str, seed: str) -> Sources:
    name, doublings = _parse(symmetry)
    return _sources(name, doublings, is_upright=name == "C2_2" and seed.startswith("l_"))


@cache
def _sources(name: str, doublings: int, is_upright: bool) -> Sources:
    maps, row_bits, upper, lower = _Symmetry(SYMMETRIES[name].maps) if is_upright else SYMMETRIES[name]
    bits_at: dict[_Place, list[int]] = {}
    for bit in range(HASH_BITS):
        y, x = divmod(bit, row_bits)
        places = {move(x, y) for move, applies in ((upper, x >= y), (lower, x <= y)) if move and applies}
        while images := {move(*place) for move in maps for place in places} - places:
            places |= images
        for x, y in places:
            bits_at.setdefault((-x, y), []).append(bit)
    corners = np.array(list(bits_at))
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    sources = np.full((bottom - top + 1, right - left + 1, max(map(len, bits_at.values()))), NO_BIT, np.int16)
    for (x, y), bits in bits_at.items():
        sources[y - top, x - left, : len(bits)] = bits
    sources = sources.repeat(1 << doublings, axis=0).repeat(1 << doublings, axis=1)
    sources.flags.writeable = False
    return sources


def _laid_out(digests: bytes, sources: Sources) -> Words:
    """Return the cells that some hashes give, indexed [soup, row, word]."""
    hashes = np.frombuffer(digests, np.uint8).reshape(-1, HASH_BITS // 8)
    height, width, depth = sources.shape
    words = np.zeros((len(hashes), height, word_count(width)), np.uint64)
    if sources is _sources("C1", 0, is_upright=False):  # mirrored, each row is a big-endian number
        words[..., 0] = hashes.view(">u2")
        return words
    row_octets = ceil_div(width, 8)
    layers = np.full((depth, height, 8 * row_octets), NO_BIT, np.intp)
    layers[..., :width] = sources.transpose(2, 0, 1)
    size = max(1, _CELLS_AT_A_TIME // layers[0].size)
    for first in range(0, len(hashes), size):
        some = hashes[first : first + size]
        bits = np.unpackbits(some, axis=1, count=HASH_BITS + 1)  # NO_BIT finds the last, which is 0
        cells = np.bitwise_or.reduce(bits.take(layers, axis=1, mode="wrap"), axis=1)
        octets = np.packbits(cells, bitorder="little").reshape(len(some), height, row_octets)
        words[first : first + size].view(np.uint8)[..., :row_octets] = octets
    return words


def _box_of(sources: Sources) -> Box:
    return Box(0, 0, sources.shape[1], sources.shape[0])


def soup_of(symmetry: str, seed: str) -> Bitmap:
    """Return one soup, in a box that would hold any soup of its symmetry."""
    sources = _sources_for(symmetry, checked_seed(seed))
    return Bitmap(_box_of(sources), _laid_out(hashlib.sha256(seed.encode()).digest(), sources)[0])


@dataclass(frozen=True, eq=False)
class CatagolueSoups:
    """The soups whose seeds are a root followed by each of some numbers, in decimal."""

    root: str
    symmetry: str
    numbers: NDArray[np.integer[Any]]

    def __post_init__(self) -> None:
        checked_seed(self.root, "root")
        _parse(self.symmetry)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, which: Any) -> "CatagolueSoups":
        return CatagolueSoups(self.root, self.symmetry, self.numbers[which])

    @property
    def sources(self) -> Sources:
        """For each cell, the bits of the hash whose OR it is, indexed [row, column, k].

        Bit 0 is the highest of the hash's first byte. `NO_BIT` fills the places that a cell leaves over.
        """
        return _sources_for(self.symmetry, self.root)

    @property
    def box(self) -> Box:
        return _box_of(self.sources)

    def packed(self, box: Box) -> Words:
        """Return the cells of `self.box`, indexed [soup, row, word]."""
        seed, sha256 = self.root.encode().replace(b"%", b"%%") + b"%d", hashlib.sha256
        digests = [sha256(seed % number).digest() for number in self.numbers.tolist()]
        return _laid_out(b"".join(digests), self.sources)

    def bitmaps(self, soup: int) -> Iterator[Bitmap]:
        yield Bitmap(self.box, self[[soup]].packed(self.box)[0])
