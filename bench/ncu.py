"""Profile one launch of the headline grid's kernel with Nsight Compute, and print why its warps stall.

python -m bench.ncu FOLDER
"""

import csv
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from bench.round import SKIPPED_EXIT_STATUS
from bench.timing.case import Case
from bench.timing.requirements import MissingError
from bench.timing.scope import SHORT
from gpulife.api.world import universe_of

_SECTIONS = (
    *("SpeedOfLight", "LaunchStats", "Occupancy", "ComputeWorkloadAnalysis", "MemoryWorkloadAnalysis"),
    *("SchedulerStats", "WarpStateStats", "InstructionStats", "SourceCounters"),
)
_OPTIONS = (
    *("--clock-control", "none"),  # by default ncu locks the clocks, and the GPU may be shared
    # The self-check and the tuner launch the same kernel first, so the program says when to start.
    *("--profile-from-start", "off", "--launch-count", "1"),
    *(word for section in _SECTIONS for word in ("--section", section)),
)
# Each metric has its wording, and the divisor from ncu's base unit.
_FIGURES = {
    "gpu__time_duration.sum": ("{:.1f} microseconds", 1e3),
    "gpc__cycles_elapsed.avg.per_second": ("{:.2f} GHz", 1e9),
    "launch__registers_per_thread": ("{:.0f} registers", 1),
    "sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_active": ("ALU {:.1f}% busy", 1),
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed": ("DRAM {:.1f}% busy", 1),
    "smsp__warps_active.avg.per_cycle_active": ("{:.2f} warps a scheduler", 1),
}
_STALL = re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio")
_STALLS_SHOWN = 8
PROFILED_SCRIPT = "from bench.ncu import one_pass; from cupyx.profiler import profile; one_pass({}, profile)"


def one_pass(side: int, profiling: Callable[[], AbstractContextManager[object]]) -> None:
    """Tune, compile and warm up, and then step one pass, and nothing else, inside `profiling`."""
    case = Case.square(side)
    world = case.soup_on("cuda")
    depth = universe_of(world).engine.depth
    world.step(4 * depth)
    with profiling():
        world.step(depth)
    print(f"Profiled one pass of {depth} generations on {case}.")


def describe(table: str) -> list[str]:
    """Sum up ncu's raw page as CSV, which has a row of names, a row of units and a row for each launch."""
    rows = list(csv.DictReader(line for line in table.splitlines() if line.startswith('"')))
    launch = rows[1] if len(rows) > 1 else {}
    # Some locales group the digits. A metric that could not be collected is empty or "n/a".
    plain = {name: text.replace(",", "") for name, text in launch.items()}
    values = {name: float(text) for name, text in plain.items() if re.fullmatch(r"\d+(\.\d+)?", text)}
    stalls = {found[1]: value for name, value in values.items() if (found := _STALL.fullmatch(name))}
    if not (total := sum(stalls.values())):
        raise MissingError("ncu's report has no stall reasons")
    figures = [
        words.format(values[name] / unit) for name, (words, unit) in _FIGURES.items() if name in values
    ]
    largest = sorted(stalls, key=stalls.__getitem__, reverse=True)[:_STALLS_SHOWN]
    return [
        f"Profiled {launch['Kernel Name']}, {launch['Grid Size']} blocks: {', '.join(figures)}",
        f"Stall reasons, of {total:.2f} warp cycles an instruction: "
        + ", ".join(f"{reason} {stalls[reason] / total:.0%}" for reason in largest),
    ]


def _ncu(*arguments: str | Path) -> str:
    if not shutil.which("ncu"):
        raise MissingError("ncu is not on the PATH")
    result = subprocess.run(
        ["ncu", *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if result.returncode:
        print(result.stdout)
        errors = re.findall(r"==ERROR== (.*)", result.stdout)
        raise MissingError(f"ncu failed: {' '.join(errors) or f'its exit status was {result.returncode}'}")
    return result.stdout


def main(folder: Path) -> int:
    """Leave the report in the folder, with its metrics as CSV and as text, and return the exit status."""
    folder.mkdir(parents=True, exist_ok=True)
    report, script = folder / "kernel.ncu-rep", PROFILED_SCRIPT.format(SHORT.variant_side["gpu"])
    report.unlink(missing_ok=True)
    try:
        print(_ncu(*_OPTIONS, "--export", report, sys.executable, "-c", script))
        if not report.exists():
            raise MissingError("ncu profiled no kernel")
        table = _ncu("--import", report, "--page", "raw", "--csv", "--print-units", "base")
        (folder / "kernel.csv").write_text(table)
        print(*describe(table), sep="\n")
        (folder / "kernel.txt").write_text(_ncu("--import", report, "--print-details", "all"))
    except MissingError as error:
        print(f"Skipped the profile: {error}")
        return SKIPPED_EXIT_STATUS
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else "bench-results")))
