"""Golly's macrocell format: a quadtree's distinct nodes, children first, numbered from 1.

A tree is written as it is. For other cells, the writer merges equal nodes within each batch of leaves, so
memory is bounded. Golly merges the rest.

A leaf is a picture of 8x8 cells or, for the rules that Golly gives to its other algorithms, the states of
2x2. In between, both are held as 8x8 cells, in a word for each layer.
"""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.bitmap import Bitmap, Numbers, Words, cut_columns, distinct_rows
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box, overlap
from gpulife.cells.layers import MOST_STATES, layers_of, states_of
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.quadtree import (
    HIGHEST_LEVEL_IN_A_FILE,
    SMALL_LEAF_LEVEL,
    NodeList,
    Quadtree,
    small_leaves_of,
)
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.cells.tree_algebra import centred_on
from gpulife.errors import InputError
from gpulife.formats.head import Claim, Head
from gpulife.formats.header import MACROCELL, Header
from gpulife.formats.protocol import TextFormat, Writer
from gpulife.formats.records import Export, Source, table_loss
from gpulife.formats.text import LineForm, Text, parse_numbers, spell_rows
from gpulife.rules.annotations import WALL
from gpulife.rules.grids import spell
from gpulife.rules.rule import TwoStateRule
from gpulife.system.packages import __version__
from gpulife.system.resources import require_host_memory

_BYTES_PER_NODE = 250  # at the peak of measuring the tree

_MARK = re.compile(r"\[M2\]", re.IGNORECASE)
_LEAF = re.compile(r"[.*$]+")
_LINE = LineForm(
    r"[0-9]{1,18}(?: +[0-9]{1,18}){4}|(?:[.*]{0,8}\$){0,7}[.*]{0,8}\$?",
    "a level and four children, or up to 8x8 cells in ., * and $",
)

_SQUARE_LEVEL, _PLANE_SQUARE_LEVEL = 11, 7
_LEAVES_AT_A_TIME = 1 << 18
# The text of each of the 256 rows that a leaf can have, padded with zeros.
_ROWS = [f"{cells:08b}"[::-1].replace("0", ".").replace("1", "*").rstrip(".") + "$" for cells in range(256)]
_ROW_TEXTS = np.array(_ROWS, "S9").view(np.uint8).reshape(256, 9)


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
    tree = Quadtree.of_list(NodeList(nodes.levels, nodes.children, nodes.leaves), -half, 1 - half)
    pattern = PackedPattern.of([tree] if tree.root else [])
    header.doubt_if_empty(pattern)
    return header.source(pattern)


class _Nodes:
    """A file's nodes, as arrays that are indexed by node number. Node 0 is empty space."""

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
                    require_host_memory(job, _BYTES_PER_NODE * count, "The pattern is too large.")
                    checked = count
        fields, self.leaves, self._lines = map(np.concatenate, zip(*parts, strict=True))
        self._is_picture = fields[:, 0] < 0
        self.levels, self.children = np.where(self._is_picture, SMALL_LEAF_LEVEL, fields[:, 0]), fields[:, 1:]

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
        self._refuse_any(
            (levels < 1) | (levels > HIGHEST_LEVEL_IN_A_FILE),
            f"needs a level from 1 to {HIGHEST_LEVEL_IN_A_FILE}",
        )
        numbers = np.arange(len(levels))[:, None]
        self._refuse_any(links == numbers, "refers to itself")
        self._refuse_any(links > numbers, "refers to a node that does not come before it")
        is_wrong_size = (links > 0) & (levels[links] != levels[:, None] - 1)
        self._refuse_any(is_wrong_size, "has a child of the wrong size")

    def check_root(self) -> None:
        last = len(self.levels) - 1
        if last and self.levels[last] <= self.levels[:last].max():
            raise self._error(last, "is the last, but not the one largest: the file is cut short")
        is_used = np.zeros(last + 1, bool)
        is_used[self._links] = is_used[[0, last]] = True
        if not is_used.all():
            node = int(is_used.argmin())
            doubt = f"Node {node} is never used. The file may be cut short."
            self._text.notice(int(self._lines[node]), doubt)

    def gather_small_nodes(self) -> None:
        """Make leaves of the nodes up to 8x8, since a multi-state file goes down to 2x2 states."""
        layers = self._layers(np.flatnonzero(self.levels == 1))
        self.leaves = np.pad(self.leaves[:, None], ((0, 0), (0, layers.shape[2] - 1)))
        for level in range(1, SMALL_LEAF_LEVEL + 1):
            nodes = np.flatnonzero((self.levels == level) & ~self._is_picture)
            half = 1 << level - 1
            for quarter, shift in enumerate((0, half, 8 * half, 9 * half)):
                cells = layers[:, quarter] if level == 1 else self.leaves[self.children[nodes, quarter]]
                self.leaves[nodes] |= cells << np.uint64(shift)

    def _layers(self, nodes: Numbers) -> NDArray[np.bool_]:
        """Return the cells of nodes of level 1, indexed [node, quarter, layer]."""
        states, highest = self.children[nodes], MOST_STATES - 1 if self._header.has_states else 1
        if self._header.drops_annotations:
            self._header.has_walls = bool((states == WALL).any())
            states %= 2
        if (is_too_high := (states > highest).any(axis=1)).any():
            node = int(nodes[is_too_high.argmax()])
            refusal = self._text.error if self._header.has_states else self._header.too_many_states
            raise refusal(int(self._lines[node]), f"Node {node} has a state above {highest}.")
        return np.stack(layers_of(states.astype(np.uint8)), axis=2) > 0


def _parse(first_line: int, block: str) -> tuple[Numbers, NDArray[np.uint64], Numbers]:
    """Return each node's five numbers, its cells and its line. A leaf's numbers are -1 and zeros."""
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


class _Placed(NamedTuple):
    """Nodes of one level, with their places in units of their side, from the root's top-left corner."""

    x: Numbers
    y: Numbers
    nodes: NDArray[Any]  # numbers or, for leaves not yet written, cells by leaf and layer

    def only(self, which: NDArray[np.bool_]) -> "_Placed":
        return _Placed(self.x[which], self.y[which], self.nodes[which])

    @classmethod
    def joined(cls, parts: "list[_Placed]") -> "_Placed":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def write(file: BinaryIO, export: Export) -> None:
    file.write(f"[M2] (gpulife {__version__})\n#R {spell(export.rule, export.grid)}\n".encode())
    if export.generation:
        file.write(f"#G {export.generation}\n".encode())
    file.write(export.notes.encoded("#N ", "#O ", "#C "))
    box, has_pictures = export.bounding_box(), isinstance(export.rule, TwoStateRule)
    tree = _Tree(file, has_pictures)
    if box is None:
        file.write(b"$\n4 0 0 0 1\n" if has_pictures else b"1 0 0 0 0\n2 0 0 0 1\n")  # Golly wants a root
        return
    # The root's south-east quarter starts at Golly's (0, 1).
    x, y = -export.corner[0], 1 - export.corner[1]
    if export.tree:
        return tree.add_listed(centred_on(export.tree.copied_to(Forest()), x, y).node_list())
    reach = max(x - box.x, y - box.y, box.x + box.width - x, box.y + box.height - y)
    root_level = max(SMALL_LEAF_LEVEL, (reach - 1).bit_length()) + 1
    root = Box(x - (1 << root_level - 1), y - (1 << root_level - 1), 1 << root_level, 1 << root_level)
    if export.tiles:
        level = min(_PLANE_SQUARE_LEVEL, root_level)
        batches = _plane_leaves(export.tiles(), root, 1 << level)
    else:
        level = min(_SQUARE_LEVEL, root_level)
        batches = _grid_leaves(export, box, root, 1 << level)
    squares = [tree.add_parents(tree.add_leaves(batch), SMALL_LEAF_LEVEL, level) for batch in batches]
    tree.add_parents(_Placed.joined(squares), level, root_level)


def _plane_leaves(batches: Iterator[Tiles], root: Box, side: int) -> Iterator[_Placed]:
    """Yield the leaves of the infinite plane's tiles, in whole rows of the tree's squares."""
    held: list[_Placed] = []
    for tiles in filter(len, batches):
        if sum(len(part.x) for part in held) >= _LEAVES_AT_A_TIME:
            leaves, top = _merged(held), SIDE * int(tiles.y.min()) - root.y
            is_whole = leaves.y < (top - top % side) // 8  # no later tile reaches these squares
            held = [leaves.only(~is_whole)]
            if is_whole.any():
                yield leaves.only(is_whole)
        held.append(_leaves_in(tiles, root))
    yield _merged(held)


def _leaves_in(tiles: Tiles, root: Box) -> _Placed:
    x, y, words = tiles.words()
    shifted, across = Tiles.of_words(x, y - 1, words), SIDE // 8  # now a tile is whole leaves
    leaves = small_leaves_of(Bitmap(Box(0, 0, SIDE, SIDE * len(shifted)), shifted.rows.reshape(-1, 1)))
    rows, columns = np.nonzero(leaves)
    tile, rows_down = np.divmod(rows, across)
    x, y = across * shifted.x[tile] + columns, across * shifted.y[tile] + rows_down
    return _Placed(x - root.x // 8, y - root.y // 8, leaves[rows, columns, None])


def _merged(parts: list[_Placed]) -> _Placed:
    """Join the halves of leaves that lie across two rows of tiles."""
    x, y, cells = _Placed.joined(parts)
    places, which = distinct_rows(np.stack((x, y), axis=1))
    merged = np.zeros((len(places), 1), np.uint64)
    np.bitwise_or.at(merged[:, 0], which, cells[:, 0])
    return _Placed(places[:, 0], places[:, 1], merged)


def _grid_leaves(export: Export, box: Box, root: Box, side: int) -> Iterator[_Placed]:
    """Yield a grid's leaves that have live cells, in whole squares of the tree."""
    batch: list[_Placed] = []
    count = 0
    for top, left in product(
        range(box.y - (box.y - root.y) % side, box.y + box.height, side),
        range(box.x - (box.x - root.x) % side, box.x + box.width, side),
    ):
        part = overlap(Box(left, top, side, side), box)
        cells, square = export.read(part), Box(left, top, side, side)
        layers = [_leaves_under(square, cells.layer(layer)) for layer in range(export.rule.layers)]
        rows, columns = np.nonzero(layers[0])
        x, y = columns + (left - root.x) // 8, rows + (top - root.y) // 8
        batch.append(_Placed(x, y, np.stack([leaves[rows, columns] for leaves in layers], axis=1)))
        if (count := count + len(rows)) >= _LEAVES_AT_A_TIME:
            yield _Placed.joined(batch)
            batch, count = [], 0
    if count:
        yield _Placed.joined(batch)


def _leaves_under(box: Box, part: Bitmap) -> Words:
    square, (x, y, width, height) = Bitmap.empty(box), part.box
    first_word, shift = divmod(x - box.x, 64)
    words = cut_columns(part.words, -shift, shift + width)
    square.words[y - box.y :, first_word:][:height, : words.shape[1]] = words
    return small_leaves_of(square)


class _Tree:
    def __init__(self, file: BinaryIO, has_pictures: bool) -> None:
        self._file, self._count = file, 0
        self._add_distinct_leaves = self._add_pictures if has_pictures else self._add_states

    def _numbers(self, count: int) -> Numbers:
        self._count += count
        return np.arange(self._count - count, self._count) + 1

    def add_leaves(self, placed: _Placed) -> _Placed:
        if placed.nodes.shape[1] == 1:  # which sorts several times faster
            words, indices = np.unique(placed.nodes[:, 0], return_inverse=True)
            leaves = words[:, None]
        else:
            leaves, indices = distinct_rows(placed.nodes)
        return placed._replace(nodes=self._add_distinct_leaves(leaves)[indices])

    def add_listed(self, nodes: NodeList) -> None:
        """Write a whole tree whose leaves come first."""
        end, numbers = 1 + np.count_nonzero(nodes.levels == SMALL_LEAF_LEVEL), np.arange(len(nodes.levels))
        leaves = nodes.leaves.reshape(len(numbers), -1)[:end]
        for first in range(1, end, _LEAVES_AT_A_TIME):
            some = leaves[first : first + _LEAVES_AT_A_TIME]
            numbers[first : first + len(some)] = self._add_distinct_leaves(some)
        numbers[end:] += self._count + 1 - end
        for first in range(end, len(numbers), _LEAVES_AT_A_TIME):
            levels, children, _ = (column[first : first + _LEAVES_AT_A_TIME] for column in nodes)
            self._file.write(spell_rows(np.column_stack((levels, numbers[children]))))

    def _add_states(self, leaves: NDArray[np.integer]) -> Numbers:
        layers = (np.ascontiguousarray(words).view(np.uint8) for words in leaves.T)
        cells = states_of([np.unpackbits(octets, bitorder="little") for octets in layers])
        # The bits of y and x in turn, from the highest, so that each node's quarters lie together.
        quarters = cells.reshape(-1, 2, 2, 2, 2, 2, 2).transpose(0, 1, 4, 2, 5, 3, 6).ravel()
        squares, which = np.unique(quarters.view("<u4"), return_inverse=True)
        numbers = self._add_nodes(1, squares.view(np.uint8).reshape(-1, 4).astype(np.int64))[which]
        for level in range(2, SMALL_LEAF_LEVEL + 1):
            nodes, which = distinct_rows(numbers.reshape(-1, 4))
            numbers = self._add_nodes(level, nodes)[which]
        return numbers

    def _add_nodes(self, level: int, nodes: Numbers) -> Numbers:
        """Write some different nodes, of which only the first may be empty, and return their numbers."""
        live = nodes if nodes[0].any() else nodes[1:]
        self._file.write(spell_rows(np.pad(live, ((0, 0), (1, 0)), constant_values=level)))
        return np.pad(self._numbers(len(live)), (len(nodes) - len(live), 0))

    def _add_pictures(self, leaves: NDArray[np.integer]) -> Numbers:
        rows = leaves.view(np.uint8).reshape(-1, 8)
        text = _ROW_TEXTS[rows]
        text[np.maximum.accumulate(rows[:, ::-1], axis=1)[:, ::-1] == 0] = 0  # empty rows at the bottom
        lines = np.pad(text.reshape(len(rows), -1), ((0, 0), (0, 1)), constant_values=ord("\n"))
        self._file.write(lines.tobytes().translate(None, b"\0"))
        return self._numbers(len(leaves))

    def add_parents(self, placed: _Placed, from_level: int, to_level: int) -> _Placed:
        for level in range(from_level + 1, to_level + 1):
            places, parent = distinct_rows(np.stack((placed.x >> 1, placed.y >> 1), axis=1))
            children = np.zeros((len(places), 4), np.int64)
            children[parent, 2 * (placed.y & 1) + (placed.x & 1)] = placed.nodes
            nodes, indices = distinct_rows(children)
            placed = _Placed(places[:, 0], places[:, 1], self._add_nodes(level, nodes)[indices])
        return placed


_WRITER = Writer(
    (".mc",),
    write,
    holds_notes=True,
    holds_generation=True,
    holds_states=True,
    holds_trees=True,
    spells_grid=True,
    loss=table_loss,
)
FORMAT = TextFormat(probe_mark, writer=_WRITER)
