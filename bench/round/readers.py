"""Judge each kind of step from what it left behind, and pick its lines for the summary."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from bench.round.report import Status

Reading = tuple[Status, list[str]]

INTEROP_TESTS = "tests/viewer/test_display.py"
_INTEROP_IS_REQUIRED = "The viewer's wheels and loaders were given, so OpenGL interop must work"


def matching(pattern: str, status: Status, log: list[str]) -> Reading:
    """Pick the lines that start with the pattern. A step that went wrong also gets its last line."""
    lines = [line for line in log if re.match(pattern, line)]
    if lines and status in (Status.FAILED, Status.TIMED_OUT) and log[-1] != lines[-1]:
        lines.insert(0, log[-1])
    return status, lines


def benchmark(folder: Path, status: Status, log: list[str], *, needs_interop: bool = False) -> Reading:
    """List wrong cells, skipped parts and the targets, with the missed ones first."""
    paths = [path for name in ("results.json", "partial.json") if (path := folder / name).exists()]
    if not paths:
        return _failed(status), []
    record = json.loads(paths[0].read_text())
    targets = sorted(record["targets"], key=lambda target: target["met"])
    lines = [f"WRONG CELLS: {message}" for message in record["wrong"]]
    if not record["complete"]:
        lines += ["It was cut short.", *log[-1:]]
    lines += [f"Skipped {name}: {reason}" for name, reason in record["skipped"].items()]
    lines += map(_target, targets)
    if needs_interop and not any("OpenGL interop" in target["name"] for target in targets):
        causes = [line for line in log if "through the host" in line]
        return _failed(status), [f"{_INTEROP_IS_REQUIRED}, and it was not measured.", *causes[:1], *lines]
    if status == Status.PASSED and not targets:
        status = Status.SKIPPED
    return status, lines


def _target(target: dict[str, Any]) -> str:
    """Put the name last, since a long line loses its end."""
    bound = f"at least {target['low']}" if target["low"] else f"at most {target['high']}"
    verdict = f"{'met' if target['met'] else 'MISSED'}, {bound}"
    has_bound = target["low"] or target["high"]
    return f"{target['figure']:.4g} ({verdict if has_bound else 'no target'}): {target['name']}"


def tests(outcomes: Path, status: Status, log: list[str], *, needs_interop: bool = False) -> Reading:
    """Count the tests that `pytest_plugin` recorded, name those that failed, and say why others skipped."""
    recorded = outcomes.read_text().splitlines() if outcomes.exists() else []
    # A test can be recorded again when its teardown fails, and a broken file is recorded by every worker.
    found = {test["name"]: test for test in map(json.loads, recorded)}.values()
    if not found:
        return _failed(status), []
    counts = Counter(test["outcome"] for test in found)
    lines = [", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped"))]
    if (
        status == Status.MISSED or counts["failed"] or not counts["passed"]
    ):  # to pytest, 3 is an internal error
        status = _failed(status)
    interop = {test["outcome"] for test in found if test["name"].startswith(INTEROP_TESTS)}
    if needs_interop and (not interop or "skipped" in interop):
        status = _failed(status)
        lines.append(f"{_INTEROP_IS_REQUIRED}, and its tests did not run.")
    lines += [line for line in log if re.match(r"=+ (ERROR|RACECHECK) SUMMARY", line)][-1:]
    skips = Counter(test["reason"] for test in found if test["outcome"] == "skipped")
    lines += [f"{count} skipped: {reason}" for reason, count in skips.most_common()]
    lines += [f"FAILED {test['name']}: {test['reason']}" for test in found if test["outcome"] == "failed"]
    return status, lines


def _failed(status: Status) -> Status:
    return status if status == Status.TIMED_OUT else Status.FAILED
