"""Read Golly's macrocell format: a quadtree's distinct nodes, children first, numbered from 1."""

import re

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Numbers
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.quadtree import LEAF_LEVEL, Quadtree
from gpulife.errors import InputError
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import MACROCELL, WALL_STATE, Header
from gpulife.formats.numbers import LineForm, parse_numbers
from gpulife.formats.records import Source
from gpulife.formats.text import Text
from gpulife.system.resources import require_host_memory

HIGHEST_LEVEL = 500
_BYTES_PER_NODE = 250  # at the peak of measuring the tree

_MARK = re.compile(r"\[M2\]", re.IGNORECASE)
_LEAF = re.compile(r"[.*$]+")
_LINE = LineForm(
    r"[0-9]{1,18}(?: +[0-9]{1,18}){4}|(?:[.*]{0,8}\$){0,7}[.*]{0,8}\$?",
    "a level and four children, or up to 8x8 cells in ., * and $",
)


def probe_mark(head: Head) -> Claim | None:
    mark = head.first(_MARK, head.others)
    return Claim(MACROCELL, _read, head.next_other(mark)) if mark < head.end else None


def _read(text: Text, header: Header) -> Source:
    nodes = _Nodes(text, header)
    nodes.check_links()
    nodes.check_root()
    nodes.gather_small_nodes()
    level = int(nodes.levels[-1])
    # The root's south-east quarter starts at (0, 1).
    half = (1 << level) // 2
    tree = Quadtree(nodes.levels, nodes.children, nodes.leaves, -half, 1 - half)
    pattern = PackedPattern.of([tree] if tree.population() else [])
    frame = pattern.frame
    header.doubt_if_empty(pattern)
    return header.source(pattern, frame)


class _Nodes:
    """Arrays by node number, in which 0 is empty space."""

    def __init__(self, text: Text, header: Header) -> None:
        self._text, self._header = text, header
        parts = [(np.zeros((1, 5), np.int64), np.zeros(1, np.uint64), np.zeros(1, np.int64))]
        count = checked = 0
        for number, block in text.blocks():
            block = header.without_comments(number, block)
            _LINE.check(text, number, block)
            if block.strip():
                parts.append(_parse(number, block))
                if (count := count + len(parts[-1][0])) > 1.2 * checked:
                    job = f"The tree in {text.name}, of {count:,} nodes or more,"
                    require_host_memory(
                        job, _BYTES_PER_NODE * (checked := count), "The pattern is too large."
                    )
        fields, self.leaves, self._lines = map(np.concatenate, zip(*parts, strict=True))
        self._is_picture = fields[:, 0] < 0
        self.levels, self.children = np.where(self._is_picture, LEAF_LEVEL, fields[:, 0]), fields[:, 1:]

    def _refuse_any(self, wrong: NDArray[np.bool_], cause: str) -> None:
        wrong[0] = False
        if wrong.any():
            node = int(wrong.reshape(len(wrong), -1).any(axis=1).argmax())
            raise self._error(node, cause)

    def _error(self, node: int, cause: str) -> InputError:
        return self._text.error(int(self._lines[node]), f"Node {node} {cause}.")

    @property
    def _links(self) -> Numbers:
        """The children, without the states that nodes of level 1 have in their place."""
        return np.where((self.levels > 1)[:, None], self.children, 0)

    def check_links(self) -> None:
        levels, links = self.levels, self._links
        self._refuse_any((levels < 1) | (levels > HIGHEST_LEVEL), f"needs a level from 1 to {HIGHEST_LEVEL}")
        numbers = np.arange(len(levels))[:, None]
        self._refuse_any(links == numbers, "refers to itself")
        self._refuse_any(links > numbers, "refers to a node that does not come before it")
        self._refuse_any(
            (links > 0) & (levels[links] != levels[:, None] - 1), "has a child of the wrong size"
        )

    def check_root(self) -> None:
        last = len(self.levels) - 1
        if last and self.levels[last] <= self.levels[:last].max():
            raise self._error(last, "is the last, but not the one largest: the file is cut short")
        is_used = np.zeros(last + 1, bool)
        is_used[self._links] = is_used[[0, last]] = True
        if not is_used.all():
            node = int(is_used.argmin())
            self._text.notice(
                int(self._lines[node]), f"Node {node} is never used. The file may be cut short."
            )

    def gather_small_nodes(self) -> None:
        """A multi-state file goes down to 2x2 states. Make leaves of its nodes up to 8x8."""
        for level in range(1, LEAF_LEVEL + 1):
            nodes = np.flatnonzero((self.levels == level) & ~self._is_picture)
            children, half = self.children[nodes], 1 << level - 1
            quarters = self._live(nodes, children) if level == 1 else self.leaves[children]
            shifts = np.array([0, half, 8 * half, 9 * half], np.uint64)
            self.leaves[nodes] = np.bitwise_or.reduce(quarters << shifts, axis=1)

    def _live(self, nodes: Numbers, states: Numbers) -> NDArray[np.uint64]:
        if self._header.is_annotated:
            self._header.has_walls = bool((states == WALL_STATE).any())
        elif (states > 1).any():
            node = int(nodes[(states > 1).any(axis=1).argmax()])
            raise self._header.too_many_states(int(self._lines[node]), f"Node {node} has a state above 1.")
        return (states % 2).astype(np.uint64)


def _parse(first_line: int, block: str) -> tuple[Numbers, NDArray[np.uint64], Numbers]:
    """For each node: its five numbers, which for a picture are -1 and zeros; its cells; and its line."""
    characters = np.frombuffer(b"\n" + block.encode().replace(b" ", b"") + b"\n", np.uint8)
    initials = characters[np.flatnonzero(characters == ord("\n"))[:-1] + 1]
    lines = np.flatnonzero(initials != ord("\n"))
    is_picture = initials[lines] < ord("0")
    fields, leaves = np.zeros((len(lines), 5), np.int64), np.zeros(len(lines), np.uint64)
    fields[~is_picture] = parse_numbers(block.translate(str.maketrans("", "", ".*$")), columns=5)
    if is_picture.any():
        fields[is_picture, 0] = -1
        leaves[is_picture] = _leaves("\n".join(_LEAF.findall(block)))
    return fields, leaves, first_line + lines


def _leaves(pictures: str) -> NDArray[np.uint64]:
    characters = np.frombuffer(b"\n" + pictures.encode(), np.uint8)
    starts_leaf, places = characters == ord("\n"), np.arange(len(characters))
    starts_row = starts_leaf | (characters == ord("$"))
    rows = np.cumsum(starts_row)
    rows -= np.maximum.accumulate(rows * starts_leaf)
    columns = places - 1 - np.maximum.accumulate(places * starts_row)
    bits = (characters == ord("*")).astype(np.uint64) << (8 * rows + columns & 63).astype(np.uint64)
    return np.bitwise_or.reduceat(bits, np.flatnonzero(starts_leaf))
