"""A checkpoint: one file that one run saves itself to, and picks up from."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpulife.analysis.cycles import Cycle
from gpulife.cells.geometry import Box
from gpulife.cells.layers import layer_count
from gpulife.cells.quadtree import LAYER_WEIGHTS
from gpulife.cells.tiles import PRIME, remainder
from gpulife.cells.topology import has_plain_edges
from gpulife.errors import InputError, notices, quote, quote_path
from gpulife.formats import hdf5
from gpulife.formats.reading import open_source
from gpulife.formats.writing import write_file
from gpulife.rules.grids import surface_of
from gpulife.rules.rule import Rule, TableRule
from gpulife.runs.options import RunOptions
from gpulife.runs.reporting import Reporter
from gpulife.system.atomic import check_writable
from gpulife.universes.recipe import Recipe, resolve_rule
from gpulife.universes.universe import Universe

if TYPE_CHECKING:
    from gpulife.runs.outputs import Observations

DEFAULT_SECONDS = 300
_RUNNING_PER_SAVING = 10  # by default, so that a huge grid is not for ever being saved


def checked_seconds(seconds: float | None) -> float | None:
    """Check the time between checkpoints that a Python caller gave."""
    if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
        raise InputError(f"checkpoint_every must be a number of seconds from 0 up, not {quote(seconds)}.")
    return seconds


class PathLock:
    """It keeps other runs from a file that is replaced as it is saved, and so cannot be locked itself."""

    def __init__(self, path: Path) -> None:
        import filelock

        self._path, self._lock = path, filelock.FileLock(f"{os.path.realpath(path)}.lock", timeout=0)

    def acquire(self) -> None:
        try:
            self._lock.acquire()
        except TimeoutError:
            raise InputError(
                f"Another run is using {quote_path(self._path)}. Let it end, or name another file."
            ) from None

    def release(self) -> None:
        self._lock.release()


class Checkpoint:
    """From `open` until `release`, no other run can use the file."""

    def __init__(
        self, name: str, options: RunOptions, observations: "Observations | None", reporter: Reporter
    ) -> None:
        self.path, self._name, self._seconds = Path(name), quote_path(name), options.checkpoint_seconds
        self._options, self._observations, self._reporter = options, observations, reporter
        if self.path.suffix.lower() not in hdf5.SUFFIXES:
            raise InputError(f"A checkpoint is an HDF5 file, so {self._name} must end in .h5.")
        check_writable(self.path)
        self._lock = PathLock(self.path)
        self.cycle: Cycle | None = None  # if the run had settled before

    def open(self, recipe: Recipe, build: Callable[[Recipe], Universe]) -> Universe:
        """Build the universe where the file left off, or else at the start. A wrong file is left as it is."""
        self._lock.acquire()
        observed = self._observations.options if self._observations else {"--every": None, "--stats": False}
        self._identity = _identity(recipe) | {"--until-stable": self._options.until_stable} | observed
        if self.path.exists():
            universe = self._resumed(recipe, build)
            whose = f", with its seed {universe.seed}" * (recipe.seed is None and universe.seed is not None)
            notices.warning(
                "Picking up from generation %s in %s%s.", f"{universe.generation:,}", self._name, whose
            )
        else:
            universe = build(recipe)
            self._identity["pattern's cells"] = _digest(recipe)
        self.recipe = replace(recipe, seed=universe.seed)
        self._due = time.monotonic() + (DEFAULT_SECONDS if self._seconds is None else self._seconds)
        return universe

    def release(self) -> None:
        self._lock.release()

    def _resumed(self, recipe: Recipe, build: Callable[[Recipe], Universe]) -> Universe:
        saved = open_source(self.path)
        if saved.format != hdf5.NAME or not saved.run:
            kind = "holds a world but no run" if saved.format == hdf5.NAME else "is not a checkpoint"
            raise InputError(
                f"{self._name} {kind}. Give it as the pattern, and name another file for the checkpoint."
            )
        try:
            start, seed, cycle, observed = (saved.run[key] for key in ("start", "seed", "cycle", "observed"))
            self._require_same(
                self._identity | ({"seed": recipe.seed} if None not in (seed, recipe.seed) else {}),
                start | {"seed": seed},
            )
            if not _act_alike(recipe.rule, resolve_rule(None, saved)):
                raise self._different_run(f"the table of the rule {quote(recipe.rule)}")
            self._identity["pattern's cells"] = _digest(recipe)  # only now, since it may take a while
            self._require_same(self._identity, start)
            if cycle:
                self.cycle = Cycle(cycle[0], cycle[1], cycle[2] and tuple(cycle[2]))
            reached = saved.generation + (self.cycle.period if self.cycle else 0)
            if reached > (last := recipe.generation + self._options.count):
                raise InputError(
                    f"{self._name} has reached generation {reached:,}, and this run ends at {last:,}."
                )
            if self._observations:
                self._observations.resume(observed, recipe.generation, saved.generation, self._name)
        except (KeyError, TypeError, IndexError):
            raise InputError(
                f"{self._name} is a damaged checkpoint: its record of the run makes no sense."
            ) from None
        return build(Recipe(recipe.topology, recipe.rule, seed=seed).with_source(saved))

    def _require_same(self, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
        for what, value in ours.items():
            if theirs[what] != value:
                raise self._different_run(self._describe(what, theirs[what], value))

    def _different_run(self, difference: str) -> InputError:
        return InputError(
            f"{self._name} is from a different run: they differ in {difference}. "
            "Repeat that run's start and options, or name another file."
        )

    def _describe(self, what: str, theirs: Any, ours: Any) -> str:
        if what.startswith("pattern"):
            return f"the {what}"
        if what == "density" and None in (theirs, ours):
            return "the cells that they start from: only one is a fresh soup"
        if what == "--every" and None in (theirs, ours):
            return "their outputs: only one has stats, a plot or a file for each generation"
        name = self._reporter.name_of(what[2:].replace("-", "_")) if what[0] == "-" else f"the {what}"
        return f"{name} ({theirs!a} there, {ours!a} here)"

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, universe: "Universe", cycle: Cycle | None = None) -> bool:
        """Tell whether it was saved. A failure is reported, and leaves the last checkpoint as it was."""
        if self._observations and not self._observations.all_written:
            notices.warning(
                "%s is left as it was, so that the same command can write what is missing.", self._name
            )
            return False

        def write() -> None:
            observed = self._observations and self._observations.record(universe)
            run = {"start": self._identity, "seed": universe.seed, "cycle": cycle, "observed": observed}
            with self._reporter.activity(lambda: f"Saving {self._name}"):
                write_file(self.path, replace(universe.export(), run=run), is_only_writer=True)

        start, is_saved = time.monotonic(), self._reporter.attempt(write)
        usual = max(DEFAULT_SECONDS, _RUNNING_PER_SAVING * (time.monotonic() - start))
        self._due = time.monotonic() + (usual if self._seconds is None else self._seconds)
        return is_saved


def _identity(recipe: Recipe) -> dict[str, Any]:
    """Return what tells one start from another. It is stored, so its keys and values can never change."""
    pattern, has_size = recipe.pattern, recipe.topology.bounds or recipe.density is not None
    box = recipe.topology.soup_box if has_size else None
    return {
        "edges": recipe.topology.edges,
        **({} if has_plain_edges(recipe.topology) else {"surface": surface_of(recipe.topology)}),
        "size": box and f"{box.width}x{box.height}",
        "rule": str(recipe.rule),
        "density": recipe.density,
        "pattern": pattern
        and [recipe.generation, *recipe.corner, pattern.width, pattern.height, pattern.population],
    }


def _act_alike(ours: Rule, theirs: Rule) -> bool:
    """Compare two rules of one name. A rule file's colours and comments may have been changed."""
    if isinstance(ours, TableRule) and isinstance(theirs, TableRule):
        return ours.tree.shape == theirs.tree.shape and np.array_equal(ours.tree.table, theirs.tree.table)
    return ours == theirs


def _digest(recipe: Recipe) -> int:
    if not (pattern := recipe.pattern):
        return 0
    if tree := pattern.quadtree:
        return tree.remainder(*pattern.frame[:2])
    weights = enumerate(LAYER_WEIGHTS[: layer_count(pattern.highest_state + 1)].tolist())
    parts = ((tiles, weight) for layer, weight in weights for tiles in pattern.tiles_at(0, 0, layer))
    return int(sum(remainder(tiles, Box(0, 0, 0, 0)) * weight for tiles, weight in parts) % PRIME)
