"""A rule file's @TABLE: lines of transitions, of which the first that matches decides."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from gpulife.errors import InputError, either, quote
from gpulife.rules.decision_tree import CENTRE, CLOCKWISE, MOST_BRANCHES, Level, Offset, levels_of
from gpulife.rules.sections import Line, number_in, reporting_lines, state_count

MOST_TRANSITIONS = 1 << 18
MOST_DECLARED_STATES = 1 << 22  # in all the variables together, counting each time that one names another

States = int  # a set, with a bit for each state

_TRANSITIONS_PER_BRANCH = 4096  # each branch of a tree costs so much more for every such number
_REFLECTED = "reflect_horizontal"
_NEIGHBOURHOODS: dict[str, tuple[tuple[Offset, ...], tuple[str, ...]]] = {
    "Moore": (CLOCKWISE, ("rotate4", "rotate8", "rotate4reflect", "rotate8reflect", _REFLECTED)),
    "vonNeumann": (CLOCKWISE[::2], ("rotate4", "rotate4reflect", _REFLECTED)),
    "hexagonal": (
        tuple((dx, dy) for dx, dy in CLOCKWISE if dx != -dy),
        ("rotate2", "rotate3", "rotate6", "rotate6reflect"),
    ),
    "oneDimensional": (((-1, 0), (1, 0)), ("reflect",)),
}
_KEYS = ("n_states", "neighborhood", "symmetries")
_WORDS = [
    *_KEYS,
    *_NEIGHBOURHOODS,
    "none",
    "permute",
    *chain(*(each for _, each in _NEIGHBOURHOODS.values())),
]
_BY_LOWER_CASE = {word.lower(): word for word in _WORDS} | {"neighbourhood": "neighborhood"}


@dataclass(frozen=True, eq=False)
class Transitions:
    """A transition has the states that it allows in each cell, and a result. Symmetries are written out."""

    states: int
    cells: tuple[Offset, ...]  # the centre first
    allowed: list[tuple[States, ...]]
    results: list[int]
    symmetries: list[str]  # all that it names. As in Golly, the last applies to every line

    def levels(self) -> list[Level]:
        """Make a tree whose summaries are the transitions that may still be the first to match, as bits."""
        anything, unchanged = (1 << self.states) - 1, range(self.states)
        allowed = self.allowed + [(1 << state, *[anything] * (len(self.cells) - 1)) for state in unchanged]
        results, numbers = [*self.results, *unchanged], dict[States, int]()
        sets = np.array(
            [[numbers.setdefault(each, len(numbers)) for each in row] for row in allowed]
        ).T.copy()
        octets = np.frombuffer(b"".join(each.to_bytes(32, "little") for each in numbers), np.uint8)
        has_state = np.unpackbits(octets.reshape(-1, 32), axis=1, bitorder="little").T[: self.states].copy()

        def as_bits(flags: np.ndarray) -> int:
            return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")

        matching = [[as_bits(flags[cell]) for flags in has_state] for cell in sets]
        is_free = sets == numbers[anything]
        certain_after = [as_bits(is_free[cell + 1 :].all(axis=0)) for cell in range(len(sets))]

        def advance(possible: int, cell: int, state: int) -> int:
            possible &= matching[cell][state]
            certain = possible & certain_after[cell]
            return possible & (certain ^ certain - 1)  # those after a certain one will never decide

        most = MOST_BRANCHES // (1 + len(allowed) // _TRANSITIONS_PER_BRANCH)
        every = (1 << len(allowed)) - 1
        return levels_of(
            len(sets),
            self.states,
            every,
            _in_any_order(advance) if self.symmetries[-1] == "permute" else advance,
            lambda bit: results[bit.bit_length() - 1],
            most,
            lambda cell, state: matching[cell][state],
        )


def _in_any_order(advance: Callable[[int, int, int], int]) -> Callable[[int, int, int], int]:
    """Give one summary to all the orders of the same neighbours, which keeps the tree far smaller."""
    read: dict[tuple[int, int], tuple[int, ...]] = {}  # by depth and summary, some states that lead there
    summaries: dict[tuple[int, ...], int] = {}

    def advance_once(possible: int, cell: int, state: int) -> int:
        centre, *neighbours = *read.get((cell, possible), ()), state
        if (states := (centre, *sorted(neighbours))) not in summaries:
            summaries[states] = advance(possible, cell, state)
            read.setdefault((cell + 1, summaries[states]), states)
        return summaries[states]

    return advance_once


def read_transitions(lines: list[Line]) -> Transitions:
    settings = (_setting(text) for _, text in lines if ":" in text)
    reader = _Reader([value for key, value in settings if key == "symmetries"])
    with reporting_lines(lines) as texts:
        for text in texts:
            reader.take(text)
        return reader.finished()


class _Reader:
    def __init__(self, symmetries: list[str]) -> None:
        self._settings: dict[str, str] = {}
        self._variables: dict[str, list[int]] = {}
        self._sets: dict[str, States] = {}  # of the same variables
        self._declared = 0
        self._table: Transitions | None = None
        self._named = symmetries

    def take(self, text: str) -> None:
        key, value = _setting(text)
        if ":" in text and key in _KEYS:
            if self._table and key != "symmetries":
                raise InputError(f"{key} must come once, before the variables and the transitions.")
            self._settings[key] = value
        elif re.match(r"var\s", text, re.IGNORECASE):
            self._declare(*re.findall(r"[^\s={},]+", text)[1:] or [""])
        else:
            self._add(re.findall(r"[^\s,]+", text))

    def finished(self) -> Transitions:
        if not self._table:
            if missing := [key for key in _KEYS if key not in self._settings]:
                raise InputError(
                    f"A @TABLE must start by giving {', '.join(_KEYS)}, and {missing[0]} is missing."
                )
            if (name := self._settings["neighborhood"]) not in _NEIGHBOURHOODS:
                raise InputError(
                    f"The neighborhood must be {either(list(_NEIGHBOURHOODS))}, not {quote(name)}."
                )
            known = ["none", *_NEIGHBOURHOODS[name][1], "permute"]
            if wrong := [each for each in self._named if each not in known]:
                raise InputError(f"The symmetries of {name} must be {either(known)}, not {quote(wrong[0])}.")
            cells = CENTRE, *_NEIGHBOURHOODS[name][0]
            self._table = Transitions(state_count(self._settings["n_states"]), cells, [], [], self._named)
        return self._table

    def _values(self, word: str) -> list[int]:
        states = self.finished().states
        if word not in self._variables and not word.isdecimal():
            raise InputError(f"{quote(word)} is neither a state nor a variable that has been declared.")
        return self._variables.get(word) or [number_in(word, "A state", 0, states - 1)]

    def _declare(self, name: str, *words: str) -> None:
        if not words or not name.isprintable():
            raise InputError("Expected a variable and its states, such as 'var a={0,1,2}'.")
        lists = list(map(self._values, dict.fromkeys(words)))
        self._declared += sum(map(len, lists))
        if self._declared > MOST_DECLARED_STATES:
            raise InputError(f"The variables pass the limit of {MOST_DECLARED_STATES:,} states in all.")
        self._variables[name] = states = list(dict.fromkeys(chain(*lists)))
        self._sets[name] = sum(1 << state for state in states)

    def _add(self, words: list[str]) -> None:
        table = self.finished()
        if len(words) == 1 and words[0].isdecimal() and table.states <= 10:
            words = list(words[0])
        if len(words) != len(table.cells) + 1:
            raise InputError(
                f"A transition has {len(table.cells) + 1} entries: the cell, its {len(table.cells) - 1} "
                f"neighbours and its next state. This has {len(words)}."
            )
        values = {word: self._values(word) for word in words}
        # The one whose name sorts first changes fastest.
        bound = sorted(
            (word for word in values if words.count(word) > 1 and len(values[word]) > 1), reverse=True
        )
        if len(values[words[-1]]) > 1 and words[-1] not in bound:
            raise InputError(
                f"The next state is the variable {quote(words[-1])}, which no cell of the line has."
            )
        self._require_room(math.prod(len(values[word]) for word in bound))
        sets = {word: self._sets.get(word) or 1 << states[0] for word, states in values.items()}
        for chosen in product(*(values[word] for word in bound)):
            sets.update((word, 1 << state) for word, state in zip(bound, chosen, strict=True))
            centre, *neighbours, result = map(sets.__getitem__, words)
            images = [(centre, *image) for image in _images(tuple(neighbours), self._named[-1])]
            self._require_room(len(images))
            table.allowed.extend(images)
            table.results.extend([result.bit_length() - 1] * len(images))

    def _require_room(self, more: int) -> None:
        if len(self.finished().allowed) + more > MOST_TRANSITIONS:
            raise InputError(
                f"With its bound variables and symmetries written out, the table passes the limit of "
                f"{MOST_TRANSITIONS:,} transitions."
            )


def _setting(text: str) -> tuple[str, str]:
    key, _, value = text.partition(":")
    return _usual_spelling(key), _usual_spelling(value)


def _usual_spelling(word: str) -> str:
    return _BY_LOWER_CASE.get("".join(word.lower().split()), word.strip())


def _images(neighbours: tuple[States, ...], symmetry: str) -> Iterable[tuple[States, ...]]:
    if symmetry == "permute":
        return _orders(Counter(neighbours))
    turns = int(symmetry[6]) if symmetry.startswith("rotate") else 1
    mirrored = neighbours[::-1] if symmetry == "reflect" else neighbours[:1] + neighbours[:0:-1]
    starts = [neighbours, mirrored][: 1 + ("reflect" in symmetry)]
    shifts = range(0, len(neighbours), len(neighbours) // turns)
    return dict.fromkeys(start[shift:] + start[:shift] for start in starts for shift in shifts)


def _orders(left: Counter[States]) -> Iterator[tuple[States, ...]]:
    """Yield each distinct order once. Most lines have few, where `permutations` would try 40,320."""
    kinds = [kind for kind, count in left.items() if count]
    if len(kinds) == 1:
        yield (kinds[0],) * left[kinds[0]]
        return
    for kind in kinds:
        left[kind] -= 1
        yield from [(kind, *rest) for rest in _orders(left)]
        left[kind] += 1
