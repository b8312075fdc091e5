"""The 512 ways to fill a block of 3x3 cells, and the classes into which each family of rules sorts them.

A block is numbered as in Golly's MAP rules: row by row, with north-west as the highest bit.
"""

from functools import cache

NW, N, NE, W, CELL, E, SW, S, SE = (1 << bit for bit in reversed(range(9)))
BLOCKS = range(512)

MOORE = NW | N | NE | W | E | SW | S | SE
HEXAGONAL = MOORE & ~(NE | SW)
VON_NEUMANN = N | W | E | S

_CLOCKWISE = (N, NE, E, SE, S, SW, W, NW)
# One member of each of Alan Hensel's classes. Its rotations and reflections are the others.
_LETTERS = {
    1: {"c": NE, "e": N},
    2: {"a": N | NE, "c": NE | SE, "e": N | E, "i": N | S, "k": N | SE, "n": NE | SW},
    3: {
        **{"a": N | NE | E, "c": NE | SE | SW, "e": N | E | S, "i": NE | E | SE, "j": N | E | SE},
        **{"k": N | E | SW, "n": N | NE | SE, "q": N | NE | SW, "r": N | NE | S, "y": N | SE | SW},
    },
    4: {
        **{"a": N | NE | E | SE, "c": NE | SE | SW | NW, "e": N | E | S | W, "i": N | NE | SE | S},
        **{"j": N | E | S | SW, "k": N | E | SE | SW, "n": NE | E | SE | SW, "q": N | NE | E | SW},
        **{"r": N | NE | E | S, "t": N | SE | S | SW, "w": NE | E | S | SW, "y": N | NE | SE | SW},
        "z": N | NE | S | SW,
    },
}


@cache
def with_count(count: int, neighbourhood: int = MOORE) -> int:
    """Return the blocks round a dead cell that have so many live neighbours, as a set of bits.

    Shifted up by CELL, such a set is the same blocks round a live cell.
    """
    return sum(
        1 << block for block in BLOCKS if not block & CELL and (block & neighbourhood).bit_count() == count
    )


@cache
def with_letters(count: int) -> dict[str, int]:
    """Return the blocks of `with_count` for each letter, in alphabetical order. 0 and 8 have no letters."""
    flip = MOORE if count > 4 else 0
    examples = _LETTERS.get(min(count, 8 - count), {})
    return {letter: sum(1 << image for image in _images(block ^ flip)) for letter, block in examples.items()}


def _images(block: int) -> set[int]:
    places = [place for place, neighbour in enumerate(_CLOCKWISE) if block & neighbour]
    return {
        sum(_CLOCKWISE[(turn + mirror * place) % 8] for place in places)
        for turn in (0, 2, 4, 6)
        for mirror in (1, -1)
    }


def blocks_of(neighbourhood: int) -> list[int]:
    """Return the blocks that are dead outside a neighbourhood and its cell, in a MAP rule's order."""
    blocks = [block for block in BLOCKS if not block & ~(neighbourhood | CELL)]
    # Golly reads a hexagon's rows from the bottom up, though its help does not say so.
    return sorted(blocks, key=upside_down) if neighbourhood == HEXAGONAL else blocks


def upside_down(block: int) -> int:
    return block >> 6 | block & 0o070 | (block & 7) << 6
