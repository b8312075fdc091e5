"""The one spelling of each rule: Golly's, in the simplest family that has the rule."""

import base64
import re

from gpulife.rules.neighbourhoods import (
    BLOCKS,
    CELL,
    HEXAGONAL,
    MOORE,
    VON_NEUMANN,
    blocks_of,
    with_count,
    with_letters,
)

NEIGHBOURHOOD_LETTERS = {"": MOORE, "V": VON_NEUMANN, "H": HEXAGONAL}


def canonical_spelling(table: int) -> str:
    return _totalistic(table) or _isotropic(table) or _one_dimensional(table) or _map(table)


def counts_eight_neighbours(table: int) -> bool:
    return _treats_alike(table, [with_count(count) for count in range(9)])


def _totalistic(table: int) -> str | None:
    for letter, neighbourhood in NEIGHBOURHOOD_LETTERS.items():
        classes = [with_count(count, neighbourhood) for count in range(neighbourhood.bit_count() + 1)]
        if _treats_alike(table, classes):
            births, survivals = (
                "".join(str(count) for count, blocks in enumerate(classes) if half & blocks)
                for half in (table, table >> CELL)
            )
            return f"B{births}/S{survivals}{letter}"
    return None


def _treats_alike(table: int, classes: list[int]) -> bool:
    return all(half & blocks in (0, blocks) for blocks in classes for half in (table, table >> CELL))


def _isotropic(table: int) -> str | None:
    if not _treats_alike(table, [blocks for count in range(9) for blocks in with_letters(count).values()]):
        return None
    births, survivals = ("".join(_term(half, count) for count in range(9)) for half in (table, table >> CELL))
    return f"B{births}/S{survivals}"


def _term(half: int, count: int) -> str:
    if not half & with_count(count):
        return ""
    present = "".join(letter for letter, blocks in with_letters(count).items() if half & blocks)
    absent = "".join(letter for letter in with_letters(count) if letter not in present)
    return f"{count}{absent and min(present, '-' + absent, key=len)}"


def wolfram_table(number: int) -> int:
    """Return the table of a one-dimensional rule, in which each row is drawn from the one above and stays."""
    return sum(1 << block for block in BLOCKS if block & CELL or number >> (block >> 6) & 1)


def _one_dimensional(table: int) -> str | None:
    number = sum((table >> (above << 6) & 1) << above for above in range(8))
    return f"W{number}" if number % 2 == 0 and table == wolfram_table(number) else None


def _map(table: int, neighbourhoods: tuple[int, ...] = (VON_NEUMANN, HEXAGONAL, MOORE)) -> str:
    smallest = next(
        neighbourhood
        for neighbourhood in neighbourhoods
        if all(table >> block & 1 == table >> (block & (neighbourhood | CELL)) & 1 for block in BLOCKS)
    )
    bits = "".join(str(table >> block & 1) for block in blocks_of(smallest))
    return "MAP" + base64.b64encode(int(bits, 2).to_bytes(len(bits) // 8)).decode().rstrip("=")


def generations_spelling(table: int, states: int) -> str:
    """Return the spelling of the Generations rule that is built on a two-state one."""
    if match := re.fullmatch("B(.*)/S([^HV]*)([HV]?)", canonical_spelling(table)):
        return f"{match[2]}/{match[1]}/{states}{match[3]}"
    # Golly 3.3 runs the short hexagonal form here as another table than it does with two states.
    return f"{_map(table, (VON_NEUMANN, MOORE))}/{states}"
