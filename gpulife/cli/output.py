"""What the commands share in reporting: notices, rates and exit statuses."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from gpulife.errors import GpulifeError, InputError, quote_path

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

WORLD_KEYS = ("width", "height", "edges", "rule", "seed")  # of a result, as `describe_world` takes them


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


def attempt(write: Callable[[], None]) -> bool:
    """One output that fails must not cost the others."""
    try:
        write()
    except (OSError, InputError, MemoryError) as error:
        say(describe_error(error))
        return False
    return True


def describe_outgrowing(generation: int, error: MemoryError) -> str:
    figures = f" {error}" if isinstance(error, GpulifeError) else ""
    return f"Error: Stopped at generation {generation:,}, where the pattern outgrew memory.{figures}"


def describe_grid(width: int | None, height: int | None, edges: str) -> str:
    if edges == "infinite":
        return "infinite plane"
    return f"{width}x{height} {'torus' if edges == 'torus' else 'with dead edges'}"


def describe_world(width: int | None, height: int | None, edges: str, rule: str, seed: int | None) -> str:
    """On the infinite plane, a size is that of a soup."""
    soup = f"{width}x{height} on the " if width and edges == "infinite" else ""
    return f"{soup}{describe_grid(width, height, edges)}, {rule}{'' if seed is None else f', seed {seed}'}"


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
