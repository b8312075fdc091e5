"""Read a checkpoint. Its cells stay in the file until they are placed, and are checked then."""

import contextlib
import json
import math
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpulife.cells.bitmap import Bitmap, last_word_mask
from gpulife.cells.geometry import BAND_CELLS, Box, bands, ceil_div, enclosing, overlap
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.spill import Spilled
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.cells.topology import Grid, Plane
from gpulife.errors import GpulifeError, InputError, shorten
from gpulife.formats.hdf5_writer import FORMAT, VERSION
from gpulife.formats.notes import Notes
from gpulife.formats.records import Source
from gpulife.rules.parsing import parse_rule, spell
from gpulife.system.packages import __version__

MAGIC, NAME = b"\x89HDF\r\n\x1a\n", "checkpoint"

_LARGEST_ABOUT = 1 << 26
_PATCHES_AT_A_TIME = 4096


class _DamageError(Exception):
    pass


def read(stream: BinaryIO, name: str, path: str | None) -> Source:
    """`path` is that of the same bytes, if they are in a plain file."""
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
            file = stack.enter_context(Path(path).open("rb") if path else tempfile.TemporaryFile())  # noqa: SIM115
            if not path:  # HDF5 must be able to seek
                shutil.copyfileobj(stream, file)
            self._name, self._root = name, stack.enter_context(h5py.File(file, "r"))
            weakref.finalize(self, stack.pop_all().close)
        self._facts = facts = dict(self._root.attrs)
        if not isinstance(facts.get("format"), bytes) or facts["format"] != FORMAT:
            raise InputError(
                f"{name} is an HDF5 file, but not a checkpoint of gpulife's. Save an array as .npy."
            )
        if int(facts["version"]) > VERSION:
            raise InputError(
                f"{name} is a checkpoint of version {int(facts['version'])}, from a newer gpulife. This one, "
                f"{__version__}, reads up to version {VERSION}. Upgrade it."
            )
        self._box, self._population = Box(*map(int, facts["bounding_box"])), int(facts["population"])

    def source(self) -> Source:
        facts, box, about = self._facts, self._box, self._dataset("about", "u1", 1)
        _require(about.size <= _LARGEST_ABOUT, "its notes are too long")
        words = json.loads(about[:].tobytes())
        try:
            rule, edges = parse_rule(facts["rule"].decode()), facts["edges"].decode()
            grid = Plane() if edges == Plane.edges else Grid(int(facts["width"]), int(facts["height"]), edges)
        except InputError as error:
            raise _DamageError(str(error).removesuffix(".")) from None
        generation = int(facts["generation"])
        _require(
            grid.holds(box, generation) and min(box.width, box.height, generation) >= 0,
            "its figures make no sense",
        )
        _require(
            0 < self._population <= box.width * box.height or not any((*box, self._population)),
            "its population makes no sense",
        )
        cells = Spilled(
            box,
            self._population,
            lambda: self._checked(self._bitmaps(grid) if isinstance(grid, Grid) else self._tiles()),
        )
        return Source(
            *(self._name, NAME, PackedPattern(box, (cells,)), (box.x, box.y)),
            extent=grid.box[2:] if isinstance(grid, Grid) else (0, 0),
            generation=generation,
            rule=spell(rule, grid),
            notes=Notes(words["name"], words["author"], tuple(words["comments"])),
            run=words["run"],
        )

    def _dataset(self, key: str, kind: str, dimensions: int) -> Any:
        """Never one that leads to another file, or that has no checksums."""
        import h5py

        _require(isinstance(self._root.get(key, getlink=True), h5py.HardLink), f"it has no {key}")
        dataset = self._root[key]
        _require(
            dataset.fletcher32 and (dataset.dtype, dataset.ndim) == (kind, dimensions),
            f"its {key} are in a strange form",
        )
        _require(math.prod(dataset.chunks) <= BAND_CELLS // 8, f"the chunks of its {key} are too large")
        return dataset

    def _checked(self, pieces: Iterator[Bitmap | Tiles]) -> Iterator[Bitmap | Tiles]:
        population, seen = 0, None
        with _explaining(self._name):
            for piece in pieces:
                population += piece.population()
                seen = enclosing([seen, piece.box if isinstance(piece, Bitmap) else piece.live_box()])
                _require(enclosing([seen, self._box]) == self._box, "it has cells outside its bounding box")
                yield piece
            _require(
                population == self._population, f"it has {population:,} of its {self._population:,} cells"
            )

    def _bitmaps(self, grid: Grid) -> Iterator[Bitmap]:
        cells, offsets = self._dataset("cells", "u1", 2), list[tuple[int, int]]()
        _require(
            cells.shape == (grid.height, ceil_div(grid.width, 8)), "its cells are not the size of its grid"
        )
        cells.id.chunk_iter(lambda chunk: offsets.append(chunk.chunk_offset))
        for y, x in sorted(offsets):
            box = overlap(Box(8 * x, y, 8 * cells.chunks[1], cells.chunks[0]), grid.box)
            for band in bands(box):
                bitmap, size = Bitmap.empty(band), ceil_div(band.width, 8)
                bitmap.words.view(np.uint8)[:, :size] = cells[band.y : band.y + band.height, x : x + size]
                bitmap.words[:, -1] &= last_word_mask(band.width)
                yield from bitmap.trimmed()

    def _tiles(self) -> Iterator[Tiles]:
        corners, patches = self._dataset("corners", "<i8", 2), self._dataset("patches", "u1", 3)
        shapes = (len(patches), 2), (len(patches), SIDE, SIDE // 8)
        _require((corners.shape, patches.shape) == shapes, "its patches do not match their corners")
        for first in range(0, len(patches), _PATCHES_AT_A_TIME):
            (x, y), some = (
                corners[first : first + _PATCHES_AT_A_TIME].T,
                patches[first : first + _PATCHES_AT_A_TIME],
            )
            rows = np.pad(some, ((0, 0), (0, 0), (0, 8 - SIDE // 8))).view(np.uint64)
            _require(rows.any(axis=(1, 2)).all(), "one of its patches is empty")
            yield Tiles.of_words(np.repeat(x, SIDE), (y[:, None] + np.arange(SIDE)).ravel(), rows.ravel())
