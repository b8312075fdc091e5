"""Recordings as GIF, MP4 or numbered PNGs, written a frame at a time."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpulife.cells.geometry import round_up
from gpulife.errors import InputError, UnavailableError, either, quote_path
from gpulife.render.camera import Pair
from gpulife.render.gif import writing_gif
from gpulife.render.painting import Frame
from gpulife.render.themes import MARGIN
from gpulife.system.atomic import atomic_write, check_writable
from gpulife.system.packages import install_command
from gpulife.system.templates import generations_on_disk, make_folder, name_at, names_each_generation

AddFrame = Callable[[Frame, int], None]  # with its generation

_BT_601 = 6  # FFmpeg's number for it
_FEWEST_DIGITS = 4


class Recording(NamedTuple):
    path: Path
    size: Pair
    frame_seconds: float
    first_generation: int
    last_generation: int


def check_recording(path: Path) -> None:
    """Raise now whatever would stop the recording from being written."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        advice = f"End it in {either(list(_WRITERS))}."
        raise InputError(f"Cannot tell a format from the name {quote_path(path)}. {advice}")
    if suffix == ".mp4" and not find_spec("av"):
        raise UnavailableError(f"MP4 needs PyAV. Record a .gif, or run {install_command('video')}")
    if not names_each_generation(str(path)):
        check_writable(path)
    elif suffix != ".png":
        advice = "Frames are .png files."
        raise InputError(f"A {suffix} is one file, so its name cannot have a generation. {advice}")
    elif (frame := Path(name_at(str(path), 0, _FEWEST_DIGITS))).parent.is_dir():
        check_writable(frame)  # a missing folder is made with the first frame


def open_recording(recording: Recording) -> contextlib.AbstractContextManager[AddFrame]:
    return _WRITERS[recording.path.suffix.lower()](recording)


def describe_files(recording: Recording, last_generation: int) -> str:
    if recording.path.suffix.lower() != ".png":
        return quote_path(recording.path)
    ends = sorted({recording.first_generation, last_generation})
    return " to ".join(quote_path(_numbered(recording, each)) for each in ends)


def _digits(recording: Recording) -> int:
    """Return the width to which frames' numbers are padded with zeros, so that the names sort."""
    return max(_FEWEST_DIGITS, len(str(recording.last_generation)))


def _template(path: Path) -> str:
    return str(path if names_each_generation(str(path)) else path.with_stem(f"{path.stem}-{{generation}}"))


def _numbered(recording: Recording, generation: int) -> Path:
    return Path(name_at(_template(recording.path), generation, _digits(recording)))


def _refuse_to_replace_frames(recording: Recording) -> None:
    """Refuse if a frame's file exists. The user did not name it, and so did not ask to replace it."""
    on_disk = generations_on_disk(_template(recording.path), _digits(recording))
    for generation, path in sorted(on_disk.items()):
        if recording.first_generation <= generation <= recording.last_generation:
            raise InputError(f"{quote_path(path)} exists. Move the old frames away, or give another name.")


@contextlib.contextmanager
def _pngs(recording: Recording) -> Iterator[AddFrame]:
    _refuse_to_replace_frames(recording)

    def add(frame: Frame, generation: int) -> None:
        make_folder(path := _numbered(recording, generation))
        with atomic_write(path) as file:
            frame.write_png(file)

    yield add


@contextlib.contextmanager
def _gif(recording: Recording) -> Iterator[AddFrame]:
    with (
        atomic_write(recording.path) as file,
        writing_gif(file, recording.size, recording.frame_seconds) as add,
    ):
        yield lambda frame, generation: add(frame.entries, frame.palette)


@contextlib.contextmanager
def _mp4(recording: Recording) -> Iterator[AddFrame]:
    import av

    width, height = recording.size
    padding = (0, height % 2), (0, width % 2)  # H.264 as players know it has even sides
    rate = 1 / Fraction(recording.frame_seconds).limit_denominator(10_000)
    # By name: PyAV reports a failure in a Python file's `write` with a traceback of its own.
    with (
        atomic_write(recording.path) as file,
        av.open(f"file:{file.name}", "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = round_up(width, 2), round_up(height, 2), "yuv420p"
        # Untagged, a large picture would be decoded with another matrix than it was encoded with.
        codec.colorspace = _BT_601

        def add(frame: Frame, generation: int) -> None:
            colours = frame.palette.take(np.pad(frame.entries, padding, constant_values=MARGIN), axis=0)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(colours, "rgb24")))

        yield add
        container.mux(stream.encode(None))


_WRITERS = {".gif": _gif, ".mp4": _mp4, ".png": _pngs}
