"""Write a file so that it is either whole or untouched."""

import contextlib
import errno
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from gpulife.errors import InputError, quote_path
from gpulife.memory import describe_bytes


@contextlib.contextmanager
def atomic_write(path: Path, is_only_writer: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only when all is on the disk.

    The only writer of a path always uses the same name beside it, so that crashes leave no heap of them.
    """
    target = _target(path)
    temporary = target.with_name(f"{target.name}.part") if is_only_writer else _temporary_beside(target)
    try:
        temporary.unlink(missing_ok=True)
        with temporary.open("x+b") as file:
            with contextlib.suppress(OSError):  # there is no old file, or the disk has no modes
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


@contextlib.contextmanager
def unused_name(wanted: Path) -> Iterator[Path]:
    """Claim `wanted`, or else the first free name like it with a number. It is given up on failure."""
    for number in itertools.count(1):
        path = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        yield path
    except BaseException:
        with contextlib.suppress(OSError):
            path.unlink()
        raise


def check_writable(path: Path, size: int = 0) -> None:
    """Raise now the error that writing `size` bytes to `path` would raise after a long run."""
    try:
        probe = _temporary_beside(_target(path))
        probe.touch(exist_ok=False)
        probe.unlink()
        free = shutil.disk_usage(probe.parent).free
    except OSError as error:
        no_folder = isinstance(error, FileNotFoundError) and not path.parent.is_dir()
        cause = "its folder does not exist" if no_folder else error.strerror
        raise InputError(f"Cannot write {quote_path(path)}: {cause}.") from None
    if size > free:
        raise InputError(
            f"Cannot write {quote_path(path)}: it needs {describe_bytes(size)}, "
            f"and its disk has {describe_bytes(free)} free."
        )


def _target(path: Path) -> Path:
    """Follow links, and refuse what a rename would replace although writing to it would fail."""
    target = Path(os.path.realpath(path))
    try:
        target.stat()
    except FileNotFoundError:
        return target
    if not target.is_file():
        raise OSError(errno.EINVAL, "It is a folder or a device, not a file", str(path))
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "It is read-only", str(path))
    return target


def _sync_folder(folder: Path) -> None:
    """So that the new name outlasts a power cut. Not every system can."""
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _temporary_beside(target: Path) -> Path:
    return target.with_name(f".gpulife-{os.urandom(6).hex()}.part")
