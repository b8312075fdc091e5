"""Time bgolly by its own clock, so that reading and writing files are left out."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import gpulife
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, SEED, Case
from bench.timing.contenders import Contender
from bench.timing.requirements import MissingError, broken
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.api.world import universe_of

PATTERNS = Path("/usr/share/golly/Patterns")
RULES = PATTERNS.with_name("Rules")

_MOST_ROUNDS = 3


def bgolly() -> str:
    if not (path := shutil.which("bgolly")):
        raise MissingError("bgolly is not installed (Debian: golly)")
    return path


def time_quicklife(start: Path, end: Path, generations: int, in_one_step: bool = True) -> float:
    """Return the seconds of stepping. The files must share a folder, and only the plane runs in one step."""
    length = ["-m", str(generations), *["-i", str(generations)] * in_one_step]
    command = [bgolly(), "-a", "QuickLife", "-b", "-q", *length, "-o", end.name, start.name]
    done = subprocess.run(command, cwd=start.parent, capture_output=True, text=True)
    return seconds_in("" if done.returncode else done.stdout, done.stderr)


def beside_bgolly(
    name: str, world: gpulife.World, algorithm: str, generations: int, scope: Scope, low: float
) -> Target:
    """Step a grid in both programs. Each timing starts from the soup, since bgolly gains as it settles."""
    with tempfile.TemporaryDirectory() as folder:
        start, end = Path(folder, "soup.rle"), Path(folder, "final.rle")

        def ours() -> float:
            world.randomize(DENSITY, SEED)
            return seconds_for(world.step, generations)

        def theirs() -> float:
            options = ["-a", algorithm, "-s", f"{RULES}/", "-M", "4096", "-b", "-q", "-m", str(generations)]
            done = subprocess.run([bgolly(), *options, "-o", end, start], capture_output=True, text=True)
            return seconds_in(done.stdout, done.stderr)

        world.randomize(DENSITY, SEED)
        world.save(start)
        world.step(generations)  # compiles it
        rounds = min(scope.process_rounds, _MOST_ROUNDS)
        times = interleave({"ours": ours, "theirs": theirs}, rounds, thin_slow=False)
        expected = gpulife.pattern(end)
    checks.require(world.to_pattern().at_origin() == expected, "bgolly")
    updates = universe_of(world).area * generations
    rate, gollys = (updates / times[each].median for each in ("ours", "theirs"))
    title = f"{name}, at {rate / 1e9:.3g}e9 a second: times bgolly's {gollys / 1e9:.2g}e9"
    return Target(title, times["theirs"].over(times["ours"]), low=low)


def seconds_in(output: str, complaint: str = "") -> float:
    """Return the seconds from the first generation to the last, in what `bgolly -b` has printed."""
    if len(times := re.findall(r"^([\d.e-]+) [\d,]+$", output, re.MULTILINE)) < 2:
        raise broken("bgolly failed", complaint)
    return float(times[-1]) - float(times[0])


class QuickLife(Contender):
    """QuickLife steps the torus, or the same soup on the unbounded plane, where it is faster."""

    def __init__(self, case: Case, generations: int, *, unbounded: bool) -> None:
        super().__init__(case)
        self.name = "bgolly unbounded" if unbounded else "bgolly torus"
        self.unit = self.most = generations  # it speeds up as a soup settles, so the length is fixed
        self._unbounded = unbounded
        self._folder = tempfile.TemporaryDirectory()
        self._input, self._output = (Path(self._folder.name) / name for name in ("soup.rle", "final.rle"))
        case.soup_on("cpu").save(self._input)
        if unbounded:
            self._input.write_bytes(re.sub(rb":T\d+,\d+", b"", self._input.read_bytes(), count=1))
        self.run(1)  # a bgolly that cannot run is skipped now

    def run(self, generations: int) -> float:
        return time_quicklife(self._input, self._output, generations, in_one_step=self._unbounded)

    def check(self, generations: int) -> str:
        world = self.case.soup_on("cpu")
        if self._unbounded:  # nothing outruns a cell a generation
            soup = np.pad(world.to_numpy(), generations)
            world = gpulife.World.from_array(soup, edges="dead", engine="cpu")
        world.step(generations)
        box = world.bounding_box
        assert box
        theirs = gpulife.load(self._output, width=box.width, height=box.height, engine="cpu")
        return checks.require(
            np.array_equal(theirs.to_numpy(), world.read(**box._asdict())), "the cpu engine"
        )
