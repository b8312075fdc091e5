"""Time gpulife beside its peers and the machine's limits. Exit 1 on wrong cells, 3 on a missed target."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench import plot
from bench.peers.packed import FLAGS
from bench.reports import machine, table
from bench.reports.results import Findings, Processor, Target
from bench.suites import (
    analyses,
    arrays,
    gpu_arrays,
    hashlife,
    huge,
    larger,
    plane,
    processes,
    rates,
    searching,
    sleeping,
    states,
    surfaces,
    values,
    viewer,
)
from bench.suites.sweep_targets import targets_for
from bench.suites.sweeps import GPU_PEERS, SWEEPS
from bench.suites.trials import Bench
from bench.timing.case import DENSITY, SEED
from bench.timing.checks import WrongCellsError
from bench.timing.requirements import MissingError, first_gpu, optional_module
from bench.timing.scope import LONG, SHORT, Scope
from gpulife.errors import GpulifeError, TooLargeError, UnavailableError, notices
from gpulife.system.atomic import atomic_write, check_writable
from gpulife.system.resources import usable_cores

_ON_THE_HOST: dict[str, Callable[[Scope], Iterator[Target]]] = {
    "commands": processes.whole_commands,
    "files": processes.loading_and_saving,
    "hashlife": hashlife.hashlife_targets,
    "arrays": arrays.array_targets,
    "checkpoints": huge.checkpoints,
    "ranks": huge.ranks_beside_threads,
    "close-up": viewer.huge_close_up_targets,
    "notebook": viewer.notebook_targets,
}
_ON_EACH_HARDWARE: dict[str, Callable[[str, Scope], Iterator[Target]]] = {
    "fill-and-count": analyses.filling_and_counting,
    "plane": plane.plane_targets,
    "analysis": analyses.analysis_targets,
    "search": searching.search_targets,
    "sleeping": sleeping.sleeping_targets,
    "states": states.state_targets,
    "surfaces": surfaces.surface_targets,
    "larger": larger.larger_targets,
    "rates": rates.rate_targets,
    "gpu-arrays": gpu_arrays.gpu_array_targets,
    "values": values.value_targets,
    "in-place": huge.in_place,
    "view": viewer.viewer_targets,
}
# Commands, files and HashLife go first, because a child's peak memory starts from its parent's.
PARTS = (
    *("commands", "files", "hashlife", *SWEEPS, "fill-and-count", "plane", "analysis", "search", "sleeping"),
    *("states", "larger", "surfaces", "rates", "arrays", "gpu-arrays", "values", "in-place"),
    *("checkpoints", "ranks", "view", "close-up", "notebook"),
)
HEADLINE_PARTS = ("size", "single")
_METHOD = {
    "soup": {"density": DENSITY, "seed": SEED},
    "timing": "After a warm-up, contenders take turns. A timing starts from the soup and ends synchronised.",
    "setup": "Compiling and loading are in setup_seconds only. Later trials reuse the compiled code.",
    "checking": "A trial counts only if each contender's last timing, and a short run, gave the right cells.",
    "ratios": "A ratio is the median of the ratios within each round.",
    "gate_limit": "Bits a second out of chains of three-input gates, over 8, timed in the same rounds.",
    "memory_limit": "Bytes a second read and written by a large copy, at 4 cell updates a byte.",
    "c_flags": FLAGS,
}


def run(scope: Scope, parts: list[str], hardware: list[str], folder: Path) -> int:
    """Run those parts, and return the exit status. After Ctrl-C or an error, finished trials are reported."""
    bench = Bench(scope, gpu=None)
    findings = bench.findings
    if "gpu" in hardware:
        try:
            bench.gpu = first_gpu()
        except UnavailableError as error:
            if hardware == ["gpu"]:
                raise
            findings.skipped[", ".join(["gpulife cuda", *(peer.name for peer in GPU_PEERS)])] = str(error)
            hardware = ["cpu"]
    record: dict[str, Any] = {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": machine.describe_machine(bench.gpu),
        "versions": machine.versions(),
        "hardware": hardware,
        "has_all_parts": set(parts) == set(PARTS),
        "method": _METHOD | asdict(scope),
    }
    gpu_name = bench.gpu.properties.name if bench.gpu else "no GPU in use"
    print("{processor}, {vectors}, cores: {cores};".format(**record["machine"]), gpu_name)
    table.print_key()
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "results.json")
    complete = False
    try:
        for part in parts:
            _run_part(bench, part, hardware)
        complete = True
    finally:
        findings.targets[:0] = targets_for(findings.results, scope, gpu_name)
        _report(findings, record | {"complete": complete}, folder / ("results" if complete else "partial"))
    return findings.exit_status


def _report(findings: Findings, record: dict[str, Any], stem: Path) -> None:
    data, picture = stem.with_suffix(".json"), stem.with_suffix(".png")
    try:
        optional_module("matplotlib.figure")
    except MissingError as error:
        findings.skipped["the plot"] = str(error)
    record |= findings.as_json()
    with atomic_write(data) as file:
        file.write(json.dumps(record, indent=1).encode())
    picture.unlink(missing_ok=True)  # it showed another run
    table.print_conclusions(findings)
    if "the plot" not in findings.skipped and findings.results:
        plot.draw(record, picture)
    written = " and ".join(str(path) for path in (data, picture) if path.exists())
    print(f"\n{'' if record['complete'] else 'The run was cut short. '}Wrote {written}")


def _run_part(bench: Bench, part: str, hardware: list[str]) -> None:
    findings, scope = bench.findings, bench.scope
    try:
        if part in SWEEPS:
            title, sweep = SWEEPS[part]
            table.print_heading(title)
            for kind in hardware:
                for threads in (1, usable_cores()) if kind == "cpu" else (1,):
                    bench.bandwidth(Processor(kind, threads))
                sweep(bench, kind)
        elif part in _ON_THE_HOST:
            findings.targets += (replace(each, part=part) for each in _ON_THE_HOST[part](scope))
        else:
            for kind in hardware:
                found = _ON_EACH_HARDWARE[part](kind, scope)
                findings.targets += (replace(each, part=part, hardware=kind) for each in found)
    except (MissingError, TooLargeError) as error:
        findings.skipped[part] = str(error)
    except WrongCellsError as error:
        findings.wrong.append(f"{part}: {error}")


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--long", action="store_true", help="more sizes, rules and rounds, up to a full memory"
    )
    parts = parser.add_mutually_exclusive_group()
    parts.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        default=HEADLINE_PARTS,
        help=f"run these parts (default: {' '.join(HEADLINE_PARTS)}, which take under two minutes)",
    )
    parts.add_argument("--all", action="store_const", const=PARTS, dest="only", help="run every part")
    parser.add_argument("--hardware", choices=("cpu", "gpu"), help="default: both")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("bench-results"),
        metavar="FOLDER",
        help="for results.json and results.png (default: %(default)s)",
    )
    return parser


def main() -> int:
    options = parser().parse_args()
    # The viewer's notice is the only place that says why OpenGL interop failed.
    notices.addFilter(lambda notice: notice.levelno >= logging.ERROR or "OpenGL" in notice.getMessage())
    parts = [part for part in PARTS if part in options.only]
    hardware = [options.hardware] if options.hardware else ["gpu", "cpu"]
    try:
        return run(LONG if options.long else SHORT, parts, hardware, options.output)
    except (GpulifeError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
