"""What a soup search has found so far, and the JSON file that it saves that to and picks up from."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpulife.analysis.objects.tally import Find, Tally
from gpulife.errors import InputError, quote_path
from gpulife.system.atomic import atomic_write

_FORMAT, _VERSION = "gpulife search", 1
_LARGEST_OTHER_FILE = 1 << 16  # a larger one is read only if it starts as a checkpoint does


@dataclass(frozen=True)
class Progress:
    """The soups from number 0 up to `count` have been counted. The tally's owners are their numbers."""

    root: str
    symmetry: str
    rule: str
    count: int = 0
    seconds: float = 0.0
    tally: Tally = field(default_factory=dict)


def _checksum(search: Any) -> int:
    return zlib.crc32(json.dumps(search, sort_keys=True).encode())


def write_progress(path: Path, progress: Progress) -> None:
    search = vars(progress)
    content = {"format": _FORMAT, "version": _VERSION, "crc32": _checksum(search), "search": search}
    with atomic_write(path, is_only_writer=True) as file:
        file.write(json.dumps(content).encode() + b"\n")


def read_progress(path: Path) -> Progress:
    name, advice = quote_path(path), "It is left as it is. Name another file."
    other = InputError(f"{name} is not the checkpoint of a search. {advice}")
    damaged = InputError(f"The checkpoint {name} is damaged or cut short. {advice}")
    with path.open("rb") as file:
        text = file.read(_LARGEST_OTHER_FILE)
        if is_marked := _FORMAT.encode() in text:
            text += file.read()
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        raise damaged if is_marked else other from None
    if not isinstance(content, dict) or content.get("format") != _FORMAT:
        raise other
    if isinstance(version := content.get("version"), int) and version > _VERSION:
        raise InputError(f"{name} was saved by a later release of gpulife. Upgrade to pick it up.")
    search: Any = content.get("search")
    if version != _VERSION or content.get("crc32") != _checksum(search):
        raise damaged
    try:
        tally = {code: Find(number, tuple(owners)) for code, (number, owners) in search["tally"].items()}
        return Progress(**search | {"tally": tally})
    except (AttributeError, KeyError, TypeError, ValueError):
        raise damaged from None
