"""Run one part of all that needs a real GPU, in under ten minutes, and leave one archive and a summary."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from bench.round import ROOT, offline, steps
from bench.round.report import ARCHIVE, SUMMARY
from bench.round.runner import TOTAL_SECONDS, Round

# Open MPI refuses to run as root, or to start more ranks than there are cores. Other MPIs ignore these.
_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # version 4
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # version 5
    "OMPI_MCA_btl": "^tcp",  # the ranks share one machine, whose network may be unusable
}


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/gpu_round.sh",
        description=__doc__,
        epilog=f"WHEELS names a folder of wheels and OpenGL loaders. The default is {offline.FOLDER.name}/, "
        "if `python -m bench.round.gather` has made it. The exit status is 1 if a step failed, and 3 if "
        "only targets were missed.",
    )
    parser.add_argument(
        "folder", nargs="?", type=Path, help=f"for {SUMMARY} and {ARCHIVE} (default: a new temporary one)"
    )
    names = [step.name for step in steps.measurements(Path(), needs_interop=False)]
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--part", choices=steps.PARTS, default="first", help="(default: %(default)s)")
    choice.add_argument("--only", nargs="+", choices=names, help="run these steps, however long they take")
    return parser


def environment(records: Path) -> dict[str, str]:
    """Return the variables that every step runs with."""
    return {
        **_OPEN_MPI,
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",  # or a step that is killed would lose the end of its log
        "GPULIFE_CACHE_DIR": str(records / "cache"),  # tune afresh, and keep the tuner's choices
    }


def main() -> int:
    options = parser().parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="gpulife-round-"))
    wheels = os.environ.get("WHEELS", str(offline.FOLDER) if offline.FOLDER.is_dir() else "")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        records, unpacked = Path(scratch, "records"), Path(scratch, "unpacked")
        variables, chosen = environment(records), [steps.FIND_GPU]
        if wheels:
            variables = offline.with_unpacked(variables, Path(wheels), unpacked)
            chosen.insert(0, steps.unpacking(Path(wheels).resolve(), unpacked))
        names = options.only or steps.PARTS[options.part]
        chosen += [step for step in steps.measurements(records, bool(wheels)) if step.name in names]
        seconds = max(TOTAL_SECONDS, sum(step.seconds for step in chosen))
        try:
            return Round(chosen, records, folder, variables).run(seconds)
        except OSError as error:
            print(error, file=sys.stderr)
            return 1


if __name__ == "__main__":
    sys.exit(main())
