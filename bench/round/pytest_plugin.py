"""This pytest plugin records each outcome at once, so that a killed run still names its failures."""

import json
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path, help="a file for a line of JSON about each test")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # xdist's workers send their reports to the main process
        config.pluginmanager.register(_Recorder(config.getoption("outcomes")))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers() -> int:
    """Allow 2 GiB a worker, since each has a CUDA context and some tests take over a GiB."""
    from bench.timing.requirements import first_gpu
    from gpulife.system.resources import usable_cores

    return max(1, min(8, usable_cores(), first_gpu().free_bytes() >> 31))


class _Recorder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._record(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._record(report)

    def _record(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if isinstance(report.longrepr, tuple):
            reason = report.longrepr[2].removeprefix("Skipped: ")
        else:
            errors = (line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E "))
            reason = next(errors, report.longreprtext[:200])
        with self._path.open("a") as file:
            print(json.dumps({"name": report.nodeid, "outcome": report.outcome, "reason": reason}), file=file)
