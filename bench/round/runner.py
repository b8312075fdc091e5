"""Run steps one after another within a time limit, and keep the report up to date meanwhile."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.round import ROOT, SKIPPED_EXIT_STATUS, report
from bench.round.report import Outcome, Status

TOTAL_SECONDS = 570
GRACE_SECONDS = 4  # between SIGINT, on which a step reports what it has, and SIGKILL
REFRESH_SECONDS = 10
_LAST_LINES = 4
_BY_EXIT_STATUS = {0: Status.PASSED, 3: Status.MISSED, SKIPPED_EXIT_STATUS: Status.SKIPPED}

# A reader is given the status that a step's exit suggests, and its log. It returns the final status and
# the lines for the summary, the most important first.
Reader = Callable[[Status, list[str]], tuple[Status, list[str]]]


@dataclass(frozen=True)
class Step:
    name: str
    command: Sequence[str | Path]
    seconds: float  # kept for it; it also gets whatever the steps before it have left unused
    read: Reader = lambda status, log: (status, [])
    probe: Sequence[str | Path] = ()  # if this command fails, the step is skipped
    is_essential: bool = False  # if it fails, no later step runs


class Round:
    """Steps write their files in `records`, which is archived in `folder` beside the summary."""

    def __init__(self, steps: list[Step], records: Path, folder: Path, variables: Mapping[str, str]) -> None:
        self._steps, self._records, self._folder, self._variables = steps, records, folder, variables
        self._outcomes = {step.name: Outcome(Status.NOT_RUN) for step in steps}

    def run(self, seconds: float = TOTAL_SECONDS) -> int:
        """Run the steps, print the summary last, and return the exit status."""
        for folder in (self._records, self._folder):
            folder.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + seconds
        with contextlib.suppress(KeyboardInterrupt):
            for index, step in enumerate(self._steps):
                self._outcomes[step.name] = Outcome(Status.UNFINISHED)
                self._publish()
                reserved = sum(later.seconds for later in self._steps[index + 1 :])
                outcome = self._outcomes[step.name] = self._take(step, deadline - reserved - GRACE_SECONDS)
                print(report.progress(step.name, outcome), flush=True)
                if step.is_essential and outcome.status != Status.PASSED:
                    break
        self._publish()
        print(f"\nThe summary, which is in {self._folder} with {report.ARCHIVE}:\n")
        print(report.summary(self._outcomes), end="", flush=True)
        statuses = {outcome.status for outcome in self._outcomes.values()} - {Status.PASSED, Status.SKIPPED}
        return 0 if not statuses else 3 if statuses == {Status.MISSED} else 1

    def _publish(self) -> None:
        report.publish(self._outcomes, self._records, self._folder)

    def _take(self, step: Step, deadline: float) -> Outcome:
        started, path = time.monotonic(), self._records / f"{step.name}.log"
        if step.probe and self._execute(step.probe, path, deadline) != Status.PASSED:
            return Outcome(Status.SKIPPED, time.monotonic() - started, _ending(_lines(path)))
        exited, log = self._execute(step.command, path, deadline), _lines(path)
        try:
            status, lines = step.read(exited, log)
        except Exception as error:  # a file that one step left damaged must not cost the other steps
            status, lines = Status.FAILED, [f"Its results cannot be read: {error!r}"]
        if not lines and status != Status.PASSED:
            lines = _ending(log)
        return Outcome(status, time.monotonic() - started, lines)

    def _execute(self, command: Sequence[str | Path], log: Path, deadline: float) -> Status:
        # `timeout` holds the step to its limit even if this process is killed. A limit of 0 would mean none.
        limit = max(0.1, deadline - time.monotonic())
        limited = ["timeout", "--signal=INT", f"--kill-after={GRACE_SECONDS}", str(limit), *command]
        with log.open("wb") as output:
            process = subprocess.Popen(
                limited,
                cwd=ROOT,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        try:
            while process.poll() is None:
                try:
                    process.wait(REFRESH_SECONDS)
                except subprocess.TimeoutExpired:
                    self._publish()
        finally:
            process.send_signal(signal.SIGINT)  # this does nothing if it has ended
            process.wait()
            with contextlib.suppress(ProcessLookupError):  # a stray child would disturb the next timing
                os.killpg(process.pid, signal.SIGKILL)
        if process.returncode in (124, -signal.SIGKILL) and time.monotonic() >= deadline:
            return Status.TIMED_OUT
        return _BY_EXIT_STATUS.get(process.returncode, Status.FAILED)


def _lines(log: Path) -> list[str]:
    return report.clipped(log).decode(errors="replace").splitlines()


def _ending(log: list[str]) -> list[str]:
    return [line for line in log if line.strip()][-_LAST_LINES:]
