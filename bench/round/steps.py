"""List the steps of the round, with the most wanted first."""

import sys
from functools import partial
from pathlib import Path

from bench.round import readers
from bench.round.report import HEADLINE
from bench.round.runner import Step

_MODULE = (sys.executable, "-m")
_OPEN_GPU = "from bench.timing.requirements import first_gpu; gpu = first_gpu()"

# Without a GPU the tests would skip and `doctor` would pass.
FIND_GPU = Step(
    "gpu",
    [sys.executable, "-c", f"{_OPEN_GPU}; print(gpu.properties)"],
    25,
    lambda status, log: (status, log[-1:]),
    is_essential=True,
)

# The steps of each part fit in ten minutes.
PARTS = {
    "first": (HEADLINE, "doctor", "ncu", "tests", "view", "rates"),
    "tuning": ("shapes", "state-shapes", "bench"),
    "features": ("features", "larger", "arrays", "search"),
    "sanitizers": ("memcheck", "initcheck", "racecheck"),
}

_EACH_KERNEL = "4x8 or 2x16 or tiles"
# These few tests reach every kernel, at a length that the sanitizer's slowdown allows. Each has its file,
# the start of its name, and an expression of pytest's `-k` that picks among its parameters.
SANITIZED = (
    ("tests/backends/test_engines.py", "test_nothing_is_born_past_a_dead_edge", _EACH_KERNEL),
    ("tests/backends/test_engines.py", "test_every_short_height", _EACH_KERNEL),
    ("tests/backends/test_engines.py", "test_single_steps_outlast_the_ghost_cells", _EACH_KERNEL),
    ("tests/backends/test_engines.py", "test_edits_and_reads_between_steps", _EACH_KERNEL),
    ("tests/backends/cuda/test_kernels.py", "test_the_variants_of_the_march", "async"),
    ("tests/backends/cuda/test_counting.py", "test_counts_equal_numpy_s", "333"),
    ("tests/backends/cuda/test_states.py", "test_each_kernel_steps_many_states", "gpu"),
    ("tests/backends/cuda/test_states.py", "test_soups_counts_and_pictures_of_states", "gpu"),
    ("tests/backends/test_rendering.py", "test_a_lone_glider_shows_at_every_scale", _EACH_KERNEL),
    ("tests/plane/test_stepping.py", "test_a_soup_that_moves_house", "cuda"),
    ("tests/plane/test_counting.py", "test_stats_of_many_tiles", "cuda"),
    ("tests/plane/test_counting.py", "test_pictures_equal_the_host_s", "cuda and 47 or cuda and True"),
    ("tests/backends/cuda/test_grid_tiles.py", "test_tiles_of_every_ragged_size", "cuda"),
    ("tests/analysis/test_soups.py", "test_batches_find_what_the_history_does", "8-8"),
    ("tests/search/test_arenas.py", "test_a_gpu_s_census_is_the_exact_one", "48"),
    ("tests/backends/cuda/test_boards.py", "test_boards_of_any_size", "70 or 37 or 4130"),
    ("tests/larger/test_engines.py", "test_boscos_rule_over_several_warps", "4x8 or 2x16"),
    ("tests/surfaces/test_stepping.py", "test_the_halo_is_never_counted", "cuda"),
    ("tests/huge/test_in_place.py", "test_shallow_passes", "4x8"),
)


def sanitized_selection() -> list[str]:
    """Return the arguments with which pytest runs the tests in SANITIZED."""
    expression = " or ".join(f"({name} and ({parameters}))" for _, name, parameters in SANITIZED)
    return [*dict.fromkeys(path for path, _, _ in SANITIZED), "-k", expression]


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
        command = [*program, "--error-exitcode", "1", *pytest(outcomes), *sanitized_selection()]
        # Some virtual machines have the sanitizer but do not let it attach.
        probe = [*program, sys.executable, "-c", f"{_OPEN_GPU}; gpu.allocate(8)"]
        return Step(tool, command, 170, partial(readers.tests, outcomes), probe)

    outcomes = records / "tests.jsonl"
    read_tests = partial(readers.tests, outcomes, needs_interop=needs_interop)
    return [
        Step(
            HEADLINE,
            [*_MODULE, "bench.headline"],
            60,
            partial(readers.matching, r"\S+ cell updates/s|Median"),
        ),
        Step("doctor", [*_MODULE, "gpulife", "doctor"], 15, partial(readers.matching, "CuPy|NV|cpu|cuda")),
        Step(
            "ncu", [*_MODULE, "bench.ncu", records], 30, partial(readers.matching, "Profiled|Stall|Skipped")
        ),
        Step("tests", [*pytest(outcomes), "-n", "auto"], 230, read_tests),
        benchmark("view", 30, "view", needs_interop=needs_interop),
        benchmark("rates", 140, "rates"),
        Step("shapes", [*_MODULE, "bench.shapes"], 100, partial(readers.matching, r"\d+x\d+, rank")),
        Step(
            "state-shapes",
            [*_MODULE, "bench.shapes", "--states"],
            100,
            partial(readers.matching, r"\d+x\d+ of \S+, rank 1"),
        ),
        benchmark("bench", 300, "size", "single", "rule", "edges", "fill-and-count"),
        benchmark("features", 260, "in-place", "analysis", "sleeping", "values", "plane", "states"),
        benchmark("larger", 120, "larger", "surfaces"),
        benchmark("arrays", 60, "gpu-arrays"),
        benchmark("search", 80, "search"),
        *map(sanitizer, ("memcheck", "initcheck", "racecheck")),
    ]
