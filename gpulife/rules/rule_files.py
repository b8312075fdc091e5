"""Read the text of a .rule file: its name, its @TABLE or @TREE, and its @COLORS."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gpulife.errors import InputError, quote
from gpulife.rules.decision_tree import CENTRE, MOST_BRANCHES, Level, Offset
from gpulife.rules.sections import Line, number_in, reporting_lines, sections_of, state_count
from gpulife.rules.transitions import Transitions, read_transitions

Colour = tuple[int, int, int]
Colours = dict[int, Colour]  # by state. Any may be missing

BODIES = {"TABLE", "TREE"}  # the sections that say how cells change

_SIDES = (0, -1), (-1, 0), (1, 0), (0, 1)
_CORNERS = (-1, -1), (1, -1), (-1, 1), (1, 1)
_KEYS = ("num_states", "num_neighbors", "num_nodes")


@dataclass(frozen=True, eq=False)
class Nodes:
    """A @TREE as it is written. The last node is the root."""

    states: int
    cells: tuple[Offset, ...]  # in the order in which they are read, from the root
    entries: Level

    def levels(self) -> list[Level]:
        levels, nodes = [], np.array([len(self.entries) - 1])
        for _ in self.cells[1:]:
            nodes, which = np.unique(self.entries[nodes], return_inverse=True)
            levels.append(which.reshape(-1, self.states))
        return [*levels, self.entries[nodes]]


def name_in(text: str) -> str | None:
    """Return the word after @RULE, if that is the first section."""
    section, lines = next(iter(sections_of(text).items()), ("", []))
    return next(iter(lines[0][1].split()), None) if section == "RULE" else None


def read_body(text: str) -> Transitions | Nodes:
    for name, lines in sections_of(text).items():
        if name in BODIES:
            return read_transitions(lines) if name == "TABLE" else _read_nodes(lines)
    raise InputError("It has neither a @TABLE nor a @TREE, so it does not say how cells change.")


def _read_nodes(lines: Iterable[Line]) -> Nodes:
    with reporting_lines(lines) as texts:
        settings = {
            key.strip().lower(): value.strip()
            for _, line in zip(_KEYS, texts, strict=False)
            for key, _, value in [line.partition("=")]
        }
        if missing := [key for key in _KEYS if key not in settings]:
            raise InputError(f"A @TREE must start by giving {', '.join(_KEYS)}, and {missing[0]} is missing.")
        states = state_count(settings["num_states"])
        if (neighbours := settings["num_neighbors"]) not in ("4", "8"):
            raise InputError(f"num_neighbors must be 4 or 8, not {quote(neighbours)}.")
        cells = (*(_CORNERS if neighbours == "8" else ()), *_SIDES, CENTRE)
        count = number_in(
            settings["num_nodes"], f"With {states} states, num_nodes", 1, MOST_BRANCHES // states
        )
        heights, entries = list[int](), list[list[int]]()
        for text in texts:
            if len(entries) == count:
                raise InputError(f"There are more nodes than the {count:,} of num_nodes.")
            if not re.fullmatch(rf"[0-9](?:\s+[0-9]{{1,9}}){{{states}}}", text):
                raise InputError(f"Expected a node's level and then {states} numbers, not {quote(text)}.")
            height, *row = map(int, text.split())
            if height == 1 and max(row) >= states:
                raise InputError(f"A state must be from 0 to {states - 1}, not {max(row)}.")
            if height != 1 and not all(node < len(heights) and heights[node] == height - 1 for node in row):
                raise InputError(f"A node of level {height} must name earlier nodes of the level below.")
            heights.append(height)
            entries.append(row)
        if len(entries) < count or heights[-1] != len(cells):
            raise InputError(
                f"The tree must have {count:,} nodes, the last of level {len(cells)}. It may be cut short."
            )
    return Nodes(states, cells, np.array(entries))


def read_colours(text: str, states: int) -> Colours:
    """Lines that are not understood are passed over, as in Golly."""
    colours: Colours = {}
    ends = None
    for _, line in sections_of(text).get("COLORS", []):
        numbers = re.match(r"(?:[0-9]{1,3}(?:[\s,]+|$))*", line)
        match [min(int(word), 255) for word in re.findall("[0-9]+", numbers[0] if numbers else "")]:
            case [r, g, b, *last] if len(last) >= 3:
                ends = (r, g, b), (last[0], last[1], last[2])
                colours = {0: colours[0]} if 0 in colours else {}
            case [state, r, g, b, *_] if state < states:
                colours[state] = r, g, b
    return (gradient(states, *ends) if ends else {}) | colours


def gradient(states: int, *stops: Colour) -> Colours:
    """Blend evenly through some colours, from state 1 to the last."""
    places = np.linspace(0, len(stops) - 1, states - 1)
    channels = (
        np.interp(places, range(len(stops)), each).round().astype(int) for each in zip(*stops, strict=True)
    )
    return dict(enumerate(zip(*(each.tolist() for each in channels), strict=True), 1))
