"""What the commands share in reporting: notices, rates and exit statuses."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import typer

from gpulife.errors import GpulifeError, quote_path

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


@contextlib.contextmanager
def best_effort(stream: TextIO) -> Iterator[None]:
    """Write to a stream whose reader may be gone, as `tee` is after Ctrl-C, and carry on without it."""
    try:
        yield
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(message: str) -> None:
    with best_effort(sys.stderr):
        print(message, file=sys.stderr)


class _SayHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


SAY_NOTICES = _SayHandler()


def describe_error(error: Exception) -> str:
    if isinstance(error, GpulifeError):
        return f"Error: {error}"
    if isinstance(error, OSError):
        where = f" ({quote_path(error.filename)})" if error.filename else ""
        return f"Error: {error.strerror or error}{where}."
    return "Error: The machine ran out of memory. Use a smaller grid or pattern."


def print_result(
    result: dict[str, Any], as_json: bool, in_words: Callable[[dict[str, Any]], None], was_interrupted: bool
) -> None:
    with best_effort(sys.stdout) if was_interrupted else contextlib.nullcontext():
        if as_json:
            print(json.dumps(result))
        else:
            in_words(result)


def print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[-1] = 0
    for row in rows:
        print("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip())


def exit_unless_whole(has_failed: bool, was_interrupted: bool) -> None:
    if has_failed or was_interrupted:
        raise typer.Exit(FAILED if has_failed else INTERRUPTED)
