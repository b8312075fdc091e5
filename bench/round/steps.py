"""The steps of the round, with the most wanted first."""

import sys
from functools import partial
from pathlib import Path

from bench.round import readers
from bench.round.report import HEADLINE
from bench.round.runner import Step

_MODULE = (sys.executable, "-m")
_OPEN_GPU = "from bench.case import first_gpu; gpu = first_gpu()"

# Without a GPU the tests would skip and `doctor` would pass.
FIND_GPU = Step(
    "gpu",
    [sys.executable, "-c", f"{_OPEN_GPU}; print(gpu.properties)"],
    25,
    lambda status, log: (status, log[-1:]),
    is_essential=True,
)

# These few tests reach every kernel, at a length that the sanitizer's slowdown allows.
_SANITIZED = (
    *("tests/backends/test_engines.py", "tests/backends/test_rendering.py", "tests/plane"),
    *("tests/analysis/test_soups.py", "tests/huge/test_in_place.py"),
    "-k",
    "(dead_edge or short_height or ghost or between_steps or lone_glider) and (4x8 or 2x16 or tiles) "
    "or moves_house or (history_does and 8-8) or (two_phases and 4x8)",
)


def unpacking(wheels: Path, unpacked: Path) -> Step:
    return Step("unpack", [*_MODULE, "bench.round.offline", wheels, unpacked], 20)


def measurements(records: Path, needs_interop: bool) -> list[Step]:
    """Return the steps that can be chosen. With `needs_interop`, the viewer may not skip or fall back."""

    def benchmark(name: str, seconds: int, *parts: str, needs_interop: bool = False) -> Step:
        command = [*_MODULE, "bench", "--hardware", "gpu", "--output", str(records / name), "--only", *parts]
        read = partial(readers.benchmark, records / name, needs_interop=needs_interop)
        return Step(name, command, seconds, read)

    def pytest(outcomes: Path) -> list[str]:
        plugin = ["-p", "bench.round.pytest_plugin", f"--outcomes={outcomes}"]
        return [*_MODULE, "pytest", "-q", "-m", "gpu", "--continue-on-collection-errors", *plugin]

    def sanitizer(tool: str) -> Step:
        outcomes = records / f"{tool}.jsonl"
        # CuPy raises on every API error that matters, and libraries provoke others on purpose.
        program = ["compute-sanitizer", "--tool", tool, "--report-api-errors", "no"]
        command = [*program, "--error-exitcode", "1", *pytest(outcomes), *_SANITIZED]
        # Some virtual machines have the sanitizer but do not let it attach.
        probe = [*program, sys.executable, "-c", f"{_OPEN_GPU}; gpu.allocate(8)"]
        return Step(tool, command, 25, partial(readers.tests, outcomes), probe)

    outcomes = records / "tests.jsonl"
    read_tests = partial(readers.tests, outcomes, needs_interop=needs_interop)
    return [
        Step(
            HEADLINE,
            [*_MODULE, "bench.headline"],
            60,
            partial(readers.matching, r"\S+ cell updates/s|Median"),
        ),
        Step("doctor", [*_MODULE, "gpulife", "doctor"], 20, partial(readers.matching, "CuPy|NV|cpu|cuda")),
        Step(
            "ncu", [*_MODULE, "bench.ncu", records], 35, partial(readers.matching, "Profiled|Stall|Skipped")
        ),
        Step("tests", [*pytest(outcomes), "-n", "auto"], 110, read_tests),
        benchmark("view", 30, "view", needs_interop=needs_interop),
        Step("shapes", [*_MODULE, "bench.shapes"], 35, partial(readers.matching, r"\d+x\d+, rank")),
        benchmark("bench", 95, "size", "single", "rule", "edges", "chores"),
        benchmark("features", 60, "in-place", "analysis", "plane"),
        *map(sanitizer, ("memcheck", "initcheck", "racecheck")),
    ]
