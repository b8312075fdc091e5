"""Write the two files that a round leaves: a summary of bounded size, and an archive of every record."""

import contextlib
import io
import os
import tarfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

SUMMARY, ARCHIVE = "summary.txt", "round.tar.gz"
HEADLINE = "headline"  # the step whose first line opens the summary

_MOST_LINES, _MOST_CHARACTERS, _WIDEST_LINE = 95, 11_500, 220
_LARGEST_LOG = 1 << 20


class Status(StrEnum):
    PASSED = "passed"
    MISSED = "right cells, but a target MISSED"
    FAILED = "FAILED"
    TIMED_OUT = "TIMED OUT"
    SKIPPED = "skipped"
    UNFINISHED = "DID NOT FINISH"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Outcome:
    status: Status
    seconds: float | None = None
    lines: Sequence[str] = ()  # the most important first


def summary(outcomes: Mapping[str, Outcome]) -> str:
    """Give the headline rate, then each step. The step with the most lines loses some until all fit."""
    headline = outcomes.get(HEADLINE, Outcome(Status.NOT_RUN))
    first = f"No headline rate was measured ({HEADLINE}: {headline.status})."
    details = {name: [*map(_tidy, outcome.lines)] for name, outcome in outcomes.items()}
    if headline.status in (Status.PASSED, Status.MISSED) and headline.lines:
        first, *details[HEADLINE] = details[HEADLINE]
    shown = {name: min(len(lines), _MOST_LINES) for name, lines in details.items()}
    while True:
        lines = [first]
        for name, outcome in outcomes.items():
            lines += [_heading(name, outcome), *_indented(details[name], shown[name])]
        text = "\n".join(lines) + "\n"
        if (len(lines) <= _MOST_LINES and len(text) <= _MOST_CHARACTERS) or not any(shown.values()):
            return text
        shown[max(shown, key=shown.__getitem__)] -= 1


def progress(name: str, outcome: Outcome) -> str:
    """Describe a step that has just ended, in few lines."""
    return "\n".join([_heading(name, outcome), *_indented([*map(_tidy, outcome.lines)], 3)])


def _heading(name: str, outcome: Outcome) -> str:
    return f"{name}: {outcome.status}" + ("" if outcome.seconds is None else f" ({outcome.seconds:.0f} s)")


def _indented(lines: Sequence[str], most: int) -> list[str]:
    rest = [f"... and {len(lines) - most} more lines; see the archive"] * (len(lines) > most)
    return [f"  {line}" for line in (*lines[:most], *rest)]


def _tidy(line: str) -> str:
    """Make it one short line of ASCII, so that characters and bytes count alike."""
    line = " ".join(line.split()).encode("ascii", "replace").decode()
    return line if len(line) <= _WIDEST_LINE else f"{line[: _WIDEST_LINE - 3]}..."


def clipped(log: Path) -> bytes:
    """Read a log, leaving out its middle if it is very long."""
    with log.open("rb") as file:
        if log.stat().st_size <= _LARGEST_LOG:
            return file.read()
        start = file.read(_LARGEST_LOG // 2)
        file.seek(-_LARGEST_LOG // 2, os.SEEK_END)
        return start + b"\n[The middle of this log is left out.]\n" + file.read(_LARGEST_LOG // 2)


def publish(outcomes: Mapping[str, Outcome], records: Path, folder: Path) -> None:
    """Replace the archive and the summary. Each is whole at every moment."""
    files = {SUMMARY: summary(outcomes).encode()}
    for path in sorted(records.rglob("*")):
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):  # a step may be renaming it
            files[str(path.relative_to(records))] = (
                clipped(path) if path.suffix == ".log" else path.read_bytes()
            )
    partial = folder / "unfinished.part"
    with tarfile.open(partial, "w:gz", compresslevel=6) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"round/{name}")
            member.size, member.mtime = len(content), int(time.time())
            archive.addfile(member, io.BytesIO(content))
    partial.replace(folder / ARCHIVE)
    partial.write_bytes(files[SUMMARY])
    partial.replace(folder / SUMMARY)
