"""Checkpoints in HDF5, in the layout that docs/reference/checkpoints.md gives.

When one is read, its cells stay in the file until they are placed, and they are checked then.
"""

import contextlib
import io
import json
import math
import shutil
import tempfile
import weakref
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.bitmap import Bitmap, Words, last_word_mask
from gpulife.cells.forest import (
    LEAF_LEVEL,
    LEAF_SIDE,
    Forest,
    by_layer,
    distinct_live,
    require_nodes,
    with_layers,
)
from gpulife.cells.geometry import BAND_CELLS, Box, bands, ceil_div, enclosing, moved, overlap, round_up
from gpulife.cells.layers import highest_state, layer_count
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.quadtree import HIGHEST_LEVEL_IN_A_FILE, Quadtree
from gpulife.cells.spill import Spilled
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.cells.topology import Grid, Plane, Topology, Tube, has_plain_edges
from gpulife.errors import GpulifeError, InputError, shorten
from gpulife.formats.protocol import BinaryFormat, Writer
from gpulife.formats.records import Export, Notes, Source
from gpulife.rules.finding import RuleContext, context_of
from gpulife.rules.grids import parse_grid, spell, surface_of
from gpulife.rules.parsing import parse_stored_rule
from gpulife.rules.rule import TwoStateRule
from gpulife.system.packages import __version__
from gpulife.system.resources import usable_cores
from gpulife.system.signals import deferred_signals

NAME, SUFFIXES = "checkpoint", (".h5", ".hdf5")

_LARGEST_TEXT = 1 << 26
_PATCHES_AT_A_TIME = 4096

_SIGNATURE, _VERSION = b"gpulife checkpoint", 4
# The lowest that will do is written, so that earlier releases can read it.
_VERSION_OF_TWO_STATES, _VERSION_OF_A_TREE, _VERSION_OF_MANY_STATES = 1, 2, 3

_FILTERS = {"compression": "gzip", "compression_opts": 1, "fletcher32": True}
_WIDEST_CHUNK = 1 << 20  # in cells
_PATCHES_PER_CHUNK, _NODES_PER_CHUNK = 1024, 4096
_MOST_THREADS = 16  # each has a few chunks in hand
_SAMPLE_BYTES, _WORTH_PACKING = 1 << 14, 0.8
_SKIPS_GZIP = 1  # a mask of filters


class _DamageError(Exception):
    pass


def read(stream: BinaryIO, name: str, path: str | None, states: int = 2) -> Source:
    """Read a checkpoint, with all its states. `path` names the same bytes, if they are in a plain file."""
    with _explaining(name):
        return _Checkpoint(stream, name, path).source()


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except (GpulifeError, MemoryError):
        raise
    except Exception as error:  # HDF5 fails in many ways
        cause = shorten(ascii(str(error.args[-1] if error.args else error))[1:-1], 200)
        raise InputError(f"{name} is a damaged checkpoint, or is cut short: {cause}.") from None


def _require(is_true: object, complaint: str) -> None:
    if not is_true:
        raise _DamageError(complaint)


class _Checkpoint:
    def __init__(self, stream: BinaryIO, name: str, path: str | None) -> None:
        import h5py

        # Given a name, HDF5 would lock the file, or clash with the user's own opening of it.
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(Path(path).open("rb")) if path else stream
            if not (path or isinstance(stream, io.BytesIO)):  # HDF5 must be able to seek
                shutil.copyfileobj(stream, file := stack.enter_context(tempfile.TemporaryFile()))
            self._name, self._root = name, stack.enter_context(h5py.File(file, "r"))
            weakref.finalize(self, stack.pop_all().close)
        self._facts = facts = dict(self._root.attrs)
        if not isinstance(facts.get("format"), bytes) or facts["format"] != _SIGNATURE:
            advice = "Save an array as .npy."
            raise InputError(f"{name} is an HDF5 file, but not a checkpoint of gpulife's. {advice}")
        if int(facts["version"]) > _VERSION:
            raise InputError(
                f"{name} is a checkpoint of version {int(facts['version'])}, from a newer gpulife. This one, "
                f"{__version__}, reads up to version {_VERSION}. Upgrade it."
            )
        self._is_tree = int(facts["version"]) > _VERSION_OF_TWO_STATES and "corner" in facts
        self._highest = int(facts["highest_state"]) if int(facts["version"]) > _VERSION_OF_A_TREE else 1
        self._layers = layer_count(self._highest + 1)
        self._box, self._population = Box(*map(int, facts["bounding_box"])), int(facts["population"])

    def source(self) -> Source:
        facts, box, words = self._facts, self._box, json.loads(self._bytes("about"))
        context = RuleContext(text=self._bytes("rule_file").decode() if "rule_file" in self._root else None)
        try:
            rule, grid = parse_stored_rule(facts["rule"].decode(), context), self._topology()
        except InputError as error:
            raise _DamageError(str(error).removesuffix(".")) from None
        generation = int(facts["generation"])
        is_within = isinstance(grid, Plane) if self._is_tree else grid.holds(box, generation)
        is_sound = (
            is_within and min(box.width, box.height, generation) >= 0 and 0 < self._highest < rule.states
        )
        _require(is_sound, "its figures make no sense")
        is_empty = not any((*box, self._population))
        _require(is_empty or 0 < self._population <= box.width * box.height, "its population makes no sense")
        cells = (
            self._tree()
            if self._is_tree
            else Spilled(box, self._population, lambda: self._checked_pieces(grid), self._highest)
        )
        return Source(
            *(self._name, NAME, PackedPattern(box, (cells,)), (box.x, box.y)),
            extent=(grid.axes[0].length, grid.axes[1].length),
            generation=generation,
            rule=spell(rule, grid),
            grid=grid if isinstance(grid, Grid) else None,
            notes=Notes(words["name"], words["author"], tuple(words["comments"])),
            run=words["run"],
            rule_context=context,
        )

    def _topology(self) -> Topology:
        facts, edges = self._facts, self._facts["edges"].decode()
        if "surface" not in facts:
            plain = (
                Plane() if edges == Plane.edges else Grid(int(facts["width"]), int(facts["height"]), edges)
            )
            _require(has_plain_edges(plain), "it has no surface")
            return plain
        surface = parse_grid(":" + facts["surface"].decode())
        if not surface or surface.edges != edges:
            raise _DamageError("its surface does not have its edges")
        return surface

    def _bytes(self, key: str) -> bytes:
        dataset = self._dataset(key, "u1", 1)
        _require(dataset.size <= _LARGEST_TEXT, f"its {key} is too long")
        return bytes(dataset[:])

    def _dataset(self, key: str, kind: str, dimensions: int) -> Any:
        """Return a dataset, unless it leads to another file, has no checksums or is oddly shaped."""
        import h5py

        _require(isinstance(self._root.get(key, getlink=True), h5py.HardLink), f"it has no {key}")
        dataset = self._root[key]
        is_usual = dataset.fletcher32 and (dataset.dtype, dataset.ndim) == (kind, dimensions)
        _require(is_usual, f"its {key} are in a strange form")
        _require(math.prod(dataset.chunks) <= BAND_CELLS // 8, f"the chunks of its {key} are too large")
        return dataset

    def _tree(self) -> Quadtree:
        leaves, nodes, counts = (
            self._dataset(*each) for each in (("leaves", "<u4", 2), ("nodes", "<u4", 2), ("counts", "<i8", 1))
        )
        _require(
            (leaves.shape[1], nodes.shape[1]) == (LEAF_SIDE * self._layers, 4),
            "its tree is in a strange form",
        )
        _require(0 < len(counts) <= HIGHEST_LEVEL_IN_A_FILE, "its tree has too many levels, or none")
        require_nodes(2 * len(leaves) * self._layers + len(nodes))
        _require(
            counts[:].min() > 0 and counts[-1] == 1 and counts[:].sum() == len(nodes),
            "its nodes are miscounted",
        )
        numbers = (forest := Forest()).add(LEAF_LEVEL, leaves[:])
        self._check_states(list(by_layer(forest.leaves)))
        for level, rows in enumerate(np.split(nodes[:], np.cumsum(counts)[:-1]), LEAF_LEVEL + 1):
            _require(rows.max() <= len(numbers), "one of its nodes has a quarter that is missing")
            numbers = forest.add(level, np.append(0, numbers)[rows])
        tree = Quadtree(forest, numbers[0], level, *map(int, self._facts["corner"]))
        _require(
            tree.root
            and (tree.box, tree.population(), tree.highest_state())
            == (self._box, self._population, self._highest),
            "its tree is not the cells that it states",
        )
        return tree

    def _check_states(self, layers: Sequence[Any]) -> None:
        has_strays = any((each & ~layers[0]).any() for each in layers[1:])
        _require(highest_state(layers) <= self._highest and not has_strays, "its states make no sense")

    def _checked_pieces(self, grid: Topology) -> Iterator[Bitmap | Tiles]:
        population, seen, stated, highest = 0, None, self._population, 1
        with _explaining(self._name):
            for piece in self._tiles() if isinstance(grid, Plane) else self._placed_bitmaps(grid):
                highest = max(highest, piece.highest_state() if isinstance(piece, Bitmap) else 1)
                population += piece.population()
                seen = enclosing([seen, piece.box if isinstance(piece, Bitmap) else piece.live_box()])
                _require(enclosing([seen, self._box]) == self._box, "it has cells outside its bounding box")
                yield piece
            _require(population == stated, f"it has {population:,} of its {stated:,} cells")
            _require(highest == self._highest, f"it has no cell in its highest state, {self._highest}")

    def _placed_bitmaps(self, surface: Grid | Tube) -> Iterator[Bitmap]:
        x, y, width, height = _stored_box(surface, self._box)
        return (bitmap.moved(x, y) for bitmap in self._bitmaps(Grid(width, height, "dead")))

    def _bitmaps(self, grid: Grid) -> Iterator[Bitmap]:
        layers = [self._dataset(_layer_name(layer), "u1", 2) for layer in range(self._layers)]
        cells, offsets = layers[0], list[tuple[int, int]]()
        _require(
            {each.shape for each in layers} == {_packed_shape(grid)}, "its cells are not the size of its grid"
        )
        cells.id.chunk_iter(lambda chunk: offsets.append(chunk.chunk_offset))
        for y, x in sorted(offsets):
            box = overlap(Box(8 * x, y, 8 * cells.chunks[1], cells.chunks[0]), grid.box)
            for band in bands(box):
                bitmap = Bitmap.of_layers(band, (_words_under(band, layer) for layer in layers))
                self._check_states(bitmap.layers)
                yield from bitmap.trimmed()

    def _tiles(self) -> Iterator[Tiles]:
        corners, patches = self._dataset("corners", "<i8", 2), self._dataset("patches", "u1", 3)
        shapes = (len(patches), 2), (len(patches), SIDE, SIDE // 8)
        _require((corners.shape, patches.shape) == shapes, "its patches do not match their corners")
        for first in range(0, len(patches), _PATCHES_AT_A_TIME):
            some = slice(first, first + _PATCHES_AT_A_TIME)
            x, y = corners[some].T
            rows = np.pad(patches[some], ((0, 0), (0, 0), (0, 8 - SIDE // 8))).view(np.uint64)
            _require(rows.any(axis=(1, 2)).all(), "one of its patches is empty")
            yield Tiles.of_words(np.repeat(x, SIDE), (y[:, None] + np.arange(SIDE)).ravel(), rows.ravel())


def _stored_box(surface: Grid | Tube, live: Box | None) -> Box:
    """Return the cells that the layers hold: all of a grid, or the part of a tube that has any alive."""
    return surface.frame_round(live if live and live.width else Box(0, 0, 1, 1))


def _layer_name(layer: int) -> str:
    return f"layer{layer}" if layer else "cells"


def _words_under(box: Box, layer: Any) -> Words:
    words, size = Bitmap.empty(box).words, ceil_div(box.width, 8)
    words.view(np.uint8)[:, :size] = layer[box.y : box.y + box.height, box.x // 8 : box.x // 8 + size]
    words[:, -1] &= last_word_mask(box.width)
    return words


def write(file: BinaryIO, export: Export) -> None:
    import h5py

    output, box, grid = _ErrorKeepingFile(file), export.bounding_box(), export.grid
    tree = export.tree
    if tree and grid.holds(tree.box, export.generation) and not PlacedPattern.of_tree(tree).suits_a_tree():
        tree = None  # so that earlier releases can read it
    # From 1.10 on, HDF5's own structures have checksums, except for strings of varying length.
    with deferred_signals() as deliver_signals, h5py.File(output, "w", libver=("v110", "v110")) as root:

        def pause() -> None:
            output.raise_any_error()
            deliver_signals()

        if not isinstance(grid, Plane):
            stored = _stored_box(grid, box)
            root.attrs.update(width=stored.width, height=stored.height)
            population, highest = _write_grid(root, *_as_a_grid(export, stored), pause)
        elif tree:
            population, highest = _write_tree(root, tree, pause), tree.highest_state()
        else:
            population, highest = _write_plane(root, export, pause), 1
        root.attrs.update(format=np.bytes_(_SIGNATURE))
        words = {"rule": export.rule, "edges": grid.edges, "generation": export.generation}
        root.attrs.update({name: np.bytes_(str(value).encode()) for name, value in words.items()})
        version = _VERSION_OF_A_TREE if tree else _VERSION_OF_TWO_STATES
        if not isinstance(export.rule, TwoStateRule):
            version, root.attrs["highest_state"] = _VERSION_OF_MANY_STATES, highest
        if not has_plain_edges(grid):
            version = _VERSION
            root.attrs.update(highest_state=highest, surface=np.bytes_(str(surface_of(grid))))
        if tree:
            root.attrs.update(version=version, population=np.bytes_(str(population)))
            root.attrs.update(bounding_box=_as_text(tree.box), corner=_as_text((tree.x, tree.y)))
        else:
            root.attrs.update(version=version, population=population)
            root.attrs.update(bounding_box=np.array(box or (0, 0, 0, 0), "<i8"))
        about = json.dumps({**asdict(export.notes), "run": export.run})
        for name, text in (("about", about), ("rule_file", context_of(export.rule).text)):
            if text:
                root.create_dataset(
                    name, data=np.frombuffer(text.encode(errors="replace"), np.uint8), **_FILTERS
                )
    output.raise_any_error()


def _as_a_grid(export: Export, stored: Box) -> tuple[Export, Grid]:
    """Return the cells of that box as a grid of their own."""

    def read(box: Box) -> Bitmap:
        return export.read(moved(box, stored.x, stored.y)).at(box)

    grid, live = Grid(stored.width, stored.height, "dead"), export.bounding_box()
    return replace(export, bounding_box=lambda: live and moved(live, -stored.x, -stored.y), read=read), grid


def _write_grid(root: Any, export: Export, grid: Grid, pause: Callable[[], None]) -> tuple[int, int]:
    """Write the chunks that have cells, and return the population and the highest state.

    The chunks are compressed here, since HDF5 would do it on one thread.
    """
    width = min(grid.width, _WIDEST_CHUNK)
    shape = min(grid.height, BAND_CELLS // round_up(width, 64)), ceil_div(width, 8)
    layers = [
        root.create_dataset(_layer_name(layer), _packed_shape(grid), "u1", chunks=shape, **_FILTERS)
        for layer in range(export.rule.layers)
    ]
    threads, population, highest = min(usable_cores(), _MOST_THREADS), 0, 1
    waiting: deque[tuple[Box, int, Future[tuple[int, bytes, int]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for box in (*_chunks_under(export.bounding_box(), width, shape[0], grid), None):
            if box:
                highest = max(highest, (cells := export.read(box)).highest_state())
                for layer in range(len(cells.layers)):
                    waiting.append((box, layer, pool.submit(_chunk, cells.layer(layer), shape)))
            while len(waiting) > (threads if box else 0):
                (x, y, *_), layer, future = waiting.popleft()
                count, data, skipped = future.result()
                if count:
                    layers[layer].id.write_direct_chunk((y, x // 8), data, skipped)
                population += 0 if layer else count
                pause()
    return population, highest


def _packed_shape(grid: Grid) -> tuple[int, int]:
    return grid.height, ceil_div(grid.width, 8)


def _chunks_under(live: Box | None, width: int, height: int, grid: Grid) -> Iterator[Box]:
    if live:
        tops = range(live.y // height * height, live.y + live.height, height)
        for y, x in product(tops, range(live.x // width * width, live.x + live.width, width)):
            yield overlap(Box(x, y, width, height), grid.box)


def _chunk(bitmap: Bitmap, shape: tuple[int, int]) -> tuple[int, bytes, int]:
    """Return a chunk's population, its bytes as they are stored, and the filters that were skipped."""
    if not (population := bitmap.population()):
        return 0, b"", 0
    chunk, row_bytes = np.zeros(shape, np.uint8), ceil_div(bitmap.box.width, 8)
    chunk[: bitmap.box.height, :row_bytes] = bitmap.words.view(np.uint8)[:, :row_bytes]
    # A young soup is nearly noise, and packing it would take ten times as long as writing it.
    sample = chunk.ravel()[:: max(1, chunk.size // _SAMPLE_BYTES) | 1].tobytes()
    is_packed = len(_deflated(sample)) < _WORTH_PACKING * len(sample)
    data = _deflated(chunk.data) if is_packed else chunk.tobytes()
    return population, data + fletcher32(data), 0 if is_packed else _SKIPS_GZIP


def _deflated(data: bytes | memoryview) -> bytes:
    """Compress runs only. Ash has few other repeats, and looking for them would take time."""
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(data) + packer.flush()


def fletcher32(data: bytes) -> bytes:
    """Return HDF5's checksum: two sums of big-endian 16-bit words, which are 0 only for all zeros."""
    words = np.frombuffer(data.ljust(round_up(len(data), 2048), b"\0"), ">u2").reshape(-1, 1024)
    rows, columns = (words.sum(axis=axis, dtype=np.uint32).astype(np.uint64) for axis in (1, 0))
    first = int(rows.sum())
    places = 1024 * int(rows @ np.arange(len(rows), dtype=np.uint64))
    places += int(columns @ np.arange(1024, dtype=np.uint64))
    second = ceil_div(len(data), 2) * first - places
    low, high = (total and (total - 1) % 65535 + 1 for total in (first, second))
    return (high << 16 | low).to_bytes(4, "little")


def _as_text(numbers: tuple[int, ...]) -> Any:
    return np.array(list(map(str, numbers)), "S")


def _write_tree(root: Any, tree: Quadtree, pause: Callable[[], None]) -> int:
    levels, layers = list[Any](), layer_count(tree.highest_state() + 1)

    def number_of(level: int, given: Any) -> Any:
        rows, numbers = distinct_live(
            (with_layers(given, layers) if level == LEAF_LEVEL else given).astype("<u4")
        )
        levels.append(rows)
        pause()
        return numbers

    tree.folded(number_of)
    counts = np.array([len(rows) for rows in levels[1:]], "<i8")
    for name, data in (("leaves", levels[0]), ("nodes", np.concatenate(levels[1:])), ("counts", counts)):
        root.create_dataset(
            name, data=data, chunks=(min(len(data), _NODES_PER_CHUNK), *data.shape[1:]), **_FILTERS
        )
    return tree.population()


def _write_plane(root: Any, export: Export, pause: Callable[[], None]) -> int:
    corners, patches = (
        root.create_dataset(
            name, (0, *shape), kind, maxshape=(None, *shape), chunks=(_PATCHES_PER_CHUNK, *shape), **_FILTERS
        )
        for name, shape, kind in (("corners", (2,), "<i8"), ("patches", (SIDE, SIDE // 8), "u1"))
    )
    assert export.tiles
    population = 0
    for tiles in filter(len, export.tiles()):
        places = SIDE * np.stack((tiles.x, tiles.y), axis=1)
        for dataset, values in ((corners, places), (patches, tiles.row_bytes())):
            dataset.resize(len(dataset) + len(values), axis=0)
            dataset[-len(values) :] = values
        population += tiles.population()
        pause()
    return population


class _ErrorKeepingFile(io.RawIOBase):
    """A file that keeps its errors from HDF5, which cannot always close one after a failed write."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._place, self._size = file, 0, 0
        self._error: OSError | None = None

    def raise_any_error(self) -> None:
        if self._error:
            raise self._error

    def _do(self, action: Callable[[], int]) -> int:
        try:
            if not self._error:
                self._file.seek(self._place)
                return action()
        except OSError as error:
            self._error = error
        return 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        count = self._do(lambda: self._file.readinto(buffer))  # type: ignore[attr-defined]
        self._place += count
        return count

    def write(self, data: Any) -> int:
        self._do(lambda: self._file.write(data))
        self._place += (size := memoryview(data).nbytes)
        self._size = max(self._size, self._place)
        return size

    def truncate(self, size: int | None = None) -> int:
        self._size = self._place if size is None else size
        return self._do(lambda: self._file.truncate(self._size))


FORMAT = BinaryFormat(
    b"\x89HDF\r\n\x1a\n",
    read,
    Writer(SUFFIXES, write, holds_notes=True, holds_generation=True, holds_states=True, holds_trees=True),
)
