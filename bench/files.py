"""Targets for loading and saving a large RLE soup, as whole processes beside bgolly's."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import checks
from bench.case import DENSITY, SEED
from bench.commands import GPULIFE, whole_process
from bench.peers.golly import bgolly
from bench.race import race
from bench.results import Target
from bench.scope import Scope


def loading_and_saving(scope: Scope) -> Iterator[Target]:
    side, peaks = scope.file_side, []
    with tempfile.TemporaryDirectory() as folder:
        soup, ours, theirs = (str(Path(folder, name)) for name in ("soup.rle", "ours.rle", "theirs.rle"))
        run, golly = [*GPULIFE, "run", "-g", "0", "--engine", "cpu"], [bgolly(), "-q", "-q", "-m", "0"]
        whole_process([*run, f"--size={side}", f"--density={DENSITY}", f"--seed={SEED}", "-o", soup])

        def seconds(command: list[str]) -> float:
            taken, peak = whole_process(command)
            peaks.extend([peak] * (command[0] != golly[0]))
            return taken

        commands = {
            ("load", "ours"): [*run, soup],
            ("load", "theirs"): [*golly, soup],
            ("load and save", "ours"): [*run, "-o", ours, soup],
            ("load and save", "theirs"): [*golly, "-o", theirs, soup],
        }
        times = race(
            {key: partial(seconds, command) for key, command in commands.items()}, scope.process_rounds
        )
        checks.require_same_rle(Path(ours), Path(theirs))
        size = Path(soup).stat().st_size
    label = f"{size / 1e6:.0f} MB of RLE"
    for job in ("load", "load and save"):
        name = f"{label}: {job} in {times[job, 'ours'].median:.1f} s, times as fast as bgolly"
        yield Target(name, times[job, "theirs"].over(times[job, "ours"]), low=1)
    allowed = 2 * size + side * side // 8
    yield Target(f"{label}: peak memory / (twice the text + the packed grid)", max(peaks) / allowed, high=1)
