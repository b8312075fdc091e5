"""GIF, MP4 and numbered PNGs, written a frame at a time."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpulife.atomic import atomic_write, check_writable
from gpulife.errors import InputError, UnavailableError, quote_path
from gpulife.extras import install_command
from gpulife.geometry import round_up
from gpulife.pictures.camera import Pair
from gpulife.pictures.painting import Entries, Photograph
from gpulife.pictures.themes import MARGIN, TEXT
from gpulife.templates import generations_on_disk, make_folder, name_at, names_each_generation

AddFrame = Callable[[Photograph, int], None]  # with its generation

_UNCHANGED = TEXT  # a recording has no text, so in a GIF that entry is transparent
_BT_601 = 6  # FFmpeg's number for it
_FEWEST_DIGITS = 4


class Film(NamedTuple):
    path: Path
    size: Pair
    frame_seconds: float
    first_generation: int
    last_generation: int


def check_film(path: Path) -> None:
    """Raise now whatever would stop the recording from being written."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(
            f"Cannot tell a format from the name {quote_path(path)}. End it in .gif, .mp4 or .png."
        )
    if suffix == ".mp4" and not find_spec("av"):
        raise UnavailableError(f"MP4 needs PyAV. Record a .gif, or run {install_command('video')}")
    if not names_each_generation(str(path)):
        check_writable(path)
    elif suffix != ".png":
        raise InputError(
            f"A {suffix} is one file, so its name cannot have a generation. Frames are .png files."
        )
    elif (frame := Path(name_at(str(path), 0, _FEWEST_DIGITS))).parent.is_dir():
        check_writable(frame)  # a missing folder is made with the first frame


def open_film(film: Film) -> contextlib.AbstractContextManager[AddFrame]:
    return _WRITERS[film.path.suffix.lower()](film)


def describe_files(film: Film, last_generation: int) -> str:
    if film.path.suffix.lower() != ".png":
        return quote_path(film.path)
    return " to ".join(
        quote_path(_numbered(film, each)) for each in sorted({film.first_generation, last_generation})
    )


def _digits(film: Film) -> int:
    """Numbers are padded with zeros, so that the names sort."""
    return max(_FEWEST_DIGITS, len(str(film.last_generation)))


def _template(path: Path) -> str:
    return str(path if names_each_generation(str(path)) else path.with_stem(f"{path.stem}-{{generation}}"))


def _numbered(film: Film, generation: int) -> Path:
    return Path(name_at(_template(film.path), generation, _digits(film)))


def _refuse_to_replace_frames(film: Film) -> None:
    """Nobody named these files, so nobody asked for them to be replaced."""
    for generation, path in sorted(generations_on_disk(_template(film.path), _digits(film)).items()):
        if film.first_generation <= generation <= film.last_generation:
            raise InputError(f"{quote_path(path)} exists. Move the old frames away, or give another name.")


@contextlib.contextmanager
def _pngs(film: Film) -> Iterator[AddFrame]:
    _refuse_to_replace_frames(film)

    def add(photograph: Photograph, generation: int) -> None:
        make_folder(path := _numbered(film, generation))
        with atomic_write(path) as file:
            photograph.write_png(file)

    yield add


@contextlib.contextmanager
def _gif(film: Film) -> Iterator[AddFrame]:
    """Pillow's `save` would hold every frame in memory, so this strings its pieces together."""
    from PIL.GifImagePlugin import getdata, getheader

    before: Entries | None = None
    frames = 0

    def add(photograph: Photograph, generation: int) -> None:
        nonlocal before, frames
        entries = photograph.entries
        changes, corner = entries, (0, 0)
        if before is None:
            file.writelines(getheader(photograph.image(), info={"loop": 0, "optimize": False})[0])
        else:
            changes, corner = _changes(before, entries)
        # Delays are whole hundredths of a second. Rounding the total keeps the pace.
        delay = round((frames + 1) * film.frame_seconds * 100) - round(frames * film.frame_seconds * 100)
        timing = {"duration": 10 * delay, "disposal": 1, "transparency": _UNCHANGED}
        file.writelines(getdata(photograph._replace(entries=changes).image(), corner, **timing))
        before, frames = entries, frames + 1

    with atomic_write(film.path) as file:
        yield add
        file.write(b";")


def _changes(before: Entries, after: Entries) -> tuple[Entries, Pair]:
    """The smallest rectangle that holds them, and its corner."""
    changed = before != after
    rows, columns = (np.flatnonzero(changed.any(axis=axis)).tolist() or [0] for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.where(changed[box], after[box], np.uint8(_UNCHANGED)), (columns[0], rows[0])


@contextlib.contextmanager
def _mp4(film: Film) -> Iterator[AddFrame]:
    import av

    width, height = film.size
    padding = (0, height % 2), (0, width % 2)  # H.264 as players know it has even sides
    rate = 1 / Fraction(film.frame_seconds).limit_denominator(10_000)
    # By name: PyAV reports a failure in a Python file's `write` with a traceback of its own.
    with (
        atomic_write(film.path) as file,
        av.open(f"file:{file.name}", "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = round_up(width, 2), round_up(height, 2), "yuv420p"
        # Untagged, a large picture would be decoded with another matrix than it was encoded with.
        codec.colorspace = _BT_601

        def add(photograph: Photograph, generation: int) -> None:
            colours = photograph.palette.take(
                np.pad(photograph.entries, padding, constant_values=MARGIN), axis=0
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(colours, "rgb24")))

        yield add
        container.mux(stream.encode(None))


_WRITERS = {".gif": _gif, ".mp4": _mp4, ".png": _pngs}
