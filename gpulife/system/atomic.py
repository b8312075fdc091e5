"""Write a file so that it is either whole or untouched."""

import contextlib
import errno
import itertools
import os
import platform
import shutil
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO, BinaryIO

from gpulife.errors import InputError, quote_path
from gpulife.system.resources import describe_bytes

if sys.platform != "win32":
    import fcntl

_OWN_FILES = Path("/proc/self/fd")
_DAY = 86_400


@contextlib.contextmanager
def atomic_write(path: Path, is_only_writer: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only when all is on the disk. The file is locked until then.

    The only writer of a path always uses the same name beside it, and so replaces what a crash left.
    """
    target = _target(path)
    temporary = target.with_name(f"{target.name}.part") if is_only_writer else _temporary_beside(target)
    _remove_abandoned(target.parent)
    try:
        temporary.unlink(missing_ok=True)
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(_nameless_in(target.parent) or temporary.open("x+b"))
            try_lock(file)
            stack.callback(_unlock, file)
            with contextlib.suppress(OSError):  # there is no old file, or the disk has no modes
                shutil.copymode(target, file.name)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if Path(file.name) != temporary:
                os.link(file.name, temporary, src_dir_fd=file.fileno())  # src_dir_fd makes it follow links
            if sys.platform == "win32":  # it cannot rename an open file
                stack.close()
            temporary.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def try_lock(file: IO[bytes]) -> bool | None:
    """Lock a file until it is closed. Return None if the file system has no locks."""
    if sys.platform == "win32":  # there, an open file can be neither replaced nor deleted
        return True
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


def _unlock(file: IO[bytes]) -> None:
    """Unlock a file. Closing it is not enough, since a child that was forked meanwhile has it open too."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)


def _nameless_in(folder: Path) -> BinaryIO | None:
    """Open a file that vanishes if the process is killed. Only Linux can, and not on every file system."""
    if not hasattr(os, "O_TMPFILE") or not _OWN_FILES.is_dir():
        return None
    try:
        handle = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except OSError:
        return None
    return open(_OWN_FILES / str(handle), "r+b", opener=lambda *_: handle)


@cache
def _remove_abandoned(folder: Path) -> None:
    """Remove what killed writers have left. Once is enough, and a folder of frames is long to list."""
    for path in folder.glob(".gpulife-*.part"):
        with contextlib.suppress(OSError):
            facts = path.lstat()
            is_old = time.time() - facts.st_mtime > _DAY
            # A writer locks before it writes, but its lock may not show on another machine.
            lock_would_show = facts.st_size and path.name.startswith(_prefix())
            if stat.S_ISREG(facts.st_mode) and (is_old or lock_would_show):
                with path.open("r+b") as file:
                    is_free = try_lock(file)
                if is_free or (is_free is None and is_old):
                    path.unlink()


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
    """Flush a folder, where the system can, so that a new name in it outlasts a power cut."""
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _temporary_beside(target: Path) -> Path:
    return target.with_name(f"{_prefix()}{os.urandom(6).hex()}.part")


def _prefix() -> str:
    return f".gpulife-{zlib.crc32(os.fsencode(platform.node())):08x}-"
